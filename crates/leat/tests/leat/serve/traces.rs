use std::io::Read;

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1::ResourceSpans;
use prost::Message;

use super::*;
use crate::support::Request;
use crate::support::serving::assert_like;

/// What the collector has been sent when the server has had one query and has exited.
fn collect(folder: Folder) -> Vec<Request> {
    let collector = Server::start(|_, reply| reply.text(200, ""));
    let mut served = folder.env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url).serve();
    served.app("flow").post(CHAT, ask(json!({"query": "my own words"})));
    served.signal("TERM");
    assert_eq!(served.exit_code(), Some(0));
    collector.requests()
}

fn decode(bytes: &[u8]) -> ResourceSpans {
    ExportTraceServiceRequest::decode(bytes).unwrap().resource_spans.remove(0)
}

fn plain(attributes: &[KeyValue]) -> Value {
    fn value(any: &AnyValue) -> Value {
        match any.value.as_ref().unwrap() {
            any_value::Value::StringValue(text) => json!(text),
            any_value::Value::IntValue(number) => json!(number),
            any_value::Value::DoubleValue(number) => json!(number),
            any_value::Value::ArrayValue(array) => array.values.iter().map(value).collect(),
            other => panic!("{other:?}"),
        }
    }
    attributes.iter().map(|attribute| (attribute.key.clone(), value(attribute.value.as_ref().unwrap()))).collect()
}

#[test]
fn a_trace_has_a_span_for_each_step_and_is_sent_before_the_server_exits() {
    let flow = "steps:
  - id: twice
    loop:
      max: 2
      output: '{{ say.text }}'
      steps: [{id: say, type: llm, prompt: '{{ sys.query }}', completion_params: {temperature: 1}}]
  - {id: sum, type: tool, toolType: calculator, inputs: {expression: '1 +'}}
answer: done";
    let sent =
        &collect(World::new().folder(flow).env("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Basic%20YTpi%3D"))[0];
    let headers = [&sent.headers["content-type"], &sent.headers["authorization"]];
    assert_eq!(headers, ["application/x-protobuf", "Basic YTpi="]);
    assert_eq!(sent.path, "/v1/traces");
    assert!(!sent.body.contains("my own words"));

    let spans = decode(&sent.bytes).scope_spans.remove(0).spans;
    let parent = |id: &Vec<u8>| spans.iter().position(|span| span.span_id == *id);
    let outline: Vec<_> = spans
        .iter()
        .map(|span| (&*span.name, parent(&span.parent_span_id), span.status.as_ref().unwrap().code))
        .collect();
    assert_eq!(
        outline,
        [
            ("invoke_workflow flow", None, 2),
            ("twice", Some(0), 1),
            ("chat test", Some(1), 1),
            ("chat test", Some(1), 1),
            ("execute_tool calculator", Some(0), 2),
        ]
    );
    let trace_id: String = spans[4].trace_id.iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(trace_id, text(&plain(&spans[0].attributes)["leat.run_id"]).replace('-', ""));
    assert_like(
        &plain(&spans[2].attributes),
        json!({
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "openai",
            "gen_ai.request.model": "test",
            "gen_ai.request.temperature": 1.0,
            "gen_ai.usage.input_tokens": 7,
            "gen_ai.usage.output_tokens": 3,
            "gen_ai.usage.cache_read.input_tokens": 0,
            "gen_ai.usage.reasoning.output_tokens": 0,
            "gen_ai.response.model": "test",
            "gen_ai.response.finish_reasons": ["stop"],
            "leat.step": "say",
        }),
    );
    assert_like(&plain(&spans[4].attributes), json!({"gen_ai.tool.name": "calculator", "error.type": "_OTHER"}));
}

#[test]
fn the_usual_variables_shape_an_agents_trace() {
    let folder = World::new()
        .folder("answer: hi")
        .file("flow.yaml", "kind: agent\nname: flow\npublished: true")
        .env("OTEL_SERVICE_NAME", "shop")
        .env("OTEL_RESOURCE_ATTRIBUTES", "service.name=other,team=help%20desk")
        .env("OTEL_EXPORTER_OTLP_COMPRESSION", "none")
        .env("OTEL_EXPORTER_OTLP_TRACES_COMPRESSION", "gzip");
    let sent = &collect(folder)[0];
    assert_eq!(sent.headers["content-encoding"], "gzip");
    let mut bytes = Vec::new();
    flate2::read::GzDecoder::new(&*sent.bytes).read_to_end(&mut bytes).unwrap();
    let trace = decode(&bytes);
    assert_eq!(plain(&trace.resource.unwrap().attributes), json!({"service.name": "shop", "team": "help desk"}));
    assert_eq!(trace.scope_spans[0].spans[0].name, "invoke_agent flow");
}

#[test]
fn tracing_can_be_turned_off_or_sampled() {
    for (variables, requests) in [
        ("OTEL_SDK_DISABLED=TRUE", 0),
        ("OTEL_TRACES_EXPORTER=none", 0),
        ("OTEL_TRACES_SAMPLER=parentbased_traceidratio\nOTEL_TRACES_SAMPLER_ARG=0", 0),
        ("OTEL_TRACES_SAMPLER=traceidratio\nOTEL_TRACES_SAMPLER_ARG=most", 1),
    ] {
        assert_eq!(collect(Folder::with_flow("answer: hi").file(".env", variables)).len(), requests, "{variables}");
    }
}

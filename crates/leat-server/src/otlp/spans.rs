//! A run as spans, by OpenTelemetry's conventions for generative AI. No input or output goes into them.

use leat_core::effect::ModelName;
use leat_core::{Map, Value, map};
use leat_runtime::runs::{LiveRun, Owner};
use leat_runtime::{CallKind, RunResult, Runtime, StepRecord, StepStatus};
use opentelemetry_proto::tonic::common::v1::{AnyValue, ArrayValue, KeyValue, any_value};
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{Span, Status};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::apps::Apps;

/// Providers that the conventions call by another name.
const PROVIDERS: &[(&str, &str)] = &[
    ("azure", "azure.ai.openai"),
    ("azure_openai", "azure.ai.openai"),
    ("bedrock", "aws.bedrock"),
    ("gemini", "gcp.gemini"),
    ("google", "gcp.gemini"),
    ("mistral", "mistral_ai"),
    ("mistralai", "mistral_ai"),
    ("vertex", "gcp.vertex_ai"),
    ("vertex_ai", "gcp.vertex_ai"),
    ("x", "x_ai"),
    ("xai", "x_ai"),
];

/// What a span says of itself.
struct Description {
    name: String,
    kind: SpanKind,
    /// Those that are null are left out.
    attributes: Map,
}

pub fn of_run(apps: &Apps, run: &LiveRun, result: &RunResult) -> Vec<Span> {
    let owner = &run.owner;
    let about = map! {
        "gen_ai.agent.name" => owner.app.as_str(),
        "gen_ai.conversation.id" => result.conversation_id.clone(),
        "leat.run_id" => owner.run_id.as_str(),
        "leat.status" => result.status.name(),
    };
    let operation = if apps.is_agent(&owner.app) { "invoke_agent" } else { "invoke_workflow" };
    let description = Description::of_operation(operation, Some(&owner.app), SpanKind::Server, about);
    let mut spans = vec![Span {
        span_id: span_id(owner, None),
        start_time_unix_nano: nanos(owner, 0.0),
        end_time_unix_nano: nanos(owner, (leat_store::now() + 1 - owner.started_at) as f64),
        ..description.into_span(owner, result.error.as_ref().map(|error| &*error.message))
    }];
    for (position, step) in run.steps().iter().enumerate().filter(|(_, step)| step.status != StepStatus::Skipped) {
        spans.push(Span {
            span_id: span_id(owner, Some(position)),
            parent_span_id: span_id(owner, step.parent),
            start_time_unix_nano: nanos(owner, step.started_ms),
            end_time_unix_nano: nanos(owner, step.started_ms + step.elapsed_ms),
            ..Description::of_step(&apps.runtime, step).into_span(owner, step.error.as_deref())
        });
    }
    spans
}

impl Description {
    fn of_step(runtime: &Runtime, step: &StepRecord) -> Description {
        let mut description = match &step.call {
            Some(CallKind::Model(named)) => {
                Description::of_model_call(runtime.services.models.routes.choose(named.as_ref()).ok(), step)
            }
            Some(CallKind::Tool(name)) => {
                let about = map! { "gen_ai.tool.name" => name.clone() };
                Description::of_operation("execute_tool", Some(name), SpanKind::Internal, about)
            }
            Some(CallKind::Agent(name)) => {
                let about = map! { "gen_ai.agent.name" => name.clone() };
                Description::of_operation("invoke_agent", Some(name), SpanKind::Internal, about)
            }
            Some(CallKind::Search) => Description::of_operation("retrieval", None, SpanKind::Internal, Map::new()),
            None => Description { name: step.title().into(), kind: SpanKind::Internal, attributes: Map::new() },
        };
        description.attributes.extend(map! {
            "leat.step" => step.node.clone(),
            "leat.step.label" => step.label.clone(),
            "leat.step.type" => &*step.type_name,
            "leat.attempts" => u64::from(step.attempts),
        });
        description
    }

    fn of_model_call(model: Option<ModelName>, step: &StepRecord) -> Description {
        let provider = model.as_ref().map(|model| &*model.provider);
        let name = model.as_ref().map(|model| &*model.model);
        let output = |key| step.outputs.get(key).and_then(Value::as_str).filter(|text| !text.is_empty());
        let answered = output("model").map(|model| {
            provider.and_then(|provider| model.strip_prefix(provider)?.strip_prefix('/')).unwrap_or(model)
        });
        let parameter = |key| step.inputs.get("params")?.get(key);
        let about = map! {
            "gen_ai.provider.name" => provider.map(conventional_name),
            "gen_ai.request.model" => name,
            "gen_ai.request.max_tokens" => parameter("max_tokens").and_then(Value::as_u64),
            "gen_ai.request.temperature" => parameter("temperature").and_then(as_double),
            "gen_ai.request.top_p" => parameter("top_p").and_then(as_double),
            "gen_ai.output.type" => step.inputs.get("schema").map(|_| "json"),
            "gen_ai.response.model" => answered,
            "gen_ai.response.finish_reasons" => output("finish_reason").map(|reason| Value::from_iter([reason.into()])),
            "gen_ai.usage.input_tokens" => step.usage.map(|usage| usage.prompt_tokens),
            "gen_ai.usage.output_tokens" => step.usage.map(|usage| usage.completion_tokens),
            "gen_ai.usage.cache_read.input_tokens" => step.usage.map(|usage| usage.cached_tokens),
            "gen_ai.usage.reasoning.output_tokens" => step.usage.map(|usage| usage.reasoning_tokens),
        };
        Description::of_operation("chat", name, SpanKind::Client, about)
    }

    fn of_operation(operation: &str, subject: Option<&str>, kind: SpanKind, mut attributes: Map) -> Description {
        attributes.insert("gen_ai.operation.name".into(), operation.into());
        let name = subject.map_or(operation.to_owned(), |subject| format!("{operation} {subject}"));
        Description { name, kind, attributes }
    }

    fn into_span(mut self, owner: &Owner, error: Option<&str>) -> Span {
        self.attributes.insert("error.type".into(), error.map(|_| "_OTHER").into());
        let code = if error.is_some() { StatusCode::Error } else { StatusCode::Ok };
        Span {
            trace_id: trace_id(owner),
            name: self.name,
            kind: self.kind.into(),
            attributes: self.attributes.into_iter().filter_map(|(key, value)| attribute(&key, value)).collect(),
            status: Some(Status { code: code.into(), message: error.unwrap_or_default().into() }),
            ..Span::default()
        }
    }
}

fn conventional_name(provider: &str) -> &str {
    PROVIDERS.iter().find(|(ours, _)| *ours == provider).map_or(provider, |(_, theirs)| theirs)
}

fn trace_id(owner: &Owner) -> Vec<u8> {
    Uuid::parse_str(&owner.run_id).map_or_else(|_| Sha256::digest(&owner.run_id)[..16].to_vec(), Vec::from)
}

/// Of the step at a position, or of the run itself.
fn span_id(owner: &Owner, position: Option<usize>) -> Vec<u8> {
    Sha256::digest(format!("{}{position:?}", owner.run_id))[..8].to_vec()
}

fn nanos(owner: &Owner, ms_since_start: f64) -> u64 {
    owner.started_at as u64 * 1_000_000 + (ms_since_start * 1e6) as u64
}

/// An attribute keeps one type, so a temperature of 1 is 1.0.
fn as_double(value: &Value) -> Option<Value> {
    value.as_f64().map(|number| serde_json::Value::from(number).into())
}

pub fn attribute(key: &str, value: Value) -> Option<KeyValue> {
    Some(KeyValue { key: key.into(), value: Some(any_value(&value)?), ..KeyValue::default() })
}

fn any_value(value: &Value) -> Option<AnyValue> {
    use any_value::Value::{ArrayValue as Array, BoolValue, DoubleValue, IntValue, StringValue};
    let value = match value {
        Value::String(text) => StringValue(text.to_string()),
        Value::Bool(flag) => BoolValue(*flag),
        Value::LongInteger(digits) => StringValue(digits.to_string()),
        Value::Number(number) => number.as_i64().map(IntValue).or(number.as_f64().map(DoubleValue))?,
        Value::Array(items) => Array(ArrayValue { values: items.iter().filter_map(any_value).collect() }),
        Value::Null | Value::Object(_) => return None,
    };
    Some(AnyValue { value: Some(value) })
}

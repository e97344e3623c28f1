//! Traces, as OTLP over HTTP in JSON. A run's record is a trace already, so no tracing SDK is needed to make one.

use std::sync::Arc;

use leat_core::effect::{HttpBody, HttpRequest, Method};
use leat_core::print;
use leat_runtime::{Project, RunResult, StepStatus};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use crate::live::LiveRun;

/// The traces of more runs than this are dropped while the collector is slow.
const QUEUE: usize = 1024;

pub struct Exporter(mpsc::Sender<Job>);

enum Job {
    Spans(Vec<Value>),
    Flush(oneshot::Sender<()>),
}

impl Exporter {
    /// `None` unless OpenTelemetry's usual variables name a collector.
    pub fn start(project: &Arc<Project>) -> Option<Exporter> {
        let base =
            || Some(format!("{}/v1/traces", project.variable("OTEL_EXPORTER_OTLP_ENDPOINT")?.trim_end_matches('/')));
        let url = project.variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").or_else(base)?;
        let headers = project.variable("OTEL_EXPORTER_OTLP_HEADERS").unwrap_or_default();
        let headers = headers.split(',').filter_map(|pair| pair.split_once('=')).map(|(name, value)| {
            (name.trim().into(), percent_decode_str(value.trim()).decode_utf8_lossy().as_ref().into())
        });
        let request = HttpRequest {
            method: Method::Post,
            url,
            headers: headers.collect(),
            trusted_host: true,
            ..HttpRequest::default()
        };
        let service = attributes([(
            "service.name",
            project.variable("OTEL_SERVICE_NAME").unwrap_or_else(|| "leat".into()).into(),
        )]);
        let ((sender, mut jobs), project) = (mpsc::channel(QUEUE), project.clone());
        tokio::spawn(async move {
            let mut batch = Vec::new();
            while jobs.recv_many(&mut batch, 128).await > 0 {
                let (mut spans, mut waiting) = (Vec::new(), Vec::new());
                batch.drain(..).for_each(|job| match job {
                    Job::Spans(more) => spans.extend(more),
                    Job::Flush(done) => waiting.push(done),
                });
                for spans in spans.chunks(2048) {
                    let body = json!({
                        "resourceSpans": [{
                            "resource": { "attributes": service },
                            "scopeSpans": [{ "scope": { "name": "leat" }, "spans": spans }],
                        }],
                    });
                    match project
                        .http(&HttpRequest { body: Some(HttpBody::Json(body.into())), ..request.clone() })
                        .await
                    {
                        Ok(reply) if reply.status < 300 => {}
                        Ok(reply) => tracing::warn!(status = reply.status, "the collector refused some traces"),
                        Err(failure) => tracing::warn!("some traces were not sent: {}", failure.message),
                    }
                }
            }
        });
        Some(Exporter(sender))
    }

    /// A paused run is sent when it ends. No input or output goes into a trace.
    pub fn add(&self, run: &LiveRun, result: &RunResult) {
        if !result.pending.is_empty() {
            return;
        }
        let (owner, trace_id) = (&run.owner, run.owner.run_id.replace('-', ""));
        let span_id = |position: Option<usize>| print::sha256(format!("{trace_id}{position:?}"))[..16].to_owned();
        let nanos = |ms: f64| (i128::from(owner.started_at) * 1_000_000 + (ms * 1e6) as i128).to_string();
        let status = |error: Option<&String>| {
            error.map_or(json!({ "code": 1 }), |message| json!({ "code": 2, "message": message }))
        };
        let whole = json!({
            "traceId": trace_id,
            "spanId": span_id(None),
            "name": owner.app,
            "kind": 2,
            "startTimeUnixNano": nanos(0.0),
            "endTimeUnixNano": nanos((leat_store::now() + 1 - owner.started_at) as f64),
            "attributes": attributes([("leat.run_id", json!(owner.run_id)), ("leat.status", json!(result.status))]),
            "status": status(result.error.as_ref().map(|error| &error.message)),
        });
        let steps = run.steps().into_iter().enumerate().filter(|(_, step)| step.status != StepStatus::Skipped).map(
            |(position, step)| {
                let (input, output) = step.usage.map(|usage| (usage.prompt_tokens, usage.completion_tokens)).unzip();
                let about = [
                    ("leat.step", json!(step.node)),
                    ("leat.step.type", json!(step.type_name)),
                    ("leat.attempts", json!(step.attempts)),
                    ("gen_ai.usage.input_tokens", json!(input)),
                    ("gen_ai.usage.output_tokens", json!(output)),
                ];
                json!({
                    "traceId": trace_id,
                    "spanId": span_id(Some(position)),
                    "parentSpanId": span_id(step.parent),
                    "name": step.title(),
                    "kind": 1,
                    "startTimeUnixNano": nanos(step.started_ms),
                    "endTimeUnixNano": nanos(step.started_ms + step.elapsed_ms),
                    "attributes": attributes(about),
                    "status": status(step.error.as_ref()),
                })
            },
        );
        let _ = self.0.try_send(Job::Spans([whole].into_iter().chain(steps).collect()));
    }

    pub async fn flush(&self) {
        let (done, waiting) = oneshot::channel();
        let _ = self.0.send(Job::Flush(done)).await;
        let _ = waiting.await;
    }
}

fn attributes<const N: usize>(all: [(&str, Value); N]) -> Value {
    let typed = |value: Value| {
        if value.is_number() { json!({ "intValue": value.to_string() }) } else { json!({ "stringValue": value }) }
    };
    all.into_iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(key, value)| json!({ "key": key, "value": typed(value) }))
        .collect()
}

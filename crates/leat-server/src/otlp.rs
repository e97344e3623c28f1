//! Sends traces, as OTLP over HTTP. A run's record is a trace already, so no tracer is needed to make one.

mod settings;
mod spans;

use std::io::Write;

use flate2::write::GzEncoder;
use leat_core::effect::{Failure, HttpBody, HttpRequest, Method};
use leat_runtime::runs::LiveRun;
use leat_runtime::{RunResult, Runtime};
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTraceServiceRequest, ExportTraceServiceResponse};
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span};
use prost::Message;
use tokio::sync::{mpsc, oneshot};

use self::settings::{Compression, Sampler, Settings};
use crate::apps::Apps;

/// The traces of more runs than this are dropped while the collector is slow.
const QUEUE: usize = 1024;

const SPANS_PER_REQUEST: usize = 2048;

pub struct Exporter {
    jobs: mpsc::Sender<Job>,
    sampler: Sampler,
}

enum Job {
    Spans(Vec<Span>),
    Flush(oneshot::Sender<()>),
}

impl Exporter {
    /// `None` unless OpenTelemetry's usual variables name a collector.
    pub fn start(runtime: &Runtime) -> Option<Exporter> {
        let settings = Settings::read(&runtime.project)?;
        let sampler = settings.sampler;
        let (jobs, queue) = mpsc::channel(QUEUE);
        tokio::spawn(work(queue, settings, runtime.clone()));
        Some(Exporter { jobs, sampler })
    }

    /// A paused run is sent when it ends.
    pub fn add(&self, apps: &Apps, run: &LiveRun, result: &RunResult) {
        if result.pending.is_empty() && self.sampler.keeps(&run.owner.run_id) {
            let _ = self.jobs.try_send(Job::Spans(spans::of_run(apps, run, result)));
        }
    }

    pub async fn flush(&self) {
        let (done, waiting) = oneshot::channel();
        let _ = self.jobs.send(Job::Flush(done)).await;
        let _ = waiting.await;
    }
}

async fn work(mut queue: mpsc::Receiver<Job>, settings: Settings, runtime: Runtime) {
    let mut jobs = Vec::new();
    while queue.recv_many(&mut jobs, 128).await > 0 {
        let mut spans = Vec::new();
        let mut waiting = Vec::new();
        for job in jobs.drain(..) {
            match job {
                Job::Spans(more) => spans.extend(more),
                Job::Flush(done) => waiting.push(done),
            }
        }
        for spans in spans.chunks(SPANS_PER_REQUEST) {
            if let Err(failure) = send(spans.to_vec(), &settings, &runtime).await {
                tracing::warn!(hint = failure.hint, "some traces were lost: {}", failure.message);
            }
        }
        for done in waiting {
            let _ = done.send(());
        }
    }
}

async fn send(spans: Vec<Span>, settings: &Settings, runtime: &Runtime) -> Result<(), Failure> {
    let mut headers = settings.headers.clone();
    let mut bytes = encode(spans, settings);
    if settings.compression == Compression::Gzip {
        headers.push(("content-encoding".into(), "gzip".into()));
        bytes = gzip(&bytes).expect("writing to memory cannot fail");
    }
    let request = HttpRequest {
        method: Method::Post,
        url: settings.url.clone(),
        headers,
        body: Some(HttpBody::Bytes { media_type: "application/x-protobuf".into(), bytes: bytes.into() }),
        trusted_host: true,
        ..HttpRequest::default()
    };
    let reply = tokio::time::timeout(settings.timeout, runtime.services.net.send(&request)).await.map_err(|_| {
        Failure::fatal("the collector did not answer in time").hint("to wait longer, raise OTEL_EXPORTER_OTLP_TIMEOUT")
    })??;
    if reply.status >= 300 {
        return Err(Failure::fatal(format!("the collector answered {}", reply.status))
            .hint("check OTEL_EXPORTER_OTLP_HEADERS, and that the endpoint takes OTLP over HTTP"));
    }
    let partial = ExportTraceServiceResponse::decode(&*reply.bytes).ok().and_then(|reply| reply.partial_success);
    partial.filter(|partial| partial.rejected_spans > 0).map_or(Ok(()), |partial| {
        Err(Failure::fatal(format!(
            "the collector refused {} spans: {}",
            partial.rejected_spans, partial.error_message
        )))
    })
}

fn encode(spans: Vec<Span>, settings: &Settings) -> Vec<u8> {
    let scope =
        InstrumentationScope { name: "leat".into(), version: env!("CARGO_PKG_VERSION").into(), ..Default::default() };
    let spans = ResourceSpans {
        resource: Some(settings.resource.clone()),
        scope_spans: vec![ScopeSpans { scope: Some(scope), spans, ..Default::default() }],
        ..Default::default()
    };
    ExportTraceServiceRequest { resource_spans: vec![spans] }.encode_to_vec()
}

fn gzip(bytes: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes)?;
    encoder.finish()
}

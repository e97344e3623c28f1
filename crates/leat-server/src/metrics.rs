//! Prometheus metrics.

use std::sync::atomic::AtomicU64;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use leat_runtime::RunResult;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::Shared;

type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels, Counter>,
    runs: Family<Labels, Counter>,
    tokens: Family<Labels, Counter>,
    dollars: Family<Labels, Counter<f64, AtomicU64>>,
    unpriced: Family<Labels, Counter>,
    seconds: Family<Labels, Histogram>,
    active: Gauge,
}

impl Metrics {
    pub fn new() -> Metrics {
        let (requests, runs, tokens, dollars, unpriced, active) = Default::default();
        let seconds =
            Family::<_, Histogram>::new_with_constructor(|| Histogram::new(exponential_buckets(0.005, 3.0, 12)));
        let mut all = Metrics {
            registry: Registry::with_prefix("leat"),
            requests,
            runs,
            tokens,
            dollars,
            unpriced,
            seconds,
            active,
        };
        all.registry.register("http_requests", "Requests, by route and status", all.requests.clone());
        all.registry.register("runs", "Runs that ended or paused, by app and status", all.runs.clone());
        all.registry.register("tokens", "Tokens of runs that ended, by app and kind", all.tokens.clone());
        all.registry.register("cost_dollars", "What runs that ended cost, by app", all.dollars.clone());
        all.registry.register(
            "runs_unpriced",
            "Runs that ended and whose cost is not known, by app",
            all.unpriced.clone(),
        );
        all.registry.register("run_seconds", "How long runs took, by app", all.seconds.clone());
        all.registry.register("runs_active", "Runs under way", all.active.clone());
        all
    }

    pub fn request_ended(&self, route: &str, status: u16) {
        self.requests.get_or_create(&vec![("route", route.into()), ("status", status.to_string())]).inc();
    }

    pub fn run_ended(&self, app: &str, result: &RunResult, ms: i64) {
        // The library writes a label's value as it is.
        let app = || ("app", app.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"));
        self.runs.get_or_create(&vec![app(), ("status", result.status.name().into())]).inc();
        if result.pending.is_empty() {
            self.seconds.get_or_create(&vec![app()]).observe(ms as f64 / 1000.0);
            match result.usage.cost {
                Some(cost) => _ = self.dollars.get_or_create(&vec![app()]).inc_by(cost),
                None => _ = self.unpriced.get_or_create(&vec![app()]).inc(),
            }
            for (kind, count) in
                [("prompt", result.usage.prompt_tokens), ("completion", result.usage.completion_tokens)]
            {
                self.tokens.get_or_create(&vec![app(), ("kind", kind.into())]).inc_by(count);
            }
        }
    }
}

/// Metrics, for Prometheus.
#[utoipa::path(get, path = "/metrics", tag = "operations", responses((status = 200, description = "OpenMetrics text")))]
pub async fn metrics(State(server): State<Shared>) -> impl IntoResponse {
    server.metrics.active.set(server.runs.live_count() as i64);
    let mut text = String::new();
    let _ = prometheus_client::encoding::text::encode(&mut text, &server.metrics.registry);
    ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
}

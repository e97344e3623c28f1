//! OpenTelemetry's environment variables. As its specification asks, a wrong value is a warning, and is passed over.

use std::collections::BTreeMap;
use std::time::Duration;

use leat_core::Name;
use leat_project::Project;
use opentelemetry_proto::tonic::resource::v1::Resource;
use percent_encoding::percent_decode_str;
use sha2::{Digest, Sha256};

use super::spans::attribute;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Settings {
    pub url: String,
    pub headers: Vec<(Name, Name)>,
    pub timeout: Duration,
    pub compression: Compression,
    pub resource: Resource,
    pub sampler: Sampler,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    None,
    Gzip,
}

#[derive(Clone, Copy)]
pub struct Sampler {
    /// The share of runs that are traced.
    ratio: f64,
}

impl Settings {
    /// `None` if no collector is named, or tracing is turned off.
    pub fn read(project: &Project) -> Option<Settings> {
        let is = |name, value| project.variable(name).is_some_and(|set| set.eq_ignore_ascii_case(value));
        if is("OTEL_SDK_DISABLED", "true") || is("OTEL_TRACES_EXPORTER", "none") {
            return None;
        }
        let from_base =
            || Some(format!("{}/v1/traces", project.variable("OTEL_EXPORTER_OTLP_ENDPOINT")?.trim_end_matches('/')));
        let url = project.variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").or_else(from_base)?;

        // Each option has a form for traces alone, which wins.
        let option = |name: &str| {
            let specific = format!("OTEL_EXPORTER_OTLP_TRACES_{name}");
            if project.variable(&specific).is_some() { specific } else { format!("OTEL_EXPORTER_OTLP_{name}") }
        };
        parse(project, &option("PROTOCOL"), "`http/protobuf`, which is all that leat sends", |value| {
            (value == "http/protobuf").then_some(())
        });
        let timeout =
            parse(project, &option("TIMEOUT"), "a number of milliseconds", |value| match value.parse().ok()? {
                0 => Some(Duration::MAX),
                ms => Some(Duration::from_millis(ms)),
            });
        let compression = parse(project, &option("COMPRESSION"), "`gzip` or `none`", |value| match value {
            "gzip" => Some(Compression::Gzip),
            "none" => Some(Compression::None),
            _ => None,
        });
        Some(Settings {
            url,
            headers: pairs(project, &option("HEADERS")),
            timeout: timeout.unwrap_or(DEFAULT_TIMEOUT),
            compression: compression.unwrap_or(Compression::None),
            resource: resource(project),
            sampler: Sampler::read(project),
        })
    }
}

impl Sampler {
    /// A run has no parent span, so the `parentbased_` samplers are the same as the others.
    fn read(project: &Project) -> Sampler {
        let given_ratio = || {
            let in_range = |value: &str| value.parse().ok().filter(|ratio| (0.0..=1.0).contains(ratio));
            parse(project, "OTEL_TRACES_SAMPLER_ARG", "a number from 0 to 1", in_range).unwrap_or(1.0)
        };
        let expected = "`always_on`, `always_off` or `traceidratio`";
        let ratio =
            parse(project, "OTEL_TRACES_SAMPLER", expected, |value| match value.trim_start_matches("parentbased_") {
                "always_on" => Some(1.0),
                "always_off" => Some(0.0),
                "traceidratio" => Some(given_ratio()),
                _ => None,
            });
        Sampler { ratio: ratio.unwrap_or(1.0) }
    }

    /// An id begins with the time, so it is hashed to spread it evenly.
    pub fn keeps(self, run_id: &str) -> bool {
        let [a, b, c, d, ..]: [u8; 32] = Sha256::digest(run_id).into();
        f64::from(u32::from_be_bytes([a, b, c, d])) < self.ratio * 2f64.powi(32)
    }
}

fn resource(project: &Project) -> Resource {
    let mut all = BTreeMap::<Name, Name>::from([("service.name".into(), "leat".into())]);
    all.extend(pairs(project, "OTEL_RESOURCE_ATTRIBUTES"));
    all.extend(project.variable("OTEL_SERVICE_NAME").map(|name| ("service.name".into(), name.into())));
    let attributes = all.into_iter().filter_map(|(key, value)| attribute(&key, value.into()));
    Resource { attributes: attributes.collect(), ..Resource::default() }
}

fn parse<T>(project: &Project, name: &str, expected: &str, read: impl Fn(&str) -> Option<T>) -> Option<T> {
    let value = read(&project.variable(name)?.trim().to_lowercase());
    if value.is_none() {
        tracing::warn!("{name} is ignored, since it is not {expected}");
    }
    value
}

/// Reads `a=1,b=2`, where values are percent-encoded.
fn pairs(project: &Project, name: &str) -> Vec<(Name, Name)> {
    let mut pairs = Vec::new();
    for entry in project.variable(name).unwrap_or_default().split(',').filter(|entry| !entry.trim().is_empty()) {
        match entry.split_once('=') {
            Some((key, value)) => {
                pairs.push((key.trim().into(), percent_decode_str(value.trim()).decode_utf8_lossy().into()))
            }
            None => tracing::warn!("an entry of {name} is ignored, since it is not `name=value`"),
        }
    }
    pairs
}

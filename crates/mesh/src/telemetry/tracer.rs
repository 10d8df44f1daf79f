//! Starting spans, as the standard `OTEL_*` variables say.

use std::{env, fmt::Display, sync::Arc};

use anyhow::{Context as _, Result, bail};
use cellmesh_proto::{TraceContext, mesh::Service, shard};
use opentelemetry::KeyValue;
use opentelemetry_sdk::{
    Resource,
    trace::{BatchSpanProcessor, SpanProcessor},
};

use super::{Span, Trace, otlp, span, zipkin::ZipkinExporter};
use crate::random_bytes;

const DEFAULT_RATIO: f64 = 0.01;

/// A service's source of spans. Without an exporter it makes none.
///
/// Sampling decides at a trace's root span, and all other spans follow that decision.
#[derive(Clone, Debug, Default)]
pub struct Tracer(Option<Exporting>);

#[derive(Clone, Debug)]
struct Exporting {
    processor: Arc<BatchSpanProcessor>,
    /// The share of calls that are traced. `None` if sampling is off altogether.
    ratio: Option<f64>,
}

pub(super) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

impl Tracer {
    pub(crate) async fn from_env(service: Service, instance: &str) -> Result<Self> {
        let instance = instance.to_owned();
        // A blocking HTTP client cannot be built on an async runtime's thread.
        tokio::task::spawn_blocking(move || Self::build(service, instance)).await?
    }

    fn build(service: Service, instance: String) -> Result<Self> {
        let endpoint = otlp::setting("ENDPOINT");
        let disabled =
            variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let exporter = if disabled {
            None
        } else {
            variable("OTEL_TRACES_EXPORTER").or(endpoint.map(|_| "otlp".to_owned()))
        };
        let name = variable("OTEL_SERVICE_NAME").unwrap_or_else(|| service.name().to_owned());

        let mut processor = match exporter.as_deref() {
            None | Some("none") => return Ok(Self(None)),
            Some("otlp") => {
                let exporter =
                    otlp::exporter().context("the OTEL_EXPORTER_OTLP variables are not valid")?;
                BatchSpanProcessor::builder(exporter).build()
            }
            Some("zipkin") => {
                let exporter = ZipkinExporter::new(variable("OTEL_EXPORTER_ZIPKIN_ENDPOINT"))?;
                BatchSpanProcessor::builder(exporter).build()
            }
            Some(other) => bail!("OTEL_TRACES_EXPORTER is `{other}`; use otlp, zipkin or none"),
        };

        let resource = Resource::builder()
            .with_service_name(name)
            .with_attribute(KeyValue::new("service.instance.id", instance));
        processor.set_resource(&resource.build());
        Ok(Self(Some(Exporting {
            processor: Arc::new(processor),
            ratio: ratio_from_env()?,
        })))
    }

    /// Whether spans go anywhere.
    pub fn is_exporting(&self) -> bool {
        self.0.is_some()
    }

    /// Starts a trace of something frequent, if the sampler picks it.
    pub fn sample(&self, name: impl Display) -> Span {
        match self.ratio() {
            Some(ratio) if fastrand::f64() < ratio => self.force(name),
            _ => Span::default(),
        }
    }

    /// Starts a trace of something rare, such as a login or a move, unless sampling is off
    /// altogether.
    pub fn always(&self, name: impl Display) -> Span {
        match self.ratio() {
            Some(_) => self.force(name),
            None => Span::default(),
        }
    }

    /// Starts a trace, whatever the sampler says.
    pub fn force(&self, name: impl Display) -> Span {
        self.start(None, name).of_server()
    }

    /// Continues a trace.
    pub fn child(&self, parent: &Trace, name: impl Display) -> Span {
        match parent.context() {
            Some(parent) => self.start(Some(parent), name),
            None => Span::default(),
        }
    }

    /// Exports a span that a shard has made.
    pub fn export(&self, span: shard::Span) {
        if let Some(exporting) = &self.0
            && let Some(data) = span::from_shard(span)
        {
            exporting.processor.on_end(data);
        }
    }

    fn ratio(&self) -> Option<f64> {
        self.0.as_ref()?.ratio
    }

    fn start(&self, parent: Option<TraceContext>, name: impl Display) -> Span {
        let Some(exporting) = &self.0 else {
            return Span::default();
        };
        let context = TraceContext {
            trace_id: parent.map_or_else(random_bytes, |parent| parent.trace_id),
            span_id: random_bytes(),
            sent_at: 0,
            depth: parent.map_or(0, |parent| parent.depth),
            is_link: false,
        };
        Span::start(&exporting.processor, context, parent, name.to_string())
    }

    pub(crate) async fn flush(&self) {
        if let Some(Exporting { processor, .. }) = self.0.clone() {
            let _ = tokio::task::spawn_blocking(move || processor.shutdown()).await;
        }
    }
}

fn ratio_from_env() -> Result<Option<f64>> {
    let name = variable("OTEL_TRACES_SAMPLER");
    let name = name.as_deref().unwrap_or("traceidratio");
    match name.trim_start_matches("parentbased_") {
        "always_on" => Ok(Some(1.0)),
        "always_off" => Ok(None),
        "traceidratio" => {
            let Some(text) = variable("OTEL_TRACES_SAMPLER_ARG") else {
                return Ok(Some(DEFAULT_RATIO));
            };
            match text.parse() {
                Ok(ratio @ 0.0..=1.0) => Ok(Some(ratio)),
                _ => bail!("OTEL_TRACES_SAMPLER_ARG is `{text}`; use a ratio from 0 to 1"),
            }
        }
        other => {
            bail!("OTEL_TRACES_SAMPLER is `{other}`; use always_on, always_off or traceidratio")
        }
    }
}

//! Starting spans, as the standard `OTEL_*` variables say.

use std::{env, fmt::Display};

use anyhow::{Context as _, Result, bail};
use cellmesh_proto::mesh::Service;
use opentelemetry::{
    Context, KeyValue, TraceId,
    trace::{Link, Span as _, SpanKind, Tracer as _, TracerProvider},
};
use opentelemetry_sdk::{
    Resource,
    trace::{Sampler, SamplingResult, SdkTracer, SdkTracerProvider, ShouldSample},
};

use super::{Span, Trace, otlp, zipkin::ZipkinExporter};

const DEFAULT_RATIO: f64 = 0.01;

/// A service's source of spans. Without an exporter it makes none.
#[derive(Clone, Debug, Default)]
pub struct Tracer(Option<Exporting>);

#[derive(Clone, Debug)]
struct Exporting {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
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
        let endpoint = variable("OTEL_EXPORTER_OTLP_ENDPOINT")
            .or(variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"));
        let disabled =
            variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let exporter = variable("OTEL_TRACES_EXPORTER")
            .or(endpoint.map(|_| "otlp".to_owned()))
            .filter(|_| !disabled);
        let name = variable("OTEL_SERVICE_NAME").unwrap_or_else(|| service.name().to_owned());

        let builder = SdkTracerProvider::builder();
        let builder = match exporter.as_deref() {
            None | Some("none") => return Ok(Self(None)),
            Some("otlp") => builder.with_batch_exporter(
                otlp::exporter().context("the OTEL_EXPORTER_OTLP variables are not valid")?,
            ),
            Some("zipkin") => builder.with_batch_exporter(ZipkinExporter::new(variable(
                "OTEL_EXPORTER_ZIPKIN_ENDPOINT",
            ))?),
            Some(other) => bail!("OTEL_TRACES_EXPORTER is `{other}`; use otlp, zipkin or none"),
        };

        let resource = Resource::builder().with_service_name(name);
        let resource = resource
            .with_attribute(KeyValue::new("service.instance.id", instance))
            .build();
        let provider = builder
            .with_resource(resource)
            .with_sampler(Sampling::from_env()?)
            .build();
        Ok(Self(Some(Exporting {
            tracer: provider.tracer("cellmesh"),
            provider,
        })))
    }

    /// Starts a trace of something frequent, if the sampler picks it.
    pub fn sample(&self, name: impl Display) -> Span {
        self.start(&Context::new(), SpanKind::Server, name, None)
    }

    /// Starts a trace of something rare, such as a login or a move, unless sampling is off
    /// altogether.
    pub fn always(&self, name: impl Display) -> Span {
        self.start(
            &Context::new(),
            SpanKind::Server,
            name,
            Some(KeyValue::new(PRIORITY, 1)),
        )
    }

    /// Continues a trace.
    pub fn child(&self, parent: &Trace, name: impl Display) -> Span {
        parent
            .context()
            .map(|parent| self.start(&parent, SpanKind::Internal, name, None))
            .unwrap_or_default()
    }

    fn start(
        &self,
        parent: &Context,
        kind: SpanKind,
        name: impl Display,
        attribute: Option<KeyValue>,
    ) -> Span {
        let Some(Exporting { tracer, .. }) = &self.0 else {
            return Span::default();
        };
        // The span is named only once it is known to be sampled, which saves formatting a name for
        // most calls.
        let mut span = tracer
            .span_builder("")
            .with_kind(kind)
            .with_attributes(attribute)
            .start_with_context(tracer, parent);
        if !span.is_recording() {
            return Span::default();
        }
        span.update_name(name.to_string());
        Span(Some(Box::new(span)))
    }

    pub(crate) async fn flush(&self) {
        if let Some(Exporting { provider, .. }) = self.0.clone() {
            let _ = tokio::task::spawn_blocking(move || provider.shutdown()).await;
        }
    }
}

const PRIORITY: &str = "sampling.priority";

/// The configured sampler decides at a trace's root span, and child spans follow that decision.
#[derive(Clone, Debug)]
struct Sampling(Sampler);

impl Sampling {
    fn from_env() -> Result<Self> {
        let ratio = || {
            let Some(text) = variable("OTEL_TRACES_SAMPLER_ARG") else {
                return Ok(DEFAULT_RATIO);
            };
            let ratio = text
                .parse()
                .ok()
                .filter(|ratio| (0.0..=1.0).contains(ratio));
            ratio.with_context(|| {
                format!("OTEL_TRACES_SAMPLER_ARG is `{text}`; use a ratio from 0 to 1")
            })
        };
        let name = variable("OTEL_TRACES_SAMPLER");
        Ok(Self(
            match name
                .as_deref()
                .map(|name| name.trim_start_matches("parentbased_"))
            {
                None | Some("traceidratio") => Sampler::TraceIdRatioBased(ratio()?),
                Some("always_on") => Sampler::AlwaysOn,
                Some("always_off") => Sampler::AlwaysOff,
                Some(other) => bail!(
                    "OTEL_TRACES_SAMPLER is `{other}`; use always_on, always_off or traceidratio"
                ),
            },
        ))
    }
}

impl ShouldSample for Sampling {
    fn should_sample(
        &self,
        parent: Option<&Context>,
        trace: TraceId,
        name: &str,
        kind: &SpanKind,
        attributes: &[KeyValue],
        links: &[Link],
    ) -> SamplingResult {
        use opentelemetry::trace::TraceContextExt;
        let wanted = parent.is_some_and(TraceContextExt::has_active_span)
            || attributes
                .iter()
                .any(|attribute| attribute.key.as_str() == PRIORITY);
        let sampler = if wanted && !matches!(self.0, Sampler::AlwaysOff) {
            &Sampler::AlwaysOn
        } else {
            &self.0
        };
        sampler.should_sample(parent, trace, name, kind, attributes, links)
    }
}

//! Logs, metrics and traces.

mod layer;
mod logs;
mod otlp;
mod scope;
mod span;
mod trace;
mod tracer;
mod zipkin;

use std::{
    borrow::Cow,
    sync::{Arc, Mutex},
};

use cellmesh_proto::mesh::Service;
pub(crate) use layer::TraceLayer;
pub use logs::start_logging;
use prometheus_client::{
    metrics::histogram::{Histogram, exponential_buckets},
    registry::{Metric, Registry},
};
pub use scope::Scope;
pub use span::{Span, wall_clock};
pub use trace::{TRACEPARENT, Trace};
pub use tracer::Tracer;

use crate::lock;

/// The Prometheus metrics of a process.
#[derive(Clone, Debug, Default)]
pub struct Metrics {
    registry: Arc<Mutex<Registry>>,
    service: Option<Service>,
    extra_node: Option<String>,
}

impl Metrics {
    pub(crate) fn of(&self, service: Service) -> Self {
        Self {
            service: Some(service),
            ..self.clone()
        }
    }

    /// The metrics for an extra node of the same service in this process. They are labelled with
    /// `name` as their `pod`.
    #[must_use]
    pub fn of_extra_node(&self, name: &str) -> Self {
        Self {
            extra_node: Some(name.to_owned()),
            ..self.clone()
        }
    }

    /// Registers a metric as `cellmesh_<name>`, labelled with the service, and hands it back.
    pub fn add<M: Metric + Clone>(&self, name: &str, help: &str, metric: M) -> M {
        let label = self
            .service
            .map(|service| (Cow::Borrowed("service"), Cow::Borrowed(service.name())));
        let labels = label.into_iter().chain(
            self.extra_node
                .clone()
                .map(|extra_node| (Cow::Borrowed("pod"), Cow::Owned(extra_node))),
        );
        let mut registry = lock(&self.registry);
        registry.sub_registry_with_labels(labels).register(
            format!("cellmesh_{name}"),
            help,
            metric.clone(),
        );
        metric
    }

    /// Registers a histogram of seconds, from 0.1 ms to 13 s.
    pub fn seconds(&self, name: &str, help: &str) -> Histogram {
        self.add(
            name,
            help,
            Histogram::new(exponential_buckets(0.0001, 2.0, 18)),
        )
    }

    /// The text for a scrape. Services in one process register some of the same metrics, and a
    /// scrape may describe each only once, so their samples are merged.
    pub fn encode(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode_registry(&mut text, &lock(&self.registry))
            .expect("a String takes any text");

        let mut families: std::collections::BTreeMap<&str, String> =
            std::collections::BTreeMap::new();
        for family in text.split("# HELP ").skip(1) {
            let name = family.split(' ').next().unwrap_or_default();
            let samples = family.splitn(3, '\n').nth(2);
            let known = families
                .entry(name)
                .and_modify(|known| known.push_str(samples.unwrap_or_default()));
            known.or_insert_with(|| format!("# HELP {family}"));
        }

        families
            .into_values()
            .chain(["# EOF\n".to_owned()])
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use prometheus_client::metrics::counter::Counter;

    use super::*;

    #[test]
    fn a_metric_of_two_services_is_described_once() {
        let metrics = Metrics::default();
        metrics
            .of(Service::Base)
            .add("steps", "Steps", Counter::<u64>::default())
            .inc();
        metrics
            .of(Service::Gate)
            .add("steps", "Steps", Counter::<u64>::default());
        let expected = "# HELP cellmesh_steps Steps.\n# TYPE cellmesh_steps counter\n\
            cellmesh_steps_total{service=\"base\"} 1\ncellmesh_steps_total{service=\"gate\"} 0\n# EOF\n";
        assert_eq!(metrics.encode(), expected);
    }
}

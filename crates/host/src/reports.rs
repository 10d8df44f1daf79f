//! Passes on what a step tells of itself: to the log, the metrics, the tracer and operators.

use std::time::Duration;

use cellmesh_mesh::telemetry::Trace;
use cellmesh_proto::shard::{GameLog, Outputs, Repartitioning, TailEvent};

use crate::Host;

impl Host {
    /// `outputs` keeps what the runner must act on.
    pub(crate) fn report_step(&self, shard: &str, outputs: &mut Outputs) {
        for timing in &outputs.timings {
            let took = Duration::from_nanos(timing.nanos);
            self.metrics.time_system(&timing.system, took);
        }
        for times in outputs.calls.drain(..) {
            self.metrics.time_calls(times);
        }
        let overloaded_calls = outputs.overloaded_calls.into();
        self.metrics.overloaded_calls.inc_by(overloaded_calls);
        self.report_cell_changes(shard, outputs.repartitioning.unwrap_or_default());

        for line in outputs.game_logs.drain(..) {
            log_for_game(shard, line);
        }
        for log in outputs.logs.drain(..) {
            self.metrics.game_errors.inc();
            let entity = log.entity.map(|id| id.to_string());
            let trace_id = Trace(log.trace).id();
            tracing::error!(shard, entity, trace_id, "{}", log.message);
        }

        for mut span in outputs.spans.drain(..) {
            let attribute = "cellmesh.shard.name".to_owned();
            span.attributes.insert(attribute, shard.to_owned());
            self.node.tracer().export(span);
        }
        for event in outputs.tail.drain(..) {
            let event = TailEvent {
                shard: shard.to_owned(),
                pod: self.node.name(),
                ..event
            };
            for feed in self.tails.wishing(|id| event.entity == Some(*id)) {
                feed.send(event.clone());
            }
        }
    }

    fn report_cell_changes(&self, shard: &str, changes: Repartitioning) {
        self.metrics.handoffs.inc_by(changes.handoffs.into());
        for (change, count) in [
            ("split", changes.splits),
            ("merge", changes.merges),
            ("shift", changes.shifts),
        ] {
            if count > 0 {
                tracing::info!(shard, change, "changing the space's cells");
                let labels = [("change", change)];
                let counter = self.metrics.repartitions.get_or_create(&labels);
                counter.inc_by(count.into());
            }
        }
    }
}

fn log_for_game(shard: &str, line: GameLog) {
    let entity = line.entity.map(|id| id.to_string());
    let trace_id = Trace(line.trace).id();
    let message = line.message;
    match line.level {
        1 => tracing::error!(target: "game", shard, entity, trace_id, "{message}"),
        2 => tracing::warn!(target: "game", shard, entity, trace_id, "{message}"),
        3 => tracing::info!(target: "game", shard, entity, trace_id, "{message}"),
        4 => tracing::debug!(target: "game", shard, entity, trace_id, "{message}"),
        _ => tracing::trace!(target: "game", shard, entity, trace_id, "{message}"),
    }
}

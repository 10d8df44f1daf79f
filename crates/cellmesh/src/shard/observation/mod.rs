//! What a shard tells of its own work.
//!
//! Invariant: nothing here changes what the game does. The stopwatch's readings go only into the
//! step's outputs, and never into mail or a record.
//!
//! | File | Has |
//! |---|---|
//! | [`handlers`] | All that is told of one run of a handler |
//! | [`spans`] | Spans, and the contexts that carry a trace on |
//! | [`tail`] | The events of the entities that operators tail |
//! | [`digest`] | Checksums of a step's changes, for a replay |

pub(crate) mod digest;
mod handlers;
mod spans;
mod tail;

use std::{collections::BTreeMap, time::Instant};

use cellmesh_proto::{
    Micros,
    shard::{CallTimes, GameLog, Id, Inputs, Outputs, Span, TailEvent, tail_event::Sort},
};
use prost::Message;

pub(crate) use self::{
    handlers::{Handling, Label, report_unhandled},
    spans::{as_link, report_reply},
    tail::TailedStates,
};
use super::{
    domain::{Address, Trace},
    replication::ClientCall,
    world::World,
};
use crate::trace::Line;

/// A game need not answer a call. At so many open ones, all are forgotten.
const OPEN_CALLS_MAX: usize = 65_536;

#[derive(Default)]
pub(crate) struct Observation {
    /// Names the step among all steps of all shards, so that spans' ids are unique.
    step: [u64; 3],
    /// The machine's time when the step began, and the stopwatch's reading then.
    wall_clock: Micros,
    began: Option<Instant>,
    utc: Micros,
    tailed: Vec<Id>,
    wants_digest: bool,
    /// A reply is sent after its handler has returned, and belongs below that handler's span.
    last_handler: Option<TracedHandler>,

    /// The names of clients' calls whose handlers have kept a `Responder`. This alone outlasts a step.
    open_calls: BTreeMap<(Address, ClientCall), String>,

    calls: Vec<CallTimes>,
    spans: Vec<Span>,
    span_count: u64,
    commit_traces: Vec<Trace>,
    tail: Vec<TailEvent>,
    game_logs: Vec<GameLog>,
}

struct TracedHandler {
    /// The trace of the message that it has handled.
    cause: Trace,
    own: Trace,
}

#[expect(
    clippy::disallowed_methods,
    reason = "what it measures goes to metrics and spans, and never into the game"
)]
pub(crate) fn stopwatch() -> Instant {
    Instant::now()
}

impl Observation {
    pub(super) fn begin_step(&mut self, world: &World, inputs: &Inputs) {
        *self = Self {
            step: [world.shard.0, world.ids.generation().0, world.version().0],
            wall_clock: inputs.wall_clock,
            began: Some(stopwatch()),
            utc: world.utc(),
            tailed: inputs.tailed.clone(),
            wants_digest: inputs.wants_digest,
            open_calls: std::mem::take(&mut self.open_calls),
            ..Self::default()
        };
    }

    pub(super) fn end_step(&mut self, world: &World, outputs: &mut Outputs) {
        for log in &outputs.logs {
            if let Some(entity) = log.entity {
                self.add_to_tail(entity, Sort::Log, "error", || log.message.clone());
            }
        }
        if self.wants_digest {
            outputs.digest = digest::of_step(world).encode_to_vec().into();
        }
        outputs.calls = std::mem::take(&mut self.calls);
        outputs.spans = std::mem::take(&mut self.spans);
        outputs.commit_traces = std::mem::take(&mut self.commit_traces);
        outputs.tail = std::mem::take(&mut self.tail);
        outputs.game_logs = std::mem::take(&mut self.game_logs);
    }

    /// Reports what a function has logged.
    pub(super) fn log(&mut self, lines: Vec<Line>, trace: &Trace) {
        for line in lines {
            let level = line.level.as_str().to_lowercase();
            self.add_to_tail(line.entity, Sort::Log, level, || line.message.clone());
            self.game_logs.push(GameLog {
                level: line.level as u32,
                message: line.message,
                entity: Some(line.entity),
                trace: trace.clone(),
            });
        }
    }

    /// Remembers a client's call that will be answered later, so that a refusal counts for its name.
    pub(super) fn expect_reply(&mut self, part: Address, call: ClientCall, name: &str) {
        if self.open_calls.len() == OPEN_CALLS_MAX {
            self.open_calls.clear();
        }
        self.open_calls.insert((part, call), name.to_owned());
    }

    pub(super) fn count_reply(&mut self, part: Address, call: ClientCall, is_refused: bool) {
        if !self.open_calls.is_empty()
            && let Some(name) = self.open_calls.remove(&(part, call))
            && is_refused
        {
            self.times_of(&name).refusals += 1;
        }
    }

    fn count_call(&mut self, name: &str, nanos: u64, is_refused: bool) {
        let times = self.times_of(name);
        times.nanos.push(nanos);
        times.refusals += u32::from(is_refused);
    }

    fn times_of(&mut self, name: &str) -> &mut CallTimes {
        match self.calls.iter().position(|times| times.call == name) {
            Some(index) => &mut self.calls[index],
            None => self.calls.push_mut(CallTimes {
                call: name.to_owned(),
                ..CallTimes::default()
            }),
        }
    }
}

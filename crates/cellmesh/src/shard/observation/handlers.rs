//! What is told of one run of a handler: its time, its span, and its events in a tail.

use std::{fmt, time::Instant};

use bytes::Bytes;
use cellmesh_proto::{
    TraceContext,
    shard::{Id, Span, tail_event::Sort},
};

use super::{Observation, TracedHandler, stopwatch, tail::State};
use crate::{
    Caller, Refusal, data,
    function::{Failure, Incoming},
    message::{Settled, Topic},
    shard::{Shard, domain::Trace, world::World},
    trace::Notes,
};

/// A message, as the game's code names it.
#[derive(Clone, Copy)]
pub(crate) struct Label<'a> {
    pub(crate) topic: Topic,
    pub(crate) name: &'a str,
}

impl fmt::Display for Label<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.name;
        match self.topic {
            Topic::Call | Topic::Event | Topic::Hook => write!(f, "{name:.64}"),
            wrapper => write!(f, "{wrapper:?}<{name}>"),
        }
    }
}

/// A handler that is running.
pub(crate) struct Handling<'a> {
    entity: Id,
    label: Label<'a>,
    cause: &'a Trace,
    /// The trace of all that the handler causes.
    pub(crate) trace: Trace,
    started: Instant,
    span: Option<Box<Span>>,
    /// Present if the entity is tailed.
    before: Option<State>,
}

impl<'a> Handling<'a> {
    pub(crate) fn begin(
        shard: &mut Shard,
        entity: Id,
        label: Label<'a>,
        function: &str,
        input: Incoming<'_>,
        cause: &'a Trace,
    ) -> Self {
        let Shard {
            observation, world, ..
        } = shard;
        observation.add_to_tail(entity, Sort::Call, label, || describe(label, input));

        let mut span = None;
        if !cause.is_empty() {
            observation.report_queue(cause, entity);
            let is_timer = TraceContext::decode(cause).is_some_and(|cause| cause.is_link);
            let verb = if is_timer { "timer" } else { "handle" };
            span = observation.start_span(cause, entity, || format!("{verb} {label}"));
        }
        if let Some(span) = &mut span {
            let mut set = |key: &str, value: &str| {
                span.attributes.insert(key.to_owned(), value.to_owned());
            };
            set("code.function.name", function);
            set(
                "cellmesh.entity.kind",
                world.entities.of(entity).layout().kind_name,
            );
            if let Some(refusal) = refusal_in(label, input) {
                set("cellmesh.reply.refusal", refusal.code());
            }
        }

        Self {
            entity,
            label,
            cause,
            trace: span
                .as_ref()
                .map_or_else(Trace::new, |it| it.context.clone()),
            span: span.map(Box::new),
            before: observation.state_of(world, entity),
            started: stopwatch(),
        }
    }

    pub(crate) fn end(
        self,
        observation: &mut Observation,
        world: &World,
        notes: Notes,
        result: &Result<Bytes, Failure>,
    ) {
        let code = result.as_ref().err().map(Failure::code);
        if self.label.topic == Topic::Call {
            let nanos = self.started.elapsed().as_nanos() as u64;
            observation.count_call(self.label.name, nanos, code.is_some());
        }
        if let Some(mut span) = self.span {
            span.error.clone_from(&code);
            observation.end_with_notes(*span, self.entity, &notes);
            observation.last_handler = Some(TracedHandler {
                cause: self.cause.clone(),
                own: self.trace.clone(),
            });
        }
        observation.log(notes.lines, &self.trace);

        if let Some(before) = self.before {
            observation.report_changes(world, self.entity, &before);
            if let (Err(failure), Some(code)) = (result, code) {
                let detail = || match failure {
                    Failure::Refused(refusal) => format!("{code}: {}", refusal.reason()),
                    _ => code,
                };
                observation.add_to_tail(self.entity, Sort::Refusal, self.label, detail);
            }
        }
    }
}

/// Reports a call that is refused with no handler run. Its name may be anything that a client has
/// sent, so no metric counts it.
pub(crate) fn report_unhandled(
    observation: &mut Observation,
    entity: Id,
    name: &str,
    refusal: &Refusal,
    cause: &Trace,
) {
    let topic = Topic::Call;
    let label = Label { topic, name };
    let code = refusal.code();
    let detail = || format!("{code}: {}", refusal.reason());
    observation.add_to_tail(entity, Sort::Refusal, label, detail);
    if let Some(mut span) = observation.start_span(cause, entity, || format!("handle {label}")) {
        span.error = Some(code.to_owned());
        observation.end_span(span);
    }
}

impl Observation {
    fn end_with_notes(&mut self, mut handler: Span, entity: Id, notes: &Notes) {
        let lines = notes.lines.iter().filter(|line| !line.is_panic);
        handler.events = lines.map(|line| line.message.clone()).collect();

        // The handler's span comes first, so each of the game's has its index plus one.
        let place = |index: Option<usize>| index.map_or(0, |index| index + 1);
        let mut spans = vec![handler];
        for note in &notes.spans {
            let parent = &spans[place(note.parent)].context;
            let Some(span) = self.start_span(parent, entity, || note.name.to_owned()) else {
                break;
            };
            spans.push(Span {
                start: self.time_of(note.started),
                end: note.ended.map_or(0, |ended| self.time_of(ended)),
                ..span
            });
        }
        for note in &notes.attributes {
            if let Some(span) = spans.get_mut(place(note.span)) {
                span.attributes
                    .insert(note.key.to_owned(), note.value.clone());
            }
        }
        for span in spans {
            self.end_span(span);
        }
    }
}

/// The refusal that a `Reply` or a `Created` brings.
fn refusal_in(label: Label<'_>, input: Incoming<'_>) -> Option<Refusal> {
    if !matches!(label.topic, Topic::Reply | Topic::Created) {
        return None;
    }
    data::decode::<Settled>(input.args).ok()?.refusal
}

fn describe(label: Label<'_>, input: Incoming<'_>) -> String {
    if !matches!(label.topic, Topic::Call | Topic::Event) {
        let refusal = refusal_in(label, input);
        return refusal.map_or_else(String::new, |it| format!("refused with {}", it.code()));
    }
    let args = cellmesh_json::unpack(input.args);
    match input.caller {
        Caller::Client(_) => format!("{args} from its client"),
        Caller::Entity(sender) => format!("{args} from {}", sender.entity()),
        Caller::Operator => format!("{args} from an operator"),
        Caller::Engine => args.to_string(),
    }
}

//! Adding to the trace of the call that is being handled.
//!
//! ```
//! use cellmesh::{log, prelude::*, trace};
//!
//! #[derive(Call)]
//! #[call(exposed)]
//! struct OpenChest {
//!     tier: u8,
//! }
//!
//! #[handler]
//! fn open_chest(OpenChest { tier }: OpenChest) {
//!     trace::attribute("chest.tier", tier);
//!     let _span = trace::span("roll loot");
//!     log::info!("a chest of tier {tier} is opened");
//! }
//! ```
//!
//! A span and an attribute cost next to nothing in a call that is not traced, and do nothing in a
//! system. They are kept even if the handler is undone.

use std::{cell::RefCell, fmt::Display, marker::PhantomData, sync::Arc, time::Instant};

use cellmesh_proto::shard::Id;

use crate::shard::{Probe, stopwatch};

/// These limits hold for one run of a handler or a system. Further spans and attributes are dropped.
const SPANS_MAX: usize = 64;
const ATTRIBUTES_MAX: usize = 64;
const VALUE_CHARS_MAX: usize = 1000;
/// Further lines go to the log without their entity and trace.
const LINES_MAX: usize = 1000;

/// A part of a handler's work. It ends when it is dropped.
#[must_use = "a span ends when it is dropped"]
#[derive(Debug)]
pub struct Span {
    index: Option<usize>,
    stays_on_its_thread: PhantomData<*const ()>,
}

/// Starts a span within the handler's span, or within the last one that is still open.
pub fn span(name: &'static str) -> Span {
    let index = with_traced(|notes| {
        if notes.spans.len() == SPANS_MAX {
            return None;
        }
        notes.spans.push(GameSpan {
            name,
            parent: notes.open_span,
            started: stopwatch(),
            ended: None,
        });
        notes.open_span = Some(notes.spans.len() - 1);
        notes.open_span
    });
    Span {
        index: index.flatten(),
        stays_on_its_thread: PhantomData,
    }
}

/// Gives the last [`span`] that is still open an attribute, or else the handler's span. The value
/// is exported, so keep secrets out of it.
pub fn attribute(key: &'static str, value: impl Display) {
    // The value is formatted outside `with_traced`, since its code may log.
    if with_traced(|notes| notes.attributes.len() < ATTRIBUTES_MAX) == Some(true) {
        let value = value.to_string().chars().take(VALUE_CHARS_MAX).collect();
        with_traced(|notes| {
            let span = notes.open_span;
            notes.attributes.push(Attribute { span, key, value });
        });
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        let Some(index) = self.index else { return };
        with_traced(|notes| {
            if let Some(span) = notes.spans.get_mut(index) {
                span.ended = Some(stopwatch());
                notes.open_span = span.parent;
            }
        });
    }
}

/// What game code has said in one run of a function.
#[derive(Default)]
pub(crate) struct Notes {
    pub(crate) lines: Vec<Line>,
    pub(crate) spans: Vec<GameSpan>,
    pub(crate) attributes: Vec<Attribute>,
    /// An index into `spans`.
    open_span: Option<usize>,
}

pub(crate) struct Line {
    pub(crate) entity: Id,
    pub(crate) level: log::Level,
    pub(crate) message: String,
    /// It is the message of a panic, which the game has not asked to have exported.
    pub(crate) is_panic: bool,
}

pub(crate) struct GameSpan {
    pub(crate) name: &'static str,
    /// An index into the spans. `None` for the handler's span.
    pub(crate) parent: Option<usize>,
    pub(crate) started: Instant,
    pub(crate) ended: Option<Instant>,
}

pub(crate) struct Attribute {
    /// As [`GameSpan::parent`].
    pub(crate) span: Option<usize>,
    pub(crate) key: &'static str,
    pub(crate) value: String,
}

struct Running {
    probe: Arc<Probe>,
    is_traced: bool,
    notes: Notes,
}

thread_local! {
    /// The function that this thread runs. Game code has no other way to it, since `log`'s macros
    /// take no context.
    static RUNNING: RefCell<Option<Running>> = const { RefCell::new(None) };
}

fn with_traced<T>(change: impl FnOnce(&mut Notes) -> T) -> Option<T> {
    RUNNING.with_borrow_mut(|running| {
        let running = running.as_mut().filter(|running| running.is_traced)?;
        Some(change(&mut running.notes))
    })
}

/// Runs game code, which must not unwind, and returns what it has said.
pub(crate) fn capture(probe: &Arc<Probe>, is_traced: bool, run: impl FnOnce()) -> Notes {
    let outer = RUNNING.replace(Some(Running {
        probe: Arc::clone(probe),
        is_traced,
        notes: Notes::default(),
    }));
    run();
    RUNNING.replace(outer).expect("it was set above").notes
}

/// Takes a log line of the function that this thread runs, and says whether there is one. Its shard
/// then reports the line with its entity and its trace.
#[doc(hidden)]
pub fn divert(record: &log::Record<'_>) -> bool {
    let entity = RUNNING.try_with(|running| {
        let running = running.try_borrow().ok()?;
        let running = running.as_ref()?;
        (running.notes.lines.len() < LINES_MAX).then(|| running.probe.entity())
    });
    let Ok(Some(entity)) = entity else {
        return false;
    };
    let line = Line {
        entity,
        level: record.level(),
        message: record.args().to_string(),
        is_panic: std::thread::panicking(),
    };
    RUNNING.with_borrow_mut(|running| {
        if let Some(running) = running {
            running.notes.lines.push(line);
        }
    });
    true
}

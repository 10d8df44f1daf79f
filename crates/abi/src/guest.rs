//! The game's side of the C interface.

use std::{
    panic::{self, AssertUnwindSafe},
    ptr,
    sync::Arc,
};

use bytes::Bytes;
use cellmesh_proto::machine::{Activity, Bot, Library, Machine};
use log::{LevelFilter, Metadata, Record};

use crate::{Exports, Handle, Linking, Log, Sink, Slice, VERSION};

/// The game that a library exports.
pub trait Guest {
    /// Makes the game ready to run. `build` is the host's name for this build.
    fn link(build: &str) -> Linking;

    /// Takes a log line that a shard will report itself, and says whether it has.
    fn divert(record: &Record<'_>) -> bool;
}

impl Exports {
    /// The exports of a game.
    pub const fn of<G: Guest>() -> Self {
        Self {
            version: VERSION,
            start: start::<G>,
            manifest,
            with_tables,
            open,
            drop_library: release::<Arc<dyn Library>>,
            step,
            changes,
            snapshot,
            inspect,
            activity,
            drop_machine: release::<Box<dyn Machine>>,
            running,
            drop_activity: release::<Arc<dyn Activity>>,
            check_gift,
            delta,
            catch_up,
            check_invariants,
            new_bot,
            act,
            drop_bot: release::<Box<dyn Bot>>,
            table_rows,
        }
    }
}

struct Forwarder {
    divert: fn(&Record<'_>) -> bool,
    to_host: Log,
}

impl log::Log for Forwarder {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &Record<'_>) {
        if (self.divert)(record) {
            return;
        }
        (self.to_host)(
            record.level() as u32,
            Slice::of(record.args().to_string().as_bytes()),
        );
    }

    fn flush(&self) {}
}

fn catching<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref().copied());
        Err(format!(
            "the game has panicked: {}",
            text.unwrap_or("no message")
        ))
    })
}

fn give_handle<T>(sink: Sink<'_>, make: impl FnOnce() -> Result<T, String>) -> Handle {
    let made = catching(make).map_err(|reason| sink.put(reason.as_bytes()));
    made.map_or(ptr::null_mut(), |value| {
        Box::into_raw(Box::new(value)).cast()
    })
}

fn give_verdict(sink: Sink<'_>, work: impl FnOnce() -> Result<(), String>) -> bool {
    catching(work)
        .map_err(|reason| sink.put(reason.as_bytes()))
        .is_ok()
}

fn give_bytes(sink: Sink<'_>, make: impl FnOnce() -> Bytes) -> bool {
    give_result(sink, || Ok(make()))
}

fn give_result(sink: Sink<'_>, make: impl FnOnce() -> Result<Bytes, String>) -> bool {
    let made = catching(make);
    sink.put(
        made.as_ref()
            .map_or_else(|reason| reason.as_bytes(), |bytes| &bytes[..]),
    );
    made.is_ok()
}

fn copy(slice: Slice<'_>) -> Bytes {
    Bytes::copy_from_slice(slice.get())
}

extern "C" fn start<G: Guest>(build: Slice<'_>, log: Log, level: u32, sink: Sink<'_>) -> Handle {
    let forwarder = Forwarder {
        divert: G::divert,
        to_host: log,
    };
    if log::set_logger(Box::leak(Box::new(forwarder))).is_ok() {
        log::set_max_level(
            LevelFilter::iter()
                .nth(level as usize)
                .unwrap_or(LevelFilter::Trace),
        );
        panic::set_hook(Box::new(|panic| {
            log::error!("{}", panic.to_string().replacen('\n', " ", 1))
        }));
    }
    give_handle(sink, || G::link(&String::from_utf8_lossy(build.get())))
}

unsafe extern "C" fn release<T>(handle: Handle) {
    // SAFETY: `give_handle` made this handle from a `Box<T>`, and the host releases it only once.
    let value = unsafe { Box::from_raw(handle.cast::<T>()) };
    let _ = panic::catch_unwind(AssertUnwindSafe(|| drop(value)));
}

/// Defines exports whose first parameter is a handle, and borrows the value behind the handle.
macro_rules! methods {
    ($(fn $name:ident($this:ident: $borrow:ident $type:ty $(, $parameter:ident: $its:ty)*) -> $output:ty $body:block)*) => {$(
        unsafe extern "C" fn $name($this: Handle $(, $parameter: $its)*) -> $output {
            // SAFETY: the host passes only a live handle of this type, and keeps to the trait's
            // rules of borrowing.
            let $this = unsafe { $this.cast::<$type>().$borrow().unwrap_unchecked() };
            $body
        }
    )*};
}

methods! {
    fn manifest(library: as_ref Arc<dyn Library>, sink: Sink<'_>) -> bool {
        give_bytes(sink, || library.manifest())
    }
    fn table_rows(library: as_ref Arc<dyn Library>, sink: Sink<'_>) -> bool {
        give_bytes(sink, || library.table_rows())
    }
    fn with_tables(library: as_ref Arc<dyn Library>, rows: Slice<'_>, sink: Sink<'_>) -> Handle {
        give_handle(sink, || library.with_tables(copy(rows)))
    }
    fn check_gift(library: as_ref Arc<dyn Library>, reward: Slice<'_>, sink: Sink<'_>) -> bool {
        give_verdict(sink, || library.check_gift(copy(reward)))
    }
    fn open(library: as_ref Arc<dyn Library>, seed: Slice<'_>, records: Slice<'_>, sink: Sink<'_>) -> Handle {
        give_handle(sink, || library.open(copy(seed), copy(records)))
    }
    fn step(machine: as_mut Box<dyn Machine>, inputs: Slice<'_>, sink: Sink<'_>) -> bool {
        give_bytes(sink, || machine.step(copy(inputs)))
    }
    fn changes(machine: as_ref Box<dyn Machine>, since_version: u64, sink: Sink<'_>) -> bool {
        give_bytes(sink, || machine.changes(since_version))
    }
    fn snapshot(machine: as_ref Box<dyn Machine>, sink: Sink<'_>) -> bool {
        give_bytes(sink, || machine.snapshot())
    }
    fn delta(machine: as_ref Box<dyn Machine>, since_version: u64, sink: Sink<'_>) -> bool {
        give_bytes(sink, || machine.delta(since_version))
    }
    fn catch_up(machine: as_mut Box<dyn Machine>, now: u64, delta: Slice<'_>, sink: Sink<'_>) -> bool {
        give_verdict(sink, || machine.catch_up(now, copy(delta)))
    }
    fn inspect(machine: as_ref Box<dyn Machine>, inspection: Slice<'_>, sink: Sink<'_>) -> bool {
        give_bytes(sink, || machine.inspect(copy(inspection)))
    }
    fn activity(machine: as_ref Box<dyn Machine>, sink: Sink<'_>) -> Handle {
        give_handle(sink, || Ok(machine.activity()))
    }
    fn check_invariants(library: as_ref Arc<dyn Library>, records: Slice<'_>, sink: Sink<'_>) -> bool {
        give_verdict(sink, || library.check_invariants(copy(records)))
    }
    fn new_bot(library: as_ref Arc<dyn Library>, seed: u64, sink: Sink<'_>) -> Handle {
        give_handle(sink, || library.new_bot(seed))
    }
    fn act(bot: as_mut Box<dyn Bot>, turn: Slice<'_>, sink: Sink<'_>) -> bool {
        give_result(sink, || bot.act(copy(turn)))
    }
    fn running(activity: as_ref Arc<dyn Activity>, sink: Sink<'_>) -> bool {
        give_bytes(sink, || activity.running().unwrap_or_default().into())
    }
}

//! The host's side of the C interface.

use std::{ffi::c_void, fs, marker::PhantomData, path::Path, sync::Arc};

use bytes::Bytes;
use cellmesh_proto::machine::{Activity, Bot, Library, Machine};
use log::Level;
use object::{Object, ObjectSegment};
use sha2::{Digest, Sha256};

use crate::{Exports, Handle, Linking, Sink, Slice, VERSION};

/// The log target of the game's log lines, for filtering.
const LOG_TARGET: &str = "game";

/// Loads a game's library, which then stays in memory for good: its threads and destructors may
/// outlive any handle.
///
/// Overwriting a loaded library crashes the process. If the file may change, pass a folder as
/// `copies`, and a copy in that folder is loaded instead.
pub fn load(path: &Path, copies: Option<&Path>) -> Linking {
    let cannot = |reason: String| format!("cannot load {}: {reason}", path.display());
    let bytes = fs::read(path).map_err(|error| cannot(error.to_string()))?;
    check_whole(&bytes).map_err(cannot)?;

    let hash = String::from_iter(
        Sha256::digest(&bytes)
            .iter()
            .map(|byte| format!("{byte:02x}")),
    );
    let exports = match copies {
        Some(folder) => {
            // The system's loader caches by file name, so name the copy after its hash. A reused
            // name would give the old code.
            let copy = folder
                .join(&hash)
                .with_extension(std::env::consts::DLL_EXTENSION);
            let _ = fs::write(&copy, &bytes);
            let exports = open(&copy);
            let _ = fs::remove_file(copy);
            exports
        }
        None => open(path),
    };
    let exports = exports.map_err(cannot)?;

    let level = Level::iter()
        .filter(|level| log::log_enabled!(target: LOG_TARGET, *level))
        .count() as u32;
    // SAFETY: `open` has checked the version, so the table's functions are as `Exports` declares
    // them.
    let start = |sink: Sink<'_>| unsafe {
        (exports.start)(Slice::of(&hash.as_bytes()[..8]), forward, level, sink)
    };
    Ok(Arc::new(Loaded(
        Owned::new(exports, exports.drop_library, start).map_err(cannot)?,
    )))
}

/// Refuses a truncated library. The system's loader would map it without complaint, and the process
/// would die at the first missing page.
fn check_whole(bytes: &[u8]) -> Result<(), String> {
    let damaged = |error: object::Error| format!("it is cut short, or is no library ({error})");
    object::File::parse(bytes)
        .map_err(damaged)?
        .segments()
        .try_for_each(|it| it.data().map(drop).map_err(damaged))
}

fn open(path: &Path) -> Result<&'static Exports, String> {
    let path = std::path::absolute(path).map_err(|error| error.to_string())?;
    // SAFETY: loading runs the library's own code, which the operator trusts as much as this
    // program.
    let library = unsafe { libloading::Library::new(&path) }.map_err(|error| {
        std::error::Error::source(&error)
            .unwrap_or(&error)
            .to_string()
    })?;

    // SAFETY: only the symbol's address is taken.
    let exports = *unsafe { Box::leak(Box::new(library)).get::<*const Exports>(c"CELLMESH_GAME") }
        .map_err(|_| "it exports no game; add `cellmesh::export!(game);` to its lib.rs")?;

    // SAFETY: every version of `Exports` begins with its version number.
    match unsafe { *exports.cast::<u32>() } {
        // SAFETY: the version matches, so the layout does too, and the library is never unloaded.
        VERSION => Ok(unsafe { &*exports }),
        other => Err(format!(
            "it has ABI version {other}, and this program loads version {VERSION}; build both from one Cellmesh"
        )),
    }
}

extern "C" fn forward(level: u32, message: Slice<'_>) {
    let level = Level::iter()
        .find(|known| *known as u32 == level)
        .unwrap_or(Level::Error);
    log::log!(target: LOG_TARGET, level, "{}", String::from_utf8_lossy(message.get()));
}

fn with_sink<T>(call: impl FnOnce(Sink<'_>) -> T) -> (T, Vec<u8>) {
    unsafe extern "C" fn put(buffer: *mut c_void, bytes: Slice<'_>) {
        // SAFETY: `buffer` points to the `Vec` below, which nothing else touches during the call.
        unsafe { &mut *buffer.cast::<Vec<u8>>() }.extend_from_slice(bytes.get());
    }
    let mut buffer = Vec::<u8>::new();
    (
        call(Sink {
            buffer: (&raw mut buffer).cast(),
            put,
            lent: PhantomData,
        }),
        buffer,
    )
}

/// Runs an export and returns its bytes. If the library panicked, this panics too, as it would if
/// the game were linked in.
fn bytes_of(call: impl FnOnce(Sink<'_>) -> bool) -> Bytes {
    let (is_done, bytes) = with_sink(call);
    assert!(is_done, "{}", String::from_utf8_lossy(&bytes));
    bytes.into()
}

/// A handle, with the function that frees it.
struct Owned {
    exports: &'static Exports,
    handle: Handle,
    release: unsafe extern "C" fn(Handle),
}

// SAFETY: libraries, machines, activities and bots are all `Send`.
unsafe impl Send for Owned {}

impl Owned {
    fn new(
        exports: &'static Exports,
        release: unsafe extern "C" fn(Handle),
        make: impl FnOnce(Sink<'_>) -> Handle,
    ) -> Result<Self, String> {
        match with_sink(make) {
            (handle, reason) if handle.is_null() => {
                Err(String::from_utf8_lossy(&reason).into_owned())
            }
            (handle, _) => Ok(Self {
                exports,
                handle,
                release,
            }),
        }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the handle is live until here, and `release` is the function for the handle's
        // type.
        unsafe { (self.release)(self.handle) }
    }
}

struct Loaded(Owned);
struct LoadedMachine(Owned);
struct LoadedActivity(Owned);
struct LoadedBot(Owned);

// SAFETY: a `Library` is `Sync`.
unsafe impl Sync for Loaded {}
// SAFETY: an `Activity` is `Sync`.
unsafe impl Sync for LoadedActivity {}

fn verdict_of(call: impl FnOnce(Sink<'_>) -> bool) -> Result<(), String> {
    result_of(call).map(drop)
}

fn result_of(call: impl FnOnce(Sink<'_>) -> bool) -> Result<Bytes, String> {
    match with_sink(call) {
        (true, bytes) => Ok(bytes.into()),
        (false, reason) => Err(String::from_utf8_lossy(&reason).into_owned()),
    }
}

/// Makes a closure that takes a sink, and calls an export on the wrapper's handle.
macro_rules! call {
    ($wrapper:ident.$export:ident($($argument:expr),*)) => {
        // SAFETY: the handle is live and of the wrapper's type, and is borrowed as the trait's
        // method borrows it.
        |sink| unsafe { ($wrapper.0.exports.$export)($wrapper.0.handle, $($argument,)* sink) }
    };
}

impl Library for Loaded {
    fn manifest(&self) -> Bytes {
        bytes_of(call!(self.manifest()))
    }

    fn table_rows(&self) -> Bytes {
        bytes_of(call!(self.table_rows()))
    }

    fn with_tables(&self, rows: Bytes) -> Linking {
        let exports = self.0.exports;
        Ok(Arc::new(Self(Owned::new(
            exports,
            exports.drop_library,
            call!(self.with_tables(Slice::of(&rows))),
        )?)))
    }

    fn check_gift(&self, reward: Bytes) -> Result<(), String> {
        verdict_of(call!(self.check_gift(Slice::of(&reward))))
    }

    fn open(&self, seed: Bytes, records: Bytes) -> Result<Box<dyn Machine>, String> {
        let exports = self.0.exports;
        let seed = Slice::of(&seed);
        let records = Slice::of(&records);
        Ok(Box::new(LoadedMachine(Owned::new(
            exports,
            exports.drop_machine,
            call!(self.open(seed, records)),
        )?)))
    }

    fn new_bot(&self, seed: u64) -> Result<Box<dyn Bot>, String> {
        let exports = self.0.exports;
        let bot = Owned::new(exports, exports.drop_bot, call!(self.new_bot(seed)))?;
        Ok(Box::new(LoadedBot(bot)))
    }

    fn check_invariants(&self, records: Bytes) -> Result<(), String> {
        verdict_of(call!(self.check_invariants(Slice::of(&records))))
    }
}

impl Bot for LoadedBot {
    fn act(&mut self, turn: Bytes) -> Result<Bytes, String> {
        result_of(call!(self.act(Slice::of(&turn))))
    }
}

impl Machine for LoadedMachine {
    fn step(&mut self, inputs: Bytes) -> Bytes {
        bytes_of(call!(self.step(Slice::of(&inputs))))
    }

    fn changes(&self, since_version: u64) -> Bytes {
        bytes_of(call!(self.changes(since_version)))
    }

    fn snapshot(&self) -> Bytes {
        bytes_of(call!(self.snapshot()))
    }

    fn delta(&self, since_version: u64) -> Bytes {
        bytes_of(call!(self.delta(since_version)))
    }

    fn catch_up(&mut self, now: u64, delta: Bytes) -> Result<(), String> {
        verdict_of(call!(self.catch_up(now, Slice::of(&delta))))
    }

    fn inspect(&self, inspection: Bytes) -> Bytes {
        bytes_of(call!(self.inspect(Slice::of(&inspection))))
    }

    fn activity(&self) -> Arc<dyn Activity> {
        let activity = Owned::new(
            self.0.exports,
            self.0.exports.drop_activity,
            call!(self.activity()),
        );
        Arc::new(LoadedActivity(
            activity.unwrap_or_else(|reason| panic!("{reason}")),
        ))
    }
}

impl Activity for LoadedActivity {
    fn running(&self) -> Option<String> {
        let words = bytes_of(call!(self.running()));
        (!words.is_empty()).then(|| String::from_utf8_lossy(&words).into_owned())
    }
}

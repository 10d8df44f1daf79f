//! The C interface between a host and a game that it loads. Games do not import this crate.
//!
//! No Rust type crosses the interface, so the two sides may come from different compilers. Each
//! side copies the bytes that it is lent and frees only its own memory, and no panic unwinds
//! across.

mod guest;
#[cfg(feature = "host")]
mod host;

use std::{ffi::c_void, marker::PhantomData, sync::Arc};

use cellmesh_proto::machine::Library;
pub use guest::Guest;
#[cfg(feature = "host")]
pub use host::load;

/// A game that is ready to run, or why it is not.
pub type Linking = Result<Arc<dyn Library>, String>;

/// A host loads only libraries of its own version. Raise this when [`Exports`] changes, or the
/// meaning of a message that passes through it.
const VERSION: u32 = 4;

/// What a library exports as `CELLMESH_GAME`: the methods of [`cellmesh_proto::machine`].
///
/// A function that fails returns null or false, and writes the reason to its sink. On success the
/// sink gets the result.
#[repr(C)]
pub struct Exports {
    version: u32,
    /// Takes the build's name, the host's log function, and the most verbose level to log. Returns
    /// the library's handle.
    start: unsafe extern "C" fn(Slice<'_>, Log, u32, Sink<'_>) -> Handle,

    manifest: unsafe extern "C" fn(Handle, Sink<'_>) -> bool,
    with_tables: unsafe extern "C" fn(Handle, Slice<'_>, Sink<'_>) -> Handle,
    open: unsafe extern "C" fn(Handle, Slice<'_>, Slice<'_>, Sink<'_>) -> Handle,
    drop_library: unsafe extern "C" fn(Handle),

    step: unsafe extern "C" fn(Handle, Slice<'_>, Sink<'_>) -> bool,
    changes: unsafe extern "C" fn(Handle, u64, Sink<'_>) -> bool,
    snapshot: unsafe extern "C" fn(Handle, Sink<'_>) -> bool,
    inspect: unsafe extern "C" fn(Handle, Slice<'_>, Sink<'_>) -> bool,
    activity: unsafe extern "C" fn(Handle, Sink<'_>) -> Handle,
    drop_machine: unsafe extern "C" fn(Handle),

    running: unsafe extern "C" fn(Handle, Sink<'_>) -> bool,
    drop_activity: unsafe extern "C" fn(Handle),

    check_gift: unsafe extern "C" fn(Handle, Slice<'_>, Sink<'_>) -> bool,
    delta: unsafe extern "C" fn(Handle, u64, Sink<'_>) -> bool,
    catch_up: unsafe extern "C" fn(Handle, u64, Slice<'_>, Sink<'_>) -> bool,

    check_invariants: unsafe extern "C" fn(Handle, Slice<'_>, Sink<'_>) -> bool,
    new_bot: unsafe extern "C" fn(Handle, u64, Sink<'_>) -> Handle,
    act: unsafe extern "C" fn(Handle, Slice<'_>, Sink<'_>) -> bool,
    drop_bot: unsafe extern "C" fn(Handle),
    table_rows: unsafe extern "C" fn(Handle, Sink<'_>) -> bool,
}

/// A library, machine, activity or bot that lives in the game's memory.
type Handle = *mut c_void;

/// Takes a level, from 1 for an error to 5, and a message.
type Log = extern "C" fn(u32, Slice<'_>);

/// Bytes that are lent for one call.
#[repr(C)]
#[derive(Clone, Copy)]
struct Slice<'a> {
    start: *const u8,
    len: usize,
    lent: PhantomData<&'a [u8]>,
}

impl<'a> Slice<'a> {
    fn of(bytes: &'a [u8]) -> Self {
        Self {
            start: bytes.as_ptr(),
            len: bytes.len(),
            lent: PhantomData,
        }
    }

    fn get(self) -> &'a [u8] {
        // SAFETY: both sides make a `Slice` only through `of`, from bytes that outlive the call.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }
}

/// The host's buffer for one call's result.
#[repr(C)]
struct Sink<'a> {
    buffer: *mut c_void,
    put: unsafe extern "C" fn(*mut c_void, Slice<'_>),
    lent: PhantomData<&'a mut Vec<u8>>,
}

impl Sink<'_> {
    fn put(self, bytes: &[u8]) {
        // SAFETY: the host has paired this buffer with this function, and lends it for the whole
        // call.
        unsafe { (self.put)(self.buffer, Slice::of(bytes)) }
    }
}

//! What a player's client sends for each tick.

use std::{any::TypeId, fmt::Debug, ops::RangeBounds};

use crate::{
    Call, Component, Message,
    component::Fields,
    data::{DataError, Decoded, Reader, shape_of},
    function::Signature,
};

/// The limit on one encoded input.
const INPUT_BYTES_MAX: usize = 1024;

/// The state of a player's controls in one tick. Derive it, and give it to
/// [`Part::input`](crate::Part::input).
///
/// A client sends an input like any call, and systems read it like any component.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an input",
    note = "derive `Input` for it"
)]
pub trait Input: Component + Call {
    /// A mask with a bit set for each field that has `#[hold]`.
    #[doc(hidden)]
    const HELD_FIELDS: u64;

    #[doc(hidden)]
    fn check_ranges(&self) -> Decoded<()>;
}

/// An input's type, as the engine knows it at run time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct InputSpec {
    pub(crate) name: &'static str,
    pub(crate) type_id: TypeId,
    pub(crate) signature: Signature,
    pub(crate) held_fields: u64,
    /// Decodes and checks a client's arguments.
    pub(crate) read: fn(&[u8]) -> Decoded<Box<dyn Fields>>,
}

impl InputSpec {
    pub(crate) fn of<I: Input>() -> Self {
        Self {
            name: <I as Message>::NAME,
            type_id: TypeId::of::<I>(),
            signature: [shape_of::<I>, shape_of::<()>],
            held_fields: I::HELD_FIELDS,
            read: read::<I>,
        }
    }
}

fn read<I: Input>(args: &[u8]) -> Decoded<Box<dyn Fields>> {
    if args.len() > INPUT_BYTES_MAX {
        return Err(DataError::new(format!(
            "an input has at most {INPUT_BYTES_MAX} bytes"
        )));
    }
    let input = I::read(&mut Reader::untrusted(args))?;
    input.check_ranges()?;
    Ok(Box::new(input))
}

/// What `#[range(..)]` expands to.
pub fn check_range<T: PartialOrd + Debug>(
    field: &str,
    value: &T,
    range: impl RangeBounds<T> + Debug,
) -> Decoded<()> {
    if range.contains(value) {
        return Ok(());
    }
    Err(DataError::new(format!("{value:?} is not in {range:?}")).within(field))
}

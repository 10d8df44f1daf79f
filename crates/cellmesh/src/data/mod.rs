//! Values that can be stored, sent and compared: MessagePack, with structs as maps by name.

mod codec;
mod edits;
mod impls;
mod list;
mod map;
mod migration;
mod shapes;
#[cfg(test)]
mod tests;
mod tree;
mod unknown;

use bytes::Bytes;
use cellmesh_proto::client::Shape;
pub use codec::{DataError, Decoded, Reader, Writer};
pub use edits::Edits;
pub use list::List;
pub use map::Map;
pub use migration::Migration;
pub use shapes::Shapes;
pub use tree::Iter;
pub(crate) use unknown::Unknown;

/// A value that can be a field, an argument or a reply. Derive it, with `Clone`, for your own
/// structs and enums.
///
/// `Data` is implemented for `bool`, every integer and float, `String`, [`Bytes`], `Duration`, the
/// ids and mailboxes of this crate, [`Vec3`](crate::Vec3), and `Option`, `Box`, `Vec`, [`List`] and
/// [`Map`] of these. A type may contain itself.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored or sent",
    note = "derive `Data` for your own types, and use `cellmesh::Map` or `cellmesh::List` for collections"
)]
pub trait Data: Wire + Clone + Send + Sync {
    /// A cheap test for "unchanged". It may be false for equal collections, because it must not
    /// scan them.
    #[doc(hidden)]
    fn same(&self, other: &Self) -> bool;

    /// Writes the edits that turn `self` into `new`. Called only if the two are not the
    /// [`same`](Self::same).
    #[doc(hidden)]
    fn diff(&self, new: &Self, edits: &mut Edits) {
        edits.modified(new);
    }
}

/// A type that has a MessagePack encoding, and a shape that describes it to clients.
#[allow(missing_docs)]
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored or sent",
    note = "derive `Data` for your own types, and use `cellmesh::Map` or `cellmesh::List` for collections"
)]
pub trait Wire: Sized + 'static {
    /// Whether some value is written as nil, which an `Option` around it could not tell from
    /// `None`.
    const NULLABLE: bool = false;
    /// The type's name, if it is one of the game's own types.
    const STORED_AS: Option<&'static str> = None;

    fn shape(shapes: &mut Shapes) -> Shape;
    fn encode(&self, writer: &mut Writer);
    fn decode(reader: &mut Reader<'_>) -> Decoded<Self>;
}

pub(crate) fn encode(value: &impl Wire) -> Bytes {
    let mut writer = Writer::default();
    value.encode(&mut writer);
    writer.finish()
}

pub(crate) fn decode<T: Wire>(bytes: &[u8]) -> Decoded<T> {
    T::decode(&mut Reader::new(bytes))
}

/// Describes a type to clients.
pub fn shape_of<T: Wire>() -> Shape {
    T::shape(&mut Shapes::default())
}

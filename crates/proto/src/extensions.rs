//! The MessagePack extension types in a game's values. Each holds 16 bytes.

use crate::client::ValueExtension;

/// An entity's id.
pub const ENTITY: i8 = ValueExtension::Entity as i8;
/// An unsigned integer beyond 64 bits.
pub const WIDE_UINT: i8 = ValueExtension::WideUint as i8;
/// A signed integer beyond 64 bits.
pub const WIDE_INT: i8 = ValueExtension::WideInt as i8;

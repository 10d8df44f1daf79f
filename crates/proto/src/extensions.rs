//! The MessagePack extension types in a game's values. Each holds 16 bytes.

/// An entity's id.
pub const ENTITY: i8 = 1;
/// An unsigned integer beyond 64 bits.
pub const WIDE_UINT: i8 = 2;
/// A signed integer beyond 64 bits.
pub const WIDE_INT: i8 = 3;

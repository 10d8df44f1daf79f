//! Ids of members, shards and entities. Their layout is part of the stored format.

use std::fmt;

use sha2::{Digest, Sha256};

use crate::shard::{Address, Id, Part, Route, route};

/// One run of one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MemberId(pub u64);

/// A base shard (its index) or a cell (bit 62 set; bit 61 too if it was opened at run time). Bit 63
/// is always clear.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ShardId(pub u64);

const INSTANCE_BIT: u64 = 1 << 61;
const CELL_BIT: u64 = 1 << 62;
const BASE_BIT: u64 = 1 << 63;

impl ShardId {
    /// The pseudo-shard that holds the rows of durable calls to the outside.
    pub const OUTSIDE: Self = Self(u32::MAX as u64);

    /// The first cell of the space with this name. The id is an FNV-1a hash of the name.
    pub fn of_space(name: &str) -> Self {
        let hash = name.bytes().fold(0xcbf2_9ce4_8422_2325, |hash: u64, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x0000_0100_0000_01b3)
        });
        Self(hash & !(BASE_BIT | INSTANCE_BIT) | CELL_BIT)
    }

    /// The cell of a space that is opened at run time, from a hash of an id that was minted for it.
    pub fn of_instance(hash: u64) -> Self {
        Self(hash & !BASE_BIT | CELL_BIT | INSTANCE_BIT)
    }

    /// Whether this is the cell of a space that was opened at run time, and so may have closed.
    pub fn is_instance(self) -> bool {
        self.0 & (BASE_BIT | CELL_BIT | INSTANCE_BIT) == CELL_BIT | INSTANCE_BIT
    }

    /// The base shard that becomes the home of the entities made in this space, once the space has
    /// closed.
    pub fn fallback_home(self, base_shards: u32) -> Self {
        Self(self.0 % u64::from(base_shards))
    }

    /// Whether this is a cell, and not a base shard.
    pub fn is_cell(self) -> bool {
        self.0 & CELL_BIT != 0
    }
}

/// The first `N` bytes of a SHA-256 of `parts`. Each part is prefixed with its length, so that
/// moving a boundary changes the hash.
pub fn digest<const N: usize>(parts: &[&[u8]]) -> [u8; N] {
    let framed = |hash: Sha256, part: &&[u8]| {
        hash.chain_update((part.len() as u64).to_be_bytes())
            .chain_update(part)
    };
    let hash = parts.iter().fold(Sha256::new(), framed).finalize();
    std::array::from_fn(|index| hash[index])
}

impl Id {
    /// The id of the entity of this kind that was created with this name.
    pub fn named(kind: &str, name: &str) -> Self {
        Self::hashed(digest(&[b"named", kind.as_bytes(), name.as_bytes()]))
    }

    /// The id of the single entity of a service kind.
    pub fn of_service(kind: &str) -> Self {
        Self::hashed(digest(&[b"service", kind.as_bytes()]))
    }

    /// Reads an entity as operators name it: by 32 hex digits, a service's kind, or `KIND:NAME`.
    pub fn from_operator(text: &str) -> Self {
        match (text.parse(), text.split_once(':')) {
            (Ok(id), _) => id,
            (Err(_), Some((kind, name))) => Self::named(kind, name),
            (Err(_), None) => Self::of_service(text),
        }
    }

    /// The id that a shard gives to the `count`th thing that it makes in a generation.
    pub fn issued(shard: ShardId, generation: u64, count: u64) -> Self {
        Self {
            high: shard.0,
            low: generation << 40 | count,
        }
    }

    /// The id of an entity with a base part, from a hash of its identity.
    pub fn hashed(hash: [u8; 16]) -> Self {
        Self::from_bytes(hash).with_base()
    }

    /// This id, with the bit set that marks an entity with a base part.
    pub fn with_base(self) -> Self {
        Self {
            high: self.high | BASE_BIT,
            ..self
        }
    }

    /// The id of a shard's own record and, in a cell, of the space's entity.
    pub fn of_shard(shard: ShardId) -> Self {
        Self {
            high: shard.0,
            low: 0,
        }
    }

    /// Whether the entity has a base part.
    pub fn has_base(self) -> bool {
        self.high & BASE_BIT != 0
    }

    /// The shard that always knows where the entity is: its base shard, or else the cell that made
    /// it.
    pub fn home(self, base_shards: u32) -> ShardId {
        ShardId(if self.has_base() {
            self.low % u64::from(base_shards)
        } else {
            self.high
        })
    }

    /// The address of one part of this entity.
    pub fn part(self, part: Part) -> Address {
        Address {
            entity: Some(self),
            part: part.into(),
        }
    }

    /// The id as clients and the database see it: 16 big-endian bytes.
    pub fn to_bytes(self) -> [u8; 16] {
        (u128::from(self.high) << 64 | u128::from(self.low)).to_be_bytes()
    }

    /// The reverse of [`Id::to_bytes`].
    pub fn from_bytes(bytes: [u8; 16]) -> Self {
        let number = u128::from_be_bytes(bytes);
        Self {
            high: (number >> 64) as u64,
            low: number as u64,
        }
    }
}

impl Address {
    /// The address of anything outside the shards: an operator, a studio's service, or storage.
    pub fn outside() -> Self {
        Id::of_shard(ShardId::OUTSIDE).part(Part::Outside)
    }

    /// The entity that this is a part of.
    pub fn id(self) -> Id {
        self.entity.unwrap_or_default()
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}{:016x}", self.high, self.low)
    }
}

impl std::str::FromStr for Id {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_hex = text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        match u128::from_str_radix(text, 16) {
            Ok(number) if is_hex => Ok(Self::from_bytes(number.to_be_bytes())),
            _ => Err("an id is 32 hex digits"),
        }
    }
}

impl fmt::Display for MemberId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl fmt::Display for ShardId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_cell() {
            write!(f, "cell/{:016x}", self.0)
        } else {
            write!(f, "base/{}", self.0)
        }
    }
}

/// Where a batch goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Destination {
    /// Whichever pod runs this shard.
    Shard(ShardId),
    /// This gate.
    Gate(MemberId),
}

impl Destination {
    /// Reads a message's route, if it has one.
    pub fn of(route: Option<Route>) -> Option<Self> {
        Some(match route?.to? {
            route::To::Shard(shard) => Self::Shard(ShardId(shard)),
            route::To::Gate(gate) => Self::Gate(MemberId(gate)),
        })
    }

    /// The destination as a message's route.
    pub fn route(self) -> Option<Route> {
        let to = match self {
            Self::Shard(shard) => route::To::Shard(shard.0),
            Self::Gate(gate) => route::To::Gate(gate.0),
        };
        Some(Route { to: Some(to) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_space_keeps_the_id_that_its_stored_records_name() {
        // FNV-1a of "a" is 0xaf63dc4c8601ec8c.
        assert_eq!(ShardId::of_space("a"), ShardId(0x4f63_dc4c_8601_ec8c));
    }

    #[test]
    fn an_entity_is_at_home_in_its_base_shard_or_its_first_cell() {
        let cell = ShardId::of_space("yard");
        assert_eq!(Id::issued(cell, 3, 9).home(128), cell);
        assert_eq!(Id::hashed(130u128.to_be_bytes()).home(128), ShardId(2));
    }
}

//! The base service: it runs the parts of entities that have no position, such as accounts and
//! bags.
//!
//! An entity belongs to the base shard that its id hashes to. The number of base shards is fixed
//! when the world is made.

pub use cellmesh_host::{Config, run};

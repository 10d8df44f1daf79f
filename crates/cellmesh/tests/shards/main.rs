//! Games on real shards, with a fake clock, a faulty network and storage in memory.
#![allow(clippy::unwrap_used)]

mod calls;
mod client;
mod definitions;
mod game;
mod moves;
mod recovery;
mod replication;
mod sessions;
mod store;
mod world;

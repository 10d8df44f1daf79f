//! The interface between a game and its host. Only bytes cross it.

use std::{any::Any, sync::Arc};

use bytes::Bytes;

/// A game, as its host sees it.
pub trait Library: Send + Sync {
    /// An encoded [`Manifest`](crate::shard::Manifest).
    fn manifest(&self) -> Bytes;

    /// The rows of its tables: a MessagePack map from each table's name to the list of its rows.
    fn table_rows(&self) -> Bytes;

    /// The same game with other rows in its tables. An error says why the rows do not fit.
    fn with_tables(&self, rows: Bytes) -> Result<Arc<dyn Library>, String>;

    /// Checks a gift code's reward, given as MessagePack. An error says why the game refuses it.
    fn check_gift(&self, reward: Bytes) -> Result<(), String>;

    /// Starts a shard from an encoded [`Seed`](crate::shard::Seed) and
    /// [`Records`](crate::shard::Records): none for a new shard, those in storage for a recovery,
    /// or a snapshot. An error says why the records cannot be used.
    fn open(&self, seed: Bytes, records: Bytes) -> Result<Box<dyn Machine>, String>;

    /// One of the game's own bots, with a seed for its random numbers. An error if it has none.
    fn new_bot(&self, seed: u64) -> Result<Box<dyn Bot>, String>;

    /// Checks the game's invariants on the encoded [`Records`](crate::shard::Records) of a whole
    /// world. An error has a line for each that is broken.
    fn check_invariants(&self, records: Bytes) -> Result<(), String>;
}

/// A shard: a state machine with no I/O and no clock.
pub trait Machine: Any + Send {
    /// Turns encoded [`Inputs`](crate::shard::Inputs) into encoded
    /// [`Outputs`](crate::shard::Outputs).
    fn step(&mut self, inputs: Bytes) -> Bytes;

    /// The encoded [`Records`](crate::shard::Records) that changed after a version.
    fn changes(&self, since_version: u64) -> Bytes;

    /// Encoded [`Records`](crate::shard::Records) from which [`Library::open`] continues exactly.
    fn snapshot(&self) -> Bytes;

    /// As [`snapshot`](Self::snapshot), for a reader who has the snapshot of an earlier version.
    fn delta(&self, since_version: u64) -> Bytes;

    /// Brings a shard that has not stepped up to date with a [`delta`](Self::delta). `now` is as in
    /// the seed. After an error the shard is of no use.
    fn catch_up(&mut self, now: u64, delta: Bytes) -> Result<(), String>;

    /// Turns an encoded [`Inspection`](crate::shard::Inspection) into an encoded
    /// [`InspectionResult`](crate::shard::InspectionResult).
    fn inspect(&self, inspection: Bytes) -> Bytes;

    /// A handle through which another thread can see what this shard is running during a step.
    fn activity(&self) -> Arc<dyn Activity>;
}

/// What a shard is doing.
pub trait Activity: Send + Sync {
    /// Describes the game's functions that are running, and their entities. `None` if none is
    /// running.
    fn running(&self) -> Option<String>;
}

/// A game's own bot.
pub trait Bot: Send {
    /// Turns an encoded [`Turn`](crate::bot::Turn) into encoded [`Actions`](crate::bot::Actions). An
    /// error is the bot's panic.
    fn act(&mut self, turn: Bytes) -> Result<Bytes, String>;
}

//! The shard: a world of entities as a state machine, with no I/O or clock of its own.
//!
//! Start with [`step`], which lists what happens in one step. Each folder owns one piece of state
//! and keeps its inside private: a field of [`Shard`], a variant of [`Role`], or for [`entities`] a
//! field of the [`World`] that game code reads. A function that sends mail or runs game code can reach any
//! folder, so it takes the whole shard; all others take only what they change.
//!
//! | Folder | Owns |
//! |---|---|
//! | [`entities`] | The store: components in columns, and the record of what has changed |
//! | [`execution`] | Running game code: handlers, systems, their effects, and every kind of timer |
//! | [`mail`] | Messages between entities: numbered streams, routing and the directory |
//! | [`replication`] | What clients see: sync scopes, interest, links and frames |
//! | [`handoff`] | Moving a cell part to another shard, for whatever reason |
//! | [`storage`] | Commits, durable calls and requests, and the shard as records |
//! | [`observation`] | What the shard tells of its own work: spans, times, tails and checksums |
//! | [`base`] | Players' sessions and their calls, and what only a base shard does: watches, loading and sleep |
//! | [`cell`] | What only a cell does: the grid, ghosts, the partition, and closing an instance |

mod base;
mod cell;
mod domain;
mod entities;
mod execution;
mod ground;
mod handoff;
mod inspection;
mod mail;
mod observation;
mod outgoing;
mod replication;
mod step;
mod storage;
mod threads;
mod world;

use std::sync::Arc;

use bytes::Bytes;
use cellmesh_proto::{
    Micros,
    machine::{Activity, Machine},
    shard::{Inputs, Inspection, Outputs, Records, Seed},
};
use prost::Message;

pub use self::replication::Scope;
pub(crate) use self::{
    base::Entry,
    domain::{Address, Call, Place, Version},
    entities::{Column, Components, EntityRef, Key, Resource, Table},
    execution::{
        ASK_TIMEOUT, Asker, Creation, Effect, Origin, PathSearch, Probe, Timer, TimerKind, Wait,
        panic_message,
    },
    ground::{Ground, tile_place},
    mail::{Payload, Relation},
    observation::{digest, stopwatch},
    replication::DrawnView,
    storage::{DurableCall, DurableKind, Extent, SavedPart, Unreadable, decode_part},
    world::{IdGenerator, World},
};
use crate::blueprint::Blueprint;

pub(crate) struct Shard {
    pub(crate) world: World,
    role: Role,
    schedule: step::Schedule,
    execution: execution::Execution,
    mail: mail::Router,
    replication: replication::Replication,
    handoffs: handoff::Handoffs,
    storage: storage::Storage,
    observation: observation::Observation,
    out: outgoing::Outgoing,
    /// What it was opened with.
    seed: Seed,
}

/// Which part of its entities a shard runs, with the state that only that role has.
enum Role {
    Base(Box<base::Base>),
    Cell(Box<cell::Cell>),
}

impl Role {
    fn as_base(&self) -> Option<&base::Base> {
        match self {
            Self::Base(base) => Some(base),
            Self::Cell(_) => None,
        }
    }

    fn as_cell(&self) -> Option<&cell::Cell> {
        match self {
            Self::Base(_) => None,
            Self::Cell(cell) => Some(cell),
        }
    }

    #[track_caller]
    fn base_mut(&mut self) -> &mut base::Base {
        match self {
            Self::Base(base) => base,
            Self::Cell(_) => unreachable!("a cell was given a base shard's work"),
        }
    }

    #[track_caller]
    fn cell_mut(&mut self) -> &mut cell::Cell {
        match self {
            Self::Base(_) => unreachable!("a base shard was given a cell's work"),
            Self::Cell(cell) => cell,
        }
    }
}

impl Shard {
    /// Starts a shard from no records, from those in storage, or from a snapshot.
    pub(crate) fn open(
        blueprint: Arc<Blueprint>,
        seed: Seed,
        records: Records,
    ) -> Result<Self, Unreadable> {
        storage::open(blueprint, seed, records, None)
    }

    /// Brings a shard that has not stepped up to date with a delta. After an error it is of no use.
    pub(crate) fn take_delta(&mut self, now: Micros, delta: Records) -> Result<(), Unreadable> {
        let blueprint = Arc::clone(&self.world.blueprint);
        let seed = Seed {
            now,
            ..self.seed.clone()
        };
        let mut shard = storage::open(blueprint, seed, delta, Some(self))?;
        shard.world.tables = Arc::clone(&self.world.tables);
        *self = shard;
        Ok(())
    }

    pub(crate) fn advance(&mut self, inputs: Inputs) -> Outputs {
        step::run(self, inputs)
    }

    /// How many ticks a cell has run.
    pub(crate) fn tick(&self) -> u64 {
        self.schedule.tick()
    }

    pub(crate) fn records(&self, extent: Extent) -> Records {
        storage::records(self, extent)
    }
}

impl Machine for Shard {
    fn step(&mut self, inputs: Bytes) -> Bytes {
        let inputs = Inputs::decode(inputs).expect("the host sends Inputs");
        self.advance(inputs).encode_to_vec().into()
    }

    fn changes(&self, since_version: u64) -> Bytes {
        self.records(Extent::Since(Version(since_version)))
            .encode_to_vec()
            .into()
    }

    fn snapshot(&self) -> Bytes {
        self.records(Extent::Snapshot).encode_to_vec().into()
    }

    fn delta(&self, since_version: u64) -> Bytes {
        self.records(Extent::Delta(Version(since_version)))
            .encode_to_vec()
            .into()
    }

    fn catch_up(&mut self, now: Micros, delta: Bytes) -> Result<(), String> {
        let delta = Records::decode(delta).map_err(|error| error.to_string())?;
        self.take_delta(now, delta)
            .map_err(|error| error.to_string())
    }

    fn inspect(&self, inspection: Bytes) -> Bytes {
        let inspection = Inspection::decode(inspection).expect("the host sends an Inspection");
        inspection::inspect(self, inspection).encode_to_vec().into()
    }

    fn activity(&self) -> Arc<dyn Activity> {
        self.execution.activity()
    }
}

//! What happens to pods: moves, saves, pauses, crashes and restarts.

use std::{fmt, sync::Arc, time::Duration};

use cellmesh_proto::{ShardId, shard::Records};
use prost::Message;

use super::{Code, World};
use crate::{Game, Mailbox, blueprint::micros};

/// A base shard or a cell: the unit that moves between pods.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Shard(pub(super) ShardId);

impl fmt::Debug for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

/// Pods. Only a restart lets time pass, and each method ignores a shard whose space has closed.
impl World {
    /// All running shards: the base shards, then the cells.
    pub fn shards(&self) -> Vec<Shard> {
        self.hosts.keys().copied().map(Shard).collect()
    }

    /// The shard that has a part in memory, if one does.
    pub fn shard_of(&self, part: Mailbox) -> Option<Shard> {
        let mut hosts = self.hosts.iter();
        hosts
            .find(|(_, host)| host.shard().world.resident(part.address()).is_some())
            .map(|(shard, _)| Shard(*shard))
    }

    /// Moves a shard to another pod, by a snapshot. All input that was queued for the shard is
    /// lost, which is worse than a real move.
    ///
    /// # Panics
    /// If the restored shard differs from the original.
    #[track_caller]
    pub fn move_shard(&mut self, Shard(shard): Shard) {
        // A shard that has only just been opened has hooks to run, which no snapshot holds.
        let mut batches = Vec::new();
        if self.hosts.get(&shard).is_some_and(|host| !host.has_stepped) {
            batches = self.step_shard(shard);
        }
        let Some(old) = self.hosts.remove(&shard) else {
            return;
        };
        let is_upgrade = !Arc::ptr_eq(&old.library, &self.code.library);
        let snapshot = old.snapshot();
        // As in production, the target has a copy, and is sent what has changed since. A recording
        // needs a whole snapshot.
        let copy = old
            .copy
            .as_ref()
            .filter(|_| !is_upgrade && !self.recorder.is_on());
        let records = copy.unwrap_or(&snapshot).encode_to_vec().into();
        if let Err(reason) = self.open_shard(shard, old.generation, records, old.now) {
            panic!("{reason}");
        }
        let host = self.hosts.get_mut(&shard).expect("it was just opened");
        if let Some(copy) = copy {
            let caught_up = host
                .machine
                .catch_up(old.now, old.machine.delta(copy.version));
            caught_up.expect("a shard can read its own delta");
        }
        let restored = host.snapshot();
        let changed = snapshot
            .records
            .iter()
            .zip(&restored.records)
            .find(|(before, after)| before != after);
        assert!(
            is_upgrade || snapshot == restored,
            "a move has changed {shard}: {changed:#?}"
        );
        batches.extend(self.step_shard(shard));
        if let Some(host) = self.hosts.get_mut(&shard) {
            host.copy = Some(host.snapshot());
        }
        self.network
            .extend(batches.into_iter().map(|batch| (self.now, batch)));
    }

    /// Moves every shard.
    #[track_caller]
    pub fn move_all(&mut self) {
        for shard in self.shards() {
            self.move_shard(shard);
        }
    }

    /// Makes another version of the game the one that new pods run. A shard switches to that
    /// version when it next moves or crashes, so a test can mix two versions as a rolling upgrade
    /// does; [`move_all`](Self::move_all) completes the roll.
    ///
    /// # Panics
    /// If that game is not valid.
    #[track_caller]
    pub fn deploy(&mut self, game: Game) {
        self.deploy_code(Code::of(game));
    }

    #[track_caller]
    pub(super) fn deploy_code(&mut self, code: Code) {
        self.code = code;
        self.terrains.clear();
        self.open_missing();
    }

    /// What a move would send, in no stable format. Two worlds in one state give the same bytes.
    #[doc(hidden)]
    pub fn snapshot(&self, Shard(shard): Shard) -> Vec<u8> {
        self.hosts
            .get(&shard)
            .map(|host| host.machine.snapshot().to_vec())
            .unwrap_or_default()
    }

    /// Makes each space split, as if under heavy load, into at most this many cells, or merge down
    /// to that many. The default is 1. Each change takes a few seconds, and a space splits only
    /// where its entities are spread over two view radii.
    pub fn set_cells(&mut self, cells: u32) {
        self.cells = cells;
    }

    /// Sets the chance, from 0 to 1, that a batch between pods is lost. The same chance applies to
    /// a batch being duplicated, and to it being delayed.
    pub fn set_network_faults(&mut self, chance: f32) {
        self.faults = chance;
    }

    /// Sets whether every shard is saved once a second, which is the default. Commits are saved
    /// either way.
    pub fn set_automatic_saves(&mut self, saves: bool) {
        self.saves = saves;
    }

    /// Starts or ends an SQL outage. During an outage, automatic saves, commits, loads and
    /// teleports wait.
    pub fn set_storage_outage(&mut self, is_away: bool) {
        self.has_storage = !is_away;
    }

    /// Saves a shard now.
    pub fn save(&mut self, Shard(shard): Shard) {
        if let Some(host) = self
            .hosts
            .get_mut(&shard)
            .filter(|host| host.changed_version > host.inputs.stored_version)
        {
            let changes = host.machine.changes(host.inputs.stored_version);
            let records = Records::decode(changes).expect("changes are Records");
            self.recorder.note_stored(self.now, records.records.iter());
            host.inputs.stored_version = records.version;
            self.store.save(shard, records);
        }
    }

    /// Saves every shard now.
    pub fn save_all(&mut self) {
        for shard in self.shards() {
            self.save(shard);
        }
    }

    /// Stops a shard for a while, as a stalled pod would. Its mail waits.
    pub fn pause(&mut self, Shard(shard): Shard, time: Duration) {
        self.hosts
            .entry(shard)
            .and_modify(|host| host.paused_until = self.now.saturating_add(micros(time)));
    }

    /// Kills a shard's pod. The shard restarts from its last save.
    #[track_caller]
    pub fn crash(&mut self, Shard(shard): Shard) {
        self.hosts.remove(&shard);
        self.open_missing();
    }

    /// Saves and stops every shard, and after `downtime` starts them with this game, which may be a
    /// new version.
    ///
    /// # Panics
    /// If that game is not valid, or cannot read what is stored.
    #[track_caller]
    pub fn restart(&mut self, game: Game, downtime: Duration) {
        self.save_all();
        self.hosts.clear();
        self.now += micros(downtime).next_multiple_of(super::STEP);
        self.deploy(game);
    }
}

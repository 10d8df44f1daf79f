//! The shard: a world of entities as a state machine, with no I/O or clock of its own.
//!
//! Base shards and cells are the same machine. A cell has a space, and so a tick.

mod account;
mod delivery;
mod entity;
mod handoff;
mod link;
mod outgoing;
mod paths;
mod post;
mod proximity;
mod records;
mod replicate;
mod residence;
mod run;
mod timers;
mod world;

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use cellmesh_proto::{
    Micros, SECOND,
    machine::Machine,
    shard::{Address, Answer, Id, Inputs, Mail, Note, Outputs, answer},
};
use prost::Message;

pub(crate) use self::{
    entity::{Entity, Pose},
    run::Effect,
    world::{Mint, World},
};
use self::{handoff::Handoffs, outgoing::Outgoing, post::Post, residence::Residence, timers::Agenda};

/// How often a shard with anything in it looks for what has gone stale.
const UPKEEP_PERIOD: Micros = SECOND;

pub(crate) struct Shard {
    world: World,
    mint: Mint,
    post: Post,
    /// Notes between entities that are both here. Empty between steps.
    local: VecDeque<(Address, Note)>,
    /// How many more notes may take that short cut in this step.
    local_budget: u32,
    agenda: Agenda,
    handoffs: Handoffs,
    /// For each entity whose home this is and whose cell part is elsewhere: the shard and the hop.
    directory: BTreeMap<Id, (cellmesh_proto::ShardId, u64)>,
    residence: Residence,
    out: Outgoing,
    /// Counts steps.
    version: u64,
    /// The last version that changed any record.
    changed_version: u64,
    /// Added to the host's clock, which may be behind that of the host before it.
    clock_lead: Micros,
    tick: u64,
    next_tick_at: Micros,
    next_upkeep_at: Micros,
}

impl Machine for Shard {
    fn step(&mut self, inputs: Bytes) -> Bytes {
        let inputs = Inputs::decode(inputs).expect("the host sends Inputs");
        self.advance(inputs).encode_to_vec().into()
    }

    fn changes(&self, since_version: u64) -> Bytes {
        self.records(records::Extent::Since(since_version)).encode_to_vec().into()
    }

    fn snapshot(&self) -> Bytes {
        self.records(records::Extent::Snapshot).encode_to_vec().into()
    }
}

impl Shard {
    fn advance(&mut self, inputs: Inputs) -> Outputs {
        self.version += 1;
        self.world.now = self.world.now.max(inputs.now + self.clock_lead);
        // A cell changes only in a whole tick, even if that must come early. A snapshot can then be taken after any
        // step, for no change waits for its frame.
        let has_news = inputs.mail.len() + inputs.answers.len() + self.local.len() > 0;
        if self.world.space.is_none() || has_news || self.world.now >= self.next_tick_at {
            self.work(inputs);
        }
        self.flush()
    }

    fn work(&mut self, inputs: Inputs) {
        self.local_budget = delivery::LOCAL_NOTES_MAX;
        self.create_space_entity();
        self.deliver_local();
        for answer in inputs.answers {
            self.take_answer(answer);
            self.deliver_local();
        }
        for mail in inputs.mail {
            match Mail::decode(mail) {
                Ok(mail) => self.take_mail(mail),
                Err(error) => self.out.log(None, &Bytes::new(), format!("a parcel is not mail: {error}")),
            }
        }
        self.fire_timers();
        if let Some(tick_hz) = self.world.space().map(|space| space.tick_hz) {
            self.count_tick(SECOND / u64::from(tick_hz));
            self.run_systems();
        }
        if self.world.now >= self.next_upkeep_at {
            self.upkeep(inputs.stored_version);
        }
        self.deliver_local();
        self.remove_leavers();
        self.replicate();
    }

    fn take_answer(&mut self, answer: Answer) {
        let (id, ticket) = (answer.entity.unwrap_or_default(), answer.ticket.unwrap_or_default());
        match answer.body {
            Some(answer::Body::Path(path)) => self.take_path(id, ticket, &path.waypoints, &answer.trace),
            Some(answer::Body::PathError(error)) => {
                self.out.log(Some(id), &answer.trace, format!("no path was searched: {error}"));
                self.take_path(id, ticket, &[], &answer.trace);
            }
            Some(answer::Body::Loaded(records)) => self.take_loaded(id, records),
            Some(answer::Body::Claimed(won)) => self.take_claimed(id, ticket, won),
            None => {}
        }
    }

    /// A cell that has fallen behind skips the ticks that it missed.
    fn count_tick(&mut self, period: Micros) {
        let on_time = self.next_tick_at + period;
        self.next_tick_at = if on_time > self.world.now { on_time } else { self.world.now + period };
        self.tick += 1;
        self.changed_version = self.version;
    }

    fn upkeep(&mut self, stored_version: u64) {
        self.next_upkeep_at = self.world.now + UPKEEP_PERIOD;
        self.post.close_idle(self.world.now);
        self.report_whereabouts();
        self.end_silent_sessions();
        self.unload_idle(stored_version);
    }

    fn flush(&mut self) -> Outputs {
        self.offer_departures();
        self.send_letters();
        self.send_frames();
        let wake_after = self.wake_at().map(|at| at.saturating_sub(self.world.now));
        let (changed_version, entities) = (self.changed_version, self.world.entities.len() as u32);
        Outputs { wake_after, changed_version, entities, ..self.out.finish(self.world.shard) }
    }

    fn wake_at(&self) -> Option<Micros> {
        if self.world.space().is_some() {
            return Some(self.next_tick_at);
        }
        let idle = self.world.entities.is_empty() && self.post.is_empty() && self.residence.is_empty();
        let frames = self.world.entities.values().filter_map(|entity| entity.link.as_ref()?.retry_at());
        let others = [self.agenda.next_due(), self.post.retry_at(), self.handoffs.retry_at()];
        others.into_iter().flatten().chain(frames).chain((!idle).then_some(self.next_upkeep_at)).min()
    }

    /// Notes that the record which holds this address's state must be saved again.
    fn touch(&mut self, address: Address) {
        self.changed_version = self.version;
        if let Some(entity) = self.world.resident_mut(address) {
            entity.changed_version = self.version;
        }
    }

    fn address(&self, id: Id) -> Address {
        id.part(self.world.own_part())
    }
}

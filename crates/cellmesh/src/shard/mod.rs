//! The shard: a world of entities as a state machine, with no I/O or clock of its own.
//!
//! Base shards and cells are the same machine. A cell has a space, and so a tick.

// What there is.
mod components;
mod entity;
mod inspection;
mod proximity;
mod resources;
mod tiles;
mod world;

// Running game code.
mod activity;
mod dispatch;
mod effects;
mod job;
mod limits;
mod paths;
mod systems;
mod timers;

// Mail.
mod calls;
mod delivery;
mod outgoing;
mod post;
mod relations;

// Clients.
mod avatars;
mod client_mail;
mod composer;
mod events;
mod link;
mod replicate;
mod sessions;
mod shown;
mod view;
mod watch;

// Coming and going.
mod arrival;
mod departure;
mod instances;
mod life;
mod location;
mod residence;

// A space of several cells.
mod borders;
mod crossing;
mod ghosts;
mod neighbours;
mod partition;
mod plans;

// Storage.
mod backlog;
mod commits;
mod durable;
mod external_requests;
mod outcomes;
mod projection;
mod records;
mod restore;
mod spread;

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use bytes::Bytes;
use cellmesh_proto::{
    Micros, SECOND, ShardId,
    machine::{Activity, Machine},
    shard::{
        Address, Answer, Asker, ExternalRequest, Id, Inputs, Inspection, Mail, Outputs, Payload,
        Splitting, answer, shard_state::DirectoryEntry,
    },
};
use prost::Message;

use self::{
    activity::Lanes, backlog::Backlog, commits::Commits, departure::Handoffs, durable::Durable,
    instances::Instances, link::Link, neighbours::Neighbours, outgoing::Outgoing, post::Post,
    projection::Reprojection, residence::Residence, timers::Agenda,
};
pub(crate) use self::{
    calls::ASK_TIMEOUT,
    effects::Effect,
    entity::Entity,
    job::panic_message,
    life::{Birth, Origin},
    records::{Extent, decode_entity},
    resources::Resource,
    world::{Mint, World},
};
use crate::{Refusal, ids::Side, message::Topic};

/// How often a shard with anything in it looks for what has gone stale.
const UPKEEP_PERIOD: Micros = SECOND;
/// Two hosts' readings of the world's time differ by less than this.
const CLOCK_JITTER_MAX: Micros = 2 * SECOND;

pub(crate) struct Shard {
    pub(crate) world: World,
    mint: Mint,
    lanes: Arc<Lanes>,
    post: Post,
    /// What follows from the last note, and comes before the next. Empty between steps.
    due: Vec<Due>,
    /// Notes between entities that are both here, with sender and receiver. Empty between steps.
    local: VecDeque<(Address, Address, Payload)>,
    /// How many more notes may take that short cut in this step.
    local_budget: u32,
    agenda: Agenda,
    handoffs: Handoffs,
    /// The entities whose home this is and whose cell part is elsewhere.
    directory: BTreeMap<Id, DirectoryEntry>,
    residence: Residence,
    instances: Instances,
    neighbours: Neighbours,
    splitting: Splitting,
    commits: Commits,
    backlog: Backlog,
    durable: Durable,
    journal: Vec<ExternalRequest>,
    reprojection: Reprojection,
    /// The links of watches that have ended, each with its entity, until the gate has their last frames.
    closing_links: Vec<(Id, Box<Link>)>,
    out: Outgoing,
    /// Counts steps.
    version: u64,
    /// The last version that changed any record.
    changed_version: u64,
    /// Added to the host's clock, which may be behind that of the host before it.
    clock_lead: Micros,
    /// Whether to log the names in a client's call that the game lacks.
    reports_unknown_arguments: bool,
    tick: u64,
    next_tick_at: Micros,
    upkept_at: Micros,
}

/// Work that runs game code, or must follow some, and so cannot be done where it arises.
enum Due {
    Hook {
        id: Id,
        topic: Topic,
        name: String,
        args: Bytes,
        trace: Bytes,
    },
    Relay {
        id: Id,
        asker: Asker,
        result: Result<Bytes, Refusal>,
        trace: Bytes,
    },
    Kick {
        id: Id,
        reason: String,
        trace: Bytes,
    },
}

impl Machine for Shard {
    fn step(&mut self, inputs: Bytes) -> Bytes {
        let inputs = Inputs::decode(inputs).expect("the host sends Inputs");
        self.advance(inputs).encode_to_vec().into()
    }

    fn changes(&self, since_version: u64) -> Bytes {
        self.records(Extent::Since(since_version))
            .encode_to_vec()
            .into()
    }

    fn snapshot(&self) -> Bytes {
        self.records(Extent::Snapshot).encode_to_vec().into()
    }

    fn inspect(&self, inspection: Bytes) -> Bytes {
        let Inspection { part, .. } =
            Inspection::decode(inspection).expect("the host sends an Inspection");
        part.map_or_else(|| self.survey(), |part| self.sight(part))
            .encode_to_vec()
            .into()
    }

    fn activity(&self) -> Arc<dyn Activity> {
        Arc::clone(&self.lanes) as _
    }
}

impl Shard {
    pub(crate) fn advance(&mut self, inputs: Inputs) -> Outputs {
        self.version += 1;
        self.commits.stored_version = inputs.stored_version;
        self.world.now = self.world.now.max(inputs.now + self.clock_lead);
        // A larger lead is from a clock that was wrong. Timers go on from it, and dates do not.
        self.world.utc_lag = inputs.clock_lead
            + if self.clock_lead > CLOCK_JITTER_MAX {
                self.clock_lead
            } else {
                0
            };
        self.backlog.release(inputs.stored_version);
        self.splitting = inputs.splitting.unwrap_or_default();
        self.neighbours.tick_micros =
            ((u64::from(self.neighbours.tick_micros) * 31 + u64::from(inputs.step_micros) + 16)
                / 32) as u32;
        // A cell changes only in a whole tick, even if that must come early. A snapshot can then be taken after any
        // step, for no change waits for its frame.
        let has_news =
            inputs.mail.len() + inputs.answers.len() + self.due.len() + self.local.len() > 0;
        if self.world.space.is_none() || has_news || self.world.now >= self.next_tick_at {
            self.work(inputs);
        }
        self.flush()
    }

    fn work(&mut self, inputs: Inputs) {
        self.local_budget = delivery::LOCAL_NOTES_MAX;
        let mut is_stirred = inputs.answers.len() + self.due.len() + self.local.len() > 0;
        self.deliver_local();
        for answer in inputs.answers {
            self.on_account_of(answer.entity.unwrap_or_default(), |shard| {
                shard.take_answer(answer);
                shard.deliver_local();
            });
        }
        self.release_committed();
        self.adopt_committed_plan();
        self.deliver_local();
        for mail in inputs.mail {
            match Mail::decode(mail) {
                Ok(mail) => {
                    is_stirred |= !mail.is_routine();
                    self.take_mail(mail);
                }
                Err(error) => self.out.log(
                    None,
                    &Bytes::new(),
                    format!("a parcel is not mail: {error}"),
                ),
            }
        }
        self.fire_timers();
        if let Some(period) = self.world.space().map(|space| space.period()) {
            self.plan_next_tick(period);
            self.tick += 1;
            self.run_systems();
            self.run_view_hooks();
        } else if self.base_tick_at().is_some_and(|at| at <= self.world.now) {
            self.plan_next_tick(self.world.blueprint.base_tick);
            self.run_systems();
        }
        if self.world.now >= self.upkeep_at() {
            self.upkeep(inputs.stored_version);
        }
        self.deliver_local();
        self.empty_if_closing();
        self.remove_leavers();
        self.replicate();
        self.tend_seams();
        self.reproject();
        if self.commits.version == self.version || self.instances.closing {
            self.file_journal();
        }
        // Otherwise a tick in which no entity has changed needs no save, and so an idle room costs the stores nothing.
        if self.world.space.is_some()
            && (is_stirred || self.neighbours.has_peers() || self.instances.closing)
        {
            self.changed_version = self.version;
        }
    }

    fn take_answer(&mut self, answer: Answer) {
        let (id, ticket) = (
            answer.entity.unwrap_or_default(),
            answer.ticket.unwrap_or_default(),
        );
        match answer.body {
            Some(answer::Body::Path(path)) => {
                self.take_path(id, ticket, &path.waypoints, &answer.trace)
            }
            Some(answer::Body::PathFailed(_)) => self.search_again(id, ticket, &answer.trace),
            Some(answer::Body::Loaded(records)) => self.take_loaded(id, records),
            Some(answer::Body::Claimed(won)) => self.take_claimed(id, ticket, won),
            Some(answer::Body::InstanceStatus(instance_status)) => self.take_fate(
                ShardId(id.high),
                instance_status.try_into().unwrap_or_default(),
            ),
            Some(answer::Body::Fetched(fetched)) => self.take_fetched(fetched),
            Some(answer::Body::ExternalResult(external_result)) => {
                self.take_external_result(id, ticket, external_result, &answer.trace)
            }
            Some(answer::Body::Scanned(scanned)) => self.take_scanned(scanned),
            None => {}
        }
    }

    /// A shard that has fallen behind skips the ticks that it missed. The cells of one space tick together.
    fn plan_next_tick(&mut self, period: Micros) {
        let on_time = self.next_tick_at.saturating_add(period);
        self.next_tick_at = if self.neighbours.has_peers() {
            let after = self.world.now.max(self.next_tick_at) + period;
            after - (after - self.neighbours.plan.tick_at % period) % period
        } else if on_time > self.world.now {
            on_time
        } else {
            self.world.now.saturating_add(period)
        };
    }

    /// A base shard ticks only while it has something to run systems for.
    fn base_tick_at(&self) -> Option<Micros> {
        let systems = || self.world.blueprint.schedule(Side::Base).iter().flatten();
        let runs = |entity: &Entity| {
            !entity.is_dormant() && systems().any(|it| it.by_kind[entity.kind].is_some())
        };
        (systems().next().is_some() && self.world.entities.values().any(runs))
            .then_some(self.next_tick_at)
    }

    /// The same for all shards of a pod, so that they wake together and their mail travels together.
    fn upkeep_at(&self) -> Micros {
        (self.upkept_at + 1).next_multiple_of(UPKEEP_PERIOD)
    }

    fn upkeep(&mut self, stored_version: u64) {
        let absence = (self.world.now - self.upkept_at).saturating_sub(UPKEEP_PERIOD);
        self.upkept_at = self.world.now;
        self.post.close_idle(self.world.now);
        self.report_whereabouts();
        self.repeat_grants();
        self.release_parked_outcomes();
        self.check_sessions(absence);
        self.check_instances();
        self.world.space.is_some().then(|| self.check_seams());
        self.deliver_local();
        self.file_journal();
        self.put_idle_to_sleep();
        self.unload_dormant(stored_version);
    }

    fn flush(&mut self) -> Outputs {
        let closed = self.finish_closing();
        self.offer_departures();
        self.send_envelopes();
        self.send_frames();
        let wake_after = self.wake_at().map(|at| at.saturating_sub(self.world.now));
        let (changed_version, entities) = (self.changed_version, self.world.entities.len() as u32);
        let (commit_version, area) = (self.commits.version, self.area());
        Outputs {
            wake_after,
            changed_version,
            commit_version,
            entities,
            closed,
            area,
            ..self.out.finish(self.world.shard)
        }
    }

    fn wake_at(&self) -> Option<Micros> {
        if self.world.space().is_some() {
            return Some(self.next_tick_at);
        }
        let entities = || self.world.entities.values();
        let idle = entities().len() + self.closing_links.len() + self.journal.len() == 0
            && self.post.is_empty()
            && self.residence.is_empty();
        let links = entities()
            .flat_map(Entity::links)
            .chain(self.closing_links.iter().map(|(_, link)| &**link));
        let offer_at = self.handoffs.retry_at(self.commits.stored_version);
        let others = [
            self.agenda.next_due(),
            self.post.retry_at(),
            offer_at,
            self.base_tick_at(),
        ];
        (others.into_iter().flatten())
            .chain(links.filter_map(Link::retry_at))
            .chain(entities().filter_map(|entity| entity.components.throttled_until()))
            .chain((!idle).then_some(self.upkeep_at()))
            .min()
    }

    /// Notes that the record which holds this address's state must be saved again.
    fn touch(&mut self, address: Address) {
        self.changed_version = self.version;
        if let Some(entity) = self.world.resident_mut(address) {
            entity.changed_version = self.version;
        }
    }

    fn address(&self, id: Id) -> Address {
        id.part(self.world.side().part())
    }
}

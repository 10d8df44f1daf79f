//! The spaces that open and close while the game runs, as other shards see them.
//!
//! SQL knows which are open, and a shard whose mail to one goes unanswered asks. Mail for an entity
//! that was made in a closed instance goes to the instance's *fallback home*: a base shard, which
//! has been told where the survivors are.

use std::collections::BTreeMap;

use cellmesh_proto::{
    Micros, SECOND, ShardId,
    shard::{Id, Inquiry, InstanceStatus, Opening, ShardState, request},
};

use crate::{
    ids::Side,
    shard::{
        Shard,
        domain::{NO_TRACE, Trace},
        entities::Components,
        handoff::Reason,
        storage::{self, SavedPart},
        world::World,
    },
};

const INQUIRY_PERIOD: Micros = SECOND;
/// An instance of which SQL has no trace may be about to open. After this long it counts as closed.
const ABSENCE_MAX: Micros = 30 * SECOND;
/// What is known of an instance is forgotten this long after the last answer.
const MEMORY: Micros = 60 * SECOND;
/// Instances that a shard knows or asks about, at most. Mail to others waits its turn.
const KNOWN_MAX: usize = 4096;

#[derive(Default)]
pub(crate) struct Instances {
    /// The cells that this shard has opened, until SQL has them.
    openings: BTreeMap<ShardId, Opening>,
    /// Not stored, since it can be asked again.
    known: BTreeMap<ShardId, Known>,
}

#[derive(Default)]
struct Known {
    /// `None` while an inquiry is under way.
    answered_at: Option<Micros>,
    status: Status,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Status {
    #[default]
    Open,
    Absent {
        since: Micros,
    },
    Closed,
}

impl Instances {
    pub(crate) fn is_closed(&self, shard: ShardId) -> bool {
        self.known
            .get(&shard)
            .is_some_and(|known| known.status == Status::Closed)
    }

    /// The shard to write to for an entity's home.
    pub(crate) fn home_of(&self, world: &World, id: Id) -> ShardId {
        let home = world.home(id);
        if self.is_closed(home) {
            home.fallback_home(world.base_shards)
        } else {
            home
        }
    }

    pub(crate) fn openings(&self) -> impl ExactSizeIterator<Item = &Opening> {
        self.openings.values()
    }

    pub(crate) fn is_opening(&self, shard: ShardId) -> bool {
        self.openings.contains_key(&shard)
    }

    pub(super) fn forget_stale(&mut self, now: Micros) {
        self.known
            .retain(|_, known| known.answered_at.is_none_or(|at| now < at + MEMORY));
    }
}

/// Opens an instance of a template, whose own entity has these components.
pub(crate) fn open_instance(
    shard: &mut Shard,
    id: Id,
    template: usize,
    components: &Components,
    trace: &Trace,
) {
    let blueprint = &shard.world.blueprint;
    let kind = blueprint.kind_of_space(&blueprint.spaces[template]);
    let layout = blueprint.kinds[kind].layout(Side::Cell);
    let template = blueprint.spaces[template].name.clone();
    let own_entity = SavedPart {
        reason: Reason::First,
        ..SavedPart::of_new(components, layout)
    };

    let name = format!("cell/{template}#{:016x}", id.high);
    let records = storage::first_records(
        ShardId(id.high),
        ShardState {
            template,
            ..ShardState::default()
        },
        Some(own_entity),
    );
    request_opening(
        shard,
        Opening {
            shard: id.high,
            name,
            records,
            first_cell: None,
        },
        trace,
    );
}

/// Asks for a new cell. Asking again changes nothing.
pub(crate) fn request_opening(shard: &mut Shard, opening: Opening, trace: &Trace) {
    let cell = ShardId(opening.shard);
    shard.out.request(
        Id::of_shard(cell),
        None,
        trace,
        request::Body::Open(opening.clone()),
    );
    shard.mail.instances.openings.insert(cell, opening);
}

/// Asks what has become of a shard that does not answer, if it is one that can close.
pub(crate) fn inquire(shard: &mut Shard, silent: ShardId) {
    let instances = &mut shard.mail.instances;
    if !silent.is_instance() || silent == shard.world.shard || instances.is_opening(silent) {
        return;
    }
    let is_due = match instances.known.get(&silent) {
        None => instances.known.len() < KNOWN_MAX,
        Some(known) => {
            known.status != Status::Closed
                && known
                    .answered_at
                    .is_some_and(|at| at + INQUIRY_PERIOD <= shard.world.now)
        }
    };
    if is_due {
        instances.known.entry(silent).or_default().answered_at = None;
        shard.out.request(
            Id::of_shard(silent),
            None,
            &NO_TRACE,
            request::Body::Inquire(Inquiry {}),
        );
    }
}

/// Takes the answer to an opening or an inquiry.
pub(crate) fn take_instance_status(shard: &mut Shard, instance: ShardId, status: InstanceStatus) {
    let now = shard.world.now;
    let known = shard.mail.instances.known.entry(instance).or_default();
    known.answered_at = Some(now);
    known.status = match (status, known.status) {
        (InstanceStatus::Open, _) => Status::Open,
        (InstanceStatus::Closed, _) | (InstanceStatus::Unspecified, Status::Closed) => {
            Status::Closed
        }
        (InstanceStatus::Unspecified, Status::Open) => Status::Absent { since: now },
        (InstanceStatus::Unspecified, Status::Absent { since }) if since + ABSENCE_MAX <= now => {
            Status::Closed
        }
        (InstanceStatus::Unspecified, absent) => absent,
    };

    let has_closed = known.status == Status::Closed;
    let has_opened = shard.mail.instances.openings.remove(&instance).is_some();
    if has_closed || has_opened {
        shard.world.mark_changed();
        shard
            .mail
            .streams
            .redirect_where(|to| shard.world.home(to.id) == instance);
        shard.handoffs.offer_again_to(instance);
    }
}

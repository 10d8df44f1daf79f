//! Finding the shard that has a part.
//!
//! A sender writes to the shard that last answered, or else to the entity's home, which always
//! knows where the entity is. An envelope that finds its part in transit is dropped: the sender
//! still has it, and sends it again.

use cellmesh_proto::{
    ShardId,
    shard::{self as wire, Part},
};

use super::{Envelope, delivery};
use crate::shard::{
    Shard, base, cell,
    domain::{Address, Malformed, Trace},
    storage::{self, DurableCall},
    world::World,
};

/// An envelope that has been passed on this often is chasing its entity, and is dropped.
const FORWARDS_MAX: u32 = 3;

/// Where a part is, as far as this shard knows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Route {
    Here,
    Elsewhere(ShardId),
    InTransit,
    /// Perhaps in storage.
    Unloaded,
    /// Destroyed, out of the world or never made.
    Nowhere,
}

/// What must find a part: an envelope, or a durable call that this shard holds.
#[expect(clippy::large_enum_variant, reason = "nearly all are envelopes")]
pub(crate) enum Incoming {
    Envelope(Envelope),
    Durable(Box<DurableCall>),
}

impl Incoming {
    pub(crate) fn destination(&self) -> Address {
        match self {
            Self::Envelope(envelope) => envelope.to,
            Self::Durable(call) => call.destination(),
        }
    }

    pub(crate) fn trace(&self) -> &Trace {
        match self {
            Self::Envelope(envelope) => &envelope.trace,
            Self::Durable(call) => &call.trace,
        }
    }
}

pub(crate) fn take_envelope(shard: &mut Shard, envelope: wire::Envelope) -> Result<(), Malformed> {
    take_incoming(shard, Incoming::Envelope(envelope.try_into()?));
    Ok(())
}

pub(crate) fn take_incoming(shard: &mut Shard, incoming: Incoming) {
    let to = incoming.destination();
    // What a durable call does must be saved at once, and where it goes on to must be sure.
    if matches!(incoming, Incoming::Durable(_))
        && to.part == Part::Cell
        && shard.handoffs.involves(to.id)
    {
        shard.handoffs.defer_durable_calls();
        return;
    }

    match (route(shard, to), incoming) {
        (Route::Here | Route::Nowhere, incoming) => delivery::accept(shard, incoming),
        (Route::Unloaded, incoming) => base::load_for(shard, incoming),
        (Route::InTransit, _) => {}
        (Route::Elsewhere(other), Incoming::Durable(call)) => storage::pass_on(shard, *call, other),
        (Route::Elsewhere(other), Incoming::Envelope(mut envelope)) => {
            if envelope.forwards < FORWARDS_MAX {
                envelope.forwards += 1;
                shard.out.mail_for(other).envelopes.push(envelope.into());
            }
        }
    }
}

pub(crate) fn route(shard: &Shard, to: Address) -> Route {
    let world = &shard.world;
    if let Some(entity) = world.resident(to) {
        // A destroyed base part's name can be given again, but only when all of the entity has gone.
        return if to.part == Part::Base && !entity.is_present() {
            Route::InTransit
        } else {
            Route::Here
        };
    }
    if shard.storage.has_unknown_kind(to) {
        return Route::Nowhere;
    }
    if to.part == Part::Cell && shard.handoffs.involves(to.id) {
        return shard
            .handoffs
            .crossed_to(to.id)
            .map_or(Route::InTransit, Route::Elsewhere);
    }

    // Only a sender who knows that an instance has closed writes to its fallback home.
    let home = world.home(to.id);
    let is_fallback_home =
        home.is_instance() && home.fallback_home(world.base_shards) == world.shard;
    if home != world.shard && !is_fallback_home {
        let owner = cell::ghost_owner(&shard.role, world, to);
        return Route::Elsewhere(
            owner.unwrap_or_else(|| shard.mail.instances.home_of(world, to.id)),
        );
    }

    match (to.part, shard.mail.directory.get(to.id)) {
        (Part::Cell, Some(entry)) => Route::Elsewhere(entry.shard),
        (Part::Base, Some(entry)) if entry.is_base_destroyed => Route::InTransit,
        (Part::Base, _) if to.id.has_base() && !shard.storage.has_tombstone(to) => Route::Unloaded,
        _ => Route::Nowhere,
    }
}

/// A client can name any id. Mail to one whose home is no shard would be sent again for ever.
pub(crate) fn can_exist(world: &World, to: Address) -> bool {
    match to.part {
        _ if to.id.has_base() => true,
        Part::Cell | Part::Home => world.blueprint.may_have_cell(ShardId(to.id.high)),
        Part::Shard | Part::Outside => true,
        Part::Base | Part::Client | Part::Unspecified => false,
    }
}

//! The limits that a function can reach. One that would pass a limit is undone as a whole.
//!
//! Nothing is checked again when the effects are carried out, so none is ever dropped. What the
//! engine adds by itself, and what other functions of the same tick have asked for, can therefore
//! go a little beyond a limit.

use std::collections::{BTreeMap, BTreeSet};

use cellmesh_proto::shard::{Role, external_request::Body};

use super::{Creation, Effect, Origin};
use crate::{
    ids::Side,
    message::Topic,
    shard::{
        Shard, cell::Tiles, domain::Address, entities::EntityRef, mail::Router, replication,
        storage::Storage, world::World,
    },
};

/// Timers and pending asks of one part.
const TIMERS_MAX: usize = 4096;
/// Parents, children, subscriptions and subscribers of one part.
pub(crate) const RELATIONS_MAX: usize = 65_536;
/// Entities that one part watches.
const WATCHED_MAX: usize = 64;
/// Unacknowledged messages from one part to another.
const PENDING_MESSAGES_MAX: usize = 65_536;
/// Tiles that differ from the space's grid, since each cell is sent them all.
const CHANGED_TILES_MAX: usize = 16_384;
/// Changes to the grid that one cell of a split space keeps until SQL has them.
const LOGGED_TILES_MAX: usize = 4 * CHANGED_TILES_MAX;
/// One encoded call or reply.
const CALL_BYTES_MAX: usize = 32 << 20;
/// One analytics event.
const EVENT_BYTES_MAX: usize = 4096;
/// All of a shard's rows that wait for SQL, before it takes no more analytics events.
pub(crate) const WAITING_BYTES_MAX: usize = 16 << 20;

/// The state that the limits are checked against.
#[derive(Clone, Copy)]
pub(super) struct Limits<'a> {
    pub(super) world: &'a World,
    pub(super) storage: &'a Storage,
    mail: &'a Router,
    tiles: Option<&'a Tiles>,
}

impl<'a> Limits<'a> {
    pub(super) fn of(shard: &'a Shard) -> Self {
        let tiles = shard.role.as_cell().map(|cell| cell.tiles());
        Self {
            world: &shard.world,
            storage: &shard.storage,
            mail: &shard.mail,
            tiles,
        }
    }
}

/// What one function wants to leave behind for one entity.
pub(super) struct Demand<'a> {
    pub(super) limits: Limits<'a>,
    pub(super) entity: EntityRef<'a>,
    pub(super) effects: &'a [Effect],
    pub(super) reply_bytes: usize,
}

impl Demand<'_> {
    /// Names the limit that the function would pass. `tiles_taken` counts the tiles that it has
    /// changed for earlier entities.
    pub(super) fn check(&self, tiles_taken: &mut usize) -> Result<(), String> {
        check_size("the reply", self.reply_bytes)?;
        if self.effects.is_empty() {
            return Ok(());
        }
        for effect in self.effects {
            self.check_effect(effect)?;
        }
        self.check_timers()?;
        self.check_relations()?;
        self.check_watches()?;
        self.check_mail()?;
        self.check_tiles(tiles_taken)
    }

    fn check_effect(&self, effect: &Effect) -> Result<(), String> {
        match effect {
            Effect::Send(_, payload) => check_size("a call", payload.size()),
            Effect::Ask(timer) | Effect::StartTimer(timer) => check_size("a call", timer.size()),
            Effect::SendDurably(call) => check_size("a call", call.size()),
            Effect::AfterCommit(call)
            | Effect::Tell(_, call)
            | Effect::Publish(call)
            | Effect::StartDurableTimer { call, .. } => check_size(&call.name, call.args.len()),
            Effect::Respond(_, Ok(reply)) => check_size("a reply", reply.len()),
            Effect::CancelDurableTimer(timer)
                if self
                    .limits
                    .storage
                    .is_cancelled_by_another(*timer, self.entity.id()) =>
            {
                Err("another entity's attempt to cancel the timer still waits for SQL".to_owned())
            }
            Effect::Journal(request) => match &request.body {
                Some(Body::Record(event)) if event.fields.len() > EVENT_BYTES_MAX => Err(format!(
                    "the event {} has more than {EVENT_BYTES_MAX} bytes",
                    event.name
                )),
                Some(Body::Record(event)) if self.limits.storage.is_journal_full() => Err(format!(
                    "{} cannot be recorded: {} MiB wait for SQL",
                    event.name,
                    WAITING_BYTES_MAX >> 20
                )),
                _ => Ok(()),
            },
            _ => Ok(()),
        }
    }

    fn check_timers(&self) -> Result<(), String> {
        let starts_timer = |effect: &&Effect| match effect {
            Effect::StartTimer(_) | Effect::Ask(_) => true,
            Effect::Create(creation) => self.awaits(creation),
            _ => false,
        };
        let started = self.effects.iter().filter(starts_timer).count();
        if started == 0 || self.entity.timers.len() + started <= TIMERS_MAX {
            return Ok(());
        }

        let counted = self
            .entity
            .timers
            .iter()
            .filter(|timer| !timer.is_path_search());
        let mut running = BTreeSet::from_iter(counted.map(|timer| timer.id));
        for effect in self.effects {
            match effect {
                Effect::StartTimer(timer) | Effect::Ask(timer) => running.insert(timer.id),
                Effect::Create(creation) if self.awaits(creation) => running.insert(creation.id),
                Effect::CancelTimer(timer) | Effect::GiveUp { ask: timer } => running.remove(timer),
                _ => continue,
            };
        }
        check_count(
            running.len(),
            TIMERS_MAX,
            "timers and pending asks in one part",
        )
    }

    /// Whether the entity will wait for the outcome of a creation.
    fn awaits(&self, creation: &Creation) -> bool {
        let kind = self.limits.world.blueprint.kinds[creation.kind].name;
        let is_heard =
            creation.relay.is_some() || self.entity.layout().handles(Topic::Created, kind);
        matches!(creation.origin, Origin::Create { .. }) && !creation.is_durable && is_heard
    }

    fn check_relations(&self) -> Result<(), String> {
        let mut wanted = BTreeMap::new();
        for effect in self.effects {
            match effect {
                Effect::Relate(relation) => wanted.insert(relation, true),
                Effect::Unrelate(relation) => wanted.insert(relation, false),
                _ => continue,
            };
        }

        let relations = &self.entity.relations;
        let made = wanted
            .iter()
            .filter(|(relation, holds)| **holds && !relations.contains(relation))
            .count();
        let ended = wanted
            .iter()
            .filter(|(relation, holds)| !**holds && relations.contains(relation))
            .count();
        if made <= ended {
            return Ok(());
        }
        check_count(
            relations.len() + made - ended,
            RELATIONS_MAX,
            "parents, children and subscriptions in one part",
        )
    }

    fn check_watches(&self) -> Result<(), String> {
        if !self
            .effects
            .iter()
            .any(|effect| matches!(effect, Effect::Watch(_)))
        {
            return Ok(());
        }
        let mut watched = BTreeSet::from_iter(self.entity.base().watching());
        for effect in self.effects {
            match effect {
                Effect::Watch(other) => watched.insert(other),
                Effect::Unwatch(other) => watched.remove(other),
                _ => continue,
            };
        }
        check_count(watched.len(), WATCHED_MAX, "watched entities")
    }

    fn check_mail(&self) -> Result<(), String> {
        let world = self.limits.world;
        let id = self.entity.id();
        let own = world.address(id);
        let mut receivers: Vec<Address> = Vec::new();
        for effect in self.effects {
            match effect {
                Effect::Send(to, _) => receivers.push(*to),
                Effect::Ask(timer) => receivers.extend(
                    timer
                        .wait()
                        .filter(|wait| wait.request.is_none())
                        .map(|wait| wait.asked),
                ),
                Effect::Tell(clients, _) => receivers.extend(replication::relay_for(*clients, own)),
                Effect::Publish(event) => {
                    receivers.push(if world.side() == Side::Base {
                        Address::cell(id)
                    } else {
                        Address::base(id)
                    });
                    receivers.extend(self.entity.relations.others(Role::Subscriber, &event.name));
                }
                _ => {}
            }
        }

        receivers.sort_unstable();
        for messages in receivers.chunk_by(|one, other| one == other) {
            let pending = self.limits.mail.pending(own, messages[0]);
            // Calls within the shard are delivered at once, unless others wait before them.
            if pending > 0 || !world.is_present(messages[0]) {
                check_count(
                    pending + messages.len(),
                    PENDING_MESSAGES_MAX,
                    "unacknowledged calls to one part",
                )?;
            }
        }
        Ok(())
    }

    fn check_tiles(&self, tiles_taken: &mut usize) -> Result<(), String> {
        let ground = &self.limits.world.ground;
        let Some(tiles) = self.limits.tiles else {
            return Ok(());
        };
        let mut differs = BTreeMap::new();
        for effect in self.effects {
            if let Effect::SetWalkable { place, walkable } = effect
                && let Some(originally) = ground.is_open_originally(*place)
            {
                differs.insert(*place, originally != *walkable);
            }
        }
        if differs.is_empty() {
            return Ok(());
        }

        check_count(
            tiles.logged() + differs.len(),
            LOGGED_TILES_MAX,
            "changes to the grid that wait for SQL",
        )?;
        let added = differs
            .iter()
            .filter(|(place, differs)| **differs && !ground.is_toggled(**place))
            .count();
        let restored = differs
            .iter()
            .filter(|(place, differs)| !**differs && ground.is_toggled(**place))
            .count();
        if added > restored {
            check_count(
                ground.toggled().len() + *tiles_taken + added - restored,
                CHANGED_TILES_MAX,
                "changed tiles in a space",
            )?;
            *tiles_taken += added - restored;
        }
        Ok(())
    }
}

fn check_count(count: usize, limit: usize, what: &str) -> Result<(), String> {
    if count > limit {
        return Err(format!("there can be at most {limit} {what}"));
    }
    Ok(())
}

fn check_size(what: &str, bytes: usize) -> Result<(), String> {
    if bytes > CALL_BYTES_MAX {
        return Err(format!("{what} has more than {} MiB", CALL_BYTES_MAX >> 20));
    }
    Ok(())
}

//! The limits that a function can reach. A function that would pass one is undone as a whole, before any of its effects.
//!
//! Nothing is checked again when the effects are carried out, so none is ever dropped. What the engine adds by itself, and
//! what other functions of the same tick have asked for, can therefore go a little beyond a limit.

use std::collections::{BTreeMap, BTreeSet};

use cellmesh_proto::shard::{Address, Id, Role, external_request::Body};
use prost::Message;

use super::{Birth, Effect, Entity, Origin, World, post::Post};
use crate::{ids::Side, message::Topic};

/// Timers and pending asks of one part.
const TIMERS_MAX: usize = 4096;
/// Parents, children, subscriptions and subscribers of one part.
pub(super) const TIES_MAX: usize = 65_536;
/// Entities that one part watches.
const WATCHED_MAX: usize = 64;
/// Unacknowledged notes from one part to another.
const PENDING_NOTES_MAX: usize = 65_536;
/// Tiles that differ from the space's grid, since each path search carries them all.
const CHANGED_TILES_MAX: usize = 16_384;
/// Changes to the grid that one cell of a split space keeps until SQL has them.
const LOGGED_TILES_MAX: usize = 4 * CHANGED_TILES_MAX;
/// One encoded call or reply.
const CALL_BYTES_MAX: usize = 32 << 20;
/// One event for analysts, and all of a shard's rows that wait for SQL before it takes no more such events.
const EVENT_BYTES_MAX: usize = 4096;
pub(super) const WAITING_BYTES_MAX: usize = 16 << 20;

/// What one run of a function wants to leave behind.
pub(super) struct Demand<'a> {
    pub(super) world: &'a World,
    pub(super) post: &'a Post,
    pub(super) id: Id,
    pub(super) entity: &'a Entity,
    pub(super) effects: &'a [Effect],
    pub(super) reply_bytes: usize,
}

impl Demand<'_> {
    /// Names the limit that it would pass. `tiles_taken` counts the tiles that the function has changed for earlier entities.
    pub(super) fn check(&self, tiles_taken: &mut usize) -> Result<(), String> {
        check_size("the reply", self.reply_bytes)?;
        if self.effects.is_empty() {
            return Ok(());
        }
        for effect in self.effects {
            self.check_effect(effect)?;
        }
        self.check_timers()?;
        self.check_ties()?;
        self.check_watches()?;
        self.check_mail()?;
        self.check_tiles(tiles_taken)
    }

    fn check_effect(&self, effect: &Effect) -> Result<(), String> {
        match effect {
            Effect::Send(_, body) => check_size("a call", body.encoded_len()),
            Effect::Ask(timer) | Effect::StartTimer(timer) => {
                check_size("a call", timer.encoded_len())
            }
            Effect::SendDurably(call) => check_size("a call", call.encoded_len()),
            Effect::Commit(Some(call))
            | Effect::Tell(_, call)
            | Effect::Publish(call)
            | Effect::DurableTimer(_, Some((_, call))) => check_size(&call.name, call.args.len()),
            Effect::Respond(_, Ok(reply)) => check_size("a reply", reply.len()),
            Effect::Journal(external_request) => match &external_request.body {
                Some(Body::Record(event)) if event.fields.len() > EVENT_BYTES_MAX => Err(format!(
                    "the event {} has more than {EVENT_BYTES_MAX} bytes",
                    event.name
                )),
                Some(Body::Record(event)) if self.world.is_journal_full => Err(format!(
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
        let starts = |effect: &&Effect| match effect {
            Effect::StartTimer(_) | Effect::Ask(_) => true,
            Effect::Make(birth) => self.awaits_creation(birth),
            _ => false,
        };
        let started = self.effects.iter().filter(starts).count();
        if started == 0 || self.entity.timers.len() + started <= TIMERS_MAX {
            return Ok(());
        }

        let mut running =
            BTreeSet::from_iter(self.entity.timers.iter().filter_map(|timer| timer.id));
        for effect in self.effects {
            match effect {
                Effect::StartTimer(timer) | Effect::Ask(timer) => running.extend(timer.id),
                Effect::Make(birth) if self.awaits_creation(birth) => running.extend([birth.id]),
                Effect::CancelTimer(timer) | Effect::GiveUp(timer) => drop(running.remove(timer)),
                _ => {}
            }
        }
        check_count(
            running.len(),
            TIMERS_MAX,
            "timers and pending asks in one part",
        )
    }

    fn awaits_creation(&self, birth: &Birth) -> bool {
        let kind = self.world.blueprint.kinds[birth.entity.kind].name;
        let is_heard = birth.relay.is_some()
            || self
                .world
                .layout(self.entity.kind)
                .handles(Topic::Created, kind);
        matches!(birth.origin, Origin::Create(_)) && !birth.is_durable && is_heard
    }

    fn check_ties(&self) -> Result<(), String> {
        let mut wanted = BTreeMap::new();
        for effect in self.effects {
            if let Effect::Relation(relation, holds) = effect {
                wanted.insert(relation, *holds);
            }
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
            relations.0.len() + made - ended,
            TIES_MAX,
            "parents, children and subscriptions in one part",
        )
    }

    fn check_watches(&self) -> Result<(), String> {
        if !self
            .effects
            .iter()
            .any(|effect| matches!(effect, Effect::Watch(_, true)))
        {
            return Ok(());
        }
        let mut watched = BTreeSet::from_iter(&self.entity.base().watching);
        for effect in self.effects {
            match effect {
                Effect::Watch(other, true) => drop(watched.insert(other)),
                Effect::Watch(other, false) => drop(watched.remove(other)),
                _ => {}
            }
        }
        check_count(watched.len(), WATCHED_MAX, "watched entities")
    }

    fn check_mail(&self) -> Result<(), String> {
        let own = self.id.part(self.world.side().part());
        let mut receivers: Vec<Address> = Vec::new();
        for effect in self.effects {
            match effect {
                Effect::Send(to, _) => receivers.push(*to),
                Effect::Ask(wait) if wait.external_request.is_empty() => {
                    receivers.extend(wait.asked)
                }
                Effect::Tell(clients, _) => receivers.extend(clients.relay(own)),
                Effect::Publish(event) => {
                    let other_side = if self.world.side() == Side::Base {
                        Side::Cell
                    } else {
                        Side::Base
                    };
                    receivers.push(self.id.part(other_side.part()));
                    receivers.extend(self.entity.relations.others(Role::Subscriber, &event.name));
                }
                _ => {}
            }
        }
        receivers.sort_unstable();
        for payloads in receivers.chunk_by(|a, b| a == b) {
            let pending = self.post.pending(own, payloads[0]);
            // Calls within the shard are delivered at once, unless others wait before them.
            if pending > 0 || !self.world.is_present(payloads[0]) {
                check_count(
                    pending + payloads.len(),
                    PENDING_NOTES_MAX,
                    "unacknowledged calls to one part",
                )?;
            }
        }
        Ok(())
    }

    fn check_tiles(&self, tiles_taken: &mut usize) -> Result<(), String> {
        let Some(original) = self.world.space().and_then(|space| space.grid.as_ref()) else {
            return Ok(());
        };
        let mut differs = BTreeMap::new();
        for effect in self.effects {
            if let Effect::SetWalkable(tile, walkable) = effect
                && let Some(place) = original.place(tile.x, tile.y)
            {
                differs.insert(place, original.is_open(place) != *walkable);
            }
        }
        if differs.is_empty() {
            return Ok(());
        }

        let tiles = &self.world.tiles;
        check_count(
            tiles.logged() + differs.len(),
            LOGGED_TILES_MAX,
            "changes to the grid that wait for SQL",
        )?;
        let added = differs
            .iter()
            .filter(|(place, differs)| **differs && !tiles.is_changed(**place))
            .count();
        let restored = differs
            .iter()
            .filter(|(place, differs)| !**differs && tiles.is_changed(**place))
            .count();
        if added > restored {
            check_count(
                tiles.count() + *tiles_taken + added - restored,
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
        Err(format!("there can be at most {limit} {what}"))
    } else {
        Ok(())
    }
}

fn check_size(what: &str, bytes: usize) -> Result<(), String> {
    if bytes > CALL_BYTES_MAX {
        Err(format!("{what} has more than {} MiB", CALL_BYTES_MAX >> 20))
    } else {
        Ok(())
    }
}

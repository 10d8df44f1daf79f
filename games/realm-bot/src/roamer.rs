//! A bot that roams the Frontier, and checks that the borders between cells are invisible to it.

use std::collections::HashMap;

use cellmesh_client::{
    Entity, EntityId, Event, Part, Replica,
    bots::{Bot, Script},
    named,
};

use crate::{distance, echoes, inspector::Inspector, is_open, of_kind};

const FRONTIER: &str = "frontier";
const SIZE: [usize; 2] = [224, 160];
/// An entity this near is well within the view radius of 24 m, even allowing for lag.
const NEAR: f32 = 20.0;
/// An entity that reappears after more ticks than this may really have left and walked back.
const FLICKER_TICKS_MAX: u64 = 100;

#[derive(Default)]
pub(crate) struct Roamer {
    /// The entity that the bot is heading for.
    goal: Option<EntityId>,
    /// How many more calls of `act` pass before the bot picks a new goal.
    patience: usize,
    echoes: echoes::Echoes,
    inspector: Inspector,
    /// The last position of each entity in view.
    positions: HashMap<EntityId, [f32; 3]>,
    /// The tick at which each entity left the view while still near.
    vanished: HashMap<EntityId, u64>,
}

impl Script for Roamer {
    fn act(&mut self, replica: &Replica, bot: &mut Bot) {
        let Some(here) = replica.me().map(Entity::position) else {
            return;
        };
        self.echoes.act(bot);
        if self.patience > 0 && self.goal.is_none_or(|goal| replica.entity(goal).is_some()) {
            return self.patience -= 1;
        }

        let away = |entity: &&Entity| distance(here, entity.position());
        let nearest = |kind| of_kind(replica, kind).min_by(|a, b| away(a).total_cmp(&away(b)));
        let errand = match nearest("Loot").filter(|loot| away(loot) < 6.0) {
            _ if replica.space() != Some(FRONTIER) => {
                nearest("Waystone").map(|stone| ("UsePortal", "portal", stone))
            }
            Some(loot) => Some(("PickUp", "loot", loot)),
            None if bot.random(2) == 0 => {
                nearest("Monster").map(|monster| ("Attack", "target", monster))
            }
            None => None,
        };

        self.goal = errand.map(|(.., entity)| entity.id());
        self.patience = 40 + bot.random(60);
        let [x, z] = SIZE.map(|side| bot.random(side) as f32 + 0.5);
        match errand {
            Some((call, argument, entity)) => {
                bot.call(call, named([(argument, entity.id().into())]))
            }
            None if is_open(replica, x, z) => {
                bot.call("WalkTo", named([("x", x.into()), ("z", z.into())]));
                bot.count("walks", 1);
            }
            None => self.patience = 0,
        }
    }

    fn observe(&mut self, event: &Event, replica: &Replica, bot: &mut Bot) {
        echoes::observe(event, bot);
        self.inspector.is_across_cells = replica.space() == Some(FRONTIER);
        self.inspector.observe(event, replica, bot);
        let is_near = |position: [f32; 3]| {
            replica
                .me()
                .is_some_and(|me| distance(me.position(), position) < NEAR)
        };

        match event {
            Event::Reset(Part::Cell) => {
                self.positions.clear();
                self.vanished = Default::default();
                self.patience = Default::default();
                bot.score("view_flickers", 0);
                bot.count(
                    "in_the_frontier",
                    u64::from(replica.space() == Some(FRONTIER)),
                );
            }
            Event::Call { name, .. } if name == "Struck" => bot.count("hits_seen", 1),
            Event::Call { name, .. } if name == "Fell" => self.vanished.clear(),
            Event::Left(id) if self.positions.remove(id).is_some_and(is_near) => {
                self.vanished.insert(*id, replica.tick());
            }
            Event::Entered(id)
                if self.vanished.remove(id).is_some()
                    && replica
                        .entity(*id)
                        .map(Entity::position)
                        .is_some_and(is_near) =>
            {
                bot.score("view_flickers", 1);
                bot.complain("an entity within range left a view and came back".to_owned());
            }
            Event::Frame(Part::Cell) => {
                self.positions.extend(
                    replica
                        .entities()
                        .map(|entity| (entity.id(), entity.position())),
                );
                self.vanished
                    .retain(|_, tick| replica.tick() < *tick + FLICKER_TICKS_MAX);
            }
            _ => {}
        }
    }
}

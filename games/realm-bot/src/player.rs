//! How the bot plays: it walks, fights, loots, and takes a portal now and then.

use cellmesh_client::{Entity, EntityId, Event, Part, Replica, bots::Bot, named};

use crate::{distance, is_open, of_kind};

#[derive(Default)]
pub(crate) struct Player {
    /// The entity that the bot is heading for.
    goal: Option<EntityId>,
    /// How many more calls of `act` pass before the bot picks a new goal.
    patience: usize,
    zones: u64,
}

impl Player {
    pub(crate) fn act(&mut self, replica: &Replica, bot: &mut Bot) {
        let Some(here) = replica.me().map(Entity::position) else {
            return;
        };
        if self.patience > 0 && self.goal.is_none_or(|goal| replica.entity(goal).is_some()) {
            self.patience -= 1;
            return;
        }

        let away = |entity: &&Entity| distance(here, entity.position());
        let nearest = |kind| of_kind(replica, kind).min_by(|a, b| away(a).total_cmp(&away(b)));
        let portals = of_kind(replica, "Portal");
        let portal = portals.clone().nth(bot.random(portals.count().max(1)));
        let errand = match (
            nearest("Loot").filter(|loot| away(loot) < 6.0),
            bot.random(10),
        ) {
            (Some(loot), _) => Some(("PickUp", "loot", loot)),
            (None, 0..3) => portal.map(|portal| ("UsePortal", "portal", portal)),
            (None, 3..7) => nearest("Monster").map(|monster| ("Attack", "target", monster)),
            _ => None,
        };

        self.goal = errand.map(|(.., entity)| entity.id());
        if let Some((call, argument, entity)) = errand {
            self.patience = 100;
            bot.call(call, named([(argument, entity.id().into())]));
            return;
        }

        let [x, z] =
            [here[0], here[2]].map(|axis| (axis + bot.random(25) as f32 - 12.0).floor() + 0.5);
        if is_open(replica, x, z) {
            self.patience = 10 + bot.random(20);
            bot.call("WalkTo", named([("x", x.into()), ("z", z.into())]));
            bot.count("walks", 1);
        } else {
            self.patience = 0;
        }
    }

    pub(crate) fn observe(&mut self, event: &Event, bot: &mut Bot) {
        match event {
            Event::Resumed => self.zones = 0,
            Event::Reset(Part::Cell) => {
                bot.count("portals_taken", self.zones.min(1));
                self.zones += 1;
            }
            Event::Call { name, .. } if name == "Struck" => bot.count("hits_seen", 1),
            // All open ground is connected, so a search fails only when no pathfinding pod answers.
            Event::Call { name, .. } if name == "NoPath" => {
                bot.complain("no path was found to open ground".to_owned())
            }
            _ => {}
        }
    }
}

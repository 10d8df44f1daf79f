//! How the bot plays a match: it spends all its supply, sends most units straight at the enemy
//! core, and lets the rest fight their way there.

use cellmesh_client::{Entity, Replica, Value, bots::Bot, named};

use crate::{commander, is_friend, of_kind};

const CLASSES: [(&str, u64); 4] = [("Knight", 5), ("Archer", 3), ("Knight", 5), ("Soldier", 2)];

#[derive(Default)]
pub(crate) struct Army {
    recruited: usize,
}

impl Army {
    pub(crate) fn recruit(&mut self, replica: &Replica, bot: &mut Bot) {
        let (class, cost) = CLASSES[self.recruited % CLASSES.len()];
        if commander(replica, "supply") >= Some(cost) {
            self.recruited += 1;
            bot.call("Recruit", named([("class", class.into())]));
        }
    }
}

pub(crate) fn own_units(replica: &Replica) -> impl Iterator<Item = &Entity> {
    of_kind(replica, "Unit")
        .filter(|unit| unit.field("Troop", "seat").as_u64() == commander(replica, "seat"))
}

/// Gives an order to each of the units that is idle.
pub(crate) fn command<'a>(
    replica: &Replica,
    units: impl Iterator<Item = &'a Entity>,
    bot: &mut Bot,
) {
    let Some(core) = of_kind(replica, "Core").find(|core| !is_friend(replica, core)) else {
        return;
    };
    let [x, _, z] = core.position();
    for unit in units.filter(|unit| unit.field("Troop", "command").as_str() == Some("Guard")) {
        let command = match unit.field("Troop", "class").as_str() {
            Some("Soldier") => named([("Advance", named([("x", x.into()), ("z", z.into())]))]),
            _ => named([("Attack", core.id().into())]),
        };
        bot.call(
            "Order",
            named([
                ("units", Value::Array(vec![unit.id().into()])),
                ("command", command),
            ]),
        );
    }
}

//! Checks the replica against the game's rules. A shard move that lost or repeated anything would
//! break one of the rules.

use std::collections::HashMap;

use cellmesh_client::{Entity, EntityId, Event, Part, Replica, bots::Bot};

use crate::{distance, is_open, of_kind};

/// A monster ages every 20 ticks. A late tick and the one that catches up can add a little.
const TICKS_BETWEEN_BIRTHDAYS_MAX: u64 = 23;
/// The furthest a hero or a monster moves in one tick, with a margin for rounded positions.
const STRIDE_MAX: f32 = 0.3;
const PRECISION: f32 = 0.02;

#[derive(Default)]
pub(crate) struct Inspector {
    monsters: HashMap<EntityId, Monster>,
    position: Option<[f32; 3]>,
    /// The gold that the purse should hold.
    gold: Option<u64>,
    /// Whether the space may have several cells. A monster in another cell is seen a little late,
    /// so its timer and speed are then not checked.
    pub(crate) is_across_cells: bool,
}

#[derive(Clone, Copy)]
struct Monster {
    hp: u64,
    age: u64,
    aged_at_tick: u64,
    position: [f32; 3],
}

fn number(entity: &Entity, component: &str, field: &str) -> u64 {
    entity.field(component, field).as_u64().unwrap_or_default()
}

impl Inspector {
    pub(crate) fn observe(&mut self, event: &Event, replica: &Replica, bot: &mut Bot) {
        match event {
            Event::Reset(Part::Cell) => (self.monsters, self.position) = Default::default(),
            Event::Reset(Part::Avatar) => self.gold = None,
            Event::Left(id) => drop(self.monsters.remove(id)),
            Event::Call { name, .. } if name == "Fell" => self.position = None,
            Event::Call { name, args, .. } if name == "Looted" => {
                let gold = args["gold"].as_u64().unwrap_or_default();
                self.gold = self.gold.map(|before| before + gold);
                bot.count("gold_looted", gold);
            }
            Event::Frame(Part::Cell) => {
                self.check_hero(replica, bot);
                self.check_monsters(replica, bot);
            }
            Event::Frame(Part::Avatar) => self.check_purse(replica, bot),
            _ => {}
        }
    }

    fn check_purse(&mut self, replica: &Replica, bot: &mut Bot) {
        let gold = replica
            .base()
            .map_or(0, |base| number(base, "Purse", "gold"));
        if let Some(expected) = self.gold.replace(gold).filter(|expected| *expected != gold) {
            bot.complain(format!(
                "a purse holds {gold} gold after looting {expected}"
            ));
        }
    }

    fn check_hero(&mut self, replica: &Replica, bot: &mut Bot) {
        let Some(position @ [x, _, z]) = replica.me().map(Entity::position) else {
            return;
        };
        if self
            .position
            .replace(position)
            .is_some_and(|before| distance(before, position) > STRIDE_MAX)
        {
            bot.complain("a hero jumped".to_owned());
        }
        let mut around = [-PRECISION, PRECISION]
            .into_iter()
            .flat_map(|dx| [(dx, -PRECISION), (dx, PRECISION)]);
        if !around.any(|(dx, dz)| is_open(replica, x + dx, z + dz)) {
            bot.complain(format!(
                "a hero stands in a wall at {x}, {z} of {:?}",
                replica.space()
            ));
        }
    }

    fn check_monsters(&mut self, replica: &Replica, bot: &mut Bot) {
        let tick = replica.tick();
        let mut checks = 0;
        for entity in of_kind(replica, "Monster") {
            let hp = number(entity, "Vitals", "hp");
            let age = number(entity, "Beast", "age");
            let mut now = Monster {
                hp,
                age,
                aged_at_tick: tick,
                position: entity.position(),
            };
            let before = self.monsters.entry(entity.id()).or_insert(now);
            if now.hp > before.hp {
                bot.complain(format!(
                    "a monster's health rose from {} to {hp}",
                    before.hp
                ));
            } else if self.is_across_cells && age >= before.age {
                now.aged_at_tick = tick;
            } else if age != before.age && age != before.age + 1 {
                bot.complain(format!(
                    "a monster's timer went from {} to {age}",
                    before.age
                ));
            } else if tick - before.aged_at_tick > TICKS_BETWEEN_BIRTHDAYS_MAX {
                bot.complain("a monster's timer is late".to_owned());
            } else if distance(before.position, now.position) > STRIDE_MAX {
                bot.complain("a monster jumped".to_owned());
            } else if age == before.age {
                now.aged_at_tick = before.aged_at_tick;
            }
            *before = now;
            checks += 1;
        }
        bot.count("monster_checks", checks);
    }
}

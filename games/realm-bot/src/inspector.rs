//! Checks the replica against the game's rules. A shard move that lost or repeated anything would
//! break one of the rules.

use std::collections::HashMap;

use cellmesh_client::{Entity, EntityId, Event, Part, Replica, bots::Bot};

use crate::{distance, is_open, of_kind};

const TICKS_BETWEEN_BIRTHDAYS: u64 = 20;
/// A late tick and the one that catches up can add a little.
const TICKS_BETWEEN_BIRTHDAYS_MAX: u64 = TICKS_BETWEEN_BIRTHDAYS + 3;
/// The furthest a hero or a monster moves in one tick, with a margin for rounded positions.
const STRIDE_MAX: f32 = 0.3;
const PRECISION: f32 = 0.02;
/// A server that skips ticks sends a whole frame within this many. The frames between have only the
/// hero and events.
const TICKS_TO_CATCH_UP: u64 = 40;

#[derive(Default)]
pub(crate) struct Inspector {
    monsters: HashMap<EntityId, Monster>,
    position: Option<[f32; 3]>,
    /// The tick of the last frame.
    tick: Option<u64>,
    /// Monsters may be out of date up to this tick, since the server has skipped some.
    behind_until: u64,
    /// How many frames in a row have changed no monster. Each may be of a skipped tick, which still has
    /// a frame if it has events, and so leaves no gap in the ticks.
    quiet_frames: u64,
    /// How many of the last of those have not moved the hero either. Until the gate has acknowledged a
    /// first frame, a cell fills skipped ticks with empty frames.
    empty_frames: u64,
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
            Event::Reset(Part::Cell) => {
                self.monsters.clear();
                self.position = None;
                self.tick = None;
                self.behind_until = 0;
                self.quiet_frames = 0;
                self.empty_frames = 0;
            }
            Event::Reset(Part::Avatar) => self.gold = None,
            Event::Left(id) => drop(self.monsters.remove(id)),
            Event::Call { name, .. } if name == "Fell" => self.position = None,
            Event::Call { name, args, .. } if name == "Looted" => {
                let gold = args["gold"].as_u64().unwrap_or_default();
                self.gold = self.gold.map(|before| before + gold);
                bot.count("gold_looted", gold);
            }
            Event::Frame(Part::Cell) => {
                let tick = replica.tick();
                let ticks = self
                    .tick
                    .replace(tick)
                    .map_or(1, |last| tick.saturating_sub(last));
                if ticks > 1 {
                    self.behind_until = tick + TICKS_TO_CATCH_UP;
                    bot.count("ticks_skipped", ticks - 1);
                }
                let position = self.position;
                self.check_hero(replica, ticks + self.empty_frames, bot);
                self.check_monsters(replica, bot);
                self.empty_frames = if self.position == position {
                    (self.empty_frames + 1).min(self.quiet_frames)
                } else {
                    0
                };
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

    fn check_hero(&mut self, replica: &Replica, ticks: u64, bot: &mut Bot) {
        let Some(position @ [x, _, z]) = replica.me().map(Entity::position) else {
            return;
        };
        if self
            .position
            .replace(position)
            .is_some_and(|before| distance(before, position) > STRIDE_MAX * ticks as f32)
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
        let may_be_late = self.is_across_cells || tick <= self.behind_until;
        let lag = self.quiet_frames;
        let mut is_quiet = true;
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
            is_quiet &= (hp, age, now.position) == (before.hp, before.age, before.position);
            let age_max = before.age + 1 + lag / TICKS_BETWEEN_BIRTHDAYS;
            let moved = distance(before.position, now.position);
            if lag > 0 && !may_be_late && moved > STRIDE_MAX {
                bot.count("monsters_caught_up", 1);
            }

            if now.hp > before.hp {
                bot.complain(format!(
                    "a monster's health rose from {} to {hp}",
                    before.hp
                ));
            } else if may_be_late && age >= before.age {
                now.aged_at_tick = tick;
            } else if !(before.age..=age_max).contains(&age) {
                bot.complain(format!(
                    "a monster's timer went from {} to {age}",
                    before.age
                ));
            } else if tick - before.aged_at_tick > TICKS_BETWEEN_BIRTHDAYS_MAX + lag {
                bot.complain("a monster's timer is late".to_owned());
            } else if moved > STRIDE_MAX * (1 + lag) as f32 {
                bot.complain("a monster jumped".to_owned());
            } else if age == before.age {
                now.aged_at_tick = before.aged_at_tick;
            }
            *before = now;
            checks += 1;
        }
        self.quiet_frames = if is_quiet {
            (lag + 1).min(TICKS_TO_CATCH_UP)
        } else {
            0
        };
        bot.count("monster_checks", checks);
    }
}

//! Checks the replica against the game's rules.

use cellmesh_client::{Entity, Event, Part, Replica, bots::Bot};

use crate::{commander, is_friend, of_kind};

/// The margin for the distance between two positions that are each rounded to 2 cm.
const ROUNDING: f32 = 0.03;
/// The margin for one tick's movement of both a foe and the unit that saw it.
const STRIDES: f32 = 0.5;

fn distance([ax, _, az]: [f32; 3], [bx, _, bz]: [f32; 3]) -> f32 {
    (ax - bx).hypot(az - bz)
}

fn metres(body: &Entity, field: &str) -> f32 {
    body.field("Body", field).as_f64().unwrap_or_default() as f32
}

fn bodies(replica: &Replica) -> impl Iterator<Item = &Entity> + Clone {
    of_kind(replica, "Unit").chain(of_kind(replica, "Core"))
}

pub(crate) fn observe(event: &Event, replica: &Replica, bot: &mut Bot) {
    match event {
        Event::Changed(change) if change.field() == ("Route", "detours") => {
            bot.count("detours_seen", 1)
        }
        Event::Changed(change) if change.field() == ("Troop", "strikes") => {
            bot.count("strikes_seen", 1)
        }
        Event::Frame(Part::Cell) => {
            let discs = Vec::from_iter(bodies(replica).map(|body| (body, metres(body, "radius"))));
            let overlaps = |(index, (a, radius)): (usize, &(&Entity, f32))| {
                discs[..index].iter().any(|(b, other)| {
                    distance(a.position(), b.position()) < radius + other - ROUNDING
                })
            };
            if discs.iter().enumerate().any(overlaps) {
                bot.complain("two units overlap".to_owned());
            }
        }
        _ => {}
    }
}

/// Checks that each foe that comes into view is within a friend's sight. The previous frame counts
/// too, because the friend may have died in the same tick.
#[derive(Default)]
pub(crate) struct Fog {
    /// Each friend's position and sight range in the previous frame. `None` if the bot had no side
    /// then.
    lookouts: Option<Vec<([f32; 3], f32)>>,
    /// The tick of that frame. After skipped ticks, the friend may have been anywhere.
    tick: u64,
}

impl Fog {
    pub(crate) fn observe(&mut self, event: &Event, replica: &Replica, bot: &mut Bot) {
        let friends = bodies(replica).filter(|body| is_friend(replica, body));
        let lookouts = friends.map(|friend| (friend.position(), metres(friend, "sight")));
        match (event, &self.lookouts) {
            (Event::Reset(Part::Cell), _) => self.lookouts = None,
            (Event::Frame(Part::Cell), _) => {
                self.tick = replica.tick();
                self.lookouts = commander(replica, "side").map(|_| lookouts.collect())
            }
            (Event::Entered(id), Some(before)) if replica.tick() == self.tick + 1 => {
                let Some(foe) = replica
                    .entity(*id)
                    .filter(|it| it.kind() == "Unit" && !is_friend(replica, it))
                else {
                    return;
                };
                bot.count("foes_sighted", 1);
                let sees = |(place, sight): ([f32; 3], f32)| {
                    distance(place, foe.position()) <= sight + STRIDES
                };
                if !lookouts.chain(before.iter().copied()).any(sees) {
                    bot.complain("a foe shows through the fog".to_owned());
                }
            }
            _ => {}
        }
    }
}

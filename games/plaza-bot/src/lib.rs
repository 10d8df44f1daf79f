//! A bot that walks to random waypoints in Plaza, and sends its waypoint ten times a second.

use cellmesh_client::{
    Entity, Event, Part, Replica, Value,
    bots::{Bot, Script},
    named,
};

/// A new bot's script.
pub fn script() -> Box<dyn Script> {
    Box::<Walker>::default()
}

#[derive(Default)]
struct Walker {
    waypoint: Option<[f32; 2]>,
    /// The frames received since the last report.
    frames: u64,
    /// The number of other players in view, summed over those frames.
    sightings: u64,
}

/// A random point in a square sized so that each player sees about 50 others: 319 m wide for 500
/// players, and 455 m for 1,000.
fn anywhere(bot: &mut Bot) -> [f32; 2] {
    let side = 14.68 * (bot.players() as f32).sqrt() - 9.3;
    std::array::from_fn(|_| bot.random(1 << 16) as f32 / 65_536.0 * side)
}

fn arguments([x, z]: [f32; 2]) -> Value {
    named([("x", x.into()), ("z", z.into())])
}

impl Script for Walker {
    fn idle(&mut self, _: &Replica, bot: &mut Bot) {
        if self.waypoint.is_none() {
            let start = *self.waypoint.insert(anywhere(bot));
            bot.call("Arrive", arguments(start));
        }
    }

    fn act(&mut self, replica: &Replica, bot: &mut Bot) {
        let [x, _, z] = replica.me().map(Entity::position).unwrap_or_default();
        let ahead = self
            .waypoint
            .filter(|[to_x, to_z]| (to_x - x).hypot(to_z - z) > 1.0);
        let waypoint = *self.waypoint.insert(ahead.unwrap_or_else(|| anywhere(bot)));
        bot.send("WalkTo", arguments(waypoint));
        if self.frames >= 10 {
            bot.count("frames", std::mem::take(&mut self.frames));
            bot.count("sightings", std::mem::take(&mut self.sightings));
        }
    }

    fn observe(&mut self, event: &Event, replica: &Replica, _: &mut Bot) {
        if *event == Event::Frame(Part::Cell) {
            // Do not count the bot itself or the square's own entity.
            self.sightings += replica.entities().size_hint().0.saturating_sub(2) as u64;
            self.frames += 1;
        }
    }
}

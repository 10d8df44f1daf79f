//! A bot that plays the game that `cellmesh new` writes. It knows only the game's first version, as
//! an older client would.

use cellmesh_client::{
    Entity, Event, Replica,
    bots::{Bot, Script},
    named,
};

/// A new bot's script.
pub fn script() -> Box<dyn Script> {
    Box::<Hunter>::default()
}

#[derive(Default)]
struct Hunter {
    /// How many more calls of `act` pass before the bot's next call.
    pause: usize,
    gold: u64,
}

impl Script for Hunter {
    fn act(&mut self, replica: &Replica, bot: &mut Bot) {
        if self.pause > 0 {
            self.pause -= 1;
            return;
        }
        let Some([x, _, z]) = replica.me().map(Entity::position) else {
            return;
        };

        let away = |[to_x, _, to_z]: &[f32; 3]| (to_x - x).hypot(to_z - z);
        let monsters = replica
            .entities()
            .filter(|entity| entity.kind() == "Monster")
            .map(Entity::position);
        let goal = monsters.min_by(|a, b| away(a).total_cmp(&away(b)));
        match goal.unwrap_or_else(|| std::array::from_fn(|_| bot.random(100) as f32)) {
            near if away(&near) < 2.0 => bot.call("Strike", named([])),
            [x, _, z] => bot.call("RunTo", named([("x", x.into()), ("z", z.into())])),
        }
        self.pause = 2 + bot.random(6);
    }

    fn observe(&mut self, event: &Event, replica: &Replica, bot: &mut Bot) {
        if let Event::Reply {
            outcome: Ok(damage),
            ..
        } = event
            && let Some(damage) = damage.as_u64()
        {
            bot.count("strikes", 1);
            bot.count("damage", damage);
        }

        let Some(gold) = replica
            .base()
            .and_then(|base| base.field("Purse", "gold").as_u64())
        else {
            return;
        };
        match gold.checked_sub(std::mem::replace(&mut self.gold, gold)) {
            Some(0) => {}
            Some(won) => bot.count("gold_won", won),
            None => bot.complain("a purse has lost gold".to_owned()),
        }
    }
}

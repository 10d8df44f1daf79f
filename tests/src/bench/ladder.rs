//! A game that is nothing but a ranked queue, to time that.

use cellmesh::prelude::*;
use cellmesh_lobby::{self as lobby, Mode, Ranking, Rules};

pub(crate) const MODE: &str = "2v2";
/// Long enough for all players to be in the queue before the first is matched.
pub(crate) const GATHERING_TIME: Duration = Duration::from_secs(10);
const REGIONS: [&str; 3] = ["america", "asia", "europe"];

pub(crate) fn game() -> Game {
    let rules = Rules::new("court").ranked(Mode::new(MODE, 2).gather_for(GATHERING_TIME));
    Game::new::<Player>("ladder")
        .resource(rules)
        .template(Space::new::<Court>("court").tick_hz(1))
}

struct Player;

impl Kind for Player {
    const NAME: &str = "Player";

    fn define(parts: &mut Parts) {
        parts
            .add(lobby::player)
            .add(lobby::ranked)
            .base()
            .on(make_up_a_past);
    }
}

/// Skills lie from 500 to 2,500, and most near the middle.
#[handler]
fn make_up_a_past(_: Login, ctx: &mut Ctx, ranking: &mut Ranking) {
    let skill = 500.0 + 1000.0 * (ctx.random() + ctx.random());
    ranking.ratings.get_or_default(MODE.to_owned()).skill = skill.into();
    let region = REGIONS[ctx.random_below(REGIONS.len())];
    ranking
        .properties
        .insert("region".to_owned(), region.to_owned());
}

struct Court;

impl Kind for Court {
    const NAME: &str = "Court";

    fn define(parts: &mut Parts) {
        parts.add(lobby::battlefield);
    }
}

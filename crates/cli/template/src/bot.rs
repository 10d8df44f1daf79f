//! How a bot plays this game, in `cellmesh bots` and `cellmesh rehearse`.

use cellmesh::bot::{Bot, Client};

use super::{Monster, Player, Purse, REACH, RunTo, Strike, Tip};

/// Hunts the nearest monster, and sometimes tips another player.
#[derive(Default)]
pub(crate) struct Hunter;

impl Bot for Hunter {
    fn act(&mut self, client: &mut Client) {
        hunt(client);
        if client.random() < 0.3 {
            tip(client);
        }
    }
}

fn hunt(client: &mut Client) {
    let Some(own) = client.position(client.entity()) else {
        return;
    };
    let nearest = client.others::<Monster>().first().copied();
    match nearest.and_then(|monster| client.position(monster)) {
        Some(lair) if lair.distance(own) < REACH => client.call(Strike),
        Some(lair) => client.call(RunTo {
            x: lair.x,
            z: lair.z,
        }),
        None if client.random() < 0.05 => {
            let x = client.random() * super::FIELD_SIDE;
            let z = client.random() * super::FIELD_SIDE;
            client.call(RunTo { x, z });
        }
        None => {}
    }
}

fn tip(client: &mut Client) {
    let has_gold = client.own::<Purse>().is_some_and(|purse| purse.gold > 0);
    let others = client.others::<Player>();
    if has_gold && let Some(to) = client.choose(others) {
        client.call(Tip { to });
    }
}

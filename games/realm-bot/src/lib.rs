//! A bot that plays Realm and checks what it sees. Like any client, it knows the game only by the
//! names on the wire.

mod echoes;
mod inspector;
mod player;
mod roamer;

use cellmesh_client::{
    Entity, Event, Replica,
    bots::{Bot, Script},
};

/// A new bot's script.
pub fn script() -> Box<dyn Script> {
    Box::<RealmBot>::default()
}

/// The script of a bot that goes to the Frontier, and roams and fights there.
pub fn roaming_script() -> Box<dyn Script> {
    Box::<roamer::Roamer>::default()
}

#[derive(Default)]
struct RealmBot {
    player: player::Player,
    echoes: echoes::Echoes,
    inspector: inspector::Inspector,
}

impl Script for RealmBot {
    fn act(&mut self, replica: &Replica, bot: &mut Bot) {
        self.player.act(replica, bot);
        self.echoes.act(bot);
    }

    fn observe(&mut self, event: &Event, replica: &Replica, bot: &mut Bot) {
        self.player.observe(event, bot);
        echoes::observe(event, bot);
        self.inspector.observe(event, replica, bot);
    }
}

fn of_kind<'a>(replica: &'a Replica, kind: &'a str) -> impl Iterator<Item = &'a Entity> + Clone {
    replica
        .entities()
        .filter(move |entity| entity.kind() == kind)
}

fn distance([ax, _, az]: [f32; 3], [bx, _, bz]: [f32; 3]) -> f32 {
    (ax - bx).hypot(az - bz)
}

/// Whether a point is walkable on the zone's map.
fn is_open(replica: &Replica, x: f32, z: f32) -> bool {
    let rows = replica
        .space_entity()
        .and_then(|zone| replica.entity(zone))
        .map(|zone| zone.field("Terrain", "rows"));
    let tile = rows.and_then(|rows| rows[z as usize].as_str()?.as_bytes().get(x as usize));
    tile.is_some_and(|tile| b".,\"".contains(tile))
}

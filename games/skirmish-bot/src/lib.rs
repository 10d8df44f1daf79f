//! A bot that plays whole matches of Skirmish and checks what it sees. Like any client, it knows
//! the game only by the names on the wire.

mod army;
mod hub;
mod inspector;
mod pilot;

use cellmesh_client::{
    Entity, Event, Replica,
    bots::{Bot, Script},
};

/// A new bot's script.
pub fn script() -> Box<dyn Script> {
    Box::<SkirmishBot>::default()
}

/// Like [`script`], but the bot gives each unit a connection of its own.
pub fn script_with_unit_connections() -> Box<dyn Script> {
    Box::new(SkirmishBot {
        pilots: Some(pilot::Pilots::default()),
        ..SkirmishBot::default()
    })
}

#[derive(Default)]
struct SkirmishBot {
    hub: hub::Hub,
    army: army::Army,
    fog: inspector::Fog,
    pilots: Option<pilot::Pilots>,
}

impl Script for SkirmishBot {
    fn act(&mut self, replica: &Replica, bot: &mut Bot) {
        self.hub.note_seat(replica);
        self.army.recruit(replica, bot);
        match &mut self.pilots {
            Some(pilots) => pilots.act(replica, bot),
            None => army::command(replica, army::own_units(replica), bot),
        }
    }

    fn idle(&mut self, replica: &Replica, bot: &mut Bot) {
        self.hub.act(replica, bot);
    }

    fn observe(&mut self, event: &Event, replica: &Replica, bot: &mut Bot) {
        self.hub.observe(event, replica, bot);
        self.fog.observe(event, replica, bot);
        inspector::observe(event, replica, bot);
    }
}

fn of_kind<'a>(replica: &'a Replica, kind: &'a str) -> impl Iterator<Item = &'a Entity> + Clone {
    replica
        .entities()
        .filter(move |entity| entity.kind() == kind)
}

fn commander(replica: &Replica, field: &str) -> Option<u64> {
    replica.me()?.field("Commander", field).as_u64()
}

fn is_friend(replica: &Replica, body: &Entity) -> bool {
    body.field("Body", "side").as_u64() == commander(replica, "side")
}

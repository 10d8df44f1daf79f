//! Between matches: the bot asks for the next match, and counts the finished ones.

use cellmesh_client::{Event, Part, Replica, bots::Bot, named};

use crate::commander;

/// How many calls of `act` a host waits for other players before it adds a computer.
const PATIENCE: u32 = 30;

#[derive(Default)]
pub(crate) struct Hub {
    is_asking: bool,
    waited: u32,
    played: u64,
    /// Only the bot in the first seat counts a match, so that each match is counted once.
    has_first_seat: bool,
}

impl Hub {
    pub(crate) fn note_seat(&mut self, replica: &Replica) {
        self.has_first_seat = commander(replica, "seat") == Some(0);
        self.waited = 0;
    }

    pub(crate) fn act(&mut self, replica: &Replica, bot: &mut Bot) {
        if self.is_asking {
            return;
        }
        let Some(player) = replica.base() else {
            return;
        };
        let room = player.field("Lobby", "room");
        self.waited += 1;
        if room.is_nil() {
            self.is_asking = true;
            self.waited = 0;
            bot.call("QuickMatch", named([("capacity", 4.into())]));
        } else if self.waited > PATIENCE
            && room["battlefield"].is_nil()
            && room["members"][0]["player"] == player.id().into()
        {
            self.is_asking = true;
            bot.call("AddComputer", named([]));
        }
    }

    pub(crate) fn observe(&mut self, event: &Event, replica: &Replica, bot: &mut Bot) {
        match event {
            Event::Reply {
                part: Part::Base, ..
            } => self.is_asking = false,
            Event::Frame(Part::Base) => {
                let played = replica
                    .base()
                    .and_then(|player| player.field("Record", "played").as_u64())
                    .unwrap_or(0);
                let results = played.saturating_sub(std::mem::replace(&mut self.played, played));
                bot.score(
                    "matches_finished",
                    if self.has_first_seat { results } else { 0 },
                );
            }
            _ => {}
        }
    }
}

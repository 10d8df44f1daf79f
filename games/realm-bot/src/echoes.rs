//! Sends numbered calls by each route that mail can take, to detect lost, repeated or reordered
//! ones.

use cellmesh_client::{Event, Value, bots::Bot, named};

const WAYS: [&str; 5] = [
    "EchoBase",
    "EchoCell",
    "RelayFromBase",
    "RelayFromCell",
    "RelayByZone",
];

#[derive(Default)]
pub(crate) struct Echoes {
    sent: usize,
}

impl Echoes {
    /// Sends two calls in a row by one route, so that a reordering would show.
    pub(crate) fn act(&mut self, bot: &mut Bot) {
        self.sent += 1;
        if self.sent.is_multiple_of(2) {
            let way = self.sent / 2 % WAYS.len();
            for _ in 0..2 {
                let tag = named([
                    ("way", way.into()),
                    ("number", bot.number(way as u8).into()),
                ]);
                bot.call(WAYS[way], named([("tag", tag)]));
            }
        }
    }
}

pub(crate) fn observe(event: &Event, bot: &mut Bot) {
    let tag: &Value = match event {
        Event::Reply {
            outcome: Ok(tag), ..
        } => tag,
        Event::Call { name, args, .. } if name == "Echoed" => &args["tag"],
        _ => return,
    };
    if let Some((way, number)) = tag["way"].as_u64().zip(tag["number"].as_u64()) {
        bot.answered(way as u8, number);
    }
}

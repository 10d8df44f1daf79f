//! Scripts for a game that this program knows nothing of.

use cellmesh_proto::machine;
use cellmesh_replica::{NamedCall, Pilot};

use super::{Bot, Script};
use crate::{Client, Error, Event, Part, Replica, Value};

/// Plays by a game's own bot, or without one by the game's schema.
#[doc(hidden)]
pub fn piloted(own_bot: Option<Box<dyn machine::Bot>>) -> Box<dyn Script> {
    Box::new(Piloted(Pilot::new(own_bot, crate::seeded_rng().u64(..))))
}

struct Piloted(Pilot);

impl Script for Piloted {
    fn act(&mut self, replica: &Replica, bot: &mut Bot) {
        // The game may answer its calls in any order, so echoes show what the engine has kept to.
        bot.echo(replica);
        match self.0.act(replica) {
            Ok(calls) => {
                for NamedCall { name, args } in calls {
                    bot.call_unordered(name, args);
                }
            }
            Err(problem) => bot.complain(problem),
        }
    }

    fn idle(&mut self, replica: &Replica, bot: &mut Bot) {
        self.act(replica, bot);
    }

    fn observe(&mut self, event: &Event, _: &Replica, bot: &mut Bot) {
        if let Some(call) = self.0.observe(event)
            && let Event::Reply { outcome, .. } = event
        {
            match outcome {
                Ok(_) => bot.count("calls_accepted", 1),
                Err(refusal) if refusal.code == "internal_error" => bot.note_panic(call),
                Err(_) => bot.count("calls_refused", 1),
            }
        }
    }

    fn knows_the_game(&self) -> bool {
        false
    }

    fn note_sent(&mut self, part: Part, number: u64, name: &str, args: Value) {
        let name = name.to_owned();
        self.0.note_sent(part, number, NamedCall { name, args });
    }
}

/// Waits until the gate has named its game, and then plays the script that `choose` gives for it.
#[doc(hidden)]
pub fn by_game(choose: impl Fn(&str) -> Box<dyn Script> + Send + 'static) -> Box<dyn Script> {
    Box::new(ByGame {
        choose,
        chosen: None,
    })
}

struct ByGame<F> {
    choose: F,
    chosen: Option<Box<dyn Script>>,
}

impl<F: Fn(&str) -> Box<dyn Script> + Send> ByGame<F> {
    fn script(&mut self, replica: &Replica) -> Option<&mut Box<dyn Script>> {
        if self.chosen.is_none() {
            self.chosen = replica.game().map(&self.choose);
        }
        self.chosen.as_mut()
    }
}

impl<F: Fn(&str) -> Box<dyn Script> + Send> Script for ByGame<F> {
    fn act(&mut self, replica: &Replica, bot: &mut Bot) {
        if let Some(script) = self.script(replica) {
            script.act(replica, bot);
        }
    }

    fn idle(&mut self, replica: &Replica, bot: &mut Bot) {
        if let Some(script) = self.script(replica) {
            script.idle(replica, bot);
        }
    }

    fn observe(&mut self, event: &Event, replica: &Replica, bot: &mut Bot) {
        if let Some(script) = self.script(replica) {
            script.observe(event, replica, bot);
        }
    }

    fn draws(&self) -> bool {
        self.chosen.as_ref().is_some_and(|script| script.draws())
    }

    fn draw(&mut self, client: &mut Client, bot: &mut Bot) -> Result<(), Error> {
        self.chosen
            .as_mut()
            .map_or(Ok(()), |script| script.draw(client, bot))
    }

    fn knows_the_game(&self) -> bool {
        self.chosen
            .as_ref()
            .is_none_or(|script| script.knows_the_game())
    }

    fn note_sent(&mut self, part: Part, number: u64, name: &str, args: Value) {
        if let Some(script) = &mut self.chosen {
            script.note_sent(part, number, name, args);
        }
    }
}

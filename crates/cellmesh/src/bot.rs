//! A bot that plays your game, with the game's own types. `cellmesh bots` runs it against a server,
//! and `cellmesh rehearse` in a simulated world.
//!
//! ```
//! use cellmesh::{bot::{Bot, Client}, prelude::*};
//!
//! #[derive(Call)]
//! #[call(exposed)]
//! struct Wave {
//!     at: EntityId,
//! }
//!
//! #[derive(Default)]
//! struct Greeter;
//!
//! impl Bot for Greeter {
//!     fn act(&mut self, client: &mut Client) {
//!         if let Some(&at) = client.others::<Player>().first() {
//!             client.call(Wave { at });
//!         }
//!     }
//! }
//! # struct Player;
//! # impl Kind for Player {
//! #     const NAME: &str = "Player";
//! #     fn define(_: &mut Parts) {}
//! # }
//!
//! let game = Game::new::<Player>("park").bot::<Greeter>();
//! ```

use std::panic::{AssertUnwindSafe, catch_unwind};

use bytes::Bytes;
use cellmesh_proto::{
    bot::{self as wire, Actions, Turn},
    machine,
};
use prost::Message;

use crate::{
    Call, ClientCall, Component, EntityId, Kind, Refusal, Vec3,
    component::read_component,
    data::{self, Reader},
    shard::panic_message,
};

/// How one player plays. Each player has a value of its own.
pub trait Bot: Default + Send + 'static {
    /// Called ten times a second, from the login on.
    fn act(&mut self, client: &mut Client);
}

/// What a bot's client knows, and the calls that it makes.
#[derive(Debug)]
pub struct Client {
    turn: Turn,
    actions: Actions,
    random: fastrand::Rng,
}

impl Client {
    /// The entity that the bot has logged in as.
    pub fn account(&self) -> EntityId {
        EntityId(self.turn.account.unwrap_or_default())
    }

    /// The entity that the bot controls: its avatar, or else its account.
    pub fn entity(&self) -> EntityId {
        EntityId(self.turn.player.unwrap_or_default())
    }

    /// The name of the bot's space, or of that space's template.
    pub fn space(&self) -> Option<&str> {
        self.turn.space.as_deref()
    }

    /// Where an entity in view is.
    pub fn position(&self, entity: EntityId) -> Option<Vec3> {
        self.parts_of(entity).find_map(position_of)
    }

    /// The entities of a kind that are in view, nearest first, without the bot's own.
    pub fn others<K: Kind>(&self) -> Vec<EntityId> {
        let own = self.position(self.entity()).unwrap_or_default();
        let mut others = Vec::new();
        for part in self.turn.parts.iter().filter(|part| part.kind == K::NAME) {
            let id = EntityId(part.entity.unwrap_or_default());
            if let Some(position) = position_of(part).filter(|_| id != self.entity()) {
                others.push((position.distance(own), id));
            }
        }
        others.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        others.into_iter().map(|(_, id)| id).collect()
    }

    /// A component as the client sees it, if it sees any of its fields. The unseen fields have their
    /// defaults.
    pub fn get<C: Component>(&self, entity: EntityId) -> Option<C> {
        let fields = self
            .parts_of(entity)
            .find_map(|part| part.components.get(C::NAME))?;
        read_component(&mut Reader::new(fields)).ok()
    }

    /// A component of the entity that the bot controls, or else of its account.
    pub fn own<C: Component>(&self) -> Option<C> {
        self.get(self.entity()).or_else(|| self.get(self.account()))
    }

    /// Makes a call. Its outcome comes in a later turn's [`replies`](Self::replies).
    pub fn call<C: Call>(&mut self, call: C) {
        self.actions.calls.push(wire::Call {
            name: C::NAME.to_owned(),
            args: data::encode(&call),
        });
    }

    /// Makes one call by the schema in this turn, as the bots of a game that has none do.
    pub fn improvise(&mut self) {
        self.actions.improvises = true;
    }

    /// The outcomes of the calls of one type that have come since the last turn.
    pub fn replies<C: Call>(&self) -> Vec<Result<C::Reply, Refusal>> {
        let replies = self
            .turn
            .replies
            .iter()
            .filter(|reply| reply.call == C::NAME);
        let outcome = |reply: &wire::Reply| match reply.refusal.clone() {
            Some(refusal) => Some(Err(Refusal::from_wire(refusal))),
            None => data::decode(&reply.value).ok().map(Ok),
        };
        replies.filter_map(outcome).collect()
    }

    /// The server's calls of one type that have come since the last turn.
    pub fn received<C: ClientCall>(&self) -> Vec<C> {
        let calls = self
            .turn
            .received
            .iter()
            .filter(|call| call.name == C::NAME);
        calls
            .filter_map(|call| data::decode(&call.args).ok())
            .collect()
    }

    /// A random number in `0.0..1.0`. A rehearsal's seed decides it.
    pub fn random(&mut self) -> f32 {
        self.random.f32()
    }

    /// One of some items, at random.
    pub fn choose<T>(&mut self, items: Vec<T>) -> Option<T> {
        self.random.choice(items)
    }

    fn parts_of(&self, entity: EntityId) -> impl Iterator<Item = &wire::Part> {
        let parts = self.turn.parts.iter();
        parts.filter(move |part| part.entity == Some(entity.0))
    }
}

fn position_of(part: &wire::Part) -> Option<Vec3> {
    part.position.map(|at| Vec3::new(at.x, at.y, at.z))
}

/// Makes a game's bot from a seed.
pub(crate) type NewBot = fn(u64) -> Box<dyn machine::Bot>;

pub(crate) fn start<B: Bot>(seed: u64) -> Box<dyn machine::Bot> {
    let client = Client {
        turn: Turn::default(),
        actions: Actions::default(),
        random: fastrand::Rng::with_seed(seed),
    };
    Box::new(Playing {
        bot: B::default(),
        client,
    })
}

struct Playing<B> {
    bot: B,
    client: Client,
}

impl<B: Bot> machine::Bot for Playing<B> {
    fn act(&mut self, turn: Bytes) -> Result<Bytes, String> {
        let Self { bot, client } = self;
        client.turn = Turn::decode(turn).map_err(|error| error.to_string())?;
        let acted = catch_unwind(AssertUnwindSafe(|| bot.act(client)));
        let actions = std::mem::take(&mut client.actions);
        acted.map_err(|panic| format!("the bot has panicked: {}", panic_message(&*panic)))?;
        Ok(actions.encode_to_vec().into())
    }
}

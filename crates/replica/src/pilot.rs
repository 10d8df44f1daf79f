//! What decides a bot's calls: the game's own bot if it has one, and else the schema. `cellmesh bots`
//! and a rehearsal each run pilots on clients of their own.

use std::collections::BTreeMap;

use cellmesh_proto::{
    bot::{self, Actions, Turn},
    machine::Bot,
    shard::{Id, Point},
};
use prost::Message;

use crate::{
    Entity, EntityId, Event, Part, Replica, Value, decode, encode, improviser::Improviser,
};

/// With so many calls unanswered, a bot waits.
const UNANSWERED_MAX: usize = 256;
/// So many of the server's calls wait for a bot's next turn. Further ones are dropped.
const RECEIVED_MAX: usize = 1024;

/// A call by its name.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct NamedCall {
    pub name: String,
    pub args: Value,
}

/// One bot's decisions.
pub struct Pilot {
    own_bot: Option<Box<dyn Bot>>,
    improviser: Improviser,
    unanswered: BTreeMap<(Part, u64), NamedCall>,
    /// What has come since the own bot's last turn.
    news: Turn,
}

impl Pilot {
    /// `seed` decides the calls that go by the schema.
    pub fn new(own_bot: Option<Box<dyn Bot>>, seed: u64) -> Self {
        Self {
            own_bot,
            improviser: Improviser::new(seed),
            unanswered: BTreeMap::new(),
            news: Turn::default(),
        }
    }

    /// The calls to make now. An error says what the game's own bot has done wrong.
    pub fn act(&mut self, replica: &Replica) -> Result<Vec<NamedCall>, String> {
        if self.unanswered.len() >= UNANSWERED_MAX || replica.base().is_none() {
            return Ok(Vec::new());
        }
        let mut actions = Actions {
            improvises: true,
            ..Actions::default()
        };
        if let Some(bot) = &mut self.own_bot {
            let turn = with_view(std::mem::take(&mut self.news), replica);
            let acted = bot.act(turn.encode_to_vec().into())?;
            actions = Actions::decode(acted).map_err(|error| error.to_string())?;
        }

        let mut calls = Vec::new();
        for bot::Call { name, args } in actions.calls {
            if replica.part_for(&name).is_none() {
                return Err(format!(
                    "the bot calls `{name}`, which nothing that it controls exposes"
                ));
            }
            let args = decode(&args).map_err(|error| error.to_string())?;
            calls.push(NamedCall { name, args });
        }
        if actions.improvises
            && let Some((name, args)) = self.improviser.next_call(replica)
        {
            calls.push(NamedCall { name, args });
        }
        Ok(calls)
    }

    /// Notes the number that one of its calls has been sent with.
    pub fn note_sent(&mut self, part: Part, number: u64, call: NamedCall) {
        self.unanswered.insert((part, number), call);
    }

    /// Takes an event. If that answers one of its calls, returns the call.
    pub fn observe(&mut self, event: &Event) -> Option<NamedCall> {
        let keeps_news = self.own_bot.is_some();
        match event {
            Event::Call { name, args } => {
                self.improviser.hear(args);
                if keeps_news && self.news.received.len() < RECEIVED_MAX {
                    self.news.received.push(bot::Call {
                        name: name.clone(),
                        args: encode(args).into(),
                    });
                }
                None
            }
            Event::Reply {
                part,
                number,
                outcome,
            } => {
                let call = self.unanswered.remove(&(*part, *number))?;
                let value = outcome.as_ref().unwrap_or(&Value::Nil);
                self.improviser.hear(value);
                if keeps_news {
                    self.news.replies.push(bot::Reply {
                        call: call.name.clone(),
                        value: encode(value).into(),
                        refusal: outcome.clone().err(),
                    });
                }
                Some(call)
            }
            _ => None,
        }
    }

    /// Stops waiting for the calls that have no reply yet, and returns them.
    pub fn take_unanswered(&mut self) -> impl Iterator<Item = NamedCall> + use<> {
        std::mem::take(&mut self.unanswered).into_values()
    }
}

fn with_view(news: Turn, replica: &Replica) -> Turn {
    let bases = replica.account().into_iter().chain(replica.base());
    let bases = bases.chain(replica.watched()).map(|it| part(it, None));
    let in_view = replica.entities().map(|entity| {
        let [x, y, z] = entity.position();
        part(entity, Some(Point { x, y, z }))
    });
    Turn {
        account: replica.account().map(|entity| id(entity.id())),
        player: replica.base().map(|entity| id(entity.id())),
        space: replica.space().map(str::to_owned),
        parts: bases.chain(in_view).collect(),
        ..news
    }
}

fn id(entity: EntityId) -> Id {
    Id::from_bytes(entity.0)
}

fn part(entity: &Entity, position: Option<Point>) -> bot::Part {
    let mut components = BTreeMap::<&str, Vec<(Value, Value)>>::new();
    for (component, name, value) in entity.fields() {
        let fields = components.entry(component).or_default();
        fields.push((name.into(), value.clone()));
    }
    let encoded = |(name, fields): (&str, _)| (name.to_owned(), encode(&Value::Map(fields)).into());
    bot::Part {
        entity: Some(id(entity.id())),
        kind: entity.kind().to_owned(),
        position,
        components: components.into_iter().map(encoded).collect(),
    }
}

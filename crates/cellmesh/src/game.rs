//! Describing a game.

use std::time::Duration;

use cellmesh_proto::client::Shape;

use crate::{
    Census, Data, Kind, LiveTables, Refusal, Space, System, Tables,
    bot::{self, Bot, NewBot},
    census::Invariant,
    component::{Fields, Single},
    data,
    function::SharedSpec,
    kind::KindSpec,
};

/// A whole game: its kinds of entity and its spaces. The server checks it when it starts.
#[derive(Debug)]
#[must_use]
pub struct Game {
    pub(crate) name: String,
    /// The account's kind comes first.
    pub(crate) kinds: Vec<KindSpec>,
    pub(crate) spaces: Vec<Space>,
    pub(crate) presets: Vec<Preset>,
    pub(crate) orders: Vec<Vec<System>>,
    pub(crate) tables: Tables,
    pub(crate) reconnect_window: Duration,
    pub(crate) sleep_after: Duration,
    pub(crate) base_tick: Duration,
    pub(crate) gift: Option<GiftSpec>,
    pub(crate) bot: Option<NewBot>,
    pub(crate) invariants: Vec<Invariant>,
}

impl Game {
    /// A game in which each client logs in as an entity of the kind `Account`, made at its first
    /// login.
    ///
    /// That entity can enter the world itself, or hand its client to an avatar. A database keeps
    /// the name of its game and refuses any other.
    pub fn new<Account: Kind>(name: impl Into<String>) -> Self {
        let game = Self {
            name: name.into(),
            kinds: Vec::new(),
            spaces: Vec::new(),
            presets: Vec::new(),
            orders: Vec::new(),
            tables: Tables::default(),
            reconnect_window: Duration::from_secs(60),
            sleep_after: Duration::from_secs(60),
            base_tick: Duration::from_secs(1),
            gift: None,
            bot: None,
            invariants: Vec::new(),
        };
        game.kind::<Account>()
    }

    /// Adds a kind, and the kinds that it [uses](crate::Parts::uses).
    pub fn kind<K: Kind>(mut self) -> Self {
        self.add(KindSpec::of::<K>);
        self
    }

    /// Adds a space, which exists from the first start on.
    pub fn space(mut self, space: Space) -> Self {
        self.add(space.kind);
        self.spaces.push(space);
        self
    }

    /// Adds a template, from which the game [opens](crate::Ctx::open_space) any number of spaces
    /// while it runs.
    pub fn template(self, space: Space) -> Self {
        self.space(Space {
            is_template: true,
            ..space
        })
    }

    /// Gives a `#[resource]` its first value in every shard, in place of its default.
    pub fn resource<T: Data + Default>(mut self, value: T) -> Self {
        self.presets.push(Preset::new(value));
        self
    }

    /// Gives the game its designers' tables.
    pub fn tables(self, tables: Tables) -> Self {
        Self { tables, ..self }
    }

    /// Says what a gift code pays. `cellmesh ctl gifts create` checks a batch's reward against it.
    pub fn gifts<Reward: Data>(self) -> Self {
        self.checked_gifts::<Reward>(|_, _| Ok(()))
    }

    /// As [`gifts`](Self::gifts), with a check of the game's own, such as that each item exists. A
    /// batch whose reward fails the check is not created.
    pub fn checked_gifts<Reward: Data>(
        self,
        check: fn(&Reward, &LiveTables<'_>) -> Result<(), Refusal>,
    ) -> Self {
        let check = move |reward: &[u8], tables: &LiveTables<'_>| {
            let reward = data::decode(reward).map_err(|error| error.to_string())?;
            check(&reward, tables).map_err(|refusal| refusal.reason().to_owned())
        };
        Self {
            gift: Some(GiftSpec {
                shape: data::shape_of::<Reward>(),
                check: Box::new(check),
            }),
            ..self
        }
    }

    /// Gives the game a [bot](crate::bot) of its own, in place of those that go by its schema.
    pub fn bot<B: Bot>(self) -> Self {
        Self {
            bot: Some(bot::start::<B>),
            ..self
        }
    }

    /// States something that must hold whenever no call is under way, such as "all gold adds up".
    /// `check` says what it has found if that does not hold. Only a rehearsal or a test runs it.
    pub fn invariant(
        mut self,
        name: &'static str,
        check: fn(&Census) -> Result<(), String>,
    ) -> Self {
        self.invariants.push(Invariant { name, check });
        self
    }

    /// Says that these systems run in this order, although no one kind has them all.
    pub fn order(mut self, systems: &[fn() -> System]) -> Self {
        self.orders
            .push(systems.iter().map(|system| system()).collect());
        self
    }

    /// How long a player whose connection is gone stays in the game. The default is 60 s.
    pub fn reconnect_window(self, reconnect_window: Duration) -> Self {
        Self {
            reconnect_window,
            ..self
        }
    }

    /// How long an idle base part stays awake after the last call from another entity. The default
    /// is 60 s.
    pub fn sleep_after(self, sleep_after: Duration) -> Self {
        Self {
            sleep_after,
            ..self
        }
    }

    /// The time from one run of the base parts' systems to the next: 10 ms at least. The default is
    /// 1 s.
    pub fn base_tick(self, base_tick: Duration) -> Self {
        Self { base_tick, ..self }
    }

    fn add(&mut self, kind: fn() -> KindSpec) {
        let kind = kind();
        if self.kinds.iter().all(|known| known.type_id != kind.type_id) {
            let uses = kind.parts.uses.clone();
            self.kinds.push(kind);
            for used in uses {
                self.add(used);
            }
        }
    }
}

/// What a gift code pays.
pub(crate) struct GiftSpec {
    pub(crate) shape: Shape,
    pub(crate) check: Box<GiftCheck>,
}

/// Takes an encoded reward, and says what is wrong with it.
type GiftCheck = dyn Fn(&[u8], &LiveTables<'_>) -> Result<(), String> + Send + Sync;

impl std::fmt::Debug for GiftSpec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.shape.name)
    }
}

/// A resource's first value.
pub(crate) struct Preset {
    pub(crate) spec: SharedSpec,
    pub(crate) value: Box<dyn Fields>,
}

impl Preset {
    pub(crate) fn new<T: Data + Default>(value: T) -> Self {
        Self {
            spec: SharedSpec::of::<T>(None),
            value: Box::new(Single(value)),
        }
    }
}

impl std::fmt::Debug for Preset {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.spec.type_name)
    }
}

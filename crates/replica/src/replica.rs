//! The series of frames that a client gets, and the calls that it has under way.
//!
//! Each part (the account, the avatar, the cell part and each watched entity) has its own `Series`.
//!
//! | Message | Effect |
//! |---|---|
//! | `Welcome` | Renews the resume token. After a resume, hides the watched entities |
//! | `Control` | Drops the avatar's and the cell part's series, and refuses their open calls |
//! | `Frame` with `reset` | Drops the entities of one series, and then applies the frame |
//! | Any other `Frame` | Updates one series |
//!
//! Invariants:
//!
//! - No frame precedes the first `Welcome`, and between resets a space's ticks rise: by one,
//!   unless the `Welcome` lets the server skip some.
//! - Short id 0 of a series is the entity that its frames are from.
//! - A call is kept until a frame shows that it has run, so that a resume can send it again.
//! - A numbered event is reported once, even if a resume repeats it.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use cellmesh_proto::{
    CAN_SKIP_TICKS,
    client::{
        Ack, Call, Control, Enter, Frame, InputAck, Kind, Ping, Resume, Shape, Space, TickFraction,
        Welcome, event, reply, server_message,
    },
    movement,
};

use crate::{Broken, Change, Entity, EntityId, Part, Refusal, Value, broken, decode, encode};

/// How many calls to one part are remembered as given up, so that their late replies can be
/// dropped.
const GIVEN_UP_MAX: usize = 4096;

/// Something that a message from the server has brought.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Event {
    /// The client has been handed to this entity. All that the cell and avatar parts had shown is
    /// gone.
    Control(EntityId),
    /// The entity in control has been seen for the first time, and takes calls: after the login,
    /// and each `Control`.
    Ready(EntityId),
    /// The client is back on a new connection. Each part starts afresh, and each watched entity
    /// leaves until its next frame.
    Resumed,
    /// The part has started afresh, and all that it had shown is gone.
    Reset(Part),
    /// Another version of the game has taken the part over. The part's `Reset` comes next, and
    /// nothing was lost.
    Upgraded(Part),
    /// An entity has come into view, or is watched from now on.
    Entered(EntityId),
    /// An entity has left the view, or is no longer watched. Every `Entered` has a matching `Left`.
    /// If a `Reset` or a `Control` is the cause, the `Left` events come just before it.
    Left(EntityId),
    Changed(Change),
    #[non_exhaustive]
    Reply {
        part: Part,
        number: u64,
        outcome: Result<Value, Refusal>,
    },
    #[non_exhaustive]
    Call {
        name: String,
        args: Value,
    },
    /// An operator's announcement to all players.
    Notice(String),
    /// The last event of each frame.
    Frame(Part),
}

/// The entities that a client sees.
#[derive(Debug, Default)]
pub struct Replica {
    can_skip_ticks: bool,
    game: Option<String>,
    logged_in_as: Option<EntityId>,
    account: Series,
    /// Present while the client controls an entity other than the one that logged in.
    avatar: Option<Series>,
    cell: Series,
    watched: BTreeMap<EntityId, Series>,
    /// The next resume's message. Its attempt number is raised just before each use.
    resume: Resume,
    /// The `Welcome` of the last attempt has come.
    is_welcomed: bool,
    space: Option<Space>,
    tick: u64,
    input_ack: Option<InputAck>,
    /// As in [`Call`].
    drawn_tick: u64,
}

/// The state built from one part's frames, and the calls under way to that part.
#[derive(Debug, Default)]
struct Series {
    kinds: Vec<Arc<Kind>>,
    /// By short id.
    entities: BTreeMap<u32, Entity>,
    /// The number of the last call that was made.
    calls: u64,
    unanswered: BTreeSet<u64>,
    given_up: BTreeSet<u64>,
    /// The calls that the part is not known to have run.
    unconfirmed: VecDeque<Call>,
    /// The number of the next event to arrive, or 0 if events are not numbered.
    next_event: u64,
    /// The highest event number seen, so that repeats after a resume are skipped.
    last_event: u64,
}

impl Replica {
    /// The game's name, once the first frame has come.
    pub fn game(&self) -> Option<&str> {
        self.game.as_deref()
    }

    /// The base part of the entity that logged in.
    pub fn account(&self) -> Option<&Entity> {
        self.account.own()
    }

    /// The base part of the entity in control: the avatar, or else the account.
    pub fn base(&self) -> Option<&Entity> {
        self.avatar.as_ref().unwrap_or(&self.account).own()
    }

    /// The cell part of the entity in control, while it is in a space.
    pub fn me(&self) -> Option<&Entity> {
        self.cell.own()
    }

    /// Everything in view, with the player and the space's own entity.
    pub fn entities(&self) -> impl Iterator<Item = &Entity> + Clone {
        self.cell.entities.values()
    }

    /// An entity, if it is in view.
    pub fn entity(&self, id: EntityId) -> Option<&Entity> {
        self.entities().find(|entity| entity.id == id)
    }

    /// The base parts that the client watches.
    pub fn watched(&self) -> impl Iterator<Item = &Entity> {
        self.watched.values().filter_map(Series::own)
    }

    /// The name of the player's space, or of its template.
    pub fn space(&self) -> Option<&str> {
        self.space.as_ref().map(|space| space.name.as_str())
    }

    /// The own entity of the player's space.
    pub fn space_entity(&self) -> Option<EntityId> {
        EntityId::read(&self.space.as_ref()?.entity).ok()
    }

    /// How many ticks a second the player's space runs.
    pub fn tick_hz(&self) -> Option<u32> {
        self.space.as_ref().map(|space| space.tick_hz)
    }

    /// The cell's tick, as of its last frame.
    pub fn tick(&self) -> u64 {
        self.tick
    }

    /// What the last frame has said of the player's inputs, if its cell part takes any.
    #[doc(hidden)]
    pub fn input_ack(&self) -> Option<InputAck> {
        self.input_ack
    }

    /// Whether the player's space goes by the tick that a client has drawn.
    #[doc(hidden)]
    pub fn rewinds(&self) -> bool {
        self.space.as_ref().is_some_and(|space| space.rewinds)
    }

    /// Sets the tick that the next calls to the cell part claim to have drawn.
    #[doc(hidden)]
    pub fn set_drawn_tick(&mut self, tick: f64) {
        self.drawn_tick = (tick * f64::from(TickFraction::Steps as i32)).round() as u64;
    }

    /// The part that handles the named call: a part of the entity in control, or else the account's
    /// base part.
    #[doc(hidden)]
    pub fn part_for(&self, call: &str) -> Option<Part> {
        let part_in = |entity: Option<&Entity>| {
            Some(entity?.kind.calls.iter().find(|it| it.name == call)?.part())
        };
        match part_in(self.base().or(self.me())) {
            Some(Part::Base) if self.avatar.is_some() => Some(Part::Avatar),
            part => part.or_else(|| part_in(self.account()).filter(|part| *part == Part::Base)),
        }
    }

    /// The base part in control, or its cell part if that is wanted and in a space. `None` until the
    /// client can make calls.
    #[doc(hidden)]
    pub fn part_for_echo(&self, prefers_cell: bool) -> Option<Part> {
        self.base()?;
        Some(match (&self.avatar, self.me()) {
            (_, Some(_)) if prefers_cell => Part::Cell,
            (Some(_), _) => Part::Avatar,
            (None, _) => Part::Base,
        })
    }

    /// The type of the arguments of a call to the part that [`part_for`](Self::part_for) gives.
    #[doc(hidden)]
    pub fn arguments_of(&self, call: &str) -> Option<&Shape> {
        let takers = self.base().or(self.me()).into_iter().chain(self.account());
        takers
            .flat_map(|entity| &entity.kind.calls)
            .find(|it| it.name == call)?
            .args
            .as_ref()
    }

    /// Stops waiting for a call's reply, and returns a timeout in its place. `None` if the call is
    /// not waiting for one. A later reply is dropped.
    #[doc(hidden)]
    pub fn give_up(&mut self, part: Part, number: u64) -> Option<Event> {
        let series = self.series_for_calls(part);
        if !series.unanswered.remove(&number) {
            return None;
        }
        series.given_up.insert(number);
        if series.given_up.len() > GIVEN_UP_MAX {
            series.given_up.pop_first();
        }
        let refusal = Refusal::new(
            "timeout",
            "No answer came in time. The call may have run, or may yet.",
        );
        Some(Event::Reply {
            part,
            number,
            outcome: Err(refusal),
        })
    }

    fn series_for_calls(&mut self, part: Part) -> &mut Series {
        match (part, &mut self.avatar) {
            (Part::Cell, _) => &mut self.cell,
            (Part::Avatar, Some(avatar)) => avatar,
            _ => &mut self.account,
        }
    }

    /// Numbers a call, which the caller must then send. If the game answers, one [`Event::Reply`]
    /// will have the call's part and number.
    #[doc(hidden)]
    pub fn call(&mut self, part: Part, name: &str, args: &Value, wants_reply: bool) -> Call {
        let turn = self.turn();
        let has_claim = part == Part::Cell && self.rewinds();
        let drawn_tick = if has_claim { self.drawn_tick } else { 0 };
        let series = self.series_for_calls(part);
        series.calls += 1;
        if wants_reply {
            series.unanswered.insert(series.calls);
        }
        let number = series.calls;
        let name = name.to_owned();
        let args = encode(args).into();
        let call = Call {
            part: part.into(),
            number,
            name,
            args,
            wants_reply,
            turn,
            drawn_tick,
        };
        series.unconfirmed.push_back(call.clone());
        call
    }

    /// The calls to send again after the `Welcome` of a resume.
    #[doc(hidden)]
    pub fn unconfirmed(&self) -> impl Iterator<Item = &Call> {
        self.controlled()
            .flat_map(|(_, series)| &series.unconfirmed)
    }

    /// How many calls are not known to have run.
    #[doc(hidden)]
    pub fn unconfirmed_count(&self) -> usize {
        self.controlled()
            .map(|(_, series)| series.unconfirmed.len())
            .sum()
    }

    /// A ping that acknowledges all events so far.
    #[doc(hidden)]
    pub fn ping(&self) -> Ping {
        let own = self
            .controlled()
            .map(|(part, series)| (part, Vec::new(), series));
        let watched = self
            .watched
            .iter()
            .map(|(entity, series)| (Part::Watched, entity.0.to_vec(), series));
        let acks = own.chain(watched.filter(|(.., series)| series.own().is_some()));
        let acks = acks.map(|(part, entity, series)| Ack {
            part: part.into(),
            entity: entity.into(),
            event: series.last_event,
        });
        Ping {
            nonce: 0,
            acks: acks.filter(|ack| ack.event > 0).collect(),
            turn: self.turn(),
            welcomed: self.is_welcomed,
        }
    }

    /// Whether the `Welcome` of the last attempt to connect has come.
    #[doc(hidden)]
    pub fn is_welcomed(&self) -> bool {
        self.is_welcomed
    }

    /// Whether the gate has given the client a resume token.
    #[doc(hidden)]
    pub fn can_resume(&self) -> bool {
        !self.resume.token.is_empty()
    }

    /// The `Resume` for the `Hello` of the next attempt. `None` if this session cannot be resumed.
    #[doc(hidden)]
    pub fn resume(&mut self) -> Option<Resume> {
        self.resume.attempt += 1;
        self.is_welcomed = false;
        self.can_resume().then(|| self.resume.clone())
    }

    fn can_follow(&self, tick: u64) -> bool {
        if !self.can_skip_ticks {
            tick == self.tick.wrapping_add(1)
        } else {
            tick > self.tick
        }
    }

    /// The turn of the last `Control`. Calls to the cell part are numbered afresh in each.
    #[doc(hidden)]
    pub fn turn(&self) -> u32 {
        self.resume
            .control
            .as_ref()
            .map_or(0, |control| control.turn)
    }

    fn controlled(&self) -> impl Iterator<Item = (Part, &Series)> {
        let avatar = self.avatar.as_ref().map(|series| (Part::Avatar, series));
        [(Part::Base, &self.account), (Part::Cell, &self.cell)]
            .into_iter()
            .chain(avatar)
    }

    /// Applies a message from the server. `Pong`, `Queued` and `Close` concern only the connection,
    /// and change nothing.
    #[doc(hidden)]
    pub fn apply(&mut self, message: server_message::Body) -> Result<Vec<Event>, Broken> {
        use server_message::Body;
        match message {
            Body::Welcome(welcome) => self.take_welcome(&welcome),
            Body::Control(control) => self.change_control(&control),
            Body::Frame(_) if self.logged_in_as.is_none() => {
                Err(broken("a frame has come before the Welcome"))
            }
            Body::Frame(frame) if frame.part() == Part::Unspecified => Ok(Vec::new()),
            Body::Frame(frame) => {
                let player = |replica: &Self| replica.base().or(replica.me()).map(Entity::id);
                let was_ready = player(self).is_some();
                let mut events = self.apply_frame(frame)?;
                if !was_ready && let Some(id) = player(self) {
                    events.insert(0, Event::Ready(id));
                }
                Ok(events)
            }
            Body::Notice(notice) => Ok(vec![Event::Notice(notice.text)]),
            Body::Pong(_) | Body::Queued(_) | Body::Close(_) => Ok(Vec::new()),
        }
    }

    fn take_welcome(&mut self, welcome: &Welcome) -> Result<Vec<Event>, Broken> {
        self.can_skip_ticks = welcome.capabilities & CAN_SKIP_TICKS != 0;
        self.resume.token = welcome.resume_token.clone();
        self.is_welcomed = true;
        let resumed = self
            .logged_in_as
            .replace(EntityId::read(&welcome.entity)?)
            .map(|_| Event::Resumed);

        // A watch may have ended while the client was away, so hide every watched entity. A live
        // watch shows its entity again, and keeps its series so that event numbers continue.
        let left = self
            .watched
            .values_mut()
            .filter_map(|series| series.entities.remove(&0));
        Ok(resumed
            .into_iter()
            .chain(left.map(|entity| Event::Left(entity.id)))
            .collect())
    }

    fn change_control(&mut self, control: &Control) -> Result<Vec<Event>, Broken> {
        let entity = EntityId::read(&control.entity)?;
        let avatar = std::mem::replace(
            &mut self.avatar,
            (Some(entity) != self.logged_in_as).then(Series::default),
        );
        let old = [
            (Part::Avatar, avatar.unwrap_or_default()),
            (Part::Cell, std::mem::take(&mut self.cell)),
        ];
        let left = Vec::from_iter(
            old[1]
                .1
                .entities
                .values()
                .map(|entity| Event::Left(entity.id)),
        );

        self.resume.control = Some(control.clone());
        self.space = None;
        self.input_ack = None;

        let refusal = Refusal::new(
            "not_in_control",
            "The client has been handed to another entity.",
        );
        let unanswered = old.into_iter().flat_map(|(part, mut series)| {
            // The gate drops a call from before the handover, even one that wants no reply.
            series.unanswered.extend(
                series
                    .unconfirmed
                    .iter()
                    .filter(|it| !it.wants_reply)
                    .map(|it| it.number),
            );
            series.unanswered.into_iter().map(move |it| (part, it))
        });
        let refusals = unanswered.map(|(part, number)| Event::Reply {
            part,
            number,
            outcome: Err(refusal.clone()),
        });
        Ok(refusals
            .chain(left)
            .chain([Event::Control(entity)])
            .collect())
    }

    fn apply_frame(&mut self, frame: Frame) -> Result<Vec<Event>, Broken> {
        if let Some(schema) = &frame.schema {
            self.game = Some(schema.game.clone());
        }
        let part = frame.part();
        let watched = (part == Part::Watched)
            .then(|| EntityId::read(&frame.entity))
            .transpose()?;

        if part == Part::Cell {
            if frame.reset {
                self.space = frame.space.clone();
            } else if self.space.is_some() && !self.can_follow(frame.tick) {
                return Err(Broken(format!(
                    "tick {} follows tick {}",
                    frame.tick, self.tick
                )));
            }
            self.tick = frame.tick;
            self.input_ack = frame.input_ack;
        }

        let series = match (part, watched) {
            (_, Some(entity)) => self.watched.entry(entity).or_default(),
            (Part::Avatar, _) => self
                .avatar
                .as_mut()
                .ok_or_else(|| broken("a frame is from no avatar"))?,
            (Part::Cell, _) => &mut self.cell,
            _ => &mut self.account,
        };
        let events = series.apply(
            frame,
            self.space.as_ref().map_or(0.0, |space| space.precision),
        );
        self.watched
            .retain(|entity, series| Some(*entity) != watched || series.own().is_some());
        events
    }
}

impl Series {
    fn own(&self) -> Option<&Entity> {
        self.entities.get(&0)
    }

    fn apply(&mut self, frame: Frame, precision: f32) -> Result<Vec<Event>, Broken> {
        let part = frame.part();
        let mut events = Vec::new();
        if frame.reset {
            let gone = std::mem::take(&mut self.entities).into_values();
            if matches!(part, Part::Cell | Part::Watched) {
                events.extend(gone.map(|gone| Event::Left(gone.id)));
            }
            self.next_event = frame.first_event;
            if frame.upgraded {
                events.push(Event::Upgraded(part));
            }
            events.push(Event::Reset(part));
        }
        if let Some(schema) = frame.schema {
            self.kinds = schema.kinds.into_iter().map(Arc::new).collect();
        }

        let unknown = || broken("a short id is not in view");
        for short_id in frame.leaves {
            events.push(Event::Left(
                self.entities.remove(&short_id).ok_or_else(unknown)?.id,
            ));
        }
        for enter in frame.enters {
            let id = self.enter(enter, precision)?;
            if matches!(part, Part::Cell | Part::Watched) {
                events.push(Event::Entered(id));
            }
        }

        for step in
            movement::unpack(&frame.moves).ok_or_else(|| broken("movement cannot be read"))?
        {
            step.apply(
                &mut self
                    .entities
                    .get_mut(&step.short_id)
                    .ok_or_else(unknown)?
                    .pose,
            );
        }

        for update in frame.updates {
            let entity = self
                .entities
                .get_mut(&update.short_id)
                .ok_or_else(unknown)?;
            entity.edit(&update.edits, |change| events.push(Event::Changed(change)))?;
        }

        while self
            .unconfirmed
            .pop_front_if(|call| call.number <= frame.last_call)
            .is_some()
        {}

        for event in frame.events {
            if self.count_event()
                && let Some(body) = event.body
            {
                if matches!(&body, event::Body::Reply(reply) if self.given_up.contains(&reply.number))
                {
                    continue;
                }
                events.push(self.read_event(part, body)?);
            }
        }

        events.push(Event::Frame(part));
        Ok(events)
    }

    /// Counts the next event, and returns whether it is new. In a session that cannot resume,
    /// events have no numbers and are always new.
    fn count_event(&mut self) -> bool {
        let number = self.next_event;
        if number == 0 {
            return true;
        }
        self.next_event = number.saturating_add(1);
        let is_new = number > self.last_event;
        self.last_event = self.last_event.max(number);
        is_new
    }

    fn enter(&mut self, enter: Enter, precision: f32) -> Result<EntityId, Broken> {
        let id = EntityId::read(&enter.entity)?;
        let kind = self
            .kinds
            .get(enter.kind as usize)
            .ok_or_else(|| broken("a kind is not in the schema"))?;
        let pose = enter.pose.unwrap_or_default();
        let fields = vec![None; kind.fields.len()];
        let mut entity = Entity {
            id,
            kind: Arc::clone(kind),
            pose,
            precision,
            fields,
        };
        entity.edit(&enter.edits, drop)?;
        self.entities
            .insert(enter.short_id, entity)
            .map_or(Ok(id), |_| Err(broken("a short id is given twice")))
    }

    fn read_event(&mut self, part: Part, body: event::Body) -> Result<Event, Broken> {
        Ok(match body {
            event::Body::Call(call) => Event::Call {
                args: decode(&call.args)?,
                name: call.name,
            },
            event::Body::Reply(reply) => {
                self.unanswered.remove(&reply.number);
                let outcome = match reply
                    .outcome
                    .ok_or_else(|| broken("a reply has no outcome"))?
                {
                    reply::Outcome::Value(value) => Ok(decode(&value)?),
                    reply::Outcome::Refusal(refusal) => Err(refusal),
                };
                Event::Reply {
                    part,
                    number: reply.number,
                    outcome,
                }
            }
        })
    }
}

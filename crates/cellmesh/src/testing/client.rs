//! A simulated client, combined with the gate that serves it.

use std::{collections::BTreeMap, marker::PhantomData, time::Duration};

use cellmesh_proto::{
    CAN_RESUME, CAN_SKIP_TICKS, Destination, Micros, SECOND,
    client::{Resume, ServerMessage, Welcome, server_message},
    shard::{Id, Login, Mail, MailBatch},
};
use cellmesh_replica::{self as replica, Close, Event, Part, Playback, Replica, Value};
use cellmesh_session::{Session, refuse_frame};
use prost::Message;

use super::line::Line;
use crate::{
    Call, ClientCall, Component, EntityId, Refusal, SpaceId, Vec3, component::read_component, data,
    data::Reader,
};

/// One connection to a [`World`](super::World). Index the world with this id to get the [`Client`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClientId(pub(super) usize);

/// A handle to a call that a client has sent, used to look up the [reply](Client::reply).
#[derive(Debug)]
pub struct Ticket<C> {
    part: Part,
    number: u64,
    /// How many events the client had when the call was sent. The search for the reply starts
    /// there.
    after: usize,
    call: PhantomData<C>,
}

/// A simulated client, with everything that the server has sent it.
pub struct Client {
    account: EntityId,
    login: Login,
    base_shards: u32,
    id: Id,
    /// What it asks for when it next connects.
    pub(super) capabilities: u64,
    pub(super) session: Session<()>,
    pub(super) line: Line,
    replica: Replica,
    playback: Playback,
    pub(super) held_input: Option<HeldInput>,
    events: Vec<Event>,
    wire: Vec<u8>,
    /// Set once the socket has closed. The game is told of the disconnect, and whether it was a
    /// logout, after it has received the client's last calls.
    pub(super) goodbye: Option<Goodbye>,
    /// Whether the client's gate is frozen, and so neither sends nor receives.
    pub(super) stalled: bool,
}

/// An input that a client sends for each tick.
pub(super) struct HeldInput {
    pub(super) name: &'static str,
    pub(super) args: Value,
    pub(super) due_at: Micros,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Goodbye {
    Due { logout: bool },
    Said,
}

impl Client {
    /// The entity that the client logged in as.
    pub fn account(&self) -> EntityId {
        self.account
    }

    /// The entity that the client controls: its avatar, or else its account.
    pub fn entity(&self) -> EntityId {
        self.replica
            .base()
            .or(self.replica.me())
            .map_or(self.account, |entity| entity.id().into())
    }

    /// The space that the client is in.
    pub fn space(&self) -> Option<SpaceId> {
        self.replica
            .space_entity()
            .map(|entity| SpaceId(EntityId::from(entity).0))
    }

    /// Whether the client has an entity in view, watches it or controls it.
    pub fn sees(&self, entity: EntityId) -> bool {
        self.parts(entity).next().is_some()
    }

    /// Where the client sees an entity, to the space's precision.
    pub fn position(&self, entity: EntityId) -> Option<Vec3> {
        self.replica
            .entity(entity.into())
            .map(replica::Entity::position)
            .map(|[x, y, z]| Vec3::new(x, y, z))
    }

    /// Where the client draws an entity now: interpolated as in the SDKs, and so a little behind its
    /// [`position`](Self::position). Its calls tell the server that it has drawn this moment.
    ///
    /// Only a client that has a [latency](super::World::set_latency), or is in a space that rewinds,
    /// draws anything.
    pub fn drawn_position(&self, entity: EntityId) -> Option<Vec3> {
        let [x, y, z] = self.playback.pose(entity.into())?.position;
        Some(Vec3::new(x, y, z))
    }

    /// A component as this client sees it, if it sees any of its fields. The unseen fields have
    /// their defaults.
    pub fn get<C: Component>(&self, entity: EntityId) -> Option<C> {
        let fields = self
            .parts(entity)
            .flat_map(replica::Entity::fields)
            .filter(|(component, ..)| *component == C::NAME);
        let fields = Vec::from_iter(fields.map(|(_, name, value)| (name.into(), value.clone())));
        let encoded = Some(fields)
            .filter(|fields| !fields.is_empty())
            .map(|fields| replica::encode(&Value::Map(fields)))?;
        Some(read_component(&mut Reader::new(&encoded)).expect("a field has its type"))
    }

    /// A component of the entity that the client controls, or else of its account.
    ///
    /// # Panics
    /// If the client sees no such component.
    #[track_caller]
    pub fn own<C: Component>(&self) -> C {
        match self.get(self.entity()).or_else(|| self.get(self.account)) {
            Some(component) => component,
            None => panic!("the client sees no {} of its own", C::NAME),
        }
    }

    /// The calls of one type that the client has received, oldest first.
    pub fn received<C: ClientCall>(&self) -> Vec<C> {
        let wanted = self.events.iter().filter_map(|event| match event {
            Event::Call { name, args, .. } if name == C::NAME => Some(decode(args)),
            _ => None,
        });
        wanted.collect()
    }

    /// The outcome of a call that was [sent](super::World::send_from), once it has come.
    pub fn reply<C: Call>(&self, ticket: &Ticket<C>) -> Option<Result<C::Reply, Refusal>> {
        Some(self.outcome(ticket)?.map(|reply| decode(&reply)))
    }

    /// Why the server has closed the connection, if it has.
    pub fn closed(&self) -> Option<&Close> {
        self.session.close.as_ref()
    }

    /// The client's replica, which is read by names, as a client in any language would read it.
    pub fn replica(&self) -> &Replica {
        &self.replica
    }

    /// Every event that the client has received, oldest first, including each change to a field.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// Every byte that the client has been sent.
    pub fn wire(&self) -> &[u8] {
        &self.wire
    }

    fn parts(&self, id: EntityId) -> impl Iterator<Item = &replica::Entity> {
        let replica = &self.replica;
        let id = id.into();
        let own = replica.account().into_iter().chain(replica.base());
        own.chain(replica.entities())
            .chain(replica.watched())
            .filter(move |entity| entity.id() == id)
    }
}

/// The gate's side of the connection.
impl Client {
    pub(super) fn new(
        gate: usize,
        account: EntityId,
        login: Login,
        base_shards: u32,
        now: Micros,
    ) -> Self {
        let id = Id {
            high: gate as u64,
            low: 1,
        };
        let capabilities = CAN_RESUME | CAN_SKIP_TICKS;
        let session = open_session(id, account, base_shards, &login, capabilities, None, now);
        Self {
            account,
            base_shards,
            login: Login {
                origin: Some(id),
                ..login
            },
            id,
            capabilities,
            session,
            line: Line::new(now ^ gate as u64),
            replica: Default::default(),
            playback: Default::default(),
            held_input: None,
            events: Default::default(),
            wire: Default::default(),
            goodbye: None,
            stalled: false,
        }
    }

    /// Opens a new connection, and abandons the old one without telling the game.
    pub(super) fn resume(&mut self, now: Micros) {
        self.line.cut();
        self.id.low += 1;
        if !self.replica.can_resume() {
            self.login.logged_in_at = now;
        }
        self.session = open_session(
            self.id,
            self.account,
            self.base_shards,
            &self.login,
            self.capabilities,
            self.replica.resume(),
            now,
        );
        if !self.replica.can_resume() {
            self.login.origin = Some(self.id);
        }
        self.goodbye = None;
        self.stalled = false;
    }

    #[track_caller]
    pub(super) fn call<C>(&mut self, name: &str, args: &Value, now: Micros) -> Ticket<C> {
        assert!(
            self.goodbye.is_none() && self.closed().is_none(),
            "the client is closed: {:?}",
            self.closed()
        );
        let part = self.part_for(name);
        let after = self.events.len();
        Ticket {
            part,
            number: self.call_part(part, name, args, now),
            after,
            call: PhantomData,
        }
    }

    /// If no part exposes a call, it still goes to the controlled entity, so that the server refuses
    /// it.
    pub(super) fn part_for(&self, name: &str) -> Part {
        let exposing = self.replica.part_for(name);
        let controlled = self.replica.part_for_echo(true);
        exposing.or(controlled).unwrap_or(Part::Base)
    }

    /// Sends a call that wants a reply, and returns its number.
    pub(super) fn call_part(&mut self, part: Part, name: &str, args: &Value, now: Micros) -> u64 {
        let call = self.replica.call(part, name, args, true);
        let number = call.number;
        self.send(call, now);
        number
    }

    /// Takes the events so far, and forgets the bytes, so that a long play takes no more memory.
    pub(super) fn take_events(&mut self) -> Vec<Event> {
        self.wire.clear();
        std::mem::take(&mut self.events)
    }

    /// A call that is made during a resume goes with the others after the `Welcome`.
    fn send(&mut self, call: cellmesh_proto::client::Call, now: Micros) {
        if self.replica.is_welcomed() || self.id.low == 1 {
            self.line.send_to_gate(call, now);
            self.pass_calls_to_gate(now);
        }
    }

    fn pass_calls_to_gate(&mut self, now: Micros) {
        while let Some(call) = self.line.next_at_gate(now) {
            if let Err(close) = self.session.call(call, ()) {
                self.session.close.get_or_insert(close);
            }
        }
    }

    fn send_held_input(&mut self, now: Micros) {
        let Some(mut held) = self.held_input.take() else {
            return;
        };
        match self.replica.tick_hz() {
            Some(tick_hz) if self.goodbye.is_none() && self.closed().is_none() => {
                let period = SECOND / Micros::from(tick_hz);
                held.due_at = held.due_at.max(now.saturating_sub(period));
                if held.due_at <= now {
                    held.due_at += period;
                    let call = self.replica.call(Part::Cell, held.name, &held.args, false);
                    self.send(call, now);
                }
            }
            _ => held.due_at = now,
        }
        self.held_input = Some(held);
    }

    pub(super) fn outcome<C>(&self, ticket: &Ticket<C>) -> Option<Result<Value, Refusal>> {
        self.events[ticket.after..]
            .iter()
            .find_map(|event| match event {
                Event::Reply {
                    part,
                    number,
                    outcome,
                    ..
                } if (*part, *number) == (ticket.part, ticket.number) => {
                    Some(outcome.clone().map_err(Refusal::from_wire))
                }
                _ => None,
            })
    }

    pub(super) fn poll(&mut self, now: Micros) -> Vec<MailBatch> {
        self.take_arrived(now);
        self.playback.advance(Duration::from_micros(now));
        if let Some(tick) = self.playback.drawn_tick() {
            self.replica.set_drawn_tick(tick);
        }
        if self.stalled || self.session.kicked {
            return Vec::new();
        }
        self.send_held_input(now);
        self.pass_calls_to_gate(now);

        let goodbye = self
            .goodbye
            .or(self.closed().map(|_| Goodbye::Due { logout: false }));
        if let Some(Goodbye::Due { logout }) = goodbye
            && !self.line.carries_calls()
            && self.session.is_settled()
        {
            self.session.disconnect(logout);
            self.goodbye = Some(Goodbye::Said);
        }
        let mut mail = BTreeMap::<_, Mail>::new();
        self.session.poll(now, |shard, envelope| {
            mail.entry(shard).or_default().envelopes.push(envelope)
        });
        mail.into_iter()
            .flat_map(|(shard, mail)| mail.into_batches(Destination::Shard(shard)))
            .collect()
    }

    #[track_caller]
    pub(super) fn receive(&mut self, mail: Mail, now: Micros) -> Vec<MailBatch> {
        let Some(to @ Destination::Shard(sender)) = Destination::of(mail.sender) else {
            return Vec::new();
        };
        if self.stalled {
            return Vec::new();
        }

        for receipt in &mail.receipts {
            if receipt.stream == Some(self.id) {
                self.session.take_receipt(receipt, sender, now);
            }
        }
        if mail.voided.contains(&self.id.low) {
            self.session.confirm_voiding();
        }

        let has_left = self.goodbye == Some(Goodbye::Said) && self.session.is_settled();
        let is_gone = self.session.kicked || has_left;
        let mut frame_receipts = Vec::new();
        for frame in mail.frames {
            if is_gone || frame.connection != self.id.low {
                frame_receipts.push(refuse_frame(&frame, self.id.high));
            } else {
                frame_receipts.extend(self.session.take_frame(frame, sender, now));
            }
        }
        for message in self.session.take_unread() {
            self.line.send_to_client(message, now);
        }
        self.take_arrived(now);
        self.session.acknowledge(&self.replica.ping());

        for kick in mail.kicks {
            if kick.connection == self.id.low {
                self.session.kicked = true;
                self.session.close = self.session.close.take().or(kick.close);
            }
        }
        if frame_receipts.is_empty() {
            return Vec::new();
        }
        Mail {
            frame_receipts,
            ..Mail::default()
        }
        .into_batches(to)
    }

    /// Does what the client's end of the socket would.
    #[track_caller]
    fn take_arrived(&mut self, now: Micros) {
        while let Some(message) = self.line.next_at_client(now) {
            if self.goodbye.is_some() {
                continue;
            }
            self.wire.extend_from_slice(&message);
            let message = ServerMessage::decode(message).expect("a gate sends messages");
            let body = message.body.expect("a message has a body");
            let is_welcome = matches!(body, server_message::Body::Welcome(_));
            let events = self
                .replica
                .apply(body)
                .expect("the server keeps to the protocol");
            if self.replica.rewinds() || self.line.has_latency() {
                self.playback
                    .observe(&events, &self.replica, Duration::from_micros(now));
            }
            self.events.extend(events);

            if is_welcome {
                for call in Vec::from_iter(self.replica.unconfirmed().cloned()) {
                    self.send(call, now);
                }
            }
        }
    }
}

/// Opens a session and logs in. In the test world, a resume token is just the attempt's number.
fn open_session(
    id: Id,
    account: EntityId,
    base_shards: u32,
    login: &Login,
    capabilities: u64,
    resume: Option<Resume>,
    now: Micros,
) -> Session<()> {
    let Resume {
        token,
        attempt,
        control,
    } = resume.unwrap_or_default();
    let token_attempt = token[..].try_into().map_or(0, u32::from_be_bytes);
    let entity = account.0.to_bytes().to_vec().into();
    let resume_token = attempt.to_be_bytes().to_vec().into();
    let welcome = Welcome {
        entity,
        resume_token,
        capabilities,
        ..Welcome::default()
    };
    let mut session = Session::new(id, account.0, base_shards, welcome, now);
    let origin = Some(if attempt == 0 {
        id
    } else {
        login.origin.unwrap_or(id)
    });
    session.close = session
        .log_in(
            Login {
                origin,
                attempt,
                token_attempt,
                ..login.clone()
            },
            control,
            (),
        )
        .err();
    session
}

fn decode<T: data::Wire>(value: &Value) -> T {
    data::decode(&replica::encode(value)).expect("a value has its type")
}

impl From<EntityId> for replica::EntityId {
    fn from(id: EntityId) -> Self {
        Self(id.0.to_bytes())
    }
}

impl From<replica::EntityId> for EntityId {
    fn from(id: replica::EntityId) -> Self {
        Self(Id::from_bytes(id.0))
    }
}

//! A gate's end of one client's session, as a state machine with no socket or clock.
//!
//! The gate runs one for each connection, and `cellmesh::testing` one for each fake client.

mod channel;
#[cfg(test)]
mod tests;
mod voiding;

use std::collections::BTreeMap;

use bytes::Bytes;
use cellmesh_proto::{
    Destination, MemberId, Micros, SECOND, ShardId,
    client::{self, Close, Control, Ping, Pong, ServerMessage, Welcome, server_message},
    sequence::Inbox,
    shard::{
        Call, Disconnect, Envelope, FrameReceipt, Id, Login, NumberedFrame, Part, Progress,
        Receipt, payload,
    },
};
use prost::Message;

pub use self::voiding::VOIDING_PERIOD;
use self::{channel::PartChannel, voiding::Voiding};

/// What may wait for the client to read it.
const UNREAD_BYTES_MAX: usize = 4 << 20;
/// What a waiting message costs besides its bytes.
const MESSAGE_OVERHEAD_BYTES: usize = 64;
/// A base part sends a frame every few seconds, and a client a ping.
const SILENCE_MAX: Micros = 30 * SECOND;
/// A cell sends a frame each tick, and gets no two receipts within this time. It is well short of its wait for one.
const RECEIPT_GAP: Micros = 75_000;
/// A watch that has ended is remembered for this long, for copies of its frames that are still on their way.
const WATCH_MEMORY: Micros = 60 * SECOND;

/// What is kept with a note until its part has it.
pub trait Traced: Default {
    /// The trace context that the note carries.
    fn context(&self) -> Bytes;
}

impl Traced for () {
    fn context(&self) -> Bytes {
        Bytes::new()
    }
}

/// One session.
pub struct Session<T> {
    id: Id,
    /// The session that logged in, if the client can resume.
    origin: Option<Id>,
    voiding: Voiding,
    account: Id,
    base_shards: u32,
    /// The entity in control, the turn in which it got that, and how many turns the client has been told of.
    subject: Id,
    turn: u64,
    controls: u32,
    /// To the account's base part, and to the subject's base and cell parts.
    channels: [PartChannel<T>; 3],
    watched: BTreeMap<Id, Watched>,
    /// Sent with the first frame, which shows that the game has accepted the login.
    welcome: Option<Box<Welcome>>,
    unread: Vec<Bytes>,
    unread_bytes: usize,
    /// When the last frame came, and the client's last message; or when the session began.
    framed_at: Micros,
    heard_at: Micros,
    receipt_due_at: Micros,
    /// Why the connection must close.
    pub close: Option<Close>,
    /// The account has ended the session, and needs no goodbye.
    pub kicked: bool,
}

const BASE: usize = 0;
const AVATAR: usize = 1;
const CELL: usize = 2;

#[derive(Default)]
struct Watched {
    stream: Id,
    frames: Inbox,
    event: u64,
    ended_at: Option<Micros>,
}

/// The receipt for a frame whose connection this gate does not have.
pub fn refuse_frame(frame: &NumberedFrame, gate: u64) -> FrameReceipt {
    let entity = frame.from.and_then(|from| from.entity);
    let session = Some(Id {
        high: gate,
        low: frame.connection,
    });
    FrameReceipt {
        entity,
        stream: frame.stream,
        session,
        progress: None,
        event: 0,
    }
}

fn read_id(bytes: &[u8]) -> Option<Id> {
    bytes.try_into().ok().map(Id::from_bytes)
}

impl<T: Traced> Session<T> {
    /// A session whose id is its gate's member id and its connection's number.
    pub fn new(id: Id, account: Id, base_shards: u32, welcome: Welcome, now: Micros) -> Self {
        Self {
            id,
            origin: None,
            voiding: Voiding::Done,
            account,
            base_shards,
            subject: account,
            turn: 0,
            controls: 0,
            channels: Default::default(),
            watched: Default::default(),
            welcome: Some(Box::new(welcome)),
            unread: Default::default(),
            unread_bytes: 0,
            framed_at: now,
            heard_at: now,
            receipt_due_at: 0,
            close: Default::default(),
            kicked: false,
        }
    }

    /// Asks the game to let the client in, or to go on with it from its last `Control`.
    ///
    /// That takes the client's word for where it was. A part that has not been given this session ignores its calls.
    pub fn log_in(
        &mut self,
        login: Login,
        control: Option<Control>,
        traced: T,
    ) -> Result<(), Close> {
        if let Some(Control {
            turn,
            entity,
            stamp,
        }) = control
        {
            let malformed = || {
                Close::new(
                    "malformed",
                    "a Resume needs the last Control as it was sent",
                )
            };
            self.subject = read_id(&entity)
                .filter(|_| stamp > 0)
                .ok_or_else(malformed)?;
            self.controls = turn;
            self.turn = stamp;
        }
        self.origin = login.origin;
        self.voiding = Voiding::after(&login);
        for channel in self.channels.iter_mut() {
            channel.is_resumed = login.attempt > 0;
        }
        self.channels[BASE].push(
            payload::Body::Login(Login {
                turn: self.turn,
                ..login
            }),
            traced,
        );
        Ok(())
    }

    /// The entity in control.
    pub fn subject(&self) -> Id {
        self.subject
    }

    /// Whether the game has let the client in.
    pub fn is_welcome(&self) -> bool {
        self.welcome.is_none()
    }

    /// Answers a ping. Its acknowledgements go to the parts with the receipts for their next frames.
    pub fn ping(&mut self, ping: &Ping, server_micros: Micros) {
        self.acknowledge(ping);
        self.say(server_message::Body::Pong(Pong {
            nonce: ping.nonce,
            server_micros,
        }));
    }

    /// Takes a ping's acknowledgements alone.
    pub fn acknowledge(&mut self, ping: &Ping) {
        if ping.welcomed && self.is_welcome() {
            self.voiding.start();
        }
        for ack in &ping.acks {
            let is_current = ping.turn == self.controls
                || matches!(ack.part(), client::Part::Base | client::Part::Watched);
            if let Some(event) = self
                .last_event(ack.part(), read_id(&ack.entity))
                .filter(|_| is_current)
            {
                *event = ack.event;
            }
        }
    }

    /// Notes that no crash can bring back the resume tokens from before this session.
    pub fn confirm_voiding(&mut self) {
        self.voiding = Voiding::Done;
    }

    fn last_event(&mut self, part: client::Part, entity: Option<Id>) -> Option<&mut u64> {
        Some(match part {
            client::Part::Base => &mut self.channels[BASE].event,
            client::Part::Avatar => &mut self.channels[AVATAR].event,
            client::Part::Cell => &mut self.channels[CELL].event,
            client::Part::Watched => &mut self.watched.get_mut(&entity?)?.event,
            _ => return None,
        })
    }

    /// Tells the game that the connection is gone, and whether the player meant that.
    pub fn disconnect(&mut self, logout: bool) {
        self.channels[BASE].push(
            payload::Body::Disconnect(Disconnect { logout }),
            T::default(),
        );
    }

    /// Takes a call from the client.
    pub fn call(&mut self, call: client::Call, traced: T) -> Result<(), Close> {
        let malformed = |reason: String| Err(Close::new("malformed", reason));
        let channel = match call.part() {
            _ if self.welcome.is_some() => {
                return malformed("a call came before the Welcome".to_owned());
            }
            client::Part::Base => BASE,
            part if !matches!(part, client::Part::Avatar | client::Part::Cell) => {
                return malformed("a call names no part".to_owned());
            }
            _ if call.turn < self.controls => return Ok(()),
            _ if call.turn > self.controls => {
                return malformed(format!("there has been no turn {}", call.turn));
            }
            client::Part::Avatar if self.subject == self.account => {
                return malformed("there is no avatar".to_owned());
            }
            client::Part::Avatar => AVATAR,
            _ => CELL,
        };
        let channel = &mut self.channels[channel];
        if !std::mem::take(&mut channel.is_resumed) && call.number != channel.calls.wrapping_add(1)
        {
            return malformed(format!(
                "call {} came after call {}",
                call.number, channel.calls
            ));
        }
        if channel.is_full() {
            return Err(Close::new(
                "too_many_calls",
                "calls come faster than the game takes them",
            ));
        }
        channel.calls = call.number;
        let client::Call {
            name,
            args,
            number: client_number,
            wants_reply,
            ..
        } = call;
        channel.push(
            payload::Body::Call(Call {
                name,
                args,
                client_number,
                wants_reply,
                ..Call::default()
            }),
            traced,
        );
        Ok(())
    }

    /// Takes a part's receipt for calls.
    pub fn take_receipt(&mut self, receipt: &Receipt, sender: ShardId, now: Micros) {
        let is_for = |channel: &usize| {
            (Some(self.target(*channel).0), self.target(*channel).1) == (receipt.to, receipt.turn)
        };
        if let Some(channel) = [BASE, AVATAR, CELL].into_iter().find(is_for) {
            self.channels[channel].acknowledge(receipt.progress.unwrap_or_default(), sender, now);
        }
    }

    /// Takes a frame, and returns what to tell its sender, unless the receipt for the next one will do.
    pub fn take_frame(
        &mut self,
        frame: NumberedFrame,
        sender: ShardId,
        now: Micros,
    ) -> Option<FrameReceipt> {
        let receipt = refuse_frame(&frame, self.id.high);
        let part = frame.part();
        let (fresh, progress) = self.sort_frame(frame, sender, now).unzip();
        if sender.is_cell() {
            if fresh == Some(true) && now < self.receipt_due_at {
                return None;
            }
            self.receipt_due_at = now + RECEIPT_GAP;
        }
        let event = self
            .last_event(part, receipt.entity)
            .map_or(0, |event| *event);
        Some(FrameReceipt {
            progress,
            event,
            session: self.origin.or(receipt.session),
            ..receipt
        })
    }

    /// Says whether the frame is the next, and the progress; or nothing, if its stream or turn has been replaced.
    fn sort_frame(
        &mut self,
        frame: NumberedFrame,
        sender: ShardId,
        now: Micros,
    ) -> Option<(bool, Progress)> {
        let entity = frame.from.unwrap_or_default().id();
        let is_new_turn = frame.turn > self.turn;
        if is_new_turn {
            (self.subject, self.turn, self.controls) =
                (entity, frame.turn, self.controls.wrapping_add(1));
            self.channels[AVATAR..].fill_with(PartChannel::default);
            self.greet();
            let entity = Bytes::copy_from_slice(&entity.to_bytes());
            self.say(server_message::Body::Control(Control {
                turn: self.controls,
                entity,
                stamp: self.turn,
            }));
        }
        let (fresh, progress) = match frame.part() {
            client::Part::Watched => self.take_watched(entity, &frame, now)?,
            client::Part::Base => self.channels[BASE].take_frame(&frame, sender)?,
            _ if frame.turn < self.turn => return None,
            client::Part::Avatar => self.channels[AVATAR].take_frame(&frame, sender)?,
            _ => self.channels[CELL].take_frame(&frame, sender)?,
        };
        if fresh {
            self.framed_at = now;
            self.greet();
            self.queue(frame.message);
        }
        Some((fresh, progress))
    }

    /// An entity's base part never changes shard, so the ids of its streams rise.
    fn take_watched(
        &mut self,
        entity: Id,
        frame: &NumberedFrame,
        now: Micros,
    ) -> Option<(bool, Progress)> {
        let stream = frame.stream.unwrap_or_default();
        if self
            .watched
            .get(&entity)
            .is_none_or(|watched| watched.stream < stream)
        {
            self.watched
                .retain(|_, watched| watched.ended_at.is_none_or(|at| now < at + WATCH_MEMORY));
            self.watched.insert(
                entity,
                Watched {
                    stream,
                    ..Watched::default()
                },
            );
        }
        let watched = self
            .watched
            .get_mut(&entity)
            .filter(|watched| watched.stream == stream)?;
        let fresh = watched.frames.accept(frame.number, 1);
        if fresh && frame.last {
            watched.ended_at = Some(now);
        }
        Some((fresh, watched.frames.progress()))
    }

    fn greet(&mut self) {
        if let Some(welcome) = self.welcome.take() {
            self.say(server_message::Body::Welcome(*welcome));
        }
    }

    /// Queues a message of the gate's own for the client.
    pub fn say(&mut self, body: server_message::Body) {
        self.queue(ServerMessage { body: Some(body) }.encode_to_vec().into());
    }

    fn queue(&mut self, message: Bytes) {
        if self.unread_bytes > UNREAD_BYTES_MAX {
            self.close.get_or_insert_with(|| {
                Close::new("too_slow", "the client does not read what it is sent")
            });
        } else {
            self.unread_bytes += message.len() + MESSAGE_OVERHEAD_BYTES;
            // A frame points into its whole batch, which one client that does not read must not keep alive.
            self.unread.push(if self.unread.is_empty() {
                message
            } else {
                Bytes::copy_from_slice(&message)
            });
        }
    }

    /// Whether anything waits for the client.
    pub fn has_unread(&self) -> bool {
        !self.unread.is_empty()
    }

    /// The messages to write to the client.
    pub fn take_unread(&mut self) -> Vec<Bytes> {
        self.unread_bytes = 0;
        std::mem::take(&mut self.unread)
    }

    /// Hands over each envelope to send now, with the shard that it goes to.
    pub fn poll(&mut self, now: Micros, mut send: impl FnMut(ShardId, Envelope)) {
        if let Some(payload) = self.voiding.poll(now) {
            send(
                self.account.home(self.base_shards),
                Envelope {
                    payload: Some(payload),
                    ..self.envelope(BASE)
                },
            );
        }
        for channel in [BASE, AVATAR, CELL] {
            if self.channels[channel].has_due(now) {
                let envelope = self.envelope(channel);
                // The home shard knows where the part is, even if the last shard to have it is gone.
                let home = envelope.to.unwrap_or_default().id().home(self.base_shards);
                self.channels[channel].poll(&envelope, now, |last_seen_in, envelope| {
                    send(last_seen_in.unwrap_or(home), envelope)
                });
            }
        }
    }

    /// Notes that the client has sent something.
    pub fn hear(&mut self, now: Micros) {
        self.heard_at = now;
    }

    /// Closes a session whose client or whose world has gone silent.
    pub fn check_silence(&mut self, now: Micros) {
        if now >= self.framed_at + SILENCE_MAX {
            self.close
                .get_or_insert_with(|| Close::new("unavailable", "the world does not answer"));
        } else if now >= self.heard_at + SILENCE_MAX {
            self.close.get_or_insert_with(|| {
                Close::new("timeout", "the client has sent nothing, not even a Ping")
            });
        }
    }

    /// When to check for silence and to poll, if nothing else happens.
    pub fn due_at(&self) -> Micros {
        let retries = self
            .channels
            .iter()
            .filter_map(PartChannel::retry_at)
            .chain(self.voiding.due_at());
        retries.fold(self.framed_at.min(self.heard_at) + SILENCE_MAX, Micros::min)
    }

    /// Whether every part has all that the client sent.
    pub fn is_settled(&self) -> bool {
        self.kicked || self.channels.iter().all(PartChannel::is_empty)
    }

    /// Whether it still repeats that the earlier resume tokens are void.
    pub fn is_voiding(&self) -> bool {
        self.voiding.due_at().is_some()
    }

    /// An envelope to a channel's part, with no note or number yet.
    fn envelope(&self, channel: usize) -> Envelope {
        let (to, turn) = self.target(channel);
        Envelope {
            from: Some(self.account.part(Part::Client)),
            to: Some(to),
            stream: Some(self.id),
            reply_to: Destination::Gate(MemberId(self.id.high)).route(),
            turn,
            ..Envelope::default()
        }
    }

    /// A channel's part, and the turn that its envelopes carry.
    fn target(&self, channel: usize) -> (cellmesh_proto::shard::Address, u64) {
        match channel {
            BASE => (self.account.part(Part::Base), 0),
            AVATAR => (self.subject.part(Part::Base), self.turn),
            _ => (self.subject.part(Part::Cell), self.turn),
        }
    }
}

//! A gate's end of one client's session, as a state machine with no socket or clock.
//!
//! The gate runs a `Session` for each connection, and `cellmesh::testing` runs one for each fake
//! client.
//!
//! | State | Shown by | Begins when |
//! |---|---|---|
//! | Logging in | `!is_welcome()` | `log_in` queues the login or resume for the account |
//! | Playing | `is_welcome()` | The first frame arrives, which releases the `Welcome` |
//! | Closing | `close` is set | The client is kicked or too slow, or either side is silent |
//!
//! When the connection ends, the caller calls `disconnect`, unless the client was kicked, and keeps
//! polling until `is_settled`.
//!
//! Invariants:
//!
//! - The `Welcome` precedes every frame, and a `Control` precedes every frame of its turn.
//! - Each stream's frames reach the client once and in order. A replaced stream's frames are
//!   dropped.
//! - A frame from a higher turn hands control to its entity. From then on, calls and frames of the
//!   avatar and cell parts from earlier turns are dropped.
//! - A call is sent again until its part acknowledges it, or its turn ends.
//! - Waiting calls and unread messages are bounded. A client that passes a limit is closed.

mod channel;
#[cfg(test)]
mod tests;
mod voiding;

use std::{collections::BTreeMap, vec::Drain};

use bytes::Bytes;
use cellmesh_proto::{
    CAN_SKIP_TICKS, Destination, MemberId, Micros, SECOND, ShardId,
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

/// How many bytes may wait for the client to read them.
const UNREAD_BYTES_MAX: usize = 4 << 20;
/// For how many messages a session keeps room between two writes.
const UNREAD_CAPACITY: usize = 4;
/// What a waiting message costs besides its bytes.
const MESSAGE_OVERHEAD_BYTES: usize = 64;
/// How long either side may be silent. A base part sends a frame every few seconds, and a client
/// sends a ping.
const SILENCE_MAX: Micros = 30 * SECOND;
/// The least time between two receipts for a cell's in-order frames, which come every tick. Well
/// below the cell's retry timeout.
const RECEIPT_GAP: Micros = 125_000;
/// A receipt that was left to a later frame goes alone if it is this late.
const RECEIPT_PATIENCE: Micros = 50_000;
/// How long an ended watch is remembered, so that late copies of its frames are dropped.
const WATCH_MEMORY: Micros = 60 * SECOND;

/// Tracing state that is kept with a payload until the receiving part acknowledges the payload.
pub trait Traced: Default {
    /// The trace context that the payload carries.
    fn context(&self) -> Bytes;
}

impl Traced for () {
    fn context(&self) -> Bytes {
        Bytes::new()
    }
}

/// One client's session, for the life of one connection.
pub struct Session<T> {
    id: Id,
    /// The session that logged in, if the client can resume.
    origin: Option<Id>,
    voiding: Voiding,
    account: Id,
    base_shards: u32,
    /// The entity in control: the account, or its avatar.
    subject: Id,
    /// The server's turn in which `subject` got control. The client knows it as `Control::stamp`.
    turn: u64,
    /// How many `Control` messages the client has been sent. The client knows it as its turn.
    controls: u32,
    /// The channels to the account's base part and to the subject's base and cell parts, indexed by
    /// `BASE`, `AVATAR` and `CELL`.
    channels: [PartChannel<T>; 3],
    watched: BTreeMap<Id, Watched>,
    /// Sent with the first frame, which shows that the game has accepted the login.
    welcome: Option<Box<Welcome>>,
    unread: Vec<Bytes>,
    unread_bytes: usize,
    /// When the last frame arrived, or else when the session began.
    framed_at: Micros,
    /// When the client's last message arrived, or else when the session began.
    heard_at: Micros,
    /// From when on a cell's frame gets a receipt.
    receipt_due_at: Micros,
    /// The cell has yet to hear of a frame, or of a new `frame_gap`.
    owes_receipt: bool,
    /// As in [`FrameReceipt`].
    frame_gap: u32,
    can_skip_ticks: bool,
    /// Why the connection must close.
    pub close: Option<Close>,
    /// The account has ended the session itself, so it needs no `Disconnect`.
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
        ..FrameReceipt::default()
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
            can_skip_ticks: welcome.capabilities & CAN_SKIP_TICKS != 0,
            welcome: Some(Box::new(welcome)),
            unread: Default::default(),
            unread_bytes: 0,
            framed_at: now,
            heard_at: now,
            receipt_due_at: 0,
            owes_receipt: false,
            frame_gap: 0,
            close: Default::default(),
            kicked: false,
        }
    }

    /// Asks the account to log the client in, or to resume the session from the client's last
    /// `Control`.
    ///
    /// The client's `control` is not verified. Trusting it is safe, because a part that has not
    /// been given this session ignores the session's calls.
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
            if stamp == 0 {
                return Err(malformed());
            }
            self.subject = read_id(&entity).ok_or_else(malformed)?;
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

    /// The entity that logs in.
    pub fn account(&self) -> Id {
        self.account
    }

    /// The entity in control.
    pub fn subject(&self) -> Id {
        self.subject
    }

    /// Whether the game has let the client in.
    pub fn is_welcome(&self) -> bool {
        self.welcome.is_none()
    }

    /// Answers a ping. Its acknowledgements go to the parts with the receipts for their next
    /// frames.
    pub fn ping(&mut self, ping: &Ping, server_micros: Micros) {
        self.acknowledge(ping);
        self.say(server_message::Body::Pong(Pong {
            nonce: ping.nonce,
            server_micros,
        }));
    }

    /// Applies a ping's acknowledgements, without sending a `Pong`.
    pub fn acknowledge(&mut self, ping: &Ping) {
        if ping.welcomed && self.is_welcome() {
            self.voiding.start();
        }
        for ack in &ping.acks {
            let is_current = ping.turn == self.controls
                || matches!(ack.part(), client::Part::Base | client::Part::Watched);
            if is_current && let Some(event) = self.last_event(ack.part(), read_id(&ack.entity)) {
                *event = ack.event;
            }
        }
    }

    /// Records that SQL has voided the earlier resume tokens, so no crash can bring them back.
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

    /// Tells the account that the connection is gone, and whether the player logged out.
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
            drawn_tick,
            ..
        } = call;
        channel.push(
            payload::Body::Call(Call {
                name,
                args,
                client_number,
                wants_reply,
                drawn_tick,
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

    /// Takes a frame, and returns the receipt for its sender. `None` if a later frame's receipt
    /// will cover this one.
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
                self.owes_receipt = true;
                return None;
            }
            self.owes_receipt = false;
            self.receipt_due_at = now + RECEIPT_GAP;
        }

        let event = self
            .last_event(part, receipt.entity)
            .map_or(0, |event| *event);
        Some(FrameReceipt {
            progress,
            event,
            session: self.origin.or(receipt.session),
            frame_gap: self.frame_gap,
            can_skip_ticks: self.can_skip_ticks,
            ..receipt
        })
    }

    /// The receipt that a cell is owed, if no frame has come for it to answer.
    pub fn take_overdue_receipt(&mut self, now: Micros) -> Option<(ShardId, FrameReceipt)> {
        if self.receipt_overdue_at()? > now {
            return None;
        }
        self.owes_receipt = false;
        let (shard, receipt) = self.channels[CELL].frame_receipt()?;
        let receipt = FrameReceipt {
            entity: Some(self.subject),
            session: Some(self.origin.unwrap_or(self.id)),
            frame_gap: self.frame_gap,
            can_skip_ticks: self.can_skip_ticks,
            ..receipt
        };
        Some((shard, receipt))
    }

    fn receipt_overdue_at(&self) -> Option<Micros> {
        self.owes_receipt
            .then_some(self.receipt_due_at + RECEIPT_PATIENCE)
    }

    /// Asks the client's cell to leave at least this time between two frames.
    pub fn set_frame_gap(&mut self, gap: Micros, now: Micros) {
        if Micros::from(self.frame_gap) != gap {
            self.frame_gap = gap as u32;
            self.owes_receipt = true;
            self.receipt_due_at = now.saturating_sub(RECEIPT_PATIENCE);
        }
    }

    /// Queues the frame for the client if it is the next in order. Returns whether it was, and the
    /// progress to report. `None` if the frame's stream or turn has been replaced.
    fn sort_frame(
        &mut self,
        frame: NumberedFrame,
        sender: ShardId,
        now: Micros,
    ) -> Option<(bool, Progress)> {
        let entity = frame.from.unwrap_or_default().id();
        let is_new_turn = frame.turn > self.turn;
        if is_new_turn {
            self.subject = entity;
            self.turn = frame.turn;
            self.controls = self.controls.wrapping_add(1);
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
            client::Part::Base => self.channels[BASE].take_frame(&frame, sender, now)?,
            _ if frame.turn < self.turn => return None,
            client::Part::Avatar => self.channels[AVATAR].take_frame(&frame, sender, now)?,
            _ => self.channels[CELL].take_frame(&frame, sender, now)?,
        };

        if fresh {
            self.framed_at = now;
            self.greet();
            self.queue(frame.message);
        }
        Some((fresh, progress))
    }

    /// Takes a watched entity's frame. A base part never changes shard, so its stream ids only
    /// rise, and a higher id replaces a lower one.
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
            // A frame is a slice of its whole batch. Copy frames that have to wait, so that a slow
            // client does not keep many batches in memory.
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
    pub fn take_unread(&mut self) -> Drain<'_, Bytes> {
        self.unread_bytes = 0;
        self.unread.shrink_to(UNREAD_CAPACITY);
        self.unread.drain(..)
    }

    /// Calls `send` for each envelope that is due, with the shard that the envelope goes to.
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
                // The home shard knows where the part is, even if the last shard to have it is
                // gone.
                let home = envelope.to.unwrap_or_default().id().home(self.base_shards);
                self.channels[channel].poll(&envelope, now, |last_seen_in, envelope| {
                    send(last_seen_in.unwrap_or(home), envelope)
                });
            }
        }
    }

    /// Records that the client has sent something, which restarts its silence timer.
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
            .chain(self.voiding.due_at())
            .chain(self.receipt_overdue_at());
        retries.fold(self.framed_at.min(self.heard_at) + SILENCE_MAX, Micros::min)
    }

    /// Whether every part has acknowledged all that the client sent. Always true after a kick.
    pub fn is_settled(&self) -> bool {
        self.kicked || self.channels.iter().all(PartChannel::is_empty)
    }

    /// Whether the session is still repeating its request to void the earlier resume tokens.
    pub fn is_voiding(&self) -> bool {
        self.voiding.due_at().is_some()
    }

    /// An envelope to a channel's part, with no payload or number yet.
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

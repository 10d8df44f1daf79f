//! The numbered streams between parts. They belong to the parts, and leave the shard with them.
//!
//! | A sender's stream is | And becomes |
//! |---|---|
//! | Open | Sealed, when it has been idle for a while and sends its `End`, or when the shard is rolled back |
//! | Sealed | Forgotten, when all of it is acknowledged |
//!
//! Invariants:
//!
//! - Only the oldest stream from one part to another is on the wire, so order holds between streams.
//! - Only the newest can be open. A rolled-back stream takes no more, since the receiver may have
//!   had other payloads under its next numbers.
//! - `busy` has every pair with a payload that is not acknowledged.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use cellmesh_proto::{
    Micros, SECOND, ShardId,
    sequence::{Inbox, Outbox},
    shard::{self as wire, Id, Part, Progress, payload::Body, streams},
};

use super::{Envelope, Payload};
use crate::shard::{
    domain::{Address, Continuity, Malformed, NO_TRACE, required},
    world::IdGenerator,
};

/// A sender ends a stream that it has not used for this long.
const IDLE_BEFORE_END: Micros = 30 * SECOND;
/// A receiver remembers an ended stream for this long, for copies that are still on their way.
const LINGER_AFTER_END: Micros = 60 * SECOND;
/// A receiver forgets a stream whose sender was rolled back, and so never ends it, after this long.
const LINGER_WITHOUT_END: Micros = 24 * 3600 * SECOND;

const LOWEST_ID: Id = Id { high: 0, low: 0 };
const LOWEST_ADDRESS: Address = Address::new(LOWEST_ID, Part::Unspecified);

#[derive(Default)]
pub(super) struct Streams {
    outbound: BTreeMap<Pair, VecDeque<Outbound>>,
    /// The pairs that a step must poll.
    busy: BTreeSet<Pair>,
    /// By receiver and stream.
    inbound: BTreeMap<(Address, Id), Inbound>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Pair {
    pub(super) from: Address,
    pub(super) to: Address,
}

struct Outbound {
    id: Id,
    outbox: Outbox<wire::Payload>,
    is_sealed: bool,
    /// The shard that last acknowledged anything.
    last_seen_in: Option<ShardId>,
    used_at: Micros,
}

struct Inbound {
    inbox: Inbox,
    has_ended: bool,
    heard_at: Micros,
}

impl Outbound {
    fn end(&mut self) {
        if !self.is_sealed {
            self.is_sealed = true;
            self.outbox.push(Payload::End.into_wire(&NO_TRACE));
        }
    }
}

/// Sending.
impl Streams {
    pub(super) fn is_empty(&self) -> bool {
        self.outbound.is_empty() && self.inbound.is_empty()
    }

    pub(super) fn pending(&self, from: Address, to: Address) -> usize {
        let streams = self.outbound.get(&Pair { from, to }).into_iter().flatten();
        streams.map(|stream| stream.outbox.pending().len()).sum()
    }

    pub(super) fn pending_from(&self, from: Address) -> impl Iterator<Item = &wire::Payload> {
        let streams = self.outbound_from(from).flat_map(|(_, streams)| streams);
        streams.flat_map(|stream| stream.outbox.pending())
    }

    pub(super) fn is_sending(&self, from: Address) -> bool {
        self.outbound_from(from).next().is_some()
    }

    fn outbound_from(&self, from: Address) -> impl Iterator<Item = (&Pair, &VecDeque<Outbound>)> {
        self.outbound
            .range(
                Pair {
                    from,
                    to: LOWEST_ADDRESS,
                }..,
            )
            .take_while(move |(pair, _)| pair.from == from)
    }

    /// The oldest stream of each busy pair.
    fn on_the_wire(&self) -> impl Iterator<Item = (Pair, &Outbound)> {
        self.busy
            .iter()
            .filter_map(|pair| Some((*pair, self.outbound.get(pair)?.front()?)))
    }

    pub(super) fn send(
        &mut self,
        pair: Pair,
        payload: wire::Payload,
        ids: &mut IdGenerator,
        now: Micros,
    ) {
        let streams = self.outbound.entry(pair).or_default();
        debug_assert!(
            streams.iter().rev().skip(1).all(|stream| stream.is_sealed),
            "only the newest stream may be open"
        );
        if streams.back().is_none_or(|stream| stream.is_sealed) {
            streams.push_back(Outbound {
                id: ids.id(),
                outbox: Outbox::default(),
                is_sealed: false,
                last_seen_in: None,
                used_at: now,
            });
        }
        let open = streams.back_mut().expect("the last stream is open");
        open.used_at = now;
        open.outbox.push(payload);
        self.busy.insert(pair);
    }

    /// Takes a receipt from the shard `sender`, and says whether it was news.
    pub(super) fn acknowledge(
        &mut self,
        pair: Pair,
        stream: Id,
        progress: Progress,
        sender: ShardId,
        now: Micros,
    ) -> bool {
        match self.outbound.get_mut(&pair).and_then(VecDeque::front_mut) {
            Some(oldest) if oldest.id == stream => {
                oldest.last_seen_in = Some(sender);
                oldest.outbox.acknowledge(progress, now)
            }
            _ => false,
        }
    }

    /// Sends again at once what waits for a receiver that has turned up somewhere else.
    pub(super) fn redirect(&mut self, pair: Pair) {
        if let Some(oldest) = self.outbound.get_mut(&pair).and_then(VecDeque::front_mut) {
            oldest.last_seen_in = None;
            oldest.outbox.rewind();
        }
    }

    /// As [`redirect`](Self::redirect), for each receiver for which `has_moved` holds.
    pub(super) fn redirect_where(&mut self, has_moved: impl Fn(Address) -> bool) {
        for pair in Vec::from_iter(
            self.outbound
                .keys()
                .copied()
                .filter(|pair| has_moved(pair.to)),
        ) {
            self.redirect(pair);
        }
    }

    /// The receivers that have not answered in time.
    pub(super) fn silent(&self, now: Micros) -> impl Iterator<Item = Address> {
        self.on_the_wire()
            .filter(move |(_, stream)| stream.outbox.is_overdue(now))
            .map(|(pair, _)| pair.to)
    }

    pub(super) fn retry_at(&self) -> Option<Micros> {
        self.on_the_wire()
            .filter_map(|(_, stream)| stream.outbox.retry_at())
            .min()
    }

    /// Hands over each envelope that is due, with its receiver and the shard that last answered for that.
    pub(super) fn poll(
        &mut self,
        now: Micros,
        mut send: impl FnMut(Address, Option<ShardId>, wire::Envelope),
    ) {
        self.busy.retain(|pair| {
            let Some(streams) = self.outbound.get_mut(pair) else {
                return false;
            };
            while streams
                .pop_front_if(|stream| stream.is_sealed && stream.outbox.pending().is_empty())
                .is_some()
            {}
            let Some(oldest) = streams.front_mut() else {
                self.outbound.remove(pair);
                return false;
            };

            if oldest.outbox.is_overdue(now) {
                oldest.last_seen_in = None;
            }
            let floor = oldest.outbox.floor();
            for (number, payload) in oldest.outbox.poll(now) {
                let envelope = wire::Envelope {
                    from: Some(pair.from.into()),
                    to: Some(pair.to.into()),
                    stream: Some(oldest.id),
                    number,
                    floor,
                    payload: Some(payload.clone()),
                    ..wire::Envelope::default()
                };
                send(pair.to, oldest.last_seen_in, envelope);
            }
            !oldest.outbox.pending().is_empty()
        });
    }

    /// Ends the streams of each sender for which `wanted` holds, and says whether there are none left.
    pub(super) fn end_outbound(&mut self, wanted: impl Fn(Address) -> bool) -> bool {
        let mut are_over = true;
        for (pair, streams) in self
            .outbound
            .iter_mut()
            .filter(|(pair, _)| wanted(pair.from))
        {
            for stream in streams {
                stream.end();
                are_over = false;
            }
            self.busy.insert(*pair);
        }
        are_over
    }

    /// Ends the idle streams that this shard sends, and forgets those that it has heard the last of.
    pub(super) fn end_idle(&mut self, now: Micros) {
        for (pair, streams) in &mut self.outbound {
            for stream in streams {
                if stream.outbox.pending().is_empty() && now >= stream.used_at + IDLE_BEFORE_END {
                    stream.end();
                    self.busy.insert(*pair);
                }
            }
        }
        self.inbound.retain(|_, stream| {
            let linger = if stream.has_ended {
                LINGER_AFTER_END
            } else {
                LINGER_WITHOUT_END
            };
            now < stream.heard_at + linger
        });
    }
}

/// Receiving.
impl Streams {
    /// Says whether an envelope is the next of its stream, and what to tell the sender.
    pub(super) fn accept(&mut self, envelope: &Envelope, now: Micros) -> (bool, Progress) {
        let new = Inbound {
            inbox: Inbox::default(),
            has_ended: false,
            heard_at: now,
        };
        let stream = self
            .inbound
            .entry((envelope.to, envelope.stream))
            .or_insert(new);
        let is_next = stream.inbox.accept(envelope.number, envelope.floor);
        stream.has_ended |= is_next && matches!(envelope.body, Body::End(_));
        stream.heard_at = now;
        (is_next, stream.inbox.progress())
    }

    pub(super) fn end_inbound(&mut self, to: Address) {
        for (_, stream) in self
            .inbound
            .range_mut((to, LOWEST_ID)..)
            .take_while(|((receiver, _), _)| *receiver == to)
        {
            stream.has_ended = true;
        }
    }

    fn inbound_to(&self, to: Address) -> impl Iterator<Item = (&(Address, Id), &Inbound)> {
        self.inbound
            .range((to, LOWEST_ID)..)
            .take_while(move |((receiver, _), _)| *receiver == to)
    }
}

/// Storing.
impl Streams {
    pub(super) fn save(&self, owner: Address) -> wire::Streams {
        save(self.outbound_from(owner), self.inbound_to(owner))
    }

    pub(super) fn save_where(&self, is_wanted: impl Fn(Address) -> bool) -> wire::Streams {
        let outbound = self
            .outbound
            .iter()
            .filter(|(pair, _)| is_wanted(pair.from));
        save(
            outbound,
            self.inbound.iter().filter(|((to, _), _)| is_wanted(*to)),
        )
    }

    pub(super) fn take(&mut self, owner: Address) -> wire::Streams {
        debug_assert!(
            self.outbound_from(owner)
                .all(|(pair, _)| self.busy.contains(pair) || self.pending(pair.from, pair.to) == 0),
            "mail waits in a stream that no step polls"
        );
        let saved = self.save(owner);
        for pair in Vec::from_iter(self.outbound_from(owner).map(|(pair, _)| *pair)) {
            self.outbound.remove(&pair);
        }
        for key in Vec::from_iter(self.inbound_to(owner).map(|(key, _)| *key)) {
            self.inbound.remove(&key);
        }
        saved
    }

    pub(super) fn restore(
        &mut self,
        saved: wire::Streams,
        continuity: Continuity,
        now: Micros,
    ) -> Result<(), Malformed> {
        for stream in saved.outbound {
            let pair = Pair {
                from: required(stream.from, "a stream's sender")?,
                to: required(stream.to, "a stream's receiver")?,
            };
            self.outbound.entry(pair).or_default().push_back(Outbound {
                id: required(stream.stream, "a stream's id")?,
                outbox: Outbox::resume(stream.floor, stream.payloads),
                is_sealed: stream.sealed || continuity == Continuity::RolledBack,
                last_seen_in: stream.last_seen_in.map(ShardId),
                used_at: now,
            });
            self.busy.insert(pair);
        }
        for stream in saved.inbound {
            let key = (
                required(stream.to, "a stream's receiver")?,
                required(stream.stream, "a stream's id")?,
            );
            self.inbound.insert(
                key,
                Inbound {
                    inbox: Inbox::resume(stream.delivered),
                    has_ended: stream.ended,
                    heard_at: now,
                },
            );
        }
        Ok(())
    }
}

fn save<'a>(
    outbound: impl Iterator<Item = (&'a Pair, &'a VecDeque<Outbound>)>,
    inbound: impl Iterator<Item = (&'a (Address, Id), &'a Inbound)>,
) -> wire::Streams {
    let mut saved = wire::Streams::default();
    for (pair, streams) in outbound {
        for stream in streams {
            saved.outbound.push(streams::Outbound {
                from: Some(pair.from.into()),
                to: Some(pair.to.into()),
                stream: Some(stream.id),
                floor: stream.outbox.floor(),
                payloads: stream.outbox.pending().iter().cloned().collect(),
                sealed: stream.is_sealed,
                last_seen_in: stream.last_seen_in.map(|shard| shard.0),
            });
        }
    }
    for (&(to, id), stream) in inbound {
        saved.inbound.push(streams::Inbound {
            to: Some(to.into()),
            stream: Some(id),
            delivered: stream.inbox.progress().delivered,
            ended: stream.has_ended,
        });
    }
    saved
}

//! The numbered streams between entity parts. They belong to the parts, and leave the shard with them.

use std::collections::{BTreeMap, VecDeque};

use cellmesh_proto::{
    Micros, SECOND, ShardId,
    sequence::{Inbox, Outbox},
    shard::{Address, End, Envelope, Id, Payload, Progress, Receipt, Streams, payload, streams},
};

use super::Mint;

/// A sender ends a stream that it has not used for this long.
const IDLE_BEFORE_END: Micros = 30 * SECOND;
/// A receiver remembers an ended stream for this long, for copies that are still on their way.
const LINGER_AFTER_END: Micros = 60 * SECOND;
/// A receiver forgets a stream whose sender was rolled back, and so never ends it, after this long.
const LINGER_WITHOUT_END: Micros = 24 * 3600 * SECOND;

const FIRST: Address = Address {
    entity: None,
    part: 0,
};

#[derive(Default)]
pub(super) struct Post {
    /// By sender and receiver. Only the oldest stream of a pair is on the wire, so that order holds between streams.
    outbound: BTreeMap<(Address, Address), VecDeque<Outbound>>,
    /// By receiver and stream.
    inbound: BTreeMap<(Address, Id), Inbound>,
}

struct Outbound {
    stream: Id,
    outbox: Outbox<Payload>,
    /// Takes no more notes: it has been ended, or it is from before a rollback and its next numbers may be taken.
    sealed: bool,
    last_seen_in: Option<ShardId>,
    used_at: Micros,
}

impl Outbound {
    fn end(&mut self) {
        if !std::mem::replace(&mut self.sealed, true) {
            self.outbox.push(Payload {
                body: Some(payload::Body::End(End {})),
                ..Payload::default()
            });
        }
    }
}

struct Inbound {
    inbox: Inbox,
    ended: bool,
    heard_at: Micros,
}

impl Post {
    pub(super) fn is_empty(&self) -> bool {
        self.outbound.is_empty() && self.inbound.is_empty()
    }

    /// How many notes from one part to another are not acknowledged.
    pub(super) fn pending(&self, from: Address, to: Address) -> usize {
        self.outbound
            .get(&(from, to))
            .into_iter()
            .flatten()
            .map(|stream| stream.outbox.pending().len())
            .sum()
    }

    /// The notes from one part that are not acknowledged.
    pub(super) fn pending_from(&self, from: Address) -> impl Iterator<Item = &Payload> {
        let streams = self
            .outbound
            .range((from, FIRST)..)
            .take_while(move |((sender, _), _)| *sender == from);
        streams
            .flat_map(|(_, streams)| streams)
            .flat_map(|stream| stream.outbox.pending())
    }

    pub(super) fn is_sending(&self, from: Address) -> bool {
        self.outbound
            .range((from, FIRST)..)
            .next()
            .is_some_and(|((sender, _), _)| *sender == from)
    }

    pub(super) fn send(
        &mut self,
        from: Address,
        to: Address,
        payload: Payload,
        mint: &mut Mint,
        now: Micros,
    ) {
        let streams = self.outbound.entry((from, to)).or_default();
        if streams.back().is_none_or(|stream| stream.sealed) {
            let (stream, outbox) = (mint.id(), Outbox::default());
            streams.push_back(Outbound {
                stream,
                outbox,
                sealed: false,
                last_seen_in: None,
                used_at: now,
            });
        }
        let open = streams.back_mut().expect("the last stream is open");
        open.used_at = now;
        open.outbox.push(payload);
    }

    /// Says whether the receipt was news.
    pub(super) fn acknowledge(&mut self, receipt: &Receipt, sender: ShardId, now: Micros) -> bool {
        let pair = (
            receipt.from.unwrap_or_default(),
            receipt.to.unwrap_or_default(),
        );
        let oldest = self.outbound.get_mut(&pair).and_then(VecDeque::front_mut);
        let Some(stream) = oldest.filter(|stream| Some(stream.stream) == receipt.stream) else {
            return false;
        };
        stream.last_seen_in = Some(sender);
        stream
            .outbox
            .acknowledge(receipt.progress.unwrap_or_default(), now)
    }

    /// Sends again at once what waits for a receiver that has turned up somewhere else.
    pub(super) fn redirect(&mut self, from: Address, to: Address) {
        if let Some(stream) = self
            .outbound
            .get_mut(&(from, to))
            .and_then(VecDeque::front_mut)
        {
            stream.last_seen_in = None;
            stream.outbox.rewind();
        }
    }

    /// As [`redirect`](Self::redirect), for every receiver for which `moved` holds.
    pub(super) fn redirect_where(&mut self, moved: impl Fn(Address) -> bool) {
        let pairs: Vec<_> = self
            .outbound
            .keys()
            .copied()
            .filter(|(_, to)| moved(*to))
            .collect();
        pairs
            .into_iter()
            .for_each(|(from, to)| self.redirect(from, to));
    }

    /// The receivers that have not answered in time.
    pub(super) fn silent(&self, now: Micros) -> impl Iterator<Item = Address> {
        let is_overdue = move |streams: &VecDeque<Outbound>| {
            streams.front().is_some_and(|it| it.outbox.is_overdue(now))
        };
        self.outbound
            .iter()
            .filter(move |(_, streams)| is_overdue(streams))
            .map(|((_, to), _)| *to)
    }

    /// Ends the streams of each sender for which `wanted` holds, and says whether all of those are over.
    pub(super) fn wind_up(&mut self, wanted: impl Fn(Address) -> bool) -> bool {
        let streams = self
            .outbound
            .iter_mut()
            .filter(|((from, _), _)| wanted(*from))
            .flat_map(|(_, streams)| streams);
        streams.map(Outbound::end).count() == 0
    }

    /// Says whether the envelope is the next of its stream, and what to answer.
    pub(super) fn accept(&mut self, envelope: &Envelope, now: Micros) -> (bool, Progress) {
        let key = (
            envelope.to.unwrap_or_default(),
            envelope.stream.unwrap_or_default(),
        );
        let stream = self.inbound.entry(key).or_insert(Inbound {
            inbox: Inbox::default(),
            ended: false,
            heard_at: now,
        });
        let fresh = stream.inbox.accept(envelope.number, envelope.floor);
        stream.ended |= fresh && is_end(envelope);
        stream.heard_at = now;
        (fresh, stream.inbox.progress())
    }

    /// Hands over each envelope that is due, with the shard that last answered on its stream.
    pub(super) fn poll(&mut self, now: Micros, mut send: impl FnMut(Option<ShardId>, Envelope)) {
        self.outbound.retain(|&(from, to), streams| {
            while streams
                .pop_front_if(|stream| stream.sealed && stream.outbox.pending().is_empty())
                .is_some()
            {}
            let Some(Outbound {
                stream,
                outbox,
                last_seen_in,
                ..
            }) = streams.front_mut()
            else {
                return false;
            };
            last_seen_in.take_if(|_| outbox.is_overdue(now));
            let (from, to, stream, floor) = (Some(from), Some(to), Some(*stream), outbox.floor());
            for (number, payload) in outbox.poll(now) {
                let payload = Some(payload.clone());
                send(
                    *last_seen_in,
                    Envelope {
                        from,
                        to,
                        stream,
                        number,
                        floor,
                        payload,
                        ..Envelope::default()
                    },
                );
            }
            true
        });
    }

    pub(super) fn retry_at(&self) -> Option<Micros> {
        self.outbound
            .values()
            .filter_map(|streams| streams.front()?.outbox.retry_at())
            .min()
    }

    pub(super) fn close_idle(&mut self, now: Micros) {
        for stream in self.outbound.values_mut().flatten() {
            if stream.outbox.pending().is_empty() && now >= stream.used_at + IDLE_BEFORE_END {
                stream.end();
            }
        }
        let linger = |stream: &Inbound| {
            if stream.ended {
                LINGER_AFTER_END
            } else {
                LINGER_WITHOUT_END
            }
        };
        self.inbound
            .retain(|_, stream| now < stream.heard_at + linger(stream));
    }

    /// Lets the streams to a destroyed part lapse. Their senders' `End` will go to its home, and not come here.
    pub(super) fn end_inbound(&mut self, to: Address) {
        let streams = self
            .inbound
            .range_mut((to, Id::default())..)
            .take_while(|((receiver, _), _)| *receiver == to);
        streams.for_each(|(_, stream)| stream.ended = true);
    }

    /// The streams of one part.
    pub(super) fn export(&self, owner: Address) -> Streams {
        let outbound = self
            .outbound
            .range((owner, FIRST)..)
            .take_while(|((from, _), _)| *from == owner);
        let inbound = self
            .inbound
            .range((owner, Id::default())..)
            .take_while(|((to, _), _)| *to == owner);
        export(outbound, inbound)
    }

    /// The streams of all parts for which `wanted` holds.
    pub(super) fn export_where(&self, wanted: impl Fn(Address) -> bool) -> Streams {
        let outbound = self.outbound.iter().filter(|((from, _), _)| wanted(*from));
        export(
            outbound,
            self.inbound.iter().filter(|((to, _), _)| wanted(*to)),
        )
    }

    pub(super) fn take(&mut self, owner: Address) -> Streams {
        let streams = self.export(owner);
        for stream in &streams.outbound {
            self.outbound
                .remove(&(owner, stream.to.unwrap_or_default()));
        }
        for stream in &streams.inbound {
            self.inbound
                .remove(&(owner, stream.stream.unwrap_or_default()));
        }
        streams
    }

    pub(super) fn import(&mut self, streams: Streams, rolled_back: bool, now: Micros) {
        for saved in streams.outbound {
            let pair = (saved.from.unwrap_or_default(), saved.to.unwrap_or_default());
            self.outbound.entry(pair).or_default().push_back(Outbound {
                stream: saved.stream.unwrap_or_default(),
                outbox: Outbox::resume(saved.floor, saved.payloads),
                sealed: saved.sealed || rolled_back,
                last_seen_in: saved.last_seen_in.map(ShardId),
                used_at: now,
            });
        }
        for saved in streams.inbound {
            let key = (
                saved.to.unwrap_or_default(),
                saved.stream.unwrap_or_default(),
            );
            let stream = Inbound {
                inbox: Inbox::resume(saved.delivered),
                ended: saved.ended,
                heard_at: now,
            };
            self.inbound.insert(key, stream);
        }
    }
}

fn is_end(envelope: &Envelope) -> bool {
    matches!(
        envelope.payload,
        Some(Payload {
            body: Some(payload::Body::End(_)),
            ..
        })
    )
}

fn export<'a>(
    outbound: impl Iterator<Item = (&'a (Address, Address), &'a VecDeque<Outbound>)>,
    inbound: impl Iterator<Item = (&'a (Address, Id), &'a Inbound)>,
) -> Streams {
    let outbound = outbound.flat_map(|(&(from, to), streams)| {
        streams.iter().map(move |stream| streams::Outbound {
            from: Some(from),
            to: Some(to),
            stream: Some(stream.stream),
            floor: stream.outbox.floor(),
            payloads: stream.outbox.pending().iter().cloned().collect(),
            sealed: stream.sealed,
            last_seen_in: stream.last_seen_in.map(|shard| shard.0),
        })
    });
    let inbound = inbound.map(|(&(to, id), stream)| streams::Inbound {
        to: Some(to),
        stream: Some(id),
        delivered: stream.inbox.progress().delivered,
        ended: stream.ended,
    });
    Streams {
        outbound: outbound.collect(),
        inbound: inbound.collect(),
    }
}

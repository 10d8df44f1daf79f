//! What one step sends out.

use std::collections::BTreeMap;

use bytes::Bytes;
use cellmesh_proto::{
    Destination, MemberId, ShardId,
    client::Close,
    shard::{Id, Kick, Log, Mail, Outputs, Receipt, Repartitioning, Request, Timing, request},
};

#[derive(Default)]
pub(super) struct Outgoing {
    mail: BTreeMap<Destination, Mail>,
    /// Only the last receipt for a stream matters. The key is the stream, its turn, and the part that received on it.
    receipts: BTreeMap<(Id, u64, i32), (Destination, Receipt)>,
    requests: Vec<Request>,
    logs: Vec<Log>,
    timings: Vec<Timing>,
    pub(super) repartitioning: Repartitioning,
    pub(super) overloaded_calls: u32,
}

impl Outgoing {
    pub(super) fn mail_for(&mut self, shard: ShardId) -> &mut Mail {
        self.mail.entry(Destination::Shard(shard)).or_default()
    }

    pub(super) fn mail_for_gate_of(&mut self, session: Id) -> &mut Mail {
        self.mail
            .entry(Destination::Gate(MemberId(session.high)))
            .or_default()
    }

    pub(super) fn receipt(&mut self, to: Destination, receipt: Receipt) {
        let key = (
            receipt.stream.unwrap_or_default(),
            receipt.turn,
            receipt.to.unwrap_or_default().part,
        );
        self.receipts.insert(key, (to, receipt));
    }

    pub(super) fn kick(&mut self, session: Id, close: Close) {
        self.mail_for_gate_of(session).kicks.push(Kick {
            connection: session.low,
            close: Some(close),
        });
    }

    pub(super) fn request(
        &mut self,
        entity: Id,
        ticket: Option<Id>,
        trace: &Bytes,
        body: request::Body,
    ) {
        self.requests.push(Request {
            entity: Some(entity),
            ticket,
            trace: trace.clone(),
            body: Some(body),
        });
    }

    pub(super) fn log(&mut self, entity: Option<Id>, trace: &Bytes, message: String) {
        self.logs.push(Log {
            message,
            entity,
            trace: trace.clone(),
        });
    }

    pub(super) fn timing(&mut self, timing: Timing) {
        self.timings.push(timing);
    }

    pub(super) fn finish(&mut self, sender: ShardId) -> Outputs {
        let Self {
            mut mail,
            receipts,
            requests,
            logs,
            timings,
            repartitioning,
            overloaded_calls,
        } = std::mem::take(self);
        for (to, receipt) in receipts.into_values() {
            mail.entry(to).or_default().receipts.push(receipt);
        }
        let batches = mail.into_iter().flat_map(|(to, mail)| {
            Mail {
                sender: Destination::Shard(sender).route(),
                ..mail
            }
            .into_batches(to)
        });
        Outputs {
            batches: batches.collect(),
            requests,
            logs,
            timings,
            repartitioning: Some(repartitioning),
            overloaded_calls,
            ..Outputs::default()
        }
    }
}

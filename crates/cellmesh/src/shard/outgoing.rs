//! What one step sends out.

use std::collections::BTreeMap;

use cellmesh_proto::{
    Destination, MemberId, ShardId,
    client::Close,
    shard::{Id, Kick, Log, Mail, Outputs, Receipt, Repartitioning, Request, Timing, request},
};

use super::domain::{Address, Trace};

#[derive(Default)]
pub(crate) struct Outgoing {
    mail: BTreeMap<Destination, Mail>,
    /// Only the last receipt for a stream matters, so each replaces the one before.
    receipts: BTreeMap<ReceiptKey, (Destination, Receipt)>,
    requests: Vec<Request>,
    logs: Vec<Log>,
    pub(super) metrics: StepMetrics,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ReceiptKey {
    pub(super) stream: Id,
    pub(super) turn: u64,
    pub(super) receiver: Address,
}

#[derive(Default)]
pub(super) struct StepMetrics {
    pub(super) timings: Vec<Timing>,
    pub(super) repartitioning: Repartitioning,
    pub(super) overloaded_calls: u32,
}

impl Outgoing {
    pub(super) fn mail_for(&mut self, shard: ShardId) -> &mut Mail {
        self.mail.entry(Destination::Shard(shard)).or_default()
    }

    /// A session's id is its gate's member id and its connection's number.
    pub(super) fn mail_for_gate_of(&mut self, session: Id) -> &mut Mail {
        self.mail
            .entry(Destination::Gate(MemberId(session.high)))
            .or_default()
    }

    pub(super) fn receipt(&mut self, key: ReceiptKey, to: Destination, receipt: Receipt) {
        self.receipts.insert(key, (to, receipt));
    }

    pub(super) fn kick(&mut self, session: Id, close: Close) {
        let kick = Kick {
            connection: session.low,
            close: Some(close),
        };
        self.mail_for_gate_of(session).kicks.push(kick);
    }

    /// Asks the host for something. Its answer will carry the entity and the ticket.
    pub(super) fn request(
        &mut self,
        entity: Id,
        ticket: Option<Id>,
        trace: &Trace,
        body: request::Body,
    ) {
        self.requests.push(Request {
            entity: Some(entity),
            ticket,
            trace: trace.clone(),
            body: Some(body),
        });
    }

    pub(super) fn log_error(&mut self, entity: Option<Id>, trace: &Trace, message: String) {
        self.logs.push(Log {
            message,
            entity,
            trace: trace.clone(),
            is_system_panic: false,
        });
    }

    pub(super) fn log_system_panic(&mut self, entity: Id, message: String) {
        self.logs.push(Log {
            message,
            entity: Some(entity),
            is_system_panic: true,
            ..Log::default()
        });
    }

    pub(super) fn finish(&mut self, sender: ShardId) -> Outputs {
        let Self {
            mut mail,
            receipts,
            requests,
            logs,
            metrics,
        } = std::mem::take(self);
        for (to, receipt) in receipts.into_values() {
            mail.entry(to).or_default().receipts.push(receipt);
        }

        let mut batches = Vec::new();
        for (to, mut mail) in mail {
            mail.sender = Destination::Shard(sender).route();
            batches.extend(mail.into_batches(to));
        }
        Outputs {
            batches,
            requests,
            logs,
            timings: metrics.timings,
            repartitioning: Some(metrics.repartitioning),
            overloaded_calls: metrics.overloaded_calls,
            ..Outputs::default()
        }
    }
}

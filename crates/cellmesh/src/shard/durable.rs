//! Durable calls.
//!
//! Each is a row in SQL that names one shard as its holder. Only that shard acts on it: it runs the call, passes it on or
//! sends it back. What it does to the row is saved together with what the handler did, under the shard's fence. So a
//! crash keeps both or neither, and the call takes effect once.

use std::collections::BTreeMap;

use bytes::Bytes;
use cellmesh_proto::{
    Micros, SECOND, ShardId,
    client::Close,
    shard::{
        Address, Call, CallChange, DurableCall, Envelope, ExternalResult, Fetch, Fetched, Id, Part,
        Payload, Purpose, payload, request, stored::Body,
    },
};
use prost::Message;

use super::{
    Shard,
    calls::{response_of, result_of},
    delivery::absence_of,
    records::{self, Unreadable},
};
use crate::{
    Caller, Fault, Mailbox, Refusal, blueprint::ACCOUNT, data, function::Input, message::Topic,
    outside,
};

const TIMER_RETRY_DELAY: Micros = 60 * SECOND;

#[derive(Default)]
pub(super) struct Durable {
    /// What this shard has done to rows, until no fetch can show them as they were before.
    changes: BTreeMap<Id, CallChange>,
    is_fetching: bool,
    /// Rows may wait that the fetch under way does not show.
    must_fetch: bool,
}

impl Durable {
    pub(super) fn changes(&self) -> impl ExactSizeIterator<Item = &CallChange> {
        self.changes.values()
    }

    pub(super) fn restore(&mut self, changes: Vec<CallChange>) {
        // Copied, so that none keeps a whole snapshot alive.
        let own = |change: CallChange| CallChange {
            data: Bytes::copy_from_slice(&change.data),
            ..change
        };
        self.changes = changes
            .into_iter()
            .map(|change| (change.id.unwrap_or_default(), own(change)))
            .collect();
    }
}

/// The part that a row is on its way to. An [outcome](super::outcomes) goes first to the sender's base part, if there is one.
pub(super) fn destination(call: &DurableCall) -> Address {
    match (&call.response, call.from.unwrap_or_default()) {
        (None, _) => call.to.unwrap_or_default(),
        (Some(_), from) if from.id().has_base() && !call.is_for_cell => from.id().part(Part::Base),
        (Some(_), from) => from.id().part(Part::Cell),
    }
}

/// The rows.
impl Shard {
    pub(super) fn send_durably(&mut self, id: Id, mut call: DurableCall, trace: &Bytes) {
        call.from = Some(self.address(id));
        call.trace = trace.clone();
        let is_handled = self
            .handler_of_outcome(self.world.entities[&id].kind, &call)
            .is_some();
        call.call.get_or_insert_default().wants_reply = is_handled;
        if !self.can_exist(destination(&call)) {
            call.response = Some(response_of(None, Err(Fault::NoSuchEntity.into())));
        }
        match self.handoffs.unclaimed_mut(id) {
            Some(arrival) => {
                self.backlog.add_row(&call);
                arrival.calls.push(call);
            }
            None => self.file_at_home(call),
        }
        self.commit();
    }

    pub(super) fn file_at_home(&mut self, call: DurableCall) {
        let home_of = |part: Address| {
            self.instances
                .route(self.world.home(part.id()), self.world.base_shards)
        };
        let (holder, sender) = (
            home_of(destination(&call)),
            home_of(call.from.unwrap_or_default()),
        );
        let is_external_request = !call.external_request.is_empty() && call.response.is_none();
        self.change_row(call, Some(holder)).answered_at = is_external_request.then_some(sender.0);
        self.save_soon();
    }

    /// Gives a row to a shard, or deletes it.
    pub(super) fn file(&mut self, call: DurableCall, holder: Option<ShardId>) {
        self.change_row(call, holder);
        self.save_soon();
    }

    /// As [`file`](Self::file), with whatever save comes next.
    pub(super) fn change_row(
        &mut self,
        call: DurableCall,
        holder: Option<ShardId>,
    ) -> &mut CallChange {
        self.backlog.add_row(&call);
        let (id, data) = (call.id, holder.map(|_| call.into_row()).unwrap_or_default());
        let (version, holder) = (self.version, holder.map(|shard| shard.0));
        self.changed_version = version;
        let change = CallChange {
            id,
            version,
            holder,
            data,
            ..CallChange::default()
        };
        self.durable
            .changes
            .entry(id.unwrap_or_default())
            .insert_entry(change)
            .into_mut()
    }

    /// Tells the holders of the rows that SQL now has. If that is lost, their hosts find the rows a little later.
    pub(super) fn announce_filed(&mut self) {
        if self.durable.is_fetching {
            return;
        }
        let stored = self.durable.changes.extract_if(.., |_, change| {
            change.version <= self.commits.stored_version
        });
        for holder in stored
            .filter(|(_, it)| it.due <= self.world.utc())
            .filter_map(|(_, it)| it.answered_at.or(it.holder))
            .map(ShardId)
        {
            if holder == self.world.shard {
                self.durable.must_fetch = true;
            } else if holder != ShardId::OUTSIDE {
                self.out.mail_for(holder).calls_wait = true;
            }
        }
        if self.durable.must_fetch {
            self.fetch_calls();
        }
    }

    pub(super) fn fetch_calls(&mut self) {
        self.durable.must_fetch = self.durable.is_fetching;
        if !self.durable.is_fetching {
            self.fetch_after(None);
        }
    }

    fn fetch_after(&mut self, after: Option<Id>) {
        self.durable.is_fetching = true;
        self.out.request(
            self.world.own_id(),
            None,
            &Bytes::new(),
            request::Body::Fetch(Fetch { after }),
        );
    }

    pub(super) fn take_fetched(&mut self, Fetched { calls, last }: Fetched) {
        for data in calls {
            let call = records::decode(&data).and_then(|stored| match stored.body {
                Some(Body::Call(call)) => Ok(call),
                _ => Err(Unreadable::Misplaced),
            });
            match call {
                Ok(call) if self.has_acted_on(&call) => {}
                Ok(call) => {
                    let (to, body) = (Some(destination(&call)), Some(payload::Body::Durable(call)));
                    self.take_envelope(Envelope {
                        to,
                        payload: Some(Payload {
                            body,
                            ..Payload::default()
                        }),
                        ..Envelope::default()
                    });
                }
                Err(error) => self.out.log(
                    None,
                    &Bytes::new(),
                    format!("a durable call stays in storage: {error}"),
                ),
            }
        }
        self.durable.is_fetching = false;
        if last.is_some() && !self.world.is_backlogged {
            self.fetch_after(last);
        }
    }

    fn has_acted_on(&self, call: &DurableCall) -> bool {
        self.durable
            .changes
            .contains_key(&call.id.unwrap_or_default())
    }
}

/// The game's part.
impl Shard {
    /// Acts on a row whose destination is here, or does not exist.
    pub(super) fn take_durable(&mut self, call: DurableCall) {
        if self.has_acted_on(&call) {
            return;
        }
        self.world
            .resident_mut(destination(&call))
            .into_iter()
            .for_each(|it| it.committed_version = self.version);
        if let Some(result) = call.response.clone().and_then(result_of) {
            let external_result = |value: Bytes| {
                outside::reply(
                    &call.external_request,
                    ExternalResult::decode(value).unwrap_or_default(),
                )
            };
            let result = if call.external_request.is_empty() {
                result
            } else {
                result.and_then(external_result)
            };
            return self.take_outcome(call, result);
        }
        let result = self.run_durable(&call);
        if call.is_timer {
            self.end_durable_timer(call, result.err());
        } else if result.is_err()
            || call.relay.is_some()
            || call.call.as_ref().is_some_and(|call| call.wants_reply)
        {
            self.file_at_home(DurableCall {
                response: Some(response_of(None, result)),
                ..call
            });
        } else {
            self.file(call, None);
        }
    }

    fn run_durable(&mut self, durable: &DurableCall) -> Result<Bytes, Refusal> {
        let (to, call, trace) = (
            destination(durable),
            durable.call.clone().unwrap_or_default(),
            &durable.trace,
        );
        if call.purpose() == Purpose::Creation {
            return self.create_as_ordered(to.id(), &call, trace);
        }
        let entity = self
            .world
            .resident(to)
            .filter(|entity| entity.is_present())
            .ok_or(absence_of(to))?;
        if call.purpose() == Purpose::Kick {
            let was_in = entity.kind == ACCOUNT && entity.control.is_some();
            was_in.then(|| self.kick(to.id(), Close::decode(call.args).unwrap_or_default(), trace));
            return Ok(data::encode(&was_in));
        } else if call.purpose() == Purpose::Erasure {
            self.destroy(to.id());
            return Ok(data::encode(&()));
        }
        let defers = |function: usize| self.world.blueprint.functions[function].defers();
        if self
            .world
            .layout(entity.kind)
            .handlers(Topic::Call, &call.name)
            .any(|it| defers(it.binding.function))
        {
            let reason = format!(
                "{} was sent durably, but its handler takes a Responder",
                call.name
            );
            self.out.log(Some(to.id()), trace, reason.clone());
            return Err(Fault::InternalError.because(reason));
        }
        self.keep_awake(to.id());
        let from = durable.from.unwrap_or_default();
        let caller = if from == Address::outside() {
            Caller::Operator
        } else {
            Caller::Entity(Mailbox::of(from))
        };
        let caller = if durable.is_timer {
            Caller::Engine
        } else {
            caller
        };
        if let Caller::Entity(_) = caller {
            self.check_kind(to.id(), &call.name)?;
        }
        let input = Input {
            args: &call.args,
            caller,
            asker: None,
        };
        self.dispatch(to.id(), Topic::Call, &call.name, input, trace)
            .map(Option::unwrap_or_default)
    }
}

/// Durable timers: calls from a base part to itself, whose rows no fetch shows until they are due.
impl Shard {
    pub(super) fn start_durable_timer(
        &mut self,
        id: Id,
        timer: Id,
        due: Micros,
        call: Call,
        trace: &Bytes,
    ) {
        let (own, call, trace) = (Some(self.address(id)), Some(call), trace.clone());
        let row = DurableCall {
            id: Some(timer),
            from: own,
            to: own,
            call,
            trace,
            is_timer: true,
            ..Default::default()
        };
        self.set_durable_timer(row, due);
        self.commit();
    }

    fn set_durable_timer(&mut self, row: DurableCall, due: Micros) {
        let (owner, change) = (
            destination(&row).entity,
            self.change_row(row, Some(self.world.shard)),
        );
        (change.due, change.timer_of) = (due.min(i64::MAX.cast_unsigned()), owner);
    }

    /// The id may have come from a client, and be that of another's row.
    pub(super) fn cancel_durable_timer(&mut self, id: Id, timer: Id) {
        if self
            .durable
            .changes
            .get(&timer)
            .is_none_or(|change| change.timer_of == Some(id))
        {
            self.change_row(
                DurableCall {
                    id: Some(timer),
                    ..DurableCall::default()
                },
                None,
            )
            .timer_of = Some(id);
        }
        self.commit();
    }

    fn end_durable_timer(&mut self, row: DurableCall, refusal: Option<Refusal>) {
        let fault = refusal.and_then(|refusal| refusal.cause());
        let is_shelved = self.residence.shelved.contains_key(&destination(&row));
        if is_shelved
            || matches!(
                fault,
                Some(
                    Fault::InternalError
                        | Fault::Overloaded
                        | Fault::UnknownCall
                        | Fault::BadArguments
                )
            )
        {
            self.set_durable_timer(row, self.world.utc() + TIMER_RETRY_DELAY);
            self.save_soon();
        } else {
            self.file(row, None);
        }
    }
}

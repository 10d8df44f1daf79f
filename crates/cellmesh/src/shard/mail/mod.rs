//! Messages between the parts of entities: once each, in order, wherever the two are.
//!
//! | File | Has |
//! |---|---|
//! | [`payload`] | What a message can say |
//! | [`streams`] | The numbering that makes delivery once and in order |
//! | [`routing`] | Finding the shard that has a part |
//! | [`delivery`] | Sending, and handing each payload to the folder that acts on it |
//! | [`directory`] | Each home's record of where its entities' cell parts are |
//! | [`instances`] | Which of the spaces that open and close are open |
//! | [`relations`] | Hierarchies and subscriptions |

mod delivery;
mod directory;
mod instances;
mod payload;
mod relations;
mod routing;
mod streams;

use std::collections::VecDeque;

use cellmesh_proto::{
    Micros,
    shard::{self as wire, ShardState},
};

pub(crate) use self::{
    delivery::{
        absence_of, accept, acknowledge, deliver_local, send, send_envelopes, take_receipt,
    },
    directory::{
        Directory, DirectoryEntry, Location, check_location, next_report_at, report_location,
        report_location_again, report_locations,
    },
    instances::{Instances, inquire, open_instance, request_opening, take_instance_status},
    payload::{Envelope, Message, Payload},
    relations::{Relation, Relations, end_relations, publish, set_relation},
    routing::{Incoming, Route, can_exist, route, take_envelope, take_incoming},
};
use super::domain::{Address, Continuity, Malformed};

/// Messages that one step delivers within the shard, at most. The rest go round through the host,
/// so that entities which call each other for ever cannot hold up the tick.
const LOCAL_MESSAGES_MAX: u32 = 100_000;

#[derive(Default)]
pub(crate) struct Router {
    streams: streams::Streams,
    /// Messages that need no stream, since this shard answers them. Empty between steps.
    local: VecDeque<Message>,
    local_budget: u32,
    pub(crate) directory: Directory,
    pub(crate) instances: Instances,
}

impl Router {
    pub(crate) fn begin_step(&mut self) {
        debug_assert!(
            self.local.is_empty(),
            "a message has been left over from the last step"
        );
        self.local_budget = LOCAL_MESSAGES_MAX;
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.streams.is_empty()
    }

    pub(crate) fn retry_at(&self) -> Option<Micros> {
        self.streams.retry_at()
    }

    pub(crate) fn forget_stale(&mut self, now: Micros) {
        self.streams.end_idle(now);
        self.instances.forget_stale(now);
    }

    /// How many messages from one part to another are not acknowledged.
    pub(crate) fn pending(&self, from: Address, to: Address) -> usize {
        self.streams.pending(from, to)
    }

    /// The payloads from one part that are not acknowledged.
    pub(crate) fn pending_from(&self, from: Address) -> impl Iterator<Item = &wire::Payload> {
        self.streams.pending_from(from)
    }

    /// Whether a part has a stream to another, even an idle one.
    pub(crate) fn is_sending(&self, from: Address) -> bool {
        self.streams.is_sending(from)
    }

    /// Lets the streams to a destroyed part lapse. Their senders' ends will go to its home, and not come here.
    pub(crate) fn let_streams_lapse(&mut self, to: Address) {
        self.streams.end_inbound(to);
    }

    /// Ends the streams of all senders but one, and says whether those are all over.
    pub(crate) fn end_streams_except(&mut self, sender: Address) -> bool {
        self.streams.end_outbound(|from| from != sender)
    }

    /// A part's streams, for its record.
    pub(crate) fn save_streams(&self, owner: Address) -> wire::Streams {
        self.streams.save(owner)
    }

    /// Takes the streams of a part that leaves.
    pub(crate) fn take_streams(&mut self, owner: Address) -> wire::Streams {
        self.streams.take(owner)
    }

    pub(crate) fn restore_streams(
        &mut self,
        saved: Option<wire::Streams>,
        continuity: Continuity,
        now: Micros,
    ) -> Result<(), Malformed> {
        self.streams
            .restore(saved.unwrap_or_default(), continuity, now)
    }

    /// Writes what is in no part's own record into the shard's own.
    pub(crate) fn save(&self, state: &mut ShardState, has_own_record: impl Fn(Address) -> bool) {
        state.streams = Some(self.streams.save_where(|address| !has_own_record(address)));
        state.directory = self.directory.save();
        state.openings = self.instances.openings().cloned().collect();
    }
}

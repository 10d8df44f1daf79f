//! Handing a cell part to another shard. One state machine does it for entering the world,
//! teleports, crossing a border, and leaving the world.
//!
//! The source freezes the part and offers it. The target then *claims* the part's record in SQL.
//! That compare-and-swap checks the record's *hop*, which each hand-off raises, and the source's
//! *generation*, which each recovery raises. It is the only commit point: whoever wins has the part.
//!
//! | The [source] is | It waits for | And then |
//! |---|---|---|
//! | `AwaitingCommit` | SQL to have its last commit, since a claim would save one half of it | Is `Offered` |
//! | `Due` | The end of the step | Is `Offered` |
//! | `Offered` | An acknowledgement. It repeats the offer meanwhile | Forgets the part |
//! | `Offered` | News that the target has opened or closed | Is `Due` again |
//! | `Offered` | A refusal, unless it leaves the world. A closed space. 15 s, for a teleport or an entry | Is `Reclaiming` |
//! | `Reclaiming` | Its own claim for the same hop, since the target's may be on its way | Runs the part again if that wins, and else forgets it |
//!
//! | The [target] is | If the claim wins | If it loses |
//! |---|---|---|
//! | `Claiming` | Runs the part | Has nothing to drop |
//! | `RunningUnclaimed`, after a crossing | Saves the part, and releases its commits and durable calls | Drops the part and all that it did |
//!
//! Either way the target acknowledges. A claim loses only if the hop is already taken, or if the
//! source has been recovered. A recovered source ignores the acknowledgement, and keeps the part.
//!
//! Only a crossing runs before its claim, so that the entity misses no tick. A crossing is never
//! given up for time, since its target may have run it.
//!
//! | After a crash of | What happens |
//! |---|---|
//! | The source | A claim that has won stands. Any later one loses to the source's new generation, and the source offers again or still runs the part |
//! | The target | A claim that won has put the record among its own. Any other offer comes again |
//!
//! Invariants:
//!
//! - A part that is frozen here does not run here.
//! - Nothing of a part that runs unclaimed is saved, and it is offered to no further shard.

mod messages;
mod source;
mod target;

use std::collections::BTreeMap;

use bytes::Bytes;
use cellmesh_proto::{Micros, ShardId, shard::Id};

use self::messages::Offer;
pub(crate) use self::{
    messages::{HandoffFailure, Reason, restore_arrival, restore_departure},
    source::{
        cross, fail_teleport, go_home, request_teleport, send_offers, send_out_entering, take_ack,
        teleport,
    },
    target::{arrive, take_claim_result, take_offer},
};
use super::{
    domain::{Hop, Place, Trace, Version},
    mail::Message,
    storage::DurableCall,
};

#[derive(Default)]
pub(crate) struct Handoffs {
    departures: BTreeMap<Id, Departure>,
    arrivals: BTreeMap<Id, Arrival>,
    /// The entities whose cell part may have to enter the world at the end of this step.
    entering: BTreeMap<Id, Trace>,
    /// A durable call has found its entity in a hand-off, and is fetched again after it.
    has_deferred_durable_calls: bool,
}

/// A part that is frozen at its source.
struct Departure {
    target: ShardId,
    course: Course,
    /// The hop that its record has here. The claim is for the next.
    hop: Hop,
    /// Its record, as the target will store it.
    data: Bytes,
    /// Where it goes on if the source takes it back.
    origin: Option<Place>,
    frozen_in: Version,
    trace: Trace,
    state: SourceState,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Course {
    /// A teleport, or entering the world.
    ToSpace { give_up_at: Micros },
    /// To another cell of the same space.
    Crossing,
    /// Leaving the world. It is never taken back, since a home always takes its parts in the end.
    Home,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum SourceState {
    AwaitingCommit(Version),
    Due,
    Offered { again_at: Micros },
    Reclaiming,
}

/// A claim that is on its way to SQL.
struct Arrival {
    offer: Offer,
    /// Tells a repeat of this claim from a second one.
    token: Id,
    state: TargetState,
}

enum TargetState {
    Claiming,
    RunningUnclaimed(Deferred),
}

/// What a part has done that must wait for its claim.
#[derive(Default)]
pub(crate) struct Deferred {
    pub(crate) commits: bool,
    pub(crate) durable_calls: Vec<DurableCall>,
    /// Messages that wait for a commit.
    pub(crate) held: Vec<Message>,
}

impl Handoffs {
    pub(crate) fn involves(&self, id: Id) -> bool {
        self.departures.contains_key(&id)
            || self.arrivals.contains_key(&id)
            || self.entering.contains_key(&id)
    }

    /// How many parts are leaving or arriving.
    pub(crate) fn len(&self) -> usize {
        self.departures.len() + self.arrivals.len()
    }

    pub(crate) fn expects_player(&self) -> bool {
        self.arrivals.keys().any(|id| id.has_base())
    }

    /// Whether a part runs here, or has run, that is not yet this shard's in SQL.
    pub(crate) fn is_unclaimed(&self, id: Id) -> bool {
        matches!(
            self.arrivals.get(&id),
            Some(Arrival {
                state: TargetState::RunningUnclaimed(_),
                ..
            })
        )
    }

    pub(crate) fn deferred_for(&mut self, id: Id) -> Option<&mut Deferred> {
        match &mut self.arrivals.get_mut(&id)?.state {
            TargetState::RunningUnclaimed(deferred) => Some(deferred),
            TargetState::Claiming => None,
        }
    }

    /// The cell that a part is crossing to, which may be running it already.
    pub(crate) fn crossed_to(&self, id: Id) -> Option<ShardId> {
        let departure = self.departures.get(&id)?;
        (departure.course == Course::Crossing && !self.arrivals.contains_key(&id))
            .then_some(departure.target)
    }

    pub(crate) fn is_offering_to(&self, cell: ShardId) -> bool {
        self.departures
            .values()
            .any(|departure| departure.target == cell)
    }

    /// The last version, up to `version`, whose departures are all settled.
    pub(crate) fn settled_version(&self, version: Version) -> Version {
        self.departures
            .values()
            .map(|departure| departure.frozen_in.previous())
            .fold(version, Version::min)
    }

    pub(crate) fn next_offer_at(&self, stored_version: Version, now: Micros) -> Option<Micros> {
        self.departures
            .values()
            .filter_map(|departure| departure.offer_at(stored_version, now))
            .min()
    }

    /// Has the offers to a shard that has just opened or closed go again at once.
    pub(crate) fn offer_again_to(&mut self, target: ShardId) {
        for departure in self.departures.values_mut() {
            if departure.target == target && matches!(departure.state, SourceState::Offered { .. })
            {
                departure.state = SourceState::Due;
            }
        }
    }

    /// Has a base part's cell part enter the world at the end of this step, if it should then.
    pub(crate) fn consider_entering(&mut self, id: Id, trace: &Trace) {
        self.entering.insert(id, trace.clone());
    }

    pub(crate) fn defer_durable_calls(&mut self) {
        self.has_deferred_durable_calls = true;
    }
}

impl Departure {
    fn offer_at(&self, stored_version: Version, now: Micros) -> Option<Micros> {
        match self.state {
            SourceState::AwaitingCommit(version) => (version <= stored_version).then_some(now),
            SourceState::Due => Some(now),
            SourceState::Offered { again_at } => Some(again_at),
            SourceState::Reclaiming => None,
        }
    }
}

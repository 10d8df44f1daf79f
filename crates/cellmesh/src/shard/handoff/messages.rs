//! What the two ends of a hand-off send and store.

use bytes::Bytes;
use cellmesh_proto::{
    Micros, ShardId,
    shard::{self as wire, HandoffReason, Id, shard_state},
};

use super::{
    Arrival, Course, Deferred, Departure, Handoffs, SourceState, TargetState, source::PATIENCE,
    target,
};
use crate::{
    Refusal,
    shard::{
        Shard,
        domain::{Continuity, Generation, Hop, Malformed, NO_TRACE, Trace, Version, all, required},
        storage,
    },
};

/// A frozen part, as its source offers it.
#[derive(Clone)]
pub(super) struct Offer {
    pub(super) entity: Id,
    /// The hop that the record will have once it is claimed.
    pub(super) hop: Hop,
    pub(super) data: Bytes,
    pub(super) source: ShardId,
    /// The claim loses if the source has been recovered since.
    pub(super) source_generation: Generation,
    /// The version in which the source froze the part.
    pub(super) source_version: Version,
    pub(super) trace: Trace,
}

impl Offer {
    /// `sender` is its source, unless a space's first cell has passed the offer on.
    pub(super) fn from_wire(transfer: wire::Transfer, sender: ShardId) -> Result<Self, Malformed> {
        Ok(Self {
            entity: required(transfer.entity, "an offer's entity")?,
            hop: Hop(transfer.hop),
            data: transfer.data,
            source: transfer.on_behalf_of.map_or(sender, ShardId),
            source_generation: Generation(transfer.source_generation),
            source_version: Version(transfer.source_version),
            trace: transfer.trace,
        })
    }

    pub(super) fn into_wire(self, sender: ShardId) -> wire::Transfer {
        wire::Transfer {
            entity: Some(self.entity),
            hop: self.hop.0,
            data: self.data,
            on_behalf_of: (self.source != sender).then_some(self.source.0),
            source_generation: self.source_generation.0,
            source_version: self.source_version.0,
            trace: self.trace,
        }
    }

    /// With a refusal, nothing is decided: the target will not claim, and the source should.
    pub(super) fn ack(&self, refusal: Option<Refusal>) -> wire::HandoffAck {
        wire::HandoffAck {
            entity: Some(self.entity),
            hop: self.hop.0,
            source_generation: self.source_generation.0,
            refusal: refusal.map(Refusal::into_wire),
        }
    }
}

/// Why a cell part comes into a shard, which decides the hooks that run.
#[derive(Clone, Default)]
pub(crate) enum Reason {
    /// It was running in this shard when it was saved.
    #[default]
    Restored,
    /// It enters the world for the first time.
    First,
    /// It leaves the world, or enters it again.
    Return,
    Teleport,
    /// It goes on in the next cell of its space, with what keeps the change seamless.
    Crossing(Box<wire::Crossing>),
    /// It goes home so that its base part is destroyed too.
    Destroyed,
}

impl Reason {
    pub(crate) fn from_wire(
        reason: HandoffReason,
        crossing: Option<Box<wire::Crossing>>,
    ) -> Result<Self, Malformed> {
        Ok(match reason {
            HandoffReason::Unspecified => Self::Restored,
            HandoffReason::First => Self::First,
            HandoffReason::Return => Self::Return,
            HandoffReason::Teleport => Self::Teleport,
            HandoffReason::Crossing => Self::Crossing(required(crossing, "its crossing")?),
            HandoffReason::Last => Self::Destroyed,
        })
    }

    pub(crate) fn into_wire(self) -> (HandoffReason, Option<Box<wire::Crossing>>) {
        match self {
            Self::Restored => (HandoffReason::Unspecified, None),
            Self::First => (HandoffReason::First, None),
            Self::Return => (HandoffReason::Return, None),
            Self::Teleport => (HandoffReason::Teleport, None),
            Self::Crossing(crossing) => (HandoffReason::Crossing, Some(crossing)),
            Self::Destroyed => (HandoffReason::Last, None),
        }
    }

    pub(super) fn crossing(&self) -> Option<&wire::Crossing> {
        match self {
            Self::Crossing(crossing) => Some(crossing),
            _ => None,
        }
    }
}

/// Why a part is not in a space that it was sent to, or was in.
#[derive(Clone)]
pub(crate) struct HandoffFailure {
    pub(crate) space: ShardId,
    /// `None` if the part was in that space, which has closed.
    pub(crate) refusal: Option<Refusal>,
}

impl From<wire::HandoffFailure> for HandoffFailure {
    fn from(failure: wire::HandoffFailure) -> Self {
        Self {
            space: ShardId(failure.space),
            refusal: failure.refusal.map(Refusal::from_wire),
        }
    }
}

impl From<HandoffFailure> for wire::HandoffFailure {
    fn from(failure: HandoffFailure) -> Self {
        Self {
            space: failure.space.0,
            refusal: failure.refusal.map(Refusal::into_wire),
        }
    }
}

/// A frozen part, for its record.
pub(crate) struct SavedDeparture {
    pub(crate) id: Id,
    pub(crate) hop: Hop,
    pub(crate) changed_version: Version,
    pub(crate) departure: wire::Departure,
}

impl Handoffs {
    /// The departures that have changed after a version, or all of them.
    pub(crate) fn save_departures(
        &self,
        since: Option<Version>,
    ) -> impl Iterator<Item = SavedDeparture> {
        let changed = self
            .departures
            .iter()
            .filter(move |(_, departure)| Some(departure.frozen_in) > since);
        changed.map(|(id, departure)| {
            let give_up_at = match departure.course {
                Course::ToSpace { give_up_at } => Some(give_up_at),
                Course::Crossing => Some(Micros::MAX),
                Course::Home => None,
            };
            let commit_version = match departure.state {
                SourceState::AwaitingCommit(version) => version,
                SourceState::Due | SourceState::Offered { .. } | SourceState::Reclaiming => {
                    Version::default()
                }
            };
            let saved = wire::Departure {
                target: departure.target.0,
                data: departure.data.clone(),
                origin: departure.origin.map(Into::into),
                give_up_at,
                commit_version: commit_version.0,
                is_crossing: departure.course == Course::Crossing,
            };
            SavedDeparture {
                id: *id,
                hop: departure.hop,
                changed_version: departure.frozen_in,
                departure: saved,
            }
        })
    }

    pub(crate) fn save_arrivals(&self) -> Vec<shard_state::Arrival> {
        let save = |arrival: &Arrival| {
            let source = arrival.offer.source;
            let mut saved = shard_state::Arrival {
                transfer: Some(arrival.offer.clone().into_wire(source)),
                source: source.0,
                token: Some(arrival.token),
                ..shard_state::Arrival::default()
            };
            if let TargetState::RunningUnclaimed(deferred) = &arrival.state {
                saved.is_running = true;
                saved.commits = deferred.commits;
                saved.calls = deferred
                    .durable_calls
                    .iter()
                    .cloned()
                    .map(Into::into)
                    .collect();
                saved.held = deferred
                    .held
                    .iter()
                    .map(|message| storage::save_held(Version::default(), message))
                    .collect();
            }
            saved
        };
        self.arrivals.values().map(save).collect()
    }
}

/// The arrivals must have been restored before.
pub(crate) fn restore_departure(
    shard: &mut Shard,
    id: Id,
    hop: Hop,
    saved: wire::Departure,
    frozen_in: Version,
    continuity: Continuity,
) {
    // The time that the source was down does not count against the target.
    let earliest = if continuity == Continuity::RolledBack {
        shard.world.now + PATIENCE
    } else {
        0
    };
    let course = match saved.give_up_at {
        _ if saved.is_crossing => Course::Crossing,
        Some(at) => Course::ToSpace {
            give_up_at: at.max(earliest),
        },
        None => Course::Home,
    };
    let is_reclaiming = shard
        .handoffs
        .arrivals
        .get(&id)
        .is_some_and(|arrival| arrival.offer.source == shard.world.shard);
    let state = if is_reclaiming {
        SourceState::Reclaiming
    } else {
        SourceState::AwaitingCommit(Version(saved.commit_version))
    };
    let departure = Departure {
        target: ShardId(saved.target),
        course,
        hop,
        data: saved.data,
        origin: saved.origin.map(Into::into),
        frozen_in,
        trace: NO_TRACE.clone(),
        state,
    };
    shard.handoffs.departures.insert(id, departure);
}

/// Makes a claim again after a move, with the same token.
pub(crate) fn restore_arrival(
    shard: &mut Shard,
    saved: shard_state::Arrival,
) -> Result<(), Malformed> {
    let offer = Offer::from_wire(
        required(saved.transfer, "an arrival's offer")?,
        ShardId(saved.source),
    )?;
    let offer = Offer {
        source: ShardId(saved.source),
        ..offer
    };
    let mut state = TargetState::Claiming;
    if saved.is_running {
        let held = saved
            .held
            .into_iter()
            .map(storage::restore_held)
            .collect::<Result<_, _>>()?;
        state = TargetState::RunningUnclaimed(Deferred {
            commits: saved.commits,
            durable_calls: all(saved.calls)?,
            held,
        });
    }
    target::claim(
        shard,
        Arrival {
            offer,
            token: required(saved.token, "an arrival's token")?,
            state,
        },
    );
    Ok(())
}

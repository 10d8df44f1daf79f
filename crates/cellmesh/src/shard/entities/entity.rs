//! What the engine keeps of one part of an entity, besides its components and its pose.

use std::{collections::BTreeSet, sync::LazyLock};

use cellmesh_nav::Plot;
use cellmesh_proto::{
    Micros,
    shard::{self as wire, Id},
};

use super::{Components, Deadlines};
use crate::{
    Pose,
    blueprint::Layout,
    data::Unknown,
    shard::{
        base::{BaseState, ControlToken},
        domain::{Hop, Place, Version},
        execution::Timer,
        handoff::HandoffFailure,
        mail::Relations,
        replication::{Links, Replicated},
    },
};

#[derive(Default)]
pub(crate) struct Entity {
    pub(crate) hop: Hop,
    /// Present from a player's login to the logout.
    pub(crate) control: Option<Box<ControlToken>>,
    /// All that it waits for: times, replies and a path.
    pub(crate) timers: Vec<Timer>,
    pub(crate) relations: Relations,
    /// Only a base part has this.
    pub(crate) base: Option<Box<BaseState>>,
    /// Only a cell part uses these: how it is in the world, and whom its hooks know to be in view.
    pub(crate) presence: Presence,
    pub(crate) view: BTreeSet<Id>,
    /// The tiles that a building takes.
    pub(crate) footprint: Box<[Plot]>,
    /// The components and fields that only another version of the game has.
    pub(crate) unknown_fields: Option<Box<Unknown>>,
    pub(crate) runtime: Runtime,
}

/// What can change without a save being due. Some of it goes into a record that is saved anyway.
#[derive(Default)]
pub(crate) struct Runtime {
    pub(crate) links: Links,
    pub(crate) replicated: Replicated,
    /// Present if it goes at the end of this step.
    pub(crate) leaving: Option<Leaving>,
    /// The last version in which it had a part in a commit.
    pub(crate) committed_version: Version,
    /// The version in which it was spawned, unless it has been restored or handed off since.
    pub(crate) spawned_in: Option<Version>,
    /// After a crossing was refused: it tries no other before this time.
    pub(crate) stays_until: Option<Micros>,
    /// When a cell part last reported its location from this shard, or a base part last repeated
    /// its control token.
    pub(crate) reported_at: Option<Micros>,
    /// Whether the store lists it among the entities that have a link.
    pub(super) is_listed_as_linked: bool,
    /// As they are filed in the store's queues.
    pub(super) deadlines: Deadlines,
}

pub(crate) struct Leaving {
    pub(crate) exit: Exit,
    pub(crate) hooks_run: HooksRun,
}

/// Why an entity goes.
pub(crate) enum Exit {
    Destroyed,
    Teleport(Box<Place>),
    /// A cell part leaves the world. It has a failure if its base part has not asked for that.
    Home(Option<Box<HandoffFailure>>),
}

/// How far an entity that goes has got with its last hooks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum HooksRun {
    None,
    LeftSpace,
    Destroyed,
}

impl Runtime {
    pub(crate) fn exit(&self) -> Option<&Exit> {
        self.leaving.as_ref().map(|leaving| &leaving.exit)
    }

    pub(crate) fn hooks_run(&self) -> HooksRun {
        self.leaving
            .as_ref()
            .map_or(HooksRun::None, |leaving| leaving.hooks_run)
    }

    /// Replaces any earlier exit.
    pub(crate) fn set_exit(&mut self, exit: Exit) {
        let hooks_run = self.hooks_run();
        self.leaving = Some(Leaving { exit, hooks_run });
    }
}

impl Entity {
    /// Whether it still takes mail. One that teleports does to the last, as its mail goes with it.
    #[inline]
    pub(crate) fn is_present(&self) -> bool {
        match &self.runtime.leaving {
            None
            | Some(Leaving {
                exit: Exit::Teleport(_),
                ..
            }) => true,
            Some(Leaving {
                exit: Exit::Home(_),
                hooks_run,
            }) => *hooks_run == HooksRun::None,
            Some(Leaving {
                exit: Exit::Destroyed,
                ..
            }) => false,
        }
    }

    pub(crate) fn is_leaving(&self) -> bool {
        self.runtime.leaving.is_some()
    }

    pub(crate) fn is_dormant(&self) -> bool {
        self.base.as_ref().is_some_and(|base| base.is_dormant())
    }

    pub(super) fn runs_systems(&self) -> bool {
        !self.is_leaving() && !self.is_dormant()
    }

    /// A base part's state. A cell part reads as one that has nothing set.
    pub(crate) fn base(&self) -> &BaseState {
        static UNSET: LazyLock<BaseState> = LazyLock::new(BaseState::default);
        self.base.as_deref().unwrap_or(&UNSET)
    }

    pub(crate) fn base_mut(&mut self) -> &mut BaseState {
        self.base.get_or_insert_default()
    }

    /// The connection of the client that controls it.
    pub(crate) fn session(&self) -> Option<Id> {
        self.control.as_ref()?.session
    }

    pub(crate) fn is_teammate_of(&self, other: &Self) -> bool {
        self.presence.team.is_some() && self.presence.team == other.presence.team
    }
}

/// An entity that is not in the store yet.
pub(crate) struct NewEntity {
    pub(crate) kind: usize,
    pub(crate) pose: Pose,
    pub(crate) components: Components,
    pub(crate) state: Entity,
}

impl NewEntity {
    pub(crate) fn new(kind: usize, layout: &Layout) -> Self {
        Self {
            kind,
            pose: Pose::default(),
            components: Components::new(layout),
            state: Entity::default(),
        }
    }
}

/// What a cell part keeps from entering the world until it leaves.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Presence {
    /// The id of the base part's [`Entry`](crate::shard::Entry) for which it came out.
    pub(crate) entry: Option<Id>,
    /// The hop with which it came out.
    pub(crate) entered_hop: Hop,
    /// Where it last left a permanent space.
    pub(crate) return_to: Option<Place>,
    pub(crate) team: Option<Id>,
    pub(crate) view_radius: Option<f32>,
    pub(crate) importance: Option<f32>,
}

impl Presence {
    pub(crate) fn importance(&self) -> f32 {
        self.importance.unwrap_or(1.0)
    }
}

impl From<wire::Presence> for Presence {
    fn from(presence: wire::Presence) -> Self {
        Self {
            entry: presence.entry,
            entered_hop: Hop(presence.entered_hop),
            return_to: presence.return_to.map(Place::from),
            team: presence.team,
            view_radius: presence.view_radius,
            importance: presence.importance,
        }
    }
}

impl From<Presence> for wire::Presence {
    fn from(presence: Presence) -> Self {
        Self {
            entry: presence.entry,
            entered_hop: presence.entered_hop.0,
            return_to: presence.return_to.map(Into::into),
            team: presence.team,
            view_radius: presence.view_radius,
            importance: presence.importance,
        }
    }
}

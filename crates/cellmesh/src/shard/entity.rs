//! One part of one entity.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use cellmesh_proto::{
    Micros,
    shard::{Base, ControlToken, HandoffFailure, Id, PathQuery, Place, Presence, Timer},
};

use super::{components::Components, link::Link, relations::Ties, shown::Shown};
use crate::{
    Pose,
    blueprint::{ACCOUNT, Layout},
};

/// Why an entity goes at the end of this step.
pub(super) enum Exit {
    Destroyed,
    Teleport(Place),
    /// A cell part leaves the world; with a setback if its base part has not asked for that.
    Home(Option<HandoffFailure>),
}

pub(crate) struct Entity {
    pub(crate) kind: usize,
    pub(crate) pose: Pose,
    pub(crate) components: Components,
    pub(crate) relations: Ties,
    pub(crate) control: Option<Box<ControlToken>>,
    /// Present while the grant has a session, or one that can be resumed.
    pub(crate) link: Option<Box<Link>>,
    pub(super) hop: u64,
    pub(super) changed_version: u64,
    /// The last version in which it had a part in a commit.
    pub(super) committed_version: u64,
    /// It crosses no border before then.
    pub(super) stays_until: Micros,
    /// Timers, and waits for replies.
    pub(super) timers: Vec<Timer>,
    pub(super) exit: Option<Exit>,
    /// It has had the hooks of leaving its space, and those of its destruction.
    pub(super) has_taken_leave: bool,
    pub(super) is_mourned: bool,
    pub(super) shown: Shown,

    pub(super) base: Option<Box<BasePart>>,

    pub(crate) presence: Presence,
    pub(super) path: Option<Box<PathQuery>>,
    /// The entities that its hooks know to be in view.
    pub(super) view: BTreeSet<Id>,
    /// When a cell part next tells its home where it is, or a base part repeats its grant and its watches.
    pub(super) report_at: Micros,
}

#[derive(Default)]
pub(super) struct BasePart {
    pub(super) state: Base,
    /// The cell part's link, while that is in no space. It keeps the order of frames and calls from one stay to the next.
    pub(super) cell_link: Option<Box<Link>>,
    /// By [client](super::link::Tether::client).
    pub(super) watch_links: BTreeMap<Id, Box<Link>>,
}

impl Entity {
    pub(crate) fn new(kind: usize, layout: &Layout) -> Self {
        Self::with(kind, layout, Components::new(layout))
    }

    pub(super) fn with(kind: usize, layout: &Layout, components: Components) -> Self {
        Self {
            kind,
            pose: Pose::default(),
            components,
            relations: Ties::default(),
            control: None,
            link: None,
            hop: 0,
            changed_version: 0,
            committed_version: 0,
            stays_until: 0,
            timers: Vec::new(),
            exit: None,
            has_taken_leave: false,
            is_mourned: false,
            shown: Shown::new(layout),
            base: None,
            presence: Presence::default(),
            path: None,
            view: BTreeSet::new(),
            report_at: 0,
        }
    }

    /// Whether it still takes mail. One that teleports does to the last, for all that it has goes with it.
    pub(crate) fn is_present(&self) -> bool {
        match self.exit {
            Some(Exit::Destroyed) => false,
            Some(Exit::Home(_)) => !self.has_taken_leave,
            _ => true,
        }
    }

    pub(super) fn is_dormant(&self) -> bool {
        self.base.as_ref().is_some_and(|base| base.state.dormant)
    }

    pub(super) fn importance(&self) -> f32 {
        self.presence.importance.unwrap_or(1.0)
    }

    pub(crate) fn is_teammate_of(&self, other: &Self) -> bool {
        self.presence.team.is_some() && self.presence.team == other.presence.team
    }

    pub(crate) fn base(&self) -> &Base {
        static NONE: LazyLock<Base> = LazyLock::new(Base::default);
        self.base.as_ref().map_or(&NONE, |base| &base.state)
    }

    pub(crate) fn base_mut(&mut self) -> &mut Base {
        &mut self.base.get_or_insert_default().state
    }

    /// The account that it is, belongs to, or is played by.
    pub(crate) fn account(&self, id: Id) -> Option<Id> {
        let player = || self.control.as_ref()?.account;
        (self.kind == ACCOUNT)
            .then_some(id)
            .or(self.base().owner)
            .or_else(player)
    }

    pub(crate) fn session(&self) -> Option<Id> {
        self.control.as_ref()?.session
    }

    pub(super) fn links(&self) -> impl Iterator<Item = &Link> {
        let others = self
            .base
            .iter()
            .flat_map(|base| base.cell_link.iter().chain(base.watch_links.values()));
        self.link.iter().chain(others).map(Box::as_ref)
    }

    pub(super) fn links_mut(&mut self) -> impl Iterator<Item = &mut Link> {
        let base = self.base.iter_mut().map(Box::as_mut);
        let others = base.flat_map(|base| {
            base.cell_link
                .iter_mut()
                .chain(base.watch_links.values_mut())
        });
        self.link.iter_mut().chain(others).map(Box::as_mut)
    }
}

//! What viewers know of an entity, and what this step adds.
//!
//! Most viewers have had every frame, and share this step's edits. One that has not, or that comes from another cell, is
//! brought up to date by the entity's *revision*: a number that rises with each change, and that is the same in every cell.

use bytes::Bytes;
use cellmesh_proto::{
    Micros, SECOND, client,
    movement::Delta,
    shard::{Id, RecentBroadcast},
};

use super::Entity;
use crate::{blueprint::Layout, component::Audience, data::Edits};

/// How long a broadcast is kept for viewers that change cells.
const ECHO_TIME: Micros = SECOND;

#[derive(Default)]
pub(super) struct Shown {
    pub(super) pose: client::Pose,
    pub(super) revision: u64,
    /// Those two before this step.
    pub(super) before: (client::Pose, u64),
    /// That of the last change, for each of the layout's revised fields.
    pub(super) revisions: Vec<u64>,
    pub(super) movement: Delta,
    /// By audience.
    pub(super) edits: [Bytes; 3],
    pub(super) broadcasts: Vec<client::Event>,
    pub(super) recent_broadcasts: Vec<RecentBroadcast>,
    /// The revision that viewers here have, if later ones were made in another cell.
    pub(super) viewers_have: Option<u64>,
    /// Its team and its importance.
    pub(super) standing: (Option<Id>, Option<f32>),
}

impl Shown {
    pub(super) fn new(layout: &Layout) -> Self {
        Self {
            revisions: vec![0; layout.revised.len()],
            ..Self::default()
        }
    }

    /// For an entity of which it is not known what changed when.
    pub(super) fn start_at(&mut self, revision: u64) {
        self.revision = revision;
        self.revisions.fill(revision);
    }

    pub(super) fn echoes_since(&self, revision: u64) -> impl Iterator<Item = &RecentBroadcast> {
        self.recent_broadcasts
            .iter()
            .filter(move |echo| echo.revision > revision)
    }

    /// The broadcasts of a step that no revision follows.
    pub(super) fn last_words(&self) -> impl Iterator<Item = RecentBroadcast> {
        self.broadcasts.iter().map(|event| RecentBroadcast {
            revision: self.revision + 1,
            event: Some(event.clone()),
        })
    }
}

impl Entity {
    /// Brings what is shown up to date, and encodes the changes once for all the frames that will carry them.
    pub(super) fn show_changes(
        &mut self,
        layout: &Layout,
        now: Micros,
        keeps_echoes: bool,
        edits: &mut Edits,
    ) {
        let Self {
            components,
            shown,
            presence,
            ..
        } = self;
        // From the time, so that it passes all that was shown before a rollback.
        let (next, standing) = (
            now.max(shown.revision + 1),
            (presence.team, presence.importance),
        );
        let changes =
            components.show_changes(layout, now, edits, |field| shown.revisions[field] = next);
        let has_changed =
            changes.is_some() | (std::mem::replace(&mut shown.standing, standing) != standing);
        (shown.edits, shown.before.1) = (changes.unwrap_or_default(), shown.revision);
        if has_changed || !shown.broadcasts.is_empty() {
            shown.revision = next;
        }
        if keeps_echoes {
            shown
                .recent_broadcasts
                .extend(shown.broadcasts.iter().map(|event| RecentBroadcast {
                    revision: next,
                    event: Some(event.clone()),
                }));
        }
        self.show_arrears(layout, now);
    }

    /// Makes this step's edits and broadcasts cover what has happened in another cell.
    pub(super) fn show_arrears(&mut self, layout: &Layout, now: Micros) {
        if let Some(since) = self.shown.viewers_have.take() {
            self.shown.edits = Audience::ALL
                .map(|audience| self.catch_up(layout, Some((audience, since)), audience));
            self.shown.broadcasts = self
                .shown
                .echoes_since(since)
                .filter_map(|echo| echo.event.clone())
                .collect();
            self.shown.before.1 = since;
        }
        self.shown
            .recent_broadcasts
            .retain(|echo| now < echo.revision + ECHO_TIME);
    }

    pub(super) fn show_movement(&mut self, precision: f32) {
        let (shown, pose) = (&mut self.shown, self.pose.quantized(precision));
        shown.before.0 = std::mem::replace(&mut shown.pose, pose);
        shown.movement = Delta::between(shown.before.0, pose);
    }

    /// The edits for a viewer who has nothing yet, or who has what one audience had at a revision.
    pub(super) fn catch_up(
        &self,
        layout: &Layout,
        has: Option<(Audience, u64)>,
        audience: Audience,
    ) -> Bytes {
        let mut edits = Edits::default();
        for (field, revision) in layout.synced.iter().zip(&self.shown.revisions) {
            let value = self
                .components
                .shown(field.slot, field.index)
                .filter(|_| field.spec.scope.includes(audience));
            match has.map(|(before, since)| (field.spec.scope.includes(before), *revision > since))
            {
                None | Some((false, _)) => {
                    value.into_iter().for_each(|value| {
                        edits.field(field.number).added_with(|it| value.write(it))
                    });
                }
                Some((true, is_stale)) if is_stale || !field.spec.scope.includes(audience) => {
                    edits.field(field.number).refreshed(value);
                }
                Some(_) => {}
            }
        }
        std::mem::take(edits.written()).into()
    }
}

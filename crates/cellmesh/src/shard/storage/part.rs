//! One part of an entity while it is in no store: in a record, in a hand-off, or out of the world.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use cellmesh_nav::Plot;
use cellmesh_proto::shard::{self as wire, EntityState, Id};

use super::Unreadable;
use crate::{
    Pose,
    blueprint::{Blueprint, Layout},
    ids::Side,
    shard::{
        Shard,
        base::{BaseState, ControlToken},
        domain::{Continuity, Malformed, Place, optional, required},
        entities::{Components, Entity, EntityRef, NewEntity, Presence, Selection},
        execution::{self, Timer},
        handoff::{HandoffFailure, Reason},
        mail::Relations,
        replication::{Link, Links, Replicated},
        world::World,
    },
};

/// How much of an entity a record holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    /// What outlives a logout.
    Persisted,
    /// All but what clients have seen.
    Checkpoint,
    Exact,
}

/// The default is [blank](Self::is_blank).
#[derive(Clone, Default)]
pub(crate) struct SavedPart {
    pub(crate) kind: String,
    /// MessagePack: component name to field name to value.
    pub(crate) components: Bytes,
    pub(crate) timers: Vec<Timer>,
    pub(crate) relations: Relations,
    pub(crate) control: Option<Box<ControlToken>>,
    /// Only a base part has this.
    pub(crate) base: Option<Box<BaseState>>,

    /// Only a cell part uses this field and the next five.
    pub(crate) place: Option<Place>,
    pub(crate) footprint: Box<[Plot]>,
    pub(crate) presence: Presence,
    pub(crate) view: BTreeSet<Id>,
    pub(crate) reason: Reason,
    /// Present if it has come back from a failed hand-off.
    pub(crate) failure: Option<Box<HandoffFailure>>,

    /// Its streams and links stay in their stored form, because what they become depends on the
    /// [`Continuity`] with which the part is restored.
    pub(crate) streams: Option<wire::Streams>,
    pub(crate) replication: SavedReplication,
}

/// What a part's clients and viewers have been sent.
#[derive(Clone, Default)]
pub(crate) struct SavedReplication {
    pub(crate) link: Option<Box<wire::Link>>,
    offline_cell_link: Option<Box<wire::Link>>,
    watch_links: Vec<wire::Link>,
    pub(crate) throttles: Vec<wire::Throttle>,
    revision: u64,
}

/// A part's components, which show that this version of the game can read them.
pub(crate) struct Decoded {
    kind: usize,
    components: Components,
}

impl SavedPart {
    /// An entity of the store, without its streams.
    pub(crate) fn of(world: &World, entity: EntityRef<'_>, detail: Detail) -> Self {
        let is_cell = world.side() == Side::Cell;
        let selection = match detail {
            Detail::Persisted => Selection::Persisted,
            Detail::Checkpoint | Detail::Exact => Selection::All,
        };
        let place = Place {
            space: world.first_cell,
            position: entity.pose().position,
            facing: entity.pose().facing,
        };
        let persisted = Self {
            kind: entity.layout().kind_name.to_owned(),
            components: entity
                .components()
                .encode(selection, entity.unknown_fields.as_deref()),
            relations: entity.relations.clone(),
            base: entity.base.clone(),
            place: is_cell.then_some(place),
            footprint: entity.footprint.clone(),
            presence: Presence {
                entry: entity.presence.entry,
                return_to: entity.presence.return_to,
                ..Presence::default()
            },
            ..Self::default()
        };
        if detail == Detail::Persisted {
            return persisted;
        }

        Self {
            timers: entity.timers.clone(),
            control: entity.control.clone(),
            presence: entity.presence,
            view: entity.view.clone(),
            replication: SavedReplication::of(entity, detail, is_cell),
            ..persisted
        }
    }

    /// An entity that has not run yet.
    pub(crate) fn of_new(components: &Components, layout: &Layout) -> Self {
        Self {
            kind: layout.kind_name.to_owned(),
            components: components.view(layout).encode(Selection::All, None),
            ..Self::default()
        }
    }

    /// A blank part has been destroyed, or has never been made. Its record only keeps a hop.
    pub(crate) fn is_blank(&self) -> bool {
        self.kind.is_empty()
    }

    pub(crate) fn has_unknown_kind(&self, blueprint: &Blueprint) -> bool {
        !self.is_blank() && blueprint.kind_named(&self.kind).is_none()
    }

    pub(crate) fn decode(&self, blueprint: &Blueprint, side: Side) -> Result<Decoded, Unreadable> {
        let kind = blueprint
            .kind_named(&self.kind)
            .ok_or_else(|| Unreadable::UnknownKind(self.kind.clone()))?;
        let components = Components::decode(blueprint.kinds[kind].layout(side), &self.components)
            .map_err(|error| Unreadable::Field(self.kind.clone(), error))?;
        Ok(Decoded { kind, components })
    }

    /// Makes the entity, without its streams. `decoded` has its components, if those have been
    /// read already.
    pub(crate) fn into_entity(
        self,
        shard: &mut Shard,
        decoded: Option<Decoded>,
        continuity: Continuity,
    ) -> Result<NewEntity, Unreadable> {
        let world = &mut shard.world;
        let Decoded { kind, components } = match decoded {
            Some(decoded) => decoded,
            None => self.decode(&world.blueprint, world.side())?,
        };

        let mut entity = Entity {
            timers: self.timers,
            control: self.control,
            relations: self.relations,
            base: self.base,
            presence: self.presence,
            view: self.view,
            footprint: self.footprint,
            ..Entity::default()
        };
        execution::release_unhandled(&mut entity.timers, world.layout(kind));
        if let Some(base) = &mut entity.base
            && continuity == Continuity::RolledBack
            && entity.control.is_some()
        {
            base.pause_resumes(world.now);
        }
        self.replication.restore(&mut entity, world, continuity)?;
        // It is not known whether the entity had a part in the last commit.
        entity.runtime.committed_version = shard.storage.last_commit;

        let pose = self.place.map(|place| Pose {
            position: place.position,
            facing: place.facing,
        });
        Ok(NewEntity {
            kind,
            pose: pose.unwrap_or_default(),
            components,
            state: entity,
        })
    }
}

impl SavedReplication {
    fn of(entity: EntityRef<'_>, detail: Detail, is_cell: bool) -> Self {
        let save = |link: &Link| match detail {
            Detail::Exact => link.snapshot(),
            Detail::Checkpoint | Detail::Persisted => link.checkpoint(),
        };
        let links = &entity.runtime.links;
        let mut saved = Self {
            link: links.own.as_deref().map(save).map(Box::new),
            offline_cell_link: links.offline_cell.as_deref().map(save).map(Box::new),
            watch_links: links.watches.values().map(|link| save(link)).collect(),
            ..Self::default()
        };

        if detail == Detail::Exact {
            let replicated = &entity.runtime.replicated;
            saved.throttles = replicated.save_throttles(entity.layout());
            if is_cell {
                saved.revision = replicated.revision();
            }
        }
        saved
    }

    fn restore(
        self,
        entity: &mut Entity,
        world: &mut World,
        continuity: Continuity,
    ) -> Result<(), Malformed> {
        let revision = match continuity {
            Continuity::Exact => self.revision,
            Continuity::RolledBack => 0,
        };
        entity.runtime.replicated = Replicated::restored(revision, self.throttles);

        let mut restore = |saved| Link::restore(saved, continuity, &mut world.ids, world.now);
        let mut watches = BTreeMap::new();
        for saved in self.watch_links {
            let watch = restore(saved);
            let client = required(watch.binding().client(), "a watch's client")?;
            watches.insert(client, watch);
        }
        entity.runtime.links = Links {
            offline_cell: self.offline_cell_link.map(|saved| restore(*saved)),
            own: self.link.map(|saved| restore(*saved)),
            watches,
        };
        Ok(())
    }
}

impl TryFrom<EntityState> for SavedPart {
    type Error = Malformed;

    fn try_from(state: EntityState) -> Result<Self, Malformed> {
        let (view, _) = state.view.as_chunks();
        let (plots, _) = state.footprint.as_chunks();
        Ok(Self {
            reason: Reason::from_wire(state.reason(), state.crossing)?,
            view: view.iter().copied().map(Id::from_bytes).collect(),
            footprint: plots
                .iter()
                .map(|&[x, z, level]| Plot { x, z, level })
                .collect(),
            kind: state.kind,
            components: state.components,
            timers: execution::restore_timers(state.timers, state.path)?,
            relations: Relations::restore(state.relations)?,
            control: optional(state.control.map(|control| *control))?.map(Box::new),
            base: optional(state.base.map(|base| *base))?.map(Box::new),
            place: state.place.map(Place::from),
            presence: state.presence.map(Presence::from).unwrap_or_default(),
            failure: state.failure.map(|failure| Box::new((*failure).into())),
            streams: state.streams,
            replication: SavedReplication {
                link: state.link,
                offline_cell_link: state.cell_link,
                watch_links: state.watch_links,
                throttles: state.throttles,
                revision: state.revision,
            },
        })
    }
}

impl From<SavedPart> for EntityState {
    fn from(part: SavedPart) -> Self {
        let (timers, path) = execution::save_timers(part.timers);
        let (reason, crossing) = part.reason.into_wire();
        Self {
            kind: part.kind,
            components: part.components,
            timers,
            path,
            relations: part.relations.save(),
            control: part.control.map(|control| Box::new((*control).into())),
            base: part.base.map(|base| Box::new(base.save())),
            place: part.place.map(Into::into),
            presence: (part.presence != Presence::default()).then(|| part.presence.into()),
            view: part.view.iter().flat_map(|id| id.to_bytes()).collect(),
            footprint: part
                .footprint
                .iter()
                .flat_map(|plot| [plot.x, plot.z, plot.level])
                .collect(),
            reason: reason.into(),
            crossing,
            failure: part.failure.map(|failure| Box::new((*failure).into())),
            streams: part.streams,
            link: part.replication.link,
            cell_link: part.replication.offline_cell_link,
            watch_links: part.replication.watch_links,
            throttles: part.replication.throttles,
            revision: part.replication.revision,
        }
    }
}

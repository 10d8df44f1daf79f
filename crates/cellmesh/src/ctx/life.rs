//! Making and destroying entities and spaces.

use std::marker::PhantomData;

use cellmesh_proto::shard::Id;

use super::{slot_of, space::finite};
use crate::{
    Call, Component, Ctx, EntityId, Kind, Pose, Responder, SpaceId, Vec3,
    blueprint::{ACCOUNT, Layout},
    ids::Side,
    shard::{Components, Creation, Effect, Origin, Payload},
};

/// Creation and destruction. A new entity's id can be used at once: calls to the entity run after
/// its `Ready` hook.
///
/// The methods that take a kind panic if the game lacks that kind, or if it is the account kind, a
/// service or a building.
impl Ctx<'_> {
    /// From a cell part: makes an entity in this space that has only a cell part, such as a
    /// monster. Nothing is spawned in a space that is closing.
    pub fn spawn<K: Kind>(&mut self, position: Vec3) -> Making<'_> {
        self.only_in(Side::Cell, "spawn");
        let id = self.ids.id();
        let pose = Pose {
            position: finite(position),
            facing: 0.0,
        };
        self.make(
            id,
            self.ordinary_kind::<K>(),
            Side::Cell,
            Origin::Spawn {
                pose,
                footprint: Box::default(),
            },
        )
    }

    /// Makes an entity with a base part, on the pod that its id maps to. The entity is stored until
    /// it is destroyed.
    ///
    /// This part gets [`Created`](crate::Created), if it has a handler for that message.
    pub fn create<K: Kind>(&mut self) -> Making<'_> {
        let id = self.ids.id().with_base();
        self.make(
            id,
            self.ordinary_kind::<K>(),
            Side::Base,
            Origin::Create {
                name: String::new(),
                owner: None,
            },
        )
    }

    /// Like [`create`](Self::create), for an entity that everyone can reach as [`EntityId::named`].
    ///
    /// Names are compared byte for byte. If an entity of this kind already has the name, nothing is
    /// created, [`Created`](crate::Created) reports that, and calls to the id reach the existing
    /// entity.
    pub fn create_named<K: Kind>(&mut self, name: &str) -> Making<'_> {
        self.make(
            EntityId::named::<K>(name).0,
            self.ordinary_kind::<K>(),
            Side::Base,
            Origin::Create {
                name: name.to_owned(),
                owner: None,
            },
        )
    }

    /// From a base part: the name that this entity was created with, or an empty string.
    pub fn name(&self) -> &str {
        self.only_in(Side::Base, "name");
        &self.entity().state().base().name
    }

    /// Destroys this entity: both its parts and its stored data. From then on it handles only
    /// [`Destroyed`](crate::hooks::Destroyed). Destroying an instance's own entity closes that
    /// space.
    ///
    /// # Panics
    /// If this entity is a service, or a permanent space's own entity.
    pub fn destroy(&mut self) {
        assert!(
            self.world.can_destroy(self.entity()),
            "a service or a permanent space cannot be destroyed"
        );
        self.effects.push(Effect::Destroy);
    }

    /// Opens a new space from a [template](crate::Game::template), on the least loaded pod.
    /// Components given to [`Making::with`] go to the space's own entity. Calls and teleports to
    /// the space wait until it runs.
    ///
    /// # Panics
    /// If the game has no such template.
    pub fn open_space(&mut self, template: &str) -> Making<'_, SpaceId> {
        let blueprint = &self.world.blueprint;
        let index = blueprint
            .template(template)
            .unwrap_or_else(|| panic!("the game has no template `{template}`"));
        let shard = self.ids.cell();
        self.make(
            Id::of_shard(shard),
            blueprint.kind_of_space(&blueprint.spaces[index]),
            Side::Cell,
            Origin::Open { template: index },
        )
    }

    /// Closes a space that was [opened](Self::open_space). A permanent space ignores this.
    ///
    /// Each entity in the space goes back to where it last left a permanent space. An entity that
    /// was never in a permanent space leaves the world and gets [`Evicted`](crate::hooks::Evicted)
    /// if it has a base part, and is destroyed otherwise.
    pub fn close_space(&mut self, space: SpaceId) {
        self.effects
            .push(Effect::Send(space.cell().address(), Payload::CloseSpace));
    }

    fn ordinary_kind<K: Kind>(&self) -> usize {
        let kind = self.world.blueprint.kind_of::<K>();
        assert!(
            kind != ACCOUNT,
            "a {} is made by a client that logs in",
            K::NAME
        );
        assert!(
            !self.world.blueprint.kinds[kind].is_service,
            "{} is a service, which exists by itself",
            K::NAME
        );
        assert!(
            !self.world.blueprint.kinds[kind]
                .layout(Side::Cell)
                .is_building,
            "{} is a building, which is made with `Ctx::place`",
            K::NAME
        );
        kind
    }

    pub(super) fn make<T>(
        &mut self,
        id: Id,
        kind: usize,
        side: Side,
        origin: Origin,
    ) -> Making<'_, T> {
        let layout = self.world.blueprint.kinds[kind].layout(side);
        let account = self.entity().account();
        self.effects.push(Effect::Create(Box::new(Creation {
            id,
            kind,
            components: Components::new(layout),
            origin,
            relay: None,
            is_durable: false,
            is_paid: false,
        })));
        let Some(Effect::Create(creation)) = self.effects.last_mut() else {
            unreachable!("it was just pushed")
        };
        Making {
            layout,
            creation,
            account,
            id: PhantomData,
        }
    }
}

/// An entity or a space that is about to be made. Components that are not given have their
/// defaults.
pub struct Making<'a, T = EntityId> {
    layout: &'a Layout,
    creation: &'a mut Creation,
    account: Option<Id>,
    id: PhantomData<T>,
}

impl<T> Making<'_, T> {
    /// Sets the initial value of one of the new part's components. An optional component is
    /// inserted.
    ///
    /// # Panics
    /// If the new part has no such component.
    pub fn with<C: Component>(self, component: C) -> Self {
        self.creation
            .components
            .set(slot_of::<C>(self.layout), Box::new(component));
        self
    }

    /// [Commits](Ctx::commit) the creation together with this function's changes, so that no crash
    /// keeps one without the other. For an entity with a base part, the creation is a [durable
    /// call](Ctx::send_durably) whose outcome is [`Created`](crate::Created).
    pub fn durably(self) -> Self {
        self.creation.is_durable = true;
        self
    }

    /// Answers a call with the new id, or with the reason why nothing was made.
    pub fn answering<C: Call<Reply = T>>(self, responder: Responder<C>) -> Self {
        self.creation.relay = responder.asker;
        self
    }
}

impl Making<'_, EntityId> {
    /// Makes the creator's account the owner of the new entity, as for an avatar. The entity is
    /// exported and erased with that account, and counts as that account for gift codes and
    /// analytics events.
    ///
    /// # Panics
    /// If the entity is spawned, or if its creator is neither an account, nor owned by one, nor
    /// controlled by a player.
    pub fn owned(self) -> Self {
        match &mut self.creation.origin {
            Origin::Create { owner, .. } if self.account.is_some() => *owner = self.account,
            _ => panic!("only what an account creates can be owned"),
        }
        self
    }

    /// The new entity.
    pub fn id(&self) -> EntityId {
        EntityId(self.creation.id)
    }
}

impl Making<'_, SpaceId> {
    /// The new space.
    pub fn id(&self) -> SpaceId {
        SpaceId(self.creation.id)
    }
}

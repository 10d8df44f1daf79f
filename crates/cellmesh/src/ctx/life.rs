//! Making and destroying entities and spaces.

use std::marker::PhantomData;

use cellmesh_proto::shard::Id;

use super::{slot_of, space::finite};
use crate::{
    Call, Component, Ctx, EntityId, Kind, Responder, SpaceId, Vec3,
    blueprint::{ACCOUNT, Layout},
    ids::Side,
    shard::{Creation, Effect, NewEntity, Origin, Payload},
};

/// Making and destroying. A new entity's id can be used at once: calls to it run after its `Ready`.
///
/// The methods that take a kind panic if the game does not have it, or if it is the account's or a service.
impl Ctx<'_> {
    /// From a cell part: makes an entity in this space that has a cell part alone, such as a monster. A space that is
    /// closing makes none.
    pub fn spawn<K: Kind>(&mut self, position: Vec3) -> Making<'_> {
        self.only_in(Side::Cell, "spawn");
        let id = self.ids.id();
        let making = self.make(id, self.ordinary_kind::<K>(), Side::Cell, Origin::Spawn);
        making.creation.entity.pose.position = finite(position);
        making
    }

    /// Makes an entity with a base part, on the pod that its id falls to. It is stored until it is destroyed.
    ///
    /// This part gets [`Created`](crate::Created), if it handles that.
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

    /// As [`create`](Self::create), for an entity that everyone can reach as [`EntityId::named`].
    ///
    /// A name is compared byte for byte. If an entity of this kind has it, none is made, [`Created`](crate::Created) says
    /// so, and calls to the id reach the one that exists.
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

    /// From a base part: the name that it was created with, or nothing.
    pub fn name(&self) -> &str {
        self.only_in(Side::Base, "name");
        &self.entity().state().base().name
    }

    /// Destroys this entity, with both its parts and what is stored of it. It handles nothing more but
    /// [`Destroyed`](crate::hooks::Destroyed). For the own entity of an instance, this closes the space.
    ///
    /// # Panics
    /// If it is a service, or the own entity of a permanent space.
    pub fn destroy(&mut self) {
        assert!(
            self.world.can_destroy(self.entity()),
            "a service or a permanent space cannot be destroyed"
        );
        self.effects.push(Effect::Destroy);
    }

    /// Opens a new space from a [template](crate::Game::template), on the least loaded pod. The components that are given
    /// are those of the space's own entity. Calls and teleports to it wait until it runs.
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

    /// Closes a space that was opened. A permanent one ignores this.
    ///
    /// Each entity in it goes back to where it last left a permanent space. Of those that never were in one, an entity
    /// with a base part leaves the world and gets [`Evicted`](crate::hooks::Evicted), and any other is destroyed.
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
        kind
    }

    fn make<T>(&mut self, id: Id, kind: usize, side: Side, origin: Origin) -> Making<'_, T> {
        let layout = self.world.blueprint.kinds[kind].layout(side);
        let account = self.entity().account();
        self.effects.push(Effect::Create(Box::new(Creation {
            id,
            entity: NewEntity::new(kind, layout),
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

/// An entity or a space that is about to be made. Components that are not given have their defaults.
pub struct Making<'a, T = EntityId> {
    layout: &'a Layout,
    creation: &'a mut Creation,
    account: Option<Id>,
    id: PhantomData<T>,
}

impl<T> Making<'_, T> {
    /// Gives a component of the new part its first value. An optional one is inserted.
    ///
    /// # Panics
    /// If that part has no such component.
    pub fn with<C: Component>(self, component: C) -> Self {
        self.creation
            .entity
            .components
            .set(slot_of::<C>(self.layout), Box::new(component));
        self
    }

    /// [Commits](Ctx::commit) the making together with this function's changes, so that no crash keeps one without the
    /// other. For an entity with a base part it is a [durable call](Ctx::send_durably), whose outcome is
    /// [`Created`](crate::Created).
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
    /// Makes it a possession of the maker's account, as an avatar is: it is exported and erased with that, and counts as
    /// that for gift codes and events.
    ///
    /// # Panics
    /// If it is spawned, or if the maker is no account, is not owned, and has no player.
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

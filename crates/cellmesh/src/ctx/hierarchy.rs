//! Parents and children.

use cellmesh_proto::shard::Role;

use crate::{
    Ctx, Mailbox,
    shard::{Effect, Relation},
};

/// A way in which parts are parents and children, such as a guild and its members. A part has at most one parent in
/// each hierarchy, and the two may be on any pods.
///
/// ```
/// struct Pets;
///
/// impl cellmesh::Hierarchy for Pets {
///     const NAME: &str = "Pets";
///     const CHILDREN_DIE_WITH_PARENT: bool = true;
/// }
/// ```
pub trait Hierarchy: 'static {
    /// Its name in storage.
    const NAME: &'static str;
    /// Whether children are destroyed when their parent is, or leaves the world. Otherwise they only lose it.
    const CHILDREN_DIE_WITH_PARENT: bool = false;
}

/// Hierarchies. A change holds here at once, and at the other end when the mail arrives. Between base parts a relation lasts
/// through logouts and restarts; a cell part's relations end when it leaves the world. Nothing stops a cycle.
impl Ctx<'_> {
    /// Makes a part this one's child. It leaves any other parent, and gets
    /// [`ParentChanged`](crate::hooks::ParentChanged).
    ///
    /// # Panics
    /// If it is this part.
    pub fn adopt<H: Hierarchy>(&mut self, child: Mailbox) {
        assert!(child != self.mailbox(), "a part cannot adopt itself");
        let role = if H::CHILDREN_DIE_WITH_PARENT {
            Role::Dependant
        } else {
            Role::Child
        };
        self.effects.push(Effect::Relate(Relation::new(
            role,
            H::NAME,
            child.address(),
        )));
    }

    /// Lets a child go, unharmed.
    pub fn release<H: Hierarchy>(&mut self, child: Mailbox) {
        self.effects.push(Effect::Unrelate(Relation::new(
            Role::Child,
            H::NAME,
            child.address(),
        )));
    }

    /// Leaves this part's parent, which gets [`ChildLeft`](crate::hooks::ChildLeft).
    pub fn leave_parent<H: Hierarchy>(&mut self) {
        if let Some(parent) = self.parent::<H>() {
            self.effects.push(Effect::Unrelate(Relation::new(
                Role::Parent,
                H::NAME,
                parent.address(),
            )));
        }
    }

    /// This part's parent.
    pub fn parent<H: Hierarchy>(&self) -> Option<Mailbox> {
        self.entity()
            .state()
            .relations
            .others(Role::Parent, H::NAME)
            .next()
            .map(Mailbox::of)
    }

    /// This part's children, whether or not they are online.
    pub fn children<H: Hierarchy>(&self) -> Vec<Mailbox> {
        let roles = [Role::Child, Role::Dependant].into_iter();
        roles
            .flat_map(|role| self.entity().state().relations.others(role, H::NAME))
            .map(Mailbox::of)
            .collect()
    }
}

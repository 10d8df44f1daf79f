//! Parents and children.

use cellmesh_proto::shard::Role;

use crate::{
    Ctx, Mailbox,
    shard::{Effect, Relation},
};

/// A parent-child relation between parts, such as a guild and its members. A part has at most one
/// parent in each hierarchy, and parent and child may be on different pods.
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
    /// The hierarchy's name in storage.
    const NAME: &'static str;
    /// Whether children are destroyed when their parent is destroyed or leaves the world. Otherwise
    /// they are only orphaned.
    const CHILDREN_DIE_WITH_PARENT: bool = false;
}

/// Hierarchies. A change applies to this part at once, and to the other part when the message
/// reaches it. A relation between base parts lasts through logouts and restarts; a cell part's
/// relations end when it leaves the world. Cycles are not prevented.
impl Ctx<'_> {
    /// Makes a part the child of this one. The child leaves any other parent, and gets
    /// [`ParentChanged`](crate::hooks::ParentChanged).
    ///
    /// # Panics
    /// If `child` is this part.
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

    /// Detaches a child without destroying it.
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

//! A navigation mesh, for a space that has stairs, bridges and floors.

use std::sync::{Arc, OnceLock};

pub use cellmesh_nav::MeshError;
use cellmesh_nav::{Mesh, decode_baked};
use cellmesh_proto::pathfinding::{
    self as wire,
    mesh::{Door, Link},
};

use crate::{Vec3, ids};

/// How far from the mesh a door's post may be, in metres. A post is at a wall, which the mesh keeps
/// clear of.
const POST_REACH: f64 = 2.0;

/// Where one can walk and see in a level. `cellmesh nav bake` makes its file.
#[derive(Clone, Debug)]
#[must_use]
pub struct NavMesh {
    message: Arc<wire::Mesh>,
    /// As it was baked, to check links and doors against.
    baked: Arc<Mesh>,
    /// With the links and the doors, which are all known by the time that it is needed.
    finished: OnceLock<Arc<Mesh>>,
}

impl NavMesh {
    /// Reads a baked file, as from `include_bytes!`.
    pub fn from_bytes(file: &[u8]) -> Result<Self, MeshError> {
        let message = decode_baked(file)?;
        let baked = Arc::new(Mesh::new(&message)?);
        Ok(Self {
            message: Arc::new(message),
            finished: OnceLock::from(Arc::clone(&baked)),
            baked,
        })
    }

    /// Joins two points of the mesh both ways, as a ladder does.
    ///
    /// # Panics
    /// If an end is further from the mesh than twice the agent's radius.
    pub fn link(self, one: Vec3, other: Vec3) -> Self {
        self.one_way_link(one, other).one_way_link(other, one)
    }

    /// Joins two points of the mesh one way, as a jump from a ledge does.
    ///
    /// # Panics
    /// If an end is further from the mesh than twice the agent's radius.
    pub fn one_way_link(self, from: Vec3, to: Vec3) -> Self {
        for end in [from, to] {
            self.assert_near("a link's end", end, 2.0 * self.baked.agent_radius());
        }
        self.with(|message| {
            message.links.push(Link {
                from: from.for_searches(),
                to: to.for_searches(),
            });
        })
    }

    /// Adds a door between two posts on the ground. It is open until the game
    /// [shuts it](crate::Ctx::set_door_open). The level must have been baked with the doorway empty.
    ///
    /// # Panics
    /// If the name is taken, or a post is more than 2 m from the mesh.
    pub fn door(self, name: &str, left: Vec3, right: Vec3) -> Self {
        let id = door_id(name);
        assert!(
            self.message.doors.iter().all(|door| door.id != id),
            "the mesh has a door `{name}` already"
        );
        for post in [left, right] {
            self.assert_near("a door's post", post, POST_REACH);
        }
        self.with(|message| {
            message.doors.push(Door {
                id,
                left: left.for_searches(),
                right: right.for_searches(),
            });
        })
    }

    fn assert_near(&self, what: &str, point: Vec3, reach: f64) {
        assert!(
            self.baked
                .nearest(point.widened(), reach.max(0.01))
                .is_some(),
            "{what} is at {point:?}, and the nearest point of the mesh is {:?}",
            self.baked
                .nearest(point.widened(), f64::INFINITY)
                .map(Vec3::narrowed)
                .unwrap_or_default()
        );
    }

    fn with(mut self, change: impl FnOnce(&mut wire::Mesh)) -> Self {
        change(Arc::make_mut(&mut self.message));
        self.finished.take();
        self
    }

    pub(crate) fn finished(&self) -> &Arc<Mesh> {
        self.finished.get_or_init(|| {
            Arc::new(
                Mesh::new(&self.message).expect("links and doors are checked as they are added"),
            )
        })
    }

    /// What the pathfinding service needs, which is all but the level's triangles.
    pub(crate) fn for_searches(&self) -> wire::Mesh {
        wire::Mesh {
            level_vertices: Vec::new(),
            level_triangles: Vec::new(),
            ..(*self.message).clone()
        }
    }
}

/// A door is stored by this, so that a later version may add doors or move them.
pub(crate) fn door_id(name: &str) -> u32 {
    u32::from_be_bytes(ids::digest(&[b"door", name.as_bytes()]))
}

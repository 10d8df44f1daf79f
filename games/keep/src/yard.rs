//! The level, and the space's own entity, which works the gate.

use cellmesh::{NavMesh, prelude::*};

use crate::{building, villager};

pub(crate) const NAME: &str = "yard";
pub(crate) const CENTRE: Vec3 = Vec3::new(24.0, 0.0, 22.0);
const GATE: &str = "gate";
const GATE_POSTS: [Vec3; 2] = [Vec3::new(9.5, 0.0, 28.5), Vec3::new(12.5, 0.0, 28.5)];
/// The foot of the tower's ladder, and its top.
const LADDER: [Vec3; 2] = [Vec3::new(39.0, 0.0, 38.6), Vec3::new(39.0, 3.0, 37.7)];
/// From the rampart down into the yard.
const JUMP: [Vec3; 2] = [Vec3::new(24.0, 3.0, 8.2), Vec3::new(24.0, 0.0, 10.5)];

pub(crate) fn space() -> Space {
    let mesh = NavMesh::from_bytes(include_bytes!("../level/keep.navmesh"))
        .expect("the level is baked")
        .link(LADDER[0], LADDER[1])
        .one_way_link(JUMP[0], JUMP[1])
        .door(GATE, GATE_POSTS[0], GATE_POSTS[1]);
    Space::new::<Yard>(NAME).mesh(mesh).view_radius(70.0)
}

struct Yard;

impl Kind for Yard {
    const NAME: &str = "Yard";

    fn define(parts: &mut Parts) {
        parts.add(building::site).add(villager::village);
        parts
            .cell()
            .with::<Level>()
            .with::<Gate>()
            .on(show_level)
            .on(swing_gate);
    }
}

/// What the page draws. A larger game would ship this with its client.
#[derive(Component, Default)]
struct Level {
    /// The file that the mesh was baked from.
    #[sync(all_clients)]
    obj: String,
    #[sync(all_clients)]
    ladder: Vec<Vec3>,
    #[sync(all_clients)]
    jump: Vec<Vec3>,
}

#[derive(Component, Default)]
pub(crate) struct Gate {
    #[sync(all_clients)]
    posts: Vec<Vec3>,
    #[sync(all_clients)]
    pub(crate) is_shut: bool,
}

#[derive(Call)]
pub(crate) struct SwingGate;

#[handler]
fn show_level(_: Ready, level: &mut Level, gate: &mut Gate) {
    *level = Level {
        obj: include_str!("../level/keep.obj").to_owned(),
        ladder: LADDER.into(),
        jump: JUMP.into(),
    };
    gate.posts = GATE_POSTS.into();
}

#[handler]
fn swing_gate(_: SwingGate, ctx: &mut Ctx, gate: &mut Gate) {
    gate.is_shut = !gate.is_shut;
    ctx.set_door_open(GATE, !gate.is_shut);
}

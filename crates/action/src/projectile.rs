//! Things that fly straight until they hit.

use cellmesh::prelude::*;

use crate::{Bodies, Body, Cast};

/// Makes a kind fly in a straight line. Each tick's flight is a sweep, so no speed takes a
/// projectile through a body or a wall. It publishes one [`Impact`], and is destroyed a tick later.
pub fn projectile(parts: &mut Parts) {
    parts.cell().with::<Projectile>().system(fly_projectile);
}

/// How a projectile flies. Give one to `ctx.spawn(..).with(..)`.
#[derive(Component, Clone, Debug, Default)]
pub struct Projectile {
    /// In metres a second.
    #[sync(all_clients)]
    pub velocity: Vec3,
    /// In metres.
    pub radius: f32,
    /// How many metres it has left to fly.
    pub range: f32,
    /// It passes through this entity.
    #[sync(all_clients)]
    pub shooter: Option<EntityId>,
    /// It passes through the members of this team.
    pub team: Option<Team>,
}

/// A projectile has stopped. Its pose says where.
#[derive(Event, Clone, Debug)]
#[non_exhaustive]
pub struct Impact {
    /// The body that it has hit. `None` at a wall, or at the end of its range.
    pub target: Option<EntityId>,
}

#[system]
fn fly_projectile(
    ctx: &mut Ctx,
    pose: &mut Pose,
    projectile: &mut Projectile,
    bodies: Query<Body>,
) {
    let speed = projectile.velocity.distance(Vec3::default());
    if projectile.range <= 0.0 || speed == 0.0 {
        ctx.destroy();
        return;
    }
    let distance = projectile.range.min(speed * ctx.tick_seconds());
    let goal = pose.position + projectile.velocity * (distance / speed);

    let flight = Cast::sweep(pose.position, goal, projectile.radius);
    let hit = bodies.first_hit(ctx, flight, |other| {
        let is_teammate = projectile.team.is_some() && other.team() == projectile.team;
        !is_teammate && Some(other.id()) != projectile.shooter
    });

    pose.face(goal);
    pose.position = hit.map_or(goal, |hit| hit.position);
    projectile.range = if hit.is_some() {
        0.0
    } else {
        projectile.range - distance
    };
    if projectile.range <= 0.0 {
        ctx.publish(Impact {
            target: hit.and_then(|hit| hit.entity),
        });
    }
}

//! What a client must know of Arena: its input, its fields, and what an input does.

use cellmesh_client::{Component, Entity, Predict, Replica, Walker, Walls, define};

define!(struct Controls {
    "x" => x: f32,
    "z" => z: f32,
    "aim" => aim: f32,
    "rifle" => rifle: bool,
    "rocket" => rocket: bool,
    "shot" => shot: u32,
} is call "Controls" -> ());

define!(struct Tuning {
    "speed" => speed: f32,
    "radius" => radius: f32,
    "range" => range: f32,
    "rifle_reload_ticks" => rifle_reload_ticks: u32,
} is component "Tuning");

pub(crate) fn tuning(replica: &Replica) -> Tuning {
    let stage = replica.space_entity().and_then(|id| replica.entity(id));
    stage.and_then(Tuning::of).unwrap_or_default()
}

pub(crate) fn is_fighting(entity: &Entity) -> bool {
    entity
        .field("Fighter", "hp")
        .as_u64()
        .is_some_and(|hp| hp > 0)
}

pub(crate) fn has_body(entity: &Entity) -> bool {
    entity
        .field("Body", "radius")
        .as_f64()
        .is_some_and(|radius| radius > 0.0)
}

/// The rules of walking. Other bodies are left out, since a client does not know where they are now.
pub(crate) struct Walking;

#[derive(Clone)]
pub(crate) struct Stance {
    /// x and z.
    pub(crate) position: [f32; 2],
    /// `None` for a fighter that is down.
    pub(crate) walker: Option<Walker>,
}

impl Predict for Walking {
    type Input = Controls;
    type State = Stance;

    fn server_state(&self, replica: &Replica, [x, _, z]: [f32; 3]) -> Stance {
        let Tuning { speed, radius, .. } = tuning(replica);
        Stance {
            position: [x, z],
            walker: replica
                .me()
                .is_some_and(has_body)
                .then_some(Walker { speed, radius }),
        }
    }

    fn step(&self, stance: &mut Stance, controls: &Controls, seconds: f32, replica: &Replica) {
        if let Some(walker) = stance.walker {
            let walls = Walls::of(replica);
            let is_open = |x: i32, z: i32| walls.is_walkable(x, z);
            stance.position = walker.step(
                stance.position,
                [controls.x, controls.z],
                seconds,
                is_open,
                &[],
            );
        }
    }

    fn position(&self, stance: &Stance) -> [f32; 3] {
        let [x, z] = stance.position;
        [x, 0.0, z]
    }
}

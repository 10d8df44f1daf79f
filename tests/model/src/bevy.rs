//! The [NPCs](crate::npc) in bevy_ecs, on one thread.

use bevy_ecs::prelude::*;
use cellmesh::Vec3;

use crate::npc::{COUNT, State, rules};

pub(crate) struct Npcs {
    world: World,
    schedule: Schedule,
}

#[derive(Component)]
struct Position(Vec3);

#[derive(Component)]
struct Goal {
    position: Vec3,
    seed: u32,
}

#[derive(Component)]
struct Health(u32);

#[derive(Component)]
struct Cooldown(u32);

impl Npcs {
    pub(crate) fn new() -> Self {
        let mut world = World::new();
        for index in 0..COUNT {
            let State {
                position,
                goal,
                seed,
                health,
                cooldown,
            } = State::first(index);
            world.spawn((
                Position(position),
                Goal {
                    position: goal,
                    seed,
                },
                Health(health),
                Cooldown(cooldown),
            ));
        }
        let mut schedule = Schedule::default();
        schedule.add_systems((walk, heal, cool_down).chain());
        Self { world, schedule }
    }

    pub(crate) fn tick(&mut self, ticks: u32) {
        for _ in 0..ticks {
            self.schedule.run(&mut self.world);
        }
    }

    /// In the order of spawning.
    pub(crate) fn states(&mut self) -> Vec<State> {
        let mut query = self.world.query::<(&Position, &Goal, &Health, &Cooldown)>();
        let mut states = Vec::new();
        for (position, goal, health, cooldown) in query.iter(&self.world) {
            states.push(State {
                position: position.0,
                goal: goal.position,
                seed: goal.seed,
                health: health.0,
                cooldown: cooldown.0,
            });
        }
        states.sort_by_key(|state| state.seed % COUNT);
        states
    }
}

fn walk(mut npcs: Query<(&mut Position, &mut Goal)>) {
    for (mut position, goal) in &mut npcs {
        let goal = goal.into_inner();
        rules::walk(&mut position.0, &mut goal.position, &mut goal.seed);
    }
}

fn heal(mut npcs: Query<&mut Health>) {
    for mut health in &mut npcs {
        if rules::is_hurt(health.0) {
            health.0 += 1;
        }
    }
}

fn cool_down(mut npcs: Query<&mut Cooldown>) {
    for mut cooldown in &mut npcs {
        rules::cool_down(&mut cooldown.0);
    }
}

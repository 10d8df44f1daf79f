//! Players' inputs, from their arrival to the tick that plays them.
//!
//! An input is one of a client's numbered calls, so it arrives once and in order. It waits in the
//! link's *jitter buffer*, from which each tick takes one.
//!
//! | When | The buffer |
//! |---|---|
//! | A tick finds it empty | Plays nothing. The late input is played later, so the buffer has grown by a tick |
//! | It has had inputs to spare for a while, or is over half full | Says so in each frame, and the client ticks slower until they are gone |
//! | It is full | Drops its oldest input |
//!
//! Invariant: the input component has a client's input only while the systems run. At all other
//! times it has its defaults and its held fields, so a player whose client is gone stands still.

use std::collections::VecDeque;

use bytes::Bytes;
use cellmesh_proto::{
    Micros, SECOND,
    client::InputAck,
    shard::{self as wire, Id, input_buffer::WaitingInput},
};

use super::link::link_of;
use crate::{
    Fault, Refusal, Space, Vec3,
    blueprint::BoundInput,
    ids::Side,
    shard::{domain::Address, world::World},
};

/// A full buffer has inputs for this long, or `CAPACITY_MIN` of them if that is more.
const WAIT_MAX: Micros = SECOND / 5;
const CAPACITY_MIN: usize = 4;
/// Inputs are to spare if no tick has needed them for one to two windows. A window is the longer of
/// these two.
const WINDOW_TIME: Micros = SECOND / 2;
const WINDOW_TICKS: u64 = 20;

fn capacity(tick_period: Micros) -> usize {
    CAPACITY_MIN.max((WAIT_MAX / tick_period) as usize)
}

#[derive(Default)]
pub(super) struct InputBuffer {
    waiting: VecDeque<WaitingInput>,
    /// The fewest inputs that a tick has left waiting, in this window and in the one before.
    spare: u32,
    previous_spare: u32,
    window_ends_at: Micros,
}

impl InputBuffer {
    fn push(&mut self, input: WaitingInput, tick_period: Micros) {
        while self.waiting.len() >= capacity(tick_period) {
            self.waiting.pop_front();
        }
        self.waiting.push_back(input);
    }

    fn take_for_tick(&mut self, now: Micros, tick_period: Micros) -> Option<WaitingInput> {
        let input = self.waiting.pop_front();
        let left = self.waiting.len() as u32;
        if now >= self.window_ends_at {
            self.previous_spare = std::mem::replace(&mut self.spare, left);
            self.window_ends_at = now + WINDOW_TIME.max(WINDOW_TICKS * tick_period);
        }
        self.spare = self.spare.min(left);
        input
    }

    /// `last_call` is the last call that the link has taken.
    pub(super) fn ack(
        &self,
        last_call: u64,
        Vec3 { x, y, z }: Vec3,
        tick_period: Micros,
    ) -> InputAck {
        // The burst after a stall must not delay all inputs until the windows have forgotten the stall.
        let excess = self.waiting.len().saturating_sub(capacity(tick_period) / 2);
        InputAck {
            last_call: self
                .waiting
                .front()
                .map_or(last_call, |next| next.number - 1),
            spare: self.spare.min(self.previous_spare).max(excess as u32),
            x,
            y,
            z,
        }
    }

    /// `None` for a client whose entity takes no input.
    pub(super) fn save(&self) -> Option<wire::InputBuffer> {
        let is_in_use = self.window_ends_at > 0 || !self.waiting.is_empty();
        is_in_use.then(|| wire::InputBuffer {
            waiting: self.waiting.iter().cloned().collect(),
            spare: self.spare,
            previous_spare: self.previous_spare,
            window_ends_at: self.window_ends_at,
        })
    }

    pub(super) fn restore(saved: wire::InputBuffer) -> Self {
        Self {
            waiting: saved.waiting.into(),
            spare: saved.spare,
            previous_spare: saved.previous_spare,
            window_ends_at: saved.window_ends_at,
        }
    }
}

/// The input of an entity's cell part, if a call of this name is one.
pub(crate) fn input_named(world: &World, part: Address, name: &str) -> Option<BoundInput> {
    if !world.blueprint.has_inputs || part != Address::cell(part.id) {
        return None;
    }
    let kind = world.entities.get(part.id)?.kind();
    let input = world.blueprint.kinds[kind].layout(Side::Cell).input?;
    (input.spec.name == name).then_some(input)
}

/// Checks an input, and keeps it for its tick. One for a part that is in no space is dropped: a
/// client always has a few on their way when it leaves.
pub(crate) fn buffer_input(
    world: &mut World,
    part: Address,
    input: BoundInput,
    call: &wire::Call,
) -> Result<(), Refusal> {
    if let Err(error) = (input.spec.read)(&call.args) {
        return Err(Fault::BadArguments.because(format!("{}: {error}", call.name)));
    }
    if let Some(tick_period) = world.space().map(Space::period)
        && let Some(link) = link_of(world, part)
    {
        let waiting = WaitingInput {
            number: call.client_number,
            // A slice would keep its whole batch alive.
            args: Bytes::copy_from_slice(&call.args),
            drawn_tick: call.drawn_tick,
        };
        link.inputs.push(waiting, tick_period);
    }
    Ok(())
}

/// Gives each player the next input for this tick's systems, and returns those who have one.
pub(crate) fn begin_player_inputs(world: &mut World) -> Vec<Id> {
    let mut players = Vec::new();
    let Some(tick_period) = world
        .space()
        .filter(|_| world.blueprint.has_inputs)
        .map(Space::period)
    else {
        return players;
    };
    for key in world.entities.linked() {
        let (components, runtime) = world.entities.visit_at(key);
        let (Some(input), Some(link)) = (components.layout.input, &mut runtime.links.own) else {
            continue;
        };
        let Some(waiting) = link.inputs.take_for_tick(world.now, tick_period) else {
            continue;
        };
        // An input that an earlier version of the game has let in may not fit this one.
        let Ok(value) = (input.spec.read)(&waiting.args) else {
            continue;
        };
        link.history.set_drawn_tick(waiting.drawn_tick);
        world.entities.set_component(key, input.slot, Some(value));
        players.push(world.entities.at(key).id());
    }
    players
}

/// Takes the inputs back that [`begin_player_inputs`] has given out.
pub(crate) fn end_player_inputs(world: &mut World, players: Vec<Id>) {
    for id in players {
        let Some(entity) = world.entities.get(id) else {
            continue;
        };
        let layout = entity.layout();
        let input = layout.input.expect("it was given an input");
        let played = entity.components().get(input.slot);
        let held = played
            .map(|played| layout.components[input.slot].copy_of(played, input.spec.held_fields));

        let key = entity.key();
        world.entities.set_component(key, input.slot, held);
        if let Some(link) = &mut world.entities.visit_at(key).1.links.own {
            link.history.clear_drawn_tick();
        }
    }
}

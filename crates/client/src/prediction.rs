//! Predicting the player's own entity, so that it answers the controls at once.
//!
//! Each input is sent, applied to the predicted state, and kept. When a frame says which inputs the
//! server has played, the prediction starts again from the server's state and *replays* the rest. If
//! that ends somewhere else, the difference is a *correction*, which is drawn away smoothly.

use std::{collections::VecDeque, time::Instant};

use cellmesh_proto::client::InputAck;

use crate::{Call, Client, Error, Replica};

/// After a stall, the ticks of at most this many seconds are made up for.
const CATCH_UP_SECONDS_MAX: f32 = 0.1;
/// Each input that the server has to spare makes the client's tick longer by this share.
const SLOWDOWN_PER_SPARE: f32 = 1.0 / 16.0;
const SLOWDOWN_MAX: f32 = 0.25;
/// Half of a correction is drawn away in this many seconds.
const SMOOTHING_HALF_LIFE: f32 = 0.05;
/// A correction of more metres than this is a teleport, and is drawn as one.
const SNAP_DISTANCE: f32 = 3.0;

/// A game's own rules for what an input does, as its server has them.
pub trait Predict {
    /// The game's input.
    type Input: Call;
    /// What is predicted: the position, and whatever else a step depends on.
    type State: Clone;

    /// The state that the server has. `position` is the player's, not rounded.
    fn server_state(&self, replica: &Replica, position: [f32; 3]) -> Self::State;

    /// Plays one tick of `seconds`. An input is played again in each replay, so a step should change
    /// nothing but the state.
    fn step(&self, state: &mut Self::State, input: &Self::Input, seconds: f32, replica: &Replica);

    /// Where a state has the player.
    fn position(&self, state: &Self::State) -> [f32; 3];
}

/// The player's predicted state, and the clock for its inputs.
///
/// Each time before drawing, call [`update`](Self::update), and then [`send`](Self::send) as often as
/// that says.
pub struct Prediction<P: Predict> {
    rules: P,
    /// The inputs that the server has not played yet, each with its call's number.
    pending: VecDeque<(u64, P::Input)>,
    /// The turn of control in which those are numbered.
    turn: u32,
    /// Present while the player is in a space.
    running: Option<Running<P::State>>,
    correction: Option<f32>,
}

struct Running<State> {
    state: State,
    /// The tick of the frame that `state` builds on.
    frame_tick: u64,
    tick_seconds: f32,
    updated_at: Instant,
    /// How much of the present tick has passed, from 0 to 1.
    tick_share: f32,
    /// How far the last input has moved the player.
    last_step: [f32; 3],
    /// What is left to draw away of the corrections.
    offset: [f32; 3],
}

impl<P: Predict> Prediction<P> {
    /// A prediction that starts when the player is in a space.
    pub fn new(rules: P) -> Self {
        Self {
            rules,
            pending: VecDeque::new(),
            turn: 0,
            running: None,
            correction: None,
        }
    }

    /// Takes in the newest frame, and returns how many inputs are due. None is while the player is in
    /// no space, or while a second's inputs wait for the server.
    pub fn update(&mut self, replica: &Replica, now: Instant) -> u32 {
        self.correction = None;
        if std::mem::replace(&mut self.turn, replica.turn()) != replica.turn() {
            self.pending.clear();
            self.running = None;
        }
        let (Some(ack), Some(tick_hz)) = (replica.input_ack(), replica.tick_hz()) else {
            self.running = None;
            return 0;
        };
        let running = self.reconcile(replica, ack, 1.0 / tick_hz as f32, now);

        let elapsed = now.duration_since(running.updated_at).as_secs_f32();
        running.updated_at = now;
        let fading = 0.5f32.powf(elapsed / SMOOTHING_HALF_LIFE);
        running.offset = running.offset.map(|metres| metres * fading);

        let slowdown = (ack.spare as f32 * SLOWDOWN_PER_SPARE).min(SLOWDOWN_MAX);
        let counted = elapsed.min(CATCH_UP_SECONDS_MAX.max(running.tick_seconds));
        let ticks = running.tick_share + counted / (running.tick_seconds * (1.0 + slowdown));
        running.tick_share = ticks.fract();
        let due = ticks as u32;
        if due > 0 {
            running.last_step = [0.0; 3];
        }
        due.min(tick_hz.saturating_sub(self.pending.len() as u32))
    }

    fn reconcile(
        &mut self,
        replica: &Replica,
        ack: InputAck,
        tick_seconds: f32,
        now: Instant,
    ) -> &mut Running<P::State> {
        let old = match self.running.take() {
            Some(old) if old.frame_tick == replica.tick() => return self.running.insert(old),
            old => old,
        };

        self.pending.retain(|(number, _)| *number > ack.last_call);
        let mut state = self.rules.server_state(replica, [ack.x, ack.y, ack.z]);
        for (_, input) in &self.pending {
            self.rules.step(&mut state, input, tick_seconds, replica);
        }

        let mut new = Running {
            state,
            frame_tick: replica.tick(),
            tick_seconds,
            updated_at: now,
            tick_share: 0.0,
            last_step: [0.0; 3],
            offset: [0.0; 3],
        };
        if let Some(old) = old {
            let error = difference(
                self.rules.position(&old.state),
                self.rules.position(&new.state),
            );
            let distance = error
                .iter()
                .map(|metres| metres * metres)
                .sum::<f32>()
                .sqrt();
            self.correction = Some(distance);
            new.updated_at = old.updated_at;
            new.tick_share = old.tick_share;
            if distance <= SNAP_DISTANCE {
                new.last_step = old.last_step;
                new.offset = std::array::from_fn(|axis| old.offset[axis] + error[axis]);
            }
        }
        self.running.insert(new)
    }

    /// Sends an input, and applies it at once. It goes out with the next [`Client::next`].
    pub fn send(&mut self, client: &mut Client, input: P::Input) -> Result<(), Error> {
        let number = client.queue(&input)?;
        if let Some(running) = &mut self.running {
            let before = self.rules.position(&running.state);
            self.rules.step(
                &mut running.state,
                &input,
                running.tick_seconds,
                client.replica(),
            );
            running.last_step = difference(self.rules.position(&running.state), before);
            self.pending.push_back((number, input));
        }
        Ok(())
    }

    /// The state after the last input.
    pub fn state(&self) -> Option<&P::State> {
        Some(&self.running.as_ref()?.state)
    }

    /// The state that an input would lead to, as for the place from which its shot leaves.
    pub fn state_after(&self, input: &P::Input, replica: &Replica) -> Option<P::State> {
        let running = self.running.as_ref()?;
        let mut state = running.state.clone();
        self.rules
            .step(&mut state, input, running.tick_seconds, replica);
        Some(state)
    }

    /// Where to draw the player: part of the way through the last input's step, with corrections
    /// smoothed.
    pub fn position(&self) -> Option<[f32; 3]> {
        let running = self.running.as_ref()?;
        let predicted = self.rules.position(&running.state);
        let share_left = 1.0 - running.tick_share;
        Some(std::array::from_fn(|axis| {
            predicted[axis] - running.last_step[axis] * share_left + running.offset[axis]
        }))
    }

    /// How many metres the last [`update`](Self::update) has moved the predicted position, if it had a
    /// new frame.
    pub fn correction(&self) -> Option<f32> {
        self.correction
    }
}

fn difference(one: [f32; 3], other: [f32; 3]) -> [f32; 3] {
    std::array::from_fn(|axis| one[axis] - other[axis])
}

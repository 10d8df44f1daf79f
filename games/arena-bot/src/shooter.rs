//! One bot's play, and its checks.

use std::{
    collections::{HashMap, VecDeque},
    f32::consts::TAU,
    time::{Duration, Instant},
};

use cellmesh_client::{
    Client, EntityId, Error, Event, Prediction, Replica, Value, Walls,
    bots::{Bot, Script},
    named,
};

use crate::{
    game::{self, Controls, Tuning, Walking},
    ray::Ray,
};

const ENTRY_RETRY_DELAY: Duration = Duration::from_secs(2);
/// How far beside a target's centre the bot may aim, in the target's radii. Some shots thus graze,
/// and some miss.
const AIM_ERROR: f32 = 1.4;
/// A target counts as moving if it has gone this many metres since the last drawing.
const MOVE_MIN: f32 = 0.02;
/// Two bodies count as touching when their gap is less than what both can walk in this many seconds.
const TOUCH_SECONDS: f32 = 0.04;
/// A touch can cause corrections for this long.
const TOUCH_AFTERMATH: Duration = Duration::from_millis(100);

pub(crate) struct Shooter {
    prediction: Prediction<Walking>,
    asked_to_enter_at: Option<Instant>,
    heading: f32,
    /// How many more inputs go the same way, and until the rifle can fire.
    ticks_to_turn: usize,
    ticks_to_reload: u32,
    last_shot: u32,
    /// The shots that have hit on the screen, which the server has yet to report, with their targets.
    expected_hits: VecDeque<(u32, EntityId)>,
    /// Where each foe was last drawn.
    drawn: HashMap<EntityId, [f32; 2]>,
    touched_at: Option<Instant>,
}

/// Another fighter, as it is on the screen.
struct Foe {
    id: EntityId,
    position: [f32; 2],
    is_moving: bool,
}

fn distance(one: [f32; 2], other: [f32; 2]) -> f32 {
    (one[0] - other[0]).hypot(one[1] - other[1])
}

/// From -1 to 1.
fn random_signed(bot: &mut Bot) -> f32 {
    bot.random(2001) as f32 / 1000.0 - 1.0
}

/// The first foe that a shot would hit on the screen.
fn first_hit(ray: &Ray, foes: &[Foe], walls: Walls<'_>, tuning: &Tuning) -> Option<EntityId> {
    let reach = ray.distance_to_wall(walls, tuning.range);
    foes.iter()
        .filter_map(|foe| Some((foe.id, ray.distance_to_circle(foe.position, tuning.radius)?)))
        .filter(|(_, distance)| *distance < reach)
        .min_by(|(_, one), (_, other)| one.total_cmp(other))
        .map(|(id, _)| id)
}

impl Shooter {
    pub(crate) fn new() -> Self {
        Self {
            prediction: Prediction::new(Walking),
            asked_to_enter_at: None,
            heading: 0.0,
            ticks_to_turn: 0,
            ticks_to_reload: 0,
            last_shot: 0,
            expected_hits: VecDeque::new(),
            drawn: HashMap::new(),
            touched_at: None,
        }
    }

    fn draw_foes(&mut self, client: &mut Client, now: Instant) -> Vec<Foe> {
        let replica = client.replica();
        let own_id = replica.me().map(|me| me.id());
        let fighters = replica.entities().filter(|entity| game::has_body(entity));
        let ids = Vec::from_iter(
            fighters
                .map(|entity| entity.id())
                .filter(|id| Some(*id) != own_id),
        );

        let mut foes = Vec::new();
        for id in ids {
            if let Some(pose) = client.pose_at(id, now) {
                let position = [pose.position[0], pose.position[2]];
                let before = self.drawn.get(&id);
                let is_moving =
                    before.is_some_and(|before| distance(*before, position) >= MOVE_MIN);
                foes.push(Foe {
                    id,
                    position,
                    is_moving,
                });
            }
        }
        self.drawn = foes.iter().map(|foe| (foe.id, foe.position)).collect();
        foes
    }

    /// Notes whether the server has the bot against another body.
    fn watch_for_touch(&mut self, replica: &Replica) {
        let Some(me) = replica.me() else { return };
        let tuning = game::tuning(replica);
        let [x, _, z] = me.position();
        let is_touched = replica.entities().any(|other| {
            let [other_x, _, other_z] = other.position();
            let gap = distance([x, z], [other_x, other_z]) - 2.0 * tuning.radius;
            gap < tuning.speed * TOUCH_SECONDS && other.id() != me.id() && game::has_body(other)
        });
        if is_touched {
            self.touched_at = Some(Instant::now());
        }
    }

    fn next_input(&mut self, replica: &Replica, foes: &[Foe], bot: &mut Bot) -> Controls {
        if self.ticks_to_turn == 0 {
            self.heading = random_signed(bot) * TAU / 2.0;
            self.ticks_to_turn = 20 + bot.random(40);
        }
        self.ticks_to_turn -= 1;
        self.ticks_to_reload = self.ticks_to_reload.saturating_sub(1);

        if !replica.me().is_some_and(game::is_fighting) {
            return Controls::default();
        }
        let mut controls = Controls {
            x: self.heading.sin(),
            z: self.heading.cos(),
            aim: self.heading,
            ..Controls::default()
        };
        if self.ticks_to_reload == 0 {
            self.try_to_fire(&mut controls, replica, foes, bot);
        }
        controls
    }

    fn try_to_fire(
        &mut self,
        controls: &mut Controls,
        replica: &Replica,
        foes: &[Foe],
        bot: &mut Bot,
    ) {
        // The server walks first and then fires, so the shot leaves from the end of this input's step.
        let Some(stance) = self.prediction.state_after(controls, replica) else {
            return;
        };

        let from = stance.position;
        let tuning = game::tuning(replica);
        let walls = Walls::of(replica);
        let is_fighting = |id: EntityId| replica.entity(id).is_some_and(game::is_fighting);
        let bearing = |foe: &Foe| (foe.position[0] - from[0]).atan2(foe.position[1] - from[1]);
        let is_in_sight = |foe: &Foe| {
            first_hit(&Ray::new(from, bearing(foe)), foes, walls, &tuning) == Some(foe.id)
        };
        let Some(target) = foes
            .iter()
            .find(|foe| foe.is_moving && is_fighting(foe.id) && is_in_sight(foe))
        else {
            return;
        };

        let error = random_signed(bot) * AIM_ERROR * tuning.radius;
        self.last_shot += 1;
        self.ticks_to_reload = tuning.rifle_reload_ticks;
        controls.aim = bearing(target) + error.atan2(distance(from, target.position));
        controls.rifle = true;
        controls.rocket = bot.random(10) == 0;
        controls.shot = self.last_shot;

        bot.score("shots", 1);
        if let Some(hit) = first_hit(&Ray::new(from, controls.aim), foes, walls, &tuning) {
            self.expected_hits.push_back((self.last_shot, hit));
        }
    }

    /// An earlier shot that the server has not reported was never fired there, and so is no hit.
    fn check_shot(&mut self, fired: &Value, bot: &mut Bot) {
        let shot = fired["shot"].as_u64().unwrap_or(0) as u32;
        let was_a_miss = self
            .expected_hits
            .iter()
            .all(|(expected, _)| *expected != shot);
        bot.count(
            "hits_only_on_the_server",
            u64::from(was_a_miss && !fired["target"].is_nil()),
        );

        while let Some((expected, target)) = self
            .expected_hits
            .pop_front_if(|(expected, _)| *expected <= shot)
        {
            bot.count("hits_on_screen", 1);
            let is_counted = expected == shot && EntityId::of(&fired["target"]) == Some(target);
            bot.share("hit_agreement", is_counted);
        }
    }
}

impl Script for Shooter {
    fn idle(&mut self, _: &Replica, bot: &mut Bot) {
        if self
            .asked_to_enter_at
            .is_none_or(|at| at.elapsed() > ENTRY_RETRY_DELAY)
        {
            self.asked_to_enter_at = Some(Instant::now());
            bot.call("PlayFree", named([]));
        }
    }

    fn act(&mut self, _: &Replica, _: &mut Bot) {}

    fn draws(&self) -> bool {
        true
    }

    fn draw(&mut self, client: &mut Client, bot: &mut Bot) -> Result<(), Error> {
        let now = Instant::now();
        let inputs_due = self.prediction.update(client.replica(), now);
        let is_free = self.touched_at.is_none_or(|at| now > at + TOUCH_AFTERMATH);
        let is_fighting = client.replica().me().is_some_and(game::is_fighting);
        if is_free
            && is_fighting
            && let Some(metres) = self.prediction.correction()
        {
            bot.sample("correction_cm_p99", 100.0 * f64::from(metres));
            bot.count("corrections", u64::from(metres > 0.0));
        }

        let foes = self.draw_foes(client, now);
        for _ in 0..inputs_due {
            let controls = self.next_input(client.replica(), &foes, bot);
            self.prediction.send(client, controls)?;
        }
        Ok(())
    }

    fn observe(&mut self, event: &Event, replica: &Replica, bot: &mut Bot) {
        let own_id = replica.me().map(|me| me.id());
        match event {
            Event::Call { name, args, .. }
                if name == "Fired" && EntityId::of(&args["shooter"]) == own_id =>
            {
                self.check_shot(args, bot);
            }
            Event::Call { name, args, .. }
                if name == "Killed" && EntityId::of(&args["by"]) == own_id =>
            {
                bot.count("kills", 1);
            }
            Event::Frame(_) => self.watch_for_touch(replica),
            _ => {}
        }
    }
}

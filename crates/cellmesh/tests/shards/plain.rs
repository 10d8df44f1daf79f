//! A game for spaces of several cells. What each walker does follows from its own state alone, in whichever cell it is.

use cellmesh::{
    Grid,
    prelude::*,
    testing::{ClientId, World},
};

pub(crate) const TICK: Duration = Duration::from_millis(50);
pub(crate) const SECOND: Duration = Duration::from_secs(1);
pub(crate) const RADIUS: f32 = 20.0;
pub(crate) const SIDE: f32 = 160.0;

pub(crate) fn space() -> Space {
    Space::new::<Plain>("plain")
        .view_radius(RADIUS)
        .grid(Grid::from_fn(SIDE as u32, SIDE as u32, |_, _| true))
}

pub(crate) fn game(space: Space) -> Game {
    Game::new::<Walker>("plain").space(space)
}

/// Logs in players who stand on a grid.
pub(crate) fn populate(world: &mut World, count: usize) -> Vec<ClientId> {
    let clients = Vec::from_iter((0..count).map(|number| world.log_in(&number.to_string())));
    for (number, client) in clients.iter().enumerate() {
        let at = Vec3::new((number % 6) as f32, 0.0, (number / 6 % 6) as f32) * 28.0
            + Vec3::new(9.0, 0.0, 9.0);
        world
            .call(
                *client,
                Begin {
                    seed: number as u64 + 1,
                    at,
                    ..Begin::default()
                },
            )
            .unwrap();
    }
    clients
}

pub(crate) fn cells(world: &World) -> usize {
    world.shards().len() - 4
}

pub(crate) struct Plain;

impl Kind for Plain {
    const NAME: &str = "Plain";

    fn define(parts: &mut Parts) {
        parts.cell().with::<Census>().on(count_in).on(count_out);
    }
}

#[derive(Component, Default)]
pub(crate) struct Census {
    #[sync(all_clients)]
    pub(crate) walkers: u32,
}

#[handler]
fn count_in(_: EnteredSpace, census: &mut Census) {
    census.walkers += 1;
}

#[handler]
fn count_out(_: LeftSpace, census: &mut Census) {
    census.walkers -= 1;
}

pub(crate) struct Walker;

impl Kind for Walker {
    const NAME: &str = "Walker";

    fn define(parts: &mut Parts) {
        parts.base().on(log_in).on(bank).with::<Vault>();
        let cell = parts
            .cell()
            .with::<Gait>()
            .with::<Diary>()
            .optional::<Hat>();
        cell.on(look_around)
            .on(begin)
            .on(note)
            .on(greet)
            .on(look)
            .on(dig)
            .on(pay)
            .on(join)
            .system(walk)
            .system(guard);
    }
}

#[derive(Component, Default)]
pub(crate) struct Gait {
    seed: u64,
    /// In metres a tick.
    stride: f32,
    goal: Vec3,
    /// It paces between that and the goal.
    home: Option<Vec3>,
    pub(crate) coins: u32,
}

#[derive(Component, Default)]
pub(crate) struct Diary {
    #[sync(all_clients)]
    pub(crate) notes: u32,
    #[sync(all_clients)]
    last: List<u32>,
    #[sync(team)]
    mood: u32,
    #[public]
    secret: u32,
    pub(crate) greetings: Vec<u32>,
    pub(crate) met_on_entering: usize,
    door: Option<Vec3>,
    pub(crate) has_seen_a_door_reopen: bool,
}

#[derive(Component, Default)]
struct Hat {
    #[sync(all_clients)]
    size: u32,
}

#[derive(Component, Default)]
pub(crate) struct Vault {
    #[persist]
    pub(crate) coins: u32,
}

macro_rules! calls {
    ($($(#[$attribute:meta])* $name:ident { $($field:ident: $type:ty),* })*) => {
        $(#[derive(Call, Default)] $(#[$attribute])* pub(crate) struct $name { $(pub(crate) $field: $type),* })*
    };
}

calls! {
    #[call(exposed)] Begin { seed: u64, at: Vec3, stride: f32, pace_to: Option<Vec3>, importance: Option<f32> }
    #[call(exposed)] Join { team: EntityId }
    Note {}
    #[call(client)] Noted { by: EntityId, number: u32 }
    Greet { number: u32 }
    /// The secrets of all within a view, and whether a point is walkable.
    #[call(exposed, reply = Vec<u32>)] Look { at: Vec3 }
    #[call(exposed)] Dig { at: Vec3 }
    #[call(exposed)] Pay {}
    Deposit {}
}

#[handler]
fn log_in(login: Login, ctx: &mut Ctx) {
    let at = login
        .name
        .split_once(',')
        .map(|(x, z)| Vec3::new(x.parse().unwrap(), 0.0, z.parse().unwrap()));
    ctx.enter_world("plain", at.unwrap_or_default());
}

#[handler]
fn look_around(_: EnteredSpace, pose: &Pose, diary: &mut Diary, others: Query) {
    diary.met_on_entering = others.within(pose.position, RADIUS).count();
}

#[handler]
fn begin(call: Begin, ctx: &mut Ctx, pose: &mut Pose, gait: &mut Gait, diary: &mut Diary) {
    if gait.seed == 0 {
        ctx.every(6 * TICK, Note {});
    }
    pose.position = call.at;
    diary.secret = call.seed as u32;
    let goal = call.pace_to.unwrap_or(call.at);
    let home = call.pace_to.map(|_| call.at);
    *gait = Gait {
        seed: call.seed,
        stride: call.stride,
        goal,
        home,
        coins: 1000,
    };
    if let Some(importance) = call.importance {
        ctx.set_importance(importance);
    }
}

#[handler]
fn join(call: Join, ctx: &mut Ctx) {
    ctx.set_team(Some(call.team.into()));
}

#[system]
fn walk(pose: &mut Pose, gait: &mut Gait) {
    if gait.stride > 0.0 && pose.step_towards(gait.goal, gait.stride) {
        let mut coordinate = || {
            gait.seed = gait
                .seed
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1);
            (gait.seed >> 40) as f32 / (1 << 24) as f32 * SIDE
        };
        let anywhere = Vec3::new(coordinate(), 0.0, coordinate());
        gait.goal = gait
            .home
            .as_mut()
            .map_or(anywhere, |home| std::mem::replace(home, gait.goal));
    }
}

#[handler]
fn note(_: Note, ctx: &mut Ctx, diary: &mut Diary) {
    (diary.notes, diary.mood) = (diary.notes + 1, diary.notes % 3);
    diary.last.push(diary.notes);
    if diary.last.len() > 3 {
        diary.last.remove(0);
    }
    match diary.notes % 8 {
        0 => ctx.insert(Hat { size: diary.notes }),
        4 => ctx.remove::<Hat>(),
        _ => {}
    }
    ctx.tell(
        ctx.viewers(),
        Noted {
            by: ctx.id(),
            number: diary.notes,
        },
    );
}

#[handler]
fn greet(call: Greet, diary: &mut Diary) {
    diary.greetings.push(call.number);
}

#[handler]
fn look(call: Look, ctx: &mut Ctx, pose: &Pose, others: Query<Diary>) -> Vec<u32> {
    let mut secrets = Vec::from_iter(
        others
            .within(pose.position, RADIUS)
            .map(|other| *other.secret),
    );
    secrets.sort_unstable();
    for other in others.within(pose.position, RADIUS) {
        ctx.send(other.id().cell(), Greet { number: 0 });
    }
    secrets
        .into_iter()
        .chain([u32::from(ctx.is_walkable(call.at))])
        .collect()
}

#[handler]
fn dig(call: Dig, ctx: &mut Ctx, diary: &mut Diary) {
    ctx.set_walkable(call.at, false);
    diary.door = Some(call.at);
}

#[system]
fn guard(ctx: &Ctx, diary: &mut Diary) {
    diary.has_seen_a_door_reopen |= diary.door.is_some_and(|door| ctx.is_walkable(door));
}

#[handler]
fn pay(_: Pay, ctx: &mut Ctx, gait: &mut Gait) {
    gait.coins -= 1;
    ctx.send_durably(ctx.id().base(), Deposit {});
}

#[handler]
fn bank(_: Deposit, vault: &mut Vault) {
    vault.coins += 1;
}

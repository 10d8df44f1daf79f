//! A game with one call for each thing that the engine can do.

use std::time::Duration;

use cellmesh::{
    Call, Component, Ctx, EntityId, Game, Grid, Kind, Parts, Refusal, Space, TimerId, Vec3, handler,
    hooks::{Login, Logout, PathFound, Ready},
    system,
};

pub(crate) fn game() -> Game {
    let space = |name| Space::new::<Room>(name).view_radius(10.0);
    Game::new::<Player>("test").kind::<Pet>().space(space("a").grid(Grid::from_fn(9, 9, |_, _| true))).space(space("b"))
}

pub(crate) struct Player;

impl Kind for Player {
    const NAME: &str = "Player";

    fn define(parts: &mut Parts) {
        parts.base().with::<Account>().on(log_in).on(count_logout).on(earn).on(from_base).on(pass_on);
        let cell = parts.cell().with::<Body>().on(count_ready).on(direct).on(from_cell).on(via).on(pass_on);
        cell.on(go).on(set).on(blow_up).on(beat).on(start_beat).on(stop_beat).on(adopt).on(order).on(search).on(found);
        cell.on(shout).on(spin).on(start_spin).system(count_ticks);
    }
}

pub(crate) struct Room;

impl Kind for Room {
    const NAME: &str = "Room";

    fn define(parts: &mut Parts) {
        parts.cell().on(bounce);
    }
}

pub(crate) struct Pet;

impl Kind for Pet {
    const NAME: &str = "Pet";

    fn define(parts: &mut Parts) {
        parts.cell().on(bounce).on(go).on(perish);
    }
}

#[derive(Component, Default)]
struct Account {
    #[sync(owner)]
    #[persist]
    gold: u64,
    #[sync(owner)]
    #[persist]
    logouts: u32,
    #[sync(owner)]
    earned_today: u64,
}

#[derive(Component, Default)]
pub(crate) struct Body {
    #[sync(all_clients)]
    #[persist]
    public: String,
    #[sync(owner)]
    own: String,
    secret: String,
    #[sync(owner)]
    #[persist]
    readies: u32,
    #[sync(owner)]
    beats: Vec<u64>,
    #[sync(owner)]
    ticks: u64,
    #[sync(owner)]
    spins: u64,
    #[sync(owner)]
    waypoints: Vec<Vec3>,
    timer: TimerId,
}

macro_rules! calls {
    ($($(#[$attribute:meta])? $name:ident { $($field:ident: $type:ty),* })*) => {
        $(#[derive(Call)] $(#[$attribute])? struct $name { $($field: $type),* })*
    };
}

calls! {
    #[call(exposed)] Earn { gold: u64 }
    #[call(exposed)] Direct { way: u8, n: u64 }
    #[call(exposed)] FromBase { way: u8, n: u64 }
    #[call(exposed)] FromCell { way: u8, n: u64 }
    #[call(exposed)] Via { way: u8, n: u64, other: EntityId }
    #[call(exposed)] Go { space: String, x: f32 }
    #[call(exposed)] Set { text: String }
    #[call(exposed)] BlowUp {}
    #[call(exposed)] StartBeat {}
    #[call(exposed)] StopBeat {}
    #[call(exposed)] Adopt {}
    #[call(exposed)] Order { pet: EntityId, space: String }
    #[call(exposed)] Search { x: f32 }
    #[call(exposed)] StartSpin {}
    #[call(exposed)] Shout {}
    #[call(client)] Heard { way: u8, n: u64 }
    #[call(client)] Farewell {}
    Bounce { way: u8, n: u64, back: EntityId }
    PassOn { way: u8, n: u64 }
    Beat {}
    Spin {}
    Perish {}
}

#[handler]
fn log_in(login: Login, ctx: &mut Ctx) -> Result<(), Refusal> {
    match login.name.as_str() {
        "banned" => Err(Refusal::new("banned", "Go away.")),
        "lobby" => Ok(()),
        _ => ctx.enter_world("a", Vec3::default()),
    }
}

#[handler]
fn count_logout(_: Logout, account: &mut Account) {
    account.logouts += 1;
}

#[handler]
fn count_ready(_: Ready, body: &mut Body) {
    body.readies += 1;
}

#[system]
fn count_ticks(body: &mut Body) {
    body.ticks += 1;
}

#[handler]
fn earn(call: Earn, account: &mut Account) -> Result<u64, Refusal> {
    account.gold += call.gold;
    account.earned_today += call.gold;
    Ok(account.gold)
}

#[handler]
fn direct(Direct { way, n }: Direct, ctx: &mut Ctx) {
    ctx.client(ctx.id()).send(Heard { way, n });
}

#[handler]
fn from_base(FromBase { way, n }: FromBase, ctx: &mut Ctx) {
    ctx.cell(ctx.id()).send(PassOn { way, n });
}

#[handler]
fn from_cell(FromCell { way, n }: FromCell, ctx: &mut Ctx) {
    ctx.base(ctx.id()).send(PassOn { way, n });
}

#[handler]
fn via(Via { way, n, other }: Via, ctx: &mut Ctx) {
    let back = ctx.id();
    ctx.cell(other).send(Bounce { way, n, back });
}

#[handler]
fn bounce(Bounce { way, n, back }: Bounce, ctx: &mut Ctx) {
    ctx.cell(back).send(PassOn { way, n });
}

#[handler]
fn pass_on(PassOn { way, n }: PassOn, ctx: &mut Ctx) {
    ctx.client(ctx.id()).send(Heard { way, n });
}

#[handler]
fn go(call: Go, ctx: &mut Ctx) -> Result<(), Refusal> {
    ctx.teleport(&call.space, Vec3::new(call.x, 1.5, 0.0))
}

#[handler]
fn set(Set { text }: Set, body: &mut Body) {
    (body.public, body.own, body.secret) = (format!("public {text}"), format!("own {text}"), format!("secret {text}"));
}

#[handler]
fn blow_up(_: BlowUp, ctx: &mut Ctx, body: &mut Body) {
    body.public = "half done".to_owned();
    ctx.set_position(Vec3::new(5.0, 0.0, 0.0));
    ctx.client(ctx.id()).send(Heard { way: 0, n: 1 });
    panic!("boom");
}

#[handler]
fn start_beat(_: StartBeat, ctx: &mut Ctx, body: &mut Body) {
    body.timer = ctx.every(Duration::from_secs(1), Beat {});
}

#[handler]
fn stop_beat(_: StopBeat, ctx: &mut Ctx, body: &Body) {
    ctx.cancel(body.timer);
}

#[handler]
fn beat(_: Beat, ctx: &mut Ctx, body: &mut Body) {
    body.beats.push(ctx.now().as_millis() as u64);
}

#[handler]
fn adopt(_: Adopt, ctx: &mut Ctx) -> Result<EntityId, Refusal> {
    Ok(ctx.spawn::<Pet>(ctx.position()).id())
}

#[handler]
fn order(Order { pet, space }: Order, ctx: &mut Ctx) {
    if space.is_empty() { ctx.cell(pet).send(Perish {}) } else { ctx.cell(pet).send(Go { space, x: 0.0 }) }
}

#[handler]
fn shout(_: Shout, ctx: &mut Ctx) {
    ctx.viewers().send(Heard { way: 0, n: 1 });
    ctx.client(ctx.id()).send(Heard { way: 0, n: 2 });
}

#[handler]
fn perish(_: Perish, ctx: &mut Ctx) {
    ctx.viewers().send(Farewell {});
    ctx.despawn();
}

#[handler]
fn search(call: Search, ctx: &mut Ctx) {
    ctx.find_path(Vec3::new(call.x, 0.0, 0.25));
}

#[handler]
fn found(path: PathFound, body: &mut Body) {
    body.waypoints.extend(path.waypoints);
}

#[handler]
fn start_spin(_: StartSpin, ctx: &mut Ctx) {
    ctx.cell(ctx.id()).send(Spin {});
}

#[handler]
fn spin(_: Spin, ctx: &mut Ctx, body: &mut Body) {
    body.spins += 1;
    ctx.cell(ctx.id()).send(Spin {});
}

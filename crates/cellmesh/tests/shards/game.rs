//! A game with one call for each thing that a client can make the engine do.

use cellmesh::{
    prelude::*,
    testing::{ClientId, World},
};

use crate::probe::{self, SECOND, calls, kinds, note};

pub(crate) const WINDOW: Duration = Duration::from_secs(5);
pub(crate) const SLEEP_AFTER: Duration = Duration::from_secs(10);

pub(crate) fn game() -> Game {
    let space = |name| Space::new::<Room>(name).view_radius(10.0);
    let game = Game::new::<Player>("test")
        .kind::<Pet>()
        .kind::<Actor>()
        .reconnect_window(WINDOW)
        .sleep_after(SLEEP_AFTER);
    let game = game
        .space(space("a").grid(Grid::from_fn(9, 9, |_, _| true)))
        .space(space("b"));
    game.template(space("cave").close_when_empty_for(20 * SECOND))
}

/// A world with players who have logged in as "0", "1" and so on, and are in the space `a`.
pub(crate) fn joined<const N: usize>(seed: u64) -> (World, [ClientId; N]) {
    let mut world = World::with_seed(game(), seed);
    let clients = std::array::from_fn(|number| world.log_in(&number.to_string()));
    probe::heard_by_all();
    (world, clients)
}

pub(crate) fn go(space: &str, x: f32) -> Go {
    Go {
        space: space.to_owned(),
        x,
    }
}

pub(crate) fn set(text: &str) -> Set {
    Set {
        text: text.to_owned(),
    }
}

kinds! {
    Player: |parts| parts.add(person).base().on(log_in).on(come_back);
    Actor: |parts| parts.add(person).base().on(take_stage);
    Idler: |parts| parts.add(idle).base().on(log_in);
    Room: |parts| parts.add(probe::module).cell().with::<Scoreboard>().on(bounce);
    Pet: |parts| parts.add(probe::module).cell().on(bounce).on(travel).on(perish);
}

/// Unlike a `person`, it does not change in every tick.
fn idle(parts: &mut Parts) {
    parts.cell().with::<Body>().on(write);
}

fn person(parts: &mut Parts) {
    parts
        .add(probe::module)
        .base()
        .with::<Wallet>()
        .on(count_logout)
        .on(earn)
        .on(from_base)
        .on(pass_on)
        .on(created);
    let cell = parts
        .cell()
        .with::<Body>()
        .on(count_ready)
        .on(direct)
        .on(from_cell)
        .on(via)
        .on(pass_on);
    cell.on(travel)
        .on(write)
        .on(blow_up)
        .on(beat)
        .on(start_beat)
        .on(stop_beat)
        .on(adopt)
        .on(order)
        .on(search)
        .on(found);
    cell.on(shout).on(spin).on(start_spin).system(count_ticks);
}

#[derive(Component, Default)]
pub(crate) struct Wallet {
    #[sync(all_clients)]
    #[persist]
    pub(crate) gold: u64,
    #[sync(owner)]
    #[persist]
    pub(crate) logouts: u32,
    #[sync(owner)]
    pub(crate) earned_today: u64,
}

#[derive(Component, Default)]
pub(crate) struct Body {
    #[sync(all_clients)]
    #[persist]
    pub(crate) public: String,
    #[sync(owner)]
    pub(crate) own: String,
    #[sync(team)]
    pub(crate) team: String,
    #[sync(other_clients)]
    pub(crate) others: String,
    pub(crate) secret: String,
    #[public]
    pub(crate) server: String,
    #[sync(owner)]
    #[persist]
    pub(crate) readies: u32,
    #[sync(owner)]
    pub(crate) beats: List<Duration>,
    #[sync(owner)]
    pub(crate) ticks: u64,
    #[sync(owner)]
    pub(crate) spins: u64,
    #[sync(owner)]
    pub(crate) waypoints: Vec<Vec3>,
    pub(crate) timer: TimerId,
}

#[derive(Component, Default)]
pub(crate) struct Scoreboard {
    #[sync(all_clients)]
    pub(crate) score: u32,
}

calls! {
    #[call(exposed, reply = u64)] Earn { gold: u64 }
    #[call(exposed)] Direct { way: u8, n: u64 }
    #[call(exposed)] FromBase { way: u8, n: u64 }
    #[call(exposed)] FromCell { way: u8, n: u64 }
    #[call(exposed)] Via { way: u8, n: u64, other: EntityId }
    #[call(exposed)] Go { space: String, x: f32 }
    #[call(exposed)] Set { text: String }
    #[call(exposed)] BlowUp {}
    #[call(exposed)] StartBeat {}
    #[call(exposed)] StopBeat {}
    #[call(exposed, reply = EntityId)] Adopt {}
    #[call(exposed)] Order { pet: EntityId, space: String }
    #[call(exposed)] Search { x: f32 }
    #[call(exposed)] StartSpin {}
    #[call(exposed)] Shout {}
    #[call(client)] Heard { way: u8, n: u64 }
    #[call(client)] Farewell {}
    Bounce { way: u8, n: u64, back: Mailbox }
    PassOn { way: u8, n: u64 }
    Beat {}
    Spin {}
    Perish {}
}

#[derive(Refusal)]
#[refusal("Go away.")]
struct Banned;

#[handler]
fn log_in(login: Login, ctx: &mut Ctx) -> Result<(), Banned> {
    match login.name.as_str() {
        "banned" => return Err(Banned),
        "lobby" => {}
        _ => ctx.enter_world("a", Vec3::default()),
    }
    Ok(())
}

#[handler]
fn come_back(reconnect: Reconnect) -> Result<(), Banned> {
    if reconnect.name == "banned" {
        Err(Banned)
    } else {
        Ok(())
    }
}

#[handler]
fn take_stage(_: Login, ctx: &mut Ctx) -> Result<(), Banned> {
    ctx.enter_world("b", Vec3::default());
    if ctx.name() == "shy" {
        Err(Banned)
    } else {
        Ok(())
    }
}

#[handler]
fn created(created: Created<Actor>, ctx: &Ctx) {
    note(
        ctx,
        format!(
            "Created {} {}",
            created.name,
            created.result.err().unwrap_or_default().code()
        ),
    );
}

#[handler]
fn count_logout(_: Logout, wallet: &mut Wallet) {
    wallet.logouts += 1;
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
fn earn(call: Earn, wallet: &mut Wallet) -> u64 {
    wallet.gold += call.gold;
    wallet.earned_today += call.gold;
    wallet.gold
}

#[handler]
fn direct(Direct { way, n }: Direct, ctx: &mut Ctx) {
    ctx.tell(ctx.client(), Heard { way, n });
}

#[handler]
fn from_base(FromBase { way, n }: FromBase, ctx: &mut Ctx) {
    ctx.send(ctx.id().cell(), PassOn { way, n });
}

#[handler]
fn from_cell(FromCell { way, n }: FromCell, ctx: &mut Ctx) {
    ctx.send(ctx.id().base(), PassOn { way, n });
}

#[handler]
fn via(Via { way, n, other }: Via, ctx: &mut Ctx) {
    ctx.send(
        other.cell(),
        Bounce {
            way,
            n,
            back: ctx.mailbox(),
        },
    );
}

#[handler]
fn bounce(Bounce { way, n, back }: Bounce, ctx: &mut Ctx) {
    ctx.send(back, PassOn { way, n });
}

#[handler]
fn pass_on(PassOn { way, n }: PassOn, ctx: &mut Ctx) {
    ctx.tell(ctx.client(), Heard { way, n });
}

#[handler]
fn travel(call: Go, ctx: &mut Ctx) {
    ctx.teleport(call.space, Vec3::new(call.x, 1.5, 0.0));
}

#[handler]
fn write(Set { text }: Set, body: &mut Body) {
    let fields = [
        &mut body.public,
        &mut body.own,
        &mut body.team,
        &mut body.others,
        &mut body.secret,
        &mut body.server,
    ];
    for (field, name) in fields
        .into_iter()
        .zip(["public", "own", "team", "others", "secret", "server"])
    {
        *field = format!("{name} {text}");
    }
}

#[handler]
fn blow_up(_: BlowUp, ctx: &mut Ctx, pose: &mut Pose, body: &mut Body) {
    body.public = "half done".to_owned();
    pose.position.x = 5.0;
    body.beats.push(SECOND);
    ctx.tell(ctx.client(), Heard { way: 0, n: 1 });
    panic!("boom");
}

#[handler]
fn start_beat(_: StartBeat, ctx: &mut Ctx, body: &mut Body) {
    body.timer = ctx.every(SECOND, Beat {});
}

#[handler]
fn stop_beat(_: StopBeat, ctx: &mut Ctx, body: &Body) {
    ctx.cancel(body.timer);
}

#[handler]
fn beat(_: Beat, ctx: &Ctx, body: &mut Body) {
    body.beats.push(ctx.now());
}

#[handler]
fn adopt(_: Adopt, ctx: &mut Ctx, pose: &Pose) -> EntityId {
    ctx.spawn::<Pet>(pose.position).id()
}

#[handler]
fn order(Order { pet, space }: Order, ctx: &mut Ctx) {
    if space.is_empty() {
        ctx.send(pet.cell(), Perish {})
    } else {
        ctx.send(pet.cell(), Go { space, x: 0.0 })
    }
}

#[handler]
fn shout(_: Shout, ctx: &mut Ctx) {
    ctx.tell(ctx.viewers(), Heard { way: 0, n: 1 });
    ctx.tell(ctx.client(), Heard { way: 0, n: 2 });
}

#[handler]
fn perish(_: Perish, ctx: &mut Ctx) {
    ctx.tell(ctx.viewers(), Farewell {});
    ctx.destroy();
}

#[handler]
fn search(call: Search, ctx: &mut Ctx, pose: &Pose) {
    ctx.find_path(pose.position, Vec3::new(call.x, 0.0, 0.25));
}

#[handler]
fn found(path: PathFound, body: &mut Body) {
    body.waypoints.extend(path.waypoints);
}

#[handler]
fn start_spin(_: StartSpin, ctx: &mut Ctx) {
    ctx.send(ctx.mailbox(), Spin {});
}

#[handler]
fn spin(_: Spin, ctx: &mut Ctx, body: &mut Body) {
    body.spins += 1;
    ctx.send(ctx.mailbox(), Spin {});
}

//! Plaza: players walk about one square. It is the benchmarks' workload, written on Cellmesh's
//! public API alone.

use cellmesh::prelude::*;

/// A player's walking speed, in metres a second.
const SPEED: f32 = 5.0;

/// The whole game.
pub fn game() -> Game {
    game_in(Space::new::<Square>("square"))
}

/// The game in another space, which must be named `square` too.
pub fn game_in(square: Space) -> Game {
    Game::new::<Walker>("plaza")
        .reconnect_window(Duration::from_secs(10))
        .space(square)
}

struct Square;

impl Kind for Square {
    const NAME: &str = "Square";

    fn define(_: &mut Parts) {}
}

struct Walker;

impl Kind for Walker {
    const NAME: &str = "Walker";

    fn define(parts: &mut Parts) {
        parts
            .base()
            .with::<Guest>()
            .on(log_in)
            .on(arrive)
            .on(who_am_i);
        parts
            .cell()
            .with::<Look>()
            .with::<Route>()
            .on(introduce)
            .on(walk_to)
            .on(locate)
            .system(walk);
    }
}

#[derive(Component, Default)]
struct Guest {
    name: String,
}

#[derive(Component, Default)]
struct Look {
    #[sync(all_clients)]
    name: String,
    #[sync(all_clients)]
    health: u32,
}

#[derive(Component, Default)]
struct Route {
    waypoint: Option<Vec3>,
}

/// Enters the square at a point. Clients choose the points, and so decide how crowded the square
/// is.
#[derive(Call)]
#[call(exposed)]
struct Arrive {
    x: f32,
    z: f32,
}

#[derive(Call)]
struct Introduce {
    name: String,
}

#[derive(Call)]
#[call(exposed)]
struct WalkTo {
    x: f32,
    z: f32,
}

/// Asks the base part for the player's name.
#[derive(Call)]
#[call(exposed, reply = String)]
struct WhoAmI;

/// Asks where a player is, so that a client can check its own picture.
#[derive(Call)]
#[call(exposed, reply = Option<Vec3>)]
struct Locate {
    player: EntityId,
}

#[handler]
fn who_am_i(_: WhoAmI, guest: &Guest) -> String {
    guest.name.clone()
}

#[handler]
fn locate(Locate { player }: Locate, players: Query<Look>) -> Option<Vec3> {
    Some(players.get(player)?.position())
}

#[handler]
fn log_in(login: Login, guest: &mut Guest) {
    guest.name = login.name;
}

#[handler]
fn arrive(Arrive { x, z }: Arrive, ctx: &mut Ctx, guest: &Guest) {
    ctx.enter_space("square", Vec3::new(x, 0.0, z));
    ctx.send(
        ctx.id().cell(),
        Introduce {
            name: guest.name.clone(),
        },
    );
}

#[handler]
fn introduce(Introduce { name }: Introduce, look: &mut Look) {
    *look = Look { name, health: 100 };
}

#[handler]
fn walk_to(WalkTo { x, z }: WalkTo, route: &mut Route) {
    route.waypoint = Some(Vec3::new(x, 0.0, z));
}

#[system]
fn walk(ctx: &Ctx, pose: &mut Pose, route: &Route) {
    if let Some(waypoint) = route.waypoint {
        pose.position = pose.position.towards(waypoint, SPEED * ctx.tick_seconds());
    }
}

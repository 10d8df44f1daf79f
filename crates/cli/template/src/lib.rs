//! Players hunt monsters in a field, and keep their gold.
//!
//! The game has three kinds of entity: `Player`, `Monster` and `Field`. Each lists its components
//! (its state), its handlers (which run on a call) and its systems (which run every tick).

mod bot;
#[path = "../tables/generated.rs"]
mod tables;
#[cfg(test)]
mod tests;

use cellmesh::{Census, prelude::*};
use tables::Species;

/// The length of the square field's side, in metres.
const FIELD_SIDE: f32 = 100.0;
/// How near a monster must be to be struck, in metres.
const REACH: f32 = 3.0;
/// A player's running speed, in metres a second.
const SPEED: f32 = 6.0;
const RESPAWN_DELAY: Duration = Duration::from_secs(5);

cellmesh::export!(game);

/// The whole game.
pub fn game() -> Game {
    // `restock` counts all the monsters, which works only while the field is a single cell.
    let field = Space::new::<Field>("field").view_radius(20.0).never_split();
    Game::new::<Player>("mygame")
        .tables(tables::all())
        .space(field)
        .bot::<bot::Hunter>()
        .invariant("all gold adds up", gold_adds_up)
}

/// `cellmesh rehearse` checks this after each move and crash.
fn gold_adds_up(census: &Census) -> Result<(), String> {
    let held: u32 = census.all::<Purse>().map(|(_, purse)| purse.gold).sum();
    let earned: u32 = census.all::<Purse>().map(|(_, purse)| purse.earned).sum();
    if held != earned {
        return Err(format!("players have earned {earned}, and hold {held}"));
    }
    Ok(())
}

/// A player has two parts. The base part keeps what the player owns, and the cell part runs about
/// in the field.
struct Player;

impl Kind for Player {
    const NAME: &str = "Player";

    fn define(parts: &mut Parts) {
        parts
            .base()
            .with::<Purse>()
            .on(log_in)
            .on(collect)
            .on(tip)
            .on(take_coin)
            .on(refund);
        parts
            .cell()
            .with::<Runner>()
            .on(run_to)
            .on(strike)
            .system(run);
    }
}

/// The player's gold. It is sent to the player's own client, and kept after a logout.
#[derive(Component, Default)]
struct Purse {
    #[sync(owner)]
    #[persist]
    gold: u32,
    /// All bounties so far.
    #[persist]
    earned: u32,
}

#[derive(Component, Default)]
struct Runner {
    goal: Option<Vec3>,
}

/// Sets the point to run to. `exposed` lets a client make this call.
#[derive(Call)]
#[call(exposed)]
struct RunTo {
    x: f32,
    z: f32,
}

/// Hits the nearest monster. The reply is the damage dealt.
#[derive(Call)]
#[call(exposed, reply = u32)]
struct Strike;

#[derive(Refusal)]
#[refusal("No monster is within reach.")]
struct OutOfReach;

/// Sent by a dying monster to the player who killed it.
#[derive(Call)]
struct Bounty {
    gold: u32,
}

#[handler]
fn log_in(_: Login, ctx: &mut Ctx) {
    let position = anywhere(ctx);
    ctx.enter_world("field", position);
}

#[handler]
fn run_to(RunTo { x, z }: RunTo, runner: &mut Runner) {
    runner.goal = Some(Vec3::new(
        x.clamp(0.0, FIELD_SIDE),
        0.0,
        z.clamp(0.0, FIELD_SIDE),
    ));
}

#[system]
fn run(ctx: &Ctx, pose: &mut Pose, runner: &Runner) {
    if let Some(goal) = runner.goal {
        pose.step_towards(goal, SPEED * ctx.tick_seconds());
    }
}

#[handler]
fn strike(
    _: Strike,
    ctx: &mut Ctx,
    pose: &Pose,
    monsters: Query<Beast>,
) -> Result<u32, OutOfReach> {
    let monster = monsters.nearest(pose.position, REACH).ok_or(OutOfReach)?;
    let damage = 1;
    ctx.send(
        monster.id().cell(),
        Hit {
            by: ctx.id(),
            damage,
        },
    );
    Ok(damage)
}

#[handler]
fn collect(bounty: Bounty, purse: &mut Purse) {
    purse.gold += bounty.gold;
    purse.earned += bounty.gold;
}

/// Gives another player a coin.
#[derive(Call)]
#[call(exposed)]
struct Tip {
    to: EntityId,
}

#[derive(Call)]
struct Coin;

#[derive(Refusal)]
#[refusal("You have no gold.")]
struct NoGold;

/// The coin is sent durably, so that no crash can keep the payment and lose the coin.
#[handler]
fn tip(Tip { to }: Tip, ctx: &mut Ctx, purse: &mut Purse) -> Result<(), NoGold> {
    purse.gold = purse.gold.checked_sub(1).ok_or(NoGold)?;
    ctx.send_durably(to.base(), Coin);
    Ok(())
}

#[handler]
fn take_coin(_: Coin, purse: &mut Purse) {
    purse.gold += 1;
}

/// A coin comes back if its receiver is no player.
#[handler]
fn refund(reply: Reply<Coin>, purse: &mut Purse) {
    if reply.result.is_err() {
        purse.gold += 1;
    }
}

struct Monster;

impl Kind for Monster {
    const NAME: &str = "Monster";

    fn define(parts: &mut Parts) {
        parts.cell().with::<Beast>().on(take_hit);
    }
}

#[derive(Component, Default)]
struct Beast {
    /// A key of the table `monsters`.
    #[sync(all_clients)]
    species: String,
    #[sync(all_clients)]
    hp: u32,
}

/// Sent by a player to a monster. An entity changes only itself, so the monster takes the damage.
#[derive(Call)]
struct Hit {
    by: EntityId,
    damage: u32,
}

#[handler]
fn take_hit(hit: Hit, ctx: &mut Ctx, beast: &mut Beast) {
    beast.hp = beast.hp.saturating_sub(hit.damage);
    if beast.hp == 0 {
        let gold = ctx
            .table::<Species>()
            .get(&beast.species)
            .map_or(0, |species| species.gold);
        ctx.send(hit.by.base(), Bounty { gold });
        ctx.destroy();
    }
}

/// The space's own entity, which keeps the field stocked with monsters.
struct Field;

impl Kind for Field {
    const NAME: &str = "Field";

    fn define(parts: &mut Parts) {
        parts.uses::<Monster>().cell().on(open).on(restock);
    }
}

#[derive(Call)]
struct Restock;

/// Stocks the field now, and again every `RESPAWN_DELAY`.
#[handler]
fn open(_: Ready, ctx: &mut Ctx) {
    ctx.send(ctx.mailbox(), Restock);
    ctx.every(RESPAWN_DELAY, Restock);
}

/// Spawns monsters until each species has the count that the table gives it.
#[handler]
fn restock(_: Restock, ctx: &mut Ctx, monsters: Query<Beast>) {
    for species in ctx.table::<Species>() {
        let alive = monsters
            .iter()
            .filter(|monster| *monster.species == species.name)
            .count();
        for _ in alive..species.count as usize {
            let position = anywhere(ctx);
            let beast = Beast {
                species: species.name.clone(),
                hp: species.hp,
            };
            ctx.spawn::<Monster>(position).with(beast);
        }
    }
}

fn anywhere(ctx: &mut Ctx) -> Vec3 {
    Vec3::new(ctx.random(), 0.0, ctx.random()) * FIELD_SIDE
}

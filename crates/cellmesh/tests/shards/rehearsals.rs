//! Rehearsals, and replays of what they record.

use std::{fs, path::PathBuf};

use cellmesh::{
    Census,
    bot::{Bot, Client},
    prelude::*,
    testing::{Rehearsal, Replay},
};
use tempfile::TempDir;

use self::Version::{DoublesCoins, PaysWithSend, Sound, Stumbles};

const FIRST_GOLD: u32 = 1000;

#[derive(Data, Clone, Default, PartialEq)]
enum Version {
    #[default]
    Sound,
    PaysWithSend,
    DoublesCoins,
    Stumbles,
}

#[derive(Component)]
struct Purse {
    #[sync(owner)]
    #[persist]
    gold: u32,
}

impl Default for Purse {
    fn default() -> Self {
        Self { gold: FIRST_GOLD }
    }
}

#[derive(Call)]
#[call(exposed)]
struct Tip {
    to: EntityId,
}

#[derive(Call)]
struct Coin;

#[derive(Call)]
#[call(exposed, reply = u32)]
struct Share {
    among: u32,
}

#[handler]
fn log_in(_: Login, ctx: &mut Ctx) {
    ctx.enter_world("market", Vec3::default());
}

#[handler]
fn tip(Tip { to }: Tip, ctx: &mut Ctx, purse: &mut Purse, #[resource] version: &Version) {
    purse.gold -= 1;
    if *version == PaysWithSend {
        ctx.send(to.base(), Coin);
    } else {
        ctx.send_durably(to.base(), Coin);
    }
}

#[handler]
fn take_coin(_: Coin, purse: &mut Purse, #[resource] version: &Version) {
    purse.gold += if *version == DoublesCoins { 2 } else { 1 };
}

#[handler]
fn refund(reply: Reply<Coin>, purse: &mut Purse) {
    purse.gold += u32::from(reply.result.is_err());
}

#[handler]
fn share(Share { among }: Share, purse: &Purse) -> u32 {
    purse.gold / among
}

#[system]
fn stroll(#[resource] version: &Version) {
    assert!(*version != Stumbles, "a loose stone");
}

struct Player;

impl Kind for Player {
    const NAME: &str = "Player";

    fn define(parts: &mut Parts) {
        let base = parts.base().with::<Purse>().on(log_in).on(refund).on(share);
        base.on(tip).on(take_coin);
        parts.cell().system(stroll);
    }
}

struct Market;

impl Kind for Market {
    const NAME: &str = "Market";

    fn define(_: &mut Parts) {}
}

#[derive(Default)]
struct Tipper;

impl Bot for Tipper {
    fn act(&mut self, client: &mut Client) {
        let others = client.others::<Player>();
        if let Some(to) = client.choose(others) {
            client.call(Tip { to });
        }
    }
}

fn gold_adds_up(census: &Census) -> Result<(), String> {
    let purses = Vec::from_iter(census.all::<Purse>().map(|(_, purse)| purse.gold));
    let held: u32 = purses.iter().sum();
    if held != FIRST_GOLD * purses.len() as u32 {
        return Err(format!("{} players hold {held}", purses.len()));
    }
    Ok(())
}

fn market(version: Version) -> Game {
    Game::new::<Player>("market")
        .space(Space::new::<Market>("market"))
        .resource(version)
        .invariant("all gold adds up", gold_adds_up)
}

fn short(game: Game) -> Rehearsal {
    Rehearsal::new(game).players(6).rounds(1)
}

fn record(game: Game) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("market.recording");
    let _ = short(game).record(&file).run();
    (folder, file)
}

#[test]
fn a_sound_game_passes_and_a_seed_repeats_its_rehearsal() {
    let run = |seed| {
        let rehearsal = short(market(Sound).bot::<Tipper>()).upgrade_to(market(Sound));
        let report = rehearsal.seed(seed).run();
        assert!(report.holds(), "{report}");
        report.to_string()
    };
    let first = run(1);
    assert!(first.contains("The new version was rolled out"), "{first}");
    assert_eq!(first, run(1));
}

#[test]
fn a_payment_with_send_is_caught_by_either_sort_of_bot() {
    for seed in 0..3 {
        let with_bot = market(PaysWithSend).bot::<Tipper>();
        for game in [with_bot, market(PaysWithSend)] {
            let report = Rehearsal::new(game).seed(seed).run();
            let faults = Vec::from_iter(report.faults());
            assert!(
                matches!(faults[..], [fault] if fault.starts_with("\"all gold adds up\" does not hold")),
                "{report}"
            );
            assert!(report.to_string().contains("was killed"), "{report}");
        }
    }
}

#[test]
fn bots_that_go_by_the_schema_list_a_panic_which_is_no_fault() {
    let report = short(market(Sound)).run();
    assert!(report.holds(), "{report}");
    let text = report.to_string();
    assert!(text.contains("Share made a handler panic"), "{text}");
    assert!(text.contains(r#"first with {"among":0}"#), "{text}");
}

#[test]
fn a_bug_of_the_new_version_or_of_the_bot_is_a_fault() {
    let rehearsal = short(market(Sound).bot::<Tipper>());
    let report = rehearsal.upgrade_to(market(DoublesCoins)).run();
    assert!(!report.holds());
    assert!(
        report.to_string().contains("shard by shard.\n    FAULT"),
        "{report}"
    );

    let report = short(market(Sound)).upgrade_to(market(Stumbles)).run();
    assert_eq!(
        Vec::from_iter(report.faults()),
        ["`stroll` panicked for a Player and was undone: a loose stone"]
    );

    #[derive(Default)]
    struct Forger;

    impl Bot for Forger {
        fn act(&mut self, client: &mut Client) {
            client.call(Coin);
        }
    }

    let report = short(market(Sound).bot::<Forger>()).run();
    assert_eq!(
        Vec::from_iter(report.faults()),
        ["the bot calls `Coin`, which nothing that it controls exposes"]
    );
}

#[test]
fn a_replay_reproduces_the_fault_that_a_rehearsal_has_recorded() {
    let (_folder, file) = record(market(PaysWithSend).bot::<Tipper>());
    let mut replay = Replay::open(market(PaysWithSend), file).unwrap();
    assert_eq!(replay.entities::<Player>().len(), 6);
    assert_eq!(replay.check_invariants(), Ok(()));
    assert_eq!(replay.finish(), Ok(()));
    assert!(replay.check_invariants().is_err());
}

#[test]
fn a_replay_under_changed_code_names_the_tick_and_the_entity() {
    let (_folder, file) = record(market(Sound).bot::<Tipper>());
    let mut changed = Replay::open(market(DoublesCoins), &file).unwrap();
    let departure = changed.finish().unwrap_err();
    let entity = departure.entity.unwrap();
    assert_eq!(
        departure.difference,
        format!("the Player {entity} has other values in its fields")
    );

    let gold_at = |game, tick| {
        let mut replay = Replay::open(game, &file).unwrap();
        replay.run_to(tick);
        replay.get::<Purse>(entity).unwrap().gold
    };
    let (before, after) = (departure.tick.saturating_sub(1), departure.tick + 1);
    assert_eq!(
        gold_at(market(Sound), before),
        gold_at(market(DoublesCoins), before)
    );
    assert!(gold_at(market(Sound), after) < gold_at(market(DoublesCoins), after));
}

#[test]
fn a_damaged_or_foreign_recording_is_refused() {
    let (_folder, file) = record(market(DoublesCoins).bot::<Tipper>());
    let other_game = Game::new::<Player>("fair")
        .resource(Sound)
        .space(Space::new::<Market>("market"));
    let error = Replay::open(other_game, &file).err().unwrap().to_string();
    assert!(
        error.ends_with("it is of the game `market`, and not of `fair`"),
        "{error}"
    );

    let good = fs::read(&file).unwrap();
    let mut flipped = good.clone();
    flipped[good.len() / 2] ^= 1;
    for (bytes, reason) in [
        (&good[..good.len() / 2], "damaged"),
        (&flipped, "damaged"),
        (b"", "not a file that `cellmesh ctl record`"),
        (
            b"PK\x03\x04 a zip file of some length",
            "not a file that `cellmesh ctl record`",
        ),
    ] {
        fs::write(&file, bytes).unwrap();
        let error = Replay::open(market(Sound), &file).err().unwrap();
        assert!(error.to_string().contains(reason), "{error}");
    }
}

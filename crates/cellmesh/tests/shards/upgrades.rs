//! Two versions of one game, taking over from each other.

use cellmesh::{
    prelude::*,
    testing::{ClientId, World, replica::Event},
};

const SECOND: Duration = Duration::from_secs(1);

#[derive(Call)]
#[call(exposed)]
struct Act;

macro_rules! kind {
    ($name:ident, |$parts:ident| $define:expr) => {
        pub(super) struct $name;

        impl Kind for $name {
            const NAME: &str = stringify!($name);

            fn define($parts: &mut Parts) {
                let _ = $define;
            }
        }
    };
}

kind!(Place, |parts| parts);

#[handler]
fn log_in(_: Login, ctx: &mut Ctx) {
    ctx.enter_world("yard", Vec3::default());
}

mod old {
    use super::*;

    #[derive(Data, Clone, Default)]
    pub(super) struct Item {
        pub(super) power: u32,
    }

    #[derive(Component, Default)]
    pub(super) struct Purse {
        #[sync(owner)]
        #[persist]
        pub(super) gold: u32,
        #[sync(owner)]
        pub(super) rings: u32,
        #[persist]
        pub(super) items: Map<u32, Item>,
    }

    #[derive(Call)]
    struct Ring;

    #[handler]
    fn act(_: Act, ctx: &mut Ctx, purse: &mut Purse) {
        purse.gold += 1;
        purse.items.get_or_default(0).power += 1;
        ctx.after(5 * SECOND, Ring);
    }

    #[handler]
    fn ring(_: Ring, purse: &mut Purse) {
        purse.rings += 1;
    }

    kind!(Hero, |parts| parts
        .base()
        .with::<Purse>()
        .on(log_in)
        .on(act)
        .on(ring));

    pub(super) fn game() -> Game {
        Game::new::<Hero>("g").space(Space::new::<Place>("yard"))
    }
}

mod new {
    use super::*;

    #[derive(Data, Clone, Debug, Default, PartialEq)]
    pub(super) struct Item {
        pub(super) power: u32,
        pub(super) rune: String,
    }

    #[derive(Component, Default)]
    #[was("Purse")]
    pub(super) struct Wallet {
        #[sync(owner)]
        #[persist]
        #[migrate(from = "gold", with = |gold: u32| u64::from(gold) * 100, back = |cents| (cents / 100) as u32)]
        pub(super) cents: u64,
        #[sync(owner)]
        #[was("rings")]
        pub(super) chimes: u32,
        #[persist]
        pub(super) items: Map<u32, Item>,
    }

    #[derive(Component, Default)]
    pub(super) struct Fame {
        #[persist]
        pub(super) points: u32,
        pub(super) pet: Option<EntityId>,
        pub(super) feasts: u32,
    }

    #[derive(Call)]
    #[was("Ring")]
    struct Chime;

    #[derive(Call)]
    struct Feast;

    #[derive(Call)]
    #[call(exposed)]
    pub(super) struct Explore;

    #[handler]
    fn act(_: Act, ctx: &mut Ctx, wallet: &mut Wallet, fame: &mut Fame) {
        wallet.cents += 50;
        wallet.items.get_or_default(0).rune.push('x');
        fame.points += 1;
        fame.pet = Some(
            ctx.create::<Pet>()
                .with(Fame {
                    points: 7,
                    ..Fame::default()
                })
                .id(),
        );
        ctx.after(5 * SECOND, Feast);
    }

    #[handler]
    fn chime(_: Chime, wallet: &mut Wallet) {
        wallet.chimes += 1;
    }

    #[handler]
    fn feast(_: Feast, fame: &mut Fame) {
        fame.feasts += 1;
    }

    #[derive(Call)]
    #[call(reply = u32)]
    pub(super) struct Boast;

    #[handler]
    fn boast(_: Boast, fame: &Fame) -> u32 {
        fame.points
    }

    #[handler]
    fn explore(_: Explore, ctx: &mut Ctx) {
        ctx.teleport("cave", Vec3::default());
    }

    kind!(Pet, |parts| parts.base().with::<Fame>().on(boast));
    kind!(Hero, |parts| {
        parts
            .uses::<Pet>()
            .base()
            .with::<Wallet>()
            .with::<Fame>()
            .on(log_in)
            .on(act)
            .on(chime)
            .on(feast);
        parts.cell().on(explore)
    });

    pub(super) fn game() -> Game {
        Game::new::<Hero>("g")
            .space(Space::new::<Place>("yard"))
            .space(Space::new::<Place>("cave"))
    }
}

fn roll(world: &mut World, game: Game) {
    world.deploy(game);
    world.move_all();
    world.run(SECOND);
}

fn start() -> (World, ClientId, EntityId) {
    let mut world = World::new(old::game());
    let ada = world.log_in("ada");
    world.call(ada, Act).unwrap();
    roll(&mut world, new::game());
    let hero = world[ada].entity();
    (world, ada, hero)
}

#[test]
fn renamed_and_retyped_things_keep_their_values_and_timers_and_the_client_is_told_why_it_starts_afresh()
 {
    let (mut world, ada, hero) = start();
    assert_eq!(
        (
            world[ada].own::<new::Wallet>().cents,
            world.get::<new::Fame>(hero).unwrap().points
        ),
        (100, 0)
    );
    assert_eq!(
        world[ada]
            .events()
            .iter()
            .filter(|event| matches!(event, Event::Upgraded(_)))
            .count(),
        2
    );
    world.run(5 * SECOND);
    assert_eq!(world[ada].own::<new::Wallet>().chimes, 1);
}

#[test]
fn what_only_the_new_version_knows_outlasts_a_rollback() {
    let (mut world, ada, hero) = start();
    world.call(ada, Act).unwrap();
    world.run(SECOND);
    let pet = world.get::<new::Fame>(hero).unwrap().pet.unwrap();
    world.expect_errors();
    roll(&mut world, old::game());
    assert_eq!(world[ada].own::<old::Purse>().gold, 1);
    world.run(10 * SECOND);
    world.save_all();
    for shard in world.shards() {
        world.crash(shard);
    }

    roll(&mut world, new::game());
    let wallet = world.get::<new::Wallet>(hero).unwrap();
    let fame = world.get::<new::Fame>(hero).unwrap();
    assert_eq!(
        (wallet.cents, wallet.chimes, fame.points, fame.feasts),
        (150, 1, 1, 1)
    );
    assert_eq!(
        wallet.items[&0],
        new::Item {
            power: 1,
            rune: "x".to_owned()
        }
    );
    assert_eq!(world.ask(pet.base(), new::Boast), Ok(7));
}

#[test]
fn what_the_old_version_changes_after_a_rollback_is_migrated_again() {
    let (mut world, ada, _) = start();
    world.call(ada, Act).unwrap();
    world.expect_errors();
    roll(&mut world, old::game());
    world.call(ada, Act).unwrap();
    world.log_out(ada);
    world.run(200 * SECOND);

    roll(&mut world, new::game());
    let ada = world.log_in("ada");
    let wallet = world.get::<new::Wallet>(world[ada].entity()).unwrap();
    assert_eq!(
        (wallet.cents, &wallet.items[&0]),
        (
            200,
            &new::Item {
                power: 2,
                rune: "x".to_owned()
            }
        )
    );
    assert_eq!(
        world.get::<new::Fame>(world[ada].entity()).unwrap().points,
        1
    );
}

#[test]
fn a_player_in_a_space_that_is_gone_is_not_stranded() {
    let (mut world, ada, hero) = start();
    world.call(ada, new::Explore).unwrap();
    world.run_until(|world| world[ada].replica().space() == Some("cave"));
    roll(&mut world, old::game());
    world.run(5 * SECOND);
    assert!(world[ada].closed().is_none() && world[ada].replica().space() != Some("cave"));
    world.log_out(ada);
    let ada = world.log_in("ada");
    world.run_until(|world| world[ada].replica().space() == Some("yard"));
    assert_eq!(world[ada].entity(), hero);
}

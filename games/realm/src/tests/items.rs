//! Bags, equipment and loot.

use cellmesh::{
    prelude::*,
    testing::{ClientId, World, replica::Event},
};

use super::{POTION, POUCH, SECOND, SWORD, code, in_view, realm};
use crate::{
    bag::{Bag, Collect, Collected, Discard, Drink, Stow},
    equipment::{Equip, Equipment, Gear, Outfit, Unequip},
    errand::{Attack, PickUp},
    item::{Item, Slot},
    loot::{Coins, Find},
    purse::Purse,
};

#[test]
fn pouches_nest_within_their_limits_and_a_change_deep_inside_is_one_small_edit() {
    let (mut world, [ada]) = realm(["Ada"]);
    for _ in 0..3 {
        world
            .ask(
                world[ada].entity().base(),
                Collect {
                    gold: 0,
                    item: Some(Item::new("Pouch", 0)),
                },
            )
            .unwrap();
    }
    let mut stow = |item, pouch| {
        code(world.call(
            ada,
            Stow {
                item,
                pouch: Some(pouch),
            },
        ))
    };
    let moves = [
        (POUCH, 5),
        (5, 6),
        (6, 7),
        (6, POUCH),
        (6, 6),
        (POTION, SWORD),
        (99, 7),
        (SWORD, POUCH),
    ];
    let codes = [
        "",
        "",
        "too_deep",
        "not_a_pouch",
        "not_a_pouch",
        "not_a_pouch",
        "no_such_item",
        "",
    ];
    assert_eq!(moves.map(|(item, pouch)| stow(item, pouch)), codes);

    let before = world[ada].events().len();
    world.call(ada, Drink { item: POTION }).unwrap();
    let changes = world[ada].events()[before..]
        .iter()
        .filter_map(|event| match event {
            Event::Changed(change) if change.field().0 == "Bag" => Some(format!("{change:?}")),
            _ => None,
        });
    assert_eq!(
        Vec::from_iter(changes),
        [r#"Removed Bag.items[6]["contents"][5]["contents"][2]["contents"][3]"#]
    );
    assert_eq!(
        world[ada].own::<Bag>().items,
        world.get::<Bag>(world[ada].entity()).unwrap().items
    );
}

#[test]
fn others_see_what_a_hero_wears_also_after_a_new_login_but_never_its_bag() {
    let (mut world, [ada, grace]) = realm(["Ada", "Grace"]);
    let hero = world[ada].entity();
    assert_eq!(
        code(world.call(ada, Equip { item: POTION })),
        "not_wearable"
    );
    world.call(ada, Equip { item: SWORD }).unwrap();
    world.log_out(ada);
    world.run_until(|world| !world[grace].sees(hero));
    let ada = world.log_in("Ada");
    assert_eq!(
        world[grace].get::<Outfit>(hero).unwrap().worn,
        [(
            Slot::Weapon,
            Gear {
                sort: "Sword".to_owned(),
                power: 1
            }
        )]
        .into()
    );
    assert!(
        world[grace].get::<Bag>(hero).is_none() && world[grace].get::<Equipment>(hero).is_none()
    );
    world.call(ada, Unequip { slot: Slot::Weapon }).unwrap();
    world.run_until(|world| world[grace].get::<Outfit>(hero).unwrap().worn.is_empty());
}

/// A world in which a hero has fought until a monster dropped loot with an item.
fn beside_loot() -> (World, ClientId, EntityId) {
    let (mut world, [ada]) = realm(["Ada"]);
    loop {
        let monster = world.wait_for(|world| in_view(world, ada, "Monster").first().copied());
        let _ = world.call(ada, Attack { target: monster });
        world.run(10 * SECOND);
        let found = in_view(&world, ada, "Loot")
            .into_iter()
            .find(|loot| world.get::<Find>(*loot).is_some());
        if let Some(loot) = found {
            world.save_all();
            return (world, ada, loot);
        }
    }
}

#[test]
fn a_full_bag_leaves_the_item_on_the_ground() {
    let (mut world, ada, loot) = beside_loot();
    let hero = world[ada].entity().base();
    while world.ask(
        hero,
        Collect {
            gold: 0,
            item: Some(Item::new("Potion", 1)),
        },
    ) == Ok(Collected::All)
    {}
    let gold = world.get::<Coins>(loot).unwrap().gold;
    world.call(ada, PickUp { loot }).unwrap();
    world.run_until(|world| world.get::<Coins>(loot).unwrap().gold == 0);
    assert_eq!(world[ada].own::<Purse>().gold, u64::from(gold));

    world.call(ada, Discard { item: SWORD }).unwrap();
    world.call(ada, PickUp { loot }).unwrap();
    world.run_until(|world| world.get::<Coins>(loot).is_none());
    assert_eq!(
        world[ada]
            .own::<Bag>()
            .items
            .values()
            .map(Item::count)
            .sum::<usize>(),
        60
    );
}

#[test]
fn no_crash_loses_or_repeats_a_pick_up() {
    for crashes_cell in [false, true] {
        let (mut world, ada, loot) = beside_loot();
        let hero = world[ada].entity();
        let gold = u64::from(world.get::<Coins>(loot).unwrap().gold);
        world.set_automatic_saves(false);
        world.call(ada, PickUp { loot }).unwrap();
        world.run_until(|world| world.get::<Purse>(hero).unwrap().gold == gold);
        world.crash(
            world
                .shard_of(if crashes_cell {
                    hero.cell()
                } else {
                    hero.base()
                })
                .unwrap(),
        );
        world.run(3 * SECOND);
        assert_eq!(
            (
                world.get::<Purse>(hero).unwrap().gold,
                world.get::<Coins>(loot).is_some()
            ),
            (gold, false)
        );
    }
}

//! Accounts, heroes and their names.

use cellmesh::testing::World;

use super::{SECOND, SWORD, code, in_view, realm};
use crate::{
    account::{CreateHero, DeleteHero, Play, Retire, Roster},
    bag::{Bag, Discard},
    hero::Look,
};

#[test]
fn an_account_makes_picks_switches_and_deletes_heroes() {
    let (mut world, [other]) = realm(["Grace"]);
    let ada = world.connect("ada", "");
    world.run(SECOND);
    let create = |world: &mut World, name: &str| {
        world.call(
            ada,
            CreateHero {
                name: name.to_owned(),
                hue: 7,
            },
        )
    };
    let [first, second] = ["One", "Two"].map(|name| create(&mut world, name).unwrap());
    assert_eq!(
        ["GRACE", " ", "one"].map(|name| code(create(&mut world, name))),
        ["name_taken", "bad_name", "name_taken"]
    );
    assert_eq!(
        ["3", "4", "5"].map(|name| code(create(&mut world, name))),
        ["", "", "roster_full"]
    );
    assert_eq!(
        code(world.call(
            ada,
            Play {
                hero: world[other].entity()
            }
        )),
        "not_yours"
    );

    for (hero, name) in [(first, "One"), (second, "Two")] {
        world.call(ada, Play { hero }).unwrap();
        world.run(SECOND);
        assert_eq!(
            (world[ada].entity(), &*world[ada].own::<Look>().name),
            (hero, name)
        );
        assert_eq!(in_view(&world, other, "Hero").len(), 2);
    }
    world.call(ada, Retire).unwrap();
    world.run(SECOND);
    assert_eq!(
        (world[ada].space(), world[other].sees(second)),
        (None, false)
    );

    world.call(ada, Play { hero: first }).unwrap();
    world.run(SECOND);
    world.call(ada, Discard { item: SWORD }).unwrap();
    world.call(ada, DeleteHero { hero: first }).unwrap();
    world.run(SECOND);
    assert_eq!(
        (world[ada].own::<Roster>().playing, world[other].sees(first)),
        (None, false)
    );
    assert_eq!(create(&mut world, "One"), Ok(first));
    world.call(ada, Play { hero: first }).unwrap();
    world.run_until(|world| world[other].sees(first));
    assert!(world[ada].own::<Bag>().items.contains_key(&SWORD));
}

#[test]
fn a_login_with_a_name_that_is_taken_plays_a_numbered_namesake() {
    let (mut world, _) = realm(["Ada"]);
    let second = world.connect("someone else", "Ada");
    let name = world.wait_for(|world| {
        world[second]
            .get::<Look>(world[second].entity())
            .filter(|look| !look.name.is_empty())
    });
    assert!(
        name.name
            .strip_prefix("Ada ")
            .unwrap()
            .parse::<u32>()
            .is_ok()
    );
}

#[test]
fn a_name_that_hides_something_is_no_new_name() {
    let (mut world, _) = realm(["Ada"]);
    let eve = world.connect("eve", "");
    world.run(SECOND);
    let codes = ["\u{200b}", "Ada\u{200b}", "\u{410}da", "Ａｄａ", "Аделина"].map(|name| {
        code(world.call(
            eve,
            CreateHero {
                name: name.to_owned(),
                hue: 0,
            },
        ))
    });
    assert_eq!(
        codes,
        [
            "invisible_character",
            "invisible_character",
            "mixed_scripts",
            "name_taken",
            ""
        ]
    );
}

//! Realm, played through the engine's test harness.

mod economy;

use cellmesh::{
    prelude::*,
    testing::{ClientId, World, replica::Event},
};

use crate::{
    account::{CreateHero, DeleteHero, Play, Retire, Roster},
    bag::{Bag, Collect, Collected, Discard, Drink, Stow},
    combat::Hit,
    crypt::{Announced, Delve},
    equipment::{Equip, Equipment, Gear, Outfit, Unequip},
    errand::{Attack, Errand, PickUp, UsePortal},
    guild::{Charter, Guild, GuildSaid},
    hero::{Hero, Look},
    item::{Item, Slot},
    loot::{Coins, Find},
    mail::{Inbox, SendMail, TakeMail},
    market::{AcceptTrade, CancelTrade, Market, OfferTrade, TradeEnded},
    membership::{Badge, FoundGuild, JoinGuild, LeaveGuild, SayToGuild},
    purse::Purse,
    warden::{FindCrypt, Warden},
};

const SECOND: Duration = Duration::from_secs(1);
/// The keys of a new hero's starting items.
const SWORD: u32 = 1;
const POUCH: u32 = 2;
const POTION: u32 = 3;

fn realm<const N: usize>(names: [&str; N]) -> (World, [ClientId; N]) {
    let mut world = World::new(crate::game());
    let clients = names.map(|name| world.log_in(name));
    (world, clients)
}

fn code<T>(result: Result<T, Refusal>) -> String {
    result
        .err()
        .map(|refusal| refusal.code().to_owned())
        .unwrap_or_default()
}

fn in_view(world: &World, client: ClientId, kind: &str) -> Vec<EntityId> {
    world[client]
        .replica()
        .entities()
        .filter(|entity| entity.kind() == kind)
        .map(|entity| entity.id().into())
        .collect()
}

fn descend(world: &mut World, client: ClientId) -> SpaceId {
    world
        .call(
            client,
            UsePortal {
                portal: in_view(world, client, "Stairs")[0],
            },
        )
        .unwrap();
    world.wait_for(|world| {
        world[client]
            .space()
            .filter(|_| world[client].replica().space() == Some("crypt"))
    })
}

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

#[test]
fn a_guild_chats_shows_its_members_and_ends_with_the_last_one() {
    let (mut world, [ada, grace, alan]) = realm(["Ada", "Grace", "Alan"]);
    let guild = EntityId::named::<Guild>("owls");
    let name = || "Owls".to_owned();
    assert_eq!(
        code(world.call(grace, JoinGuild { name: name() })),
        "no_such_guild"
    );
    world.call(ada, FoundGuild { name: name() }).unwrap();
    assert_eq!(
        code(world.call(
            alan,
            FoundGuild {
                name: "OWLS".to_owned()
            }
        )),
        "name_taken"
    );
    world.call(grace, JoinGuild { name: name() }).unwrap();
    world.run(SECOND);
    world.move_all();
    world
        .call(
            grace,
            SayToGuild {
                text: "Hoot".to_owned(),
            },
        )
        .unwrap();
    world.run(SECOND);
    let heard = |client: ClientId| {
        Vec::from_iter(
            world[client]
                .received::<GuildSaid>()
                .into_iter()
                .map(|it| it.from + ": " + &it.text),
        )
    };
    assert_eq!(
        [ada, grace, alan].map(heard),
        [vec!["Grace: Hoot"], vec!["Grace: Hoot"], vec![]]
    );
    let [first, second] = [ada, grace].map(|client| world[client].entity());
    assert_eq!(world[alan].get::<Badge>(first).unwrap().guild, "Owls");
    assert_eq!(
        [grace, alan].map(|client| world[client].get::<Errand>(first).is_some()),
        [true, false]
    );

    world.log_out(grace);
    world.run_until(|world| !world[ada].get::<Charter>(guild).unwrap().members[&second].online);
    world.call(ada, LeaveGuild).unwrap();
    world.run(100 * SECOND);
    assert_eq!(
        (world[ada].sees(guild), world.entities::<Guild>()),
        (false, vec![])
    );
    let grace = world.log_in("Grace");
    assert_eq!(world[grace].get::<Charter>(guild).unwrap().leader, second);
    world.call(grace, LeaveGuild).unwrap();
    world.run(SECOND);
    assert!(world.get::<Charter>(guild).is_none() && !world[grace].sees(guild));
}

#[test]
fn mail_reaches_a_hero_who_is_offline_and_comes_back_from_one_who_does_not_exist() {
    let (mut world, [ada, grace]) = realm(["Ada", "Grace"]);
    world
        .ask(
            world[ada].entity().base(),
            Collect {
                gold: 10,
                item: None,
            },
        )
        .unwrap();
    world.log_out(grace);
    world.run_until(|world| world.entities::<Hero>().len() == 1);
    let letter = |to: &str, gold| SendMail {
        to: to.to_owned(),
        text: "Hello".to_owned(),
        gold,
        item: Some(POUCH),
        key: 0,
    };
    assert_eq!(code(world.call(ada, letter("Grace", 11))), "too_poor");
    assert_eq!(
        code(world.call(
            ada,
            SendMail {
                item: Some(SWORD),
                ..letter("Nobody", 4)
            }
        )),
        "no_such_hero"
    );
    assert_eq!(
        (
            world[ada].own::<Purse>().gold,
            world[ada].own::<Bag>().items.len()
        ),
        (10, 2)
    );
    world.call(ada, letter("grace", 4)).unwrap();
    world.run_until(|world| world.entities::<Hero>().len() == 1);

    let grace = world.log_in("Grace");
    assert_eq!(world[grace].own::<Inbox>().letters[&1].from, "Ada");
    world.call(grace, TakeMail { letter: 1 }).unwrap();
    let owns = |client: ClientId| {
        (
            world[client].own::<Purse>().gold,
            world[client]
                .own::<Bag>()
                .items
                .values()
                .map(Item::count)
                .sum(),
        )
    };
    assert_eq!([ada, grace].map(owns), [(6, 1), (4, 7)]);
}

#[test]
fn heroes_trade_an_item_for_gold_and_get_back_what_is_not_taken() {
    let (mut world, [ada, grace]) = realm(["Ada", "Grace"]);
    let offer = |world: &mut World, to: &str, gold| {
        let offered = world.call(
            ada,
            OfferTrade {
                to: to.to_owned(),
                gold,
                item: Some(world[ada].own::<Bag>().items.keys().copied().max().unwrap()),
                price: 7,
            },
        );
        world.run(SECOND);
        offered
    };
    assert_eq!(
        [("Grace", 1), ("Ada", 0), ("Nobody", 0)]
            .map(|(to, gold)| code(offer(&mut world, to, gold))),
        ["too_poor", "own_offer", ""]
    );
    let trade = offer(&mut world, "Grace", 0).unwrap();
    assert_eq!(code(world.call(grace, AcceptTrade { trade })), "too_poor");
    world.call(grace, CancelTrade { trade }).unwrap();
    world
        .ask(
            world[grace].entity().base(),
            Collect {
                gold: 10,
                item: None,
            },
        )
        .unwrap();

    let trade = offer(&mut world, "grace", 0).unwrap();
    assert_eq!(world[grace].own::<Market>().offers[&trade].with, "Ada");
    world.call(grace, AcceptTrade { trade }).unwrap();
    world.run(SECOND);
    let owns = |client: ClientId| {
        (
            world[client].own::<Purse>().gold,
            world[client].own::<Bag>().items.len(),
        )
    };
    assert_eq!([ada, grace].map(owns), [(7, 1), (3, 3)]);
    let failures = Vec::from_iter(
        world[ada]
            .received::<TradeEnded>()
            .into_iter()
            .map(|it| it.failure.unwrap_or_default()),
    );
    assert_eq!(
        failures,
        ["No hero has that name.", "The trade was called off.", ""]
    );
}

#[test]
fn a_guild_shares_a_crypt_which_closes_when_it_is_cleared_and_sends_everyone_back() {
    let (mut world, [ada, grace, alan]) = realm(["Ada", "Grace", "Alan"]);
    world
        .call(
            ada,
            FoundGuild {
                name: "Owls".to_owned(),
            },
        )
        .unwrap();
    world
        .call(
            grace,
            JoinGuild {
                name: "Owls".to_owned(),
            },
        )
        .unwrap();
    world.run(SECOND);
    let [crypt, shared, other] = [ada, grace, alan].map(|client| descend(&mut world, client));
    assert!(crypt == shared && crypt != other);

    let monsters = world.entities::<crate::monster::Monster>().into_iter();
    for monster in
        Vec::from_iter(monsters.filter(|monster| world.space_of(*monster) == Some(crypt)))
    {
        world
            .ask(
                monster.cell(),
                Hit {
                    attacker: world[ada].entity(),
                    damage: 1000,
                },
            )
            .unwrap();
        world.move_all();
    }
    world.run(SECOND);
    assert_eq!(
        [ada, alan].map(|client| world[client]
            .get::<Delve>(world[client].space().unwrap().entity())
            .unwrap()
            .remaining),
        [0, 8]
    );
    assert_eq!(
        world[alan].received::<Announced>()[0].text,
        "Ada and Grace cleared the Sunken Crypt."
    );
    let is_treasure =
        |loot: &EntityId| world.get::<Find>(*loot).is_some_and(|find| find.power == 9);
    let loot = world
        .entities::<crate::loot::Loot>()
        .into_iter()
        .find(is_treasure)
        .unwrap();
    world.call(ada, PickUp { loot }).unwrap();
    world.run_until(|world| !world.spaces().contains(&crypt));
    assert_eq!(
        [ada, grace].map(|client| world[client].replica().space()),
        [Some("meadow"); 2]
    );
    assert!(
        world[ada]
            .own::<Bag>()
            .items
            .values()
            .any(|item| item.power == 9)
    );
    assert_ne!(descend(&mut world, ada), crypt);
}

#[test]
fn a_crypt_that_the_warden_wrongly_takes_to_be_open_is_replaced() {
    let (mut world, [ada]) = realm(["Ada"]);
    let warden = EntityId::service::<Warden>().base();
    let crypt = descend(&mut world, ada);
    world.run(SECOND);
    world.save_all();
    world.set_automatic_saves(false);
    for monster in world.entities::<crate::monster::Monster>() {
        if world.space_of(monster) == Some(crypt) {
            world
                .ask(
                    monster.cell(),
                    Hit {
                        attacker: world[ada].entity(),
                        damage: 1000,
                    },
                )
                .unwrap();
        }
    }
    world.run_until(|world| !world.spaces().contains(&crypt));
    world.crash(world.shard_of(warden).unwrap());
    world.run(SECOND);
    assert_eq!(
        world.ask(
            warden,
            FindCrypt {
                party: world[ada].entity().into(),
                closed: None
            }
        ),
        Ok(crypt)
    );
    assert_ne!(descend(&mut world, ada), crypt);
}

#[test]
fn a_seller_who_was_away_hears_of_its_trade_once() {
    let (mut world, [ada, grace]) = realm(["Ada", "Grace"]);
    let trade = world
        .call(
            ada,
            OfferTrade {
                to: "Grace".to_owned(),
                gold: 0,
                item: Some(POUCH),
                price: 0,
            },
        )
        .unwrap();
    world.log_out(ada);
    world.run(SECOND);
    world.call(grace, AcceptTrade { trade }).unwrap();
    let told = [(); 2].map(|()| {
        world.run(SECOND);
        let ada = world.log_in("Ada");
        world.run(SECOND);
        let failures = Vec::from_iter(
            world[ada]
                .received::<TradeEnded>()
                .into_iter()
                .map(|it| it.failure),
        );
        world.log_out(ada);
        failures
    });
    assert_eq!(told, [vec![None], vec![]]);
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

#[test]
fn a_letter_that_is_sent_again_with_its_key_goes_once() {
    let (mut world, [ada, grace]) = realm(["Ada", "Grace"]);
    world
        .ask(
            world[ada].entity().base(),
            Collect {
                gold: 10,
                item: None,
            },
        )
        .unwrap();
    let letter = |to: &str| SendMail {
        to: to.to_owned(),
        text: String::new(),
        gold: 6,
        item: None,
        key: 7,
    };
    let codes = ["Nobody", "Grace", "Grace"].map(|to| code(world.call(ada, letter(to))));
    assert_eq!(codes, ["no_such_hero", "", "already_sent"]);
    assert_eq!(
        (
            world[ada].own::<Purse>().gold,
            world[grace].own::<Inbox>().letters.len()
        ),
        (4, 1)
    );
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

//! Auctions, rewards and fame.

use cellmesh::{
    prelude::*,
    testing::{ClientId, GiftLimits, World},
};

use super::{SECOND, SWORD, code, realm};
use crate::{
    account::DeleteHero,
    auction::{Bid, Browse, Dealings, Outcome, Sell},
    bag::Bag,
    fame::{Fame, Killed, LookUp, Ranks, Slew, TakeTitle},
    purse::{GrantGold, Purse},
    rewards::{Buy, ClaimDaily, Gift, Purchased, Purchases, RedeemCode},
};

const HOUR: Duration = Duration::from_secs(3600);

fn gold(world: &World, client: ClientId) -> u64 {
    world.get::<Purse>(world[client].entity()).unwrap().gold
}

#[test]
fn an_auction_closes_while_all_are_offline_and_conserves_gold_through_crashes() {
    let (mut world, clients @ [ada, bob, eve]) = realm(["Ada", "Bob", "Eve"]);
    let heroes = clients.map(|client| world[client].entity());
    for hero in heroes {
        world
            .admin(&hero.to_string(), hero.base(), GrantGold { gold: 100 })
            .unwrap();
    }
    let auction = world
        .call(
            ada,
            Sell {
                item: SWORD,
                price: 10,
                seconds: 30,
            },
        )
        .unwrap();
    let page = world
        .call(
            bob,
            Browse {
                sort: Some("Sword".to_owned()),
                after: None,
            },
        )
        .unwrap();
    assert_eq!(
        Vec::from_iter(page.profiles.iter().map(|it| (it.id, it.fields.price))),
        [(auction, 10)]
    );
    let bids = [
        (ada, 50),
        (bob, 9),
        (bob, 101),
        (bob, 10),
        (eve, 10),
        (eve, 40),
    ];
    let codes = bids.map(|(bidder, gold)| code(world.call(bidder, Bid { auction, gold })));
    assert_eq!(
        codes,
        [
            "own_auction",
            "bid_too_low",
            "too_poor",
            "",
            "bid_too_low",
            ""
        ]
    );
    for auction in [EntityId::default(), heroes[0]] {
        assert_eq!(
            code(world.call(bob, Bid { auction, gold: 5 })),
            "auction_closed"
        );
    }
    assert_eq!(world.errors(), [""; 0]);
    world.call(eve, Bid { auction, gold: 41 }).unwrap();
    world.run(SECOND);
    let stakes = clients.map(|client| {
        let stakes = world[client].own::<Dealings>().stakes;
        Vec::from_iter(stakes.iter().map(|it| (it.bid, it.listing.is_some())))
    });
    assert_eq!(stakes, [vec![(None, true)], vec![], vec![(Some(41), true)]]);

    for client in clients {
        world.log_out(client);
    }
    for round in 0..200 {
        world.run(SECOND / 5);
        world.crash(world.shards()[round % 4]);
    }
    let swords = |hero| {
        world
            .get::<Bag>(hero)
            .unwrap()
            .items
            .values()
            .filter(|it| it.sort == "Sword")
            .count()
    };
    assert_eq!(
        heroes.map(|hero| (world.get::<Purse>(hero).unwrap().gold, swords(hero))),
        [(141, 0), (100, 1), (59, 2)]
    );
    let endings = heroes.map(|hero| {
        let Dealings {
            stakes, endings, ..
        } = world.get(hero).unwrap();
        assert!(stakes.is_empty());
        Vec::from_iter(endings.iter().map(|it| (it.outcome, it.gold)))
    });
    assert_eq!(
        endings,
        [
            [(Outcome::Sold, 41)],
            [(Outcome::Outbid, 10)],
            [(Outcome::Won, 41)]
        ]
    );
}

#[test]
fn whoever_takes_a_deleted_heros_name_gets_nothing_that_was_owed_to_it() {
    let (mut world, [ada, bob]) = realm(["Ada", "Bob"]);
    let hero = world[ada].entity();
    world
        .admin("gold", world[bob].entity().base(), GrantGold { gold: 100 })
        .unwrap();
    let auction = world
        .call(
            ada,
            Sell {
                item: SWORD,
                price: 10,
                seconds: 30,
            },
        )
        .unwrap();
    world.call(bob, Bid { auction, gold: 50 }).unwrap();
    world.serve("shop", |_| None);
    world.send_from(
        ada,
        Buy {
            receipt: "good".to_owned(),
        },
    );
    world.run(SECOND);
    world.call(ada, DeleteHero { hero }).unwrap();
    world.run(SECOND);
    let namesake = world.log_in("ADA");
    world.serve("shop", |_| {
        Some((200, r#"{"order": "7", "gold": 500}"#.to_owned()))
    });
    world.run(60 * SECOND);
    assert_eq!(
        (world[namesake].entity(), gold(&world, namesake)),
        (hero, 0)
    );

    for (order, expected) in [
        (r#"{"gold": 5}"#, "bad_order"),
        (r#"{"order": "8"}"#, "bad_order"),
        (r#"{"order": "8", "gold": 5}"#, ""),
    ] {
        world.serve("shop", move |_| Some((200, order.to_owned())));
        assert_eq!(
            code(world.call(
                bob,
                Buy {
                    receipt: "good".to_owned()
                }
            )),
            expected
        );
    }
}

#[test]
fn a_daily_reward_comes_once_between_two_resets() {
    let (mut world, [mut ada]) = realm(["Ada"]);
    let mut codes = Vec::new();
    for hours in [3, 2, 22, 2, 0] {
        codes.push(code(world.call(ada, ClaimDaily)));
        world.log_out(ada);
        world.restart(crate::game(), hours * HOUR);
        ada = world.log_in("Ada");
    }
    assert_eq!(
        (codes.join(","), gold(&world, ada)),
        (",not_yet,,not_yet,".to_owned(), 75)
    );
}

#[test]
fn a_receipt_and_a_gift_code_each_pay_once() {
    let (mut world, [ada, bob]) = realm(["Ada", "Bob"]);
    world.serve("shop", |request| {
        let is_good = str::from_utf8(&request.body).unwrap().contains("good");
        Some(if is_good {
            (200, r#"{"order": "7", "gold": 500}"#.to_owned())
        } else {
            (404, String::new())
        })
    });
    let receipts = [
        (ada, "forged"),
        (ada, "good"),
        (ada, "good"),
        (bob, "also good"),
    ];
    let codes = receipts.map(|(buyer, receipt)| {
        code(world.call(
            buyer,
            Buy {
                receipt: receipt.to_owned(),
            },
        ))
    });
    assert_eq!(codes, ["bad_receipt", "", "receipt_used", "receipt_used"]);
    assert_eq!(world.recorded::<Purchased>().len(), 1);

    world.add_gifts(
        &["GOLD-1", "GOLD-2"],
        Gift {
            gold: 7,
            items: Vec::new(),
        },
        GiftLimits::default(),
    );
    let typed = [
        (ada, "gold 3"),
        (ada, "g0ld 1"),
        (ada, "GOLD-2"),
        (bob, "GOLD-1"),
    ];
    let codes = typed.map(|(player, typed)| {
        code(world.call(
            player,
            RedeemCode {
                code: typed.to_owned(),
            },
        ))
    });
    assert_eq!(
        codes,
        ["no_such_code", "", "already_redeemed", "code_used_up"]
    );
    assert_eq!([ada, bob].map(|it| gold(&world, it)), [507, 0]);
}

#[test]
fn kills_are_ranked_by_the_week_and_a_title_has_one_holder() {
    let (mut world, [ada, bob]) = realm(["Ada", "Bob"]);
    for slayer in [ada, bob, bob] {
        world.send(
            world[slayer].entity().base(),
            Slew {
                species: "Wolf".to_owned(),
                level: 1,
            },
        );
    }
    let titles = [
        (ada, "the Bold"),
        (bob, "THE BOLD"),
        (ada, "the Old"),
        (bob, "the bold"),
    ];
    let codes = titles.map(|(hero, title)| {
        code(world.call(
            hero,
            TakeTitle {
                title: title.to_owned(),
            },
        ))
    });
    assert_eq!(codes, ["", "taken", "", ""]);
    world.log_out(bob);
    world.run(3 * SECOND);
    let top = world.call(ada, Ranks { around_me: false }).unwrap().entries;
    assert_eq!(
        Vec::from_iter(top.iter().map(|it| (it.rank, &*it.label, it.score))),
        [(1, "Bob", 2), (2, "Ada", 1)]
    );
    assert_eq!(world.recorded::<Killed>().len(), 3);
    let profiles = ["ada", "bob", "nobody"]
        .map(|name| {
            world
                .call(
                    ada,
                    LookUp {
                        name: name.to_owned(),
                    },
                )
                .unwrap()
        })
        .concat();
    assert_eq!(
        Vec::from_iter(profiles.iter().map(|it| (it.online, &*it.fields.title))),
        [(true, "the Old"), (false, "the bold")]
    );

    world.log_out(ada);
    world.restart(crate::game(), 7 * 24 * HOUR);
    let ada = world.log_in("Ada");
    assert_eq!(
        world.call(ada, Ranks { around_me: false }).unwrap().total,
        0
    );
}

#[test]
#[should_panic(expected = "the table `items` has no `Potoin`")]
fn no_batch_of_gifts_has_an_item_that_does_not_exist() {
    let (mut world, []) = realm([]);
    world.add_gifts(
        &["CODE"],
        Gift {
            gold: 0,
            items: vec!["Potoin".to_owned()],
        },
        GiftLimits::default(),
    );
}

#[test]
fn gold_that_would_overflow_a_purse_waits_in_a_letter() {
    let (mut world, [ada, bob]) = realm(["Ada", "Bob"]);
    let [seller, bidder] = [ada, bob].map(|client| world[client].entity().base());
    for (key, hero, gold) in [
        ("a", seller, i64::MAX),
        ("b", seller, i64::MAX),
        ("c", bidder, 5),
    ] {
        world.admin(key, hero, GrantGold { gold }).unwrap();
    }
    let auction = world
        .call(
            ada,
            Sell {
                item: SWORD,
                price: 5,
                seconds: 2,
            },
        )
        .unwrap();
    world.call(bob, Bid { auction, gold: 5 }).unwrap();
    world.run(6 * SECOND);
    let letters = world[ada].own::<crate::mail::Inbox>().letters;
    assert_eq!(
        (
            gold(&world, ada),
            letters.values().map(|letter| letter.gold).sum()
        ),
        (u64::MAX - 1, 5)
    );
}

#[test]
fn a_purchase_shows_as_pending_until_the_shop_answers_even_after_a_logout() {
    let (mut world, [ada]) = realm(["Ada"]);
    world.serve("shop", |_| None);
    let receipt = "good".to_owned();
    world.send_from(ada, Buy { receipt });
    world.run(SECOND);
    world.log_out(ada);
    let ada = world.log_in("Ada");
    assert_eq!(world[ada].own::<Purchases>().pending, 1);

    world.serve("shop", |_| {
        Some((200, r#"{"order": "7", "gold": 500}"#.to_owned()))
    });
    world.run_until(|world| world[ada].own::<Purchases>().pending == 0);
    assert_eq!(world[ada].own::<Purchases>().latest[0].gold, 500);
}

#[test]
fn a_hero_changes_the_case_of_its_title_and_keeps_the_claim() {
    let (mut world, [ada, bob]) = realm(["Ada", "Bob"]);
    let title = |text: &str| TakeTitle {
        title: text.to_owned(),
    };
    for text in ["the bold", "The Bold"] {
        world.call(ada, title(text)).unwrap();
    }
    assert_eq!(world[ada].own::<Fame>().title, "The Bold");
    assert_eq!(code(world.call(bob, title("THE BOLD"))), "taken");
}

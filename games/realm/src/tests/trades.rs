//! Mail and trades between heroes.

use cellmesh::testing::{ClientId, World};

use super::{POUCH, SECOND, SWORD, code, realm};
use crate::{
    bag::{Bag, Collect},
    hero::Hero,
    item::Item,
    mail::{Inbox, SendMail, TakeMail},
    market::{AcceptTrade, CancelTrade, Market, OfferTrade, TradeEnded},
    purse::Purse,
};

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

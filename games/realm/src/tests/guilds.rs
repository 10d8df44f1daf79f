//! Guilds and their crypts.

use cellmesh::{
    prelude::*,
    testing::{ClientId, World},
};

use super::{SECOND, code, in_view, realm};
use crate::{
    bag::Bag,
    combat::Hit,
    crypt::{Announced, Delve},
    errand::{Errand, PickUp, UsePortal},
    guild::{Charter, Guild, GuildSaid},
    loot::Find,
    membership::{Badge, FoundGuild, JoinGuild, LeaveGuild, SayToGuild},
    purse::{GrantGold, Purse},
    treasury::{DepositGold, WithdrawGold},
    warden::{FindCrypt, Warden},
};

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
fn members_fill_the_treasury_and_only_the_leader_empties_it() {
    let (mut world, [ada, grace, alan]) = realm(["Ada", "Grace", "Alan"]);
    let guild = EntityId::named::<Guild>("owls");
    let name = || "Owls".to_owned();
    world.call(ada, FoundGuild { name: name() }).unwrap();
    world.call(grace, JoinGuild { name: name() }).unwrap();
    let hero = world[grace].entity();
    let at_first = world
        .admin("gold", hero.base(), GrantGold { gold: 100 })
        .unwrap();
    let purse =
        |world: &World, client: ClientId| world.get::<Purse>(world[client].entity()).unwrap().gold;
    let leaders = purse(&world, ada);

    world.call(grace, DepositGold { gold: 70 }).unwrap();
    let refusals = [
        code(world.call(grace, DepositGold { gold: at_first })),
        code(world.call(alan, DepositGold { gold: 0 })),
        code(world.call(grace, WithdrawGold { gold: 1 })),
        code(world.call(ada, WithdrawGold { gold: 71 })),
    ];
    assert_eq!(
        refusals,
        ["too_poor", "not_a_member", "not_the_leader", "too_poor"]
    );
    world.call(ada, WithdrawGold { gold: 30 }).unwrap();
    world.run(SECOND);
    assert_eq!(world.get::<Charter>(guild).unwrap().gold, 40);
    assert_eq!(purse(&world, grace), at_first - 70);

    // The last member to leave takes what is left.
    world.call(grace, LeaveGuild).unwrap();
    world.call(ada, LeaveGuild).unwrap();
    world.run(SECOND);
    assert_eq!(purse(&world, ada), leaders + 70);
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

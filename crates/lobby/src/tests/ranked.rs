use cellmesh::{
    prelude::*,
    testing::{ClientId, World},
};

use super::{Arena, SECOND, Win, refusal, room};
use crate::{LobbyError::*, Mode, Ranking, Rating, Record, Rules, calls::*};

struct Player;

impl Kind for Player {
    const NAME: &str = "Player";

    fn define(parts: &mut Parts) {
        parts
            .add(crate::player)
            .add(crate::ranked)
            .base()
            .on(set_past);
    }
}

#[derive(Call)]
struct SetPast {
    skill: f64,
    region: String,
}

#[handler]
fn set_past(call: SetPast, ranking: &mut Ranking) {
    for mode in ["duel", "pairs", "trios"] {
        ranking.ratings.get_or_default(mode.to_owned()).skill = call.skill;
    }
    ranking.properties.insert("region".to_owned(), call.region);
}

fn game() -> Game {
    let rules = Rules::new("arena")
        .rooms_max(3)
        .ranked(Mode::new("duel", 1).window(100, 20, 600))
        .ranked(Mode::new("pairs", 2).window(1000, 0, 1000))
        .ranked(Mode::new("trios", 3).gather_for(5 * SECOND));
    Game::new::<Player>("test")
        .resource(rules)
        .template(Space::new::<Arena>("arena"))
        .reconnect_window(9 * SECOND)
}

fn with_skills<const N: usize>(seed: u64, skills: [f64; N]) -> (World, [ClientId; N]) {
    let mut world = World::with_seed(game(), seed);
    let clients = std::array::from_fn(|number| {
        let client = world.log_in(&format!("P{number}"));
        set_past_of(&mut world, client, skills[number], "europe");
        client
    });
    (world, clients)
}

fn set_past_of(world: &mut World, client: ClientId, skill: f64, region: &str) {
    let region = region.to_owned();
    world
        .ask(world[client].entity().base(), SetPast { skill, region })
        .unwrap();
}

fn queue(world: &mut World, mode: &str, clients: &[ClientId]) {
    for client in clients {
        world
            .call(*client, JoinQueue::new(mode.to_owned()))
            .unwrap();
    }
}

fn form_party(world: &mut World, clients: &[ClientId]) {
    world.call(clients[0], FormParty::new()).unwrap();
    let code = world.wait_for(|world| room(world, clients[0])).name;
    for guest in &clients[1..] {
        world.call(*guest, JoinParty::new(code.clone())).unwrap();
    }
}

fn team(world: &World, client: ClientId) -> Option<u32> {
    let members = room(world, client)?.members;
    members
        .iter()
        .find(|member| member.player == Some(world[client].entity()))?
        .team
}

/// For each client, whether it is on the first one's team.
fn allies<const N: usize>(world: &World, clients: [ClientId; N]) -> [bool; N] {
    clients.map(|client| team(world, client).unwrap() == team(world, clients[0]).unwrap())
}

fn rating(world: &World, client: ClientId, mode: &str) -> Rating {
    world
        .get::<Ranking>(world[client].entity())
        .unwrap()
        .ratings[mode]
}

#[test]
fn the_window_widens_with_the_wait_up_to_its_limit() {
    let (mut world, clients) = with_skills(0, [1000.0, 1050.0, 2000.0, 2300.0, 3000.0]);
    let [low, near_low, high, near_high, far] = clients;
    queue(&mut world, "duel", &clients);
    world.run(SECOND);
    assert!(world[low].space().is_some() && world[low].space() == world[near_low].space());

    world.run(8 * SECOND);
    assert_eq!(world[high].space(), None);
    world.run(2 * SECOND);
    assert!(world[high].space().is_some() && world[high].space() == world[near_high].space());

    let late = world.log_in("late");
    set_past_of(&mut world, late, 2399.0, "europe");
    queue(&mut world, "duel", &[late]);
    world.run(100 * SECOND);
    assert_eq!(world[far].space(), None);
}

#[test]
fn players_meet_only_in_their_mode_and_with_equal_properties() {
    let (mut world, [ada, abroad, other_mode, grace]) = with_skills(0, [1500.0; 4]);
    set_past_of(&mut world, abroad, 1500.0, "asia");
    queue(&mut world, "duel", &[ada, abroad]);
    queue(&mut world, "pairs", &[other_mode]);
    world.run(60 * SECOND);
    assert_eq!(world.spaces(), []);

    queue(&mut world, "duel", &[grace]);
    world.run(SECOND);
    assert!(world[ada].space().is_some() && world[ada].space() == world[grace].space());
}

#[test]
fn teams_are_balanced_and_a_party_stays_together() {
    let (mut world, clients) = with_skills(0, [1000.0, 1100.0, 1800.0, 1900.0]);
    queue(&mut world, "pairs", &clients);
    world.run(SECOND);
    assert_eq!(allies(&world, clients), [true, false, false, true]);

    let (mut world, clients) = with_skills(0, [1000.0, 1100.0, 1800.0, 1900.0]);
    form_party(&mut world, &clients[2..]);
    queue(&mut world, "pairs", &clients[..3]);
    world.run(SECOND);
    assert_eq!(allies(&world, clients), [true, true, false, false]);
}

#[test]
fn parties_and_single_players_fill_teams_exactly() {
    let (mut world, clients) = with_skills(0, [1500.0; 8]);
    let hosts = [0, 2, 4].map(|first| {
        form_party(&mut world, &clients[first..first + 2]);
        clients[first]
    });
    queue(&mut world, "trios", &hosts);
    world.run(10 * SECOND);
    assert_eq!(world.spaces(), []);

    queue(&mut world, "trios", &clients[6..]);
    world.run(SECOND);
    let teams = clients.map(|client| team(&world, client));
    assert!(teams.chunks(2).take(3).all(|party| party[0] == party[1]));
    assert_eq!(
        [Some(0), Some(1)].map(|team| teams.iter().filter(|it| **it == team).count()),
        [3, 3]
    );
}

#[test]
fn the_queue_refuses_in_plain_words_and_can_be_left() {
    let (mut world, [host, guest, alone]) = with_skills(0, [1500.0; 3]);
    let join = |mode: &str| JoinQueue::new(mode.to_owned());
    assert_eq!(refusal(&mut world, alone, join("chess")), Some(NoSuchMode));
    assert_eq!(
        refusal(&mut world, alone, LeaveQueue::new()),
        Some(NotInTheQueue)
    );
    queue(&mut world, "duel", &[alone]);
    assert_eq!(refusal(&mut world, alone, join("duel")), Some(InTheQueue));
    assert_eq!(refusal(&mut world, alone, FormParty::new()), Some(InARoom));
    assert_eq!(refusal(&mut world, alone, LeaveQueue::new()), None);
    assert_eq!(room(&world, alone), None);

    form_party(&mut world, &[host, guest]);
    assert_eq!(
        refusal(&mut world, host, join("duel")),
        Some(PartyDoesNotFit { most: 1 })
    );
    assert_eq!(refusal(&mut world, guest, join("pairs")), Some(NotTheHost));
    queue(&mut world, "pairs", &[host]);
    let code = room(&world, host).unwrap().name;
    assert_eq!(
        refusal(&mut world, alone, JoinParty::new(code)),
        Some(InTheQueue)
    );

    world.log_out(guest);
    world.run(SECOND);
    let party = room(&world, host).unwrap();
    assert_eq!((party.members.len(), party.ranked), (1, None));

    set_past_of(&mut world, alone, 1500.0, &"x".repeat(300));
    assert_eq!(
        refusal(&mut world, alone, join("duel")),
        Some(PropertiesTooLong)
    );
}

#[test]
fn a_rating_changes_exactly_once_whatever_crashes() {
    for seed in 0..20 {
        let (mut world, clients) = with_skills(seed, [1500.0; 2]);
        queue(&mut world, "duel", &clients);
        let space = world.wait_for(|world| world[clients[0]].space());
        world.run(2 * SECOND);

        world.set_network_faults(0.1);
        for round in 0..30 {
            world.send(space.cell(), Win);
            world.run(Duration::from_millis(10 * (seed + round) % 70));
            let shards = world.shards();
            world.crash(shards[(seed * 7 + round * 3) as usize % shards.len()]);
        }
        world.set_network_faults(0.0);
        world.send(space.cell(), Win);
        world.run(30 * SECOND);

        // Weng-Lin gives two new players 25 ± 2.635 on its usual scale.
        let ratings = clients.map(|client| rating(&world, client, "duel"));
        let outline = ratings.map(|rating| {
            (
                rating.matches,
                rating.skill.round(),
                rating.uncertainty.round(),
            )
        });
        assert_eq!(
            outline,
            [(1, 1658.0, 484.0), (1, 1342.0, 484.0)],
            "seed {seed}"
        );
    }
}

#[test]
fn leaving_is_a_loss_even_if_the_team_wins() {
    let (mut world, clients) = with_skills(0, [1500.0; 4]);
    form_party(&mut world, &clients[..2]);
    queue(&mut world, "pairs", &[clients[0], clients[2], clients[3]]);
    let space = world.wait_for(|world| world[clients[0]].space());
    world.call(clients[1], LeaveRoom::new()).unwrap();
    world.run(SECOND);
    world.send(space.cell(), Win);
    world.run(SECOND);

    let has_gained = clients.map(|client| rating(&world, client, "pairs").skill > 1500.0);
    assert_eq!(has_gained, [true, false, false, false]);
    assert_eq!(
        clients.map(|client| world[client].own::<Record>().won),
        [1, 0, 0, 0]
    );
    assert!(
        clients
            .iter()
            .all(|client| rating(&world, *client, "pairs").matches == 1)
    );
}

#[test]
fn a_player_who_stays_away_forfeits_and_one_who_comes_back_does_not() {
    let (mut world, [ada, grace]) = with_skills(0, [1500.0; 2]);
    queue(&mut world, "duel", &[ada, grace]);
    world.run(SECOND);
    world.disconnect(ada);
    world.run(7 * SECOND);
    world.resume(ada);
    world.run(20 * SECOND);
    assert_eq!(world.spaces().len(), 1);

    world.disconnect(grace);
    world.run(14 * SECOND);
    assert_eq!(
        [ada, grace].map(|client| rating(&world, client, "duel").skill.round()),
        [1658.0, 1342.0]
    );
    assert_eq!(world.spaces(), []);
}

#[test]
fn of_two_who_vanish_together_neither_wins() {
    let (mut world, clients) = with_skills(0, [1500.0; 2]);
    queue(&mut world, "duel", &clients);
    world.run(SECOND);
    for client in clients {
        world.disconnect(client);
        world.run(SECOND);
    }
    world.run(15 * SECOND);
    assert_eq!(
        clients.map(|client| rating(&world, client, "duel").skill.round()),
        [1342.0; 2]
    );
}

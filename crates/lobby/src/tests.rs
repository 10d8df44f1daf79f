mod friends;
mod ranked;

use cellmesh::{
    prelude::*,
    testing::{ClientId, World},
};

use crate::{
    Lobby, LobbyError::*, Record, Room, RoomList, Roster, Rules, calls::*, hub::Hub, list,
};

const SECOND: Duration = Duration::from_secs(1);

struct Player;

impl Kind for Player {
    const NAME: &str = "Player";

    fn define(parts: &mut Parts) {
        parts.add(crate::player);
    }
}

struct Arena;

impl Kind for Arena {
    const NAME: &str = "Arena";

    fn define(parts: &mut Parts) {
        parts.add(crate::battlefield).cell().on(win);
    }
}

#[derive(Call)]
struct Win;

#[handler]
fn win(_: Win, ctx: &mut Ctx, roster: &mut Roster) {
    roster.finish(ctx, [0]);
}

fn hub<const N: usize>() -> (World, [ClientId; N]) {
    let game =
        Game::new::<Player>("test").resource(Rules::new("arena").rooms_max(12).with_computers());
    let arena = Space::new::<Arena>("arena").close_when_empty_for(10 * SECOND);
    let mut world = World::new(game.template(arena).reconnect_window(9 * SECOND));
    let clients = std::array::from_fn(|number| world.log_in(&format!("P{number}")));
    (world, clients)
}

fn refusal(
    world: &mut World,
    client: ClientId,
    call: impl Call<Reply = ()>,
) -> Option<crate::LobbyError> {
    world
        .call(client, call)
        .err()
        .map(|refusal| refusal.cause().expect("it is the lobby's"))
}

fn create(name: &str, capacity: u32) -> CreateRoom {
    CreateRoom {
        name: name.to_owned(),
        capacity,
    }
}

fn room(world: &World, client: ClientId) -> Option<Room> {
    world[client].own::<Lobby>().room
}

fn join(world: &World, host: ClientId) -> JoinRoom {
    JoinRoom {
        room: room(world, host).map_or(0, |room| room.id),
    }
}

fn listed(world: &World, client: ClientId, page: u32) -> Vec<String> {
    let list = world[client]
        .get::<RoomList>(list::page(page))
        .expect("it watches the page");
    list.rooms
        .values()
        .map(|room| {
            format!(
                "{} {} {}/{}",
                room.name, room.host, room.players, room.capacity
            )
        })
        .collect()
}

fn duel(world: &mut World, [a, b]: [ClientId; 2]) -> SpaceId {
    for client in [a, b] {
        assert_eq!(refusal(world, client, QuickMatch { capacity: 2 }), None);
    }
    world.wait_for(|world| {
        world[a]
            .space()
            .filter(|space| world[b].space() == Some(*space))
    })
}

fn seating(world: &mut World, client: ClientId) -> Vec<String> {
    let space = world.wait_for(|world| world[client].space());
    let seats = world
        .get::<Roster>(space.entity())
        .map(|roster| roster.seats)
        .unwrap_or_default();
    seats.iter().map(|seat| seat.nickname.clone()).collect()
}

fn results(world: &World, client: ClientId) -> (u32, u32) {
    world
        .get::<Record>(world[client].account())
        .map(|record| (record.played, record.won))
        .unwrap_or_default()
}

#[test]
fn a_room_fills_passes_its_host_on_and_starts_when_all_others_are_ready() {
    let (mut world, [a, b, c, d]) = hub();
    let nameless = world.connect("nameless", "");
    world.run(SECOND);
    assert_eq!(
        refusal(&mut world, nameless, create("Den", 3)),
        Some(NoNickname)
    );
    assert_eq!(
        refusal(&mut world, a, create("Den", 5)),
        Some(BadCapacity { least: 2, most: 4 })
    );
    assert_eq!(refusal(&mut world, a, create(" \n", 3)), Some(BadName));
    assert_eq!(refusal(&mut world, a, create("Den", 3)), None);
    assert_eq!(
        refusal(&mut world, a, StartMatch {}),
        Some(TooFewPlayers { least: 2 })
    );
    assert_eq!(
        refusal(&mut world, b, create(" DEN", 3)),
        Some(RoomNameTaken)
    );
    let id = join(&world, a).room;
    let joins = [b, c, d, b].map(|client| refusal(&mut world, client, JoinRoom { room: id }));
    assert_eq!(joins, [None, None, Some(RoomFull), Some(InARoom)]);
    assert_eq!(refusal(&mut world, b, StartMatch {}), Some(NotTheHost));

    world.log_out(a);
    world.run(SECOND);
    assert_eq!(listed(&world, d, 0), ["Den P1 2/3"]);
    assert_eq!(
        refusal(&mut world, b, StartMatch {}),
        Some(NotReady {
            nickname: "P2".to_owned()
        })
    );
    assert_eq!(refusal(&mut world, c, SetReady { ready: true }), None);
    assert_eq!(refusal(&mut world, b, StartMatch {}), None);
    assert_eq!(
        refusal(&mut world, d, JoinRoom { room: id }),
        Some(MatchStarted)
    );
    world.run_until(|world| world[b].space().is_some() && world[b].space() == world[c].space());
}

#[test]
fn the_list_is_live_and_paged_up_to_the_limit_of_rooms() {
    let (mut world, [reader, last, hosts @ ..]) = hub::<14>();
    for (number, host) in hosts.into_iter().enumerate() {
        assert_eq!(
            refusal(&mut world, host, create(&format!("R{number}"), 2)),
            None
        );
    }
    assert_eq!(
        refusal(&mut world, last, create("One more", 2)),
        Some(TooManyRooms { most: 12 })
    );
    assert_eq!(
        [2, 1].map(|page| refusal(&mut world, reader, BrowseRooms { page })),
        [Some(NoSuchPage), None]
    );
    world.run(SECOND);
    assert_eq!(
        (listed(&world, last, 0).len(), listed(&world, reader, 1)),
        (10, vec!["R10 P12 1/2".to_owned(), "R11 P13 1/2".to_owned()])
    );
    assert_eq!(refusal(&mut world, hosts[0], LeaveRoom {}), None);
    world.run(SECOND / 2);
    assert_eq!(
        (listed(&world, reader, 1), world[reader].sees(list::page(0))),
        (vec!["R11 P13 1/2".to_owned()], false)
    );
}

#[test]
fn a_party_gets_its_seats_together_or_not_at_all() {
    let (mut world, [a, b, c, leader, friend]) = hub();
    for client in [a, b, c] {
        assert_eq!(
            refusal(&mut world, client, QuickMatch { capacity: 4 }),
            None
        );
    }
    assert_eq!(refusal(&mut world, leader, FormParty {}), None);
    let code = room(&world, leader)
        .map(|party| party.name.to_lowercase())
        .unwrap_or_default();
    assert_eq!(refusal(&mut world, friend, JoinParty { code }), None);
    assert_eq!(
        refusal(&mut world, friend, QuickMatch { capacity: 4 }),
        Some(NotTheHost)
    );
    assert_eq!(
        refusal(&mut world, leader, QuickMatch { capacity: 4 }),
        None
    );
    world.run(SECOND);
    assert_eq!(
        [a, friend].map(|client| room(&world, client).map(|room| room.members.len())),
        [Some(3), Some(2)]
    );

    assert_eq!(refusal(&mut world, c, LeaveRoom {}), None);
    assert_eq!(
        [(); 2].map(|()| refusal(&mut world, leader, AddComputer {})),
        [None, None]
    );
    assert_eq!(
        seating(&mut world, friend),
        ["P3", "P4", "Computer 1", "Computer 2"]
    );
}

#[test]
fn a_player_who_drops_rejoins_and_a_match_that_all_leave_ends_with_no_winner() {
    let (mut world, [a, b]) = hub();
    let space = duel(&mut world, [a, b]);
    world.disconnect(a);
    world.run(20 * SECOND);
    let a = world.log_in("P0");
    assert_eq!(world[a].space(), Some(space));
    for client in [a, b] {
        world.log_out(client);
    }
    world.run(20 * SECOND);
    let a = world.log_in("P0");
    assert_eq!(
        (
            room(&world, a),
            world.spaces(),
            results(&world, a),
            results(&world, b)
        ),
        (None, vec![], (1, 0), (1, 0))
    );
}

#[test]
fn a_result_is_stored_once_and_all_return_whichever_pod_dies_at_whichever_step() {
    for (steps, which) in (0..24).flat_map(|steps| (0..3).map(move |which| (steps, which))) {
        let (mut world, [a, b]) = hub();
        let space = duel(&mut world, [a, b]);
        let victim = world.shard_of(
            [
                space.cell(),
                EntityId::service::<Hub>().base(),
                world[a].account().base(),
            ][which],
        );
        world.send(space.cell(), Win);
        for _ in 0..steps {
            world.step();
        }
        if let Some(shard) = victim {
            world.crash(shard);
        }
        world.send(space.cell(), Win);
        world.run(16 * SECOND);
        let state = [a, b].map(|client| {
            (
                results(&world, client),
                room(&world, client),
                world[client].space(),
            )
        });
        assert_eq!(
            (state, world.spaces()),
            ([((1, 1), None, None), ((1, 0), None, None)], vec![]),
            "{which} at {steps}"
        );
    }
}

#[test]
fn a_join_that_crosses_the_closing_of_its_room_is_refused_or_keeps_the_room() {
    let mut outcomes = Vec::new();
    for lead in -3..4i32 {
        let (mut world, [host, guest, reader]) = hub();
        assert_eq!(refusal(&mut world, host, create("Den", 2)), None);
        let join = join(&world, host);
        if lead >= 0 {
            world.send_from(host, LeaveRoom {});
            for _ in 0..lead {
                world.step();
            }
        }
        let joining = world.send_from(guest, join);
        if lead < 0 {
            for _ in lead..0 {
                world.step();
            }
            world.send_from(host, LeaveRoom {});
        }
        world.run(SECOND);
        let reply = world[guest]
            .reply(&joining)
            .map(|reply| reply.map_err(|refusal| refusal.cause()));
        outcomes.push((
            reply,
            room(&world, guest).is_some(),
            listed(&world, reader, 0),
        ));
    }
    outcomes.dedup();
    assert_eq!(
        outcomes,
        [
            (Some(Ok(())), true, vec!["Den P1 1/2".to_owned()]),
            (Some(Err(Some(NoSuchRoom))), false, vec![])
        ]
    );
}

#[test]
fn after_the_hub_dies_a_room_is_recovered_or_leaves_the_list_and_its_members() {
    let (mut world, [early, late, reader]) = hub();
    assert_eq!(refusal(&mut world, early, create("Saved", 2)), None);
    world.run(2 * SECOND);
    world.set_storage_outage(true);
    assert_eq!(refusal(&mut world, late, create("Unsaved", 2)), None);
    world.run(SECOND);
    assert_eq!(listed(&world, reader, 0).len(), 2);
    if let Some(shard) = world.shard_of(EntityId::service::<Hub>().base()) {
        world.crash(shard);
    }
    world.set_storage_outage(false);
    world.run(6 * SECOND);
    assert_eq!(listed(&world, reader, 0), ["Saved P0 1/2"]);
    assert_eq!(
        [early, late].map(|client| room(&world, client).is_some()),
        [true, false]
    );
}

#[test]
fn a_computer_that_came_with_a_party_is_seated_with_it() {
    let (mut world, [a, b, leader]) = hub();
    for client in [a, b] {
        assert_eq!(
            refusal(&mut world, client, QuickMatch { capacity: 4 }),
            None
        );
    }
    assert_eq!(refusal(&mut world, leader, FormParty {}), None);
    assert_eq!(refusal(&mut world, leader, AddComputer {}), None);
    assert_eq!(
        refusal(&mut world, leader, QuickMatch { capacity: 4 }),
        None
    );
    assert_eq!(
        seating(&mut world, leader),
        ["P2", "Computer 1", "P0", "P1"]
    );
}

#[test]
fn a_party_sits_together_beside_what_is_left_of_another() {
    let (mut world, [a, b, c, d]) = hub();
    let queue = |world: &mut World, leader, friend| {
        assert_eq!(refusal(world, leader, FormParty {}), None);
        let code = room(world, leader)
            .map(|party| party.name)
            .unwrap_or_default();
        assert_eq!(refusal(world, friend, JoinParty { code }), None);
        assert_eq!(refusal(world, leader, QuickMatch { capacity: 4 }), None);
    };
    queue(&mut world, a, b);
    assert_eq!(refusal(&mut world, b, LeaveRoom {}), None);
    queue(&mut world, c, d);
    assert_eq!(refusal(&mut world, b, QuickMatch { capacity: 4 }), None);
    assert_eq!(seating(&mut world, b), ["P2", "P3", "P1", "P0"]);
}

#[test]
fn a_player_who_stays_away_for_five_seconds_gives_up_a_waiting_seat() {
    let (mut world, [host, guest]) = hub();
    assert_eq!(refusal(&mut world, host, create("Den", 2)), None);
    let den = join(&world, host);
    assert_eq!(refusal(&mut world, guest, den), None);
    let members_after_absence = [4, 4, 6].map(|seconds| {
        world.disconnect(host);
        world.run(seconds * SECOND);
        world.resume(host);
        world.run(SECOND / 2);
        [host, guest].map(|client| room(&world, client).map_or(0, |room| room.members.len()))
    });
    assert_eq!(members_after_absence, [[2, 2], [2, 2], [0, 1]]);
}

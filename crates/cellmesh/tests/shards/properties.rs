//! After any edits, moves and changes of view, each replica is the server's state for that audience.
//!
//! Each move also checks that a snapshot and a restore change nothing; the harness does that.

use cellmesh::{
    Bytes,
    prelude::*,
    testing::{
        ClientId, World,
        replica::{ChangeKind, Event},
    },
};
use fastrand::Rng;

use crate::probe::{SECOND, calls, kinds, move_one};

const RADIUS: f32 = 10.0;

#[derive(Data, Clone, Debug, Default, PartialEq)]
struct Node {
    number: i64,
    note: Option<String>,
    shape: Shape,
    children: Map<u8, Node>,
    trail: List<List<u8>>,
    plain: Vec<u8>,
}

#[derive(Data, Clone, Debug, Default, PartialEq)]
enum Shape {
    #[default]
    Empty,
    Blob(Bytes),
    Nested {
        inner: Box<Node>,
    },
}

#[derive(Component, Debug, Default, PartialEq)]
struct Worn {
    #[sync(all_clients)]
    #[persist]
    all: Node,
    #[sync(owner)]
    own: Node,
    #[sync(team)]
    team: Node,
    #[sync(other_clients)]
    others: Node,
    #[sync(team, hz = 3)]
    slow: Node,
    private: Node,
    #[sync(all_clients)]
    side: u32,
}

#[derive(Component, Debug, Default, PartialEq)]
struct Aura {
    #[sync(all_clients, hz = 5)]
    all: Node,
}

#[derive(Component, Debug, Default, PartialEq)]
struct Kept {
    #[sync(all_clients)]
    all: Node,
    #[sync(owner, hz = 2)]
    own: Node,
    private: Node,
}

calls! {
    #[call(exposed)] EditCell { seed: u64 }
    #[call(exposed)] EditBase { seed: u64, friend: EntityId }
}

kinds! {
    Player: |parts| parts.add(|parts| _ = parts.base().with::<Kept>().on(enter).on(edit_base)).cell().with::<Worn>().optional::<Aura>().on(edit_cell);
    Room: |_| ();
}

fn edit(node: &mut Node, random: &mut Rng) {
    let key = random.u8(..4);
    let at = random.usize(..=node.trail.len());
    match random.u8(..20) {
        0 => node.number = random.i64(..),
        1 => node.note = random.bool().then(|| "x".repeat(key.into())),
        2 => {
            node.shape = [
                Shape::Empty,
                Shape::Blob(vec![key; 16].into()),
                Shape::Nested {
                    inner: Box::default(),
                },
            ][at % 3]
                .clone()
        }
        3 => _ = node.children.remove(&key),
        4 => _ = node.children.insert(key, Node::default()),
        5 if key == 0 => node.children.clear(),
        6 => node.trail.insert(at, [key].into()),
        7 if at < node.trail.len() => _ = node.trail.remove(at),
        8 if at < node.trail.len() => node.trail[at].push(key),
        9 => node.plain.insert(at.min(node.plain.len()), key),
        10 => node.plain.retain(|item| *item != key),
        // A child takes its parent's place, or changes places with it.
        11 if key == 0 => *node = node.children.remove(&key).unwrap_or_default(),
        12 => {
            let mut trail = std::mem::take(&mut node.trail);
            std::mem::swap(&mut trail, &mut node.children.get_or_default(key).trail);
            node.trail = trail;
        }
        13 if let Shape::Nested { inner } = &mut node.shape => edit(inner, random),
        _ => edit(node.children.get_or_default(key), random),
    }
}

#[handler]
fn enter(_: Login, ctx: &mut Ctx) {
    ctx.enter_world("a", Vec3::default());
}

#[handler]
fn edit_cell(
    EditCell { seed }: EditCell,
    ctx: &mut Ctx,
    pose: &mut Pose,
    worn: &mut Worn,
    aura: Option<&mut Aura>,
) {
    let random = &mut Rng::with_seed(seed);
    let fields = [
        &mut worn.all,
        &mut worn.own,
        &mut worn.team,
        &mut worn.others,
        &mut worn.slow,
        &mut worn.private,
    ];
    for field in fields.into_iter().chain(aura.map(|aura| &mut aura.all)) {
        for _ in 0..random.u8(..4) {
            edit(field, random);
        }
    }
    match random.u8(..24) {
        0 => std::mem::swap(&mut worn.all, &mut worn.private),
        1 => worn.team = worn.own.clone(),
        2 | 3 => ctx.insert(Aura {
            all: worn.all.clone(),
        }),
        4 => ctx.remove::<Aura>(),
        5..8 => {
            worn.side = random.u32(..3);
            ctx.set_team((worn.side > 0).then(|| worn.side.into()));
        }
        8..12 => pose.position.x = [0.0, 3.0, 30.0][random.usize(..3)],
        12 => ctx.teleport(["a", "a", "b"][random.usize(..3)], pose.position),
        13 => panic!("on purpose"),
        _ => {}
    }
}

#[handler]
fn edit_base(EditBase { seed, friend }: EditBase, ctx: &mut Ctx, kept: &mut Kept) {
    let random = &mut Rng::with_seed(seed);
    for field in [&mut kept.all, &mut kept.own, &mut kept.private] {
        edit(field, random);
    }
    if random.u8(..3) == 0 {
        ctx.unwatch(friend)
    } else {
        ctx.watch(friend)
    }
}

/// Returns how many others the client was right about, as teammates, as strangers and by watching.
fn check(world: &World, client: ClientId, players: &[EntityId], case: &str) -> [usize; 3] {
    let me = world[client].entity();
    let mut counts = [0; 3];
    for &other in players {
        let worn = world.get::<Worn>(other).unwrap();
        let kept = world.get::<Kept>(other).unwrap();
        let is_near = world.space_of(other) == world.space_of(me)
            && world
                .position(other)
                .unwrap()
                .distance(world.position(me).unwrap())
                < RADIUS;
        let is_mate = worn.side > 0 && worn.side == world.get::<Worn>(me).unwrap().side;
        let only = |shown: bool, node: Node| if shown { node } else { Node::default() };
        let expected = Worn {
            own: only(other == me, worn.own),
            team: only(other == me || is_mate, worn.team),
            slow: only(other == me || is_mate, worn.slow),
            others: only(other != me, worn.others),
            private: Node::default(),
            ..worn
        };
        assert_eq!(
            world[client].get::<Worn>(other),
            is_near.then_some(expected),
            "{case}"
        );
        assert_eq!(
            world[client].get::<Aura>(other),
            world.get::<Aura>(other).filter(|_| is_near),
            "{case}"
        );
        let watched = world[client].get::<Kept>(other);
        counts[usize::from(!is_mate)] += usize::from(is_near && other != me);
        counts[2] += usize::from(watched.is_some() && other != me);
        if watched.is_some() || other == me {
            assert_eq!(
                watched,
                Some(Kept {
                    all: kept.all,
                    own: only(other == me, kept.own),
                    private: Node::default()
                }),
                "{case}"
            );
        }
    }
    counts
}

#[test]
fn each_replica_equals_the_server_s_state_for_its_audience() {
    let seeds = std::env::var("CELLMESH_SEEDS").map_or(30, |seeds| seeds.parse().unwrap());
    let mut checked = [0; 3];
    let mut kinds_of_change = Vec::new();
    for seed in 0..seeds {
        let space = |name| Space::new::<Room>(name).view_radius(RADIUS);
        let mut world = World::with_seed(
            Game::new::<Player>("edits")
                .space(space("a"))
                .space(space("b")),
            seed,
        );
        world.expect_errors();
        let mut random = Rng::with_seed(seed);
        let mut clients = ["0", "1", "2", "3"].map(|user| world.log_in(user));
        let players = clients.map(|client| world[client].entity());
        for round in 0..5 {
            world.set_network_faults([0.0, 0.1][round % 2]);
            for _ in 0..200 {
                let who = random.usize(..4);
                let seed = random.u64(..);
                let is_in = world[clients[who]].replica().account().is_some();
                match random.u8(..100) {
                    0 if is_in => clients[who] = world.connect(&who.to_string(), ""),
                    1..8 => move_one(&mut world, &mut random),
                    8..50 if is_in => _ = world.send_from(clients[who], EditCell { seed }),
                    50..65 if is_in => {
                        _ = world.send_from(
                            clients[who],
                            EditBase {
                                seed,
                                friend: players[(who + 1) % 4],
                            },
                        )
                    }
                    _ => {
                        for _ in 0..random.u8(..5) {
                            world.step();
                        }
                    }
                }
            }
            world.set_network_faults(0.0);
            world.run(8 * SECOND);
            for client in clients {
                let counts = check(
                    &world,
                    client,
                    &players,
                    &format!("seed {seed}, round {round}, {client:?}"),
                );
                checked = [0, 1, 2].map(|index| checked[index] + counts[index]);
            }
        }
        assert!(
            world
                .errors()
                .iter()
                .all(|error| error.ends_with("on purpose")),
            "seed {seed}: {:?}",
            world.errors()
        );
        let deep = world[clients[0]].events().iter().filter_map(|event| {
            if let Event::Changed(event) = event {
                Some(event)
            } else {
                None
            }
        });
        kinds_of_change.extend(
            deep.filter(|change| change.path.len() > 3)
                .map(|change| change.kind),
        );
    }
    assert!(
        checked.iter().all(|count| *count > 50),
        "too few teammates, strangers or watches: {checked:?}"
    );
    let all = [
        ChangeKind::Added,
        ChangeKind::Removed,
        ChangeKind::Replaced,
        ChangeKind::Modified,
    ];
    assert!(all.iter().all(|kind| kinds_of_change.contains(kind)));
}

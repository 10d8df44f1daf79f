//! Games that are not valid.

use cellmesh::prelude::*;

use crate::{
    game::{Body, Player, Room, Scoreboard},
    probe::{calls, kinds},
};

fn fault(game: Game) -> String {
    cellmesh::__private::link(game, "1")
        .err()
        .unwrap()
        .replace("the game `g` is not valid: ", "")
}

macro_rules! fault_of_kind {
    (|$parts:ident| $define:expr) => {{
        kinds! { Odd: |$parts| $define; }
        fault(Game::new::<Odd>("g")).replace("in the kind Odd, ", "")
    }};
}

type Alias = Body;

calls! { #[call(exposed)] Poke {} }

#[handler]
fn touch(_: Ready, _body: &mut Body) {}

#[handler]
fn greet(_: Login) {}

#[handler]
fn poked(_: Poke) {}

#[handler]
fn poked_again(_: Poke) {}

#[system]
fn alias(_first: &mut Body, _second: &Alias) {}

#[system]
fn drift(_pose: &mut Pose) {}

#[system]
fn score() -> Scoreboard {
    Scoreboard::default()
}

#[test]
fn a_mistake_in_a_kind_is_named() {
    let faults = [
        fault_of_kind!(|parts| parts.cell().on(touch)),
        fault_of_kind!(|parts| parts.cell().with::<Body>().system(alias)),
        fault_of_kind!(|parts| parts.base().system(drift)),
        fault_of_kind!(|parts| parts.base().with::<Body>()),
        fault_of_kind!(|parts| parts.cell().on(poked).on(poked_again)),
        fault_of_kind!(|parts| parts
            .add(|parts| _ = parts.cell().on(poked))
            .base()
            .on(poked)),
        fault_of_kind!(|parts| parts.cell().with::<Scoreboard>().system(score)),
        fault_of_kind!(|parts| parts.cell().on(greet)),
    ];
    let expected = [
        "in the cell part, `touch` needs Body; add `.with::<Body>()`",
        "in the cell part, `alias` takes `Body` twice",
        "in the base part, `drift` takes a Pose or a Query, which only a cell part has",
        "in the base part, `Body.team` is for a team, which only a cell part has",
        "in the cell part, `Poke` is twice among its handled calls",
        "`Poke` is twice among its exposed calls",
        "in the cell part, a system returns Scoreboard, which no entity lacks; make it `.optional()`",
        "in the cell part, `Login` is handled, which only the other part gets",
    ];
    assert_eq!(faults, expected);
}

#[test]
fn orders_of_systems_must_agree() {
    kinds! { Drifter: |parts| parts.cell().system(drift).system(score); }
    let with = |order: &[fn() -> cellmesh::System]| fault(Game::new::<Drifter>("g").order(order));
    assert_eq!(
        with(&[score, drift]),
        "the orders given for the systems `drift`, `score` contradict each other"
    );
    assert_eq!(
        with(&[alias]),
        "the system `alias` is given an order, but no kind has it"
    );
}

#[test]
fn a_mistake_in_a_space_is_named() {
    let with = |space| {
        fault(
            Game::new::<Player>("g")
                .space(Space::new::<Room>("a"))
                .template(space),
        )
    };
    let space = Space::new::<Room>;
    assert_eq!(with(space("a")), "`a` is twice among its spaces");
    assert_eq!(
        with(space("b").tick_hz(0)),
        "in the space `b`, the tick rate 0 is not between 1 and 240"
    );
    assert_eq!(
        with(space("b").hysteresis(-1.0)),
        "in the space `b`, the hysteresis -1 is not between 0 and 1"
    );
    let not_a_number = "in the space `b`, the view radius and the precision must be above zero";
    assert_eq!(with(space("b").precision(f32::NAN)), not_a_number);
}

//! Games that are not valid.

use cellmesh::{Game, Kind, Parts, Space, handler, hooks::Ready, system};

use crate::game::{Body, Player, Room};

fn fault(game: Game) -> String {
    cellmesh::__private::link(game).err().unwrap().replace("the game `g` is not valid: ", "")
}

macro_rules! fault_of_kind {
    (|$parts:ident| $define:expr) => {{
        struct Odd;
        impl Kind for Odd {
            const NAME: &str = "Odd";
            fn define($parts: &mut Parts) {
                $define;
            }
        }
        fault(Game::new::<Odd>("g"))
    }};
}

#[handler]
fn touch(_: Ready, _body: &mut Body) {}

#[system]
fn alias(_first: &mut Body, _second: &Body) {}

#[test]
fn a_mistake_in_a_kind_is_named() {
    assert_eq!(
        fault_of_kind!(|parts| parts.cell().on(touch)),
        "in the kind Odd, in the cell part, `touch` needs Body; add `.with::<Body>()`"
    );
    assert_eq!(
        fault_of_kind!(|parts| parts.cell().with::<Body>().system(alias)),
        "in the kind Odd, in the cell part, `Body` is twice among its parameters of `alias`"
    );
    assert_eq!(
        fault_of_kind!(|parts| parts.base().system(alias)),
        "in the kind Odd, the system `alias` is on the base part, which has no tick; use a timer"
    );
}

#[test]
fn a_mistake_in_a_space_is_named() {
    let with = |space| Game::new::<Player>("g").space(Space::new::<Room>("a")).space(space);
    assert_eq!(fault(with(Space::new::<Room>("a"))), "`a` is twice among its spaces");
    assert_eq!(
        fault(with(Space::new::<Room>("b").tick_hz(0))),
        "in the space `b`, the tick rate 0 is not between 1 and 240"
    );
    assert_eq!(
        fault(with(Space::new::<Room>("b").precision(f32::NAN))),
        "in the space `b`, the view radius and the precision must be above zero"
    );
}

//! Free play: arenas of up to eight, in which everyone fights everyone, and computers make up the
//! numbers.

use cellmesh::prelude::*;

use crate::{
    computer::{Computer, Dismiss, Mind},
    fighter::Fighter,
    stage::{self, Respawn},
};

pub(crate) const TEMPLATE: &str = "free play";
const SEATS: usize = 8;
/// Computers join until an arena has this many fighters.
const FIGHTERS_MIN: usize = 5;
const COMPUTER_NAMES: [&str; FIGHTERS_MIN - 1] = ["Bolt", "Cog", "Rivet", "Spark"];
const ROLL_CALL_PERIOD: Duration = Duration::from_secs(1);
/// A seat is kept this long for a player who is not there.
const SEAT_KEPT_FOR: Duration = Duration::from_secs(3);

/// The service that sends each player to an arena with a free seat.
///
/// It goes by what the arenas report each second, so no crash leaves a seat taken for long.
pub(crate) struct Usher;

impl Kind for Usher {
    const NAME: &str = "Usher";

    fn define(parts: &mut Parts) {
        let base = parts.service().base().with::<Seating>();
        base.on(find_seat).on(note_attendance);
    }
}

#[derive(Component, Default)]
struct Seating {
    /// For each arena, its players, and until when each has its seat.
    arenas: Map<SpaceId, Map<EntityId, Duration>>,
}

#[derive(Call)]
#[call(reply = SpaceId)]
pub(crate) struct FindSeat;

#[derive(Call)]
struct Attendance {
    arena: SpaceId,
    players: Vec<EntityId>,
}

/// An arena whose seats have all lapsed is forgotten, and closes by itself.
#[handler]
fn find_seat(_: FindSeat, ctx: &mut Ctx, seating: &mut Seating) -> SpaceId {
    let player = ctx.caller().mailbox().unwrap_or_default().entity();
    let now = ctx.now();
    let count_taken =
        |seats: &Map<EntityId, Duration>| seats.values().filter(|until| **until > now).count();
    let arenas = &mut seating.arenas;
    arenas.retain(|_, seats| count_taken(seats) > 0);

    let own = arenas.iter().find(|(_, seats)| seats.contains_key(&player));
    let found = own.or_else(|| arenas.iter().find(|(_, seats)| count_taken(seats) < SEATS));
    let arena = match found {
        Some((arena, _)) => *arena,
        None => ctx.open_space(TEMPLATE).id(),
    };
    arenas
        .get_or_default(arena)
        .insert(player, now + SEAT_KEPT_FOR);
    arena
}

#[handler]
fn note_attendance(Attendance { arena, players }: Attendance, ctx: &Ctx, seating: &mut Seating) {
    let seats = seating.arenas.get_or_default(arena);
    seats.retain(|_, until| *until > ctx.now());
    for player in players {
        seats.insert(player, ctx.now() + SEAT_KEPT_FOR);
    }
}

/// The own entity of an arena for free play.
pub(crate) struct FreePlay;

impl Kind for FreePlay {
    const NAME: &str = "FreePlay";

    fn define(parts: &mut Parts) {
        let cell = parts.uses::<Computer>().add(stage::module).cell();
        cell.on(open).on(admit).on(call_roll);
    }
}

#[derive(Call)]
struct RollCall;

#[handler]
fn open(_: Ready, ctx: &mut Ctx) {
    ctx.every(ROLL_CALL_PERIOD, RollCall);
}

#[handler]
fn admit(EnteredSpace { entity, .. }: EnteredSpace, ctx: &mut Ctx, fighters: Query<Fighter>) {
    if fighters.get(entity).is_some() {
        let respawn = Respawn {
            fighter: entity,
            team: None,
        };
        ctx.send(ctx.mailbox(), respawn);
    }
}

/// Reports who is here, and adds or dismisses computers.
#[handler]
fn call_roll(_: RollCall, ctx: &mut Ctx, fighters: Query<(Fighter, Option<Mind>)>) {
    let mut players = Vec::new();
    let mut computers = Vec::new();
    for other in fighters.iter() {
        match *other {
            (fighter, Some(_)) => computers.push((other.id(), fighter.name.as_str())),
            (_, None) => players.push(other.id()),
        }
    }

    let computers_wanted = match players.len() {
        0 => 0,
        count => FIGHTERS_MIN.saturating_sub(count),
    };
    let names_wanted = &COMPUTER_NAMES[..computers_wanted];
    for (computer, name) in &computers {
        if !names_wanted.contains(name) {
            ctx.send(computer.cell(), Dismiss);
        }
    }
    for name in names_wanted {
        if computers.iter().all(|(_, present)| present != name) {
            ctx.spawn::<Computer>(Vec3::default()).with(Fighter {
                name: (*name).to_owned(),
                ..Fighter::default()
            });
        }
    }

    if !players.is_empty() {
        let arena = ctx.space();
        ctx.send(
            EntityId::service::<Usher>().base(),
            Attendance { arena, players },
        );
    }
}

//! A match: its sides, their supplies and cores, and its end.
//!
//! The battlefield is the space's own entity. A match goes through three states:
//!
//! | State    | Begins when                      | Then                                          |
//! |----------|----------------------------------|-----------------------------------------------|
//! | Running  | The space opens                  | Seats spend supply on units                   |
//! | Decided  | A core falls, or a side gives up | `winner` is set, and never changes            |
//! | Finished | `EPILOGUE` has passed            | The lobby stores results and closes the space |

use cellmesh::prelude::*;
use cellmesh_lobby::{self as lobby, Roster, Seat};

use crate::{
    RECONNECT_SECONDS, blocker,
    body::{self, Body},
    commander::{Commander, Enlist, Resupply},
    computer, field, fog, surrender,
    tables::Stats,
    unit::{self, Troop, Unit},
};

const SUPPLY_AT_START: u32 = 20;
const SUPPLY_MAX: u32 = 40;
pub(crate) const UNITS_MAX: usize = 20;
const CORE_HP: u32 = 1200;
const CORE_RADIUS: f32 = 1.4;
/// How long players can still see the field after the match is decided.
const EPILOGUE: Duration = Duration::from_secs(3);

pub(crate) struct Battlefield;

impl Kind for Battlefield {
    const NAME: &str = "Battlefield";

    fn define(parts: &mut Parts) {
        parts
            .uses::<Unit>()
            .uses::<Core>()
            .add(lobby::battlefield)
            .add(computer::module)
            .add(surrender::module)
            .add(blocker::module);
        let cell = parts.cell().with::<Battle>().with::<Depot>();
        cell.on(set_up)
            .on(enlist)
            .on(supply)
            .on(muster)
            .on(lose_core)
            .on(wind_up);
    }
}

pub(crate) struct Core;

impl Kind for Core {
    const NAME: &str = "Core";

    fn define(parts: &mut Parts) {
        parts.add(body::module).cell().on(shatter);
    }
}

#[derive(Component, Default)]
pub(crate) struct Battle {
    #[sync(all_clients)]
    rows: Vec<String>,
    #[sync(all_clients)]
    classes: Vec<Stats>,
    /// The side, 0 or 1, of each seat.
    #[sync(all_clients)]
    pub(crate) sides: Vec<u8>,
    #[sync(all_clients)]
    pub(crate) seconds: u32,
    #[sync(all_clients)]
    pub(crate) winner: Option<u8>,
    /// The seats that vote to surrender.
    #[sync(all_clients)]
    pub(crate) votes: Vec<u8>,
    /// How long a dropped player has to come back.
    #[sync(all_clients)]
    reconnect_seconds: u32,
}

/// Each seat's supply. The battlefield keeps it, because computers have no entity of their own.
#[derive(Component, Default)]
pub(crate) struct Depot {
    pub(crate) supplies: Vec<u32>,
}

#[derive(Refusal)]
pub(crate) enum BattleError {
    #[refusal("You have no seat in this match.")]
    NoSeat,
    #[refusal("There is no such class of unit.")]
    NoSuchClass,
    #[refusal("That takes {cost} supply.")]
    NoSupply { cost: u32 },
    #[refusal("You have {UNITS_MAX} units already.")]
    TooManyUnits,
    #[refusal("There is no room there.")]
    NoRoom,
    #[refusal("The match is over.")]
    MatchOver,
}

/// Sent by a commander to the battlefield, to recruit a unit.
#[derive(Call)]
#[call(reply = EntityId)]
pub(crate) struct Muster {
    pub(crate) class: String,
}

#[derive(Call)]
struct Supply;

#[derive(Call)]
struct CoreLost {
    side: u8,
}

#[derive(Call)]
struct WindUp;

impl Battle {
    pub(crate) fn decide(&mut self, ctx: &mut Ctx, loser: u8) {
        if self.winner.is_none() {
            self.winner = Some(1 - loser);
            ctx.after(EPILOGUE, WindUp);
        }
    }

    /// The seats on a side.
    pub(crate) fn allies(&self, side: u8) -> impl Iterator<Item = usize> {
        (0..self.sides.len()).filter(move |seat| self.sides[*seat] == side)
    }
}

impl Depot {
    /// Spends a seat's supply on a new unit. Players and computers both recruit through this.
    pub(crate) fn recruit(
        &mut self,
        ctx: &mut Ctx,
        battle: &Battle,
        bodies: Query<Body>,
        troops: Query<Troop>,
        (seat, class): (usize, &Stats),
    ) -> Result<EntityId, BattleError> {
        let cost = class.cost;
        let side = battle.sides[seat];
        let left = self.supplies[seat]
            .checked_sub(cost)
            .ok_or(BattleError::NoSupply { cost })?;
        if battle.winner.is_some() {
            return Err(BattleError::MatchOver);
        } else if troops
            .iter()
            .filter(|troop| usize::from(*troop.seat) == seat)
            .count()
            >= UNITS_MAX
        {
            return Err(BattleError::TooManyUnits);
        }

        // Spawn in front of the core. Allies each get one flank.
        let flank = battle
            .allies(side)
            .map(|ally| (seat as f32 - ally as f32).clamp(-1.0, 1.0) * 3.0)
            .sum();
        let camp = field::CORES[usize::from(side)]
            + Vec3::new(if side == 0 { 4.0 } else { -4.0 }, 0.0, flank);
        let unit =
            unit::spawn(ctx, bodies, class, (seat as u8, side), camp).ok_or(BattleError::NoRoom)?;
        self.supplies[seat] = left;
        Ok(unit)
    }
}

pub(crate) fn seat_of_caller(ctx: &Ctx, roster: &Roster) -> Result<usize, BattleError> {
    ctx.caller()
        .mailbox()
        .and_then(|caller| roster.seat_of(caller.entity()))
        .ok_or(BattleError::NoSeat)
}

#[handler]
fn set_up(_: Ready, ctx: &mut Ctx, roster: &Roster, battle: &mut Battle, depot: &mut Depot) {
    let seats = roster.seats.len();
    let side_of = |seat: &Seat| seat.team.unwrap_or_default() as u8;
    let sides = roster.seats.iter().map(side_of).collect();
    let classes = ctx.table::<Stats>().rows().to_vec();
    *battle = Battle {
        rows: field::rows(),
        classes,
        sides,
        seconds: 0,
        winner: None,
        votes: Vec::new(),
        reconnect_seconds: RECONNECT_SECONDS,
    };
    *depot = Depot {
        supplies: (0..seats)
            .map(|seat| SUPPLY_AT_START * income(battle, seat))
            .collect(),
    };

    for (side, position) in (0..).zip(field::CORES) {
        let body = Body {
            side: Some(side),
            radius: CORE_RADIUS,
            hp: CORE_HP,
            hp_max: CORE_HP,
            sight: fog::SIGHT,
            is_hidden: false,
        };
        ctx.spawn::<Core>(position).with(body);
    }

    ctx.every(Duration::from_secs(1), Supply);
}

/// A seat's supply for each second. A player who is alone gets as much as all foes together.
fn income(battle: &Battle, seat: usize) -> u32 {
    let side = battle.sides[seat];
    (battle.allies(1 - side).count() / battle.allies(side).count()).max(1) as u32
}

/// Tells a player who enters the space its side, its seat and its supply.
#[handler]
fn enlist(entered: EnteredSpace, ctx: &mut Ctx, roster: &Roster, battle: &Battle, depot: &Depot) {
    if let Some(seat) = roster.seat_of(entered.entity) {
        ctx.send(
            entered.entity.cell(),
            Enlist {
                side: battle.sides[seat],
                seat: Some(seat as u8),
                unit: None,
            },
        );
        ctx.send(
            entered.entity.cell(),
            Resupply {
                supply: depot.supplies[seat],
            },
        );
    }
}

#[handler]
fn supply(
    _: Supply,
    ctx: &mut Ctx,
    roster: &Roster,
    battle: &mut Battle,
    depot: &mut Depot,
    present: Query<Commander>,
) {
    battle.seconds += u32::from(battle.winner.is_none());

    for (seat, supply) in depot.supplies.iter_mut().enumerate() {
        *supply = SUPPLY_MAX.min(*supply + income(battle, seat));
        if let Some(player) = roster.seats[seat]
            .player
            .and_then(|player| present.get(player))
        {
            ctx.send(player.id().cell(), Resupply { supply: *supply });
        }
    }
}

#[handler]
fn muster(
    Muster { class }: Muster,
    ctx: &mut Ctx,
    roster: &Roster,
    battle: &Battle,
    depot: &mut Depot,
    troops: Query<Troop>,
    bodies: Query<Body>,
) -> Result<EntityId, BattleError> {
    let seat = seat_of_caller(ctx, roster)?;
    let class = ctx
        .table::<Stats>()
        .get(&class)
        .ok_or(BattleError::NoSuchClass)?;
    let unit = depot.recruit(ctx, battle, bodies, troops, (seat, class))?;
    ctx.send(
        ctx.caller().mailbox().unwrap_or_default(),
        Resupply {
            supply: depot.supplies[seat],
        },
    );
    Ok(unit)
}

/// Reports a lost core. Checks the health, because a core is also destroyed when its space closes.
#[handler]
fn shatter(_: Destroyed, ctx: &mut Ctx, body: &Body) {
    if body.hp == 0
        && let Some(side) = body.side
    {
        ctx.send(ctx.space().cell(), CoreLost { side });
    }
}

#[handler]
fn lose_core(lost: CoreLost, ctx: &mut Ctx, battle: &mut Battle) {
    battle.decide(ctx, lost.side);
}

/// A player who has left loses, whatever its side has done since.
#[handler]
fn wind_up(_: WindUp, ctx: &mut Ctx, roster: &mut Roster, battle: &Battle) {
    let winning_seats = battle
        .winner
        .into_iter()
        .flat_map(|side| battle.allies(side));
    let winners = Vec::from_iter(winning_seats.filter(|seat| !roster.seats[*seat].has_left));
    roster.finish(ctx, winners);
}

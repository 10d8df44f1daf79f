//! The hub: one service entity that holds every room. It handles one request at a time, so no seat
//! is given twice, and no player joins a room that is closing.
//!
//! A room's life:
//!
//! | State | Begins when | Ends when |
//! |---|---|---|
//! | Party | A player forms it | Its host asks for a quick match, or joins the ranked queue |
//! | Waiting | A player creates it, or no quick room has space | Its match starts |
//! | Queued | A player or a party joins [the ranked queue](crate::queue) | It is merged into a match's room, or one of its players leaves the queue |
//! | Playing | Its host starts it, a quick room is full, or the queue has made it | The battlefield reports a result |
//!
//! A room that is not playing also ends when its last player leaves.
//!
//! Invariants:
//!
//! - A player is in at most one room, and `by_player` says which.
//! - A room is playing exactly when its `battlefield` is set. It then admits nobody.
//! - The start of a match is committed before players are told, and results travel by durable
//!   calls, so a crash neither repeats a match nor loses its result.
//! - Everything else may be lost in a crash. The hub therefore resends its state every
//!   `REPEAT_PERIOD`, and players and pages take that as the truth.

use cellmesh::prelude::*;

use crate::{
    REPEAT_PERIOD, Rules,
    list::{self, Page, Published},
    messages::{Intent, LobbyRequest, MatchFinished, SeatLeft, Seated, Settle},
    rating,
    room::{Entry, LobbyError, Member, Room},
    rooms::Rooms,
    roster::{LastMatch, Roster, Seat},
};

const MATCHING_PERIOD: Duration = Duration::from_millis(100);

pub(crate) struct Hub;

impl Kind for Hub {
    const NAME: &str = "LobbyHub";

    fn define(parts: &mut Parts) {
        let base = parts
            .service()
            .uses::<Page>()
            .base()
            .with::<Rooms>()
            .with::<Published>()
            .with::<Matching>();
        base.on(open)
            .on(serve)
            .on(match_queued)
            .on(announce)
            .on(finish)
            .on(repeat);
    }
}

/// Tells a room's members of their battlefield, once the start of the match is committed.
#[derive(Call)]
struct Announce {
    room: u64,
}

#[derive(Call)]
struct Repeat;

#[derive(Component, Default)]
struct Matching {
    /// Runs only while someone is in the ranked queue.
    timer: Option<TimerId>,
}

#[derive(Call)]
struct MatchQueued;

#[handler]
fn open(_: Ready, ctx: &mut Ctx) {
    ctx.after_then_every(Duration::ZERO, REPEAT_PERIOD, Repeat);
}

#[handler]
fn serve(
    request: LobbyRequest,
    ctx: &mut Ctx,
    rooms: &mut Rooms,
    published: &mut Published,
    matching: &mut Matching,
    #[resource] rules: &Rules,
) -> Result<(), LobbyError> {
    let LobbyRequest {
        nickname,
        intent,
        ratings,
        is_logout,
    } = request;
    let player = ctx.caller().mailbox().unwrap_or_default().entity();
    let room = rooms.room_of(player).ok().cloned();
    let battlefield = room.as_ref().and_then(|room| room.battlefield);
    let was_playing = battlefield.is_some();
    let was_listed = room
        .as_ref()
        .is_some_and(|room| room.entry == Entry::Listed);
    let forfeits = is_logout
        && room
            .as_ref()
            .is_some_and(|room| rules.is_forfeited_by_logout(room));

    // Room ids continue from the current time, so that no id is reused after a rollback.
    let first_free_id = ctx.now().as_millis() as u64;
    let member = Member {
        player: Some(player),
        nickname,
        ratings,
        ..Member::default()
    };
    let id = match intent {
        Intent::Greet => {
            ctx.send(player.base(), Seated { room });
            return Ok(());
        }
        Intent::Depart if room.is_none() || was_playing && !forfeits => return Ok(()),
        Intent::Depart | Intent::Leave => {
            let id = rooms.unseat(player)?;
            // Mail would wake a player who has logged out.
            if matches!(intent, Intent::Leave) {
                ctx.send(player.base(), Seated { room: None });
            }
            if let Some(space) = battlefield {
                ctx.send_durably(space.cell(), SeatLeft { player });
            }
            id
        }
        Intent::Create { name, capacity } => {
            rooms.skip_ids_up_to(first_free_id);
            rooms.create(rules, member, name, capacity)?
        }
        Intent::FormParty => {
            rooms.skip_ids_up_to(first_free_id);
            rooms.form_party(ctx, rules, member)?
        }
        Intent::QuickMatch(capacity) => {
            rooms.skip_ids_up_to(first_free_id);
            rooms.quick_match(rules, member, capacity)?
        }
        Intent::Join(id) => {
            rooms.join(member, |room| room.id == id && room.entry == Entry::Listed)?
        }
        Intent::JoinParty(code) => rooms.join(member, |room| room.is_named(Entry::Party, &code))?,
        Intent::Ready(ready) => {
            let room = rooms.room_of_mut(player)?;
            room.check_waiting()?;
            if let Some(member) = room.member_mut(player) {
                member.ready = ready;
            }
            room.id
        }
        Intent::AddComputer => {
            let room = rooms.room_of_mut(player)?;
            room.check_host(player)?;
            room.add_computer(rules)?;
            room.id
        }
        Intent::RemoveComputer => {
            let room = rooms.room_of_mut(player)?;
            room.check_host(player)?;
            room.remove_computer()?;
            room.id
        }
        Intent::ChooseTeam(team) => {
            let room = rooms.room_of_mut(player)?;
            room.choose_own_team(rules, player, team)?;
            room.id
        }
        Intent::SetComputerTeam { computer, team } => {
            let room = rooms.room_of_mut(player)?;
            room.check_host(player)?;
            room.choose_computers_team(rules, computer, team)?;
            room.id
        }
        Intent::Start => {
            let room = rooms.room_of_mut(player)?;
            room.check_start(player, rules)?;
            start(ctx, rules, room);
            room.id
        }
        Intent::JoinQueue { mode, properties } => {
            rooms.skip_ids_up_to(first_free_id);
            let id = rooms.join_queue(ctx, rules, member, mode, &properties)?;
            matching
                .timer
                .get_or_insert_with(|| ctx.every(MATCHING_PERIOD, MatchQueued));
            id
        }
        Intent::LeaveQueue => {
            let id = rooms.leave_queue(player)?;
            if rooms.room_of(player).is_err() {
                ctx.send(player.base(), Seated { room: None });
            }
            id
        }
    };

    let mut is_listed = false;
    if let Some(room) = rooms.get_mut(id) {
        room.assign_teams(rules);
        is_listed = room.entry == Entry::Listed;
        let is_full = room.check_seats(1) == Err(LobbyError::RoomFull);
        let has_just_started = room.battlefield.is_some() && !was_playing;
        if room.entry == Entry::Quick && is_full {
            start(ctx, rules, room);
        } else if !has_just_started {
            tell_members(ctx, room);
        }
    }
    // A refresh goes through all rooms, and the ranked queue can have many.
    if was_listed || is_listed {
        published.refresh(ctx, rooms);
    }
    Ok(())
}

#[handler]
fn match_queued(
    _: MatchQueued,
    ctx: &mut Ctx,
    rooms: &mut Rooms,
    matching: &mut Matching,
    #[resource] rules: &Rules,
) {
    for id in rooms.match_queued(ctx, rules) {
        if let Some(room) = rooms.get_mut(id) {
            start(ctx, rules, room);
        }
    }
    if !rooms.has_queued()
        && let Some(timer) = matching.timer.take()
    {
        ctx.cancel(timer);
    }
}

/// Opens a room's battlefield. Members are told only after the commit, so a crash cannot start the
/// match twice.
fn start(ctx: &mut Ctx, rules: &Rules, room: &mut Room) {
    room.assign_teams(rules);
    let mut seats = Vec::new();
    for index in room.seating() {
        let member = room.members[index].clone();
        seats.push(Seat {
            player: member.player,
            rating: room
                .ranked
                .as_ref()
                .map(|ranked| member.rating(&ranked.mode)),
            team: member.team,
            nickname: member.nickname,
            has_left: false,
            dropped_at: None,
        });
    }

    let battlefield = ctx
        .open_space(&rules.template)
        .with(Roster::new(room.id, seats));
    room.battlefield = Some(battlefield.id());
    ctx.after_commit(Announce { room: room.id });
}

fn tell_members(ctx: &mut Ctx, room: &Room) {
    for player in room.players() {
        let room = Some(room.clone());
        ctx.send(player.base(), Seated { room });
    }
}

#[handler]
fn announce(call: Announce, ctx: &mut Ctx, rooms: &Rooms) {
    if let Some(room) = rooms.all().get(&call.room) {
        tell_members(ctx, room);
    }
}

/// Gives each player the result, and closes the room and its battlefield.
#[handler]
fn finish(finished: MatchFinished, ctx: &mut Ctx, rooms: &mut Rooms, published: &mut Published) {
    let Some(room) = rooms.all().get(&finished.room).cloned() else {
        return;
    };
    // Only the room's own battlefield may finish the match.
    if room.battlefield.map(SpaceId::cell) != ctx.caller().mailbox() {
        return;
    }

    let winners = finished
        .winners
        .iter()
        .filter_map(|seat| finished.seats.get(*seat as usize));
    let winning_team = winners.clone().next().and_then(|seat| seat.team);
    let names = Vec::from_iter(winners.map(|seat| seat.nickname.clone()));
    for (number, seat) in (0..).zip(&finished.seats) {
        let Some(player) = seat.player else { continue };
        let mut result = LastMatch {
            room: room.name.clone(),
            won: finished.winners.contains(&number),
            winners: names.clone(),
            rating_change: None,
        };
        if let Some(ranked) = &room.ranked {
            result.won = seat.team == winning_team && !seat.has_left;
            result.rating_change = Some(rating::change_for(
                &ranked.mode,
                seat,
                &finished.seats,
                winning_team,
            ));
        }
        ctx.send_durably(player.base(), Settle { result });
    }

    for player in room.players() {
        ctx.send(player.base(), Seated { room: None });
    }
    rooms.close(&room);
    if let Some(space) = room.battlefield {
        ctx.close_space(space);
    }
    if room.entry == Entry::Listed {
        published.refresh(ctx, rooms);
    }
}

/// Resends the list and the waiting rooms, to repair what a crash may have left out of step.
#[handler]
fn repeat(
    _: Repeat,
    ctx: &mut Ctx,
    rooms: &Rooms,
    published: &mut Published,
    #[resource] rules: &Rules,
) {
    published.make_pages(ctx, list::pages_for(rules.rooms_max as usize));
    published.repeat(ctx, rooms);
    for room in rooms.all().values() {
        // Those in the ranked queue are too many to tell at once, and each asks by itself.
        if room.battlefield.is_none() && !room.is_queued() {
            tell_members(ctx, room);
        }
    }
}

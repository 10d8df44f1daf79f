//! The hub: one service entity that holds every room. It handles one request at a time, so no seat
//! is given twice, and no player joins a room that is closing.
//!
//! A room's life:
//!
//! | State   | Begins when                                     | Ends when                        |
//! |---------|-------------------------------------------------|----------------------------------|
//! | Party   | A player forms it                               | Its host asks for a quick match  |
//! | Waiting | A player creates it, or no quick room has space | Its match starts                 |
//! | Playing | Its host starts it, or a quick room is full     | The battlefield reports a result |
//!
//! A party or a waiting room also ends when its last player leaves.
//!
//! Invariants:
//!
//! - A player is in at most one room, and `by_player` says which.
//! - A room is playing exactly when its `battlefield` is set. It then admits nobody.
//! - The start of a match is committed before players are told, and results travel by durable
//!   calls, so a crash neither repeats a match nor loses its result.
//! - Everything else may be lost in a crash. The hub therefore resends its state every
//!   `REPEAT_PERIOD`, and players and pages take that as the truth.

use std::cmp::Reverse;

use cellmesh::prelude::*;

use crate::{
    Entry, LastMatch, LobbyError, Member, REPEAT_PERIOD, Room, Roster, Rules, Seat,
    battlefield::SeatLeft,
    list::{self, Page, Published},
    player::{Seated, Settle},
};

/// The characters of party codes, chosen so that no two look alike.
const CODE_LETTERS: &[u8] = b"ACDEFHJKMNPRTWXY3479";

pub(crate) struct Hub;

impl Kind for Hub {
    const NAME: &str = "LobbyHub";

    fn define(parts: &mut Parts) {
        let base = parts
            .service()
            .uses::<Page>()
            .base()
            .with::<Rooms>()
            .with::<Published>();
        base.on(open).on(serve).on(announce).on(finish).on(repeat);
    }
}

#[derive(Component, Default)]
pub(crate) struct Rooms {
    pub(crate) by_id: Map<u64, Room>,
    by_player: Map<EntityId, u64>,
    last_id: u64,
}

#[derive(Call)]
pub(crate) struct LobbyRequest {
    pub(crate) nickname: String,
    pub(crate) wish: Intent,
}

/// What a player asks of the hub.
#[derive(Data, Clone, Default)]
pub(crate) enum Intent {
    /// Asks the hub which room the player is in.
    #[default]
    Greet,
    /// The player has logged out or stayed disconnected. Leaves the room, unless its match has
    /// started.
    Depart,
    Create {
        name: String,
        capacity: u32,
    },
    Join(u64),
    FormParty,
    JoinParty(String),
    QuickMatch(u32),
    Leave,
    Ready(bool),
    AddComputer,
    RemoveComputer,
    Start,
}

#[derive(Call)]
pub(crate) struct MatchFinished {
    pub(crate) room: u64,
    pub(crate) seats: Vec<Seat>,
    pub(crate) winners: Vec<u32>,
}

/// Tells a room's members of their battlefield, once the start of the match is committed.
#[derive(Call)]
struct Announce {
    room: u64,
}

#[derive(Call)]
struct Repeat;

/// A method that carries out a request checks everything before it changes anything, and returns
/// the id of the room that it changed.
impl Rooms {
    fn grant(
        &mut self,
        ctx: &mut Ctx,
        rules: &Rules,
        member: Member,
        wish: Intent,
    ) -> Result<u64, LobbyError> {
        let player = member.player.unwrap_or_default();
        match wish {
            Intent::Create { name, capacity } => {
                if self
                    .by_id
                    .values()
                    .any(|room| room.is_named(Entry::Listed, &name))
                {
                    return Err(LobbyError::RoomNameTaken);
                }
                self.check_free(player)?;
                self.open(
                    rules,
                    Room {
                        name,
                        capacity,
                        ..Room::default()
                    },
                )
                .map(|room| self.seat(room, [member]))
            }
            Intent::FormParty => {
                self.check_free(player)?;
                let party = Room {
                    name: self.new_code(ctx),
                    entry: Entry::Party,
                    capacity: rules.seats_max,
                    ..Room::default()
                };
                self.open(rules, party)
                    .map(|room| self.seat(room, [member]))
            }
            Intent::Join(id) => {
                self.join(member, |room| room.id == id && room.entry == Entry::Listed)
            }
            Intent::JoinParty(code) => self.join(member, |room| room.is_named(Entry::Party, &code)),
            Intent::QuickMatch(capacity) => self.quick_match(rules, member, capacity),
            Intent::Leave | Intent::Depart => self.unseat(player),
            Intent::Greet => self.room_of(player).map(|room| room.id),
            Intent::Ready(ready) => self.change(player, |room| {
                room.check_waiting().map(|()| {
                    if let Some(it) = room.member_mut(player) {
                        it.ready = ready;
                    }
                })
            }),
            Intent::AddComputer => self.change(player, |room| {
                room.check_host(player)
                    .and_then(|()| room.add_computer(rules))
            }),
            Intent::RemoveComputer => self.change(player, |room| {
                room.check_host(player)
                    .and_then(|()| room.remove_computer())
            }),
            Intent::Start => self.change(player, |room| {
                room.check_start(player, rules)
                    .map(|()| start(ctx, rules, room))
            }),
        }
    }

    fn room_of(&self, player: EntityId) -> Result<&Room, LobbyError> {
        self.by_player
            .get(&player)
            .and_then(|id| self.by_id.get(id))
            .ok_or(LobbyError::InNoRoom)
    }

    fn change(
        &mut self,
        player: EntityId,
        edit: impl FnOnce(&mut Room) -> Result<(), LobbyError>,
    ) -> Result<u64, LobbyError> {
        let id = self.room_of(player)?.id;
        edit(self.by_id.get_or_default(id)).map(|()| id)
    }

    fn check_free(&self, player: EntityId) -> Result<(), LobbyError> {
        self.room_of(player)
            .map_or(Ok(()), |_| Err(LobbyError::InARoom))
    }

    fn new_code(&self, ctx: &mut Ctx) -> String {
        loop {
            let code = String::from_iter(
                [(); 6].map(|()| char::from(CODE_LETTERS[ctx.random_below(CODE_LETTERS.len())])),
            );
            if !self
                .by_id
                .values()
                .any(|room| room.is_named(Entry::Party, &code))
            {
                return code;
            }
        }
    }

    fn open(&mut self, rules: &Rules, room: Room) -> Result<u64, LobbyError> {
        if !(rules.seats_min..=rules.seats_max).contains(&room.capacity) {
            return Err(LobbyError::BadCapacity {
                least: rules.seats_min,
                most: rules.seats_max,
            });
        } else if self.by_id.len() >= rules.rooms_max as usize {
            return Err(LobbyError::TooManyRooms {
                most: rules.rooms_max,
            });
        }

        self.last_id += 1;
        self.by_id.insert(
            self.last_id,
            Room {
                id: self.last_id,
                ..room
            },
        );
        Ok(self.last_id)
    }

    fn seat(&mut self, id: u64, members: impl IntoIterator<Item = Member>) -> u64 {
        for member in members {
            member
                .player
                .map(|player| self.by_player.insert(player, id));
            self.by_id.get_or_default(id).members.push(member);
        }
        id
    }

    fn join(
        &mut self,
        member: Member,
        is_wanted: impl Fn(&Room) -> bool,
    ) -> Result<u64, LobbyError> {
        self.check_free(member.player.unwrap_or_default())?;
        let room = self
            .by_id
            .values()
            .find(|room| is_wanted(room))
            .ok_or(LobbyError::NoSuchRoom)?;
        room.check_seats(1)?;
        Ok(self.seat(room.id, [member]))
    }

    /// Seats a player, or the player's whole party, in a quick room. A party that cannot be seated
    /// together stays as it is.
    fn quick_match(
        &mut self,
        rules: &Rules,
        member: Member,
        capacity: u32,
    ) -> Result<u64, LobbyError> {
        let player = member.player.unwrap_or_default();
        let (party, members) = match self.room_of(player) {
            Ok(party) if party.entry == Entry::Party => (
                party.check_host(player).map(|()| Some(party.id))?,
                party.members.iter().cloned().collect(),
            ),
            Ok(_) => return Err(LobbyError::InARoom),
            Err(_) => (None, vec![member]),
        };

        let fits = |room: &&Room| {
            (room.entry, room.capacity) == (Entry::Quick, capacity)
                && room.check_seats(members.len()).is_ok()
        };
        let found = self.by_id.values().find(fits).map(|room| room.id);
        let id = match found {
            Some(id) => id,
            None if members.len() > capacity.max(1) as usize => return Err(LobbyError::RoomFull),
            None => self.open(
                rules,
                Room {
                    name: "Quick match".to_owned(),
                    entry: Entry::Quick,
                    capacity,
                    ..Room::default()
                },
            )?,
        };

        party.map(|party| self.by_id.remove(&party));
        Ok(self.seat(
            id,
            members.into_iter().map(|member| Member {
                ready: true,
                party,
                ..member
            }),
        ))
    }

    /// Removes a player, and the room too if no player is left. A playing room stays until its
    /// battlefield reports.
    fn unseat(&mut self, player: EntityId) -> Result<u64, LobbyError> {
        let id = self.by_player.remove(&player).ok_or(LobbyError::InNoRoom)?;
        let room = self.by_id.get_or_default(id);
        room.members.retain(|member| member.player != Some(player));
        if room.host().is_none() && room.battlefield.is_none() {
            self.by_id.remove(&id);
        }
        Ok(id)
    }
}

/// Opens a room's battlefield. Members are told only after the commit, so a crash cannot start the
/// match twice.
fn start(ctx: &mut Ctx, rules: &Rules, room: &mut Room) {
    let mut members = Vec::from_iter(room.members.iter().cloned());
    let size = |party: u64| {
        room.members
            .iter()
            .filter(|member| member.party == Some(party))
            .count()
    };
    // Seat each party together, larger parties first.
    members.sort_by_key(|member| {
        (
            Reverse(member.party.map_or(1, size)),
            member.party,
            member.player.is_none(),
        )
    });

    let seat = |Member {
                    player, nickname, ..
                }| Seat {
        player,
        nickname,
        has_left: false,
    };
    let seats = members.into_iter().map(seat).collect();
    room.battlefield = Some(
        ctx.open_space(&rules.template)
            .with(Roster::new(room.id, seats))
            .id(),
    );
    ctx.after_commit(Announce { room: room.id });
}

fn tell_members(ctx: &mut Ctx, room: &Room) {
    for player in room.players() {
        ctx.send(
            player.base(),
            Seated {
                room: Some(room.clone()),
            },
        );
    }
}

#[handler]
fn open(_: Ready, ctx: &mut Ctx) {
    ctx.after_then_every(Duration::ZERO, REPEAT_PERIOD, Repeat);
}

#[handler]
fn serve(
    LobbyRequest { nickname, wish }: LobbyRequest,
    ctx: &mut Ctx,
    rooms: &mut Rooms,
    published: &mut Published,
    #[resource] rules: &Rules,
) -> Result<(), LobbyError> {
    let player = ctx.caller().mailbox().unwrap_or_default().entity();
    let room = rooms.room_of(player).ok().cloned();
    let battlefield = room.as_ref().and_then(|room| room.battlefield);
    let was_playing = battlefield.is_some();

    match wish {
        Intent::Greet => {
            ctx.send(player.base(), Seated { room });
            return Ok(());
        }
        Intent::Depart if was_playing => return Ok(()),
        _ => {}
    }

    // Room ids continue from the current time, so that no id is reused after a rollback.
    rooms.last_id = rooms.last_id.max(ctx.now().as_millis() as u64);
    let leaves = matches!(wish, Intent::Leave);
    let id = rooms.grant(
        ctx,
        rules,
        Member {
            player: Some(player),
            nickname,
            ready: false,
            party: None,
        },
        wish,
    )?;

    if leaves {
        ctx.send(player.base(), Seated { room: None });
        if let Some(space) = battlefield {
            ctx.send_durably(space.cell(), SeatLeft { player });
        }
    }

    // A full quick room starts. The members of a room that has just started hear of it from
    // `announce`, after the commit.
    match rooms.by_id.get_mut(&id) {
        Some(room)
            if room.entry == Entry::Quick && room.check_seats(1) == Err(LobbyError::RoomFull) =>
        {
            start(ctx, rules, room)
        }
        Some(room) if room.battlefield.is_none() || was_playing => tell_members(ctx, room),
        _ => {}
    }
    published.refresh(ctx, rooms);
    Ok(())
}

#[handler]
fn announce(call: Announce, ctx: &mut Ctx, rooms: &Rooms) {
    if let Some(room) = rooms.by_id.get(&call.room) {
        tell_members(ctx, room);
    }
}

/// Gives each player the result, and closes the room and its battlefield.
#[handler]
fn finish(
    MatchFinished {
        room,
        seats,
        winners,
    }: MatchFinished,
    ctx: &mut Ctx,
    rooms: &mut Rooms,
    published: &mut Published,
) {
    // Only the room's own battlefield may finish the match.
    let is_its = |room: &&Room| room.battlefield.map(SpaceId::cell) == ctx.caller().mailbox();
    let Some(room) = rooms.by_id.get(&room).filter(is_its).cloned() else {
        return;
    };

    let names = Vec::from_iter(
        winners
            .iter()
            .filter_map(|seat| Some(seats.get(*seat as usize)?.nickname.clone())),
    );
    for (seat, player) in (0..)
        .zip(&seats)
        .filter_map(|(number, seat)| Some((number, seat.player?)))
    {
        let result = LastMatch {
            room: room.name.clone(),
            won: winners.contains(&seat),
            winners: names.clone(),
        };
        ctx.send_durably(player.base(), Settle { result });
    }

    for player in room.players() {
        rooms.by_player.remove(&player);
        ctx.send(player.base(), Seated { room: None });
    }
    rooms.by_id.remove(&room.id);
    if let Some(space) = room.battlefield {
        ctx.close_space(space);
    }
    published.refresh(ctx, rooms);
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
    for room in rooms
        .by_id
        .values()
        .filter(|room| room.battlefield.is_none())
    {
        tell_members(ctx, room);
    }
}

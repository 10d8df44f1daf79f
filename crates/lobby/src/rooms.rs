//! All rooms, and who is in which.
//!
//! A method checks everything before it changes anything, and returns the id of the room that it
//! changed.

use cellmesh::prelude::*;

use crate::{
    Rules,
    queue::{Queue, Teams, Ticket},
    room::{Entry, LobbyError, Member, Ranked, Room},
};

/// The characters of party codes, chosen so that no two look alike.
const CODE_LETTERS: &[u8] = b"ACDEFHJKMNPRTWXY3479";
const CODE_LENGTH: usize = 6;
/// The limit on ranked matches and players who wait for one alone, together.
const RANKED_ROOMS_MAX: u32 = 20_000;

#[derive(Component, Default)]
pub(crate) struct Rooms {
    by_id: Map<u64, Room>,
    by_player: Map<EntityId, u64>,
    last_id: u64,
    /// Has a ticket for each room that [is queued](Room::is_queued).
    queue: Queue,
    /// How many of the rooms have [`Entry::Ranked`].
    ranked_count: u32,
}

impl Rooms {
    pub(crate) fn all(&self) -> &Map<u64, Room> {
        &self.by_id
    }

    pub(crate) fn get_mut(&mut self, id: u64) -> Option<&mut Room> {
        self.by_id.get_mut(&id)
    }

    pub(crate) fn room_of(&self, player: EntityId) -> Result<&Room, LobbyError> {
        let room = self
            .by_player
            .get(&player)
            .and_then(|id| self.by_id.get(id));
        room.ok_or(LobbyError::InNoRoom)
    }

    pub(crate) fn room_of_mut(&mut self, player: EntityId) -> Result<&mut Room, LobbyError> {
        let id = self.room_of(player)?.id;
        self.get_mut(id).ok_or(LobbyError::InNoRoom)
    }

    /// Makes later rooms' ids higher than `id`.
    pub(crate) fn skip_ids_up_to(&mut self, id: u64) {
        self.last_id = self.last_id.max(id);
    }

    pub(crate) fn create(
        &mut self,
        rules: &Rules,
        host: Member,
        name: String,
        capacity: u32,
    ) -> Result<u64, LobbyError> {
        if self.has_named(Entry::Listed, &name) {
            return Err(LobbyError::RoomNameTaken);
        }
        self.check_free(&host)?;
        let id = self.open(
            rules,
            Room {
                name,
                capacity,
                ..Room::default()
            },
        )?;
        self.seat(id, host);
        Ok(id)
    }

    pub(crate) fn form_party(
        &mut self,
        ctx: &mut Ctx,
        rules: &Rules,
        host: Member,
    ) -> Result<u64, LobbyError> {
        self.check_free(&host)?;
        let party = Room {
            name: self.new_code(ctx),
            entry: Entry::Party,
            capacity: rules.seats_max,
            ..Room::default()
        };
        let id = self.open(rules, party)?;
        self.seat(id, host);
        Ok(id)
    }

    pub(crate) fn join(
        &mut self,
        member: Member,
        is_wanted: impl Fn(&Room) -> bool,
    ) -> Result<u64, LobbyError> {
        self.check_free(&member)?;
        let Some(room) = self.by_id.values().find(|room| is_wanted(room)) else {
            return Err(LobbyError::NoSuchRoom);
        };
        room.check_seats(1)?;
        let id = room.id;
        self.seat(id, member);
        Ok(id)
    }

    /// Seats a player, or the player's whole party, in a quick room. A party that cannot be seated
    /// together stays as it is.
    pub(crate) fn quick_match(
        &mut self,
        rules: &Rules,
        member: Member,
        capacity: u32,
    ) -> Result<u64, LobbyError> {
        let player = member.player.unwrap_or_default();
        let mut party = None;
        let mut members = vec![member];
        if let Ok(room) = self.room_of(player) {
            if room.entry != Entry::Party {
                return Err(LobbyError::InARoom);
            }
            room.check_host(player)?;
            party = Some(room.id);
            members = room.members.iter().cloned().collect();
        }

        let fits = |room: &&Room| {
            room.entry == Entry::Quick
                && room.capacity == capacity
                && room.check_seats(members.len()).is_ok()
        };
        let found = self.by_id.values().find(fits).map(|room| room.id);
        let id = match found {
            Some(id) => id,
            None if members.len() > capacity.max(1) as usize => return Err(LobbyError::RoomFull),
            None => {
                let room = Room {
                    name: "Quick match".to_owned(),
                    entry: Entry::Quick,
                    capacity,
                    ..Room::default()
                };
                self.open(rules, room)?
            }
        };

        if let Some(party) = party {
            self.remove(party);
        }
        for member in members {
            self.seat(
                id,
                Member {
                    ready: true,
                    party,
                    ..member
                },
            );
        }
        Ok(id)
    }

    /// Removes a player, and the room too if no player is left. A playing room stays until its
    /// battlefield reports. The rest of a party leave the ranked queue.
    pub(crate) fn unseat(&mut self, player: EntityId) -> Result<u64, LobbyError> {
        let id = self.by_player.remove(&player).ok_or(LobbyError::InNoRoom)?;
        let room = self.by_id.get_or_default(id);
        room.members.retain(|member| member.player != Some(player));
        if room.host().is_none() && room.battlefield.is_none() {
            self.remove(id);
        } else if room.is_queued() {
            room.ranked = None;
            self.queue.remove(id);
        }
        Ok(id)
    }

    /// Removes a room with all its players.
    pub(crate) fn close(&mut self, room: &Room) {
        for player in room.players() {
            self.by_player.remove(&player);
        }
        self.remove(room.id);
    }

    fn check_free(&self, member: &Member) -> Result<(), LobbyError> {
        if member
            .player
            .is_some_and(|player| self.room_of(player).is_ok())
        {
            return Err(LobbyError::InARoom);
        }
        Ok(())
    }

    fn has_named(&self, entry: Entry, name: &str) -> bool {
        self.by_id.values().any(|room| room.is_named(entry, name))
    }

    fn new_code(&self, ctx: &mut Ctx) -> String {
        loop {
            let mut code = String::new();
            for _ in 0..CODE_LENGTH {
                code.push(CODE_LETTERS[ctx.random_below(CODE_LETTERS.len())].into());
            }
            if !self.has_named(Entry::Party, &code) {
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
        }
        if self.by_id.len() >= rules.rooms_max as usize + self.ranked_count as usize {
            return Err(LobbyError::TooManyRooms {
                most: rules.rooms_max,
            });
        }
        Ok(self.insert(room))
    }

    fn insert(&mut self, room: Room) -> u64 {
        self.ranked_count += u32::from(room.entry == Entry::Ranked);
        self.last_id += 1;
        let id = self.last_id;
        self.by_id.insert(id, Room { id, ..room });
        id
    }

    /// Leaves `by_player` to the caller.
    fn remove(&mut self, id: u64) -> Option<Room> {
        let room = self.by_id.remove(&id)?;
        self.ranked_count -= u32::from(room.entry == Entry::Ranked);
        self.queue.remove(id);
        Some(room)
    }

    fn seat(&mut self, id: u64, member: Member) {
        if let Some(player) = member.player {
            self.by_player.insert(player, id);
        }
        self.by_id.get_or_default(id).members.push(member);
    }
}

/// Ranked matches.
impl Rooms {
    pub(crate) fn has_queued(&self) -> bool {
        !self.queue.is_empty()
    }

    /// Queues a player, or the whole party that the player hosts.
    pub(crate) fn join_queue(
        &mut self,
        ctx: &Ctx,
        rules: &Rules,
        member: Member,
        mode: String,
        properties: &Map<String, String>,
    ) -> Result<u64, LobbyError> {
        let player = member.player.unwrap_or_default();
        let known = rules.modes.iter().find(|known| known.name == mode);
        let team_size = known.ok_or(LobbyError::NoSuchMode)?.team_size;
        if self.ranked_count >= RANKED_ROOMS_MAX {
            return Err(LobbyError::QueueFull);
        }

        let id = if let Ok(party) = self.room_of(player) {
            party.check_host(player)?;
            let size = party.members.len();
            if party.entry != Entry::Party {
                return Err(LobbyError::InARoom);
            } else if size > team_size as usize || party.players().count() < size {
                return Err(LobbyError::PartyDoesNotFit { most: team_size });
            }
            party.id
        } else {
            let id = self.insert(Room {
                entry: Entry::Ranked,
                capacity: 1,
                ..Room::default()
            });
            self.seat(id, member);
            id
        };

        let room = self.by_id.get_or_default(id);
        let players = room.members.len() as u32;
        let total_skill: f64 = room
            .members
            .iter()
            .map(|member| member.rating(&mode).skill)
            .sum();
        let ticket = Ticket {
            // The quoting keeps different properties from ever giving the same text.
            pool: format!("{mode:?}{:?}", Vec::from_iter(properties)),
            mode: mode.clone(),
            skill: (total_skill / f64::from(players)).round() as i32,
            players,
            since: ctx.now(),
        };
        room.ranked = Some(Ranked {
            mode,
            since: ctx.utc(),
        });
        self.queue.add(id, ticket);
        Ok(id)
    }

    /// Takes a player's room out of the queue. A party stays together.
    pub(crate) fn leave_queue(&mut self, player: EntityId) -> Result<u64, LobbyError> {
        let room = self
            .room_of_mut(player)
            .map_err(|_| LobbyError::NotInTheQueue)?;
        if room.battlefield.is_some() {
            return Err(LobbyError::MatchStarted);
        } else if room.ranked.is_none() {
            return Err(LobbyError::NotInTheQueue);
        } else if room.entry == Entry::Ranked {
            return self.unseat(player);
        }
        room.ranked = None;
        let id = room.id;
        self.queue.remove(id);
        Ok(id)
    }

    /// Runs one round of the queue, and returns a room for each match that it has made. The caller
    /// must start those.
    pub(crate) fn match_queued(&mut self, ctx: &Ctx, rules: &Rules) -> Vec<u64> {
        let matches = self.queue.match_some(&rules.modes, ctx.now());
        matches
            .into_iter()
            .map(|teams| self.merge(teams, ctx.utc()))
            .collect()
    }

    fn merge(&mut self, teams: Teams, now: Time) -> u64 {
        let mut mode = String::new();
        let mut members = Vec::new();
        for (team, rooms) in (0..).zip(teams) {
            for id in rooms {
                let room = self.remove(id).expect("each ticket has its room");
                mode = room.ranked.unwrap_or_default().mode;
                members.extend(room.members.iter().map(|member| Member {
                    ready: true,
                    party: (room.entry == Entry::Party).then_some(id),
                    team: Some(team),
                    ..member.clone()
                }));
            }
        }

        let id = self.insert(Room {
            name: mode.clone(),
            entry: Entry::Ranked,
            capacity: members.len() as u32,
            ranked: Some(Ranked { mode, since: now }),
            ..Room::default()
        });
        for member in members {
            self.seat(id, member);
        }
        id
    }
}

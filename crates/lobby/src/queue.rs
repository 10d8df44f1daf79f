//! The ranked queue: who waits, and who should play whom.
//!
//! A *ticket* is a room that waits for a ranked match, with one player or a party in it. Tickets are
//! in the same *pool* if they have the same mode and properties.
//!
//! Each round gives a bounded number of tickets their turn, oldest first, so the hub is never busy
//! for long. A ticket takes the nearest in skill, within its window, that fill two teams.

use std::ops::Bound::{Excluded, Included, Unbounded};

use cellmesh::prelude::*;

use crate::Mode;

/// The limits of one round.
const TURNS_MAX: usize = 500;
const PLAYERS_MATCHED_MAX: u32 = 200;
/// How many tickets on each side of its own skill a ticket considers.
const NEIGHBOURS_MAX: usize = 16;

#[derive(Data, Clone, Default)]
pub(crate) struct Queue {
    /// By the room's id.
    tickets: Map<u64, Ticket>,
    /// The number of players in each ticket.
    by_skill: Map<Place, u32>,
    /// The room whose turn was the last.
    last_turn: u64,
}

#[derive(Data, Clone, Default)]
pub(crate) struct Ticket {
    pub(crate) mode: String,
    pub(crate) pool: String,
    /// The mean of its players.
    pub(crate) skill: i32,
    pub(crate) players: u32,
    pub(crate) since: Duration,
}

#[derive(Data, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    pool: String,
    skill: i32,
    room: u64,
}

impl Ticket {
    fn place(&self, room: u64) -> Place {
        Place {
            pool: self.pool.clone(),
            skill: self.skill,
            room,
        }
    }
}

/// The rooms whose players make up each of two teams.
pub(crate) type Teams = [Vec<u64>; 2];

/// A ticket, as far as forming teams needs it.
#[derive(Clone, Copy)]
struct Group {
    room: u64,
    skill: i32,
    players: u32,
}

impl Queue {
    pub(crate) fn is_empty(&self) -> bool {
        self.tickets.is_empty()
    }

    pub(crate) fn add(&mut self, room: u64, ticket: Ticket) {
        self.by_skill.insert(ticket.place(room), ticket.players);
        self.tickets.insert(room, ticket);
    }

    pub(crate) fn remove(&mut self, room: u64) {
        if let Some(ticket) = self.tickets.remove(&room) {
            self.by_skill.remove(&ticket.place(room));
        }
    }

    /// Runs one round, and takes the tickets that it has matched out of the queue.
    pub(crate) fn match_some(&mut self, modes: &[Mode], now: Duration) -> Vec<Teams> {
        let mut matches = Vec::new();
        let mut players_matched = 0;
        for _ in 0..TURNS_MAX {
            let Some((&room, ticket)) = self
                .tickets
                .range((Excluded(self.last_turn), Unbounded))
                .next()
            else {
                self.last_turn = 0;
                break;
            };
            self.last_turn = room;

            // A new version of the game may have dropped the mode.
            let Some(mode) = modes.iter().find(|mode| mode.name == ticket.mode) else {
                continue;
            };
            let Some(window) = mode.window_after(now.saturating_sub(ticket.since)) else {
                continue;
            };
            let Some(groups) = fill_teams(&self.around(room, ticket, window), mode.team_size)
            else {
                continue;
            };

            for group in &groups {
                self.remove(group.room);
            }
            matches.push(balance(&groups, mode.team_size));
            players_matched += 2 * mode.team_size;
            if players_matched >= PLAYERS_MATCHED_MAX {
                break;
            }
        }
        matches
    }

    /// A ticket, and then the others of its pool within a window, nearest in skill first.
    fn around(&self, room: u64, ticket: &Ticket, window: u32) -> Vec<Group> {
        let own = ticket.place(room);
        let is_near = |(place, _): &(&Place, &u32)| {
            place.pool == own.pool && place.skill.abs_diff(own.skill) <= window
        };
        let from_own = self.by_skill.range((Included(&own), Unbounded));
        let below = self.by_skill.range((Unbounded, Excluded(&own))).rev();
        let near = (from_own.take_while(is_near).take(1 + NEIGHBOURS_MAX))
            .chain(below.take_while(is_near).take(NEIGHBOURS_MAX));

        let mut groups = Vec::from_iter(near.map(|(place, players)| Group {
            room: place.room,
            skill: place.skill,
            players: *players,
        }));
        groups.sort_by_key(|group| group.skill.abs_diff(own.skill));
        groups
    }
}

/// The first of `candidates`, and the earliest others with which it fills two teams exactly.
///
/// This is a subset-sum search: for each pair of team sizes that the candidates so far can reach, it
/// keeps the first way found.
fn fill_teams(candidates: &[Group], team_size: u32) -> Option<Vec<Group>> {
    /// One way to seat some of the candidates, with a bit in `chosen` for each of those.
    #[derive(Clone, Copy)]
    struct Seating {
        seated: [u32; 2],
        chosen: u64,
    }

    let mut seatings = vec![Seating {
        seated: [candidates.first()?.players, 0],
        chosen: 1,
    }];
    for (index, group) in candidates.iter().enumerate().skip(1) {
        for earlier in 0..seatings.len() {
            for team in 0..2 {
                let mut next = seatings[earlier];
                next.seated[team] += group.players;
                next.chosen |= 1 << index;
                let is_new = seatings.iter().all(|known| known.seated != next.seated);
                if next.seated[team] <= team_size && is_new {
                    seatings.push(next);
                }
            }
        }
        if let Some(full) = seatings
            .iter()
            .find(|seating| seating.seated == [team_size; 2])
        {
            return Some(pick(candidates, full.chosen).collect());
        }
    }
    None
}

/// Of all ways to make two teams from whole groups, the one whose skills differ least.
fn balance(groups: &[Group], team_size: u32) -> Teams {
    let skill_of = |chosen: u64| -> i64 {
        pick(groups, chosen)
            .map(|group| i64::from(group.skill) * i64::from(group.players))
            .sum()
    };
    let is_a_team = |chosen: &u64| {
        pick(groups, *chosen)
            .map(|group| group.players)
            .sum::<u32>()
            == team_size
    };

    // The odd numbers are the choices that have the first group.
    let first_team = (1..1 << groups.len())
        .step_by(2)
        .filter(is_a_team)
        .min_by_key(|chosen| skill_of(*chosen).abs_diff(skill_of(!chosen)))
        .expect("the groups were chosen to fill two teams");
    [first_team, !first_team].map(|chosen| pick(groups, chosen).map(|group| group.room).collect())
}

fn pick(groups: &[Group], chosen: u64) -> impl Iterator<Item = Group> {
    let indexed = groups.iter().enumerate();
    indexed
        .filter(move |(index, _)| chosen >> index & 1 == 1)
        .map(|(_, group)| *group)
}

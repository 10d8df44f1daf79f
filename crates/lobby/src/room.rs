//! A room, and the rules that apply within one room.

use cellmesh::{Name, NameError, prelude::*};

use crate::{Rating, Rules, friends::FRIENDS_MAX, ranking::PROPERTIES_BYTES_MAX};

const NAME_CHARS_MAX: usize = 32;

/// A room, as the hub keeps it and each member sees it.
#[derive(Data, Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Room {
    /// The id that `JoinRoom` takes.
    pub id: u64,
    /// The room's name in the list, or a party's code.
    pub name: String,
    /// How players get in.
    pub entry: Entry,
    /// The number of seats.
    pub capacity: u32,
    /// In order of joining. The first member who is not a computer is the host.
    pub members: List<Member>,
    /// Set once the match has started.
    pub battlefield: Option<SpaceId>,
    /// Set while the room is in the ranked queue, and in a ranked match.
    pub ranked: Option<Ranked>,
    /// Whether a player has chosen a team. Until then, the teams follow the order of the seats.
    pub has_chosen_teams: bool,
}

/// The ranked match that a room waits for or plays.
#[derive(Data, Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Ranked {
    /// The mode's name.
    pub mode: String,
    /// When the room joined the queue, or when its match began.
    pub since: Time,
}

/// How players get into a room.
#[derive(Data, Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Entry {
    /// From the list. The host starts the match.
    #[default]
    Listed,
    /// By the party's code. The host takes the whole party to a quick match.
    Party,
    /// By asking for a quick match, which starts when the room is full.
    Quick,
    /// By the ranked queue. The room has one player who waits, or both teams of a match.
    Ranked,
}

/// A player or a computer in a room.
#[derive(Data, Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Member {
    /// `None` for a computer.
    pub player: Option<EntityId>,
    /// The name to show.
    pub nickname: String,
    /// Whether this member is ready for the match to start.
    pub ready: bool,
    /// The party that the member came with, if any.
    pub party: Option<u64>,
    /// 0 or 1 in a ranked match, or if the game's rules have teams.
    pub team: Option<u32>,
    /// The member's ratings by mode, as of joining the room.
    pub ratings: Map<String, Rating>,
}

/// Why the lobby refuses a call.
#[derive(Refusal, Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each says it in its reason")]
pub enum LobbyError {
    #[refusal("A name is one line of 1 to {NAME_CHARS_MAX} characters.")]
    BadName,
    #[refusal("Choose a nickname first.")]
    NoNickname,
    #[refusal("A room has that name already.")]
    RoomNameTaken,
    #[refusal("There are {most} rooms already, which is the limit.")]
    TooManyRooms { most: u32 },
    #[refusal("A room has {least} to {most} seats.")]
    BadCapacity { least: u32, most: u32 },
    #[refusal("There is no such room.")]
    NoSuchRoom,
    #[refusal("There is no such page.")]
    NoSuchPage,
    #[refusal("There are not enough free seats.")]
    RoomFull,
    #[refusal("The match has started.")]
    MatchStarted,
    #[refusal("Leave your room first.")]
    InARoom,
    #[refusal("You are in no room.")]
    InNoRoom,
    #[refusal("Only the host can do that.")]
    NotTheHost,
    #[refusal("{nickname} is not ready.")]
    NotReady { nickname: String },
    #[refusal("A match takes at least {least} players.")]
    TooFewPlayers { least: u32 },
    #[refusal("There is no computer player for that.")]
    NoComputer,
    #[refusal("{reason}")]
    MisleadingName { reason: String },
    #[refusal("There is no such ranked mode.")]
    NoSuchMode,
    #[refusal("A team has up to {most} players, and no computers.")]
    PartyDoesNotFit { most: u32 },
    #[refusal("That cannot be done while waiting for a ranked match.")]
    InTheQueue,
    #[refusal("You are not waiting for a ranked match.")]
    NotInTheQueue,
    #[refusal("The ranked queue is full. Try again later.")]
    QueueFull,
    #[refusal("The properties to match on have over {PROPERTIES_BYTES_MAX} bytes.")]
    PropertiesTooLong,
    #[refusal("You have {FRIENDS_MAX} friends already.")]
    TooManyFriends,
    #[refusal("Teams cannot be chosen here.")]
    NoChoiceOfTeam,
    #[refusal("The teams are 0 and 1.")]
    NoSuchTeam,
    #[refusal("Each team needs a player.")]
    EmptyTeam,
}

pub(crate) fn name(text: &str) -> Result<String, LobbyError> {
    Name::new(text)
        .map(String::from)
        .map_err(|error| match error {
            NameError::BadName => LobbyError::BadName,
            other => LobbyError::MisleadingName {
                reason: Refusal::from(other).reason().to_owned(),
            },
        })
}

impl Member {
    pub(crate) fn rating(&self, mode: &str) -> Rating {
        self.ratings.get(mode).copied().unwrap_or_default()
    }
}

impl Room {
    /// The player who starts the match.
    pub fn host(&self) -> Option<EntityId> {
        self.players().next()
    }

    pub(crate) fn players(&self) -> impl Iterator<Item = EntityId> {
        self.members.iter().filter_map(|member| member.player)
    }

    pub(crate) fn is_named(&self, entry: Entry, name: &str) -> bool {
        let key = |name: &str| Name::new(name).ok().map(|name| name.key());
        self.entry == entry && key(name).is_some_and(|wanted| key(&self.name) == Some(wanted))
    }

    pub(crate) fn check_waiting(&self) -> Result<(), LobbyError> {
        if self.battlefield.is_some() {
            return Err(LobbyError::MatchStarted);
        } else if self.ranked.is_some() {
            return Err(LobbyError::InTheQueue);
        }
        Ok(())
    }

    pub(crate) fn is_queued(&self) -> bool {
        self.ranked.is_some() && self.battlefield.is_none()
    }

    pub(crate) fn check_seats(&self, count: usize) -> Result<(), LobbyError> {
        self.check_waiting()?;
        if self.members.len() + count <= self.capacity as usize {
            Ok(())
        } else {
            Err(LobbyError::RoomFull)
        }
    }

    pub(crate) fn check_host(&self, player: EntityId) -> Result<(), LobbyError> {
        self.check_waiting()?;
        if self.host() == Some(player) {
            Ok(())
        } else {
            Err(LobbyError::NotTheHost)
        }
    }

    pub(crate) fn check_start(&self, player: EntityId, rules: &Rules) -> Result<(), LobbyError> {
        self.check_host(player)?;
        match self
            .members
            .iter()
            .find(|member| !member.ready && member.player != Some(player))
        {
            Some(member) => Err(LobbyError::NotReady {
                nickname: member.nickname.clone(),
            }),
            None if self.members.len() < rules.seats_min as usize => {
                Err(LobbyError::TooFewPlayers {
                    least: rules.seats_min,
                })
            }
            None => self.check_teams(rules),
        }
    }

    pub(crate) fn add_computer(&mut self, rules: &Rules) -> Result<(), LobbyError> {
        self.check_seats(1)?;
        let number = self.members.len() - self.players().count() + 1;
        let computer = Member {
            nickname: format!("Computer {number}"),
            ready: true,
            ..Member::default()
        };
        rules
            .has_computers
            .then(|| self.members.push(computer))
            .ok_or(LobbyError::NoComputer)
    }

    pub(crate) fn remove_computer(&mut self) -> Result<(), LobbyError> {
        let index = self
            .members
            .iter()
            .rposition(|member| member.player.is_none())
            .ok_or(LobbyError::NoComputer)?;
        self.members.remove(index);
        Ok(())
    }

    pub(crate) fn member_mut(&mut self, player: EntityId) -> Option<&mut Member> {
        let index = self
            .members
            .iter()
            .position(|member| member.player == Some(player))?;
        self.members.get_mut(index)
    }
}

//! The two teams of a room, in a game whose [`Rules`] have them.

use std::cmp::Reverse;

use cellmesh::EntityId;

use crate::{Entry, LobbyError, Room, Rules};

impl Room {
    /// The members' indexes in the order of their seats: each team together, and in it each party,
    /// larger parties first and computers last.
    pub(crate) fn seating(&self) -> Vec<usize> {
        let party_size = |party: u64| {
            let members = self.members.iter();
            members.filter(|it| it.party == Some(party)).count()
        };
        let mut seating = Vec::from_iter(0..self.members.len());
        seating.sort_by_key(|index| {
            let member = &self.members[*index];
            let size = member.party.map_or(1, party_size);
            (
                member.team,
                Reverse(size),
                member.party,
                member.player.is_none(),
            )
        });
        seating
    }

    /// Gives each member a team. Until someone chooses, the first half of the seats is team 0. After
    /// that, a newcomer joins the smaller team.
    pub(crate) fn assign_teams(&mut self, rules: &Rules) {
        if !rules.has_teams || self.check_waiting().is_err() {
            return;
        }
        let count = self.members.len();
        if self.has_chosen_teams {
            for index in 0..count {
                if self.members[index].team.is_none() {
                    let smaller = u32::from(self.team_size(1) < self.team_size(0));
                    self.set_team(index, Some(smaller));
                }
            }
            return;
        }
        for index in 0..count {
            self.set_team(index, None);
        }
        for (seat, index) in self.seating().into_iter().enumerate() {
            self.set_team(index, Some((2 * seat / count) as u32));
        }
    }

    pub(crate) fn choose_own_team(
        &mut self,
        rules: &Rules,
        player: EntityId,
        team: u32,
    ) -> Result<(), LobbyError> {
        let index = self
            .members
            .iter()
            .position(|member| member.player == Some(player));
        self.choose_team(rules, index.ok_or(LobbyError::InNoRoom)?, team)
    }

    /// `computer` counts the room's computers from 0.
    pub(crate) fn choose_computers_team(
        &mut self,
        rules: &Rules,
        computer: u32,
        team: u32,
    ) -> Result<(), LobbyError> {
        let mut computers =
            (0..self.members.len()).filter(|index| self.members[*index].player.is_none());
        let index = computers
            .nth(computer as usize)
            .ok_or(LobbyError::NoComputer)?;
        self.choose_team(rules, index, team)
    }

    fn choose_team(&mut self, rules: &Rules, index: usize, team: u32) -> Result<(), LobbyError> {
        self.check_waiting()?;
        // A quick match starts by itself, so nobody could see to it that both teams have players.
        if !rules.has_teams || !matches!(self.entry, Entry::Listed | Entry::Party) {
            return Err(LobbyError::NoChoiceOfTeam);
        } else if team > 1 {
            return Err(LobbyError::NoSuchTeam);
        }
        self.set_team(index, Some(team));
        self.has_chosen_teams = true;
        Ok(())
    }

    pub(crate) fn check_teams(&self, rules: &Rules) -> Result<(), LobbyError> {
        if rules.has_teams && (0..2).any(|team| self.team_size(team) == 0) {
            return Err(LobbyError::EmptyTeam);
        }
        Ok(())
    }

    fn team_size(&self, team: u32) -> usize {
        let members = self.members.iter();
        members.filter(|member| member.team == Some(team)).count()
    }

    fn set_team(&mut self, index: usize, team: Option<u32>) {
        if let Some(member) = self.members.get_mut(index) {
            member.team = team;
        }
    }
}

//! Players' skill, by the Weng-Lin method.

use cellmesh::prelude::*;
use skillratings::{
    Outcomes,
    weng_lin::{WengLinConfig, WengLinRating, weng_lin_two_teams},
};

use crate::Seat;

/// The method's usual scale, times 60, so that a new player has the familiar 1,500.
const FIRST_SKILL: f64 = 1500.0;
const FIRST_UNCERTAINTY: f64 = FIRST_SKILL / 3.0;
/// How much luck there is in one match.
const BETA: f64 = FIRST_UNCERTAINTY / 2.0;
/// Without a floor, a veteran's rating could no longer follow a change in skill.
const UNCERTAINTY_MIN: f64 = 100.0;

/// How well a player plays one mode.
#[derive(Data, Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Rating {
    /// It starts at 1,500.
    pub skill: f64,
    /// The standard deviation of `skill`. It starts at 500, and falls with each match to 100.
    pub uncertainty: f64,
    /// How many matches have changed the rating.
    pub matches: u32,
}

impl Default for Rating {
    fn default() -> Self {
        Self {
            skill: FIRST_SKILL,
            uncertainty: FIRST_UNCERTAINTY,
            matches: 0,
        }
    }
}

/// What one match does to a rating. It is relative, because a player who has left a match can finish
/// the next one sooner.
#[derive(Data, Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct RatingChange {
    /// The mode that was played.
    pub mode: String,
    /// What is added to the skill.
    pub skill: f64,
    /// What the uncertainty is multiplied by.
    pub uncertainty_factor: f64,
}

impl Rating {
    pub(crate) fn apply(&mut self, change: &RatingChange) {
        self.skill += change.skill;
        self.uncertainty = (self.uncertainty * change.uncertainty_factor).max(UNCERTAINTY_MIN);
        self.matches += 1;
    }
}

/// The change for one seat of a ranked match. With no winning team the match is a draw. Whoever has
/// left is rated as if the own team had lost.
pub(crate) fn change_for(
    mode: &str,
    seat: &Seat,
    seats: &[Seat],
    winning_team: Option<u32>,
) -> RatingChange {
    let rating_of = |seat: &Seat| {
        let rating = seat.rating.unwrap_or_default();
        WengLinRating {
            rating: rating.skill,
            uncertainty: rating.uncertainty,
        }
    };
    let mut own_team = vec![rating_of(seat)];
    let mut other_team = Vec::new();
    for other in seats {
        if other.team != seat.team {
            other_team.push(rating_of(other));
        } else if other.player != seat.player {
            own_team.push(rating_of(other));
        }
    }

    let outcome = match winning_team {
        _ if seat.has_left => Outcomes::LOSS,
        None => Outcomes::DRAW,
        team if team == seat.team => Outcomes::WIN,
        _ => Outcomes::LOSS,
    };
    let config = WengLinConfig {
        beta: BETA,
        ..WengLinConfig::new()
    };
    let (rated, _) = weng_lin_two_teams(&own_team, &other_team, &outcome, &config);
    RatingChange {
        mode: mode.to_owned(),
        skill: rated[0].rating - own_team[0].rating,
        uncertainty_factor: rated[0].uncertainty / own_team[0].uncertainty,
    }
}

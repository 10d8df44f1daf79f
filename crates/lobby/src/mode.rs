//! The kinds of ranked match that a game offers.

use cellmesh::prelude::*;

const TEAM_SIZE_MAX: u32 = 8;

/// A kind of ranked match between two teams. Each mode has its own queue and its own ratings.
#[derive(Data, Clone, Debug, Default)]
#[must_use]
pub struct Mode {
    pub(crate) name: String,
    pub(crate) team_size: u32,
    first_window: u32,
    widening_per_second: u32,
    window_max: u32,
    gathering_time: Duration,
}

impl Mode {
    /// A mode whose window starts at 100 points of skill, and widens by 20 a second without end.
    ///
    /// # Panics
    /// Unless `team_size` is from 1 to 8.
    pub fn new(name: &str, team_size: u32) -> Self {
        assert!(
            (1..=TEAM_SIZE_MAX).contains(&team_size),
            "a team has from 1 to {TEAM_SIZE_MAX} players, and not {team_size}"
        );
        Self {
            name: name.to_owned(),
            team_size,
            first_window: 100,
            widening_per_second: 20,
            window_max: u32::MAX,
            gathering_time: Duration::ZERO,
        }
    }

    /// Sets how far from a player's skill the others in a match may be: at first, how much further
    /// for each second of waiting, and at most.
    pub fn window(self, first: u32, widening_per_second: u32, most: u32) -> Self {
        Self {
            first_window: first,
            widening_per_second,
            window_max: most,
            ..self
        }
    }

    /// Makes no match until one of its players has waited this long. With more players to choose
    /// from, the matches are closer. The default is zero.
    pub fn gather_for(self, gathering_time: Duration) -> Self {
        Self {
            gathering_time,
            ..self
        }
    }

    /// `None` while players are still being gathered.
    pub(crate) fn window_after(&self, waited: Duration) -> Option<u32> {
        let widening = (waited.as_secs_f64() * f64::from(self.widening_per_second)) as u32;
        let window = self
            .first_window
            .saturating_add(widening)
            .min(self.window_max);
        (waited >= self.gathering_time).then_some(window)
    }
}

//! Leaderboards.

use cellmesh_proto::{
    external_requests::PAGE_MAX,
    shard::{
        Id,
        external_request::{self, scoring::Change},
        external_result,
    },
};

use super::{Request, Task};
use crate::{Data, EntityId};

const TEXT_BYTES_MAX: usize = 128;

/// Makes a text fit for SQL: replaces NUL, which SQL refuses, and cuts the text to the limit.
fn fit(text: &str) -> String {
    let text = text.replace('\0', "\u{fffd}");
    text[..text.floor_char_boundary(TEXT_BYTES_MAX)].to_owned()
}

/// A leaderboard, which exists once someone [scores](crate::Ctx::score) on it. A higher score is
/// better.
///
/// Its name, its season and each label are cut to 128 bytes.
#[derive(Clone, Debug)]
#[must_use]
pub struct Board(external_request::Board);

impl Board {
    /// The all-time board with this name.
    pub fn new(name: &str) -> Self {
        Self(external_request::Board {
            name: fit(name),
            season: String::new(),
        })
    }

    /// One season of the board, which starts empty and leaves other seasons as they are.
    /// [`Reset::date`](crate::Reset::date) makes a good season name.
    pub fn season(self, season: &str) -> Self {
        Self(external_request::Board {
            season: fit(season),
            ..self.0
        })
    }

    /// Asks for the `count` best entries, 200 at most.
    pub fn top(self, count: u32) -> Ranking {
        self.ranking(count.min(PAGE_MAX), None)
    }

    /// Asks for one entity's standing and `each_side` entries (100 at most) above and below it. The
    /// result has no entries if the entity has no score.
    pub fn around(self, entity: EntityId, each_side: u32) -> Ranking {
        self.ranking(each_side.min(PAGE_MAX / 2), Some(entity.0))
    }

    fn ranking(self, count: u32, around: Option<Id>) -> Ranking {
        Ranking(external_request::Ranking {
            board: Some(self.0),
            count,
            around,
        })
    }

    pub(crate) fn scoring(self, score: Score, label: &str) -> external_request::Body {
        let change = match score {
            Score::Set(score) => Some(Change::Set(score)),
            Score::Add(points) => Some(Change::Add(points)),
            Score::Best(score) => Some(Change::Best(score)),
            Score::Remove => None,
        };
        external_request::Body::Score(external_request::Scoring {
            board: Some(self.0),
            label: fit(label),
            change,
        })
    }
}

/// A change to an entity's score.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Score {
    /// Sets the score.
    Set(i64),
    /// Adds to the score, which starts at zero.
    Add(i64),
    /// Sets the score, unless the current score is higher.
    Best(i64),
    /// The entity leaves the board, as it does when it is destroyed.
    Remove,
}

/// A request for [`Standings`]: [`Board::top`] or [`Board::around`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Ranking(external_request::Ranking);

impl Task for Ranking {
    type Reply = Standings;

    fn external_request(self) -> external_request::Body {
        external_request::Body::Ranking(self.0)
    }
}

impl Request for Ranking {}

/// A stretch of a leaderboard.
#[derive(Data, Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Standings {
    /// The number of entities on the whole board.
    pub total: u64,
    /// The best first. Among equal scores, the one that was reached earliest comes first.
    pub entries: Vec<Standing>,
}

/// One line of a leaderboard.
#[derive(Data, Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Standing {
    /// One more than the number of higher scores, so equal scores share a rank.
    pub rank: u64,
    /// Who has scored.
    pub entity: EntityId,
    /// Its score.
    pub score: i64,
    /// The label that came with the entity's last score, such as its name.
    pub label: String,
}

impl Standings {
    pub(super) fn of(
        external_result::Standings { total, entries }: external_result::Standings,
    ) -> Self {
        let standing = |external_result::Standing {
                            rank,
                            entity,
                            score,
                            label,
                        }| Standing {
            rank,
            entity: EntityId(entity.unwrap_or_default()),
            score,
            label,
        };
        Self {
            total,
            entries: entries.into_iter().map(standing).collect(),
        }
    }
}

//! What a base part keeps besides its components.

use cellmesh_proto::{
    Micros,
    shard::{self as wire, Id},
};

use crate::shard::{
    domain::{Malformed, Place, all, optional, required},
    storage::DurableCall,
};

/// How long a recovered account takes no resume, so that it first hears again which tokens are void.
const VOIDING_WAIT: Micros = 4 * cellmesh_session::VOIDING_PERIOD;

#[derive(Clone, Default)]
pub(crate) struct BaseState {
    /// The name that it was created with.
    pub(crate) name: String,
    /// The account that it is exported and erased with.
    pub(crate) owner: Option<Id>,
    pub(super) activity: Activity,
    /// Present while its cell part should be in the world.
    pub(crate) entry: Option<Entry>,
    /// Outcomes of durable calls that its cell part handles, while that is out of the world.
    pub(crate) parked_outcomes: Vec<DurableCall>,
    pub(super) watching: Vec<Id>,
    pub(super) watchers: Vec<Watcher>,
    /// The latest sessions that have ended, so that a late copy of a login is not taken for a new one.
    pub(super) ended_sessions: Vec<Id>,
    /// When a client that is away is given up.
    pub(super) log_out_at: Option<Micros>,
    /// Of an avatar: the turn in which it last handed a client back.
    pub(super) spent_turn: u64,
    pub(super) account: AccountState,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Activity {
    /// It may sleep from this time on, if nothing needs it.
    Awake { until: Micros },
    /// It has only its persisted fields, and runs nothing until a handler wakes it.
    Dormant,
}

impl Default for Activity {
    fn default() -> Self {
        Self::Awake { until: 0 }
    }
}

/// What only an account uses.
#[derive(Clone, Default)]
pub(super) struct AccountState {
    /// Whom it has handed its client to.
    pub(super) avatar: Option<Id>,
    /// When the login that it last accepted was made.
    pub(super) logged_in_at: Micros,
    /// The number of its session's last resume.
    pub(super) attempt: u32,
    /// Resume tokens from before this attempt are void.
    pub(super) token_floor: u32,
    /// It takes no resume before this time.
    pub(super) resumes_from: Micros,
}

/// A base part's wish that its cell part be in the world.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    /// A cell part goes home unless it came out for the present entry.
    pub(crate) id: Id,
    pub(crate) place: Place,
    /// The cell part goes back to where it left, and to `place` only if it cannot.
    pub(crate) resumes: bool,
}

/// An entity that shows this one to a client.
#[derive(Clone)]
pub(super) struct Watcher {
    pub(super) entity: Id,
    pub(super) client: Id,
}

impl BaseState {
    pub(crate) fn is_dormant(&self) -> bool {
        self.activity == Activity::Dormant
    }

    pub(crate) fn avatar(&self) -> Option<Id> {
        self.account.avatar
    }

    pub(crate) fn watching(&self) -> &[Id] {
        &self.watching
    }

    /// After a rollback, which may have undone the voiding of a resume token.
    pub(crate) fn pause_resumes(&mut self, now: Micros) {
        self.account.resumes_from = now + VOIDING_WAIT;
    }

    pub(crate) fn save(&self) -> wire::Base {
        let watcher = |watcher: &Watcher| wire::Watcher {
            session: Some(watcher.client),
            entity: Some(watcher.entity),
        };
        let entry = |entry: Entry| wire::Entry {
            id: Some(entry.id),
            place: Some(entry.place.into()),
            resumes: entry.resumes,
        };
        wire::Base {
            name: self.name.clone(),
            owner: self.owner,
            dormant: self.is_dormant(),
            awake_until: if let Activity::Awake { until } = self.activity {
                until
            } else {
                0
            },
            entry: self.entry.map(entry),
            parked_outcomes: self
                .parked_outcomes
                .iter()
                .cloned()
                .map(Into::into)
                .collect(),
            watching: self.watching.clone(),
            watchers: self.watchers.iter().map(watcher).collect(),
            ended_sessions: self.ended_sessions.clone(),
            log_out_at: self.log_out_at,
            spent_turn: self.spent_turn,
            avatar: self.account.avatar,
            logged_in_at: self.account.logged_in_at,
            attempt: self.account.attempt,
            token_floor: self.account.token_floor,
            resumes_from: self.account.resumes_from,
        }
    }
}

impl TryFrom<wire::Base> for BaseState {
    type Error = Malformed;

    fn try_from(base: wire::Base) -> Result<Self, Malformed> {
        Ok(Self {
            name: base.name,
            owner: base.owner,
            activity: if base.dormant {
                Activity::Dormant
            } else {
                Activity::Awake {
                    until: base.awake_until,
                }
            },
            entry: optional(base.entry)?,
            parked_outcomes: all(base.parked_outcomes)?,
            watching: base.watching,
            watchers: all(base.watchers)?,
            ended_sessions: base.ended_sessions,
            log_out_at: base.log_out_at,
            spent_turn: base.spent_turn,
            account: AccountState {
                avatar: base.avatar,
                logged_in_at: base.logged_in_at,
                attempt: base.attempt,
                token_floor: base.token_floor,
                resumes_from: base.resumes_from,
            },
        })
    }
}

impl TryFrom<wire::Entry> for Entry {
    type Error = Malformed;

    fn try_from(entry: wire::Entry) -> Result<Self, Malformed> {
        Ok(Self {
            id: required(entry.id, "an entry's id")?,
            place: required(entry.place, "an entry's place")?,
            resumes: entry.resumes,
        })
    }
}

impl TryFrom<wire::Watcher> for Watcher {
    type Error = Malformed;

    fn try_from(watcher: wire::Watcher) -> Result<Self, Malformed> {
        Ok(Self {
            entity: required(watcher.entity, "a watcher's entity")?,
            client: required(watcher.session, "a watcher's client")?,
        })
    }
}

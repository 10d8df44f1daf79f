//! The game that the simulator and the chaos run play, its players, and the audit afterwards.

mod audit;
mod caravan;
mod game;
mod huts;
mod trader;

pub(crate) use audit::{Audit, Ledger, audit, calls_under_way, connect};
pub(crate) use game::{SPACES, Traded, game};
pub(crate) use trader::{Habits, Trader};

//! Durable calls and requests: rows that a save files together with the changes that caused them.

pub(crate) mod calls;
mod changes;
mod endpoints;
mod fetches;
mod sender;
mod submissions;

pub use self::endpoints::Endpoint;
pub(crate) use self::{
    changes::{Done, change_calls},
    endpoints::Endpoints,
    fetches::Fetches,
    sender::Sender,
};

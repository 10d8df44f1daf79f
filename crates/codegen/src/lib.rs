//! Writes a game's types for its clients: its calls, their replies, the server's calls, and the components that clients see.

mod api;
mod rust;

pub use api::Api;
pub use rust::write as rust;

/// One file to write.
pub struct File {
    /// Without a folder.
    pub name: String,
    /// Its contents.
    pub text: String,
}

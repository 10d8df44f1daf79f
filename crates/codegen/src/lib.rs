//! Writes a game's types for its clients: its calls, their replies, the server's calls, and the
//! components that clients see.

mod api;
mod csharp;
mod rust;
mod typescript;

pub use api::Api;
pub use csharp::write as csharp;
pub use rust::write as rust;
pub use typescript::write as typescript;

/// One file to write.
pub struct File {
    /// The file's name, without a folder.
    pub name: String,
    /// Its contents.
    pub text: String,
}

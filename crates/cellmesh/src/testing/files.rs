//! Reading the files that a test opens: an exported world, or a recording.

use std::{
    fs::File,
    io::{self, BufReader},
    path::{Path, PathBuf},
};

use cellmesh_proto::sealed::{Format, Reader};
use prost::Message;

/// Why a world or a recording cannot be opened.
#[derive(Debug, thiserror::Error)]
#[error("cannot open {}: {cause}", path.display())]
pub struct OpenError {
    path: PathBuf,
    cause: String,
}

impl OpenError {
    pub(super) fn new(path: &Path, cause: impl ToString) -> Self {
        Self {
            path: path.to_owned(),
            cause: cause.to_string(),
        }
    }
}

/// All entries of a file, once its checksum is known to fit.
pub(super) fn read_entries<M: Message + Default>(
    format: Format,
    path: &Path,
) -> io::Result<Vec<M>> {
    let mut reader = Reader::new(format, BufReader::new(File::open(path)?))?;
    std::iter::from_fn(|| reader.next_entry().transpose()).collect()
}

pub(super) fn check_game(stored: &str, own: &str) -> Result<(), String> {
    if stored != own {
        return Err(format!("it is of the game `{stored}`, and not of `{own}`"));
    }
    Ok(())
}

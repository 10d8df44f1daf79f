//! A file's text, and errors that point into it.

use std::{
    fmt,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use cellmesh_nav::Grid;

const FILE_BYTES_MAX: u64 = 128 << 20;

/// Why a file cannot be used, and where in it.
#[derive(Debug, thiserror::Error)]
pub struct Error {
    path: PathBuf,
    line: Option<usize>,
    problem: String,
}

impl Error {
    pub(crate) fn new(path: &Path, line: Option<usize>, problem: impl fmt::Display) -> Self {
        Self {
            path: path.to_owned(),
            line,
            problem: problem.to_string(),
        }
    }

    pub(crate) fn at(self, line: usize) -> Self {
        Self {
            line: Some(line),
            ..self
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(f, "{}{line}: {}", self.path.display(), self.problem)
    }
}

pub(crate) struct Source {
    pub(crate) path: PathBuf,
    /// Without a byte-order mark.
    pub(crate) text: String,
}

impl Source {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        Self::decode(path, read_file(path)?)
    }

    pub(crate) fn decode(path: &Path, bytes: Vec<u8>) -> Result<Self, Error> {
        let text = String::from_utf8(bytes).map_err(|error| {
            let before = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            Error::new(
                path,
                Some(1 + before.iter().filter(|byte| **byte == b'\n').count()),
                "this is not UTF-8 text",
            )
        })?;
        Ok(Self::new(path, text))
    }

    pub(crate) fn new(path: &Path, mut text: String) -> Self {
        text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
        Self {
            path: path.to_owned(),
            text,
        }
    }

    /// The lines, numbered from 1, without trailing whitespace.
    pub(crate) fn lines(&self) -> impl Iterator<Item = (usize, &str)> {
        (1..).zip(self.text.trim_end().lines().map(str::trim_end))
    }

    /// The number of the first line that contains `needle`, or else 1.
    pub(crate) fn line_of(&self, needle: &str) -> usize {
        1 + self.text[..self.text.find(needle).unwrap_or(0)]
            .matches('\n')
            .count()
    }

    pub(crate) fn fault(&self, line: usize, problem: impl fmt::Display) -> Error {
        Error::new(&self.path, Some(line), problem)
    }

    pub(crate) fn check_side(&self, line: usize, name: &str, tiles: u64) -> Result<u32, Error> {
        let side = u32::try_from(tiles)
            .ok()
            .filter(|side| (1..=Grid::SIDE_MAX).contains(side));
        side.ok_or_else(|| {
            self.fault(
                line,
                format!(
                    "the {name} is {tiles}, and must be from 1 to {}",
                    Grid::SIDE_MAX
                ),
            )
        })
    }
}

pub(crate) fn read_file(path: &Path) -> Result<Vec<u8>, Error> {
    let unreadable = |error: std::io::Error| Error::new(path, None, error);
    let mut bytes = Vec::new();
    File::open(path)
        .map_err(unreadable)?
        .take(FILE_BYTES_MAX + 1)
        .read_to_end(&mut bytes)
        .map_err(unreadable)?;
    if bytes.len() as u64 > FILE_BYTES_MAX {
        return Err(Error::new(
            path,
            None,
            format!("the file is larger than {} MiB", FILE_BYTES_MAX >> 20),
        ));
    }
    Ok(bytes)
}

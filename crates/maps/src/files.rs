//! Where the files that a map names come from.

use std::path::{Component, Path, PathBuf};

use crate::{Error, Source};

pub(crate) enum Files<'a> {
    OnDisk,
    /// Files in memory, each with its path relative to the map's folder.
    Given {
        folder: &'a Path,
        files: &'a [(&'a str, &'a str)],
    },
}

impl Files<'_> {
    /// `None` if there is no such file.
    pub(crate) fn read(&self, path: &Path) -> Result<Option<Source>, Error> {
        match self {
            Self::OnDisk if path.is_file() => Source::open(path).map(Some),
            Self::OnDisk => Ok(None),
            Self::Given { folder, files } => {
                let found = files
                    .iter()
                    .find(|(name, _)| normalize(&folder.join(name)) == normalize(path));
                Ok(found.map(|(_, text)| Source::new(path, (*text).to_owned())))
            }
        }
    }

    /// Says that a file is missing, and what to do.
    pub(crate) fn missing(&self, path: &Path) -> String {
        let advice = match self {
            Self::OnDisk => "put it there",
            Self::Given { .. } => "hand it over with `cellmesh_maps::parse_with`",
        };
        format!(
            "`{}` is missing, and could hold walls; {advice}",
            normalize(path).display()
        )
    }
}

/// Takes out each `.`, and each `..` with the folder before it.
fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for step in path.components() {
        match step {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => drop(normal.pop()),
            other => normal.push(other),
        }
    }
    normal
}

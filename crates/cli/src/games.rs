//! Finding the game that `--game` names.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Error, Result, bail};
use cellmesh_client::bots::Script;
use cellmesh_proto::machine::Library;
use include_dir::{Dir, include_dir};

use crate::project;

/// A game that is linked into the binary, with what belongs to it.
pub struct Bundled {
    /// The game's name, for `--game` and `--scenario`.
    pub name: &'static str,
    /// Its rules.
    pub game: fn() -> cellmesh::Game,
    /// Its web page.
    pub page: Option<Dir<'static>>,
    /// How its bots play.
    pub script: Option<fn() -> Box<dyn Script>>,
    /// How its bots play with `--unit-connections`.
    pub unit_script: Option<fn() -> Box<dyn Script>>,
}

/// The games that `cellmesh` ships with.
pub static BUNDLED: [Bundled; 5] = [
    Bundled {
        name: "realm",
        game: cellmesh_realm::game,
        page: Some(include_dir!("$WEB_FOLDER/realm")),
        script: Some(cellmesh_realm_bot::script),
        unit_script: None,
    },
    Bundled {
        name: "skirmish",
        game: cellmesh_skirmish::game,
        page: Some(include_dir!("$WEB_FOLDER/skirmish")),
        script: Some(cellmesh_skirmish_bot::script),
        unit_script: Some(cellmesh_skirmish_bot::script_with_unit_connections),
    },
    Bundled {
        name: "arena",
        game: cellmesh_arena::game,
        page: Some(include_dir!("$WEB_FOLDER/arena")),
        script: Some(cellmesh_arena_bot::script),
        unit_script: None,
    },
    Bundled {
        name: "keep",
        game: cellmesh_keep::game,
        page: Some(include_dir!("$WEB_FOLDER/keep")),
        script: None,
        unit_script: None,
    },
    Bundled {
        name: "plaza",
        game: cellmesh_plaza::game,
        page: None,
        script: Some(cellmesh_plaza_bot::script),
        unit_script: None,
    },
];

/// Where a game comes from.
pub(crate) enum Source {
    Bundled(&'static Bundled),
    Library(PathBuf),
    /// A Cargo project's folder.
    Project(PathBuf),
}

pub(crate) fn names(games: &[Bundled]) -> String {
    Vec::from_iter(games.iter().map(|game| game.name)).join(", ")
}

impl Source {
    pub(crate) fn find(games: &'static [Bundled], name: &str) -> Result<Self> {
        let path = Path::new(name);
        Ok(match games.iter().find(|game| game.name == name) {
            Some(game) => Self::Bundled(game),
            None if path.is_file() => Self::Library(path.to_owned()),
            None if path.join("Cargo.toml").is_file() => Self::Project(path.to_owned()),
            None => bail!(
                "there is no game `{name}`; this binary has: {}. A library's file or a Cargo project's folder will do too",
                names(games)
            ),
        })
    }

    /// Loads the game, building it first if it is a project. A library that may change while it
    /// runs needs a folder, `copies`, to be loaded from.
    pub(crate) async fn load(&self, copies: Option<&Path>) -> Result<Arc<dyn Library>> {
        match self {
            Self::Bundled(game) => {
                cellmesh::__private::link((game.game)(), env!("CARGO_PKG_VERSION"))
            }
            Self::Library(file) => cellmesh_abi::load(file, copies),
            Self::Project(folder) => cellmesh_abi::load(&project::build(folder).await?, copies),
        }
        .map_err(Error::msg)
    }

    /// A folder of the game's, such as `web`: in its project, or beside its library.
    pub(crate) fn folder(&self, name: &str) -> Option<PathBuf> {
        match self {
            Self::Bundled(_) => None,
            Self::Library(file) => Some(file.with_file_name(name)),
            Self::Project(folder) => Some(folder.join(name)),
        }
        .filter(|folder| folder.is_dir())
    }
}

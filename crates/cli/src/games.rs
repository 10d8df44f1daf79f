//! The games that are linked into the binary.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Context, Result, ensure};
use cellmesh_client::bots::Script;
use cellmesh_gate::Page;
use cellmesh_proto::machine::Library;
use include_dir::{Dir, include_dir};

use crate::args::{GameArg, PageArgs};

static SDK: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/../../clients/web/sdk");

/// A game, with what belongs to it.
pub struct Bundled {
    /// For `--game` and `--scenario`.
    pub name: &'static str,
    /// Its rules.
    pub game: fn() -> cellmesh::Game,
    /// Its web page.
    pub page: Option<Dir<'static>>,
    /// How its bots play.
    pub script: Option<fn() -> Box<dyn Script>>,
    /// How they play with `--unit-connections`.
    pub unit_script: Option<fn() -> Box<dyn Script>>,
}

/// The games that `cellmesh` ships with.
pub static BUNDLED: [Bundled; 2] = [
    Bundled {
        name: "realm",
        game: cellmesh_realm::game,
        page: Some(include_dir!("$CARGO_MANIFEST_DIR/../../clients/web/realm")),
        script: Some(cellmesh_realm_bot::script),
        unit_script: None,
    },
    Bundled {
        name: "skirmish",
        game: cellmesh_skirmish::game,
        page: Some(include_dir!("$CARGO_MANIFEST_DIR/../../clients/web/skirmish")),
        script: Some(cellmesh_skirmish_bot::script),
        unit_script: Some(cellmesh_skirmish_bot::script_with_unit_connections),
    },
];

pub(crate) fn find(games: &'static [Bundled], what: &str, name: &str) -> Result<&'static Bundled> {
    games.iter().find(|game| game.name == name).with_context(|| {
        let names: Vec<_> = games.iter().map(|game| game.name).collect();
        format!("there is no {what} `{name}`; this binary has: {}", names.join(", "))
    })
}

impl GameArg {
    pub(crate) fn library(&self, games: &'static [Bundled]) -> Result<Arc<dyn Library>> {
        cellmesh::__private::link((find(games, "game", &self.game)?.game)()).map_err(anyhow::Error::msg)
    }
}

impl PageArgs {
    pub(crate) fn page(&self, games: &'static [Bundled]) -> Result<Page> {
        if let Some(folder) = &self.web_root {
            ensure!(folder.is_dir(), "--web-root {} is not a folder", folder.display());
            return Ok(Page::Folder(folder.clone()));
        }
        let mut files = HashMap::new();
        embed(&mut files, "sdk/", &SDK);
        find(games, "game", &self.game.game)?.page.iter().for_each(|page| embed(&mut files, "", page));
        Ok(Page::Embedded(files))
    }
}

fn embed(files: &mut HashMap<String, &'static [u8]>, prefix: &str, folder: &'static Dir<'static>) {
    files.extend(folder.files().map(|file| (format!("{prefix}{}", file.path().display()), file.contents())));
    folder.dirs().for_each(|folder| embed(files, prefix, folder));
}

//! The web files that are built into the binary.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use cellmesh_gate::Page;
use include_dir::{Dir, File, include_dir};

use crate::{
    args::PageArgs,
    games::{Bundled, Source},
};

static SDK: Dir<'_> = include_dir!("$WEB_FOLDER/sdk");
static CONSOLE: Dir<'_> = include_dir!("$WEB_FOLDER/console");

impl PageArgs {
    pub(crate) fn page(&self, source: &Source) -> Result<Page> {
        let mut embedded = HashMap::new();
        let mut embed = |prefix: &str, folder: &'static Dir<'static>| {
            embedded.extend(files(folder).map(|file| {
                (
                    format!("{prefix}{}", file.path().display()),
                    file.contents(),
                )
            }));
        };
        embed("sdk/", &SDK);
        match (&self.web_root, source) {
            (Some(folder), _) => ensure!(
                folder.is_dir(),
                "--web-root {} is not a folder",
                folder.display()
            ),
            (
                None,
                Source::Bundled(Bundled {
                    page: Some(page), ..
                }),
            ) => embed("", page),
            (None, _) => {}
        }
        Ok(Page {
            folder: self.web_root.clone().or_else(|| source.folder("web")),
            embedded,
        })
    }
}

pub(crate) fn console() -> HashMap<String, &'static [u8]> {
    files(&CONSOLE)
        .map(|file| (file.path().display().to_string(), file.contents()))
        .collect()
}

/// All files in an embedded folder, at any depth.
pub(crate) fn files(
    folder: &'static Dir<'static>,
) -> Box<dyn Iterator<Item = &'static File<'static>>> {
    Box::new(folder.files().chain(folder.dirs().flat_map(files)))
}

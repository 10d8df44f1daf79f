//! Hot reload for `cellmesh dev`: watches a game's files, and swaps new versions in while players
//! stay connected.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Error, Result, ensure};
use cellmesh_host::{Takeover, manifest_of, try_out};
use cellmesh_mesh::{Node, View};
use cellmesh_proto::{machine::Library, shard::Manifest};
use cellmesh_tables::Tables;
use tokio::{sync::watch, time};

use crate::{args::BASE_SHARDS, games::Source, project, tables};

const POLL_PERIOD: Duration = Duration::from_millis(100);
const SWAP_DEADLINE: Duration = Duration::from_secs(10);

/// When each file was last written, and its size.
type Stamps = BTreeMap<PathBuf, Option<(SystemTime, u64)>>;

pub(crate) struct Reloader {
    source: Source,
    tables: Option<PathBuf>,
    /// Where libraries are copied to be loaded.
    copies: PathBuf,
    /// The last library that was loaded, with its file's stamp.
    loaded: Option<(Stamps, Arc<dyn Library>)>,
    /// The stamps of the watched files when the last build began.
    stamps: Stamps,
    built_from: Vec<PathBuf>,
}

fn stamps(files: impl IntoIterator<Item = PathBuf>) -> Stamps {
    let stamp = |file: &Path| {
        fs::metadata(file)
            .and_then(|it| Ok((it.modified()?, it.len())))
            .ok()
    };
    files
        .into_iter()
        .map(|file| (file.clone(), stamp(&file)))
        .collect()
}

/// Every `.rs` file in a folder, at any depth. Cargo's list of sources is not enough, since it
/// lacks a new file that a failed build was about to read.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let files = entries.flat_map(|it| {
        if it.file_type().is_ok_and(|it| it.is_dir()) {
            files_in(&it.path())
        } else {
            vec![it.path()]
        }
    });
    files
        .filter(|file| file.extension().is_some_and(|extension| extension == "rs"))
        .collect()
}

impl Reloader {
    pub(crate) fn new(source: Source, tables: Option<PathBuf>, copies: &Path) -> Self {
        let own = match source {
            Source::Project(_) => source.folder("tables"),
            _ => None,
        };
        Self {
            source,
            tables: tables.or(own),
            copies: copies.to_owned(),
            loaded: Default::default(),
            stamps: Default::default(),
            built_from: Default::default(),
        }
    }

    /// Makes the game from its files as they are now.
    pub(crate) async fn load(&mut self) -> Result<Arc<dyn Library>> {
        self.stamps = self.look();
        let tables = self
            .tables
            .as_deref()
            .map(Tables::read_folder)
            .transpose()?;

        let file = match &self.source {
            Source::Bundled(_) => None,
            Source::Library(file) => Some(file.clone()),
            Source::Project(folder) => {
                if let Some((tables, folder)) = tables.as_ref().zip(self.tables.as_deref()) {
                    tables::generate(tables, folder)?;
                }
                Some(project::build(folder).await?)
            }
        };

        if let (Source::Project(_), Some(file)) = (&self.source, &file) {
            let is_generated =
                |file: &PathBuf| file.file_stem().is_some_and(|stem| stem == "generated");
            self.built_from = project::sources(file)
                .into_iter()
                .filter(|file| !is_generated(file))
                .collect();
            // Watch the sources that the build has revealed. Known files keep their stamps from
            // before the build, so that an edit made during it causes another reload.
            let before = std::mem::take(&mut self.stamps);
            self.stamps = self.look();
            for (file, stamp) in self.stamps.iter_mut() {
                *stamp = before.get(file).copied().unwrap_or(*stamp);
            }
        }

        let stamp = stamps(file.clone());
        let library = match (self.loaded.take_if(|(known, _)| *known == stamp), file) {
            (Some((_, library)), _) => library,
            (None, Some(file)) => {
                cellmesh_abi::load(&file, Some(&self.copies)).map_err(Error::msg)?
            }
            (None, None) => self.source.load(None).await?,
        };
        self.loaded = Some((stamp, Arc::clone(&library)));
        tables.map_or(Ok(Arc::clone(&library)), |tables| {
            library
                .with_tables(tables.encode().into())
                .map_err(Error::msg)
        })
    }

    /// Watches the files for ever, and gives the hosts each new version that can take over.
    pub(crate) async fn follow(&mut self, node: &Node, hosts: &watch::Sender<Arc<dyn Library>>) {
        let mut has_refused = false;
        loop {
            let mut seen = self.stamps.clone();
            // An editor or a linker may be half-way through a file, so wait until the files have
            // changed and then stayed the same for one poll.
            while std::mem::replace(&mut seen, self.look()) != seen || seen == self.stamps {
                time::sleep(POLL_PERIOD).await;
            }

            let started = Instant::now();
            let swapped = self.swap(node, hosts).await;
            let had_refused = std::mem::replace(&mut has_refused, swapped.is_err());
            match swapped {
                Ok(Some(version)) => {
                    println!(
                        "Reloaded in {:.1} s: version {version}.",
                        started.elapsed().as_secs_f32()
                    )
                }
                Ok(None) if had_refused => println!("Up to date: this is the version that runs."),
                Ok(None) => {}
                Err(error) => {
                    eprintln!("error: {error:#}\nNot reloaded. The last good version plays on.")
                }
            }
        }
    }

    async fn swap(
        &mut self,
        node: &Node,
        hosts: &watch::Sender<Arc<dyn Library>>,
    ) -> Result<Option<String>> {
        let library = self.load().await?;
        let running = manifest_of(&**hosts.borrow())?;
        let Manifest {
            version, tables, ..
        } = manifest_of(&*library)?;
        if (&version, tables) == (&running.version, running.tables) {
            return Ok(None);
        }

        try_out(node, &library, BASE_SHARDS, Takeover::AtOnce).await?;
        hosts.send_replace(library);

        // Tables that were pushed outlast a change of code, so wait for new tables only if they
        // changed here.
        let is_done = |view: &View| {
            view.holdings().all(|(_, it)| {
                it.version == version && (it.tables == tables || tables == running.tables)
            })
        };
        if time::timeout(SWAP_DEADLINE, node.until(is_done))
            .await
            .is_err()
        {
            ensure!(
                node.view().holdings().all(|(_, it)| it.version == version),
                "some shards have not taken the new version"
            );
            println!(
                "The rows in force are not these, but the ones that `ctl tables push` once put in their place."
            );
        }
        Ok(Some(version))
    }

    fn look(&self) -> Stamps {
        let code = match &self.source {
            Source::Bundled(_) => Vec::new(),
            Source::Library(file) => vec![file.clone()],
            Source::Project(folder) => [
                vec![folder.join("Cargo.toml")],
                files_in(&folder.join("src")),
            ]
            .concat(),
        };
        let tables = self
            .tables
            .iter()
            .flat_map(|folder| cellmesh_tables::sources(folder))
            .flatten();
        stamps(
            code.into_iter()
                .chain(tables)
                .chain(self.built_from.clone()),
        )
    }
}

//! Building a game's Cargo project.

use std::{
    env::consts::DLL_SUFFIX,
    fs,
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tokio::process::Command;

/// What cargo says of each crate that it has built.
#[derive(Deserialize)]
struct Artifact {
    manifest_path: PathBuf,
    filenames: Vec<PathBuf>,
}

/// Builds the project, and returns its library's file. Cargo prints its own errors.
pub(crate) async fn build(folder: &Path) -> Result<PathBuf> {
    let mut cargo = Command::new("cargo");
    cargo
        .args(["build", "--lib", "--message-format=json-render-diagnostics"])
        .current_dir(folder);
    let cargo = cargo
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn();
    let output = cargo
        .context("cannot run cargo, which builds the game")?
        .wait_with_output()
        .await?;
    ensure!(output.status.success(), "the game does not build");

    let manifest = fs::canonicalize(folder.join("Cargo.toml"))?;
    let artifacts = output
        .stdout
        .split(|byte| *byte == b'\n')
        .flat_map(serde_json::from_slice::<Artifact>);
    let own = artifacts.filter(|artifact| {
        fs::canonicalize(&artifact.manifest_path).is_ok_and(|it| it == manifest)
    });
    let library = own
        .flat_map(|artifact| artifact.filenames)
        .find(|file| file.to_string_lossy().ends_with(DLL_SUFFIX));
    library.with_context(|| {
        format!(
            "{} needs `crate-type = [\"cdylib\"]` under `[lib]`",
            manifest.display()
        )
    })
}

/// The files that a library was built from, by Cargo's dep-info file. They include the files of its
/// path dependencies.
pub(crate) fn sources(library: &Path) -> Vec<PathBuf> {
    let rule = fs::read_to_string(library.with_extension("d"))
        .unwrap_or_default()
        .replace("\\ ", "\0");
    rule.split_whitespace()
        .skip(1)
        .map(|file| file.replace('\0', " ").into())
        .collect()
}

//! `cellmesh rehearse`.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use cellmesh::testing::Rehearsal;
use cellmesh_host::{Severity, compare, manifest_of};

use crate::{Bundled, args::Rehearse, games::Source};

pub(crate) async fn run(args: Rehearse, games: &'static [Bundled]) -> Result<ExitCode> {
    if let Some(file) = &args.record {
        ensure!(!file.exists(), "{} is there already", file.display());
    }
    // Load from copies, because two projects may build into the same file.
    let copies = tempfile::tempdir()?;
    let load = async |game: &str| Source::find(games, game)?.load(Some(copies.path())).await;
    let library = load(&args.game.game).await?;
    let mut rehearsal = Rehearsal::of_library(library.clone())
        .seed(args.seed)
        .players(args.players)
        .rounds(args.rounds);

    if let Some(new) = &args.to {
        let new = load(new).await?;
        let findings = compare(&manifest_of(&*library)?, &manifest_of(&*new)?);
        for finding in findings.iter().filter(|it| it.severity != Severity::Safe) {
            println!("In the new version: {finding}");
        }
        if findings.iter().any(|it| it.severity == Severity::Breaks) {
            println!("FAILED. The new version would not take over.");
            return Ok(ExitCode::FAILURE);
        }
        rehearsal = rehearsal.upgrade_to_library(new);
    }
    if let Some(file) = args.record {
        rehearsal = rehearsal.record(file);
    }

    let report = tokio::task::spawn_blocking(|| rehearsal.run()).await?;
    println!("{report}");
    Ok(if report.holds() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

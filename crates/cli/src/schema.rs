//! `cellmesh schema check`.

use std::process::ExitCode;

use anyhow::Result;
use cellmesh_host::{Severity, compare, manifest_of};

use crate::{Bundled, args::Schema, games::Source};

pub(crate) async fn run(
    Schema::Check { old, new, strict }: Schema,
    games: &'static [Bundled],
) -> Result<ExitCode> {
    // Load from copies, because two projects may build into the same file.
    let copies = tempfile::tempdir()?;
    let manifest = async |game: &str| {
        manifest_of(&*Source::find(games, game)?.load(Some(copies.path())).await?)
    };
    let findings = compare(&manifest(&old).await?, &manifest(&new).await?);

    for finding in &findings {
        let label = match finding.severity {
            Severity::Breaks => "breaks",
            Severity::Warning => "warning",
            Severity::Safe => "safe",
        };
        println!("{label}: {finding}");
    }

    let (verdict, passes) = match findings.first().map(|finding| finding.severity) {
        Some(Severity::Breaks) => ("Not safe: the new version would not take over.", false),
        Some(Severity::Warning) => ("The new version can take over; mind the warnings.", !strict),
        Some(Severity::Safe) | None => ("Safe to roll out, and to roll back.", true),
    };
    println!("{verdict}");
    Ok(if passes {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

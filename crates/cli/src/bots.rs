//! `cellmesh bots`.

use std::{process::ExitCode, time::Duration};

use anyhow::{Context, Result};
use cellmesh_client::bots::{Report, Run, Script};
use tokio_util::sync::CancellationToken;

use crate::{Bundled, args::Bots, games};

type NewScript = fn() -> Box<dyn Script>;

/// The scenarios that are not named after a bundled game.
const SCENARIOS: [(&str, NewScript); 2] = [
    ("roam", cellmesh_realm_bot::roaming_script),
    ("starter", cellmesh_starter_bot::script),
];

pub(crate) async fn run(
    args: Bots,
    games: &'static [Bundled],
    stop: CancellationToken,
) -> Result<ExitCode> {
    let name = &args.scenario;
    let (script, unit_script) = match games.iter().find(|game| game.name == name) {
        Some(game) => (game.script, game.unit_script),
        None => {
            let all = games::names(games);
            let other = SCENARIOS.iter().find(|(known, _)| known == name);
            let unknown = || {
                format!(
                    "there is no scenario `{name}`; this binary has: {all}, {}",
                    SCENARIOS.map(|it| it.0).join(", ")
                )
            };
            (Some(other.with_context(unknown)?.1), None)
        }
    };
    let script = if args.unit_connections {
        unit_script.with_context(|| format!("the scenario `{name}` has no units to connect"))?
    } else {
        script.context("that game has no bots")?
    };

    let run = Run::new(
        args.gate,
        args.players,
        Duration::from_secs(args.seconds.into()),
        script,
    );
    let report = run
        .play(stop.cancelled(), |report| eprintln!("{}", progress(report)))
        .await;

    for problem in report.problems.iter() {
        eprintln!("problem: {problem}");
    }
    if report.problems.is_empty() && report.players_connected < report.players {
        let absent = report.players - report.players_connected;
        eprintln!(
            "problem: {absent} bots never began to play. Does the server run the game that `--scenario {name}` is for?"
        );
    }

    if args.json {
        println!("{}", serde_json::to_string(&report)?);
    } else {
        print_summary(&report);
    }
    Ok(if report.holds() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn progress(report: &Report) -> String {
    let Report {
        seconds,
        players,
        calls_sent,
        frame_gap_ms_max,
        ..
    } = report;
    let playing = u64::from(report.players_connected).saturating_sub(report.disconnects);
    let state = report.problems.first().map_or("all well", String::as_str);
    format!(
        "{seconds:4.0}s  {playing}/{players} playing  {calls_sent} calls  longest frame gap {frame_gap_ms_max} ms  {state}"
    )
}

fn print_summary(report: &Report) {
    let Report {
        players,
        players_connected,
        disconnects,
        resumes,
        resyncs,
        replica_errors,
        ..
    } = report;
    let Report {
        calls_sent,
        calls_lost,
        calls_duplicated,
        calls_reordered,
        ..
    } = report;
    println!(
        "players     {players_connected} of {players} played, {disconnects} disconnected, {resumes} resumes"
    );
    println!(
        "calls       {calls_sent} sent, {calls_lost} lost, {calls_duplicated} duplicated, {calls_reordered} reordered"
    );
    println!("replicas    {replica_errors} errors, {resyncs} resyncs");
    println!(
        "frame gaps  {} ms at p99, {} ms at most",
        report.frame_gap_ms_p99, report.frame_gap_ms_max
    );

    let counters: Vec<_> = report
        .scores
        .iter()
        .chain(&report.counters)
        .map(|(name, count)| format!("{count} {}", name.replace('_', " ")))
        .collect();
    if !counters.is_empty() {
        println!("played      {}", counters.join(", "));
    }
    println!(
        "{}",
        if report.holds() {
            "Every guarantee held."
        } else {
            "FAILED: see the problems above."
        }
    );
}

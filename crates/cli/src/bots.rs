//! `cellmesh bots`.

use std::{
    process::ExitCode,
    sync::{Arc, Once},
    time::Duration,
};

use anyhow::{Context, Result};
use cellmesh_client::bots::{Panics, Report, Run, Script, by_game, piloted};
use cellmesh_host::manifest_of;
use cellmesh_mesh::random_id;
use tokio_util::sync::CancellationToken;

use crate::{
    Bundled,
    args::Bots,
    games::{self, Source},
};

type NewScript = fn() -> Box<dyn Script>;

/// The scenarios that are not named after a bundled game.
const SCENARIOS: [(&str, NewScript); 3] = [
    ("schema", || piloted(None)),
    ("roam", cellmesh_realm_bot::roaming_script),
    ("starter", cellmesh_starter_bot::script),
];

pub(crate) async fn run(
    args: Bots,
    games: &'static [Bundled],
    stop: CancellationToken,
) -> Result<ExitCode> {
    let script = match args.scenario.as_deref().filter(|name| !name.is_empty()) {
        Some(name) => Box::new(scenario(games, name, args.unit_connections)?),
        None => for_any_game(&args, games).await?,
    };

    let mut run = Run::new(
        args.gate.with_latency(args.network.latency()),
        args.players,
        Duration::from_secs(args.seconds.into()),
        script,
    );
    if args.no_rewind {
        run = run.without_rewind();
    }
    let report = run
        .play(stop.cancelled(), |report| eprintln!("{}", progress(report)))
        .await;

    for problem in report.problems.iter() {
        eprintln!("problem: {problem}");
    }
    if report.problems.is_empty() && report.players_connected < report.players {
        let absent = report.players - report.players_connected;
        eprintln!(
            "problem: {absent} bots never began to play. Does the server run the game that their scenario is for?"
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

fn scenario(games: &[Bundled], name: &str, has_unit_connections: bool) -> Result<NewScript> {
    let (script, unit_script) = match games.iter().find(|game| game.name == name) {
        Some(game) => (game.script.unwrap_or(|| piloted(None)), game.unit_script),
        None => {
            let other = SCENARIOS.iter().find(|(known, _)| *known == name);
            let unknown = || {
                format!(
                    "there is no scenario `{name}`; this binary has: {}, {}",
                    games::names(games),
                    SCENARIOS.map(|(name, _)| name).join(", ")
                )
            };
            (other.with_context(unknown)?.1, None)
        }
    };
    if has_unit_connections {
        return unit_script
            .with_context(|| format!("the scenario `{name}` has no units to connect"));
    }
    Ok(script)
}

/// Plays by the game's own bot, or else by a bundled game's scenario, or else by the schema.
async fn for_any_game(
    args: &Bots,
    games: &'static [Bundled],
) -> Result<Box<dyn Fn() -> Box<dyn Script> + Send + Sync>> {
    let mut own_game = None;
    if let Some(name) = &args.game {
        let library = Source::find(games, name)?.load(None).await?;
        own_game = Some((manifest_of(&*library)?.game, library));
    }

    let announcement = Arc::new(Once::new());
    let choose = move |served: &str| {
        let own = own_game.as_ref().filter(|(name, _)| name == served);
        let own_bot = own.and_then(|(_, library)| library.new_bot(random_id()).ok());
        let bundled = games.iter().find(|game| game.name == served);
        let (script, manner) = match (own_bot, bundled.and_then(|game| game.script)) {
            (Some(bot), _) => (piloted(Some(bot)), "its own bot"),
            (None, Some(script)) => (script(), "its scenario"),
            (None, None) => (piloted(None), "its schema"),
        };
        announcement.call_once(|| eprintln!("Playing {served} by {manner}."));
        script
    };
    Ok(Box::new(move || by_game(choose.clone())))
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
    for (name, Panics { count, args, .. }) in &report.panics {
        println!("panics      {name} made a handler panic {count} times, first with {args}");
    }
    for (name, value) in &report.figures {
        println!("measured    {} {value:.3}", name.replace('_', " "));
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

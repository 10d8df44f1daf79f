//! The `cellmesh` command. This library exists for the project's own tests and benchmarks, and is
//! not a supported API.
#![doc(hidden)]

mod args;
mod bots;
mod codegen;
mod ctl;
mod dev;
mod games;
mod new;
mod path;
mod project;
mod recording;
mod rehearse;
mod reload;
mod schema;
mod secrets;
mod serve;
mod settings;
mod slow_port;
mod tables;
mod web;

use std::{process::ExitCode, time::Duration};

use anyhow::{Context, Result};
pub use games::{BUNDLED, Bundled};
use tokio_util::sync::CancellationToken;

use crate::args::{Cli, Command};

/// A fast allocator matters, because a tick allocates for each frame and call.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the command line, with a choice of games.
pub fn run(games: &'static [Bundled]) -> ExitCode {
    cellmesh_mesh::tls::install();
    // This raises the limit on open files, before any is opened.
    cellmesh_mesh::sockets::Budget::of_process();
    let result = settings::parse().and_then(|Cli { command, .. }| {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        if let Command::Service(service) = &command {
            runtime.worker_threads(service.mesh().threads());
        }
        let runtime = runtime
            .enable_all()
            .build()
            .context("cannot start threads")?;
        let result = runtime.block_on(dispatch(command, games));
        runtime.shutdown_timeout(Duration::from_millis(200));
        result
    });
    result.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

async fn dispatch(command: Command, games: &'static [Bundled]) -> Result<ExitCode> {
    match command {
        Command::Bots(args) => return bots::run(args, games, stop_signal()?).await,
        Command::Codegen(args) => codegen::run(args, games).await?,
        Command::Ctl(command) => return ctl::run(*command).await,
        Command::Dev(args) => dev::run(*args, games, stop_signal()?).await?,
        Command::MakeSecrets(args) => secrets::run(args).await?,
        Command::Nav(command) => path::bake::run(command)?,
        Command::New(args) => new::run(args)?,
        Command::Path(args) => path::run(&args)?,
        Command::Rehearse(args) => return rehearse::run(args, games).await,
        Command::Schema(command) => return schema::run(command, games).await,
        Command::Service(service) => serve::run(*service, games, stop_signal()?).await?,
        Command::Tables(command) => tables::run(command)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// A token that SIGTERM or Ctrl-C cancels. A second Ctrl-C ends the process at once.
fn stop_signal() -> Result<CancellationToken> {
    let stop = CancellationToken::new();
    #[cfg(unix)]
    {
        let mut terminate =
            tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
        let stop = stop.clone();
        tokio::spawn(async move { terminate.recv().await.inspect(|()| stop.cancel()) });
    }
    let interrupted = stop.clone();
    tokio::spawn(async move {
        let _ = tokio::signal::ctrl_c()
            .await
            .inspect(|()| interrupted.cancel());
        let _ = tokio::signal::ctrl_c()
            .await
            .inspect(|()| std::process::exit(130));
    });
    Ok(stop)
}

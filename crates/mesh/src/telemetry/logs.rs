//! The process's log.

use std::io::IsTerminal;

use anyhow::Context;
use log::{Log, Metadata, Record};
use tracing::{level_filters::LevelFilter, subscriber::set_global_default};
use tracing_log::{AsLog, LogTracer};
use tracing_subscriber::EnvFilter;

/// Sends logs to standard error, as text or as JSON lines. `RUST_LOG` overrides the default filter.
///
/// `divert` gets each line of the `log` crate first, and says whether it has taken the line.
pub fn start_logging(
    json: bool,
    default_filter: &str,
    divert: fn(&Record<'_>) -> bool,
) -> anyhow::Result<()> {
    let directives = std::env::var("RUST_LOG")
        .ok()
        .filter(|directives| !directives.is_empty());
    let filter = EnvFilter::try_new(directives.as_deref().unwrap_or(default_filter))
        .context("RUST_LOG is not valid")?;
    // At verbose levels these crates log the bytes on the wire, including tokens and passwords.
    let wire_loggers = [
        "tungstenite",
        "tokio_tungstenite",
        "h2",
        "hyper",
        "hyper_util",
        "rustls",
        "reqwest",
        "redis",
    ];

    let filter = wire_loggers
        .iter()
        .flat_map(|name| format!("{name}=warn").parse())
        .fold(filter, EnvFilter::add_directive);

    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr);
    if json {
        set_global_default(logs.json().flatten_event(true).finish())?;
    } else {
        let logs = logs.with_ansi(std::io::stderr().is_terminal());
        set_global_default(logs.with_target(false).finish())?;
    }

    let rest = LogTracer::new();
    log::set_logger(Box::leak(Box::new(Logger { divert, rest }))).map_err(anyhow::Error::msg)?;
    log::set_max_level(LevelFilter::current().as_log());
    Ok(())
}

struct Logger {
    divert: fn(&Record<'_>) -> bool,
    rest: LogTracer,
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        self.rest.enabled(metadata)
    }

    fn log(&self, record: &Record<'_>) {
        if !(self.divert)(record) {
            self.rest.log(record);
        }
    }

    fn flush(&self) {}
}

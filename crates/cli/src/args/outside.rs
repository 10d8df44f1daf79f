//! The flags for what lies beyond the world: endpoints, and files of events.

use std::{env, path::PathBuf};

use anyhow::{Context, Result};
use cellmesh_mesh::Secret;
use cellmesh_persistence::{Endpoint, Outside};
use clap::{Args, value_parser};

#[derive(Args)]
#[command(next_help_heading = "The outside world")]
pub(crate) struct OutsideArgs {
    /// The endpoints that the game may send requests to, with commas between them.
    /// CELLMESH_ENDPOINT_<NAME>_SECRET is sent as a bearer token, or in the header that
    /// CELLMESH_ENDPOINT_<NAME>_HEADER names
    #[arg(
        long,
        env = "CELLMESH_ENDPOINTS",
        value_name = "NAME=URL",
        value_delimiter = ',',
        hide_env_values = true
    )]
    endpoints: Vec<Secret>,
    /// Also write the game's events here, as one file of JSON Lines a day
    #[arg(long, env = "CELLMESH_EVENTS_DIR", value_name = "DIR")]
    events_dir: Option<PathBuf>,
    /// How many days SQL keeps an event
    #[arg(long, env = "CELLMESH_EVENT_DAYS", value_name = "N", default_value_t = 90, value_parser = value_parser!(u32).range(1..=36500))]
    event_days: u32,
}

impl OutsideArgs {
    pub(crate) fn config(self) -> Result<Outside> {
        let endpoints = self
            .endpoints
            .iter()
            .map(|endpoint| endpoint.expose().trim())
            .filter(|it| !it.is_empty())
            .map(|given| {
                let (name, url) = given
                    .split_once('=')
                    .context("--endpoints takes NAME=URL, such as shop=https://example.com/v1")?;
                let setting = |what| {
                    env::var(format!("CELLMESH_ENDPOINT_{}_{what}", name.to_uppercase())).ok()
                };
                let [secret, header] =
                    ["SECRET", "HEADER"].map(|what| setting(what).filter(|it| !it.is_empty()));
                Endpoint::new(name, url, secret.map(Secret::from), header)
            });
        Ok(Outside {
            endpoints: endpoints.collect::<Result<_>>()?,
            events_folder: self.events_dir,
            event_days: self.event_days,
        })
    }
}

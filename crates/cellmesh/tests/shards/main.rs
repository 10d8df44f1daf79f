//! The engine, through its public API and the harness that games use.
#![allow(clippy::unwrap_used)]

mod avatars;
mod calls;
mod crowds;
mod definitions;
mod durable;
mod entities;
mod game;
mod instances;
mod limits;
mod misuse;
mod modules;
mod movement;
mod moves;
mod outcomes;
mod outside;
mod paths;
mod plain;
mod probe;
mod properties;
mod recovery;
mod replication;
mod replies;
mod resume;
mod seams;
mod sessions;
mod systems;
mod ties;
mod tiles;
mod trades;
mod upgrades;
mod views;
mod watching;

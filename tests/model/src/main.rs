//! What the game model costs, as ratios within one run. It prints a report as JSON.
//!
//! This is a program of its own so that no other build has bevy_ecs in it.

mod bag;
mod base;
mod bevy;
mod field;
mod idle;
mod npc;
mod parallel;
mod timing;
mod untuned;

use serde_json::{Map, Value};

fn main() {
    let parts = [
        npc::run(),
        idle::run(),
        base::run(),
        untuned::run(),
        parallel::run(),
        bag::run(),
    ];
    let mut report = Map::new();
    for part in parts {
        if let Value::Object(figures) = part {
            report.extend(figures);
        }
    }
    println!("{:#}", Value::Object(report));
}

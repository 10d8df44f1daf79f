//! What the game model costs, as ratios within one run. It prints a report as JSON.
//!
//! Arguments name the workloads to run, such as `npc` for a profile. The default is all.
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

type Workload = (&'static str, fn() -> Value);

const WORKLOADS: [Workload; 6] = [
    ("npc", npc::run),
    ("idle", idle::run),
    ("base", base::run),
    ("untuned", untuned::run),
    ("parallel", parallel::run),
    ("bag", bag::run),
];

fn main() {
    let wanted = Vec::from_iter(std::env::args().skip(1));
    let mut report = Map::new();
    for (name, run) in WORKLOADS {
        if (wanted.is_empty() || wanted.iter().any(|wanted| wanted == name))
            && let Value::Object(figures) = run()
        {
            report.extend(figures);
        }
    }
    println!("{:#}", Value::Object(report));
}

//! `make bench-wide`: what else users wait for, each at a usual size and at ten times that.

mod crowds;
mod storms;
mod tools;

use anyhow::Result;
use serde_json::{Map, Value, json};

/// Measurements by name. Each is a time for the whole of its work, unless its name gives a unit of
/// work.
type Figures = Vec<(&'static str, f64)>;

pub(super) async fn run() -> Result<Value> {
    let mut report = Map::new();
    at_two_sizes(&mut report, 500, storms::run).await?;
    at_two_sizes(&mut report, 100, crowds::on_one_spot).await?;
    at_two_sizes(&mut report, 200, crowds::over_tls).await?;
    at_two_sizes(&mut report, 1000, tools::export_and_import).await?;
    at_two_sizes(&mut report, 5000, tools::generate_tables).await?;
    at_two_sizes(&mut report, 1000, tools::reload).await?;
    at_two_sizes(&mut report, 50, tools::harness).await?;
    at_two_sizes(&mut report, 200, tools::console).await?;
    Ok(json!({ "wide": report }))
}

async fn at_two_sizes(
    report: &mut Map<String, Value>,
    size: u32,
    measure: impl AsyncFn(u32) -> Result<Figures>,
) -> Result<()> {
    let usual = measure(size).await?;
    let large = measure(10 * size).await?;
    for ((name, usual), (_, large)) in usual.into_iter().zip(large) {
        let row =
            json!({ "size": size, "usual": usual, "tenfold": large, "growth": large / usual });
        eprintln!("{name}: {row}");
        report.insert(name.to_owned(), row);
    }
    Ok(())
}

fn millis_since(started: std::time::Instant) -> f64 {
    started.elapsed().as_secs_f64() * 1e3
}

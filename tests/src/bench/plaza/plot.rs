//! The report as a picture: what a player costs, and memory through the soak.

use std::{collections::BTreeMap, ops::Range, path::Path};

use anyhow::Result;
use plotters::{coord::Shift, prelude::*};
use serde_json::Value;

const SIZE: (u32, u32) = (1000, 380);
/// How far the y axis reaches beyond the highest point, to leave room for the legend.
const HEADROOM: f64 = 1.9;
/// Colours that colour-blind readers can also tell apart.
const COLOURS: [RGBColor; 5] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(90, 90, 90),
];

type Series<'a> = BTreeMap<&'a str, Vec<(f64, f64)>>;

/// Draws the parts that the report has.
pub(super) fn draw(report: &Value, svg: &Path) -> Result<()> {
    let canvas = SVGBackend::new(svg, SIZE).into_drawing_area();
    canvas.fill(&WHITE)?;
    let (left, right) = canvas.split_horizontally(SIZE.0 / 2);
    chart(
        &left,
        [
            "Server CPU for one player, each run",
            "Players",
            "µs a second",
        ],
        &costs(&report["rows"]),
        4,
    )?;
    chart(
        &right,
        ["Resident memory in the soak", "Seconds", "MiB"],
        &memory(&report["soak"]),
        2,
    )?;
    Ok(canvas.present()?)
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_default()
}

fn costs(rows: &Value) -> Series<'_> {
    let mut series = Series::new();
    for row in rows.as_array().into_iter().flatten() {
        let points = series
            .entry(row["server"].as_str().unwrap_or_default())
            .or_default();
        points.push((number(&row["players"]), number(&row["cpu_us"])));
    }
    series
}

fn memory(soak: &Value) -> Series<'_> {
    let points = |samples: &Vec<Value>| {
        let gap = number(&soak["seconds"]) / samples.len() as f64;
        (1..)
            .zip(samples)
            .map(|(count, mib)| (gap * f64::from(count), number(mib)))
            .collect()
    };
    let services = soak["mib"].as_object().into_iter().flatten();
    services
        .filter_map(|(service, samples)| Some((service.as_str(), points(samples.as_array()?))))
        .collect()
}

fn chart(
    area: &DrawingArea<SVGBackend, Shift>,
    [title, x, y]: [&str; 3],
    series: &Series,
    dot: u32,
) -> Result<()> {
    let axis = |of: fn(&(f64, f64)) -> f64, room: f64| -> Range<f64> {
        0.0..room * series.values().flatten().map(of).fold(1.0, f64::max)
    };
    let mut chart = ChartBuilder::on(area)
        .caption(title, ("sans-serif", 20))
        .margin(12)
        .x_label_area_size(44)
        .y_label_area_size(60)
        .build_cartesian_2d(axis(|point| point.0, 1.05), axis(|point| point.1, HEADROOM))?;
    let whole = |value: &f64| format!("{value:.0}");
    let mut mesh = chart.configure_mesh();
    mesh.x_desc(x)
        .y_desc(y)
        .x_label_formatter(&whole)
        .y_label_formatter(&whole)
        .x_labels(7)
        .y_labels(7);
    mesh.label_style(("sans-serif", 15))
        .max_light_lines(0)
        .draw()?;
    for ((name, points), colour) in series.iter().zip(COLOURS) {
        let dots = chart.draw_series(
            points
                .iter()
                .map(|point| Circle::new(*point, dot, colour.filled())),
        )?;
        dots.label(*name)
            .legend(move |(x, y)| Circle::new((x + 10, y), 4, colour.filled()));
    }
    let mut legend = chart.configure_series_labels();
    Ok(legend
        .position(SeriesLabelPosition::UpperRight)
        .label_font(("sans-serif", 15))
        .background_style(WHITE)
        .draw()?)
}

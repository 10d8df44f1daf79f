//! The flags of `cellmesh path` and `cellmesh nav`.

use std::{ops::RangeInclusive, path::PathBuf};

use cellmesh_maps::MeshPoint;
use cellmesh_nav::Query;
use clap::{ArgGroup, Args, Subcommand, ValueEnum, builder::NonEmptyStringValueParser};

#[derive(Args)]
#[command(group(ArgGroup::new("work").args(["scen", "from", "svg"]).multiple(true).required(true)))]
pub(crate) struct Path {
    /// A Moving AI .map or .mesh, a Tiled .tmx or .tmj, or a baked mesh
    pub(crate) map: PathBuf,
    /// Answer each query of a Moving AI scenario file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["from", "to"])]
    pub(crate) scen: Option<PathBuf>,
    /// The start of one query. On a grid 0,0 is the top left. On a baked mesh it is X,Y,Z
    #[arg(long, value_name = "X,Y", value_parser = point, allow_hyphen_values = true, requires = "to")]
    pub(crate) from: Option<MeshPoint>,
    /// The goal of that query
    #[arg(long, value_name = "X,Y", value_parser = point, allow_hyphen_values = true, requires = "from")]
    pub(crate) to: Option<MeshPoint>,
    /// The agent's radius, in tiles or metres
    #[arg(long, value_name = "R", value_parser = number(0.0..=Query::RADIUS_MAX), default_value_t = 0.0)]
    pub(crate) radius: f32,
    /// Where the goal cannot be reached, go to the nearest place that can
    #[arg(long)]
    pub(crate) nearest: bool,
    /// Let path segments run at any angle, as they always do on a mesh
    #[arg(long)]
    pub(crate) smooth: bool,
    /// Draw the map and the paths into this SVG file
    #[arg(long, value_name = "FILE")]
    pub(crate) svg: Option<PathBuf>,
}

#[derive(Subcommand)]
pub(crate) enum Nav {
    /// Make a navigation mesh from a level
    Bake(Bake),
}

#[derive(Args)]
pub(crate) struct Bake {
    /// An .obj, .gltf or .glb file
    pub(crate) level: PathBuf,
    /// Where to write the mesh [default: LEVEL, ending in .navmesh]
    #[arg(long, short, alias = "output", value_name = "FILE")]
    pub(crate) out: Option<PathBuf>,
    /// Draw the mesh from above into this SVG file
    #[arg(long, value_name = "FILE")]
    pub(crate) svg: Option<PathBuf>,
    /// The agent's radius
    #[arg(long, value_name = "METRES", value_parser = number(0.0..=16.0), default_value_t = 0.4)]
    pub(crate) radius: f32,
    /// The agent's height
    #[arg(long, value_name = "METRES", value_parser = number(0.1..=100.0), default_value_t = 1.8)]
    pub(crate) height: f32,
    /// The highest step that the agent climbs
    #[arg(long, value_name = "METRES", value_parser = number(0.0..=100.0), default_value_t = 0.4)]
    pub(crate) step: f32,
    /// The steepest slope that the agent walks
    #[arg(long, value_name = "DEGREES", value_parser = number(0.0..=89.0), default_value_t = 45.0)]
    pub(crate) slope: f32,
    /// The width of a voxel. A larger one bakes sooner, and loses narrow passages [default: a quarter of the radius, or half in a large level]
    #[arg(long, value_name = "METRES", value_parser = number(0.02..=10.0))]
    pub(crate) cell_size: Option<f32>,
    /// The axis that points up in the file
    #[arg(long, value_enum, ignore_case = true, default_value_t = Axis::Y)]
    pub(crate) up: Axis,
    /// The metres in one of the file's units, such as 0.01 for centimetres
    #[arg(long, value_name = "FACTOR", value_parser = number(1e-6..=1e6), default_value_t = 1.0)]
    pub(crate) scale: f32,
    /// Leave out the objects whose names start with this, such as doors. May be repeated
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub(crate) ignore: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Axis {
    Y,
    Z,
}

fn point(text: &str) -> Result<MeshPoint, &'static str> {
    let number = |word: &str| word.trim().parse::<f64>().ok().filter(|it| it.is_finite());
    let numbers: Option<Vec<f64>> = text.split(',').map(number).collect();
    match numbers.as_deref() {
        Some(&[x, z]) => Ok(MeshPoint { x, height: None, z }),
        Some(&[x, y, z]) => Ok(MeshPoint {
            x,
            height: Some(y),
            z,
        }),
        _ => Err(
            "expected a column and a row, such as 12,7, or a point on a baked mesh, such as 1.5,0,7",
        ),
    }
}

fn number(range: RangeInclusive<f32>) -> impl Fn(&str) -> Result<f32, String> + Clone {
    move |text| {
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| {
            format!(
                "expected a number from {} to {}",
                range.start(),
                range.end()
            )
        })
    }
}

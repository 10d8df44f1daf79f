//! `cellmesh nav bake`.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use cellmesh_bake::{Agent, Level, Up};
use cellmesh_nav::{Mesh, encode_baked};

use super::{mesh::draw, write_output};
use crate::args::{Axis, Nav};

/// A bake that is done by then shows no progress.
const QUIET_TIME: Duration = Duration::from_millis(300);

pub(crate) fn run(Nav::Bake(args): Nav) -> Result<()> {
    let started = Instant::now();
    let mut level = Level::load(&args.level, &args.ignore)?;
    let up = match args.up {
        Axis::Y => Up::Y,
        Axis::Z => Up::Z,
    };
    level.convert(up, args.scale);

    let agent = Agent {
        radius: args.radius,
        height: args.height,
        step: args.step,
        slope: args.slope,
    };
    let cell_size = args
        .cell_size
        .unwrap_or_else(|| cellmesh_bake::usual_cell_size(&level, agent));
    let progress = |step: &str| {
        if started.elapsed() >= QUIET_TIME {
            eprintln!("{:6.1} s  {step}", started.elapsed().as_secs_f32());
        }
    };
    let baked = cellmesh_bake::bake(&level, agent, cell_size, progress)
        .with_context(|| args.level.display().to_string())?;

    let out = args
        .out
        .unwrap_or_else(|| args.level.with_extension("navmesh"));
    write_output("--out", &out, [&*args.level], encode_baked(&baked))?;
    if let Some(svg) = &args.svg {
        write_output(
            "--svg",
            svg,
            [&*args.level, &out],
            draw(&Mesh::new(&baked)?, &[]),
        )?;
    }
    println!("{}: {} polygons", out.display(), baked.polygons.len());
    Ok(())
}

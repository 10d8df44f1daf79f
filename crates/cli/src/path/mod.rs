//! `cellmesh path` and `cellmesh nav`.

pub(crate) mod bake;
mod grid;
mod mesh;

use std::{
    io::{self, BufWriter, Write},
    path::Path,
};

use anyhow::{Context, Result, ensure};

use crate::args;

/// For each query, a path's length and its waypoints as text. `None` if there is no path.
type Answers = Vec<Option<(f64, String)>>;

pub(crate) fn run(args: &args::Path) -> Result<()> {
    let answers = match cellmesh_maps::load_mesh(&args.map)? {
        Some(file) => mesh::search(args, file)?,
        None => grid::search(args)?,
    };
    match print(&answers) {
        // A reader such as `head` may have read enough.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        printed => Ok(printed?),
    }
}

fn print(answers: &Answers) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    for answer in answers {
        match answer {
            Some((length, waypoints)) => writeln!(out, "{length:.8} {waypoints}")?,
            None => writeln!(out, "unreachable")?,
        }
    }
    out.flush()
}

fn write_svg(args: &args::Path, draw: impl FnOnce() -> String) -> Result<()> {
    let Some(file) = &args.svg else { return Ok(()) };
    let inputs = [Some(&*args.map), args.scen.as_deref()];
    write_output("--svg", file, inputs.into_iter().flatten(), draw())
}

/// Writes the file that a flag names, unless that is one of the command's other files.
fn write_output<'a>(
    flag: &str,
    file: &Path,
    others: impl IntoIterator<Item = &'a Path>,
    content: impl AsRef<[u8]>,
) -> Result<()> {
    if let Ok(existing) = file.canonicalize() {
        let is_same = |other: &Path| other.canonicalize().is_ok_and(|other| other == existing);
        ensure!(
            !others.into_iter().any(is_same),
            "{flag} would overwrite {}",
            file.display()
        );
    }
    std::fs::write(file, content).with_context(|| format!("cannot write {}", file.display()))
}

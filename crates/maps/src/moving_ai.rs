//! The maps and scenarios of the Moving AI Lab's benchmarks.

use std::path::Path;

use cellmesh_nav::{Grid, Tile};

use crate::{Error, Map, Source};

const OPEN: &str = ".GS";
const CLOSED: &str = "@OTW";

/// One line of a `.scen` file.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Scenario {
    /// The start.
    pub from: Tile,
    /// The goal.
    pub to: Tile,
    /// The length of a shortest path, as the file has it.
    pub length: f64,
}

pub(crate) fn read(source: &Source) -> Result<Map, Error> {
    let mut lines = source.lines();
    let mut sides = [None, None];
    let mut at = 1;
    for (number, line) in lines.by_ref() {
        at = number;
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["map"] => break,
            [] | ["type", "octile"] => {}
            [name @ ("width" | "height"), value] => {
                let tiles = value
                    .parse()
                    .map_err(|_| source.fault(at, format!("`{value:.32}` is not a {name}")))?;
                sides[usize::from(name == "height")] = Some(source.check_side(at, name, tiles)?);
            }
            _ => {
                return Err(
                    source.fault(at, "expected `type octile`, `height N`, `width N` or `map`")
                );
            }
        }
    }
    let [Some(width), Some(height)] = sides else {
        return Err(source.fault(at, "the header lacks a width or a height"));
    };

    let mut rows = Vec::new();
    for (number, row) in lines {
        at = number;
        if rows.len() == height as usize {
            return Err(source.fault(
                at,
                format!("there are more rows than the height of {height}"),
            ));
        } else if let Some((column, odd)) = (1..)
            .zip(row.chars())
            .find(|(_, it)| !OPEN.contains(*it) && !CLOSED.contains(*it))
        {
            return Err(source.fault(
                at,
                format!("column {column} has {odd:?}, which is none of `{OPEN}{CLOSED}`"),
            ));
        } else if row.len() != width as usize {
            return Err(source.fault(
                at,
                format!("the row has {} tiles, and the width is {width}", row.len()),
            ));
        }
        rows.push(row.as_bytes());
    }
    if rows.len() < height as usize {
        return Err(source.fault(
            at,
            format!("the map ends after {} of its {height} rows", rows.len()),
        ));
    }

    let grid = Grid::from_fn(width, height, |(x, y)| {
        OPEN.as_bytes().contains(&rows[y as usize][x as usize])
    });
    Ok(Map {
        grid,
        spawns: Vec::new(),
        origin: (0, 0),
    })
}

/// Reads a `.scen` file, whose queries must be for a map the size of this grid.
pub fn load_scenarios(path: &Path, grid: &Grid) -> Result<Vec<Scenario>, Error> {
    let source = Source::open(path)?;
    let queries = source
        .lines()
        .filter(|(_, line)| !line.is_empty() && !line.starts_with("version"));
    let scenarios = queries.map(|(at, line)| {
        // The bucket and the map's name come before these fields, and the name may contain spaces.
        let [_, .., width, height, from_x, from_y, to_x, to_y, length] =
            line.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return Err(source.fault(
                at,
                "expected a bucket, a map, its width and height, a start, a goal and a length",
            ));
        };
        let not_a_number =
            |text: &str| source.fault(at, format!("`{text:.32}` is not a number that fits here"));
        let whole = |text: &str| text.parse::<i32>().map_err(|_| not_a_number(text));
        if (
            whole(width)?.cast_unsigned(),
            whole(height)?.cast_unsigned(),
        ) != (grid.width(), grid.height())
        {
            let size = format!("{} by {}", grid.width(), grid.height());
            return Err(source.fault(
                at,
                format!("this is for a map of {width} by {height}, and the map is {size}"),
            ));
        }

        let from = (whole(from_x)?, whole(from_y)?);
        let to = (whole(to_x)?, whole(to_y)?);
        Ok(Scenario {
            from,
            to,
            length: length.parse().map_err(|_| not_a_number(length))?,
        })
    });

    let scenarios: Vec<_> = scenarios.collect::<Result<_, _>>()?;
    if scenarios.is_empty() {
        Err(source.fault(1, "the file has no scenario"))
    } else {
        Ok(scenarios)
    }
}

//! Connected regions, by union-find over the runs of open tiles in each row.
//!
//! Paths cut no corners, so tiles connect only by their four sides.

use crate::{Tile, grid::Tiles};

/// The runs of open tiles in each row, each with the first run of its region.
#[derive(Clone, Debug, Default)]
pub(crate) struct Regions {
    runs: Vec<Run>,
    /// The index in `runs` at which each row begins, and lastly the end of the last row.
    rows: Vec<u32>,
}

#[derive(Clone, Copy, Debug)]
struct Run {
    first: i32,
    last: i32,
    /// The run's parent in the union-find, never a later run than itself. After `find`, it is the
    /// first run of the region.
    leader: u32,
}

fn squared(a: Tile, b: Tile) -> u128 {
    u128::from(a.0.abs_diff(b.0)).pow(2) + u128::from(a.1.abs_diff(b.1)).pow(2)
}

impl Regions {
    /// A tile of the region that has the most, if any tile is open.
    pub(crate) fn in_largest(&self) -> Option<Tile> {
        let mut sizes = vec![0; self.runs.len()];
        for run in &self.runs {
            sizes[run.leader as usize] += run.last - run.first + 1;
        }
        let largest = (0..sizes.len()).max_by_key(|leader| sizes[*leader])?;
        let row = self
            .rows
            .partition_point(|start| *start as usize <= largest)
            - 1;
        Some((self.runs[largest].first, row as i32))
    }

    /// Recomputes the regions, reusing the memory.
    pub(crate) fn find(&mut self, tiles: &Tiles) {
        self.runs.clear();
        self.rows.clear();
        for y in 0..tiles.height {
            let mut above = self.rows.last().map_or(0, |start| *start as usize);
            let row_start = self.runs.len();
            self.rows.push(row_start as u32);

            let origin = tiles.rows.spot(0, y);
            let end = tiles.rows.spot(tiles.width, y);
            let mut from = tiles.rows.next(origin, true, end);
            while from < end {
                let to = tiles.rows.next(from, false, end);
                let first = (from - origin) as i32;
                let last = (to - origin) as i32 - 1;
                let own = self.runs.len() as u32;
                self.runs.push(Run {
                    first,
                    last,
                    leader: own,
                });

                // Join the new run to each run that it touches in the row above.
                above += self.runs[above..row_start]
                    .iter()
                    .take_while(|run| run.last < first)
                    .count();
                let touching = self.runs[above..row_start]
                    .iter()
                    .take_while(|run| run.first <= last)
                    .count();
                for other in above..above + touching {
                    self.join(own, other as u32);
                }

                from = tiles.rows.next(to, true, end);
            }
        }
        self.rows.push(self.runs.len() as u32);

        // Leaders point backwards, so one pass in order takes each run to its root.
        for index in 0..self.runs.len() {
            self.runs[index].leader = self.runs[self.runs[index].leader as usize].leader;
        }
    }

    fn join(&mut self, a: u32, b: u32) {
        let [a, b] = [a, b].map(|mut run| {
            while self.runs[run as usize].leader != run {
                let next = self.runs[self.runs[run as usize].leader as usize].leader;
                self.runs[run as usize].leader = next;
                run = next;
            }
            run
        });
        self.runs[a.max(b) as usize].leader = a.min(b);
    }

    fn row(&self, y: usize) -> Option<&[Run]> {
        Some(&self.runs[*self.rows.get(y)? as usize..*self.rows.get(y + 1)? as usize])
    }

    /// The region of an open tile.
    pub(crate) fn of(&self, (x, y): Tile) -> Option<u32> {
        let row = self.row(y.try_into().ok()?)?;
        row.get(row.partition_point(|run| run.last < x))
            .filter(|run| run.first <= x)
            .map(|run| run.leader)
    }

    /// The open tile that is nearest to the closed tile `from`, in any region. A tie goes to the
    /// tile nearest to `goal`.
    pub(crate) fn way_out(&self, from: Tile, goal: Tile) -> Option<Tile> {
        let rank = |tile: &Tile| (squared(*tile, from), squared(*tile, goal));
        let mut best: Option<Tile> = None;
        for distance in 0..self.rows.len() as i32 {
            if best.is_some_and(|best| squared((0, 0), (0, distance)) > rank(&best).0) {
                break;
            }
            for y in [from.1 - distance, from.1 + distance] {
                let runs = y
                    .try_into()
                    .ok()
                    .and_then(|y| self.row(y))
                    .unwrap_or_default();
                best = runs
                    .iter()
                    .map(|run| (from.0.clamp(run.first, run.last), y))
                    .chain(best)
                    .min_by_key(rank);
            }
        }
        best
    }

    /// The tile that is nearest to `goal` in a straight line, among those connected to the open
    /// tile `from`. A tie goes to the tile nearest to `from`.
    pub(crate) fn nearest(&self, from: Tile, goal: Tile) -> Option<Tile> {
        let rank = |tile: Tile| (squared(tile, goal), squared(tile, from));
        let region = self.of(from)?;
        let height = self.rows.len() as i32 - 1;
        let mut best = from;
        let middle = goal.1.clamp(0, height - 1);

        for rows in [
            &mut (middle..height) as &mut dyn Iterator<Item = i32>,
            &mut (0..middle).rev(),
        ] {
            for y in rows {
                if squared((goal.0, y), goal) > rank(best).0 {
                    break;
                }
                let runs = self
                    .row(y as usize)?
                    .iter()
                    .filter(|run| run.leader == region);
                best = runs
                    .map(|run| (goal.0.clamp(run.first, run.last), y))
                    .chain([best])
                    .min_by_key(|it| rank(*it))?;
            }
        }
        Some(best)
    }
}

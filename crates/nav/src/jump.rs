//! Jump Point Search.
//!
//! Among equally short paths, the search follows only those that go diagonally first. Such a path
//! turns only just past the end of a wall, at a *jump point*. From one jump point to the next it is
//! a diagonal run and then a straight run. The tile where those runs meet is never a node.
//!
//! The rest is A* over jump points, whose heuristic is the octile distance or the bound of the
//! [landmarks](crate::landmarks), whichever is greater:
//! 1. Take the open node with the lowest estimate.
//! 2. Jump straight on. On each side where a wall has just ended, also jump sideways and
//!    diagonally.
//! 3. Add each jump point that is reached, or the goal, to the open list.

use crate::{
    Tile,
    grid::Tiles,
    landmarks::{Distances, Landmarks},
    queue::Queue,
};

/// Step costs are whole numbers whose ratio is within 4e-10 of the square root of two. Two paths
/// are then ranked correctly unless one has 33,461 more diagonal steps than the other.
pub(crate) const STRAIGHT: u64 = 33_461;
pub(crate) const DIAGONAL: u64 = 47_321;

#[derive(Default)]
pub(crate) struct Jumper {
    /// A packed `Node` for each tile, row by row. A node counts only if its round is the current
    /// one, so nothing is cleared between searches. Plain numbers come zeroed from the system, so
    /// only the pages that searches reach take memory.
    nodes: Vec<[u64; 2]>,
    round: u32,
    open: Queue,
}

#[derive(Clone, Copy)]
struct Node {
    cost: u64,
    parent: u32,
    round: u32,
}

/// 12 bits of row and 12 of column.
fn pack((x, y): Tile) -> u32 {
    (y << 12 | x).cast_unsigned()
}

fn unpack(tile: u32) -> Tile {
    (
        (tile & 0xfff).cast_signed(),
        (tile >> 12 & 0xfff).cast_signed(),
    )
}

fn octile(from: Tile, to: Tile) -> u64 {
    let dx = u64::from(from.0.abs_diff(to.0));
    let dy = u64::from(from.1.abs_diff(to.1));
    dx.min(dy) * (DIAGONAL - STRAIGHT) + dx.max(dy) * STRAIGHT
}

impl Jumper {
    /// Says whether there is a path between two open tiles, and if so leaves its turns in `path`.
    pub(crate) fn search(
        &mut self,
        tiles: &Tiles,
        landmarks: Option<&Landmarks>,
        from: Tile,
        goal: Tile,
        path: &mut Vec<Tile>,
    ) -> bool {
        let count = tiles.width as usize * tiles.height as usize;
        self.round = self.round.wrapping_add(1);
        if self.nodes.len() < count || self.round == 0 {
            self.nodes = vec![[0; 2]; count.max(self.nodes.len())];
            self.round = 1;
        }
        self.open.clear();

        let Self { nodes, round, open } = self;
        let mut search = Search {
            tiles,
            goal,
            landmarks: landmarks.map(|landmarks| {
                (
                    landmarks,
                    landmarks.distances((goal.1 * tiles.width + goal.0) as usize),
                )
            }),
            nodes,
            round: *round,
            open,
            parent: pack(from),
        };
        let found = search.run(from);
        if found {
            search.trace(from, path);
        }
        found
    }
}

struct Search<'a> {
    tiles: &'a Tiles,
    goal: Tile,
    /// With the goal's distances to them.
    landmarks: Option<(&'a Landmarks, Distances)>,
    nodes: &'a mut [[u64; 2]],
    round: u32,
    open: &'a mut Queue,
    /// The node that is being expanded.
    parent: u32,
}

/// A tile, with its bit index in the row plane and in the column plane, and the cost of the path to
/// it.
#[derive(Clone, Copy)]
struct Cursor {
    x: i32,
    y: i32,
    row: usize,
    column: usize,
    cost: u64,
}

impl Search<'_> {
    fn index(&self, (x, y): Tile) -> usize {
        y as usize * self.tiles.width as usize + x as usize
    }

    /// At most the cost from a tile to the goal.
    #[inline(always)]
    fn cost_left(&self, tile: Tile) -> u64 {
        let octile = octile(tile, self.goal);
        match self.landmarks {
            Some((landmarks, goal)) => octile.max(landmarks.bound(self.index(tile), goal)),
            None => octile,
        }
    }

    fn node(&self, tile: Tile) -> Node {
        let [cost, rest] = self.nodes[self.index(tile)];
        Node {
            cost,
            parent: rest as u32,
            round: (rest >> 32) as u32,
        }
    }

    /// Records that a tile is reached from the node that is being expanded.
    fn record(&mut self, tile: Tile, cost: u64) {
        self.nodes[self.index(tile)] = [cost, u64::from(self.round) << 32 | u64::from(self.parent)];
    }

    fn cursor(&self, (x, y): Tile, cost: u64) -> Cursor {
        Cursor {
            x,
            y,
            row: self.tiles.rows.spot(x, y),
            column: self.tiles.columns.spot(y, x),
            cost,
        }
    }

    fn run(&mut self, from: Tile) -> bool {
        self.record(from, 0);
        if from == self.goal {
            return true;
        }

        let start = self.cursor(from, 0);
        let [east, west] = [
            self.along_row::<true>(start),
            self.along_row::<false>(start),
        ];
        let [south, north] = [
            self.along_column::<true>(start),
            self.along_column::<false>(start),
        ];
        self.diagonally::<true, true>(start, east && south);
        self.diagonally::<true, false>(start, east && north);
        self.diagonally::<false, true>(start, west && south);
        self.diagonally::<false, false>(start, west && north);

        while let Some((estimate, tile)) = self.open.pop() {
            let tile = unpack(tile);
            let Node { cost, parent, .. } = self.node(tile);
            if tile == self.goal {
                return true;
            } else if cost + self.cost_left(tile) != estimate {
                // A stale entry: the tile was reached again by a shorter path, and has been
                // expanded for that path.
                continue;
            }

            let at = self.cursor(tile, cost);
            let parent = unpack(parent);
            let dx = tile.0 - parent.0;
            let dy = tile.1 - parent.1;
            self.parent = pack(tile);
            match (dx.abs() > dy.abs(), dx > 0, dy > 0) {
                (true, true, _) => self.expand_in_row::<true>(at),
                (true, false, _) => self.expand_in_row::<false>(at),
                (false, _, true) => self.expand_in_column::<true>(at),
                (false, _, false) => self.expand_in_column::<false>(at),
            }
        }
        false
    }

    /// Expands a node that was reached along a row: jumps straight on, and round the end of the
    /// wall on either side.
    fn expand_in_row<const EAST: bool>(&mut self, at: Cursor) {
        let rows = &self.tiles.rows;
        let ahead = self.along_row::<EAST>(at);
        let has_wall_end = |beside: usize| {
            rows.is_open(beside) && !rows.is_open(if EAST { beside - 1 } else { beside + 1 })
        };
        if has_wall_end(at.row + rows.stride()) {
            self.along_column::<true>(at);
            self.diagonally::<EAST, true>(at, ahead);
        }
        if has_wall_end(at.row - rows.stride()) {
            self.along_column::<false>(at);
            self.diagonally::<EAST, false>(at, ahead);
        }
    }

    fn expand_in_column<const SOUTH: bool>(&mut self, at: Cursor) {
        let columns = &self.tiles.columns;
        let ahead = self.along_column::<SOUTH>(at);
        let has_wall_end = |beside: usize| {
            columns.is_open(beside) && !columns.is_open(if SOUTH { beside - 1 } else { beside + 1 })
        };
        if has_wall_end(at.column + columns.stride()) {
            self.along_row::<true>(at);
            self.diagonally::<true, SOUTH>(at, ahead);
        }
        if has_wall_end(at.column - columns.stride()) {
            self.along_row::<false>(at);
            self.diagonally::<false, SOUTH>(at, ahead);
        }
    }

    /// Steps diagonally for as long as both tiles beside the step are open, and jumps straight on
    /// from each tile.
    #[inline(always)]
    fn diagonally<const EAST: bool, const SOUTH: bool>(
        &mut self,
        mut at: Cursor,
        mut has_room: bool,
    ) {
        let dx: i32 = if EAST { 1 } else { -1 };
        let dy: i32 = if SOUTH { 1 } else { -1 };
        let row_step = dy as isize * self.tiles.rows.stride() as isize + dx as isize;
        let column_step = dx as isize * self.tiles.columns.stride() as isize + dy as isize;
        while has_room {
            let row = at.row.wrapping_add_signed(row_step);
            let column = at.column.wrapping_add_signed(column_step);
            at = Cursor {
                x: at.x + dx,
                y: at.y + dy,
                row,
                column,
                cost: at.cost + DIAGONAL,
            };
            if !self.tiles.rows.is_open(row) {
                return;
            } else if (at.x, at.y) == self.goal {
                self.reach(self.goal, at.cost);
                return;
            }
            has_room = self.along_row::<EAST>(at) & self.along_column::<SOUTH>(at);
        }
    }

    /// Jumps along a row, and says whether the next tile in it is open.
    #[inline(always)]
    fn along_row<const EAST: bool>(&mut self, at: Cursor) -> bool {
        let scanned = self.tiles.rows.scan::<EAST>(at.row);
        let to_goal = if EAST {
            self.goal.0 - at.x
        } else {
            at.x - self.goal.0
        };
        if let Some(steps) = landing(scanned, at.y == self.goal.1, to_goal) {
            self.reach(
                (if EAST { at.x + steps } else { at.x - steps }, at.y),
                at.cost + steps as u64 * STRAIGHT,
            );
        }
        scanned != (1, false)
    }

    #[inline(always)]
    fn along_column<const SOUTH: bool>(&mut self, at: Cursor) -> bool {
        let scanned = self.tiles.columns.scan::<SOUTH>(at.column);
        let to_goal = if SOUTH {
            self.goal.1 - at.y
        } else {
            at.y - self.goal.1
        };
        if let Some(steps) = landing(scanned, at.x == self.goal.0, to_goal) {
            self.reach(
                (at.x, if SOUTH { at.y + steps } else { at.y - steps }),
                at.cost + steps as u64 * STRAIGHT,
            );
        }
        scanned != (1, false)
    }

    #[inline(always)]
    fn reach(&mut self, tile: Tile, cost: u64) {
        let known = self.node(tile);
        if known.round != self.round || cost < known.cost {
            self.record(tile, cost);
            self.open.push(cost + self.cost_left(tile), pack(tile));
        }
    }

    fn trace(&self, from: Tile, path: &mut Vec<Tile>) {
        let direction = |from: Tile, to: Tile| ((to.0 - from.0).signum(), (to.1 - from.1).signum());
        let mut tile = self.goal;
        path.clear();
        path.push(tile);
        while tile != from {
            let parent = unpack(self.node(tile).parent);
            let (dx, dy) = direction(parent, tile);
            let steps = (tile.0 - parent.0).abs().min((tile.1 - parent.1).abs());
            for point in [(parent.0 + dx * steps, parent.1 + dy * steps), parent] {
                match &mut path[..] {
                    [.., last] if *last == point => {}
                    [.., before, last] if direction(*before, *last) == direction(*last, point) => {
                        *last = point
                    }
                    _ => path.push(point),
                }
            }
            tile = parent;
        }
        path.reverse();
    }
}

/// How many steps a straight jump takes, to the goal or else to a jump point. `None` if the jump
/// ends at a wall.
#[inline(always)]
fn landing((steps, is_open): (usize, bool), in_line_with_goal: bool, to_goal: i32) -> Option<i32> {
    if in_line_with_goal && (1..steps as i32).contains(&to_goal) {
        Some(to_goal)
    } else {
        is_open.then_some(steps as i32)
    }
}

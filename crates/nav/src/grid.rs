//! A map of open and closed tiles.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicU64, Ordering},
};

use crate::{
    Tile,
    landmarks::{self, Landmarks},
    plane::{Plane, UndoLog},
    regions::Regions,
};

/// A map of open and closed tiles. Everything outside it is closed.
#[derive(Clone, Debug)]
pub struct Grid {
    pub(crate) tiles: Tiles,
    pub(crate) regions: Regions,
    /// Unique to each state of a grid, so two grids with the same version are equal.
    pub(crate) version: u64,
    /// Shared with the grid's copies. Absent once a tile is open that was closed at first.
    original: Option<Arc<Original>>,
}

/// A grid as it was made, and its landmarks once a search has needed them.
#[derive(Debug)]
struct Original {
    tiles: Tiles,
    /// A tile of the largest region.
    start: Tile,
    landmarks: OnceLock<Landmarks>,
}

/// The same tiles by rows and by columns.
#[derive(Clone, Debug)]
pub(crate) struct Tiles {
    pub(crate) width: i32,
    pub(crate) height: i32,
    pub(crate) rows: Plane,
    pub(crate) columns: Plane,
}

/// What stamps have changed in the rows and in the columns.
pub(crate) type Changes = [UndoLog; 2];

impl Grid {
    /// The longest side.
    pub const SIDE_MAX: u32 = 4096;

    /// A grid that is open wherever `is_open` says so.
    ///
    /// # Panics
    /// If a side is longer than [`SIDE_MAX`](Self::SIDE_MAX).
    pub fn from_fn(width: u32, height: u32, mut is_open: impl FnMut(Tile) -> bool) -> Self {
        assert!(
            width.max(height) <= Self::SIDE_MAX,
            "a grid's side is at most {}",
            Self::SIDE_MAX
        );
        let rows = Plane::new(width as usize, height as usize);
        let columns = Plane::new(height as usize, width as usize);
        let tiles = Tiles {
            width: width.cast_signed(),
            height: height.cast_signed(),
            rows,
            columns,
        };
        let all = (0..tiles.height).flat_map(|y| (0..width.cast_signed()).map(move |x| (x, y)));
        let mut grid = Self {
            tiles,
            regions: Regions::default(),
            version: 0,
            original: None,
        };
        grid.set(all.filter(|tile| is_open(*tile)).map(|tile| (tile, true)));

        if width as usize * height as usize <= landmarks::TILES_MAX
            && let Some(start) = grid.regions.in_largest()
        {
            grid.original = Some(Arc::new(Original {
                tiles: grid.tiles.clone(),
                start,
                landmarks: OnceLock::new(),
            }));
        }
        grid
    }

    pub(crate) fn landmarks(&self) -> Option<&Landmarks> {
        let Original {
            tiles,
            start,
            landmarks,
        } = self.original.as_deref()?;
        Some(landmarks.get_or_init(|| Landmarks::find(tiles, *start)))
    }

    /// The number of columns.
    pub fn width(&self) -> u32 {
        self.tiles.width.cast_unsigned()
    }

    /// The number of rows.
    pub fn height(&self) -> u32 {
        self.tiles.height.cast_unsigned()
    }

    /// Whether a tile is on the grid and can be walked on.
    pub fn is_open(&self, tile: Tile) -> bool {
        self.tiles.is_open(tile)
    }

    /// Opens and closes tiles, as for a door or a building. Tiles outside the grid are ignored.
    ///
    /// Each call recomputes the connected regions, so make all the changes of one moment in one
    /// call.
    pub fn set(&mut self, tiles: impl IntoIterator<Item = (Tile, bool)>) {
        static VERSIONS: AtomicU64 = AtomicU64::new(0);
        let Tiles {
            width,
            height,
            rows,
            columns,
        } = &mut self.tiles;
        // With this many changed words, `refresh` recomputes every word anyway.
        let changed_max = (*width as usize + 64) * (*height as usize + 64) / 64;
        let mut changed_rows = Vec::new();
        let mut changed_columns = Vec::new();
        for ((x, y), open) in tiles {
            if !(0..*width).contains(&x) || !(0..*height).contains(&y) {
                continue;
            }
            self.original
                .take_if(|original| open && !original.tiles.is_open((x, y)));
            changed_rows.extend(rows.set(rows.spot(x, y), open));
            changed_columns.extend(columns.set(columns.spot(y, x), open));
            changed_rows.truncate(changed_max);
            changed_columns.truncate(changed_max);
        }

        rows.refresh(&changed_rows);
        columns.refresh(&changed_columns);
        self.regions.find(&self.tiles);
        self.version = VERSIONS.fetch_add(1, Ordering::Relaxed);
    }

    /// The grid for an agent that is a disc: a tile is open if the disc, centred there, overlaps no
    /// closed tile. `size` is the square of the disc's diameter, rounded up.
    pub(crate) fn for_disc(&self, size: u32) -> Self {
        // Twice the gap from a tile's centre to another tile, along one axis.
        let gap = |offset: i32| (2 * offset.unsigned_abs()).saturating_sub(1);
        let reach = |dy: i32| {
            (0..)
                .take_while(|dx| gap(*dx).pow(2) + gap(dy).pow(2) < size)
                .last()
        };
        let reaches: Vec<i32> = (0..).map_while(reach).collect();
        let is_clear = |(x, y): Tile, reach: &i32| self.tiles.is_span_open(x - reach, x + reach, y);
        Self::from_fn(self.width(), self.height(), |(x, y)| {
            (0..)
                .zip(&reaches)
                .all(|(dy, reach)| is_clear((x, y - dy), reach) && is_clear((x, y + dy), reach))
        })
    }
}

impl Tiles {
    fn contains(&self, (x, y): Tile) -> bool {
        (0..self.width).contains(&x) && (0..self.height).contains(&y)
    }

    pub(crate) fn is_open(&self, (x, y): Tile) -> bool {
        self.contains((x, y)) && self.rows.is_open(self.rows.spot(x, y))
    }

    pub(crate) fn is_span_open(&self, first: i32, last: i32, y: i32) -> bool {
        self.contains((first, y)) && self.contains((last, y)) && {
            let end = self.rows.spot(last, y) + 1;
            self.rows.next(self.rows.spot(first, y), false, end) == end
        }
    }

    pub(crate) fn undo(&mut self, original: &Self, [rows, columns]: &mut Changes) {
        self.rows.undo(&original.rows, rows);
        self.columns.undo(&original.columns, columns);
    }
}

//! How a map's author marks walls: by properties, and by collision shapes on a tileset's tiles.

use tiled::{ObjectAlignment, Properties, PropertyValue, TileId, TileRenderSize, Tileset};

use super::shapes::{Outline, Point};

const BLOCKING_WORDS: [&str; 14] = [
    "block",
    "blocked",
    "blocking",
    "blocksmovement",
    "collide",
    "collidable",
    "collider",
    "collision",
    "impassable",
    "obstacle",
    "solid",
    "unwalkable",
    "wall",
    "nowalk",
];
const OPEN_WORDS: [&str; 3] = ["walkable", "passable", "walk"];

/// `Some(true)` if a name means "blocks", and `Some(false)` if it means "open". Case, punctuation,
/// digits and plurals are ignored.
pub(super) fn meaning(name: &str) -> Option<bool> {
    let letters = String::from_iter(
        name.to_lowercase()
            .chars()
            .filter(|sign| sign.is_alphabetic()),
    );
    let word = ["is", "has", "can"]
        .into_iter()
        .find_map(|prefix| letters.strip_prefix(prefix))
        .unwrap_or(&letters);
    let word = word.strip_suffix("layer").unwrap_or(word);
    let word = word.strip_suffix('s').unwrap_or(word);
    if BLOCKING_WORDS.contains(&word) {
        Some(true)
    } else {
        OPEN_WORDS.contains(&word).then_some(false)
    }
}

/// Whether the properties say that something blocks, or `None` if they do not say. A value may be a
/// bool, a number or a text. If they disagree, blocking wins.
pub(super) fn blocks(properties: &Properties) -> Result<Option<bool>, String> {
    let mut verdict = None;
    for (name, value) in properties {
        let own = match (value, meaning(name)) {
            (PropertyValue::ClassValue { properties, .. }, _) => blocks(properties)?,
            (_, Some(true_blocks)) => {
                let unclear =
                    || format!("has the property `{name}`, which is neither true nor false");
                Some(truth(value).ok_or_else(unclear)? == true_blocks)
            }
            (_, None) => None,
        };
        verdict = verdict.max(own);
    }
    Ok(verdict)
}

fn truth(value: &PropertyValue) -> Option<bool> {
    match value {
        PropertyValue::BoolValue(flag) => Some(*flag),
        PropertyValue::IntValue(number) => Some(*number != 0),
        PropertyValue::FloatValue(number) => Some(*number != 0.0),
        PropertyValue::StringValue(text) => match text.trim().to_lowercase().as_str() {
            "true" | "yes" => Some(true),
            "false" | "no" => Some(false),
            other => other.parse::<f64>().ok().map(|number| number != 0.0),
        },
        _ => None,
    }
}

pub(super) fn is_called_wall(name: &str) -> bool {
    meaning(name) == Some(true)
}

/// What a tileset says of one of its tiles.
pub(super) enum TileCollision {
    Open,
    Whole,
    /// Collision shapes, in the pixels of the tile's image.
    Shapes(Vec<Outline>),
}

/// A tile of a tileset, with the flips that it is placed with.
#[derive(Clone, Copy)]
pub(super) struct Placed<'map> {
    pub(super) tileset: &'map Tileset,
    pub(super) id: TileId,
    pub(super) flips: Flips,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Flips {
    pub(super) horizontal: bool,
    pub(super) vertical: bool,
    pub(super) diagonal: bool,
}

impl Placed<'_> {
    pub(super) fn collision(self) -> Result<TileCollision, String> {
        let name = &self.tileset.name;
        let by_tileset = blocks(&self.tileset.properties)
            .map_err(|fault| format!("the tileset `{name}` {fault}"))?;
        let tile = self.tileset.get_tile(self.id);
        let mut verdict = by_tileset;
        let mut shapes = Vec::new();
        if let Some(tile) = &tile {
            let own = blocks(&tile.properties)
                .map_err(|fault| format!("tile {} of the tileset `{name}` {fault}", self.id))?;
            verdict = own
                .or(is_called_wall(&tile.user_type).then_some(true))
                .or(by_tileset);
            let objects = tile.collision.iter().flat_map(|group| group.object_data());
            for object in objects {
                let outline = Outline::of(&object.shape).placed(object);
                let is_trigger = blocks(&object.properties)
                    .map_err(|fault| format!("a shape of the tileset `{name}` {fault}"))?
                    == Some(false);
                if !is_trigger && !outline.is_point() {
                    shapes.push(self.flipped(outline));
                }
            }
        }
        Ok(match verdict {
            Some(false) => TileCollision::Open,
            _ if !shapes.is_empty() => TileCollision::Shapes(shapes),
            Some(true) => TileCollision::Whole,
            None => TileCollision::Open,
        })
    }

    /// The size of the tile's image, after flipping.
    pub(super) fn size(self) -> Point {
        let own = self
            .tileset
            .get_tile(self.id)
            .and_then(|tile| tile.image_rect);
        let usual = (
            self.tileset.tile_width.into(),
            self.tileset.tile_height.into(),
        );
        let (width, height) = own.map_or(usual, |rect| (rect.width.into(), rect.height.into()));
        if self.flips.diagonal {
            (height, width)
        } else {
            (width, height)
        }
    }

    fn flipped(self, outline: Outline) -> Outline {
        let (width, height) = self.size();
        outline.map(|(x, y)| {
            let (x, y) = if self.flips.diagonal { (y, x) } else { (x, y) };
            (
                if self.flips.horizontal { width - x } else { x },
                if self.flips.vertical { height - y } else { y },
            )
        })
    }

    fn stretched(self, outline: Outline, to: Point) -> Outline {
        let (width, height) = self.size();
        outline.map(|(x, y)| (x * to.0 / width, y * to.1 / height))
    }

    fn offset(self) -> Point {
        (self.tileset.offset_x.into(), self.tileset.offset_y.into())
    }

    /// Places one of the tile's shapes relative to the top left corner of its cell in a layer. The
    /// image stands on the cell's lower edge.
    pub(super) fn in_cell(self, shape: Outline, cell: Point) -> Outline {
        let size = if self.tileset.tile_render_size == TileRenderSize::Grid {
            cell
        } else {
            self.size()
        };
        self.stretched(shape, size)
            .moved((0.0, cell.1 - size.1))
            .moved(self.offset())
    }

    /// The outline of the whole image, placed as by [`in_cell`](Self::in_cell). A tile whose size
    /// is not known fills its cell.
    pub(super) fn image_in_cell(self, cell: Point) -> Outline {
        let (width, height) = self.size();
        if width <= 1.0 || height <= 1.0 {
            return Outline::rectangle(cell);
        }
        self.in_cell(Outline::rectangle((width, height)), cell)
    }

    /// Places one of the tile's shapes relative to the position of an object that shows the tile at
    /// `size`.
    pub(super) fn in_object(self, shape: Outline, size: Point) -> Outline {
        self.aligned(self.stretched(shape, size), size)
    }

    /// Shifts an outline from a tile object's top left corner to its anchor, which the tileset's
    /// object alignment gives.
    pub(super) fn aligned(self, outline: Outline, (width, height): Point) -> Outline {
        let (across, down) = match self.tileset.object_alignment {
            ObjectAlignment::TopLeft => (0.0, 0.0),
            ObjectAlignment::Top => (0.5, 0.0),
            ObjectAlignment::TopRight => (1.0, 0.0),
            ObjectAlignment::Left => (0.0, 0.5),
            ObjectAlignment::Center => (0.5, 0.5),
            ObjectAlignment::Right => (1.0, 0.5),
            ObjectAlignment::BottomLeft | ObjectAlignment::Unspecified => (0.0, 1.0),
            ObjectAlignment::Bottom => (0.5, 1.0),
            ObjectAlignment::BottomRight => (1.0, 1.0),
        };
        outline
            .moved((-across * width, -down * height))
            .moved(self.offset())
    }
}

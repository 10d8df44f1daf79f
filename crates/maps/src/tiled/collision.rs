//! What a map's author has said of walls: by properties, and by shapes on a tileset's tiles.

use tiled::{ObjectAlignment, Properties, PropertyValue, TileId, TileRenderSize, Tileset};

use super::shapes::{Outline, Point};

const BLOCKING_PROPERTIES: [&str; 11] = [
    "collides",
    "collide",
    "collision",
    "collisions",
    "collidable",
    "collider",
    "solid",
    "blocked",
    "blocking",
    "obstacle",
    "wall",
];
const OPEN_PROPERTIES: [&str; 2] = ["walkable", "passable"];

/// Whether the properties say that something blocks, in whatever type the author has given them.
pub(super) fn blocks(properties: &Properties) -> Result<Option<bool>, String> {
    let mut verdict = None;
    for (name, value) in properties {
        let plain = name.to_lowercase().replace(['_', ' '], "");
        let plain = plain.strip_prefix("is").unwrap_or(&plain);
        let means_open = OPEN_PROPERTIES.contains(&plain);
        if means_open || BLOCKING_PROPERTIES.contains(&plain) {
            let unclear = || {
                format!("has the property `{name}` with {value:?}, which is neither true nor false")
            };
            let blocks = truth(value).ok_or_else(unclear)? != means_open;
            verdict = Some(blocks || verdict == Some(true));
        }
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
    name.eq_ignore_ascii_case("wall")
}

/// What a tileset says of one of its tiles.
pub(super) enum TileCollision {
    Open,
    Whole,
    /// In the pixels of the tile's image.
    Shapes(Vec<Outline>),
}

/// A tile as it is placed.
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
            let outlines = objects.map(|object| Outline::of(&object.shape).placed(object));
            shapes.extend(
                outlines
                    .filter(|outline| !outline.is_point())
                    .map(|outline| self.flipped(outline)),
            );
        }
        Ok(match verdict {
            Some(false) => TileCollision::Open,
            _ if !shapes.is_empty() => TileCollision::Shapes(shapes),
            Some(true) => TileCollision::Whole,
            None => TileCollision::Open,
        })
    }

    /// The size of its image, as it is placed.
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

    /// A shape of the tile, from the top left corner of its cell in a layer. The image stands on the cell's lower edge.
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

    /// A shape of the tile, from the position of an object that shows the tile at a size.
    pub(super) fn in_object(self, shape: Outline, size: Point) -> Outline {
        self.aligned(self.stretched(shape, size), size)
    }

    /// Moves what hangs from the top left corner of such an object to where the tileset has the object's position.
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

//! Flattens a map's groups of layers, and visits a layer's tiles.

use std::panic::{self, AssertUnwindSafe};

use cellmesh_nav::Tile;
use tiled::{ChunkData, LayerTileData, LayerType, TileLayer};

use super::{collision, shapes::Point};

/// A layer, with the offset and the collision setting that it inherits from its groups.
pub(super) struct Layer<'map> {
    pub(super) own: tiled::Layer<'map>,
    /// In pixels.
    pub(super) offset: Point,
    /// Whether the whole layer blocks. `None` leaves that to each tile and object.
    pub(super) collides: Option<bool>,
}

/// Replaces each group with its layers. An error is a layer's name and what is wrong with that
/// layer.
pub(super) fn flatten<'map>(
    layers: Vec<tiled::Layer<'map>>,
    group_offset: Point,
    group_collides: Option<bool>,
) -> Result<Vec<Layer<'map>>, (String, String)> {
    let mut flat = Vec::new();
    for own in layers {
        let offset = (
            group_offset.0 + f64::from(own.offset_x),
            group_offset.1 + f64::from(own.offset_y),
        );
        let by_property =
            collision::blocks(&own.properties).map_err(|fault| (own.name.clone(), fault))?;
        let by_name = names_walls(&own.name) || names_walls(&own.user_type);
        let collides = by_property.or(by_name.then_some(true)).or(group_collides);
        match own.layer_type() {
            LayerType::Group(group) => {
                flat.extend(flatten(group.layers().collect(), offset, collides)?)
            }
            _ => flat.push(Layer {
                own,
                offset,
                collides,
            }),
        }
    }
    Ok(flat)
}

fn names_walls(name: &str) -> bool {
    let name = name.trim().to_lowercase();
    name.starts_with("collision")
        || name.starts_with("obstacle")
        || collision::is_called_wall(&name)
}

/// Whether a name, such as `walls_top` or `Tile Collision`, hints that its layer blocks without
/// saying so clearly.
pub(super) fn mentions_walls(name: &str) -> bool {
    name.split(|sign: char| !sign.is_alphabetic())
        .any(collision::is_called_wall)
}

/// Visits each place that has a tile, row by row within a chunk. Returns `None` if a finite layer
/// does not have the map's size.
pub(super) fn for_each_tile(
    layer: &TileLayer<'_>,
    size: (u32, u32),
    mut visit: impl FnMut(Tile, &LayerTileData),
) -> Option<()> {
    let places = |width: u32, height: u32| {
        (0..height.cast_signed()).flat_map(move |y| (0..width.cast_signed()).map(move |x| (x, y)))
    };
    match layer {
        TileLayer::Finite(layer) => {
            // The tiled crate checks a place against the layer's stated size, and panics if the
            // base64 data is shorter. Probe the last tile to find that out.
            let last = || {
                layer
                    .get_tile_data(size.0.cast_signed() - 1, size.1.cast_signed() - 1)
                    .is_some()
            };
            if (layer.width(), layer.height()) != size
                || panic::catch_unwind(AssertUnwindSafe(last)).is_err()
            {
                return None;
            }
            for (x, y) in places(size.0, size.1) {
                if let Some(tile) = layer.get_tile_data(x, y) {
                    visit((x, y), tile);
                }
            }
        }
        TileLayer::Infinite(layer) => {
            let mut chunks = Vec::from_iter(layer.chunk_data());
            chunks.sort_by_key(|((x, y), _)| (*y, *x));
            for ((chunk_x, chunk_y), chunk) in chunks {
                let corner = (
                    chunk_x * ChunkData::WIDTH.cast_signed(),
                    chunk_y * ChunkData::HEIGHT.cast_signed(),
                );
                for (x, y) in places(ChunkData::WIDTH, ChunkData::HEIGHT) {
                    if let Some(tile) = chunk.get_tile_data(x, y) {
                        visit((corner.0 + x, corner.1 + y), tile);
                    }
                }
            }
        }
    }
    Some(())
}

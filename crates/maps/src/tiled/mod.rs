//! Tiled's maps: which layers block, and which objects mark places.

mod json;
mod shapes;
mod xml;

use cellmesh_nav::{Grid, Tile};
use tiled::{LayerType, Object, Orientation, PropertyValue, TileLayer};

use self::shapes::Outline;
use crate::{Error, Map, Source, Spawn};

pub(crate) fn read_xml(source: &Source) -> Result<Map, Error> {
    xml::check_csv_layers(source)?;
    interpret(source, &xml::parse(&source.path, &source.text)?)
}

/// The tiled crate reads no JSON, so it is given the same map as XML.
pub(crate) fn read_json(source: &Source) -> Result<Map, Error> {
    let parsed = xml::parse(&source.path, &json::to_xml(source)?);
    interpret(source, &parsed.map_err(|error| error.at(source.line_of("\"layers\"")))?)
}

/// A layer with what it has from the groups that it is in.
struct Layer<'map> {
    layer: tiled::Layer<'map>,
    /// In pixels.
    offset: (f32, f32),
    collides: bool,
}

fn flatten<'map>(layers: Vec<tiled::Layer<'map>>, offset: (f32, f32), in_collisions: bool) -> Vec<Layer<'map>> {
    let flattened = layers.into_iter().flat_map(|layer| {
        let (name, offset) = (layer.name.to_lowercase(), (offset.0 + layer.offset_x, offset.1 + layer.offset_y));
        let collides = match layer.properties.get("collides") {
            Some(PropertyValue::BoolValue(collides)) => *collides,
            _ => in_collisions || name.starts_with("collision") || name.starts_with("obstacle"),
        };
        match layer.layer_type() {
            LayerType::Group(group) => flatten(group.layers().collect(), offset, collides),
            _ => vec![Layer { layer, offset, collides }],
        }
    });
    flattened.collect()
}

fn interpret(source: &Source, map: &tiled::Map) -> Result<Map, Error> {
    let header = source.line_of("orientation");
    if map.orientation != Orientation::Orthogonal || map.infinite() {
        return Err(source.fault(header, "the map must be orthogonal, and not infinite"));
    } else if map.tile_width == 0 || map.tile_height == 0 {
        return Err(source.fault(header, "the tiles have no size"));
    }
    let (width, height) = (
        source.check_side(header, "width", map.width.into())?,
        source.check_side(header, "height", map.height.into())?,
    );
    let mut layers = flatten(map.layers().collect(), (0.0, 0.0), false);
    if !layers.iter().any(|layer| layer.collides) {
        layers.iter_mut().for_each(|it| it.collides = ["wall", "walls"].contains(&&*it.layer.name.to_lowercase()));
    }
    if !layers.iter().any(|layer| layer.collides) {
        return Err(
            source.fault(header, "no layer blocks: name one `collisions`, or give it the bool property `collides`")
        );
    }

    let (mut closed, mut spawns) = (vec![false; (width * height) as usize], Vec::new());
    let mut close = |(x, y): Tile| closed[y as usize * width as usize + x as usize] = true;
    for Layer { layer, offset, collides } in &layers {
        match layer.layer_type() {
            LayerType::Tiles(tiles) if *collides || layer.name.to_lowercase().starts_with("spawn") => {
                let filled = filled(&tiles, width, height).ok_or_else(|| {
                    let line = source.line_of(&format!("\"{}\"", layer.name));
                    source.fault(
                        line,
                        format!("the layer `{}` does not have the map's {width} by {height} tiles", layer.name),
                    )
                })?;
                for tile in filled {
                    if *collides { close(tile) } else { spawns.push(Spawn { name: layer.name.clone(), tile }) }
                }
            }
            LayerType::Objects(objects) => {
                let is_wall = |object: &Object<'_>| {
                    [&object.name, &object.user_type].iter().any(|it| it.eq_ignore_ascii_case("wall"))
                };
                let names_walls = objects.objects().any(|object| is_wall(&object));
                for object in objects.objects() {
                    let outline = Outline::of(&object, *offset, (map.tile_width, map.tile_height));
                    let label = [&object.name, &object.user_type].into_iter().find(|label| !label.is_empty());
                    if *collides && !outline.is_point() && (!names_walls || label.is_none() || is_wall(&object)) {
                        outline.cover(width, height, &mut close);
                    } else {
                        spawns.push(Spawn { name: label.unwrap_or(&layer.name).clone(), tile: outline.centre() });
                    }
                }
            }
            _ => {}
        }
    }
    let grid = Grid::from_fn(width, height, |(x, y)| !closed[y as usize * width as usize + x as usize]);
    Ok(Map { grid, spawns })
}

/// The places that have a tile, if the layer has the map's size.
fn filled(layer: &TileLayer<'_>, width: u32, height: u32) -> Option<Vec<Tile>> {
    let TileLayer::Finite(layer) = layer else { return None };
    let all = (0..height.cast_signed()).flat_map(|y| (0..width.cast_signed()).map(move |x| (x, y)));
    // The crate checks a place against the layer's stated size, and not against the base64 data that it has.
    let read = std::panic::AssertUnwindSafe(|| all.filter(|(x, y)| layer.get_tile_data(*x, *y).is_some()).collect());
    ((layer.width(), layer.height()) == (width, height)).then(|| std::panic::catch_unwind(read).ok())?
}

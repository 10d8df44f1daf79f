//! Tiled's maps: which tiles and objects block, and which mark places.

mod collision;
mod json;
mod layers;
mod shapes;
mod xml;

use std::collections::{HashMap, hash_map::Entry};

use cellmesh_nav::{Grid, Tile};
use tiled::{LayerTileData, LayerType, Object, ObjectLayer, ObjectShape, Orientation, TileLayer};

use self::{
    collision::{Flips, Placed, TileCollision, is_called_wall},
    layers::Layer,
    shapes::{Outline, Point},
};
use crate::{Error, Files, Map, Source, Spawn};

pub(crate) fn read_xml(source: &Source, files: &Files<'_>) -> Result<Map, Error> {
    xml::check_csv_layers(source)?;
    interpret(
        source,
        files,
        &xml::parse(&source.path, &source.text, files)?,
    )
}

/// The tiled crate reads no JSON, so it is given the same map as XML.
pub(crate) fn read_json(source: &Source, files: &Files<'_>) -> Result<Map, Error> {
    let parsed = xml::parse(&source.path, &json::map_to_xml(source)?, files);
    interpret(
        source,
        files,
        &parsed.map_err(|error| error.at(source.line_of("\"layers\"")))?,
    )
}

fn interpret(source: &Source, files: &Files<'_>, map: &tiled::Map) -> Result<Map, Error> {
    let header = source.line_of("orientation");
    if map.orientation != Orientation::Orthogonal {
        return Err(source.fault(header, "the map must be orthogonal"));
    } else if map.tile_width == 0 || map.tile_height == 0 {
        return Err(source.fault(header, "the tiles have no size"));
    }

    let in_layer = |name: &str, fault: String| {
        source.fault(
            source.line_of(&format!("\"{name}\"")),
            format!("the layer `{name}` {fault}"),
        )
    };
    let layers = layers::flatten(map.layers().collect(), (0.0, 0.0), None)
        .map_err(|(name, fault)| in_layer(&name, fault))?;

    let tile_size = (map.tile_width.into(), map.tile_height.into());
    let (origin, size) = extent(map, &layers, tile_size);
    let width = source.check_side(header, "width", size.0)?;
    let height = source.check_side(header, "height", size.1)?;

    let closed = vec![false; (width * height) as usize];
    let mut survey = Survey {
        map,
        files,
        tile_size,
        origin,
        width,
        height,
        closed,
        spawns: Vec::new(),
    };
    for layer in &layers {
        let read = match layer.own.layer_type() {
            LayerType::Tiles(tiles) => survey.read_tiles(layer, &tiles),
            LayerType::Objects(objects) => survey.read_objects(layer, &objects),
            _ => Ok(()),
        };
        read.map_err(|fault| in_layer(&layer.own.name, fault))?;
    }

    if !survey.closed.contains(&true) && layers.iter().all(|layer| layer.collides != Some(true)) {
        let advice = "name one `collisions`, or give it or some tiles of its tileset the property `collides`";
        return Err(source.fault(header, format!("no layer blocks: {advice}")));
    }

    let grid = Grid::from_fn(width, height, |(x, y)| {
        !survey.closed[y as usize * width as usize + x as usize]
    });
    Ok(Map {
        grid,
        spawns: survey.spawns,
        origin,
    })
}

/// The map's top left tile and its size. An infinite map covers its stated size, and all its tiles
/// and objects.
fn extent(map: &tiled::Map, layers: &[Layer<'_>], tile_size: Point) -> (Tile, (u64, u64)) {
    let mut min = (0.0, 0.0);
    let mut max = (f64::from(map.width), f64::from(map.height));
    let mut include = |(low, high): (Point, Point)| {
        min = (low.0.floor().min(min.0), low.1.floor().min(min.1));
        max = (high.0.ceil().max(max.0), high.1.ceil().max(max.1));
    };
    let unbounded_layers = if map.infinite() { layers } else { &[] };
    for layer in unbounded_layers {
        match layer.own.layer_type() {
            LayerType::Tiles(tiles) => {
                layers::for_each_tile(&tiles, (map.width, map.height), |(x, y), _| {
                    let low = (
                        f64::from(x) + layer.offset.0 / tile_size.0,
                        f64::from(y) + layer.offset.1 / tile_size.1,
                    );
                    include((low, (low.0 + 1.0, low.1 + 1.0)));
                });
            }
            LayerType::Objects(objects) => {
                for object in objects.objects() {
                    include(
                        outline_of(&object)
                            .placed(&object)
                            .moved(layer.offset)
                            .in_tiles(tile_size)
                            .bounds(),
                    );
                }
            }
            _ => {}
        }
    }
    (
        (min.0 as i32, min.1 as i32),
        ((max.0 - min.0) as u64, (max.1 - min.1) as u64),
    )
}

/// The tile that an object shows, and the size at which it shows it.
fn shown_tile<'map>(object: &Object<'map>) -> Option<(Placed<'map>, Point)> {
    let tile = object.get_tile()?;
    let flips = Flips {
        horizontal: tile.flip_h,
        vertical: tile.flip_v,
        diagonal: false,
    };
    let placed = Placed {
        tileset: tile.get_tileset(),
        id: tile.id(),
        flips,
    };
    match object.shape {
        ObjectShape::Rect { width, height } if width != 0.0 && height != 0.0 => {
            Some((placed, (width.into(), height.into())))
        }
        // Old versions of Tiled wrote no size.
        _ => Some((placed, placed.size())),
    }
}

/// An object's outline, relative to the object's own position.
fn outline_of(object: &Object<'_>) -> Outline {
    match shown_tile(object) {
        Some((tile, size)) => tile.aligned(Outline::rectangle(size), size),
        None => Outline::of(&object.shape),
    }
}

/// The closed tiles and the spawns that the layers have yielded so far.
struct Survey<'a> {
    map: &'a tiled::Map,
    files: &'a Files<'a>,
    tile_size: Point,
    origin: Tile,
    width: u32,
    height: u32,
    closed: Vec<bool>,
    spawns: Vec<Spawn>,
}

impl Survey<'_> {
    fn close(&mut self, (x, y): Tile) {
        if x.cast_unsigned() < self.width && y.cast_unsigned() < self.height {
            self.closed[y as usize * self.width as usize + x as usize] = true;
        }
    }

    fn require(&self, tile: Placed<'_>) -> Result<(), String> {
        if xml::is_missing(tile.tileset) {
            return Err(format!(
                "has tiles whose tileset {}",
                self.files.missing(&tile.tileset.source)
            ));
        }
        Ok(())
    }

    fn read_tiles(&mut self, layer: &Layer<'_>, tiles: &TileLayer<'_>) -> Result<(), String> {
        let marks_spawns =
            layer.collides != Some(true) && layer.own.name.to_lowercase().starts_with("spawn");
        if layer.collides == Some(false) && !marks_spawns {
            return Ok(());
        }

        let size = (self.map.width, self.map.height);
        let spawn_offset = Outline::rectangle(self.tile_size)
            .moved(layer.offset)
            .in_tiles(self.tile_size)
            .centre();
        let mut footprints = HashMap::new();
        let mut fault = None;
        let mut has_tiles = false;
        let mut has_walls = false;

        let visited = layers::for_each_tile(tiles, size, |(x, y), tile| {
            let x = x.saturating_sub(self.origin.0);
            let y = y.saturating_sub(self.origin.1);

            let footprint =
                match footprints.entry((tile.tileset_index(), tile.id(), flips_of(tile))) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(
                        self.footprint(layer, tile)
                            .map_err(|error| fault = Some(error))
                            .unwrap_or_default(),
                    ),
                };
            has_tiles = true;
            has_walls |= !footprint.is_empty();
            if marks_spawns && footprint.is_empty() {
                let tile = (
                    x.saturating_add(spawn_offset.0),
                    y.saturating_add(spawn_offset.1),
                );
                self.spawns.push(Spawn {
                    name: layer.own.name.clone(),
                    tile,
                });
            }
            for (across, down) in footprint.iter() {
                self.close((x.saturating_add(*across), y.saturating_add(*down)));
            }
        });

        visited.ok_or_else(|| format!("does not have the map's {} by {} tiles", size.0, size.1))?;
        if let Some(fault) = fault {
            return Err(fault);
        }
        if has_tiles
            && !has_walls
            && layer.collides.is_none()
            && layers::mentions_walls(&layer.own.name)
        {
            return Err(
                "may hold walls, by its name; give it the property `collides`, true or false"
                    .to_owned(),
            );
        }
        Ok(())
    }

    /// The tiles that one tile of a layer closes, relative to its own place.
    fn footprint(&self, layer: &Layer<'_>, tile: &LayerTileData) -> Result<Vec<Tile>, String> {
        /// How far from its place a tile's shapes may reach.
        const REACH: i32 = 64;
        let too_far = || format!("has a tile that reaches further than {REACH} tiles");
        let placed = Placed {
            tileset: &self.map.tilesets()[tile.tileset_index()],
            id: tile.id(),
            flips: flips_of(tile),
        };

        let collision = if layer.collides == Some(true) {
            TileCollision::Whole
        } else if layer.collides == Some(false) {
            TileCollision::Open
        } else {
            self.require(placed)?;
            placed
                .collision()
                .map_err(|fault| format!("cannot be read: {fault}"))?
        };

        let outlines = match collision {
            TileCollision::Open => Vec::new(),
            TileCollision::Whole => {
                let image = placed.image_in_cell(self.tile_size).moved(layer.offset);
                return image
                    .in_tiles(self.tile_size)
                    .nearest_tiles(REACH)
                    .ok_or_else(too_far);
            }
            TileCollision::Shapes(shapes) => shapes
                .into_iter()
                .map(|shape| placed.in_cell(shape, self.tile_size))
                .collect(),
        };

        // `cover` gives no negative tiles, so each shape is drawn around the middle of a square,
        // and then shifted back.
        let offset = (
            layer.offset.0 / self.tile_size.0,
            layer.offset.1 / self.tile_size.1,
        );
        let shift = (
            offset.0.floor() - f64::from(REACH),
            offset.1.floor() - f64::from(REACH),
        );
        let side = 2 * REACH.cast_unsigned();
        let mut footprint = Vec::new();
        for outline in outlines {
            let outline = outline
                .in_tiles(self.tile_size)
                .moved((offset.0 - shift.0, offset.1 - shift.1));
            let (low, high) = outline.bounds();
            if low.0.min(low.1) < 0.0 || high.0.max(high.1) > f64::from(side) {
                return Err(too_far());
            }
            outline.cover(side, side, &mut |(x, y)| {
                footprint.push((
                    x.saturating_add(shift.0 as i32),
                    y.saturating_add(shift.1 as i32),
                ))
            });
        }

        footprint.sort_unstable();
        footprint.dedup();
        Ok(footprint)
    }

    fn read_objects(&mut self, layer: &Layer<'_>, objects: &ObjectLayer<'_>) -> Result<(), String> {
        let is_wall =
            |object: &Object<'_>| is_called_wall(&object.name) || is_called_wall(&object.user_type);
        let names_walls = objects.objects().any(|object| is_wall(&object));
        let tile_size = self.tile_size;
        let origin = (-f64::from(self.origin.0), -f64::from(self.origin.1));
        for object in objects.objects() {
            let on_grid = |outline: Outline| {
                outline
                    .placed(&object)
                    .moved(layer.offset)
                    .in_tiles(tile_size)
                    .moved(origin)
            };
            let outline = on_grid(outline_of(&object));

            let label = [&object.name, &object.user_type]
                .into_iter()
                .find(|label| !label.is_empty());
            let own = collision::blocks(&object.properties)
                .map_err(|fault| format!("has an object that {fault}"))?;
            // In a layer whose walls are named as walls, a small object with another name is a
            // spawn marker.
            let is_marker = names_walls && label.is_some() && outline.fits_in_a_tile();
            let verdict = if own.is_some() {
                own
            } else if layer.collides == Some(false) {
                Some(false)
            } else if is_wall(&object) || layer.collides == Some(true) && !is_marker {
                Some(true)
            } else {
                None
            };

            let mut walls = Vec::from_iter((verdict == Some(true)).then(|| outline.clone()));
            if verdict != Some(false)
                && let Some((tile, size)) = shown_tile(&object)
            {
                self.require(tile)?;
                match tile
                    .collision()
                    .map_err(|fault| format!("cannot be read: {fault}"))?
                {
                    TileCollision::Open => {}
                    TileCollision::Whole => walls = vec![outline.clone()],
                    TileCollision::Shapes(shapes) => walls.extend(
                        shapes
                            .into_iter()
                            .map(|shape| on_grid(tile.in_object(shape, size))),
                    ),
                }
            }

            walls.retain(|wall| !wall.is_point());
            if walls.is_empty() {
                self.spawns.push(Spawn {
                    name: label.unwrap_or(&layer.own.name).clone(),
                    tile: outline.centre(),
                });
            }
            for wall in walls {
                wall.cover(self.width, self.height, &mut |tile| self.close(tile));
            }
        }
        Ok(())
    }
}

fn flips_of(tile: &LayerTileData) -> Flips {
    Flips {
        horizontal: tile.flip_h,
        vertical: tile.flip_v,
        diagonal: tile.flip_d,
    }
}

//! As much of a map in Tiled's JSON as bears on walking, rewritten in its XML.

use serde::Deserialize;
use serde_json::Value;

use crate::{Error, Source};

#[derive(Deserialize)]
struct Map {
    orientation: String,
    #[serde(default)]
    infinite: bool,
    width: u64,
    height: u64,
    tilewidth: u32,
    tileheight: u32,
    layers: Vec<Layer>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Layer {
    r#type: String,
    name: String,
    width: u32,
    height: u32,
    offsetx: f32,
    offsety: f32,
    properties: Vec<Property>,
    data: Option<Data>,
    compression: String,
    objects: Vec<Object>,
    layers: Vec<Layer>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a layer's data must be a list of tile numbers, or base64 text")]
enum Data {
    Numbers(Vec<u32>),
    Base64(String),
}

#[derive(Deserialize)]
struct Property {
    name: String,
    value: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    name: String,
    #[serde(alias = "class")]
    r#type: String,
    gid: Option<u32>,
    x: f32,
    y: f32,
    width: f32,
    height: f32,
    rotation: f32,
    ellipse: bool,
    polygon: Option<Vec<Point>>,
    polyline: Option<Vec<Point>>,
    template: Option<String>,
}

#[derive(Deserialize)]
struct Point {
    x: f32,
    y: f32,
}

pub(super) fn to_xml(source: &Source) -> Result<String, Error> {
    let map: Map = serde_json::from_str(&source.text).map_err(|error| source.fault(error.line().max(1), error))?;
    let Map { orientation, infinite, width, height, tilewidth, tileheight, layers } = map;
    let header = source.line_of("orientation");
    let (width, height) = (source.check_side(header, "width", width)?, source.check_side(header, "height", height)?);
    // An infinite map is refused by its header, and has its tiles in another form.
    let layers = if infinite { String::new() } else { layers_to_xml(source, &layers)? };
    Ok(format!(
        r#"<map version="1.10" orientation="{}" infinite="{}" width="{width}" height="{height}" tilewidth="{tilewidth}"
           tileheight="{tileheight}"><tileset firstgid="1" source="any.tsx"/>{layers}</map>"#,
        escape(&orientation),
        u8::from(infinite),
    ))
}

fn layers_to_xml(source: &Source, layers: &[Layer]) -> Result<String, Error> {
    let layer_to_xml = |layer: &Layer| {
        let fault = |problem: &str| {
            source
                .fault(source.line_of(&format!("\"{}\"", layer.name)), format!("the layer `{}` {problem}", layer.name))
        };
        let (tag, body) = match (&*layer.r#type, &layer.data) {
            ("tilelayer", Some(Data::Numbers(tiles)))
                if tiles.len() as u64 == u64::from(layer.width) * u64::from(layer.height) =>
            {
                let numbers: Vec<_> = tiles.iter().map(u32::to_string).collect();
                ("layer", format!(r#"<data encoding="csv">{}</data>"#, numbers.join(",")))
            }
            ("tilelayer", Some(Data::Base64(text))) => {
                let compression = Some(&layer.compression).filter(|name| !name.is_empty());
                let compression =
                    compression.map(|name| format!(r#" compression="{}""#, escape(name))).unwrap_or_default();
                ("layer", format!(r#"<data encoding="base64"{compression}>{}</data>"#, escape(text)))
            }
            ("tilelayer", _) => return Err(fault("has more or fewer tiles than its size")),
            ("objectgroup", _) if layer.objects.iter().any(|object| object.template.is_some()) => {
                return Err(fault("uses a template: export the map with its templates detached"));
            }
            ("objectgroup", _) => ("objectgroup", layer.objects.iter().map(object_to_xml).collect()),
            ("group", _) => ("group", layers_to_xml(source, &layer.layers)?),
            _ => return Ok(String::new()),
        };
        let collides =
            layer.properties.iter().find(|property| property.name == "collides").and_then(|it| it.value.as_bool());
        let collides = collides
            .map(|it| format!(r#"<properties><property name="collides" type="bool" value="{it}"/></properties>"#));
        let (Layer { width, height, offsetx, offsety, .. }, name, collides) =
            (layer, escape(&layer.name), collides.unwrap_or_default());
        Ok(format!(
            r#"<{tag} name="{name}" width="{width}" height="{height}" offsetx="{offsetx}" offsety="{offsety}">{collides}{body}</{tag}>"#
        ))
    };
    layers.iter().map(layer_to_xml).collect()
}

fn object_to_xml(object: &Object) -> String {
    let line = |tag: &str, points: &[Point]| {
        let points: Vec<_> = points.iter().map(|Point { x, y }| format!("{x},{y}")).collect();
        format!(r#"<{tag} points="{}"/>"#, points.join(" "))
    };
    let shape = match object {
        Object { polygon: Some(points), .. } => line("polygon", points),
        Object { polyline: Some(points), .. } => line("polyline", points),
        Object { ellipse: true, .. } => "<ellipse/>".to_owned(),
        _ => String::new(),
    };
    let (Object { x, y, width, height, rotation, .. }, name, class) =
        (object, escape(&object.name), escape(&object.r#type));
    let gid = object.gid.map(|gid| format!(r#" gid="{gid}""#)).unwrap_or_default();
    format!(
        r#"<object name="{name}" type="{class}" x="{x}" y="{y}" width="{width}" height="{height}" rotation="{rotation}"{gid}>{shape}</object>"#
    )
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;")
}

//! Rewrites Tiled's JSON as Tiled's XML, as far as it affects walking. The two formats use the same
//! names for their values.

use serde_json::Value;

use crate::{Error, Source};

pub(super) fn map_to_xml(source: &Source) -> Result<String, Error> {
    let map = parse(source)?;
    let header = source.line_of("orientation");
    if map["infinite"] != true {
        for side in ["width", "height"] {
            source.check_side(header, side, map[side].as_u64().unwrap_or_default())?;
        }
    }

    let mut body = String::from_iter(list(&map["tilesets"]).map(tileset));
    if body.is_empty() {
        // The map has no tileset, and without one the tiled crate would read every tile as empty.
        body += r#"<tileset firstgid="1" name="" tilewidth="1" tileheight="1"/>"#;
    }
    body += &layers(source, &map["layers"])?;

    let attributes = attributes(
        &map,
        &[
            "orientation",
            "infinite",
            "width",
            "height",
            "tilewidth",
            "tileheight",
        ],
    );
    Ok(format!(r#"<map version="1.10"{attributes}>{body}</map>"#))
}

/// Converts a tileset file or a template file.
pub(super) fn named_file_to_xml(source: &Source) -> Result<String, Error> {
    let file = parse(source)?;
    let Some(own) = file.get("object") else {
        return Ok(tileset(&file));
    };
    Ok(format!(
        "<template>{}{}</template>",
        file.get("tileset").map(tileset).unwrap_or_default(),
        object(own)
    ))
}

fn parse(source: &Source) -> Result<Value, Error> {
    serde_json::from_str(&source.text).map_err(|error| source.fault(error.line().max(1), error))
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text_of(value: &Value) -> String {
    let text = value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned);
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('"', "&quot;")
}

/// XML attributes for those of `names` that `of` has. A missing one must stay absent, so that the
/// template's value applies.
fn attributes(of: &Value, names: &[&str]) -> String {
    let mut xml = String::new();
    for name in names {
        match &of[name] {
            Value::Null => {}
            Value::String(text) if text.is_empty() => {}
            Value::Bool(flag) => xml += &format!(r#" {name}="{}""#, u8::from(*flag)),
            value => xml += &format!(r#" {name}="{}""#, text_of(value)),
        }
    }
    xml
}

fn element(tag: &str, of: &Value, names: &[&str], body: &str) -> String {
    format!(
        "<{tag}{}>{}{body}</{tag}>",
        attributes(of, names),
        properties(&of["properties"])
    )
}

/// Writes each property with its value as text. Before Tiled 1.2, properties were an object and not
/// a list.
fn properties(all: &Value) -> String {
    let listed = list(all).map(|property| (text_of(&property["name"]), &property["value"]));
    let by_name = all
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| (text_of(&name.as_str().into()), value));
    let property = |(name, value): (String, &Value)| {
        if value.is_object() {
            return format!(
                r#"<property name="{name}" type="class" propertytype="">{}</property>"#,
                properties(value)
            );
        }
        format!(r#"<property name="{name}" value="{}"/>"#, text_of(value))
    };
    format!(
        "<properties>{}</properties>",
        String::from_iter(listed.chain(by_name).map(property))
    )
}

fn tileset(set: &Value) -> String {
    let mut body = set
        .get("tileoffset")
        .map(|offset| element("tileoffset", offset, &["x", "y"], ""))
        .unwrap_or_default();
    let mut tiles = Vec::from_iter(list(&set["tiles"]).cloned());
    // Before Tiled 1.2, tiles and their properties were two objects by id.
    let old_ids = ["tiles", "tileproperties"]
        .into_iter()
        .filter_map(|name| set[name].as_object())
        .flat_map(|it| it.keys());
    for id in old_ids {
        let mut own = set["tiles"][id].as_object().cloned().unwrap_or_default();
        own.insert("id".to_owned(), id.as_str().into());
        own.insert("properties".to_owned(), set["tileproperties"][id].clone());
        tiles.push(own.into());
    }

    for tile in &tiles {
        let mut inner = String::new();
        if let (Some(width), Some(height)) =
            (tile["imagewidth"].as_u64(), tile["imageheight"].as_u64())
        {
            inner += &format!(r#"<image source="" width="{width}" height="{height}"/>"#);
        }
        if let Some(group) = tile.get("objectgroup") {
            inner += &format!(
                "<objectgroup>{}</objectgroup>",
                String::from_iter(list(&group["objects"]).map(object))
            );
        }
        body += &element("tile", tile, &["id", "type", "class"], &inner);
    }

    let names = [
        "firstgid",
        "source",
        "name",
        "tilewidth",
        "tileheight",
        "objectalignment",
        "tilerendersize",
    ];
    element("tileset", set, &names, &body)
}

fn layers(source: &Source, all: &Value) -> Result<String, Error> {
    let mut xml = String::new();
    for layer in list(all) {
        let (tag, body) = match layer["type"].as_str() {
            Some("tilelayer") => ("layer", tile_data(source, layer)?),
            Some("objectgroup") => ("objectgroup", list(&layer["objects"]).map(object).collect()),
            Some("group") => ("group", layers(source, &layer["layers"])?),
            _ => continue,
        };
        xml += &element(
            tag,
            layer,
            &["name", "class", "width", "height", "offsetx", "offsety"],
            &body,
        );
    }
    Ok(xml)
}

fn tile_data(source: &Source, layer: &Value) -> Result<String, Error> {
    let name = layer["name"].as_str().unwrap_or_default();
    let fault = |problem: &str| {
        source.fault(
            source.line_of(&format!("\"{name}\"")),
            format!("the layer `{name}` {problem}"),
        )
    };

    let mut encoding = "csv";
    let mut text_in = |sized: &Value| {
        let size = sized["width"]
            .as_u64()
            .zip(sized["height"].as_u64())
            .map(|(width, height)| width.saturating_mul(height));
        match &sized["data"] {
            text @ Value::String(_) => {
                encoding = "base64";
                Ok(text_of(text))
            }
            Value::Array(tiles) if Some(tiles.len() as u64) != size => {
                Err(fault("has more or fewer tiles than its size"))
            }
            Value::Array(tiles) if tiles.iter().all(Value::is_u64) => {
                Ok(Vec::from_iter(tiles.iter().map(text_of)).join(","))
            }
            _ => Err(fault("must have a list of tile numbers, or base64 text")),
        }
    };

    let mut body = String::new();
    if layer.get("chunks").is_none() {
        body = text_in(layer)?;
    }
    for chunk in list(&layer["chunks"]) {
        body += &format!(
            "<chunk{}>{}</chunk>",
            attributes(chunk, &["x", "y", "width", "height"]),
            text_in(chunk)?
        );
    }

    let compression = if encoding == "base64" {
        attributes(layer, &["compression"])
    } else {
        String::new()
    };
    Ok(format!(
        r#"<data encoding="{encoding}"{compression}>{body}</data>"#
    ))
}

fn object(object: &Value) -> String {
    let mut shape = String::new();
    for tag in ["polygon", "polyline"]
        .into_iter()
        .filter(|tag| object[tag].is_array())
    {
        let points = list(&object[tag])
            .map(|point| format!("{},{}", text_of(&point["x"]), text_of(&point["y"])));
        shape = format!(r#"<{tag} points="{}"/>"#, Vec::from_iter(points).join(" "));
    }
    for tag in ["ellipse", "capsule", "point"]
        .into_iter()
        .filter(|tag| object[tag] == true)
    {
        shape = format!("<{tag}/>");
    }
    if object["text"].is_object() {
        shape = "<point/>".to_owned();
    }

    let names = [
        "name", "type", "class", "gid", "template", "x", "y", "width", "height", "rotation",
    ];
    element("object", object, &names, &shape)
}

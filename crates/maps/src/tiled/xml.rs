//! Running the tiled crate's parser, so that its errors have a line.

use std::{
    cell::Cell,
    io::{self, Read},
    panic::{self, AssertUnwindSafe},
    path::Path,
    rc::Rc,
};

use super::json;
use crate::{Error, Files, Source};

/// Stands in for a missing tileset. A missing tileset is an error only if one of its tiles could be
/// a wall.
const MISSING_TILESET: &str =
    r#"<tileset name="" tilewidth="0" tileheight="0" tilecount="0" columns="0"></tileset>"#;

pub(super) fn is_missing(tileset: &tiled::Tileset) -> bool {
    tileset.tile_width == 0
}

/// Feeds the parser one line at a time and counts the lines, so that the count is the line of a
/// parse error.
struct Lines {
    text: Vec<u8>,
    position: usize,
    line: Rc<Cell<usize>>,
}

impl Read for Lines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let rest = &self.text[self.position..self.text.len().min(self.position + buffer.len())];
        let line = rest
            .split_inclusive(|byte| *byte == b'\n')
            .next()
            .unwrap_or_default();
        let is_new = !line.is_empty()
            && self.text[..self.position]
                .last()
                .is_none_or(|byte| *byte == b'\n');
        self.line.set(self.line.get() + usize::from(is_new));
        buffer[..line.len()].copy_from_slice(line);
        self.position += line.len();
        Ok(line.len())
    }
}

/// Checks the numbers of each CSV layer. The tiled crate does not count them, and reports a bad
/// number at the layer's last line.
pub(super) fn check_csv_layers(source: &Source) -> Result<(), Error> {
    let document = document(&source.text).map_err(|error| {
        use roxmltree::Error::{UnclosedRootNode, UnexpectedEndOfStream};
        let is_cut_short = matches!(error, UnclosedRootNode | UnexpectedEndOfStream);
        let line = if is_cut_short {
            source.text.lines().count()
        } else {
            error.pos().row as usize
        };
        source.fault(line, format!("this is not XML: {error}"))
    })?;

    let line_of =
        |node: roxmltree::Node<'_, '_>| document.text_pos_at(node.range().start).row as usize;
    let is_csv = |node: &roxmltree::Node<'_, '_>| node.attribute("encoding") == Some("csv");
    for data in document
        .descendants()
        .filter(|node| node.is_element() && node.first_element_child().is_none())
    {
        // A chunk of an infinite layer has a size of its own.
        let (sized, layer) = match data.parent() {
            Some(layer) if is_csv(&data) => (layer, layer),
            Some(parent) if is_csv(&parent) => (data, parent.parent().unwrap_or(parent)),
            _ => continue,
        };

        let Some(text) = data.text() else { continue };
        let mut count = 0;
        for (offset, row) in text.lines().enumerate() {
            for number in row
                .split(',')
                .map(str::trim)
                .filter(|number| !number.is_empty())
            {
                let fault = |_| {
                    source.fault(
                        line_of(data) + offset,
                        format!("`{number:.32}` is not a tile's number"),
                    )
                };
                number.parse::<u32>().map_err(fault)?;
                count += 1;
            }
        }

        let side = |name| sized.attribute(name)?.parse::<u32>().ok().map(u64::from);
        if let Some((width, height)) = side("width")
            .zip(side("height"))
            .filter(|(x, y)| x * y != count)
        {
            let name = layer.attribute("name").unwrap_or_default();
            return Err(source.fault(
                line_of(layer),
                format!("the layer `{name}` has {count} tiles, not {width} by {height}"),
            ));
        }
    }
    Ok(())
}

/// Parses a map's XML, with the files that it names.
pub(super) fn parse(path: &Path, text: &str, files: &Files<'_>) -> Result<tiled::Map, Error> {
    let line = Rc::new(Cell::new(0));
    let is_first = Cell::new(true);
    let reader = |wanted: &Path| {
        let (text, line) = if is_first.replace(false) {
            (text.to_owned(), Rc::clone(&line))
        } else {
            (
                named_file(wanted, files).map_err(io::Error::other)?,
                Rc::default(),
            )
        };
        Ok::<_, io::Error>(Lines {
            text: with_plain_tilesets(text).into_bytes(),
            position: 0,
            line,
        })
    };

    let mut loader = tiled::Loader::with_reader(reader);
    // The tiled crate indexes into a layer's data without checking its length, and so may panic.
    let loaded = panic::catch_unwind(AssertUnwindSafe(|| loader.load_tmx_map(path)));
    let fault = |problem: String| Error::new(path, Some(line.get().max(1)), problem);
    loaded
        .map_err(|_| fault("a layer's data does not fit its size".to_owned()))?
        .map_err(|error| match error {
            tiled::Error::ResourceLoadingError { err, .. } => fault(err.to_string()),
            other => fault(other.to_string()),
        })
}

/// Reads a tileset or a template that the map names, as XML.
fn named_file(path: &Path, files: &Files<'_>) -> Result<String, String> {
    let extension = path
        .extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let xml = match files.read(path).map_err(|error| error.to_string())? {
        None if ["tx", "tj"].contains(&extension.as_str()) => return Err(files.missing(path)),
        None => return Ok(MISSING_TILESET.to_owned()),
        Some(source) if ["tsj", "tj", "json"].contains(&extension.as_str()) => {
            json::named_file_to_xml(&source).map_err(|error| error.to_string())?
        }
        Some(source) => source.text,
    };

    let document =
        document(&xml).map_err(|error| format!("`{}` is not XML: {error}", path.display()))?;
    // The tiled crate would follow a template that names itself for ever.
    if document
        .descendants()
        .any(|node| node.has_attribute("template"))
    {
        return Err(format!(
            "`{}` uses a template, which only a map may",
            path.display()
        ));
    }
    Ok(xml)
}

fn document(text: &str) -> Result<roxmltree::Document<'_>, roxmltree::Error> {
    roxmltree::Document::parse_with_options(
        text,
        roxmltree::ParsingOptions {
            allow_dtd: true,
            ..Default::default()
        },
    )
}

/// Rewrites the tilesets' tags to what the tiled crate can read.
///
/// The crate mistakes the end tag of an external tileset for its parent's. It also requires a
/// `tilecount`, which old versions of Tiled did not write, and reserves memory for that many tiles.
/// The count can be zero, since only tiles with properties matter here.
fn with_plain_tilesets(mut text: String) -> String {
    let mut edits = Vec::new();
    if let Ok(document) = document(&text) {
        for tileset in document
            .descendants()
            .filter(|node| node.has_tag_name("tileset"))
        {
            if tileset.has_attribute("source") {
                let after_attributes = tileset
                    .attributes()
                    .map(|attribute| attribute.range().end)
                    .max();
                edits.extend(after_attributes.map(|end| (end..tileset.range().end, "/>")));
                continue;
            }
            let after_name = tileset.range().start + "<tileset".len();
            edits.push((after_name..after_name, r#" tilecount="0" columns="1""#));
            for attribute in tileset.attributes() {
                if ["tilecount", "columns"].contains(&attribute.name()) {
                    edits.push((attribute.range(), ""));
                }
            }
        }
    }

    // A damaged file may have one tileset within another.
    edits.dedup_by(|later, earlier| later.0.start < earlier.0.end);
    for (range, replacement) in edits.into_iter().rev() {
        text.replace_range(range, replacement);
    }
    text
}

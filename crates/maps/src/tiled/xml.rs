//! Running the tiled crate's parser, so that its errors have a line.

use std::{
    cell::Cell,
    io::{self, Read},
    path::Path,
    rc::Rc,
};

use crate::{Error, Source};

/// Only the places of tiles matter, so a map need not come with its tilesets.
const ANY_TILESET: &str = r#"<tileset name="" tilewidth="1" tileheight="1" tilecount="0" columns="0"></tileset>"#;

/// Hands out a line at a time, so that the parser never has more than it has looked at.
struct Lines {
    text: Vec<u8>,
    position: usize,
    line: Rc<Cell<usize>>,
}

impl Read for Lines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let rest = &self.text[self.position..self.text.len().min(self.position + buffer.len())];
        let line = rest.split_inclusive(|byte| *byte == b'\n').next().unwrap_or_default();
        let is_new = !line.is_empty() && self.text[..self.position].last().is_none_or(|byte| *byte == b'\n');
        self.line.set(self.line.get() + usize::from(is_new));
        buffer[..line.len()].copy_from_slice(line);
        self.position += line.len();
        Ok(line.len())
    }
}

/// The crate does not count a layer's numbers, and reports a bad one at the layer's end. Any other fault is left to it.
pub(super) fn check_csv_layers(source: &Source) -> Result<(), Error> {
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    let Ok(document) = roxmltree::Document::parse_with_options(&source.text, options) else { return Ok(()) };
    let line_of = |node: roxmltree::Node<'_, '_>| document.text_pos_at(node.range().start).row as usize;
    for data in document.descendants().filter(|node| node.attribute("encoding") == Some("csv")) {
        let Some((layer, text)) = data.parent().zip(data.text()).filter(|_| data.first_element_child().is_none())
        else {
            continue;
        };
        let mut count = 0;
        for (offset, row) in text.lines().enumerate() {
            for number in row.split(',').map(str::trim).filter(|number| !number.is_empty()) {
                let fault = |_| source.fault(line_of(data) + offset, format!("`{number:.32}` is not a tile's number"));
                number.parse::<u32>().map_err(fault)?;
                count += 1;
            }
        }
        let side = |name| layer.attribute(name)?.parse::<u32>().ok().map(u64::from);
        if let Some((width, height)) = side("width").zip(side("height")).filter(|(x, y)| x * y != count) {
            let name = layer.attribute("name").unwrap_or_default();
            return Err(
                source.fault(line_of(layer), format!("the layer `{name}` has {count} tiles, not {width} by {height}"))
            );
        }
    }
    Ok(())
}

pub(super) fn parse(path: &Path, text: &str) -> Result<tiled::Map, Error> {
    let line = Rc::new(Cell::new(0));
    let reader = |wanted: &Path| {
        let (text, line) = match wanted.extension().and_then(|extension| extension.to_str()) {
            _ if wanted == path => (text.to_owned(), Rc::clone(&line)),
            Some("tx") => (Source::open(wanted).map_err(io::Error::other)?.text, Rc::default()),
            _ => (ANY_TILESET.to_owned(), Rc::default()),
        };
        Ok::<_, io::Error>(Lines { text: text.into_bytes(), position: 0, line })
    };
    tiled::Loader::with_reader(reader)
        .load_tmx_map(path)
        .map_err(|error| Error::new(path, Some(line.get().max(1)), error))
}

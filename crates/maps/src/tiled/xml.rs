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

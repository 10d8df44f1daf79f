//! CSV, with commas, semicolons, tabs or bars.

use std::collections::BTreeMap;

use csv::{ReaderBuilder, StringRecord};

use super::grid::Grid;
use crate::{Problem, problem::Place, sheet::Cell};

/// If two delimiters split a file equally well, the later one wins, because decimal commas also
/// split a file evenly.
const DELIMITERS: [u8; 4] = *b"|,;\t";
const SAMPLE_ROWS: usize = 50;

pub(super) fn read(text: &str, place: &Place) -> Result<(Grid, u8), Problem> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (named, text) = match text.strip_prefix("sep=").map(str::as_bytes) {
        Some([delimiter, b'\n', ..]) => (Some(*delimiter), &text["sep=;\n".len()..]),
        _ => (None, &text[..]),
    };
    let best = || {
        DELIMITERS
            .into_iter()
            .max_by_key(|delimiter| evenness(text, *delimiter))
    };
    let delimiter = named
        .or_else(|| best().filter(|it| evenness(text, *it).0 > 0))
        .unwrap_or(b',');

    let mut grid = Grid::new();
    let mut row = 0;
    // The reader accepts an unclosed quote silently. To detect one, add a NUL after the last row:
    // it then ends up inside a cell.
    let text = format!("{text}\n\0");
    for record in records(&text, delimiter) {
        // The reader skips blank lines, but a spreadsheet counts them in its row numbers.
        let start = record
            .position()
            .map_or(0, |position| position.byte() as usize);
        row += 1 + text[start..]
            .bytes()
            .take_while(|byte| *byte == b'\n')
            .count();
        if record
            .iter()
            .any(|cell| cell.len() > 1 && cell.ends_with('\0'))
        {
            return Err(place.row(row).problem("a quote is opened and never closed"));
        }
        let cells = record
            .iter()
            .filter(|cell| *cell != "\0")
            .map(Cell::typed)
            .enumerate();
        grid.insert(
            row,
            cells.filter(|(_, cell)| *cell != Cell::Empty).collect(),
        );
    }
    Ok((grid, delimiter))
}

fn records(text: &str, delimiter: u8) -> impl Iterator<Item = StringRecord> {
    // Text in memory can fail neither to be read nor to be UTF-8.
    ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(text.as_bytes())
        .into_records()
        .flatten()
}

/// How evenly a delimiter splits the file: the greatest number of rows that have the same number of
/// cells, and that number of cells.
fn evenness(text: &str, delimiter: u8) -> (usize, usize) {
    let mut counts = BTreeMap::<usize, usize>::new();
    for record in records(text, delimiter).take(SAMPLE_ROWS) {
        *counts.entry(record.len()).or_default() += 1;
    }
    counts
        .into_iter()
        .filter(|(cells, _)| *cells > 1)
        .map(|(cells, rows)| (rows, cells))
        .max()
        .unwrap_or_default()
}

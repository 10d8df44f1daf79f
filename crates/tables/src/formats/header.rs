//! Telling a spreadsheet's header, its row of types and its comments from its data.
//!
//! Studios put these rows in any order, and often mark them in the first column:
//!
//! ```text
//! ##var    id      name        hp
//! ##type   int     string      int
//! ##       Number  Shown name  Hit points
//!          1       rat         10
//! ```

use std::collections::{BTreeMap, BTreeSet};

use super::grid::{Area, Cells, Grid};
use crate::{
    Problem, number,
    options::TableOptions,
    problem::Place,
    sheet::{Cell, name_of},
    type_names::TypeName,
};

/// How many filled rows may come before the data.
const HEAD_ROWS_MAX: usize = 12;

/// What the rows above the data say.
pub(super) struct Head {
    /// The row that names the columns.
    pub(super) row: usize,
    /// Each column's title, such as `hp`, `damage.min` or `rewards[2]`.
    pub(super) titles: BTreeMap<usize, String>,
    pub(super) types: BTreeMap<usize, TypeName>,
    /// Columns that have neither a name nor a type, and so hold remarks.
    pub(super) remarks: BTreeSet<usize>,
    pub(super) first_data_row: usize,
    pub(super) numeric_columns: BTreeSet<usize>,
}

/// Removes a first column that has only markers such as `##type` or `#`, and returns the markers by
/// row.
pub(super) fn take_markers(grid: &mut Grid) -> BTreeMap<usize, String> {
    let Some(column) = grid
        .values()
        .filter_map(|cells| cells.keys().next().copied())
        .min()
    else {
        return BTreeMap::new();
    };
    let cells = grid
        .iter()
        .filter_map(|(row, cells)| Some((*row, cells.get(&column)?.text().to_lowercase())));
    let markers = BTreeMap::from_iter(cells);
    if markers.len() == grid.len() || !markers.values().all(|text| text.starts_with('#')) {
        return BTreeMap::new();
    }
    for cells in grid.values_mut() {
        cells.remove(&column);
    }
    grid.retain(|_, cells| !cells.is_empty());
    markers
}

/// Whether a row's first cell makes it a comment. A colour such as `#ff0000` does not.
fn begins_with_comment_sign(cells: &Cells) -> bool {
    let first = cells.get(&0).map(Cell::text).unwrap_or_default();
    first == "#" || first.starts_with("# ") || first.starts_with("##")
}

/// What speaks against a row as the header. The fields compare in order, so the weightiest comes
/// first, and the row with the least flaws wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Flaws {
    is_unmarked: bool,
    is_second_level: bool,
    names_audiences: bool,
    repeats_a_title: bool,
    is_prose: bool,
    lacks_id: bool,
    distance_from_types: usize,
    has_capitals: bool,
}

pub(super) struct Search<'a> {
    pub(super) grid: &'a Grid,
    pub(super) markers: &'a BTreeMap<usize, String>,
    pub(super) merged: &'a [Area],
    pub(super) options: &'a TableOptions,
}

impl Search<'_> {
    /// Finds the rows above the data, in four steps:
    /// 1. The first row that fills most columns, which is the header or near it.
    /// 2. The row of types, if there is one, and so which columns hold numbers.
    /// 3. The first row of data.
    /// 4. The header: the row above the data that has the least flaws.
    ///
    /// The `header` and `data` options override the guesses. A doubtful case is a problem that
    /// names the option to set.
    pub(super) fn find(&self, place: &Place) -> Result<Option<Head>, Problem> {
        let Some(first) = self
            .options
            .header
            .or_else(|| self.head_rows().find(|row| self.is_full(*row)))
        else {
            return Ok(None);
        };
        let advice = |row: usize, why: &str| {
            place.row(row).problem(format!(
                "{why}; give the `header` row's number in tables.ron"
            ))
        };
        if !self.grid.contains_key(&first) {
            return Err(advice(first, "the header is empty"));
        }

        let type_row = self.find_type_row(first);
        let types = type_row
            .map(|row| types_in(&self.grid[&row]))
            .unwrap_or_default();
        let numeric = match type_row {
            Some(_) => types
                .iter()
                .filter(|(_, name)| name.is_number())
                .map(|(column, _)| *column)
                .collect(),
            None => self.numeric_columns_below(first),
        };

        let last_known = type_row.map_or(first, |row| row.max(first));
        let first_data_row = self.find_data(first, last_known, &numeric, type_row.is_some());
        let row = match self.options.header {
            Some(row) => row,
            None => self
                .choose_header(first_data_row, type_row)
                .map_err(|why| advice(first, &why))?,
        };

        if self.options.data.is_none()
            && type_row.is_none()
            && self
                .grid
                .get(&first_data_row)
                .is_some_and(|cells| has_mostly_types(cells) && !self.has_number(first_data_row))
        {
            let next = first_data_row + 1;
            return Err(place.row(first_data_row).problem(format!(
                "it may be a row of types or of data; in tables.ron, give the table `data: {next}` or `data: {first_data_row}`"
            )));
        }
        if let Some(number) = self.grid[&row]
            .values()
            .map(Cell::text)
            .find(|title| number::is_number(title))
        {
            return Err(advice(
                row,
                &format!("it is taken for the header, and `{number}` is no column's name"),
            ));
        }

        let titles = self.titles(row, first_data_row, type_row);
        let described = self
            .grid
            .range(..first_data_row)
            .flat_map(|(_, cells)| cells.keys());
        let is_remark =
            |column: &&usize| type_row.is_some_and(|row| !self.grid[&row].contains_key(column));
        let remarks = described
            .filter(is_remark)
            .filter(|column| !titles.contains_key(column))
            .copied()
            .collect();
        Ok(Some(Head {
            row,
            titles,
            types,
            remarks,
            first_data_row,
            numeric_columns: numeric,
        }))
    }

    fn head_rows(&self) -> impl Iterator<Item = usize> {
        let end = self.options.data.unwrap_or(usize::MAX);
        self.grid
            .range(..end)
            .map(|(row, _)| *row)
            .take(HEAD_ROWS_MAX + self.options.header.unwrap_or(0))
    }

    fn marker(&self, row: usize) -> &str {
        self.markers
            .get(&row)
            .map_or("", |marker| marker.trim_start_matches('#').trim())
    }

    /// The last column that a cell is merged with, or else the cell's own column.
    fn merged_to(&self, row: usize, column: usize) -> usize {
        let area = self
            .merged
            .iter()
            .find(|area| (*area.rows.start(), *area.columns.start()) == (row, column));
        area.map_or(column, |area| *area.columns.end())
    }

    /// Whether a row fills most columns. A sheet's title counts as one cell, even if it is merged
    /// across all columns.
    fn is_full(&self, row: usize) -> bool {
        let cells = &self.grid[&row];
        let width = self.grid.values().map(Cells::len).max().unwrap_or(0);
        let filled = match cells.len() {
            1 => 1,
            _ => cells
                .keys()
                .map(|column| self.merged_to(row, *column) + 1 - column)
                .sum(),
        };
        2 * filled > width || self.marker(row) == "var"
    }

    /// Finds the row of types. `first` is the first row that fills most columns, which is the
    /// header or stands near it.
    fn find_type_row(&self, first: usize) -> Option<usize> {
        let is_marked = |row: &usize| ["type", "types"].contains(&self.marker(*row));
        if let Some(row) = self.head_rows().find(is_marked) {
            return Some(row);
        }
        self.head_rows()
            .filter(|row| Some(*row) != self.options.header)
            .take_while(|row| {
                *row < first || !self.has_number(*row) || self.markers.contains_key(row)
            })
            .find(|row| self.is_type_row(*row, first))
    }

    fn is_type_row(&self, row: usize, first: usize) -> bool {
        let cells = &self.grid[&row];
        let types = types_in(cells);
        let comment_signs = usize::from(begins_with_comment_sign(cells) && !types.contains_key(&0));
        let has_only_types = types.len() + comment_signs == cells.len();
        let numeric = self.numeric_columns_below(row);
        let fits_the_data = types
            .iter()
            .any(|(column, name)| name.is_number() && numeric.contains(column));

        if row > first {
            // The other cells may name the studio's own types.
            return has_only_types && types.len() > 1
                || fits_the_data && (has_only_types || has_mostly_types(cells));
        }
        // A header such as `number,text` also consists of type names, but data follows a header at
        // once.
        let next = self.grid.range(row + 1..).next();
        let precedes_header = next.is_some_and(|(next, _)| !self.has_number(*next));
        has_only_types && precedes_header && (fits_the_data || row < first && types.len() > 1)
    }

    fn has_number(&self, row: usize) -> bool {
        self.grid[&row].values().any(Cell::is_number)
    }

    /// The columns in which at least half of the cells below a row are numbers.
    fn numeric_columns_below(&self, row: usize) -> BTreeSet<usize> {
        const SAMPLE_ROWS: usize = 100;
        let mut balance = BTreeMap::<usize, i32>::new();
        let below = self.grid.range(row + 1..).map(|(_, cells)| cells);
        let data = below
            .skip_while(|cells| !cells.values().any(Cell::is_number))
            .filter(|cells| {
                !cells
                    .get(&0)
                    .is_some_and(|cell| cell.text().starts_with(['#', '/']))
            })
            .take(SAMPLE_ROWS);
        for (column, cell) in data.flatten() {
            *balance.entry(*column).or_default() += if cell.is_number() { 1 } else { -1 };
        }
        balance
            .into_iter()
            .filter(|(_, balance)| *balance >= 0)
            .map(|(column, _)| column)
            .collect()
    }

    /// The first row of data below `last_known`. A doubtful row counts as data, so that its cells
    /// are reported rather than silently dropped.
    fn find_data(
        &self,
        first: usize,
        last_known: usize,
        numeric: &BTreeSet<usize>,
        has_types: bool,
    ) -> usize {
        if let Some(row) = self.options.data {
            return row;
        }
        let key_column = self.grid[&first].keys().next().copied().unwrap_or_default();
        let has_captions = |cells: &Cells| {
            let in_numeric = Vec::from_iter(numeric.iter().filter_map(|column| cells.get(column)));
            let captions = BTreeSet::from_iter(
                in_numeric
                    .iter()
                    .map(|cell| cell.text())
                    .filter(|text| is_caption(text)),
            );
            let is_conclusive = match numeric.contains(&key_column) {
                true => has_types || in_numeric.len() > 1,
                false => has_types && in_numeric.len() > 1,
            };
            captions.len() == in_numeric.len() && is_conclusive
        };

        for (row, cells) in self.grid.range(last_known + 1..) {
            let is_head = self.markers.contains_key(row)
                || self.is_second_level(first, *row)
                || names_audiences(cells)
                || has_captions(cells);
            if !is_head {
                return *row;
            }
        }
        usize::MAX
    }

    /// Chooses the header among the rows above the data. An error says why no single row is best.
    fn choose_header(
        &self,
        first_data_row: usize,
        type_row: Option<usize>,
    ) -> Result<usize, String> {
        let mut candidates = Vec::new();
        for row in self.head_rows().take_while(|row| *row < first_data_row) {
            if Some(row) != type_row && self.is_full(row) {
                candidates.push((self.flaws_as_header(row, type_row), row));
            }
        }
        candidates.sort_unstable();
        match candidates[..] {
            [] => Err("it has types, and no row near it names the columns".to_owned()),
            [(flaws, one), (other_flaws, other), ..]
                if flaws == other_flaws
                    && self.options.data.is_none()
                    && !self.have_same_names(one, other) =>
            {
                Err(format!("row {one} or row {other} may name the columns"))
            }
            [(_, row), ..] => Ok(row),
        }
    }

    fn flaws_as_header(&self, row: usize, type_row: Option<usize>) -> Flaws {
        let cells = &self.grid[&row];
        let titles = BTreeSet::from_iter(cells.values().map(Cell::text));
        let is_code = |sign: char| sign.is_ascii_alphanumeric() || "_.[]#".contains(sign);
        Flaws {
            is_unmarked: self.marker(row) != "var",
            is_second_level: self
                .head_rows()
                .any(|upper| self.is_second_level(upper, row)),
            names_audiences: names_audiences(cells),
            repeats_a_title: titles.len() < cells.len(),
            is_prose: titles.iter().any(|title| !title.chars().all(is_code)),
            lacks_id: !titles.iter().any(|title| name_of(title) == "id"),
            distance_from_types: type_row.map_or(0, |types| types.abs_diff(row)),
            has_capitals: titles
                .iter()
                .any(|title| title.starts_with(char::is_uppercase)),
        }
    }

    fn have_same_names(&self, one: usize, other: usize) -> bool {
        let names = |row: usize| self.grid[&row].values().map(|cell| name_of(&cell.text()));
        names(one).eq(names(other))
    }

    /// Whether a row has the names of members below a header's titles: `min` and `max` below
    /// `damage`.
    fn is_second_level(&self, header: usize, row: usize) -> bool {
        let (Some(upper), Some(lower)) = (self.grid.get(&header), self.grid.get(&row)) else {
            return false;
        };
        let is_next = row == header + 1 || row > header && self.marker(row) == "var";
        let has_no_key = upper.keys().next() < lower.keys().next();
        let widens = lower.keys().any(|column| {
            !upper.contains_key(column) && lower.contains_key(&column.wrapping_sub(1))
        });
        is_next && upper.len() > 1 && has_no_key && widens && lower.values().all(Cell::is_words)
    }

    fn titles(
        &self,
        header: usize,
        first_data_row: usize,
        type_row: Option<usize>,
    ) -> BTreeMap<usize, String> {
        let upper = &self.grid[&header];
        let mut titles = BTreeMap::new();
        for (column, cell) in upper {
            let last = self.merged_to(header, *column);
            if last == *column {
                let title = cell.text();
                // In `#id`, the `#` marks the whole row as the header. It does not make the first
                // column a remark.
                let is_marked_key =
                    titles.is_empty() && ["id", "key", "name"].contains(&name_of(&title).as_str());
                titles.insert(
                    *column,
                    if is_marked_key {
                        title.trim_start_matches(['#', ' ']).to_owned()
                    } else {
                        title
                    },
                );
                continue;
            }
            let name = cell.text();
            for (item, column) in (1..).zip(*column..=last) {
                titles.insert(column, format!("{}[{item}]", name.trim_end_matches("[]")));
            }
        }

        let mut below = self.grid.range(header + 1..first_data_row.max(header + 1));
        let lower =
            below.find(|(row, _)| Some(**row) != type_row && self.is_second_level(header, **row));
        for (column, member) in lower.into_iter().flat_map(|(_, cells)| cells) {
            if let Some((_, group)) = upper.range(..=column).next_back() {
                titles.insert(*column, format!("{}.{}", group.text(), member.text()));
            }
        }
        titles
    }
}

fn types_in(cells: &Cells) -> BTreeMap<usize, TypeName> {
    cells
        .iter()
        .filter_map(|(column, cell)| Some((*column, TypeName::parse(&cell.text())?)))
        .collect()
}

fn has_mostly_types(cells: &Cells) -> bool {
    let types = types_in(cells).len();
    types > 1 && 2 * types >= cells.len()
}

/// Whether a row, such as `c,s,cs`, says which columns are for the client and which for the server.
fn names_audiences(cells: &Cells) -> bool {
    const AUDIENCES: [&str; 8] = ["c", "s", "cs", "sc", "all", "both", "client", "server"];
    cells.len() > 1
        && cells
            .values()
            .all(|cell| AUDIENCES.contains(&cell.text().to_lowercase().as_str()))
}

/// Whether a text could describe a column, and is neither a mistyped number nor a stand-in for one.
fn is_caption(text: &str) -> bool {
    const PLACEHOLDERS: [&str; 9] = [
        "none", "null", "nil", "tbd", "todo", "n_a", "na", "inf", "x",
    ];
    let name = name_of(text);
    let is_mistyped = text.is_ascii() && !text.contains(' ') && text.contains(char::is_numeric);
    !name.is_empty() && !is_mistyped && !PLACEHOLDERS.contains(&name.as_str())
}

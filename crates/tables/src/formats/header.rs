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
    Problem, number, options::TableOptions, problem::Place, sheet::Cell, type_names::TypeName,
};

/// How many filled rows may come before the data.
const HEAD_ROWS_MAX: usize = 12;

/// What the rows above the data say.
pub(super) struct Head {
    /// The row that names the columns.
    pub(super) row: usize,
    /// By column, such as `hp`, `damage.min` or `rewards[2]`.
    pub(super) titles: BTreeMap<usize, String>,
    pub(super) types: BTreeMap<usize, TypeName>,
    /// Columns that have neither a name nor a type, and so hold remarks.
    pub(super) remarks: BTreeSet<usize>,
    pub(super) first_data_row: usize,
}

/// Takes out a first column that has only markers such as `##type` or `#`, and returns those by their rows.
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
pub(super) fn begins_with_comment_sign(cells: &Cells) -> bool {
    let first = cells.get(&0).map(Cell::text).unwrap_or_default();
    first == "#" || first.starts_with("# ") || first.starts_with("##")
}

pub(super) struct Search<'a> {
    pub(super) grid: &'a Grid,
    pub(super) markers: &'a BTreeMap<usize, String>,
    pub(super) merged: &'a [Area],
    pub(super) options: &'a TableOptions,
}

impl Search<'_> {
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
        let row = self
            .options
            .header
            .or_else(|| self.choose_header(first_data_row, type_row));
        let row =
            row.ok_or_else(|| advice(first, "it has types, and no row near it names the columns"))?;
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

    /// The last column that a cell is merged with, or else its own.
    fn merged_to(&self, row: usize, column: usize) -> usize {
        let area = self
            .merged
            .iter()
            .find(|area| (*area.rows.start(), *area.columns.start()) == (row, column));
        area.map_or(column, |area| *area.columns.end())
    }

    /// A title fills few of the columns, even if it is merged across all of them.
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

    /// A row of nothing but type names is one. So is a row of mostly those, if numbers bear it out.
    fn find_type_row(&self, first: usize) -> Option<usize> {
        if let Some(row) = self
            .head_rows()
            .find(|row| ["type", "types"].contains(&self.marker(*row)))
        {
            return Some(row);
        }
        let has_number = |row: &usize| self.grid[row].values().any(Cell::is_number);
        let is_type_row = |row: &usize| {
            let cells = &self.grid[row];
            let types = types_in(cells);
            let signs = usize::from(begins_with_comment_sign(cells) && !types.contains_key(&0));
            let numbers = self.numeric_columns_below(*row);
            let is_borne_out = types
                .iter()
                .any(|(column, name)| name.is_number() && numbers.contains(column));
            let is_whole = types.len() + signs == cells.len() && (types.len() > 1 || is_borne_out);
            // A header such as `number,text` has the names of types, and then data follows it.
            let follows_header = *row > first;
            let precedes_header = self
                .grid
                .range(row + 1..)
                .next()
                .is_some_and(|(next, _)| !has_number(next));
            let is_mostly = types.len() > 1 && 2 * types.len() >= cells.len() && is_borne_out;
            (is_whole && (follows_header || precedes_header && (is_borne_out || *row < first)))
                || (is_mostly && follows_header)
        };
        let rows = self
            .head_rows()
            .filter(|row| Some(*row) != self.options.header);
        rows.take_while(|row| *row < first || !has_number(row) || self.markers.contains_key(row))
            .find(is_type_row)
    }

    /// The columns in which at least half of the cells below a row are numbers.
    fn numeric_columns_below(&self, row: usize) -> BTreeSet<usize> {
        const SAMPLE_ROWS: usize = 100;
        let mut balance = BTreeMap::<usize, i32>::new();
        let below = self.grid.range(row + 1..).map(|(_, cells)| cells);
        let data = below
            .skip_while(|cells| !cells.values().any(Cell::is_number))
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

    /// Passes over the comments after the last row that is known to be no data.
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
        let is_comment = |row: usize, cells: &Cells| {
            let in_numeric = Vec::from_iter(numeric.iter().filter_map(|column| cells.get(column)));
            let are_words = in_numeric.iter().all(|cell| cell.is_words());
            // One word among numbers may be a slip in a row of data, which must get its error.
            let is_conclusive = in_numeric.len() > 1 || has_types && numeric.contains(&key_column);
            self.markers.contains_key(&row)
                || self.is_second_level(first, row)
                || are_words && is_conclusive
        };
        let mut below = self.grid.range(last_known + 1..);
        let data = below
            .find(|(row, cells)| !is_comment(**row, cells) && !begins_with_comment_sign(cells));
        data.map_or(usize::MAX, |(row, _)| *row)
    }

    /// Of the rows above the data, the one that is marked, or else the one nearest to the types that reads as code.
    fn choose_header(&self, first_data_row: usize, type_row: Option<usize>) -> Option<usize> {
        let above = self.head_rows().take_while(|row| *row < first_data_row);
        let mut rows =
            Vec::from_iter(above.filter(|row| Some(*row) != type_row && self.is_full(*row)));
        let is_prose = |row: usize| {
            let is_code = |sign: char| sign.is_ascii_alphanumeric() || "_.[]#".contains(sign);
            self.grid[&row]
                .values()
                .any(|cell| !cell.text().chars().all(is_code))
        };
        // A row such as `c,s,cs,cs` says who needs each column.
        let repeats = |row: usize| {
            BTreeSet::from_iter(self.grid[&row].values().map(Cell::text)).len()
                < self.grid[&row].len()
        };
        let is_lower_level = |row: usize| {
            self.head_rows()
                .any(|upper| self.is_second_level(upper, row))
        };
        rows.sort_by_key(|row| {
            let distance = type_row.map_or(0, |types| types.abs_diff(*row));
            (
                self.marker(*row) != "var",
                is_lower_level(*row),
                repeats(*row),
                is_prose(*row),
                distance,
            )
        });
        rows.first().copied()
    }

    /// Whether a row has the names of members below a header's titles: `min` and `max` below `damage`.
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
                titles.insert(*column, cell.text());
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

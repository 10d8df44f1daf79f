//! From a spreadsheet's cells to rows: grouping the columns that its header names.

use std::{collections::BTreeMap, ops::RangeInclusive, sync::Arc};

use super::{
    DEPTH_MAX, comments,
    header::{self, Head, Search},
};
use crate::{
    Problem, number,
    options::TableOptions,
    problem::Place,
    sheet::{Cell, Contents, Node, name_of},
    type_names::TypeName,
};

/// The most cells in one sheet. A workbook is compressed, so its file size does not bound this.
pub(super) const CELLS_MAX: usize = 5_000_000;

/// The cells that hold something, by the row's number from 1 and the column's from 0.
pub(super) type Grid = BTreeMap<usize, Cells>;
pub(super) type Cells = BTreeMap<usize, Cell>;

/// Cells that are merged into one.
pub(super) struct Area {
    pub(super) rows: RangeInclusive<usize>,
    pub(super) columns: RangeInclusive<usize>,
}

/// What a part of the header stands for.
enum Group {
    Unset,
    /// One column, with its index and its label for error messages.
    Column(usize, Arc<str>),
    /// `tags[]`: a list in one cell.
    Packed(usize, Arc<str>, Packing),
    List(BTreeMap<u32, Group>),
    Struct(Vec<(String, Group)>),
}

/// How the items of a list are separated within one cell.
#[derive(Clone, Copy)]
struct Packing {
    separator: Option<char>,
    declared: Option<TypeName>,
}

pub(super) fn rows(
    mut grid: Grid,
    merged: &[Area],
    options: &TableOptions,
    place: &Place,
    problems: &mut Vec<Problem>,
) -> Result<Contents, Problem> {
    grid.retain(|_, cells| !cells.is_empty());
    let markers = header::take_markers(&mut grid);
    let search = Search {
        grid: &grid,
        markers: &markers,
        merged,
        options,
    };
    let Some(head) = search.find(place)? else {
        return Ok(Contents::default());
    };

    let header_cells = grid[&head.row].clone();
    let mut data = grid.split_off(&head.first_data_row);
    data.retain(|row, _| !markers.contains_key(row));
    comments::remove(&mut data, &head, merged, options, place, problems);
    fill_merged(&mut data, merged, &head).map_err(|fault| place.problem(fault))?;

    let mut contents = Contents::default();
    let root = group_columns(&head, options, &mut contents, |label, fault| {
        problems.push(place.row(head.row).column(label).problem(fault));
    });
    for (row, cells) in &data {
        for (column, cell) in cells {
            if !head.titles.contains_key(column) && !head.remarks.contains(column) {
                let fault = format!(
                    "`{}` is in a column that has no name in the header, row {}",
                    cell.text(),
                    head.row
                );
                problems.push(place.row(*row).column(letters(*column)).problem(fault));
            }
        }
        if *cells == header_cells {
            problems.push(place.row(*row).problem("it repeats the header"));
        }
        contents.rows.push((*row, root.fill(cells)));
    }
    Ok(contents)
}

/// Copies a merged cell's value into each row and column that it spans.
fn fill_merged(data: &mut Grid, merged: &[Area], head: &Head) -> Result<(), &'static str> {
    let mut room = 0..CELLS_MAX;
    for area in merged {
        let Some(cell) = data
            .get(area.rows.start())
            .and_then(|cells| cells.get(area.columns.start()))
            .cloned()
        else {
            continue;
        };
        for (_, cells) in data.range_mut(area.rows.clone()) {
            for (column, _) in head.titles.range(area.columns.clone()) {
                room.next()
                    .ok_or("a sheet may have 5,000,000 cells at most")?;
                cells.insert(*column, cell.clone());
            }
        }
    }
    Ok(())
}

/// Builds the tree of structs and lists that the titles describe. Also records each column's
/// declared type in `contents`.
fn group_columns(
    head: &Head,
    options: &TableOptions,
    contents: &mut Contents,
    mut complain: impl FnMut(String, String),
) -> Group {
    let mut root = Group::Unset;
    for (column, title) in head
        .titles
        .iter()
        .filter(|(_, title)| !title.starts_with('#'))
    {
        let label = format!("{} ({title})", letters(*column));
        let declared = head.types.get(column).copied();
        let steps = Vec::from_iter(
            title
                .split(['.', '['])
                .map(name_of)
                .filter(|step| !step.is_empty()),
        );

        let is_item = steps.last().is_some_and(|step| step.parse::<u32>().is_ok());
        let leaf = if title.ends_with("[]")
            || declared.is_some_and(|declared| declared.is_list) && !is_item
        {
            let separator = declared
                .and_then(|declared| declared.separator)
                .or(options.separator.as_ref().map(|separator| separator.0));
            Group::Packed(
                *column,
                label.as_str().into(),
                Packing {
                    separator,
                    declared,
                },
            )
        } else {
            Group::Column(*column, label.as_str().into())
        };

        let names = steps.iter().filter(|step| step.parse::<u32>().is_err());
        let path = Vec::from_iter(names.map(String::as_str)).join(".");
        match root.add(steps, leaf) {
            Ok(()) => contents
                .types
                .extend(declared.map(|declared| (path, declared))),
            Err(fault) => complain(label, fault),
        }
    }
    root
}

impl Packing {
    fn split(self, text: &str) -> Vec<Cell> {
        let holds_numbers = self
            .declared
            .is_some_and(|declared| declared.item.is_number());
        let mut items = text;
        for (open, close) in [('[', ']'), ('{', '}')] {
            // Strip brackets only around numbers, since around text they may be part of the text.
            if holds_numbers
                && let Some(inner) = text
                    .strip_prefix(open)
                    .and_then(|rest| rest.strip_suffix(close))
            {
                items = inner;
            }
        }

        match self.separator.or_else(|| self.separator_in(items)) {
            Some(separator) => items.split(separator).map(Cell::typed).collect(),
            None => vec![Cell::Broken(format!(
                "it is not clear what separates the items of `{text}`; give the table `separator: \",\"`, `\";\"` or `\"|\"` in tables.ron"
            ))],
        }
    }

    /// The separator of one cell's items, unless that is ambiguous.
    fn separator_in(self, text: &str) -> Option<char> {
        let Some(declared) = self.declared else {
            let may_be_numbers = text
                .split('|')
                .any(|item| item.contains(',') && number::is_number(item));
            return (!may_be_numbers).then_some('|');
        };
        let signs = Vec::from_iter(
            ['|', ';', ',', '，']
                .into_iter()
                .filter(|sign| text.contains(*sign)),
        );
        match signs[..] {
            [] | ['|'] => Some('|'),
            [only] if declared.item.is_integer() => Some(only),
            [';'] if declared.item.is_number() => Some(';'),
            [','] if declared.item.is_number() && text.contains('.') => Some(','),
            ['|', ..] | ['，'] if !declared.item.is_number() => Some('|'),
            _ => None,
        }
    }
}

fn letters(column: usize) -> String {
    let last = char::from(b'A' + (column % 26) as u8);
    if column < 26 {
        last.into()
    } else {
        format!("{}{last}", letters(column / 26 - 1))
    }
}

impl Group {
    /// Adds a column under the steps of its title, such as `hp`, `stats.hp` or `drops[1].item`.
    fn add(&mut self, steps: Vec<String>, leaf: Self) -> Result<(), String> {
        if steps
            .first()
            .is_none_or(|first| first.parse::<u32>().is_ok())
        {
            return Err(
                "a name needs a letter; begin it with # to have the column passed over".to_owned(),
            );
        } else if steps.len() > DEPTH_MAX {
            return Err(format!("it is grouped more than {DEPTH_MAX} deep"));
        }
        let name = steps.join(".");
        match steps.into_iter().try_fold(self, Self::enter) {
            Some(group @ Self::Unset) => {
                *group = leaf;
                Ok(())
            }
            _ => Err(format!(
                "an earlier column has this name; for a list, name them `{name}[1]`, `{name}[2]` and so on"
            )),
        }
    }

    fn enter(&mut self, step: String) -> Option<&mut Self> {
        let index = step.parse::<u32>().ok();
        if let Self::Unset = self {
            *self = if index.is_some() {
                Self::List(BTreeMap::new())
            } else {
                Self::Struct(Vec::new())
            };
        }
        match (self, index) {
            (Self::List(items), Some(index)) => Some(items.entry(index).or_insert(Self::Unset)),
            (Self::Struct(members), None) => {
                let at = members
                    .iter()
                    .position(|(name, _)| *name == step)
                    .unwrap_or(members.len());
                members.extend((at == members.len()).then_some((step, Self::Unset)));
                Some(&mut members[at].1)
            }
            _ => None,
        }
    }

    fn fill(&self, cells: &Cells) -> Node {
        let leaf = |cell: Cell, label: &Arc<str>| Node::Leaf(cell, Some(Arc::clone(label)));
        let cell = |column: &usize| cells.get(column).cloned().unwrap_or(Cell::Empty);
        match self {
            Self::Unset => Node::EMPTY,
            Self::Column(column, label) => leaf(cell(column), label),
            Self::Packed(column, label, packing) => Node::List(match cell(column) {
                shown @ (Cell::Typed(_) | Cell::Grouped(_)) => packing
                    .split(&shown.text())
                    .into_iter()
                    .map(|item| leaf(item, label))
                    .collect(),
                other => vec![leaf(other, label)],
            }),
            Self::List(items) => Node::List(items.values().map(|item| item.fill(cells)).collect()),
            Self::Struct(members) => Node::Struct(
                members
                    .iter()
                    .map(|(name, it)| (name.clone(), it.fill(cells)))
                    .collect(),
            ),
        }
    }
}

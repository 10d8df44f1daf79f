//! From a spreadsheet's cells to rows: finding the header, and grouping the columns that it names.

use std::{collections::BTreeMap, sync::Arc};

use super::DEPTH_MAX;
use crate::{
    Problem, number,
    problem::Place,
    sheet::{Cell, Node, name_of},
};

/// The cells that hold something, by the row's number from 1 and the column's from 0.
pub(super) type Grid = BTreeMap<usize, BTreeMap<usize, Cell>>;

/// What a part of the header stands for.
enum Group {
    Unset,
    /// With its place and its label.
    Column(usize, Arc<str>),
    /// `tags[]`: a list in one cell.
    Packed(usize, Arc<str>),
    List(BTreeMap<u32, Group>),
    Struct(Vec<(String, Group)>),
}

pub(super) fn rows(
    mut grid: Grid,
    header: Option<usize>,
    place: &Place,
    problems: &mut Vec<Problem>,
) -> Result<Vec<(usize, Node)>, Problem> {
    grid.retain(|_, cells| !cells.is_empty());
    // A title fills few of the columns.
    let width = grid.values().map(BTreeMap::len).max().unwrap_or(0);
    let first_full = grid.iter().find(|(_, cells)| 2 * cells.len() > width).map(|(row, _)| *row);
    let Some(header) = header.or(first_full) else { return Ok(Vec::new()) };
    let no_header =
        |why: &str| place.row(header).problem(format!("{why}; give the `header` row's number in tables.ron"));
    let titles = grid.get(&header).ok_or_else(|| no_header("the header is empty"))?;
    if let Some(number) = titles.values().map(Cell::text).find(|title| number::readings(title) != [None, None]) {
        return Err(no_header(&format!("it is taken for the header, and `{number}` is no column's name")));
    }
    let mut root = Group::Unset;
    for (column, title) in
        titles.iter().map(|(column, title)| (*column, title.text())).filter(|(_, it)| !it.starts_with('#'))
    {
        let label = format!("{} ({title})", letters(column));
        if let Err(fault) = root.add(&title, column, &label) {
            problems.push(place.row(header).column(label).problem(fault));
        }
    }
    let is_comment = |cells: &BTreeMap<usize, Cell>| {
        titles.len() > 1 && cells.first_key_value().is_some_and(|(at, cell)| *at == 0 && cell.text().starts_with("# "))
    };
    let rows = grid.range(header + 1..).filter(|(_, cells)| !is_comment(cells)).map(|(row, cells)| {
        for (column, cell) in cells.iter().filter(|(column, _)| !titles.contains_key(column)) {
            let fault = format!("`{}` is in a column that has no name in the header, row {header}", cell.text());
            problems.push(place.row(*row).column(letters(*column)).problem(fault));
        }
        if cells == titles {
            problems.push(place.row(*row).problem("it repeats the header"));
        }
        (*row, root.fill(cells))
    });
    Ok(rows.collect())
}

fn letters(column: usize) -> String {
    let last = char::from(b'A' + (column % 26) as u8);
    if column < 26 { last.into() } else { format!("{}{last}", letters(column / 26 - 1)) }
}

impl Group {
    /// Takes a title such as `hp`, `stats.hp`, `drops[1].item` or `tags[]`.
    fn add(&mut self, title: &str, column: usize, label: &str) -> Result<(), &'static str> {
        const TAKEN: &str = "an earlier column has this name";
        let (path, leaf) = match title.strip_suffix("[]") {
            Some(path) => (path, Self::Packed(column, label.into())),
            None => (title, Self::Column(column, label.into())),
        };
        let steps = Vec::from_iter(path.split(['.', '[']).map(name_of).filter(|step| !step.is_empty()));
        if steps.first().is_none_or(|first| first.parse::<u32>().is_ok()) {
            return Err("a name needs a letter; begin it with # to have the column passed over");
        } else if steps.len() > DEPTH_MAX {
            return Err("it is grouped more than 16 deep");
        }
        let group = steps.into_iter().try_fold(self, Self::enter).ok_or(TAKEN)?;
        matches!(group, Self::Unset).then(|| *group = leaf).ok_or(TAKEN)
    }

    fn enter(&mut self, step: String) -> Option<&mut Self> {
        let index = step.parse::<u32>().ok();
        if let Self::Unset = self {
            *self = if index.is_some() { Self::List(BTreeMap::new()) } else { Self::Struct(Vec::new()) };
        }
        match (self, index) {
            (Self::List(items), Some(index)) => Some(items.entry(index).or_insert(Self::Unset)),
            (Self::Struct(members), None) => {
                let at = members.iter().position(|(name, _)| *name == step).unwrap_or(members.len());
                members.extend((at == members.len()).then_some((step, Self::Unset)));
                Some(&mut members[at].1)
            }
            _ => None,
        }
    }

    fn fill(&self, cells: &BTreeMap<usize, Cell>) -> Node {
        let leaf = |cell: Cell, label: &Arc<str>| Node::Leaf(cell, Some(Arc::clone(label)));
        let cell = |column: &usize| cells.get(column).cloned().unwrap_or(Cell::Empty);
        match self {
            Self::Unset => Node::EMPTY,
            Self::Column(column, label) => leaf(cell(column), label),
            Self::Packed(column, label) => Node::List(match cell(column) {
                Cell::Typed(text) => text.split('|').map(|item| leaf(Cell::typed(item), label)).collect(),
                other => vec![leaf(other, label)],
            }),
            Self::List(items) => Node::List(items.values().map(|item| item.fill(cells)).collect()),
            Self::Struct(members) => {
                Node::Struct(members.iter().map(|(name, it)| (name.clone(), it.fill(cells))).collect())
            }
        }
    }
}

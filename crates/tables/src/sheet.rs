//! A table as its file has it, before anything has a type.

use std::{collections::BTreeMap, sync::Arc};

use crate::{Decimal, number, problem::Place, type_names::TypeName};

pub(crate) struct Sheet {
    pub(crate) name: String,
    pub(crate) place: Place,
    /// The decimal sign that is usual for the file's format: a comma in CSV with semicolons, and
    /// otherwise a point.
    pub(crate) usual_decimal: Decimal,
    pub(crate) contents: Contents,
}

#[derive(Default)]
pub(crate) struct Contents {
    /// Each row with its number in the file.
    pub(crate) rows: Vec<(usize, Node)>,
    /// What the sheet's row of types says, by the column's path.
    pub(crate) types: BTreeMap<String, TypeName>,
}

#[derive(Clone, Debug)]
pub(crate) enum Node {
    /// A cell. In a spreadsheet it also has its column's label, for error messages.
    Leaf(Cell, Option<Arc<str>>),
    List(Vec<Node>),
    Struct(Vec<(String, Node)>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Cell {
    Empty,
    /// Text that may stand for a number or a bool.
    Typed(String),
    /// Text from a format that has its own syntax for numbers and bools, and so is only text.
    Quoted(String),
    Bool(bool),
    Int(i64),
    Float(f64),
    /// A number that a spreadsheet shows with zeros in front, to this many digits.
    Padded(u64, usize),
    /// A number that a spreadsheet shows with commas. In a list's cell, the designer typed a list
    /// such as `100,200`, which the spreadsheet took for one number.
    Grouped(u64),
    /// A cell that cannot be read, with the reason.
    Broken(String),
}

/// Normalises the name of a table or a column to snake case, so that case, spaces and punctuation
/// do not matter.
pub(crate) fn name_of(text: &str) -> String {
    let words = text
        .split(|sign: char| !sign.is_alphanumeric())
        .filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}

impl Cell {
    pub(crate) fn typed(text: &str) -> Self {
        let text = text.trim_matches(|sign: char| {
            sign.is_whitespace() || matches!(sign, '\u{200b}' | '\u{feff}')
        });
        if text.is_empty() {
            Self::Empty
        } else {
            Self::Typed(text.replace("\r\n", "\n").replace('\r', "\n"))
        }
    }

    pub(crate) fn text(&self) -> String {
        match self {
            Self::Empty | Self::Broken(_) => String::new(),
            Self::Typed(text) | Self::Quoted(text) => text.clone(),
            Self::Bool(value) => value.to_string(),
            Self::Int(value) => value.to_string(),
            Self::Float(value) => value.to_string(),
            Self::Padded(value, digits) => format!("{value:0digits$}"),
            Self::Grouped(value @ ..1000) => value.to_string(),
            Self::Grouped(value) => {
                format!("{},{:03}", Self::Grouped(value / 1000).text(), value % 1000)
            }
        }
    }

    pub(crate) fn is_number(&self) -> bool {
        match self {
            Self::Int(_) | Self::Float(_) | Self::Padded(..) | Self::Grouped(_) => true,
            Self::Typed(text) => number::is_number(text),
            _ => false,
        }
    }

    /// Whether the cell is text that was not meant as a number.
    pub(crate) fn is_words(&self) -> bool {
        matches!(self, Self::Typed(text) if !text.trim_start_matches(['-', '+', '.']).starts_with(char::is_numeric))
    }
}

impl Node {
    pub(crate) const EMPTY: Self = Self::Leaf(Cell::Empty, None);

    pub(crate) fn is_empty(&self) -> bool {
        self.cells().all(|cell| *cell == Cell::Empty)
    }

    pub(crate) fn is_from_spreadsheet(&self) -> bool {
        match self {
            Self::Leaf(_, label) => label.is_some(),
            Self::List(items) => items.iter().any(Self::is_from_spreadsheet),
            Self::Struct(members) => members
                .iter()
                .any(|(_, member)| member.is_from_spreadsheet()),
        }
    }

    pub(crate) fn member(&self, name: &str) -> Option<&Self> {
        let Self::Struct(members) = self else {
            return None;
        };
        members
            .iter()
            .find(|(own, _)| own == name)
            .map(|(_, node)| node)
    }

    pub(crate) fn cells(&self) -> Box<dyn Iterator<Item = &Cell> + '_> {
        match self {
            Self::Leaf(cell, _) => Box::new([cell].into_iter()),
            Self::List(items) => Box::new(items.iter().flat_map(Self::cells)),
            Self::Struct(members) => Box::new(members.iter().flat_map(|(_, node)| node.cells())),
        }
    }
}

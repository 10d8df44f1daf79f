//! The type of one column, and its cells as that type.

use crate::{number::Notation, sheet::Cell, type_names::ItemType, value::Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    Bool,
    /// With its name in Rust, and its range.
    Int(&'static str, i64, i64),
    Float(&'static str),
    Text,
}

/// Cells are held as `i64`, so the range of `u64` is cut at `i64::MAX`.
macro_rules! integers {
    ($($type:ident)*) => {
        [$(Scalar::Int(stringify!($type), $type::MIN as i64, ($type::MAX as u64 & i64::MAX as u64) as i64)),*]
    };
}

/// In order of preference: a column with no declared type takes the first that fits.
const INTEGERS: [Scalar; 8] = integers!(u32 i32 i64 u8 u16 u64 i8 i16);
const FLOATS: [Scalar; 2] = [Scalar::Float("f32"), Scalar::Float("f64")];

impl Scalar {
    pub(crate) fn named(name: &str) -> Option<Self> {
        let others = [
            Self::Bool,
            Self::Float("f32"),
            Self::Float("f64"),
            Self::Text,
        ];
        INTEGERS
            .into_iter()
            .chain(others)
            .find(|scalar| scalar.name().eq_ignore_ascii_case(name))
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::Int(name, ..) | Self::Float(name) => name,
            Self::Text => "String",
        }
    }

    /// Infers the type that at least half of the cells have. The other cells are then errors, so
    /// that one typo cannot turn a column into text.
    pub(super) fn infer(cells: &[&Cell], notation: Notation) -> Self {
        let cells = Vec::from_iter(cells.iter().filter(|cell| !cell.text().is_empty()));
        let is_most = |count: usize| count > 0 && 2 * count >= cells.len();
        let numbers = Vec::from_iter(cells.iter().filter_map(|cell| number_of(cell, notation)));
        if is_most(numbers.len()) {
            Self::narrowest(INTEGERS.into_iter().chain(FLOATS), &numbers)
        } else if is_most(cells.iter().filter_map(|cell| bool_of(cell)).count()) {
            Self::Bool
        } else {
            Self::Text
        }
    }

    /// The type that a name in a row of types stands for in this column.
    pub(super) fn of(named: ItemType, cells: &[&Cell], notation: Notation) -> Self {
        let numbers = Vec::from_iter(cells.iter().filter_map(|cell| number_of(cell, notation)));
        match named {
            ItemType::Exactly(scalar) => scalar,
            ItemType::Integer => Self::narrowest(integers!(i32 i64), &numbers),
            ItemType::Float => Self::narrowest(FLOATS, &numbers),
            ItemType::Number => Self::narrowest(INTEGERS.into_iter().chain(FLOATS), &numbers),
        }
    }

    /// The first type that holds every number as it is written, or else the last.
    fn narrowest(
        candidates: impl IntoIterator<Item = Self>,
        numbers: &[Result<Value, String>],
    ) -> Self {
        let mut chosen = Self::Text;
        for candidate in candidates {
            chosen = candidate;
            if numbers
                .iter()
                .flatten()
                .all(|number| candidate.holds(number))
            {
                break;
            }
        }
        chosen
    }

    fn holds(self, number: &Value) -> bool {
        match self.fit(number.clone()) {
            // The nearest `f32` to 0.1 is not 0.1, but it is printed as that.
            Some(Value::Float(value)) if self == Self::Float("f32") => {
                (value as f32).to_string().parse() == Ok(value)
            }
            fitted => fitted.is_some(),
        }
    }

    /// `None` if the cell is not of this type.
    pub(super) fn read(self, cell: &Cell, notation: Notation) -> Result<Option<Value>, String> {
        Ok(match (self, cell) {
            (_, Cell::Broken(reason)) => return Err(reason.clone()),
            _ if self.lacks(cell) => Some(Value::Null),
            (Self::Text, _) => Some(Value::Text(cell.text())),
            (Self::Bool, _) => match number_of(cell, notation) {
                Some(Ok(Value::Int(digit @ (0 | 1)))) => Some(Value::Bool(digit == 1)),
                _ => bool_of(cell).map(Value::Bool),
            },
            _ => number_of(cell, notation)
                .transpose()?
                .and_then(|number| self.fit(number)),
        })
    }

    /// Whether a cell has no value. Empty text in quotes is a value only for text.
    pub(super) fn lacks(self, cell: &Cell) -> bool {
        *cell == Cell::Empty || self != Self::Text && *cell == Cell::Quoted(String::new())
    }

    fn fit(self, number: Value) -> Option<Value> {
        match (self, number) {
            (Self::Int(_, min, max), Value::Int(value)) => {
                (min..=max).contains(&value).then_some(Value::Int(value))
            }
            (Self::Float(_), Value::Int(value)) => {
                (value as f64 as i128 == value.into()).then_some(Value::Float(value as f64))
            }
            (Self::Float("f32"), Value::Float(value)) if (value as f32).is_infinite() => None,
            (Self::Float(_), number) => Some(number),
            _ => None,
        }
    }
}

fn bool_of(cell: &Cell) -> Option<bool> {
    match cell {
        Cell::Bool(value) => Some(*value),
        Cell::Typed(text) => match text.to_lowercase().as_str() {
            "true" | "yes" => Some(true),
            "false" | "no" => Some(false),
            _ => None,
        },
        _ => None,
    }
}

/// A cell as a number. An error if the cell is a number but its value is not clear.
fn number_of(cell: &Cell, notation: Notation) -> Option<Result<Value, String>> {
    match cell {
        Cell::Int(value) => Some(Ok(Value::Int(*value))),
        Cell::Padded(value, _) | Cell::Grouped(value) => Some(Ok(Value::Int(value.cast_signed()))),
        Cell::Float(value) => {
            Some(Value::number(*value).ok_or_else(|| format!("{value} is not finite")))
        }
        Cell::Typed(text) => notation.read(text),
        _ => None,
    }
}

//! The type of one column, and its cells as that type.

use crate::{Decimal, number, sheet::Cell, value::Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    Bool,
    /// With its name in Rust, and its range.
    Int(&'static str, i64, i64),
    Float(&'static str),
    Text,
}

/// No cell is above the greatest `i64`.
macro_rules! integers {
    ($($type:ident)*) => {
        [$(Scalar::Int(stringify!($type), $type::MIN as i64, ($type::MAX as u64 & i64::MAX as u64) as i64)),*]
    };
}

/// A column that is not told its type takes the first that fits.
const INTEGERS: [Scalar; 8] = integers!(u32 i32 i64 u8 u16 u64 i8 i16);

impl Scalar {
    pub(crate) fn named(name: &str) -> Option<Self> {
        let others = [Self::Bool, Self::Float("f32"), Self::Float("f64"), Self::Text];
        INTEGERS.into_iter().chain(others).find(|scalar| scalar.name().eq_ignore_ascii_case(name))
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::Int(name, ..) | Self::Float(name) => name,
            Self::Text => "String",
        }
    }

    /// What at least half of the cells are. The others are then errors: a slip must not turn a column into text.
    pub(super) fn infer<'a>(cells: impl Iterator<Item = &'a Cell>, decimal: Option<Decimal>) -> Self {
        let cells = Vec::from_iter(cells.filter(|cell| !matches!(cell, Cell::Empty | Cell::Broken(_))));
        let is_most = |count: usize| count > 0 && 2 * count >= cells.len();
        let numbers = Vec::from_iter(cells.iter().filter_map(|cell| number_of(cell, decimal)));
        if is_most(numbers.len()) {
            let fits = |scalar: &Self| numbers.iter().flatten().all(|number| scalar.fit(number.clone()).is_some());
            INTEGERS.into_iter().chain([Self::Float("f32")]).find(fits).unwrap_or(Self::Float("f64"))
        } else if is_most(cells.iter().filter_map(|cell| bool_of(cell)).count()) {
            Self::Bool
        } else {
            Self::Text
        }
    }

    /// `None` if the cell is not of this type.
    pub(super) fn read(self, cell: &Cell, decimal: Option<Decimal>) -> Result<Option<Value>, String> {
        Ok(match (self, cell) {
            (_, Cell::Broken(reason)) => return Err(reason.clone()),
            (_, Cell::Empty) => Some(Value::Null),
            (Self::Text, _) => Some(Value::Text(cell.text())),
            (Self::Bool, _) => match number_of(cell, decimal) {
                Some(Ok(Value::Int(digit @ (0 | 1)))) => Some(Value::Bool(digit == 1)),
                _ => bool_of(cell).map(Value::Bool),
            },
            _ => number_of(cell, decimal).transpose()?.and_then(|number| self.fit(number)),
        })
    }

    fn fit(self, number: Value) -> Option<Value> {
        match (self, number) {
            (Self::Int(_, min, max), Value::Int(value)) => (min..=max).contains(&value).then_some(Value::Int(value)),
            (Self::Float(_), Value::Int(value)) => Some(Value::Float(value as f64)),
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

/// An error if it is a number, and it is not clear which.
fn number_of(cell: &Cell, decimal: Option<Decimal>) -> Option<Result<Value, String>> {
    let text = match cell {
        Cell::Int(value) => return Some(Ok(Value::Int(*value))),
        Cell::Float(value) => return Some(Value::number(*value).ok_or_else(|| format!("{value} is not finite"))),
        Cell::Typed(text) => text,
        _ => return None,
    };
    let fix = "give the table `decimal: Point` or `decimal: Comma` in tables.ron";
    Some(match (number::readings(text), decimal) {
        ([None, None], _) => return None,
        ([Some(number), _], Some(Decimal::Point)) | ([_, Some(number)], Some(Decimal::Comma)) => Ok(number),
        ([Some(one), Some(other)], None) if one == other => Ok(one),
        ([Some(_), Some(_)], None) => Err(format!("`{text}` may have a decimal sign or a sign for thousands; {fix}")),
        ([Some(_), None], _) => Err(format!("`{text}` has a decimal point, and the table has decimal commas")),
        ([None, Some(_)], _) => Err(format!("`{text}` has a decimal comma, and the table has decimal points")),
    })
}

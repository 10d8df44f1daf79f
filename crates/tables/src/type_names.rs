//! The names of types that studios write in a row of their tables: `int`, `string?`, `float[]`,
//! `list<int>` and so on.

use crate::typing::Scalar;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TypeName {
    pub(crate) item: ItemType,
    pub(crate) is_optional: bool,
    pub(crate) is_list: bool,
    /// The separator of a list's items, if the type's name gives one.
    pub(crate) separator: Option<char>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ItemType {
    Exactly(Scalar),
    /// The first of `i32` and `i64` that holds every cell.
    Integer,
    /// The first of `f32` and `f64` that rounds no cell.
    Float,
    /// Whichever type of number its cells need.
    Number,
}

impl TypeName {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let text = text.trim_start_matches('#').to_lowercase().replace(' ', "");
        let separator = text
            .split_once("sep=")
            .and_then(|(_, rest)| rest.chars().next());
        // Luban writes `(list#sep=;),int`, and tags after the name: `int#ref=item`.
        let text = match text.strip_prefix('(').and_then(|rest| rest.split_once('#')) {
            Some((container, rest)) => format!("{container},{}", rest.rsplit_once("),")?.1),
            None => text,
        };

        let name = text.split(['#', '&', '!']).next()?;
        let (name, is_optional) = name
            .strip_suffix('?')
            .map_or((name, false), |name| (name, true));
        let item = item_of_list(name);
        Some(Self {
            item: ItemType::parse(item.unwrap_or(name))?,
            is_optional,
            is_list: item.is_some(),
            separator,
        })
    }

    /// Whether each cell is one number.
    pub(crate) fn is_number(self) -> bool {
        !self.is_list && self.item.is_number()
    }
}

fn item_of_list(name: &str) -> Option<&str> {
    let as_container = ["list", "array", "vec", "vector", "set", "repeated"]
        .into_iter()
        .find_map(|container| {
            let item = name
                .strip_prefix(container)?
                .trim_start_matches([',', '<', '(', '[', '_', ':']);
            Some(item.trim_end_matches(['>', ')', ']']))
        });
    let as_suffix = ["[]", "_array", "array", "_list", "list"]
        .into_iter()
        .find_map(|suffix| name.strip_suffix(suffix));
    as_suffix.or(name.strip_prefix("[]")).or(as_container)
}

impl ItemType {
    fn parse(name: &str) -> Option<Self> {
        let in_rust = match name {
            "int" | "integer" => return Some(Self::Integer),
            "float" => return Some(Self::Float),
            "number" | "num" => return Some(Self::Number),
            "sbyte" | "int8" => "i8",
            "short" | "int16" => "i16",
            "int32" => "i32",
            "long" | "int64" => "i64",
            "byte" | "uint8" => "u8",
            "ushort" | "uint16" => "u16",
            "uint" | "uint32" => "u32",
            "ulong" | "uint64" => "u64",
            "single" | "float32" => "f32",
            "double" | "float64" | "decimal" => "f64",
            "boolean" => "bool",
            "str" | "text" | "datetime" => "string",
            other => other,
        };
        Scalar::named(in_rust).map(Self::Exactly)
    }

    pub(crate) fn is_number(self) -> bool {
        !matches!(self, Self::Exactly(Scalar::Bool | Scalar::Text))
    }

    pub(crate) fn is_integer(self) -> bool {
        matches!(self, Self::Integer | Self::Exactly(Scalar::Int(..)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_studios_spelling_of_a_list_is_one() {
        for text in [
            "int[]",
            "Int []",
            "list<int>",
            "List<int>",
            "array,int",
            "(list#sep=;),int#ref=item",
            "intArray",
            "[]int",
        ] {
            let name = TypeName::parse(text).unwrap();
            assert_eq!(
                (name.item, name.is_list),
                (ItemType::Integer, true),
                "{text}"
            );
        }
        assert_eq!(
            TypeName::parse("(list#sep=;),int").unwrap().separator,
            Some(';')
        );
        assert_eq!(
            ["", "list", "point", "setting", "interest"].map(TypeName::parse),
            [None; 5]
        );
    }
}

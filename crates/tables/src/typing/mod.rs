//! Giving a sheet's columns their types, and checking its keys and references.

mod keys;
mod scalar;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use self::scalar::Scalar;
use crate::{
    Decimal, Problem,
    number::Notation,
    options::TableOptions,
    problem::Place,
    sheet::{Cell, Node, Sheet, name_of},
    type_names::ItemType,
    value::Value,
};

static EMPTY: Node = Node::EMPTY;

#[derive(Debug)]
pub(crate) enum Type {
    Scalar {
        scalar: Scalar,
        is_optional: bool,
        refers_to: Option<String>,
    },
    List(Box<Type>),
    Struct(Vec<(String, Type)>),
}

#[derive(Debug)]
pub(crate) struct Table {
    pub(crate) name: String,
    pub(crate) place: Place,
    pub(crate) row_name: Option<String>,
    /// The columns that tell its rows apart.
    pub(crate) key: Vec<String>,
    pub(crate) row_type: Type,
    pub(crate) rows: Vec<Value>,
}

/// A table's keys, which are the values that a reference to the table may have.
pub(crate) struct Keys {
    scalar: Scalar,
    /// The keys, encoded.
    values: BTreeSet<Vec<u8>>,
}

/// One column's node in each row, with that row's number.
type Column<'a> = [(usize, &'a Node)];

struct Typing<'a> {
    sheet: &'a Sheet,
    decimal: Option<Decimal>,
    /// The types and references from tables.ron, by column. Each is removed when it is used, so any
    /// that are left name no column.
    types: BTreeMap<String, &'a str>,
    references: BTreeMap<String, &'a str>,
    keys: &'a BTreeMap<String, Keys>,
    problems: &'a mut Vec<Problem>,
}

impl Table {
    pub(crate) fn new(
        sheet: &Sheet,
        options: &TableOptions,
        keys: &BTreeMap<String, Keys>,
        problems: &mut Vec<Problem>,
    ) -> Self {
        let mut typing = Typing::new(sheet, options, keys, problems);
        let key = keys::columns(sheet, options);
        let (row_type, rows) = typing.column(
            "",
            &Vec::from_iter(sheet.contents.rows.iter().map(|(row, node)| (*row, node))),
        );
        typing.check_keys(&key, &rows);
        for unused in typing.types.keys().chain(typing.references.keys()) {
            typing.problems.push(sheet.place.problem(format!(
                "it has no column `{unused}`, which tables.ron names"
            )));
        }
        Self {
            name: sheet.name.clone(),
            place: sheet.place.clone(),
            row_name: options.row.clone(),
            key,
            row_type,
            rows,
        }
    }
}

impl Keys {
    pub(crate) fn of(sheet: &Sheet, options: &TableOptions) -> Option<Self> {
        let [key] = <[String; 1]>::try_from(keys::columns(sheet, options)).ok()?;
        let none = BTreeMap::new();
        let mut found_later = Vec::new();
        match Typing::new(sheet, options, &none, &mut found_later)
            .column(&key, &column_of(sheet, &key))
        {
            (Type::Scalar { scalar, .. }, values) => Some(Self {
                scalar,
                values: values.iter().map(Value::encode).collect(),
            }),
            _ => None,
        }
    }
}

fn column_of<'a>(sheet: &'a Sheet, name: &str) -> Vec<(usize, &'a Node)> {
    sheet
        .contents
        .rows
        .iter()
        .map(|(row, node)| (*row, node.member(name).unwrap_or(&EMPTY)))
        .collect()
}

impl<'a> Typing<'a> {
    fn new(
        sheet: &'a Sheet,
        options: &'a TableOptions,
        keys: &'a BTreeMap<String, Keys>,
        problems: &'a mut Vec<Problem>,
    ) -> Self {
        let by_column = |given: &'a BTreeMap<String, String>| {
            let path = |column: &str| column.split('.').map(name_of).collect::<Vec<_>>().join(".");
            given
                .iter()
                .map(|(column, value)| (path(column), value.as_str()))
                .collect()
        };
        let types = by_column(&options.types);
        let references = by_column(&options.references);
        Self {
            sheet,
            decimal: options.decimal,
            types,
            references,
            keys,
            problems,
        }
    }

    fn complain(&mut self, path: &str, (row, node): (usize, &Node), what: impl std::fmt::Display) {
        let label = if let Node::Leaf(_, Some(label)) = node {
            &**label
        } else {
            path
        };
        self.problems
            .push(self.sheet.place.row(row).column(label).problem(what));
    }

    fn column(&mut self, path: &str, nodes: &Column<'_>) -> (Type, Vec<Value>) {
        if nodes.iter().any(|(_, node)| matches!(node, Node::List(_))) {
            self.lists(path, nodes)
        } else if nodes
            .iter()
            .any(|(_, node)| matches!(node, Node::Struct(_)))
        {
            self.structs(path, nodes)
        } else {
            self.scalars(path, nodes)
        }
    }

    /// Types a column of lists. A single value counts as a list of one. A spreadsheet's empty items
    /// are left out, since every row has the same columns whatever its list's length.
    fn lists(&mut self, path: &str, nodes: &Column<'_>) -> (Type, Vec<Value>) {
        let mut items = Vec::new();
        let mut lengths = Vec::new();
        for &(row, node) in nodes {
            let own = if let Node::List(own) = node {
                &own[..]
            } else {
                std::slice::from_ref(node)
            };
            let before = items.len();
            let keeps_empty_items = matches!(node, Node::List(_)) && !node.is_from_spreadsheet();
            for item in own {
                if keeps_empty_items || !item.is_empty() {
                    items.push((row, item));
                }
            }
            lengths.push(items.len() - before);
        }

        let (mut item_type, values) = self.column(path, &items);
        // An optional list is one that may be empty. Its items are optional only if one is null.
        if let Type::Scalar { is_optional, .. } = &mut item_type {
            *is_optional = values.contains(&Value::Null);
        }
        for (item, value) in items.iter().zip(&values) {
            if *value == Value::Null && item.1.cells().eq([&Cell::Quoted(String::new())]) {
                self.complain(path, *item, "a list of numbers or bools has no empty item");
            }
        }

        let mut values = values.into_iter();
        let lists = lengths
            .into_iter()
            .map(|length| Value::List(values.by_ref().take(length).collect()));
        (Type::List(Box::new(item_type)), lists.collect())
    }

    fn structs(&mut self, path: &str, nodes: &Column<'_>) -> (Type, Vec<Value>) {
        let within = |name: &str| {
            if path.is_empty() {
                name.to_owned()
            } else {
                format!("{path}.{name}")
            }
        };

        let mut names = Vec::<&str>::new();
        for &(row, node) in nodes {
            let Node::Struct(members) = node else {
                if !node.is_empty() {
                    self.complain(
                        path,
                        (row, node),
                        "it is one value, and has members in other rows",
                    );
                }
                continue;
            };
            let mut own = BTreeSet::new();
            for (name, member) in members {
                if name.is_empty() || !own.insert(name) {
                    self.complain(
                        &within(name),
                        (row, member),
                        "each member needs a name of its own",
                    );
                } else if !names.contains(&name.as_str()) {
                    names.push(name);
                }
            }
        }

        let mut types = Vec::new();
        let mut structs = vec![Vec::new(); nodes.len()];
        for name in names {
            let members = Vec::from_iter(
                nodes
                    .iter()
                    .map(|(row, node)| (*row, node.member(name).unwrap_or(&EMPTY))),
            );
            let (member_type, values) = self.column(&within(name), &members);
            types.push((name.to_owned(), member_type));
            for (members, value) in structs.iter_mut().zip(values) {
                members.push((name.to_owned(), value));
            }
        }
        (
            Type::Struct(types),
            structs.into_iter().map(Value::Struct).collect(),
        )
    }

    fn scalars(&mut self, path: &str, nodes: &Column<'_>) -> (Type, Vec<Value>) {
        let cells = Vec::from_iter(nodes.iter().flat_map(|(_, node)| node.cells()));
        let declared = self.declared(path);
        let refers_to = self.references.remove(path).map(name_of);
        let target = refers_to
            .as_ref()
            .and_then(|table| self.keys.get(table).map(|keys| (table, keys)));
        let in_sheet = self.sheet.contents.types.get(path);
        let given = target
            .map(|(_, keys)| keys.scalar)
            .or(declared.map(|(scalar, _)| scalar));
        let named = given
            .map(ItemType::Exactly)
            .or(in_sheet.map(|name| name.item));

        let texts = cells.iter().filter_map(|cell| {
            if let Cell::Typed(text) = cell {
                Some(text.as_str())
            } else {
                None
            }
        });
        let is_numeric = named.is_some_and(ItemType::is_number);
        let notation = Notation::of(texts, self.decimal, self.sheet.usual_decimal, is_numeric);
        let known = named.map(|named| Scalar::of(named, &cells, notation));
        let scalar = known.unwrap_or_else(|| Scalar::infer(&cells, notation));
        let may_be_empty = || {
            in_sheet.is_some_and(|name| name.is_optional)
                || cells.iter().any(|cell| scalar.lacks(cell))
        };
        let is_optional = declared.map_or_else(may_be_empty, |(_, is_optional)| is_optional);

        let first_row = self.sheet.contents.rows.first();
        let possible_comment = first_row
            .filter(|(_, row)| !row.cells().any(Cell::is_number))
            .map(|(row, _)| *row);
        let values = nodes.iter().zip(&cells).map(|(node, cell)| {
            let is_in_spreadsheet = matches!(node.1, Node::Leaf(_, Some(_)));
            let or_comments = match possible_comment {
                Some(row) if row == node.0 && is_in_spreadsheet && cell.is_words() => {
                    format!("; if the row is no data, give the table `data: {}` in tables.ron", row + 1)
                }
                _ => String::new(),
            };
            let text = cell.text();
            let name = scalar.name();
            let fault = match (scalar.read(cell, notation), target) {
                (Err(fault), _) => fault,
                (Ok(Some(Value::Null)), _) if is_optional => return Value::Null,
                (Ok(Some(Value::Null)), _) => format!("it is empty, and the column's type is {name}, not {name}?"),
                (Ok(value), Some((table, keys)))
                    if value.as_ref().is_none_or(|value| !keys.values.contains(&value.encode())) =>
                {
                    format!("the table `{table}` has no row `{text}`")
                }
                (Ok(Some(value)), _) => return value,
                (Ok(None), _) if known.is_some() => format!("`{text}` does not fit the column's type, {name}{or_comments}"),
                (Ok(None), _)
                    if scalar != Scalar::Bool && text.parse::<i128>().is_ok_and(|it| i64::try_from(it).is_err()) =>
                {
                    format!("`{text}` is too large; if the column is text, give it the type String in tables.ron")
                }
                (Ok(None), _) if cell.is_number() && scalar != Scalar::Bool => {
                    format!("`{text}` would be rounded in a column that has fractions")
                }
                (Ok(None), _) => format!(
                    "`{text}` is text among {}{or_comments}; if the column is text, give it the type String in tables.ron",
                    if scalar == Scalar::Bool { "bools" } else { "numbers" }
                ),
            };
            self.complain(path, *node, fault);
            Value::Null
        });
        let values = values.collect();
        (
            Type::Scalar {
                scalar,
                is_optional,
                refers_to,
            },
            values,
        )
    }

    fn declared(&mut self, path: &str) -> Option<(Scalar, bool)> {
        let name = self.types.remove(path)?;
        let scalar = Scalar::named(name.strip_suffix('?').unwrap_or(name));
        if scalar.is_none() {
            let fault = format!(
                "tables.ron gives it the type `{name}`; use bool, u8 to u64, i8 to i64, f32, f64 or String"
            );
            self.problems
                .push(self.sheet.place.column(path).problem(fault));
        }
        scalar.map(|scalar| (scalar, name.ends_with('?')))
    }
}

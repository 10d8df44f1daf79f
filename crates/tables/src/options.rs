//! `tables.ron`: what a table's own file cannot say.

use std::{collections::BTreeMap, io::ErrorKind, path::Path};

use ron::extensions::Extensions;
use serde::Deserialize;

use crate::{Load, Problem, formats, problem::Place, sheet::name_of};

pub(crate) const FILE: &str = "tables.ron";

/// The sign before a number's fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// How to read a file, where that cannot be told from the file itself.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// Such as `gb18030` or `euc-kr`.
    pub encoding: Option<String>,
    /// How its numbers are written.
    pub decimal: Option<Decimal>,
    /// The number of the row that names the columns.
    pub header: Option<usize>,
    /// The number of the first row of data.
    pub data: Option<usize>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct TableOptions {
    pub(crate) encoding: Option<String>,
    pub(crate) decimal: Option<Decimal>,
    pub(crate) header: Option<usize>,
    pub(crate) data: Option<usize>,
    pub(crate) separator: Option<Separator>,
    pub(crate) key: Option<Key>,
    /// The name of the Rust type for the table's rows.
    pub(crate) row: Option<String>,
    /// Each column's declared type.
    pub(crate) types: BTreeMap<String, String>,
    /// The table that each column refers to.
    pub(crate) references: BTreeMap<String, String>,
}

/// What stands between the items of a list in one cell.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Separator(pub(crate) char);

impl TryFrom<String> for Separator {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
            .map(Self)
            .map_err(|_| "a separator is one character")
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "a key is a column's name, or a list of those")]
pub(crate) enum Key {
    One(String),
    Several(Vec<String>),
}

impl Key {
    pub(crate) fn columns(&self) -> Vec<String> {
        match self {
            Self::One(column) => vec![name_of(column)],
            Self::Several(columns) => columns.iter().map(|column| name_of(column)).collect(),
        }
    }
}

pub(crate) struct Options {
    place: Place,
    by_table: BTreeMap<String, TableOptions>,
    overrides: Reading,
}

impl Options {
    pub(crate) fn read(folder: &Path, load: Load<'_>) -> Result<Self, Problem> {
        let place = Place::file(&folder.join(FILE));
        let text = match load(&folder.join(FILE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => "{}".to_owned(),
            bytes => formats::text(&bytes.map_err(|error| place.problem(error))?, None, &place)?,
        };
        let parsed = ron::Options::default()
            .with_default_extension(Extensions::IMPLICIT_SOME)
            .from_str(&text);
        let by_table: BTreeMap<String, TableOptions> = parsed.map_err(|error| {
            place.problem(format!("on line {}, {}", error.span.end.line, error.code))
        })?;
        let by_table = by_table
            .into_iter()
            .map(|(name, options)| (name_of(&name), options))
            .collect();
        Ok(Self {
            place,
            by_table,
            overrides: Reading::default(),
        })
    }

    pub(crate) fn overridden_by(self, overrides: Reading) -> Self {
        Self { overrides, ..self }
    }

    pub(crate) fn of(&self, table: &str) -> TableOptions {
        let own = self.by_table.get(table).cloned().unwrap_or_default();
        let Reading {
            encoding,
            decimal,
            header,
            data,
        } = self.overrides.clone();
        let encoding = encoding.or(own.encoding);
        let decimal = decimal.or(own.decimal);
        let header = header.or(own.header);
        TableOptions {
            encoding,
            decimal,
            header,
            data: data.or(own.data),
            ..own
        }
    }

    /// Reports references to tables whose key is not a single column. A reference is one cell, so
    /// it cannot name a row of such a table.
    pub(crate) fn references_to(&self, lacks_one_key: impl Fn(&str) -> bool) -> Vec<Problem> {
        let targets = self
            .by_table
            .values()
            .flat_map(|options| options.references.values());
        let unfit = targets.filter(|name| lacks_one_key(&name_of(name)));
        unfit
            .map(|name| {
                self.place.problem(format!(
                    "`{name}` is referred to, so its key must be one column"
                ))
            })
            .collect()
    }

    pub(crate) fn unknown_tables(&self, exists: impl Fn(&str) -> bool) -> Vec<Problem> {
        let targets = self
            .by_table
            .values()
            .flat_map(|options| options.references.values());
        let unknown = self
            .by_table
            .keys()
            .chain(targets)
            .filter(|name| !exists(&name_of(name)));
        unknown
            .map(|name| self.place.problem(format!("there is no table `{name}`")))
            .collect()
    }
}

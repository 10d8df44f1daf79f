//! Reads designers' tables from CSV, xlsx, JSON, XML and RON, checks them, and writes their Rust
//! types.
//!
//! Each format becomes a [`Sheet`](sheet::Sheet) of untyped rows. One set of rules then gives the
//! rows their types, so a table means the same in whichever format it is saved.
//! `docs/guide/tables.md` has the rules.

mod formats;
mod number;
mod options;
mod problem;
mod rust;
mod sheet;
mod type_names;
mod typing;
mod value;

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

pub use options::{Decimal, Reading};
pub use problem::{Problem, Problems};

use crate::{
    options::Options,
    problem::Place,
    sheet::Sheet,
    typing::{Keys, Table},
    value::Value,
};

const ROWS_FILE: &str = "generated.bin";
const TYPES_FILE: &str = "generated.rs";

/// Tables that have passed all checks.
#[derive(Debug)]
pub struct Tables(Vec<Table>);

/// The files of a folder that its tables come from.
pub fn sources(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = fs::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| is_source(file));
    files.sort();
    Ok(files)
}

fn is_source(file: &Path) -> bool {
    // Hidden files, and the lock files that a spreadsheet program keeps beside an open file.
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    formats::is_table(file) && !name.starts_with(['.', '~'])
}

/// Gives a file's bytes, of which it may leave out those beyond the limit on a file's size.
type Load<'a> = &'a dyn Fn(&Path) -> io::Result<Vec<u8>>;

fn load_from_disk(file: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut start = fs::File::open(file)?.take(formats::FILE_BYTES_MAX + 1);
    start.read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl Tables {
    /// Reads all tables in a folder, and checks the references between them.
    pub fn read_folder(folder: &Path) -> Result<Self, Problems> {
        let files = sources(folder).map_err(|error| Place::file(folder).problem(error))?;
        Self::read(folder, &files, &load_from_disk)
    }

    /// As [`read_folder`](Self::read_folder), for a folder's files in memory, by their names.
    pub fn read_files(files: &BTreeMap<String, Vec<u8>>) -> Result<Self, Problems> {
        let folder = Path::new("tables");
        let by_path = files.iter().map(|(name, bytes)| (folder.join(name), bytes));
        let by_path = BTreeMap::from_iter(by_path.filter(|(file, _)| is_source(file)));
        let load = |file: &Path| {
            let bytes = by_path.get(file).ok_or(io::ErrorKind::NotFound)?;
            Ok(bytes.to_vec())
        };
        Self::read(folder, &Vec::from_iter(by_path.keys().cloned()), &load)
    }

    fn read(folder: &Path, files: &[PathBuf], load: Load<'_>) -> Result<Self, Problems> {
        let options = Options::read(folder, load)?;

        let mut problems = Vec::new();
        let mut sheets = BTreeMap::<_, Sheet>::new();
        for file in files.iter().filter(|file| !file.ends_with(options::FILE)) {
            for sheet in formats::read(file, load, &options, &mut problems) {
                if let Some(first) = sheets.get(&sheet.name) {
                    problems.push(sheet.place.problem(format!(
                        "the table `{}` is also in {}",
                        sheet.name, first.place
                    )));
                }
                sheets.insert(sheet.name.clone(), sheet);
            }
        }

        if problems.is_empty() && sheets.is_empty() {
            problems.push(
                Place::file(folder)
                    .problem("it has no .csv, .tsv, .xlsx, .json, .xml or .ron file"),
            );
        } else if problems.is_empty() {
            problems.extend(options.unknown_tables(|name| sheets.contains_key(name)));
        }

        let keys = sheets.values().filter_map(|sheet| {
            Some((
                sheet.name.clone(),
                Keys::of(sheet, &options.of(&sheet.name))?,
            ))
        });
        let keys = BTreeMap::from_iter(keys);
        problems.extend(
            options.references_to(|name| sheets.contains_key(name) && !keys.contains_key(name)),
        );

        let tables = sheets
            .values()
            .map(|sheet| Table::new(sheet, &options.of(&sheet.name), &keys, &mut problems));
        let tables = Vec::from_iter(tables);
        problems.extend(rust::clashes(&tables));
        Problems::unless_any(problems, Self(tables))
    }

    /// Reads one file, with its folder's options overridden by `reading`. References are not
    /// checked.
    pub fn read_file(file: &Path, reading: Reading) -> Result<Self, Problems> {
        let options = Options::read(file.parent().unwrap_or(Path::new("")), &load_from_disk)?
            .overridden_by(reading);
        let mut problems = Vec::new();
        let tables = formats::read(file, &load_from_disk, &options, &mut problems).into_iter();
        let tables = tables.map(|sheet| {
            Table::new(
                &sheet,
                &options.of(&sheet.name),
                &BTreeMap::new(),
                &mut problems,
            )
        });
        let tables = Self(tables.collect());
        Problems::unless_any(problems, tables)
    }

    /// Each table's name and number of rows.
    pub fn sizes(&self) -> impl Iterator<Item = (&str, usize)> {
        self.0
            .iter()
            .map(|table| (table.name.as_str(), table.rows.len()))
    }

    /// Each table's name, and the columns that tell its rows apart.
    pub fn keys(&self) -> impl Iterator<Item = (&str, &[String])> {
        self.0.iter().map(|table| (&*table.name, &*table.key))
    }

    /// The rows as a JSON list. With several tables, an object of such lists by the tables' names.
    pub fn to_json(&self) -> String {
        let value = if let [table] = &self.0[..] {
            Value::List(table.rows.clone())
        } else {
            self.by_name()
        };
        serde_json::to_string_pretty(&value).expect("every value has a form in JSON")
    }

    /// The rows as a game reads them.
    pub fn encode(&self) -> Vec<u8> {
        self.by_name().encode()
    }

    /// The files that a game is built with, each with its name: the rows, and their types.
    pub fn generated(&self) -> [(&'static str, Vec<u8>); 2] {
        [
            (ROWS_FILE, self.encode()),
            (TYPES_FILE, rust::module(&self.0).into_bytes()),
        ]
    }

    fn by_name(&self) -> Value {
        Value::Struct(
            self.0
                .iter()
                .map(|table| (table.name.clone(), Value::List(table.rows.clone())))
                .collect(),
        )
    }
}

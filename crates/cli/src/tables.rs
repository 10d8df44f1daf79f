//! `cellmesh tables`.

use std::{fs, io::Write, path::Path};

use anyhow::{Context, Result, ensure};
use cellmesh_tables::{Decimal, Reading, Tables};

use crate::args::{DecimalSign, TablesCommand};

pub(crate) fn run(command: TablesCommand) -> Result<()> {
    match command {
        TablesCommand::Check { folder } => println!(
            "No problems in {}.",
            summary(&Tables::read_folder(&folder)?)
        ),
        TablesCommand::Gen {
            folder,
            check: true,
        } => {
            for (name, bytes) in Tables::read_folder(&folder)?.generated() {
                let file = folder.join(name);
                ensure!(
                    holds(&file, &bytes),
                    "{} is out of date; run `cellmesh tables gen`",
                    file.display()
                );
            }
        }
        TablesCommand::Gen {
            folder,
            check: false,
        } => {
            let tables = Tables::read_folder(&folder)?;
            generate(&tables, &folder)?;
            println!(
                "{} has the types of {}.",
                folder.join("generated.rs").display(),
                summary(&tables)
            );
        }
        TablesCommand::Show {
            file,
            encoding,
            decimal,
            header,
            data,
        } => {
            let decimal = decimal.map(|sign| {
                if sign == DecimalSign::Point {
                    Decimal::Point
                } else {
                    Decimal::Comma
                }
            });
            let rows = Tables::read_file(
                &file,
                Reading {
                    encoding,
                    decimal,
                    header,
                    data,
                },
            )?
            .to_json();
            // Ignore a closed pipe: a reader such as `head` may have read enough.
            let _ = writeln!(std::io::stdout(), "{rows}");
        }
    }
    Ok(())
}

/// Writes the generated files. A file that is up to date is left alone, so that cargo does not
/// rebuild for it.
pub(crate) fn generate(tables: &Tables, folder: &Path) -> Result<()> {
    for (file, bytes) in tables
        .generated()
        .map(|(name, bytes)| (folder.join(name), bytes))
    {
        if !holds(&file, &bytes) {
            fs::write(&file, bytes).with_context(|| format!("cannot write {}", file.display()))?;
        }
    }
    Ok(())
}

pub(crate) fn summary(tables: &Tables) -> String {
    let size = |(name, rows): (&str, usize)| {
        format!("{name} ({rows} {})", if rows == 1 { "row" } else { "rows" })
    };
    Vec::from_iter(tables.sizes().map(size)).join(", ")
}

/// Whether a file has these contents. Line ends are ignored, since Git may have changed them.
fn holds(file: &Path, bytes: &[u8]) -> bool {
    let as_text = || {
        fs::read_to_string(file).is_ok_and(|text| text.replace("\r\n", "\n").as_bytes() == bytes)
    };
    fs::read(file).is_ok_and(|found| found == bytes) || as_text()
}

//! From files to sheets.

mod comments;
mod delimited;
mod grid;
mod header;
mod nested;
mod xlsx;
mod xml;

use std::path::Path;

use encoding_rs::{Encoding, UTF_8};

use crate::{
    Decimal, Load, Problem,
    options::Options,
    problem::Place,
    sheet::{Contents, Node, Sheet, name_of},
};

pub(crate) const FILE_BYTES_MAX: u64 = 32 << 20;
/// How deep columns may be grouped.
const DEPTH_MAX: usize = 16;
const READ: [&str; 7] = ["csv", "tsv", "xlsx", "xlsm", "json", "xml", "ron"];
/// These formats are refused rather than ignored, because someone meant the files as tables.
const NOT_READ: [&str; 4] = ["xls", "xlsb", "ods", "numbers"];

fn extension(file: &Path) -> String {
    file.extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
}

pub(crate) fn is_table(file: &Path) -> bool {
    READ.iter()
        .chain(&NOT_READ)
        .any(|known| *known == extension(file))
}

pub(crate) fn read(
    file: &Path,
    load: Load<'_>,
    options: &Options,
    problems: &mut Vec<Problem>,
) -> Vec<Sheet> {
    let mut sheets = try_read(file, load, options, problems)
        .map_err(|problem| problems.push(problem))
        .unwrap_or_default();
    for sheet in sheets.iter_mut() {
        sheet.contents.rows.retain(|(_, row)| !row.is_empty());
    }
    for sheet in sheets.extract_if(.., |sheet| sheet.contents.rows.is_empty()) {
        problems.push(
            sheet
                .place
                .problem("it has no rows, so its columns have no types"),
        );
    }
    sheets
}

fn try_read(
    file: &Path,
    load: Load<'_>,
    options: &Options,
    problems: &mut Vec<Problem>,
) -> Result<Vec<Sheet>, Problem> {
    let place = Place::file(file);
    let format = extension(file);
    let bytes = load(file).map_err(|error| place.problem(error))?;
    if bytes.len() as u64 > FILE_BYTES_MAX {
        return Err(place.problem(format!("it is larger than {} MiB", FILE_BYTES_MAX >> 20)));
    }

    let name = name_of(&file.file_stem().unwrap_or_default().to_string_lossy());
    let own = options.of(&name);
    let mut usual_decimal = Decimal::Point;
    let text = |named: Option<&str>| text(&bytes, own.encoding.as_deref().or(named), &place);
    let numbered = |rows: Vec<Node>| Contents {
        rows: (1..).zip(rows).collect(),
        ..Contents::default()
    };

    let contents = match format.as_str() {
        "xlsx" | "xlsm" => return xlsx::read(&bytes, &place, &name, options, problems),
        "csv" | "tsv" => {
            let (grid, delimiter) = delimited::read(&text(None)?, &place)?;
            if delimiter == b';' {
                usual_decimal = Decimal::Comma;
            }
            grid::rows(grid, &[], &own, &place, problems)?
        }
        "json" => numbered(nested::json(&text(None)?).map_err(|fault| place.problem(fault))?),
        "ron" => numbered(nested::ron(&text(None)?).map_err(|fault| place.problem(fault))?),
        "xml" => numbered(
            xml::read(&text(xml::declared_encoding(&bytes))?)
                .map_err(|fault| place.problem(fault))?,
        ),
        _ => return Err(place.problem(format!("save it as one of: {}", READ.join(", ")))),
    };
    Ok(vec![Sheet {
        name,
        place,
        usual_decimal,
        contents,
    }])
}

/// Decodes a file by its byte order mark, or else in the encoding `named`, or else as UTF-8.
pub(crate) fn text(bytes: &[u8], named: Option<&str>, place: &Place) -> Result<String, Problem> {
    let known = |name: &str| Encoding::for_label_no_replacement(name.as_bytes());
    let unknown = |name: &str| {
        place.problem(format!(
            "`{name}` is not an encoding; try gb18030, euc-kr or windows-1252"
        ))
    };
    let encoding = named.map_or(Ok(UTF_8), |name| known(name).ok_or_else(|| unknown(name)))?;
    let (text, encoding, has_errors) = encoding.decode(bytes);
    let Some(at) =
        text.find(|sign| sign == '\0' || has_errors && sign == char::REPLACEMENT_CHARACTER)
    else {
        return Ok(text.into_owned());
    };
    let line = 1 + text[..at].matches('\n').count();
    let name = encoding.name();
    Err(place.problem(format!(
        "line {line} is not {name} text; save it as UTF-8, or name its `encoding` in tables.ron"
    )))
}

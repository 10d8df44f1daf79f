//! Excel's workbooks.

use std::{collections::BTreeMap, io::Cursor};

use calamine::{
    DataRef, Dimensions, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx, XlsxError,
};

use super::grid::{self, Area, CELLS_MAX, Grid};
use crate::{
    Decimal, Problem,
    options::Options,
    problem::Place,
    sheet::{Cell, Sheet, name_of},
};

const TOO_LARGE: XlsxError = XlsxError::Unexpected("a sheet may have 5,000,000 cells at most");

/// Reads each visible sheet as a table. A workbook's only table is named after the file, and
/// several tables are each named after their sheet.
pub(super) fn read(
    bytes: &[u8],
    file: &Place,
    name: &str,
    options: &Options,
    problems: &mut Vec<Problem>,
) -> Result<Vec<Sheet>, Problem> {
    let unreadable =
        |error: XlsxError| file.problem(format!("it cannot be read as a workbook: {error}"));
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(unreadable)?;
    let mut grids = Vec::new();
    for sheet in workbook.sheets_metadata().to_vec() {
        if sheet.typ == SheetType::WorkSheet
            && sheet.visible == SheetVisible::Visible
            && !sheet.name.starts_with('#')
        {
            let grid = cells(&mut workbook, &sheet.name).map_err(unreadable)?;
            let merged = workbook
                .merge_cells_by_sheet_name(&sheet.name)
                .map_err(unreadable)?;
            if !grid.is_empty() {
                grids.push((sheet.name, grid, Vec::from_iter(merged.iter().map(area_of))));
            }
        }
    }

    let is_alone = grids.len() == 1;
    let mut sheets = Vec::new();
    if grids.is_empty() {
        return Err(file.problem("it has no sheet with anything in it"));
    }
    for (title, grid, merged) in grids {
        let name = if is_alone {
            name.to_owned()
        } else {
            name_of(&title)
        };
        let place = file.sheet(title);
        match grid::rows(grid, &merged, &options.of(&name), &place, problems) {
            Ok(contents) => sheets.push(Sheet {
                name,
                place,
                usual_decimal: Decimal::Point,
                contents,
            }),
            Err(problem) => problems.push(problem),
        }
    }
    Ok(sheets)
}

fn cells(workbook: &mut Xlsx<Cursor<&[u8]>>, sheet: &str) -> Result<Grid, XlsxError> {
    let formats = formats(workbook, sheet)?;
    let mut reader = workbook.worksheet_cells_reader(sheet)?;
    let mut grid = Grid::new();
    let mut count = 0;
    while let Some(found) = reader.next_cell_with_formula()? {
        let format = formats.get(&found.pos).copied();
        let cell = match found.value {
            DataRef::Empty if found.formula.is_some() => Cell::Broken(
                "its formula has no result; open the workbook in a spreadsheet, and save it"
                    .to_owned(),
            ),
            DataRef::Empty => Cell::Empty,
            DataRef::Int(value) => Cell::Int(value),
            DataRef::Float(value) => number_cell(value, format),
            DataRef::Bool(value) => Cell::Bool(value),
            DataRef::SharedString(text) => Cell::typed(text),
            DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
                Cell::typed(&text)
            }
            DataRef::DateTime(time) => Cell::Quoted(text_of(time, format)),
            DataRef::Error(error) => Cell::Broken(format!("it shows the error {error}")),
        };
        if cell != Cell::Empty {
            grid.entry(found.pos.0 as usize + 1)
                .or_default()
                .insert(found.pos.1 as usize, cell);
            count += 1;
        }
        if count > CELLS_MAX {
            return Err(TOO_LARGE);
        }
    }
    Ok(grid)
}

fn area_of(Dimensions { start, end }: &Dimensions) -> Area {
    // A sheet has at most 16,384 columns, whatever a damaged file says.
    let last_column = end.1.min(1 << 14).max(start.1);
    Area {
        rows: start.0 as usize + 1..=end.0.max(start.0) as usize + 1,
        columns: start.1 as usize..=last_column as usize,
    }
}

/// The number formats that change what a cell says, by the cell's row and column.
fn formats(
    workbook: &mut Xlsx<Cursor<&[u8]>>,
    sheet: &str,
) -> Result<BTreeMap<(u32, u32), Format>, XlsxError> {
    let mut reader = workbook.worksheet_cells_reader(sheet)?;
    let codes = reader.styles().iter().map(|style| {
        style
            .number_format
            .as_ref()
            .map(|number_format| number_format.format_code.as_str())
    });
    let by_style = Vec::from_iter(codes.map(|code| Format::of(code?)));
    let mut formats = BTreeMap::new();
    while let Some((row, column, style)) = reader.next_style_id()? {
        if let Some(Some(format)) = by_style.get(style) {
            formats.insert((row, column), *format);
        }
        if formats.len() > CELLS_MAX {
            return Err(TOO_LARGE);
        }
    }
    Ok(formats)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    /// With zeros in front, to this many digits.
    Padded(usize),
    /// With commas between the thousands.
    Grouped,
    WithTime,
}

impl Format {
    fn of(code: &str) -> Option<Self> {
        if code.len() > 1 && code.bytes().all(|sign| sign == b'0') {
            return Some(Self::Padded(code.len()));
        }
        if code == "#,##0" {
            return Some(Self::Grouped);
        }
        // Look for hours only outside quotes, which hold plain text, and brackets, which hold a
        // colour or a locale.
        let mut unquoted = code.split(['"', '[', ']']).step_by(2);
        unquoted
            .any(|part| part.contains(['h', 'H']))
            .then_some(Self::WithTime)
    }
}

fn number_cell(value: f64, format: Option<Format>) -> Cell {
    match format {
        Some(Format::Padded(digits)) if value.fract() == 0.0 && (0.0..1e15).contains(&value) => {
            Cell::Padded(value as u64, digits)
        }
        Some(Format::Grouped) if value.fract() == 0.0 && (0.0..1e15).contains(&value) => {
            Cell::Grouped(value as u64)
        }
        _ if value.fract() == 0.0 => Cell::Float(value),
        // A spreadsheet shows, and saves to CSV, 15 digits: 0.3, and not 0.30000000000000004.
        _ => Cell::Float(format!("{value:.14e}").parse().unwrap_or(value)),
    }
}

fn text_of(time: ExcelDateTime, format: Option<Format>) -> String {
    let seconds = (time.as_f64() * 86_400.0).round() as u64;
    match time.to_ymd_hms_milli() {
        _ if time.is_duration() || time.as_f64() < 1.0 => {
            format!(
                "{:02}:{:02}:{:02}",
                seconds / 3600,
                seconds / 60 % 60,
                seconds % 60
            )
        }
        (year, month, day, 0, 0, 0, _) if format != Some(Format::WithTime) => {
            format!("{year}-{month:02}-{day:02}")
        }
        (year, month, day, hour, minute, second, _) => {
            format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
        }
    }
}

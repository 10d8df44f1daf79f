//! Excel's workbooks.

use std::io::Cursor;

use calamine::{DataRef, Dimensions, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx, XlsxError};

use super::grid::{self, Grid};
use crate::{
    Decimal, Problem,
    options::Options,
    problem::Place,
    sheet::{Cell, Sheet, name_of},
};

/// A workbook is packed, so its size does not bound this.
const CELLS_MAX: usize = 5_000_000;
const TOO_LARGE: XlsxError = XlsxError::Unexpected("a sheet may have 5,000,000 cells at most");

/// A workbook's only sheet is named after the file, and several each after themselves.
pub(super) fn read(
    bytes: &[u8],
    file: &Place,
    name: &str,
    options: &Options,
    problems: &mut Vec<Problem>,
) -> Result<Vec<Sheet>, Problem> {
    let unreadable = |error: XlsxError| file.problem(format!("it cannot be read as a workbook: {error}"));
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(unreadable)?;
    let mut grids = Vec::new();
    for sheet in workbook.sheets_metadata().to_vec() {
        if sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible && !sheet.name.starts_with('#') {
            let mut grid = cells(&mut workbook, &sheet.name).map_err(unreadable)?;
            let merged = workbook.merge_cells_by_sheet_name(&sheet.name).map_err(unreadable)?;
            fill_down(&mut grid, &merged).map_err(unreadable)?;
            grids.extend((!grid.is_empty()).then_some((sheet.name, grid)));
        }
    }
    let (is_alone, mut sheets) = (grids.len() == 1, Vec::new());
    if grids.is_empty() {
        return Err(file.problem("it has no sheet with anything in it"));
    }
    for (title, grid) in grids {
        let (name, place) = (if is_alone { name.to_owned() } else { name_of(&title) }, file.sheet(title));
        match grid::rows(grid, options.of(&name).header, &place, problems) {
            Ok(rows) => sheets.push(Sheet { name, place, usual_decimal: Some(Decimal::Point), rows }),
            Err(problem) => problems.push(problem),
        }
    }
    Ok(sheets)
}

fn cells(workbook: &mut Xlsx<Cursor<&[u8]>>, sheet: &str) -> Result<Grid, XlsxError> {
    let (mut reader, mut grid, mut count) = (workbook.worksheet_cells_reader(sheet)?, Grid::new(), 0);
    while let Some(found) = reader.next_cell_with_formula()? {
        let cell = match found.value {
            DataRef::Empty if found.formula.is_some() => {
                Cell::Broken("its formula has no result; open the workbook in a spreadsheet, and save it".to_owned())
            }
            DataRef::Empty => Cell::Empty,
            DataRef::Int(value) => Cell::Int(value),
            // A spreadsheet shows, and saves to CSV, 15 digits: 0.3, and not 0.30000000000000004.
            DataRef::Float(value) => Cell::Float(format!("{value:.14e}").parse().unwrap_or(value)),
            DataRef::Bool(value) => Cell::Bool(value),
            DataRef::SharedString(text) => Cell::typed(text),
            DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => Cell::typed(&text),
            DataRef::DateTime(time) => Cell::Quoted(text_of(time)),
            DataRef::Error(error) => Cell::Broken(format!("it shows the error {error}")),
        };
        if cell != Cell::Empty {
            grid.entry(found.pos.0 as usize + 1).or_default().insert(found.pos.1 as usize, cell);
            count += 1;
        }
        if count > CELLS_MAX {
            return Err(TOO_LARGE);
        }
    }
    Ok(grid)
}

/// A cell that is merged over several rows holds for each of them.
fn fill_down(grid: &mut Grid, merged: &[Dimensions]) -> Result<(), XlsxError> {
    let mut room = 0..CELLS_MAX;
    for Dimensions { start, end } in merged.iter().filter(|it| it.start.0 < it.end.0) {
        let (first, last, column) = (start.0 as usize + 1, end.0 as usize + 1, start.1 as usize);
        let Some(cell) = grid.get(&first).and_then(|cells| cells.get(&column)).cloned() else { continue };
        for (_, cells) in grid.range_mut(first + 1..=last) {
            room.next().ok_or(TOO_LARGE)?;
            cells.insert(column, cell.clone());
        }
    }
    Ok(())
}

fn text_of(time: ExcelDateTime) -> String {
    let seconds = (time.as_f64() * 86_400.0).round() as u64;
    match time.to_ymd_hms_milli() {
        _ if time.is_duration() || time.as_f64() < 1.0 => {
            format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
        }
        (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
        (year, month, day, hour, minute, second, _) => {
            format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
        }
    }
}

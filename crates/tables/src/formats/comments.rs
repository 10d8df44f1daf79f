//! Taking comments and section titles out of a spreadsheet's data.

use super::{
    grid::{Area, Cells, Grid},
    header::Head,
};
use crate::{Problem, options::TableOptions, problem::Place, sheet::Cell};

/// Removes the comment rows and section titles from `data`. A row that begins with `#` or `//` but
/// would also be valid data is ambiguous, and is reported. The `data` option in tables.ron makes
/// such rows data.
pub(super) fn remove(
    data: &mut Grid,
    head: &Head,
    merged: &[Area],
    options: &TableOptions,
    place: &Place,
    problems: &mut Vec<Problem>,
) {
    let first_text = |cells: &Cells| cells.get(&0).map(Cell::text).unwrap_or_default();
    let has_sign = |text: &str| text.starts_with('#') || text.starts_with("//");
    // If most keys begin with a sign, as colours do, the sign does not mark a comment.
    let signed_keys = data.values().map(first_text).filter(|text| {
        has_sign(text) && !text.starts_with("##") && !text.starts_with("# ") && text != "#"
    });
    let keys_have_signs =
        !head.numeric_columns.contains(&0) && 2 * signed_keys.count() > data.len();
    if head.titles.len() < 2 {
        return;
    }

    data.retain(|row, cells| {
        let text = first_text(cells);
        if text.starts_with("##") || is_section_title(*row, cells, head, merged) {
            return false;
        }
        if !has_sign(&text) {
            return true;
        }
        if !could_be_data(cells, head) {
            return false;
        }
        if options.data.is_none() && !keys_have_signs {
            problems.push(place.row(*row).problem(format!(
                "`{text}` may begin a comment or a row of data; begin a comment with `##`, or give the table `data: {}` in \
                 tables.ron if such rows are data",
                head.first_data_row
            )));
        }
        true
    });
}

/// Whether a row with text in its first cell fits the columns.
fn could_be_data(cells: &Cells, head: &Head) -> bool {
    let is_words = |column: &usize| cells.get(column).is_some_and(Cell::is_words);
    2 * cells.len() > head.titles.len() && !head.numeric_columns.iter().any(is_words)
}

/// Whether a row is one cell that is merged across all columns.
fn is_section_title(row: usize, cells: &Cells, head: &Head, merged: &[Area]) -> bool {
    let spans_all = |area: &Area| {
        head.titles
            .keys()
            .all(|column| area.columns.contains(column))
    };
    cells.len() == 1
        && merged
            .iter()
            .any(|area| *area.rows.start() == row && spans_all(area))
}

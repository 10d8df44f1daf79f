//! What is wrong, and where.

use std::{
    fmt::{self, Display},
    path::{Path, PathBuf},
};

/// The most problems that are printed. Further ones are only counted.
const SHOWN_MAX: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    file: PathBuf,
    sheet: Option<String>,
    /// The row's number as a spreadsheet shows it. In JSON, XML and RON, the entry's number.
    row: Option<usize>,
    column: Option<String>,
}

/// One thing that is wrong with a table.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem(Box<Place>, String);

/// All that is wrong, in the order of files and rows.
#[derive(Debug)]
pub struct Problems(Vec<Problem>);

impl Place {
    pub(crate) fn file(file: &Path) -> Self {
        Self {
            file: file.to_owned(),
            ..Self::default()
        }
    }

    pub(crate) fn sheet(&self, sheet: String) -> Self {
        Self {
            sheet: Some(sheet),
            ..self.clone()
        }
    }

    pub(crate) fn row(&self, row: usize) -> Self {
        Self {
            row: Some(row),
            ..self.clone()
        }
    }

    pub(crate) fn column(&self, column: impl Display) -> Self {
        Self {
            column: Some(column.to_string()),
            ..self.clone()
        }
    }

    pub(crate) fn problem(&self, what: impl Display) -> Problem {
        Problem(Box::new(self.clone()), what.to_string())
    }
}

impl Problems {
    pub(crate) fn unless_any<T>(mut problems: Vec<Problem>, value: T) -> Result<T, Self> {
        problems.sort();
        problems.dedup();
        if problems.is_empty() {
            Ok(value)
        } else {
            Err(Self(problems))
        }
    }
}

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.file.display())?;
        self.sheet
            .iter()
            .try_for_each(|sheet| write!(f, ", sheet {sheet}"))?;
        self.row
            .iter()
            .try_for_each(|row| write!(f, ", row {row}"))?;
        self.column
            .iter()
            .try_for_each(|column| write!(f, ", column {column}"))
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.0, self.1)
    }
}

impl Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let [only] = &self.0[..] {
            return only.fmt(f);
        }
        write!(f, "the tables have {} problems", self.0.len())?;
        self.0
            .iter()
            .take(SHOWN_MAX)
            .try_for_each(|problem| write!(f, "\n{problem}"))
    }
}

impl std::error::Error for Problems {}

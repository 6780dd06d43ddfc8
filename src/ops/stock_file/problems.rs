use std::fmt;

use serde::Serialize;

use super::{
    cell::{Cell, Row},
    header::Column,
};

const LISTED_PROBLEMS: usize = 50;

/// What is wrong with a file's rows.
#[derive(Debug, Default, Serialize, thiserror::Error)]
#[error("{total} {}", if *.total == 1 { "problem" } else { "problems" })]
pub struct Problems {
    pub total: u64,
    /// The first few.
    #[serde(rename = "problems")]
    pub listed: Vec<Problem>,
}

#[derive(Debug, Serialize)]
pub struct Problem {
    row: u64,
    column: String,
    cause: String,
}

impl Problems {
    pub(super) fn add(&mut self, row: u64, column: impl fmt::Display, cause: String) {
        self.total += 1;
        if self.listed.len() < LISTED_PROBLEMS {
            self.listed.push(Problem { row, column: column.to_string(), cause });
        }
    }

    pub(super) fn read<T>(
        &mut self,
        row: &Row,
        column: &Column,
        read: impl FnOnce(&Cell) -> Result<T, String>,
    ) -> Option<T> {
        read(row.cell(column.index)).map_err(|cause| self.add(row.number, column, cause)).ok()
    }

    /// Fails with them all, if there are any.
    pub(super) fn raise(&mut self) -> Result<(), Self> {
        self.listed.sort_by_key(|problem| problem.row);
        if self.total == 0 { Ok(()) } else { Err(std::mem::take(self)) }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "row {}, {} {}", self.row, self.column, self.cause)
    }
}

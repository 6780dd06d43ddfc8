//! Finds the header row, and the columns in it.

use std::fmt;

use anyhow::Result;

use super::{
    Meaning,
    cell::{Cell, Row},
    headings::{EXPECTED, LOCATION, Role, SKU},
};

/// How many rows a title may take.
const SEARCHED_ROWS: usize = 100;

pub struct Header {
    pub row: Row,
    pub sku: Column,
    pub count: Column,
    pub location: Option<Column>,
    pub expected: Option<Column>,
}

#[derive(Clone)]
pub struct Column {
    pub index: usize,
    heading: String,
}

/// Why no row would do. Of several, the greatest came closest and explains most.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum NoHeader {
    #[error("it has no header; start it with a row such as sku,on_hand")]
    Absent,
    #[error("row {row} has no {lacks} column among {headings}; name one {lacks}{or}")]
    Incomplete { width: usize, row: u64, lacks: &'static str, headings: String, or: &'static str },
    #[error("row {row}: {first} and {second} could each be {role}; rename or delete one")]
    Ambiguous { row: u64, role: &'static str, first: String, second: String },
}

impl Header {
    /// Reads `rows` up to and including the header.
    pub fn find(rows: &mut impl Iterator<Item = Result<Row>>, meaning: Meaning) -> Result<Result<Self, NoHeader>> {
        let mut closest = NoHeader::Absent;
        for row in rows.take(SEARCHED_ROWS) {
            match Self::of(row?, meaning) {
                Ok(header) => return Ok(Ok(header)),
                Err(miss) => closest = closest.max(miss),
            }
        }
        Ok(Err(closest))
    }

    /// A column that may have been meant as `expected_on_hand`.
    pub fn nearly_expected(&self) -> Option<Column> {
        columns(&self.row).find(|column| simplified(&column.heading).starts_with("expect"))
    }

    fn of(row: Row, meaning: Meaning) -> Result<Self, NoHeader> {
        let (lacks, or) = match (SKU.find(&row)?, meaning.role().find(&row)?) {
            (Some(sku), Some(count)) => {
                return Ok(Self { sku, count, location: LOCATION.find(&row)?, expected: EXPECTED.find(&row)?, row });
            }
            (Some(_), None) => (meaning.role().name, other_flag(&row)),
            (None, Some(_)) => (SKU.name, ""),
            (None, None) => return Err(NoHeader::Absent),
        };
        let headings: Vec<_> = row.cells.iter().filter_map(Cell::text).filter(|text| !text.is_empty()).collect();
        let width = headings.len();
        Err(NoHeader::Incomplete {
            width,
            row: row.number,
            lacks,
            or,
            headings: format!("{:?}", &headings[..width.min(20)]),
        })
    }
}

/// Advice for a header that would do if its counts had another meaning.
fn other_flag(row: &Row) -> &'static str {
    let flags = [
        (Meaning::OnShelf, ", or use --shelf if it is a count of the shelf"),
        (Meaning::Delta, ", or use --add if its rows are changes"),
    ];
    flags.into_iter().find(|(meaning, _)| !matches!(meaning.role().find(row), Ok(None))).map_or("", |(_, flag)| flag)
}

fn columns(row: &Row) -> impl Iterator<Item = Column> {
    row.cells.iter().enumerate().filter_map(|(index, cell)| Some(Column { index, heading: cell.text()?.into() }))
}

impl Role {
    fn find(&self, row: &Row) -> Result<Option<Column>, NoHeader> {
        for group in self.groups {
            let mut matches = columns(row).filter(|column| {
                let key = simplified(&column.heading);
                group.iter().flat_map(|known| known.split(' ')).any(|known| known == key)
            });
            match (matches.next(), matches.next()) {
                (Some(first), Some(second)) => {
                    let (first, second) = (first.to_string(), second.to_string());
                    return Err(NoHeader::Ambiguous { row: row.number, role: self.name, first, second });
                }
                (Some(only), None) => return Ok(Some(only)),
                _ => {}
            }
        }
        Ok(None)
    }
}

/// "On hand (pcs)" as `onhand`.
pub fn simplified(heading: &str) -> String {
    let name = heading.split(['(', '[', '（']).next().unwrap_or_default();
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// A spreadsheet's name for the column at `index`: A to Z, then AA.
pub fn letters(index: usize) -> String {
    let before = (index / 26).checked_sub(1).map(letters).unwrap_or_default();
    format!("{before}{}", char::from(b'A' + (index % 26) as u8))
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "column {} ({})", letters(self.index), self.heading.replace(char::is_control, " "))
    }
}

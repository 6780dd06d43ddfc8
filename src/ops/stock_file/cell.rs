//! What a cell holds. Errors read well after the name of the column: "is empty".

use compact_str::CompactString;

use super::{count, guard};
use crate::domain::Id;

/// A spreadsheet keeps 15 digits of a number.
const FIRST_ROUNDED: f64 = 1e15;
const REFORMAT: &str = "format the column as text and enter it again";

pub struct Row {
    pub number: u64,
    pub cells: Vec<Cell>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    Text(CompactString),
    /// With the least digits that its format shows, as `00000` does for codes.
    Number {
        value: f64,
        width: usize,
    },
    /// What else a workbook had there, such as "a date".
    Other(&'static str),
}

impl Row {
    pub fn cell(&self, column: usize) -> &Cell {
        static EMPTY: Cell = Cell::EMPTY;
        self.cells.get(column).unwrap_or(&EMPTY)
    }
}

impl Cell {
    pub const EMPTY: Self = Self::Text(CompactString::const_new(""));

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(guard::trim(text)),
            _ => None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.text() == Some("")
    }

    pub fn id(&self) -> Result<Id, String> {
        let parse = |text: &str| text.parse().map_err(|problem| format!("{problem}"));
        match *self {
            Self::Text(ref text) => match (guard::remove(text), guard::trim(text)) {
                (Some(exact), _) => parse(exact),
                (None, text) => {
                    damage(text).map_or_else(|| parse(text), |damage| Err(format!("is {text:?}, {damage}")))
                }
            },
            Self::Number { value, .. } if value.abs() >= FIRST_ROUNDED => {
                Err(format!("is {value:E}, a long number whose last digits the spreadsheet has dropped; {REFORMAT}"))
            }
            Self::Number { value, width } => parse(&format!("{value:0width$}")),
            Self::Other(what) => Err(format!("is {what}; {REFORMAT}")),
        }
    }

    pub fn count(&self) -> Result<i64, String> {
        match self {
            Self::Text(text) => count::parse(guard::remove(text).unwrap_or(guard::trim(text))),
            Self::Number { value, .. } => count::of_number(*value),
            Self::Other(what) => Err(format!("is {what}, not a number")),
        }
    }
}

/// What another program seems to have done to this SKU or location.
pub fn damage(text: &str) -> Option<String> {
    let is_number = |digits: &str| digits.len() > 2 && count::is_digits(digits);
    let is_grouped = text.contains(['\u{a0}', '\u{202f}']) && is_number(&text.replace(['\u{a0}', '\u{202f}'], ""));
    if count::scientific(text).is_some() {
        Some(format!("a long number whose digits a spreadsheet has dropped; {REFORMAT}"))
    } else if is_grouped || text.strip_suffix(".0").is_some_and(is_number) {
        Some("a code that was saved as a number; write only its digits, or put ' in front if it is right".into())
    } else if ["#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"].contains(&text) {
        Some("a formula's error".into())
    } else if text.contains(char::REPLACEMENT_CHARACTER) {
        Some("which has lost characters to another encoding; check --encoding".into())
    } else {
        None
    }
}

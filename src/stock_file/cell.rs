//! What a cell holds. Errors read well after the name of the column: "is empty".

use compact_str::CompactString;

use super::{count, guard};
use crate::domain::Id;

/// A spreadsheet keeps 15 digits of a number.
const FIRST_ROUNDED: f64 = 1e15;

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
        let reformat = "format the column as text and enter it again";
        match *self {
            Self::Text(ref text) => match (guard::remove(text), guard::trim(text)) {
                (Some(exact), _) => parse(exact),
                (_, text) if is_scientific(text) => {
                    Err(format!("is {text}, a long number whose digits a spreadsheet has dropped; {reformat}"))
                }
                (_, text) if is_error(text) => Err(format!("is the spreadsheet error {text}")),
                (_, text) if text.contains(char::REPLACEMENT_CHARACTER) => {
                    Err("has characters that were lost in another encoding; check --encoding".into())
                }
                (_, text) => parse(text),
            },
            Self::Number { value, .. } if value.abs() >= FIRST_ROUNDED => {
                Err(format!("is {value:E}, a long number whose last digits the spreadsheet has dropped; {reformat}"))
            }
            Self::Number { value, width } => parse(&format!("{value:0width$}")),
            Self::Other(what) => Err(format!("is {what}; {reformat}")),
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

/// `1.23E+12`, but not a part number such as `4E12`.
pub fn is_scientific(text: &str) -> bool {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let Some((mantissa, exponent)) = text.split_once(['E', 'e']) else { return false };
    match (mantissa.split_once(['.', ',']), exponent.strip_prefix('+')) {
        (Some((one, rest)), plus) => one.len() == 1 && [one, rest, plus.unwrap_or(exponent)].into_iter().all(is_digits),
        (None, plus) => mantissa.len() == 1 && is_digits(mantissa) && plus.is_some_and(is_digits),
    }
}

pub fn is_error(text: &str) -> bool {
    ["#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"].contains(&text)
}

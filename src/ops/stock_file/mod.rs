//! Stock files as people and spreadsheets save them, and the export that they can take back.
//!
//! `text` and `workbook` turn a file into rows of cells. `header` finds the columns, by the options, the `platform` that
//! exported the file, or the usual `headings`. `check` reads each row, and `spool` keeps the checked counts on disk, so
//! that what is imported is exactly what was checked.

mod cell;
mod check;
mod checked;
mod column;
mod count;
mod findings;
mod guard;
mod header;
mod headings;
mod layout;
mod number_format;
mod platform;
mod quotes;
mod repeats;
mod spellings;
mod spool;
mod text;
mod workbook;
mod writer;

use std::{
    fs::File,
    io::{self, Read, Seek},
    path::Path,
    str::FromStr,
};

use anyhow::{Result, bail};
pub use checked::StockFile;
use encoding_rs::Encoding;
pub use findings::Problems;
pub use guard::add as as_text;
pub use writer::Writer;

use crate::domain::{Id, Item};

/// A row of a stock file, checked.
#[derive(Clone, Debug, PartialEq)]
pub struct Count {
    /// From 1, as a spreadsheet shows it.
    pub row: u64,
    pub item: Item,
    /// In the file's [`Meaning`].
    pub units: i64,
    pub expected_on_hand: Option<i64>,
    /// Which of the header's columns of counts it is from.
    column: usize,
    /// A hash of its lot, serial number and bin.
    part: u64,
}

/// What a file's counts are. The text is the plainest heading for them, and their field in an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Meaning {
    OnHand,
    OnShelf,
    Delta,
}

pub struct Options {
    pub meaning: Meaning,
    /// For rows that name none.
    pub location: Id,
    /// For text without a byte-order mark. `None` is UTF-8 or UTF-16.
    pub encoding: Option<&'static Encoding>,
    /// `None` is the only sheet that has a header.
    pub sheet: Option<String>,
    /// Headings, in place of those that would be chosen. An empty `location_column` is none.
    pub sku_column: Option<String>,
    pub count_columns: Vec<CountColumn>,
    pub location_column: Option<String>,
    /// Passes over rows with no SKU, and count cells with no number.
    pub skip_untracked: bool,
    pub negative_as_zero: bool,
    /// Adds up an item's rows.
    pub sum: bool,
    /// With `None`, a count that depends on it is refused.
    pub decimal: Option<Decimal>,
}

/// `HEADING` or `HEADING=LOCATION`. A heading that has a `=` itself takes another at its end.
#[derive(Clone)]
pub struct CountColumn {
    heading: String,
    location: Option<Id>,
}

impl FromStr for CountColumn {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (heading, location) = text.rsplit_once('=').unwrap_or((text, ""));
        let location = (!location.is_empty()).then(|| location.parse()).transpose();
        Ok(Self { heading: heading.into(), location: location.map_err(|error| format!("the location {error}"))? })
    }
}

/// What marks the decimals in a count that is text.
#[derive(Clone, Copy, strum::EnumString)]
pub enum Decimal {
    #[strum(serialize = ".")]
    Point,
    #[strum(serialize = ",")]
    Comma,
}

impl Decimal {
    fn mark(self) -> char {
        match self {
            Self::Point => '.',
            Self::Comma => ',',
        }
    }
}

/// Reads a whole file; `-` is standard input. If rows are wrong, the error is [`Problems`], here or, in a file with
/// negative rows, from [`StockFile::check_negatives`].
pub fn read(path: &Path, options: &Options) -> Result<StockFile> {
    let (mut file, twin) = open(path)?;
    let mut start = Vec::new();
    file.by_ref().take(8).read_to_end(&mut start)?;
    file.rewind()?;
    match start[..] {
        [b'P', b'K', 3, 4, ..] => workbook::read(file, options),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => bail!("it is an .xls workbook, or has a password; save it as .xlsx or CSV"),
        _ => text::read(&file, &twin, &start, options),
    }
}

/// Two handles, each with its own position, on a file that can be read more than once even if the path is a pipe.
fn open(path: &Path) -> io::Result<(File, File)> {
    let copy = |source: &mut dyn Read| {
        let copy = tempfile::NamedTempFile::new()?;
        let handles = (copy.reopen()?, copy.reopen()?);
        io::copy(source, &mut copy.into_file()).map(|_| handles)
    };
    if path == "-" {
        return copy(&mut io::stdin());
    }
    let mut file = File::open(path)?;
    if file.metadata()?.is_file() { Ok((file, File::open(path)?)) } else { copy(&mut file) }
}

#[cfg(test)]
mod tests;

//! Stock files as people and spreadsheets save them, and the export that they can take back.
//!
//! `text` and `workbook` turn a file into rows of cells, `header` finds the columns, `check` reads each row, and
//! `spool` keeps the checked counts on disk, so that what is imported is exactly what was checked.

mod cell;
mod check;
mod checked;
mod count;
mod guard;
mod header;
mod headings;
mod problems;
mod repeats;
mod spool;
mod text;
mod workbook;
mod writer;

use std::{
    fs::File,
    io::{self, Read, Seek},
    path::Path,
};

use anyhow::{Result, bail};
pub use checked::StockFile;
use encoding_rs::Encoding;
pub use problems::Problems;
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

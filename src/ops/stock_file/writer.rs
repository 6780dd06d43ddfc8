use std::io::{self, Write};

use super::guard;
use crate::domain::{Item, Level};

/// Writes stock as CSV that is safe to open in a spreadsheet, and that `read` takes back exactly.
pub struct Writer<W: Write>(csv::Writer<W>);

impl<W: Write> Writer<W> {
    pub fn new(out: W, has_bom: bool) -> io::Result<Self> {
        Self::with_headings(out, &["sku", "location", "on_hand", "reserved", "sold", "available", "unshipped"], has_bom)
    }

    /// For other rows than stock.
    pub fn with_headings(mut out: W, headings: &[&str], has_bom: bool) -> io::Result<Self> {
        out.write_all(if has_bom { "\u{feff}" } else { "" }.as_bytes())?;
        let mut writer = Self(csv::Writer::from_writer(out));
        writer.put(headings).map(|()| writer)
    }

    pub fn write(&mut self, item: &Item, level: Level, sold: i64) -> io::Result<()> {
        let (sku, location) = (guard::add(item.sku.as_str()), guard::add(item.location.as_str()));
        self.put((sku, location, level.on_hand, level.reserved, sold, level.available(), level.unshipped))
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }

    /// Keeps the kind of an I/O error, so that a closed pipe is still known for one.
    pub fn put(&mut self, row: impl serde::Serialize) -> io::Result<()> {
        self.0.serialize(row).map_err(|error| match error.kind() {
            csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
            _ => error.into(),
        })
    }
}

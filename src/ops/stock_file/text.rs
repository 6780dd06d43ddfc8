//! CSV and its kin: any common encoding, line ending and delimiter.

use std::{
    fs::File,
    io::{self, Read, Seek},
};

use anyhow::{Result, anyhow, bail};
use csv::{ByteRecord, ReaderBuilder};
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{
    Options, StockFile,
    cell::{Cell, Row},
    check::{self, Overflow},
    header::{Header, NoHeader},
};

/// Read after the file. It ends up inside a cell only if a quote was left open.
const END: &[u8] = b"\n\x1a\n";

pub fn read(file: &File, start: &[u8], options: &Options) -> Result<StockFile> {
    let encoding = options.encoding.or(match start {
        [1..=255, 0, _, 0, ..] => Some(UTF_16LE),
        [0, 1..=255, 0, ..] => Some(UTF_16BE),
        _ => None,
    });
    let mut closest = NoHeader::Absent;
    // The right delimiter is the one under which a header appears.
    for delimiter in declared_delimiter(decoded(file, encoding)?)?.into_iter().chain(*b",;\t|") {
        let mut rows = rows(decoded(file, encoding)?, delimiter);
        match Header::find(&mut rows)? {
            Ok(header) => return check::rows(header, rows, Overflow::Refused, options),
            Err(miss) => closest = closest.max(miss),
        }
    }
    Err(closest.into())
}

/// The file from its start, in UTF-8 if it was in a known encoding, with `\n` ending each line.
fn decoded(mut file: &File, encoding: Option<&'static Encoding>) -> io::Result<impl Read> {
    file.rewind()?;
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(encoding).bom_override(true).strip_bom(true).utf8_passthru(encoding.is_none());
    Ok(Newlines { inner: decoder.build(file), after_return: false })
}

/// From Excel's `sep=;` line.
fn declared_delimiter(text: impl Read) -> io::Result<Option<u8>> {
    let mut start = Vec::new();
    text.take(6).read_to_end(&mut start)?;
    Ok(start.to_ascii_lowercase().strip_prefix(b"sep=").and_then(|rest| rest.first().copied()))
}

fn rows(text: impl Read, delimiter: u8) -> impl Iterator<Item = Result<Row>> {
    let mut reader =
        ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.chain(END));
    let (mut record, mut lines_in_cells) = (ByteRecord::new(), 0);
    std::iter::from_fn(move || match reader.read_byte_record(&mut record) {
        Ok(true) => {
            let is_open = record.as_slice().ends_with(END);
            lines_in_cells += record.as_slice().iter().filter(|byte| **byte == b'\n').count() as u64;
            // The reader passes over empty lines in silence, but they are rows to a spreadsheet.
            let number = reader.position().line() - lines_in_cells - u64::from(!is_open);
            Some(if is_open {
                Err(anyhow!("row {number} opens a quote that is never closed"))
            } else {
                row(number, &record)
            })
        }
        Ok(false) => None,
        Err(error) => Some(Err(error.into())),
    })
}

fn row(number: u64, record: &ByteRecord) -> Result<Row> {
    let cells = record.iter().map(|bytes| match str::from_utf8(bytes) {
        Ok(text) => Ok(cell(text)),
        Err(_) => bail!(
            "row {number} is not UTF-8; save the file as \"CSV UTF-8\", or name its encoding, which may be {}",
            likely_encoding(bytes)
        ),
    });
    Ok(Row { number, cells: cells.collect::<Result<_>>()? })
}

fn cell(text: &str) -> Cell {
    // The reader takes a quote after a space, as in `a, "b"`, for part of the text.
    let quoted = text.strip_prefix(' ').and_then(|text| text.trim().strip_prefix('"')?.strip_suffix('"'));
    Cell::Text(quoted.map_or_else(|| text.trim_end_matches('\x1a').into(), |text| text.replace("\"\"", "\"").into()))
}

/// Chinese takes two high bytes to a character; in Western text they mostly stand alone.
fn likely_encoding(bytes: &[u8]) -> &'static str {
    if bytes.split(u8::is_ascii).all(|run| run.len() % 2 == 0) {
        "--encoding gbk (or big5, shift_jis, euc-kr, windows-1251, windows-1252)"
    } else {
        "--encoding windows-1252 (or windows-1250, windows-1251, gbk, shift_jis)"
    }
}

/// Turns `\r\n` and `\r` into `\n`, which is all that the CSV reader counts as a line.
struct Newlines<R> {
    inner: R,
    after_return: bool,
}

impl<R: Read> Read for Newlines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let (read, mut kept) = (self.inner.read(buffer)?, 0);
            for index in 0..read {
                let byte = buffer[index];
                if !(std::mem::replace(&mut self.after_return, byte == b'\r') && byte == b'\n') {
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
            }
            if kept > 0 || read == 0 {
                return Ok(kept);
            }
        }
    }
}

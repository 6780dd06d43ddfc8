//! CSV and its kin: any common encoding, line ending and delimiter.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek},
};

use anyhow::{Result, bail, ensure};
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

/// `file` and `twin` are one file, opened twice.
pub fn read(file: &File, twin: &File, start: &[u8], options: &Options) -> Result<StockFile> {
    let encoding = options.encoding.or(match start {
        [1..=255, 0, _, 0, ..] => Some(UTF_16LE),
        [0, 1..=255, 0, ..] => Some(UTF_16BE),
        _ => None,
    });
    let mut closest = NoHeader::Absent;
    // The right delimiter is the one under which a header appears.
    for delimiter in declared_delimiter(decoded(file, encoding)?)?.into_iter().chain(*b",;\t|") {
        let mut rows = rows(decoded(file, encoding)?, BufReader::new(decoded(twin, encoding)?), delimiter);
        match Header::find(&mut rows, options.meaning)? {
            Ok(header) => return check::rows(header, rows, Overflow::Refused, options),
            Err(miss) => closest = closest.max(miss),
        }
    }
    Err(closest.into())
}

/// The file from its start, in UTF-8 if it was in a known encoding, and then `END`.
fn decoded(mut file: &File, encoding: Option<&'static Encoding>) -> io::Result<impl Read> {
    file.rewind()?;
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(encoding).bom_override(true).strip_bom(true).utf8_passthru(encoding.is_none());
    Ok(decoder.build(file).chain(END))
}

/// From Excel's `sep=;` line.
fn declared_delimiter(text: impl Read) -> io::Result<Option<u8>> {
    let mut start = Vec::new();
    text.take(6).read_to_end(&mut start)?;
    let declared = start.to_ascii_lowercase().strip_prefix(b"sep=").and_then(|rest| rest.first().copied());
    Ok(declared.filter(|byte| !b"\r\n".contains(byte)))
}

/// The CSV reader passes over empty lines in silence, but they are rows to a spreadsheet. They are counted in `twin`.
fn rows(text: impl Read, mut twin: impl BufRead, delimiter: u8) -> impl Iterator<Item = Result<Row>> {
    let mut reader = ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text);
    let (mut record, mut raw, mut number) = (ByteRecord::new(), vec![b'\n'], 0);
    let mut next = move || {
        let start = reader.position().byte();
        if !reader.read_byte_record(&mut record)? {
            return Ok(None);
        }
        // `raw` runs from the end of the row before to the end of this one.
        raw.drain(..raw.len() - 1);
        twin.by_ref().take(reader.position().byte() - start).read_to_end(&mut raw)?;
        let line_ends = raw.windows(2).take_while(|pair| matches!(pair[0], b'\r' | b'\n'));
        number += line_ends.filter(|pair| pair != b"\r\n").count() as u64;
        row(number, &record).map(Some)
    };
    std::iter::from_fn(move || next().transpose())
}

fn row(number: u64, record: &ByteRecord) -> Result<Row> {
    ensure!(!record.as_slice().ends_with(END), "row {number} opens a quote that is never closed");
    let Ok(cells) = record.iter().map(|bytes| str::from_utf8(bytes).map(cell)).collect() else {
        bail!(
            "row {number} is not UTF-8; save the file as \"CSV UTF-8\", or name its encoding, which may be \
             --encoding windows-1252 (or windows-1250, windows-1251, gbk, big5, shift_jis, euc-kr)"
        )
    };
    Ok(Row { number, cells })
}

fn cell(text: &str) -> Cell {
    // The reader takes a quote after a space, as in `a, "b"`, for part of the text.
    let quoted = text.strip_prefix(' ').and_then(|text| text.trim().strip_prefix('"')?.strip_suffix('"'));
    Cell::Text(quoted.map_or_else(|| text.trim_end_matches('\x1a').into(), |text| text.replace("\"\"", "\"").into()))
}

//! `.xlsx`, a cell at a time. Only the workbook's table of strings is held in memory.

use std::{fs::File, io::BufReader};

use anyhow::{Context, Result, bail};
use calamine::{DataRef, Reader, SheetType, SheetVisible, Style, Xlsx};

use super::{
    Meaning, Options, StockFile,
    cell::{Cell, Row},
    check::{self, Overflow},
    header::{Header, NoHeader},
};
use crate::domain::Id;

const MAX_COLUMNS: u32 = 16_384;

type Workbook = Xlsx<BufReader<File>>;

pub fn read(file: File, options: &Options) -> Result<StockFile> {
    let mut workbook =
        Xlsx::new(BufReader::new(file)).context("it is not a readable .xlsx workbook; save it as one, or as CSV")?;
    let sheet = match &options.sheet {
        Some(name) if workbook.sheet_names().contains(name) => name.clone(),
        Some(name) => bail!("it has no sheet {name:?}, only {:?}", workbook.sheet_names()),
        None => only_sheet_with_header(&mut workbook, options.meaning)?,
    };
    let mut rows = rows(&mut workbook, &sheet)?;
    let header = Header::find(&mut rows, options.meaning)??;
    check::rows(header, rows, Overflow::Ignored, options)
}

fn only_sheet_with_header(workbook: &mut Workbook, meaning: Meaning) -> Result<String> {
    let (mut found, mut closest) = (Vec::new(), NoHeader::Absent);
    for sheet in workbook.sheets_metadata().to_vec() {
        if sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible {
            match Header::find(&mut rows(workbook, &sheet.name)?, meaning)? {
                Ok(_) => found.push(sheet.name),
                Err(miss) => closest = closest.max(miss),
            }
        }
    }
    if found.len() > 1 {
        bail!("the sheets {found:?} all hold stock; choose one with --sheet");
    }
    Ok(found.pop().ok_or(closest)?)
}

fn rows<'a>(workbook: &'a mut Workbook, sheet: &str) -> Result<impl Iterator<Item = Result<Row>> + use<'a>> {
    let mut reader = workbook.worksheet_cells_reader(sheet)?;
    let widths: Vec<usize> = reader.styles().iter().map(padded_width).collect();
    let mut cells = std::iter::from_fn(move || reader.next_cell_with_style_id().transpose()).fuse().peekable();
    Ok(std::iter::from_fn(move || {
        let index = match cells.peek()? {
            Ok((first, _)) => first.get_position().0,
            Err(_) => return cells.next()?.err().map(|error| Err(error).context("the workbook is damaged")),
        };
        let mut row = Row { number: u64::from(index) + 1, cells: Vec::new() };
        while let Some(Ok((next, style))) =
            cells.next_if(|next| next.as_ref().is_ok_and(|(next, _)| next.get_position().0 == index))
        {
            let column = next.get_position().1.min(MAX_COLUMNS) as usize;
            row.cells.resize(row.cells.len().max(column + 1), Cell::EMPTY);
            row.cells[column] = cell(next.get_value(), widths.get(style).copied().unwrap_or(0));
        }
        Some(Ok(row))
    }))
}

/// How many digits a format such as `00000` shows. It is how a number keeps leading zeros.
fn padded_width(style: &Style) -> usize {
    let code = style.number_format.as_ref().map_or("", |format| &format.format_code);
    if code.len() <= Id::MAX_BYTES && code.bytes().all(|byte| byte == b'0') { code.len() } else { 0 }
}

fn cell(value: &DataRef<'_>, width: usize) -> Cell {
    match value {
        DataRef::Empty => Cell::EMPTY,
        DataRef::String(text) => Cell::Text(text.into()),
        DataRef::SharedString(text) => Cell::Text((*text).into()),
        DataRef::Int(value) => Cell::Number { value: *value as f64, width },
        DataRef::Float(value) => Cell::Number { value: *value, width },
        DataRef::Bool(_) => Cell::Other("TRUE or FALSE"),
        DataRef::DateTime(_) | DataRef::DateTimeIso(_) | DataRef::DurationIso(_) => Cell::Other("a date or time"),
        DataRef::Error(_) => Cell::Other("a formula's error"),
    }
}

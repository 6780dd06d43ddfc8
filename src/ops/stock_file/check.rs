//! Checks every row under the header.

use anyhow::Result;

use super::{
    Count, Meaning, Options, Problems, StockFile,
    cell::{Cell, Row},
    header::{Header, letters, simplified},
    repeats::Suspects,
    spool::Spool,
};
use crate::domain::Item;

const TOTALS: [&str; 8] = ["total", "totals", "grandtotal", "sum", "summe", "gesamt", "合计", "总计"];

/// What a value to the right of the last heading means.
#[derive(PartialEq)]
pub enum Overflow {
    /// A note in the margin.
    Ignored,
    /// Perhaps the end of an unquoted `1,200`.
    Refused,
}

pub fn rows(
    header: Header,
    rows: impl Iterator<Item = Result<Row>>,
    overflow: Overflow,
    options: &Options,
) -> Result<StockFile> {
    let (mut problems, mut spool, mut suspects) = (Problems::default(), Spool::new()?, Suspects::default());
    let (mut notes, mut sum, mut has_negatives) = (columns_used(&header, options), 0_i64, false);
    for row in rows {
        let row = row?;
        if is_filler(&header, &row) {
            continue;
        }
        if is_total(&header, &row, sum) {
            notes.push(format!("Row {} is the total of the rows above it, and is left out.", row.number));
        } else if let Some(index) = stray_value(&header, &row).filter(|_| overflow == Overflow::Refused) {
            let cause = "has a value but no heading; if a value contains the delimiter, put it in quotes";
            problems.add(row.number, format_args!("column {}", letters(index)), cause.into());
        } else if let Some(count) = count(&header, &row, options, &mut problems) {
            sum = sum.saturating_add(count.units);
            has_negatives |= count.units < 0 && options.meaning != Meaning::Delta;
            suspects.add(&count.item);
            spool.push(&count)?;
        }
    }
    let counts = suspects.rows();
    let repeats = suspects.repeats(&mut spool, &header, options.meaning, &mut problems)?;
    if !has_negatives {
        problems.raise()?;
    }
    if let Some(first) = repeats.first {
        let what = match options.meaning {
            Meaning::Delta => "name an item again are added to its first row",
            Meaning::OnHand | Meaning::OnShelf => "repeat an item and its count are taken once",
        };
        notes.push(format!("Rows that {what}: {}, from row {first} on.", repeats.rows));
    }
    let (items, undecided) = ((counts - repeats.rows) as u64, has_negatives.then_some((header.count, problems)));
    Ok(StockFile { notes, items, spool, repeats, undecided })
}

fn columns_used(header: &Header, options: &Options) -> Vec<String> {
    let Header { sku, count, location, expected, .. } = header;
    let location = match location {
        Some(column) => format!("the location is in {column}, or else is {}", options.location),
        None => format!("the location is {}", options.location),
    };
    let counts = match options.meaning {
        Meaning::OnHand => "counts",
        Meaning::OnShelf => "the units on the shelf",
        Meaning::Delta => "the units to add",
    };
    let guard = match (expected, header.nearly_expected()) {
        (Some(column), _) => Some(format!("A row is refused if on_hand is not what {column} says.")),
        (None, Some(column)) => Some(format!("The import ignores {column}; a guard must be headed expected_on_hand.")),
        (None, None) => None,
    };
    [format!("SKUs come from {sku} and {counts} from {count}; {location}.")].into_iter().chain(guard).collect()
}

/// A row with neither a SKU nor a count, or the header again at the top of a page.
fn is_filler(header: &Header, row: &Row) -> bool {
    let columns = [header.sku.index, header.count.index];
    columns.iter().all(|&index| row.cell(index).is_empty())
        || columns.iter().all(|&index| row.cell(index) == header.row.cell(index))
}

/// A row that is called a total, and is one. An export names every row's location, so none of its rows is.
fn is_total(header: &Header, row: &Row, sum: i64) -> bool {
    let says_total = |cell: &Cell| cell.text().is_some_and(|text| TOTALS.contains(&simplified(text).as_str()));
    let mut names = [Some(&header.sku), header.location.as_ref()].into_iter().flatten().map(|c| row.cell(c.index));
    let is_item = header.location.is_some() && names.clone().all(|cell| !cell.is_empty());
    !is_item
        && row.cell(header.count.index).count() == Ok(sum)
        && row.cells.iter().any(says_total)
        && names.all(|cell| cell.is_empty() || says_total(cell))
}

fn stray_value(header: &Header, row: &Row) -> Option<usize> {
    let width = header.row.cells.iter().rposition(|cell| !cell.is_empty())? + 1;
    (width..row.cells.len()).find(|&index| !row.cell(index).is_empty())
}

fn count(header: &Header, row: &Row, options: &Options, problems: &mut Problems) -> Option<Count> {
    let sku = problems.read(row, &header.sku, Cell::id);
    let location = match header.location.as_ref().filter(|column| !row.cell(column.index).is_empty()) {
        Some(column) => problems.read(row, column, Cell::id),
        None => Some(options.location.clone()),
    };
    let units = problems.read(row, &header.count, Cell::count);
    let expected = match header.expected.as_ref().filter(|column| !row.cell(column.index).is_empty()) {
        Some(column) => problems.read(row, column, expected).map(Some),
        None => Some(None),
    };
    let item = Item { sku: sku?, location: location? };
    Some(Count { row: row.number, item, units: units?, expected_on_hand: expected? })
}

fn expected(cell: &Cell) -> Result<i64, String> {
    match cell.count()? {
        units @ ..0 => Err(format!("is {units}, which is negative; leave it empty for an item that is below 0")),
        units => Ok(units),
    }
}

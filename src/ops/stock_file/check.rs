//! Checks every row under the header, and the rows against each other.

use std::{collections::hash_map::Entry, fmt, hash::BuildHasher, io};

use anyhow::Result;
use serde::Serialize;

use super::{
    Count, Options,
    cell::{Cell, Row},
    header::{Column, Header, letters, simplified},
    spool::Spool,
};
use crate::domain::{HashMap, HashSet, Item};

const LISTED_PROBLEMS: usize = 50;
const TOTALS: [&str; 8] = ["total", "totals", "grandtotal", "sum", "summe", "gesamt", "合计", "总计"];

/// A file with no problems, and one count for each item.
pub struct StockFile {
    /// How the file was understood, in sentences.
    pub notes: Vec<String>,
    pub items: u64,
    spool: Spool,
    /// The rows that say again what an earlier row said, in order.
    repeats: Vec<u64>,
}

impl StockFile {
    /// In the order of the file.
    pub fn counts(&mut self) -> io::Result<impl Iterator<Item = io::Result<Count>>> {
        let is_repeat = |count: &Count| self.repeats.binary_search(&count.row).is_ok();
        Ok(self.spool.read()?.filter(move |count| !count.as_ref().is_ok_and(is_repeat)))
    }
}

/// What is wrong with a file's rows.
#[derive(Debug, Default, Serialize, thiserror::Error)]
#[error("{total} {}", if *.total == 1 { "problem" } else { "problems" })]
pub struct Problems {
    pub total: u64,
    /// The first few.
    #[serde(rename = "problems")]
    pub listed: Vec<Problem>,
}

#[derive(Debug, Serialize)]
pub struct Problem {
    row: u64,
    column: String,
    cause: String,
}

impl Problems {
    fn add(&mut self, row: u64, column: impl fmt::Display, cause: String) {
        self.total += 1;
        if self.listed.len() < LISTED_PROBLEMS {
            self.listed.push(Problem { row, column: column.to_string(), cause });
        }
    }

    fn read<T>(&mut self, row: &Row, column: &Column, read: impl FnOnce(&Cell) -> Result<T, String>) -> Option<T> {
        read(row.cell(column.index)).map_err(|cause| self.add(row.number, column, cause)).ok()
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "row {}, {} {}", self.row, self.column, self.cause)
    }
}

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
    let (mut notes, mut sum) = (vec![columns_used(&header, options)], 0_i64);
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
            sum = sum.saturating_add(count.on_hand);
            suspects.add(&count.item);
            spool.push(&count)?;
        }
    }
    let counts = suspects.hashes.len();
    let repeats = suspects.repeats(&mut spool, &header.on_hand, &mut problems)?;
    if problems.total > 0 {
        problems.listed.sort_by_key(|problem| problem.row);
        return Err(problems.into());
    }
    if let Some(first) = repeats.first() {
        let rows = repeats.len();
        notes.push(format!("Rows that repeat an item and its count are taken once: {rows}, from row {first} on."));
    }
    Ok(StockFile { notes, items: (counts - repeats.len()) as u64, spool, repeats })
}

fn columns_used(Header { sku, on_hand, location, .. }: &Header, options: &Options) -> String {
    let location = match location {
        Some(column) => format!("the location is in {column}, or else is {}", options.location),
        None => format!("the location is {}", options.location),
    };
    format!("SKUs come from {sku} and counts from {on_hand}; {location}.")
}

/// A row with neither a SKU nor a count, or the header again at the top of a page.
fn is_filler(header: &Header, row: &Row) -> bool {
    let columns = [header.sku.index, header.on_hand.index];
    columns.iter().all(|&index| row.cell(index).is_empty())
        || columns.iter().all(|&index| row.cell(index) == header.row.cell(index))
}

/// A row that is called a total, and is one. An export names every row's location, so none of its rows is.
fn is_total(header: &Header, row: &Row, sum: i64) -> bool {
    let says_total = |cell: &Cell| cell.text().is_some_and(|text| TOTALS.contains(&simplified(text).as_str()));
    let mut names = [Some(&header.sku), header.location.as_ref()].into_iter().flatten().map(|c| row.cell(c.index));
    let is_item = header.location.is_some() && names.clone().all(|cell| !cell.is_empty());
    !is_item
        && row.cell(header.on_hand.index).count() == Ok(sum)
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
    let on_hand = problems.read(row, &header.on_hand, Cell::count);
    Some(Count { row: row.number, item: Item { sku: sku?, location: location? }, on_hand: on_hand? })
}

/// Finds items that appear twice, with eight bytes of memory for a row: only those that share a hash are compared.
#[derive(Default)]
struct Suspects {
    hasher: foldhash::quality::RandomState,
    hashes: Vec<u64>,
}

impl Suspects {
    fn add(&mut self, item: &Item) {
        self.hashes.push(self.hasher.hash_one(item));
    }

    /// The rows that repeat an earlier one. Those that contradict an earlier one are problems.
    fn repeats(mut self, spool: &mut Spool, column: &Column, problems: &mut Problems) -> io::Result<Vec<u64>> {
        self.hashes.sort_unstable();
        let shared: HashSet<u64> = self.hashes.windows(2).filter(|two| two[0] == two[1]).map(|two| two[0]).collect();
        let (mut first_seen, mut repeats) = (HashMap::<Item, (u64, i64)>::default(), Vec::new());
        for count in spool.read()? {
            let Count { row, item, on_hand } = count?;
            if !shared.contains(&self.hasher.hash_one(&item)) {
                continue;
            }
            match first_seen.entry(item) {
                Entry::Vacant(first) => drop(first.insert((row, on_hand))),
                Entry::Occupied(first) if first.get().1 == on_hand => repeats.push(row),
                Entry::Occupied(first) => {
                    let (item, (first_row, first_count)) = (first.key(), first.get());
                    let cause = format!("is {on_hand}, but row {first_row} gives {item} another count, {first_count}");
                    problems.add(row, column, cause);
                }
            }
        }
        Ok(repeats)
    }
}

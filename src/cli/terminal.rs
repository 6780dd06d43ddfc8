//! What commands print: data on standard output, progress on standard error.

use std::{fmt::Display, time::Duration};

use anyhow::Result;
use comfy_table::{CellAlignment, presets};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

/// Prints a line. Unlike `println!`, it reports a closed pipe as an error.
macro_rules! say {
    ($($format:tt)*) => {{
        use std::io::Write as _;
        writeln!(std::io::stdout(), $($format)*).map_err(anyhow::Error::from)
    }};
}
pub(super) use say;

/// Prints a value as one line of JSON.
pub fn json(value: &impl Serialize) -> Result<()> {
    say!("{}", serde_json::to_string(value)?)
}

/// Prints the value as JSON, or else for people.
pub fn show(as_json: bool, value: &impl Serialize, print: impl FnOnce() -> Result<()>) -> Result<()> {
    if as_json { json(value) } else { print() }
}

/// A failure that the command has already explained.
#[derive(Debug, thiserror::Error)]
#[error("see above")]
pub struct Explained;

pub fn succeed_if(is_well: bool) -> Result<()> {
    if is_well { Ok(()) } else { Err(Explained.into()) }
}

/// Users' text, made safe for a terminal.
pub fn printable(text: impl Display) -> String {
    text.to_string().chars().map(|c| if c.is_control() { char::REPLACEMENT_CHARACTER } else { c }).collect()
}

/// A value, or `-`.
pub fn or_dash(value: Option<impl Display>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

/// The first few, and how many more there are. `--json` has them all.
pub fn first_of(mut all: impl Iterator<Item = String>) -> Option<String> {
    const NAMED: usize = 5;
    let mut named = Vec::from_iter(all.by_ref().take(NAMED));
    named.extend(Some(all.count()).filter(|more| *more > 0).map(|more| format!("{more} more")));
    (!named.is_empty()).then(|| named.join(", "))
}

/// Aligned columns. A heading that starts with `>` aligns its column to the right.
pub struct Table(comfy_table::Table);

impl Table {
    pub fn new(headings: &[&str]) -> Self {
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING);
        table.set_header(headings.iter().map(|heading| heading.trim_start_matches('>').to_uppercase()));
        for (column, heading) in table.column_iter_mut().zip(headings) {
            column.set_padding((0, 2));
            if heading.starts_with('>') {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        Self(table)
    }

    pub fn row(&mut self, cells: &[&dyn Display]) {
        self.0.add_row(cells.iter().map(printable));
    }

    /// Prints nothing if there are no rows.
    pub fn print(&self) -> Result<()> {
        if self.0.is_empty() { Ok(()) } else { say!("{}", self.0.trim_fmt()) }
    }
}

/// A table of any length, printed as several, each aligned in itself.
pub struct LongTable {
    headings: &'static [&'static str],
    part: Table,
}

impl LongTable {
    const ROWS_AT_ONCE: usize = 2000;

    pub fn new(headings: &'static [&'static str]) -> Self {
        Self { headings, part: Table::new(headings) }
    }

    pub fn row(&mut self, cells: &[&dyn Display]) -> Result<()> {
        self.part.row(cells);
        let is_full = self.part.0.row_count() == Self::ROWS_AT_ONCE;
        if is_full { std::mem::replace(self, Self::new(self.headings)).finish() } else { Ok(()) }
    }

    pub fn finish(self) -> Result<()> {
        self.part.print()
    }
}

/// A bar, or a spinner if the total is unknown. It shows only on a terminal, and clears itself when dropped.
pub fn progress(doing: &'static str, total: Option<u64>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (ProgressBar::new(total), "{msg} {bar:30} {human_pos}/{human_len}, {eta} left"),
        None => (ProgressBar::no_length(), "{spinner} {msg} {elapsed}"),
    };
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    let bar = bar.with_style(style).with_message(doing).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(200));
    bar
}

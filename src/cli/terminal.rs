//! What commands print: data on standard output, progress on standard error.

use std::{
    fmt::Display,
    io::{self, Write},
    time::Duration,
};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

/// Prints a line. Unlike `println!`, it reports a closed pipe as an error.
macro_rules! say {
    ($($format:tt)*) => {{
        use std::io::Write as _;
        writeln!(std::io::stdout(), $($format)*)
    }};
}
pub(super) use say;

/// Prints a value as one line of JSON.
pub fn json(value: &impl Serialize) -> io::Result<()> {
    say!("{}", serde_json::to_string(value)?)
}

/// Users' text, made safe for a terminal.
pub fn printable(text: impl Display) -> String {
    text.to_string().chars().map(|c| if c.is_control() { char::REPLACEMENT_CHARACTER } else { c }).collect()
}

/// A value, or `-`.
pub fn or_dash(value: Option<impl Display>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

/// Aligned columns. A heading that starts with `>` aligns its column to the right.
pub struct Table {
    to_the_right: Vec<bool>,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(headings: &[&str]) -> Self {
        Self {
            to_the_right: headings.iter().map(|heading| heading.starts_with('>')).collect(),
            rows: vec![headings.iter().map(|heading| heading.trim_start_matches('>').to_uppercase()).collect()],
        }
    }

    pub fn row(&mut self, cells: &[&dyn Display]) {
        self.rows.push(cells.iter().map(printable).collect());
    }

    /// Prints nothing if there are no rows.
    pub fn print(&self) -> io::Result<()> {
        if self.rows.len() == 1 {
            return Ok(());
        }
        let width = |column: usize| self.rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.width()).max();
        let widths: Vec<usize> = (0..self.to_the_right.len()).filter_map(width).collect();
        let mut out = io::stdout().lock();
        for row in &self.rows {
            let cells = row.iter().zip(&widths).zip(&self.to_the_right).map(|((cell, width), right)| {
                let padding = " ".repeat(width - cell.width());
                if *right { padding + cell } else { format!("{cell}{padding}") }
            });
            writeln!(out, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
        }
        Ok(())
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

//! What an import did or would do, printed a batch at a time.

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use strum::{EnumCount, VariantArray};

use crate::{
    cli::terminal::{self, Table, or_dash, say},
    domain::Id,
    ops::stock_file::Count,
};

/// A real import names only this many items on a terminal. A dry run and JSON name them all.
const NAMED_ITEMS: u64 = 50;

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display, EnumCount, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Created,
    Changed,
    Unchanged,
    LeftAlone,
    AlreadyApplied,
    /// The import's id has already set the item to another count.
    Conflicting,
}

impl Verdict {
    fn words(self) -> String {
        self.to_string().replace('_', " ")
    }
}

pub struct Report {
    dry_run: bool,
    json: bool,
    totals: [u64; Verdict::COUNT],
    notable: u64,
}

impl Report {
    pub fn new(dry_run: bool, json: bool) -> Self {
        Self { dry_run, json, totals: [0; Verdict::COUNT], notable: 0 }
    }

    pub fn add<'a>(&mut self, batch: impl Iterator<Item = (&'a Count, (Verdict, Option<i64>))>) -> Result<()> {
        let mut table = Table::new(&[">row", "sku", "location", ">in stockd", ">in file", "outcome"]);
        for (Count { row, item, on_hand }, (verdict, before)) in batch {
            self.totals[verdict as usize] += 1;
            if !self.is_notable(verdict) {
                continue;
            }
            self.notable += 1;
            if self.json {
                let item = json!({
                    "row": row, "sku": item.sku, "location": item.location,
                    "before": before, "on_hand": on_hand, "outcome": verdict,
                });
                write!(io::stdout(), "{}{item}", if self.notable == 1 { r#"{"items":["# } else { "," })?;
            } else if self.dry_run || self.notable <= NAMED_ITEMS {
                table.row(&[row, &item.sku, &item.location, &or_dash(before), on_hand, &verdict.words()]);
            }
        }
        table.print()
    }

    /// A dry run is about differences, and a real one about what it did not do.
    fn is_notable(&self, verdict: Verdict) -> bool {
        match verdict {
            Verdict::Created | Verdict::Changed => self.dry_run,
            Verdict::Unchanged | Verdict::AlreadyApplied => false,
            Verdict::LeftAlone | Verdict::Conflicting => true,
        }
    }

    pub fn finish(self, id: &Id) -> Result<()> {
        if self.json { self.print_json(id) } else { self.print_summary(id) }?;
        terminal::succeed_if(self.total(Verdict::Conflicting) == 0)
    }

    fn print_json(&self, id: &Id) -> Result<()> {
        let start = if self.notable == 0 { r#"{"items":["# } else { "" };
        let totals: String =
            Verdict::VARIANTS.iter().map(|&verdict| format!(r#","{verdict}":{}"#, self.total(verdict))).collect();
        say!(r#"{start}],"id":{},"dry_run":{}{totals}}}"#, json!(id), self.dry_run)
    }

    fn print_summary(&self, id: &Id) -> Result<()> {
        let totals = Verdict::VARIANTS.iter().filter(|&&verdict| self.total(verdict) > 0);
        let totals: Vec<String> =
            totals.map(|&verdict| format!("{} {}", self.total(verdict), verdict.words())).collect();
        let totals = if totals.is_empty() { "no rows".into() } else { totals.join(", ") };
        if self.dry_run {
            say!("Dry run: {totals}. Nothing was written.")?;
        } else {
            if self.notable > NAMED_ITEMS {
                say!("... and {} more; --dry-run lists them all.", self.notable - NAMED_ITEMS)?;
            }
            say!("{id}: {totals}.")?;
        }
        if self.total(Verdict::LeftAlone) > 0 {
            say!("Items that already exist are left alone; --overwrite sets them.")?;
        }
        if self.total(Verdict::Conflicting) > 0 {
            say!("This id has already set the conflicting items to other counts; import them without --id.")?;
        }
        Ok(())
    }

    fn total(&self, verdict: Verdict) -> u64 {
        self.totals[verdict as usize]
    }
}

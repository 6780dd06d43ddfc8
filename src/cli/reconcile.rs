//! `stockd reconcile`: names each difference between Redis, the derived tables and the ledger, and mends them.

use anyhow::Result;
use serde::Serialize;

use super::terminal::{self, Table, say};
use crate::{
    engine::{Comparison, Finding, MAX_FINDINGS},
    ops::{Pool, audit::Audit},
    settings::Settings,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  stockd reconcile
  stockd reconcile --deep --repair")]
pub struct Args {
    /// Also add up the whole ledger, and compare the levels and all else that derives from it
    #[arg(long)]
    deep: bool,
    /// Mend Redis and the derived tables; the ledger is never changed
    #[arg(long)]
    repair: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    deep: bool,
    redis_levels_compared: u64,
    differences: Vec<Finding>,
    /// Whether there may be more differences than are listed.
    cut_short: bool,
    /// Whether all of them were repaired.
    repaired: bool,
    /// What is wrong with the ledger itself, and what to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    damage: Option<String>,
}

pub async fn run(args: Args, settings: &Settings) -> Result<()> {
    let pool = Pool::open(settings).await?;
    let spinner = terminal::progress("comparing Redis with MySQL", None);
    let comparison = Comparison::of(&pool.engine).await?;
    let mut differences = comparison.drifts.clone();
    let (mut repaired, mut damage) = (args.repair, None);
    if args.repair {
        comparison.repair(&pool.engine).await?;
    }
    if args.deep {
        spinner.set_message("adding up the ledger");
        let audit = Audit::of(&pool).await?;
        differences.extend(audit.differences.iter().map(Finding::from));
        damage = audit.damage();
        repaired = args.repair && audit.repair(&pool).await?.is_empty();
    }
    drop(spinner);

    let report = Report {
        deep: args.deep,
        redis_levels_compared: comparison.levels,
        cut_short: differences.len() >= MAX_FINDINGS,
        repaired: repaired && !differences.is_empty(),
        differences,
        damage,
    };
    terminal::show(args.json, &report, || report.print(args.repair))?;
    terminal::succeed_if(report.differences.is_empty() || report.repaired)
}

impl Report {
    fn print(&self, repairing: bool) -> Result<()> {
        let mut table = Table::new(&["kind", "subject", "found", "expected"]);
        for Finding { kind, subject, found, expected } in &self.differences {
            table.row(&[kind, subject, found, expected]);
        }
        table.print()?;
        let deep = if self.deep { ", and the derived tables with the ledger" } else { "" };
        say!("Compared Redis with MySQL (levels: {}){deep}.", self.redis_levels_compared)?;
        let count = format!("Differences: {}{}", self.differences.len(), if self.cut_short { " or more" } else { "" });
        if let Some(damage) = &self.damage {
            return say!("{count}. {damage}");
        }
        match (self.differences.is_empty(), repairing, self.repaired) {
            (true, ..) => say!("No differences."),
            (false, false, _) => say!("{count}. To mend them, add --repair."),
            (false, true, true) => say!("{count}, all repaired."),
            (false, true, false) => say!("{count}. Not all could be mended; run it again to see what is left."),
        }
    }
}

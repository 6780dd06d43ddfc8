//! `stockd recover`: shows what a stop has lost, and ends the stop.

use anyhow::Result;
use serde::Serialize;

use super::terminal::{self, Table, printable, say};
use crate::{
    kafka::Kafka,
    ops::{
        Pool,
        recover::{Findings, Plan},
    },
    settings::Settings,
};

const ORDERS_SHOWN: usize = 10;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  stockd recover
  stockd recover --execute
  stockd recover --accept-loss --execute")]
pub struct Args {
    /// Go on without the entries and events that cannot be restored
    #[arg(long)]
    accept_loss: bool,
    /// Recover; without this, only show what would be done
    #[arg(long)]
    execute: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    executed: bool,
    needs_recovery: bool,
    needs_accept_loss: bool,
    #[serde(flatten)]
    findings: &'a Findings,
}

pub async fn run(args: Args, settings: &Settings) -> Result<()> {
    let (pool, log) = (Pool::open(settings).await?, Kafka::new(settings)?.log());
    let spinner = terminal::progress("reading results", None);
    let plan = Plan::make(&pool.engine, &log, settings).await?;
    drop(spinner);

    let findings = &plan.findings;
    let refused = args.execute && findings.has_loss() && !args.accept_loss;
    let executed = args.execute && findings.needs_recovery() && !refused;
    if executed {
        let bar = terminal::progress("restoring", Some(findings.head_after - findings.head));
        plan.execute(&pool.engine, |entries| bar.inc(entries)).await?;
    }
    let report = Report {
        executed,
        needs_recovery: findings.needs_recovery(),
        needs_accept_loss: findings.has_loss(),
        findings,
    };
    terminal::show(args.json, &report, || report.print())?;
    if refused {
        eprintln!("Nothing was changed: not everything can be restored. To go on all the same, add --accept-loss.");
    }
    terminal::succeed_if(!refused)
}

impl Report<'_> {
    fn print(&self) -> Result<()> {
        let findings = self.findings;
        if !self.needs_recovery {
            return say!("Nothing to recover: the pool is running, and the ledger has every published result.");
        }
        if let Some(reason) = &findings.stopped {
            say!("The pool stopped because {}.\n", printable(reason))?;
        }
        self.print_entries()?;
        self.print_input()?;
        if findings.head_after > findings.head || !findings.displaced.is_empty() {
            let seq = findings.settlement_resumes_after;
            say!("Settlement: a cursor on stock_ledger that is past seq {seq} must go back to {seq}.")?;
            say!("Readers of the result topic go on where they are, and will see repeats.\n")?;
        }
        match (self.executed, self.needs_accept_loss) {
            (true, _) => say!("Recovered. Start the workers."),
            (false, true) => say!("To go on without what is lost: stockd recover --accept-loss --execute"),
            (false, false) => say!("Nothing is lost for good. To go on: stockd recover --execute"),
        }
    }

    fn print_entries(&self) -> Result<()> {
        let Findings { head, head_after, restorable, lost, displaced, broken_orders, .. } = self.findings;
        if head == head_after && displaced.is_empty() {
            return Ok(());
        }
        let mut table = Table::new(&["entries", ">count", "seq"]);
        table.row(&[&"in the ledger", head, &format!("up to {head}")]);
        table.row(&[&"restored from results", restorable, &format!("up to {head_after}")]);
        for (what, seqs) in [("lost, filled with stock.lost", lost), ("published, but displaced since", displaced)] {
            if !seqs.is_empty() {
                table.row(&[&what, &seqs.len(), seqs]);
            }
        }
        table.print()?;
        if !broken_orders.is_empty() {
            let shown: Vec<_> = broken_orders.iter().take(ORDERS_SHOWN).map(printable).collect();
            let more = if broken_orders.len() > ORDERS_SHOWN { " and more; --json lists all" } else { "" };
            say!("\nOrders that miss an entry, whose units are still counted: {}{more}", shown.join(", "))?;
        }
        if !(lost.is_empty() && displaced.is_empty()) {
            say!("\nEvents whose entries are gone are decided again if Kafka has them, and may end differently.")?;
            say!("A stock.set among them brings back units sold since, and a change from the command line is gone:")?;
            say!("check the stock of the items that were changed in that time.")?;
        }
        say!("")
    }

    fn print_input(&self) -> Result<()> {
        if self.findings.lost_input.is_empty() {
            return Ok(());
        }
        let mut table = Table::new(&["lost input", "cause", "offsets", ">records", ">resumes at"]);
        for lost in &self.findings.lost_input {
            let offsets = format!("{}-{}", lost.from_offset, lost.to_offset - 1);
            table.row(&[
                &lost.partition(),
                &lost.cause,
                &offsets,
                &(lost.to_offset - lost.from_offset),
                &lost.resumes_at,
            ]);
        }
        table.print()?;
        say!("\nIf upstream still has these events, give them to `stockd replay events --file`.\n")
    }
}

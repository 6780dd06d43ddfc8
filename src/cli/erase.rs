//! `stockd erase`: forgets a customer.

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use super::terminal::{self, first_of, printable, say};
use crate::{domain::Id, mysql::Traces, ops::Pool, ports::Caller, settings::Settings};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  stockd erase --customer C7\n  stockd erase --customer C7 --execute")]
pub struct Args {
    /// The customer_id, exactly as their orders have it
    #[arg(long, value_name = "ID")]
    customer: Id,
    /// Do it, for good; without this, it is a preview
    #[arg(long)]
    execute: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    executed: bool,
    orders: Vec<Id>,
    dead_letters: u64,
    open_dead_letters: u64,
    /// Open ones that keep their content, as it has events of other orders.
    spared_dead_letters: u64,
    /// Of the `stock.erased` entries.
    seqs: Vec<u64>,
}

pub async fn run(Args { customer, execute, json }: Args, settings: &Settings) -> Result<()> {
    let pool = if execute { Pool::open_to_write(settings).await? } else { Pool::open(settings).await? };
    let spinner = terminal::progress(if execute { "erasing" } else { "reading" }, None);
    let mut traces = pool.mysql.traces_of(&customer).await?;
    ensure!(!traces.is_empty(), "nothing was changed: no order has the customer {customer}, or has them any more");
    let [dead_letters, open_dead_letters, spared_dead_letters] = pool.mysql.count_letters(&traces).await?;
    let mut report = Report {
        executed: execute,
        orders: Vec::new(),
        dead_letters,
        open_dead_letters,
        spared_dead_letters,
        seqs: Vec::new(),
    };
    if execute {
        erase(&pool, &mut traces, &mut report).await.context("the erasure may be unfinished; run it again")?;
    } else {
        report.orders.extend(traces.orders.keys().cloned());
    }
    drop(spinner);

    if let Some(unsettled) = first_of(traces.unsettled().map(|(order, status)| format!("{order} is {status}"))) {
        let done = if report.seqs.is_empty() { "nothing was changed" } else { "only some orders were erased" };
        bail!("{done}: {unsettled}. Run it again once each order is paid, cancelled or expired");
    }
    terminal::show(json, &report, || report.print())
}

async fn erase(pool: &Pool, traces: &mut Traces, report: &mut Report) -> Result<()> {
    while let Some(entry) = pool.mysql.erase_some(traces).await? {
        report.orders.extend(entry.decision.erasure().into_iter().flat_map(|erasure| erasure.orders.clone()));
        report.seqs.push(entry.seq);
    }
    // Redis drops its copies on first hearing of the new epoch, and no worker may be running to tell it. None does in a
    // pool that is pinned to MySQL, whose Redis may have orders from before the pin, or may not exist.
    let state = pool.engine.state().await?;
    if let Err(error) = pool.engine.decider.tick(Caller { epoch: state.epoch, head: state.head }).await
        && state.mode.uses_redis(state.pinned)
    {
        tracing::warn!("Redis may keep its copy of recent orders until a worker reaches it: {error}");
    }
    Ok(())
}

impl Report {
    fn print(&self) -> Result<()> {
        let named = first_of(self.orders.iter().map(printable)).map(|named| format!(" ({named})")).unwrap_or_default();
        let (all, open, spared) = (self.dead_letters, self.open_dead_letters, self.spared_dead_letters);
        say!("Orders: {}{named}\nTheir dead letters: {all}, with {open} open\n", self.orders.len())?;
        if spared > 0 {
            say!("Dead letters that keep their content, as other orders' events wait in them: {spared}.")?;
            say!("Redrive or acknowledge them, and then purge them.")?;
        }
        if open > spared && !self.executed {
            say!("An erased dead letter cannot be redriven, so first deal with any that is a payment.")?;
        }
        match self.seqs.last() {
            None => say!("Preview: nothing was changed. To erase for good, add --execute."),
            Some(seq) => say!(
                "Erased, as of entry {seq}.\n\
                 Kafka's topics, backups, MySQL's binary log and settlement may still have copies."
            ),
        }
    }
}

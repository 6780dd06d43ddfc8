//! `stockd order`.

use anyhow::{Context, Result};

use super::{
    order_list,
    terminal::{self, Table, or_dash, say},
};
use crate::{
    domain::{Entry, Id},
    ops::Pool,
    output,
    settings::Settings,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show an order's status and history
    #[command(after_help = "Example:\n  stockd order show A1")]
    Show {
        id: Id,
        /// Print JSON, with the history as it was published
        #[arg(long)]
        json: bool,
    },
    /// List orders by their current status, newest first
    List(order_list::Args),
}

pub async fn run(command: Command, settings: &Settings) -> Result<()> {
    match command {
        Command::Show { id, json } => show(&id, json, settings).await,
        Command::List(args) => order_list::run(args, settings).await,
    }
}

async fn show(id: &Id, json: bool, settings: &Settings) -> Result<()> {
    let history = Pool::open(settings).await?.reports().history(id).await?;
    let unknown = || format!("there is no order {id}; `stockd dlq list --order` shows whether its events were refused");
    let order = output::order(&settings.pool, &history).with_context(unknown)?;
    terminal::show(json, &order, || print(&history))
}

fn print(history: &[Entry]) -> Result<()> {
    let steps = || history.iter().filter_map(|entry| Some((entry, entry.decision.order()?)));
    let Some((_, latest)) = steps().next_back() else { return Ok(()) };
    let until = latest.expires_at.map_or(String::new(), |deadline| format!(" until {deadline}"));
    say!("{} is {}{until}\n", latest.id, latest.status)?;

    let mut table = Table::new(&[">version", ">seq", "decided at", "type", "reason", "source"]);
    for (entry, step) in steps() {
        let (reason, source) = (or_dash(step.reason.map(<&str>::from)), or_dash(entry.source.as_ref()));
        table.row(&[&step.version, &entry.seq, &entry.decided_at, &step.kind, &reason, &source]);
    }
    table.print()?;

    let mut lines = Table::new(&["sku", "location", ">quantity", ">if short, available"]);
    for line in &latest.lines {
        let short =
            latest.shortages.iter().find(|shortage| shortage.item == line.item).map(|shortage| shortage.available);
        lines.row(&[&line.item.sku, &line.item.location, &line.quantity, &or_dash(short)]);
    }
    if !latest.lines.is_empty() {
        say!("")?;
    }
    lines.print()
}

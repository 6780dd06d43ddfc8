//! `stockd status`: how the pool is doing.

use anyhow::Result;

use super::terminal::{self, Table, or_dash, printable, say};
use crate::{
    error::Error,
    mysql::Queue,
    ops::status::{Health, Observer, Status, age},
    settings::Settings,
};

#[derive(clap::Args)]
#[command(after_help = "Exits 1 if the pool is stopped or blocked, or a server that it needs is away.\n\n\
    Examples:\n  stockd status\n  stockd status --json | jq .open_holds")]
pub struct Args {
    /// Print the status as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, settings: &Settings) -> Result<()> {
    let observer = Observer::new(settings)?;
    let (pulse, backlog) = tokio::join!(observer.pulse(), observer.backlog());
    if let Err(error @ (Error::Setup(_) | Error::Denied(..) | Error::Uninitialised(..))) = backlog {
        return Err(error.into());
    }
    let backlog = pulse.overview.is_some().then_some(backlog);
    let ages = observer.ages(&pulse).await.unwrap_or_default();
    let status = Status::new(settings, pulse, &ages, backlog);
    terminal::show(args.json, &status, || print(&status))?;
    terminal::succeed_if(status.health != Health::Down)
}

fn print(status: &Status) -> Result<()> {
    say!("pool     {}\nhealth   {}", status.pool, status.health)?;
    let servers =
        status.servers.iter().map(|server| format!("{} {}", server.name, if server.up { "up" } else { "DOWN" }));
    say!("servers  {}", servers.collect::<Vec<_>>().join(", "))?;
    if let Some(overview) = &status.overview {
        say!("mode     {}{}, epoch {}", overview.mode, if overview.pinned { " (pinned)" } else { "" }, overview.epoch)?;
        match (overview.expiry.paused_until, overview.expiry.recovery_grace_until) {
            (Some(until), _) => say!("expiry   paused until {until}")?,
            (None, Some(until)) => say!("expiry   in the recovery grace until {until}")?,
            (None, None) => say!("expiry   running")?,
        }
        say!("ledger   {} entries\n", overview.entries)?;

        let mut waiting = Table::new(&["waiting", ">count", ">oldest"]);
        let mut add =
            |what: &str, queue: Queue| waiting.row(&[&what, &queue.size(), &or_dash(queue.oldest_seconds.map(age))]);
        add("unpublished results", overview.unpublished);
        add("open holds", Queue { count: overview.open_holds, ..Queue::default() });
        if let Some(backlog) = &status.backlog {
            add("overdue holds", backlog.overdue_holds);
            add("paid, never created", backlog.awaiting_order);
            add("open dead letters", backlog.open_dead_letters);
            add("unsent dead letters", backlog.unsent_dead_letters);
            add("long unshipped", backlog.long_unshipped.queue);
            add("excess shipments", backlog.excess_shipments.queue);
            add("overheld items", Queue { count: backlog.overheld_items.count, ..Queue::default() });
            add("items below 0", Queue { count: backlog.negative_items.count, ..Queue::default() });
        }
        waiting.print()?;
    }
    if let Some(lag) = &status.lag {
        let mut topics = Table::new(&["topic", ">lag", ">oldest"]);
        lag.iter().for_each(|lag| topics.row(&[&lag.topic, &lag.events, &or_dash(lag.oldest_seconds.map(age))]));
        say!()?;
        topics.print()?;
    }
    if !status.problems.is_empty() {
        say!()?;
    }
    status.problems.iter().try_for_each(|problem| say!("! {}", printable(&problem.message)))
}

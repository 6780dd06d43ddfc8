//! `stockd replay`: events are decided again, or results are sent again.

mod events;
pub(super) mod report;
mod results;

use anyhow::Result;

use crate::{
    error::Error,
    input::Decoder,
    ops::{Pool, replay::Replay},
    settings::Settings,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Decide events again, from the topics or from a file; what was decided before changes nothing
    Events(events::Args),
    /// Send results again from the ledger
    Results(results::Args),
}

pub async fn run(command: Command, settings: &Settings) -> Result<()> {
    match command {
        Command::Events(args) => events::run(args, settings).await,
        Command::Results(args) => results::run(args, settings).await,
    }
}

/// The options of every command that decides events again.
#[derive(clap::Args)]
pub struct Deciding {
    /// Do it; without this, it is a preview
    #[arg(long)]
    execute: bool,
    /// Also apply a stock.set with no expected_on_hand or a stock.counted with no as_of, though it may bring back units
    /// sold since
    #[arg(long)]
    allow_stock_set: bool,
    /// Print the report as JSON
    #[arg(long)]
    pub json: bool,
}

impl Deciding {
    /// Even a preview refuses a stopped pool: its ledger may lack entries, and would pass their events off as new.
    pub async fn open(&self, settings: &Settings) -> Result<Pool, Error> {
        let pool = if self.execute { Pool::open_to_write(settings).await? } else { Pool::open(settings).await? };
        pool.engine.state().await.map(|_| pool)
    }

    pub fn start<'a>(&self, pool: &'a Pool, decoder: Decoder) -> Replay<'a> {
        Replay::new(pool, decoder, self.execute, self.allow_stock_set)
    }
}

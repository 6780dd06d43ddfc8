//! `stockd dlq`: dead letters, from the copy that MySQL keeps.

mod close;
mod export;
mod list;
mod redrive;

use anyhow::Result;

use super::{choice::one_of, when::Period};
use crate::{
    domain::{Code, Id},
    error::Error,
    mysql::{LetterFilter, LetterState},
    settings::Settings,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show dead letters, grouped by cause
    List(list::Args),
    /// Write dead letters as JSON Lines, which `replay events --file` takes after correcting
    Export(export::Args),
    /// Decide dead letters again under today's settings
    Redrive(redrive::Args),
    /// Close dead letters without deciding them
    #[command(after_help = "Examples:\n  stockd dlq ack --code malformed\n  stockd dlq ack --id 17 --id 18 --execute")]
    Ack(close::Args),
    /// Delete closed dead letters from MySQL
    #[command(after_help = "Examples:\n  stockd dlq purge\n  stockd dlq purge --to 30d --execute")]
    Purge(close::Args),
}

pub async fn run(command: Command, settings: &Settings) -> Result<()> {
    match command {
        Command::List(args) => list::run(args, settings).await,
        Command::Export(args) => export::run(args, settings).await,
        Command::Redrive(args) => redrive::run(args, settings).await,
        Command::Ack(args) => close::run(close::Step::Acknowledge, args, settings).await,
        Command::Purge(args) => close::run(close::Step::Purge, args, settings).await,
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
struct Filters {
    /// With this code; may be repeated
    #[arg(long = "code", value_name = "CODE", value_parser = one_of::<Code>())]
    codes: Vec<Code>,
    /// With this text in the message
    #[arg(long, value_name = "TEXT")]
    cause: Option<String>,
    /// From this topic; may be repeated
    #[arg(long = "topic", value_name = "TOPIC")]
    topics: Vec<String>,
    /// Of this order; may be repeated
    #[arg(long = "order", value_name = "ID")]
    orders: Vec<Id>,
    /// With this id, as `dlq list --each` shows it; may be repeated
    #[arg(long = "id", value_name = "ID")]
    ids: Vec<u64>,
    #[command(flatten)]
    period: Period,
    /// In this state; by default open, or for purge the other two
    #[arg(long, value_parser = one_of::<LetterState>())]
    state: Option<LetterState>,
}

impl TryFrom<Filters> for LetterFilter {
    type Error = Error;

    fn try_from(Filters { codes, cause, topics, orders, ids, period, state }: Filters) -> Result<Self, Error> {
        let (from, before) = period.times()?;
        Ok(Self { state: state.unwrap_or(LetterState::Open), ids, codes, topics, orders, cause, from, before })
    }
}

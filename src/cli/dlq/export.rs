//! `stockd dlq export`.

use std::io::{self, IsTerminal};

use anyhow::Result;

use super::Filters;
use crate::{
    cli::terminal,
    mysql::LetterFilter,
    ops::{Pool, replay::Exported},
    ports::KeptLetter,
    settings::Settings,
};

#[derive(clap::Args)]
#[command(after_help = "Example:
  stockd dlq export --topic order-created > dead.jsonl
  sed 's/orderNo/order_id/' dead.jsonl > corrected.jsonl
  stockd replay events --file corrected.jsonl --execute")]
pub struct Args {
    /// Changes nothing: the export is always JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filters: Filters,
}

pub async fn run(args: Args, settings: &Settings) -> Result<()> {
    let filter = LetterFilter::try_from(args.filters)?;
    let pool = Pool::open(settings).await?;
    let mut pages = pool.reports().letters(&filter, &Vec::from_iter(settings.topics.inputs())).await?;
    let bar = (!io::stdout().is_terminal()).then(|| terminal::progress("exporting", Some(pages.remaining() as u64)));
    while let Some(page) = pages.next().await? {
        for KeptLetter { id, time, letter } in &page {
            terminal::json(&Exported::new(*id, *time, letter))?;
        }
        bar.iter().for_each(|bar| bar.inc(page.len() as u64));
    }
    Ok(())
}

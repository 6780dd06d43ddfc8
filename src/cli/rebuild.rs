//! `stockd rebuild`.

use anyhow::{Result, ensure};
use serde_json::json;

use super::terminal::{self, say};
use crate::{mysql::Stock, ops::Pool, ports::Mode, settings::Settings};

const PAGE_ITEMS: usize = 1000;

#[derive(clap::Args)]
#[command(after_help = "Workers may be running, and never need this.

Example:
  stockd rebuild")]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, settings: &Settings) -> Result<()> {
    let pool = Pool::open(settings).await?;
    let state = pool.engine.state().await?;
    ensure!(state.mode == Mode::Redis, "the pool is deciding in MySQL, and Redis starts afresh when it returns");
    pool.engine.void(state.epoch).await?;

    let progress = terminal::progress("warming Redis", None);
    let (mut last, mut items) = (None, 0);
    while let page @ [_, ..] = &*pool.reports().levels_after(last.as_ref(), PAGE_ITEMS).await? {
        let mut page = Vec::from_iter(page.iter().map(Stock::item));
        pool.engine.warm(&Vec::from_iter(&page)).await?;
        (items, last) = (items + page.len(), page.pop());
    }
    drop(progress);

    let epoch = pool.engine.state().await?.epoch;
    terminal::show(args.json, &json!({"items": items, "epoch": epoch}), || {
        say!("Redis starts epoch {epoch} with the levels of {items} items")
    })
}

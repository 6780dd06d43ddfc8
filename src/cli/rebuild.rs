//! `stockd rebuild`.

use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde_json::json;

use super::terminal::{self, say};
use crate::{mysql::Mode, settings::Settings};

#[derive(clap::Args)]
#[command(after_help = "Workers may be running, and never need this.

Example:
  stockd rebuild")]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, settings: &Settings) -> Result<ExitCode> {
    let engine = super::open(settings).await?;
    let state = engine.state().await?;
    ensure!(state.mode == Mode::Redis, "the pool is deciding in MySQL, and Redis starts afresh when it returns");
    engine.void(state.epoch).await?;

    let progress = terminal::progress("warming Redis", None);
    let (mut page, mut items) = (engine.warm(None).await?, 0);
    while let Some(last) = page.last() {
        items += page.len();
        page = engine.warm(Some(last)).await?;
    }
    drop(progress);

    let epoch = engine.state().await?.epoch;
    if args.json {
        terminal::json(&json!({"items": items, "epoch": epoch}))?;
    } else {
        say!("Redis starts epoch {epoch} with the levels of {items} items")?;
    }
    Ok(ExitCode::SUCCESS)
}

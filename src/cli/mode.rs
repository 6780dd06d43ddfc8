//! `stockd mode`.

use anyhow::Result;
use serde_json::json;

use super::terminal::{self, say};
use crate::{ops::Pool, ports::Mode, settings::Settings};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  stockd mode
  stockd mode mysql    # before maintenance on Redis, or to run with none
  stockd mode auto     # afterwards")]
pub struct Args {
    /// Without it, only show the mode
    choice: Option<Choice>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Choice {
    /// Decide in Redis, and wait while it is away
    Redis,
    /// Decide in MySQL, and leave Redis alone
    Mysql,
    /// Let the workers fall back and return
    Auto,
}

pub async fn run(args: Args, settings: &Settings) -> Result<()> {
    let pool = Pool::open(settings).await?;
    match args.choice {
        Some(Choice::Redis) => pool.engine.store.pin(Some(Mode::Redis)).await?,
        Some(Choice::Mysql) => pool.engine.store.pin(Some(Mode::Mysql)).await?,
        Some(Choice::Auto) => pool.engine.store.pin(None).await?,
        None => {}
    }
    let state = pool.engine.state_even_if_stopped().await?;
    terminal::show(args.json, &json!({"mode": state.mode, "pinned": state.pinned, "epoch": state.epoch}), || {
        say!("{} ({}, epoch {})", state.mode, if state.pinned { "pinned" } else { "automatic" }, state.epoch)
    })
}

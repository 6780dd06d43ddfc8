//! `stockd expiry`: stops and starts the timer that ends holds.

use std::time::Duration;

use anyhow::Result;

use super::terminal::{self, say};
use crate::{
    mysql::Mysql,
    ports::Coordination,
    settings::{MAX_HOLD, Settings, parse_duration},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  stockd expiry pause --for 2h    # while the payment provider is down
  stockd expiry resume")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Keep every hold past its deadline for a while; cancellations and upstream's timeouts still end them
    Pause {
        /// For this long from now, such as 2h, in place of any earlier pause
        #[arg(long = "for", value_name = "DURATION", value_parser = length)]
        length: Duration,
    },
    /// End a pause; the holds that fell due meanwhile expire, unless they are paid
    Resume,
}

fn length(text: &str) -> Result<Duration, &'static str> {
    let allowed = Duration::from_secs(1)..=MAX_HOLD;
    parse_duration(text).filter(|length| allowed.contains(length)).ok_or("give a time from 1s to 30d, like 45m or 2h")
}

pub async fn run(Args { command, json }: Args, settings: &Settings) -> Result<()> {
    let length = match command {
        Command::Pause { length } => length,
        Command::Resume => Duration::ZERO,
    };
    let timer = Mysql::open(settings).await?.pause_timer(length).await?;
    match (timer.paused_until, timer.recovery_grace_until) {
        _ if json => terminal::json(&timer),
        (Some(until), _) => say!("The timer is paused until {until}. `stockd expiry resume` starts it sooner."),
        (None, Some(until)) => say!("The timer is not paused, but waits for holds.recovery_grace until {until}."),
        (None, None) => say!("The timer is running."),
    }
}

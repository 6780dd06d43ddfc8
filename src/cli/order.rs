//! `stockd order`.

use anyhow::Result;

use super::{order_list, order_show};
use crate::{domain::Id, settings::Settings};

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
        Command::Show { id, json } => order_show::run(&id, json, settings).await,
        Command::List(args) => order_list::run(args, settings).await,
    }
}

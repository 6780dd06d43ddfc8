//! `stockd dlq ack`.

use anyhow::{Result, ensure};
use serde_json::json;

use super::{Filters, list};
use crate::{
    cli::terminal::{self, say},
    error::Error,
    mysql::{LetterFilter, LetterState},
    ops::{Pool, replay::Causes},
    settings::Settings,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  stockd dlq ack --code malformed
  stockd dlq ack --id 17 --id 18 --execute")]
pub struct Args {
    /// Do it; without this, it is a preview
    #[arg(long)]
    execute: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filters: Filters,
}

pub async fn run(args: Args, settings: &Settings) -> Result<()> {
    let filter = LetterFilter::try_from(args.filters)?;
    let not_open = Error::Setup("only open dead letters can be acknowledged; leave out --state".into());
    ensure!(filter.state == LetterState::Open, not_open);
    let pool = Pool::open(settings).await?;
    let mut pages = pool.reports().letter_causes(&filter).await?;
    let mut causes = Causes::default();
    let spinner = terminal::progress(if args.execute { "acknowledging" } else { "reading" }, None);
    while let Some(page) = pages.next().await? {
        list::add(&mut causes, &page);
        if args.execute {
            let ids: Vec<u64> = page.iter().map(|letter| letter.id).collect();
            pool.mysql.close_letters(&ids, LetterState::Acknowledged).await?;
        }
    }
    drop(spinner);

    let total = causes.total();
    terminal::show(args.json, &json!({"executed": args.execute, "total": total, "causes": causes}), || {
        list::print_causes(&causes)?;
        if args.execute {
            say!("Done: {total} acknowledged.")
        } else {
            say!("Preview: {total} to acknowledge. Nothing was changed; add --execute to do it.")
        }
    })
}

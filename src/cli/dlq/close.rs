//! `stockd dlq ack` and `stockd dlq purge`: the two steps by which a dead letter goes without being decided.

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

#[derive(Clone, Copy)]
pub enum Step {
    Acknowledge,
    Purge,
}

pub async fn run(step: Step, args: Args, settings: &Settings) -> Result<()> {
    use LetterState::{Acknowledged, Open, Redriven};

    let (states, verb, advice): (&[_], _, _) = match step {
        Step::Acknowledge => (&[Open], "acknowledge", "only open dead letters can be acknowledged; leave out --state"),
        Step::Purge => (&[Redriven, Acknowledged], "purge", "open dead letters cannot be purged; redrive or ack them"),
    };
    let asked = args.filters.state;
    ensure!(asked.is_none_or(|state| states.contains(&state)), Error::Setup(advice.into()));
    let (mut filter, mut causes) = (LetterFilter::try_from(args.filters)?, Causes::default());
    let pool = Pool::open(settings).await?;
    let spinner = terminal::progress(if args.execute { "working" } else { "reading" }, None);
    for &state in states.iter().filter(|state| asked.is_none_or(|asked| asked == **state)) {
        filter.state = state;
        let mut pages = pool.reports().letter_causes(&filter).await?;
        while let Some(page) = pages.next().await? {
            list::add(&mut causes, &page);
            let ids = Vec::from_iter(page.iter().map(|letter| letter.id));
            match step {
                _ if !args.execute => {}
                Step::Acknowledge => drop(pool.mysql.close_letters(&ids, Acknowledged).await?),
                Step::Purge => pool.mysql.purge_letters(&ids).await?,
            }
        }
    }
    drop(spinner);

    let total = causes.total();
    terminal::show(args.json, &json!({"executed": args.execute, "total": total, "causes": causes}), || {
        list::print_causes(&causes)?;
        if args.execute {
            say!("Done: {total} {verb}d.")
        } else {
            say!("Preview: {total} to {verb}. Nothing was changed; add --execute to do it.")
        }
    })
}

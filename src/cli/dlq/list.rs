//! `stockd dlq list`.

use anyhow::Result;
use serde_json::json;

use super::Filters;
use crate::{
    cli::terminal::{self, LongTable, Table, or_dash, say},
    mysql::LetterFilter,
    ops::{Pool, replay::Causes},
    ports::KeptLetter,
    settings::Settings,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  stockd dlq list
  stockd dlq list --code conflict --from 2h --each
  stockd dlq list --order A1 --state redriven")]
pub struct Args {
    /// Show each dead letter, oldest first, instead of groups
    #[arg(long)]
    each: bool,
    /// Print JSON; with --each, one object on each line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filters: Filters,
}

pub async fn run(args: Args, settings: &Settings) -> Result<()> {
    let filter = LetterFilter::try_from(args.filters)?;
    let pool = Pool::open(settings).await?;
    let mut pages = pool.reports().letter_causes(&filter).await?;
    let mut causes = Causes::default();
    let mut table = LongTable::new(&[">id", "time", "source", "order", "code", "message"]);
    let spinner = terminal::progress("reading", None);
    while let Some(page) = pages.next().await? {
        add(&mut causes, &page);
        if args.each {
            spinner.suspend(|| print_each(&page, args.json, &mut table))?;
        }
    }
    drop(spinner);

    match (args.each, args.json) {
        (true, _) => table.finish()?,
        (false, true) => {
            terminal::json(&json!({"state": filter.state.to_string(), "total": causes.total(), "causes": causes}))?
        }
        (false, false) => print_causes(&causes)?,
    }
    if !args.json {
        eprintln!("Dead letters, {}: {}", filter.state, causes.total());
    }
    Ok(())
}

pub(super) fn add(causes: &mut Causes, page: &[KeptLetter]) {
    for KeptLetter { time, letter, .. } in page {
        causes.add(&letter.cause, Some(&letter.record.source.topic), Some(*time));
    }
}

pub(super) fn print_causes(causes: &Causes) -> Result<()> {
    let mut table = Table::new(&[">count", "code", "topic", "first", "last", "example"]);
    for group in causes.groups() {
        let (topic, first, last) = (or_dash(group.topic.as_ref()), or_dash(group.first), or_dash(group.last));
        table.row(&[&group.count, &group.code, &topic, &first, &last, &group.message]);
    }
    table.print()
}

fn print_each(letters: &[KeptLetter], json: bool, table: &mut LongTable) -> Result<()> {
    for KeptLetter { id, time, letter } in letters {
        let (source, cause) = (&letter.record.source, &letter.cause);
        if json {
            let line = json!({
                "id": id, "time": time, "topic": source.topic, "partition": source.partition, "offset": source.offset,
                "order_id": cause.order_id, "code": cause.code.to_string(), "message": cause.message,
                "truncated": letter.truncated,
            });
            say!("{line}")?;
        } else {
            table.row(&[id, time, source, &or_dash(cause.order_id.as_ref()), &cause.code, &cause.message])?;
        }
    }
    Ok(())
}

//! `stockd stock import`: checks a whole stock file, then makes each row a stock change.

mod report;

use std::{io, path::PathBuf};

use anyhow::{Context, Result};
use encoding_rs::Encoding;

use self::report::{Report, Verdict};
use super::terminal::{self, printable};
use crate::{
    domain::{Action, Amount, Change, ChangeRequest, Event, Id, Item, Outcome},
    engine::{Engine, Preview},
    ops::{
        Pool,
        stock_file::{self, Count, Options, Problems, StockFile},
    },
    settings::Settings,
};

const BATCH_ROWS: usize = 2000;
/// Leaves room in a change's id for the hash of its item.
const MAX_ID_BYTES: usize = 80;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  stockd stock import stock.xlsx --dry-run
  stockd stock import recount.csv --overwrite --location north
  stockd stock import stock.csv --encoding gbk")]
pub struct Args {
    /// CSV, TSV or .xlsx with the columns sku, on_hand and perhaps location; - is standard input
    file: PathBuf,
    /// Also set the items that already exist
    #[arg(long)]
    overwrite: bool,
    /// Show the differences, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Resume the import that printed this id; no row is applied twice under one id
    #[arg(long, value_parser = import_id)]
    id: Option<Id>,
    /// The location of rows that name none
    #[arg(long, default_value_t = Id::DEFAULT_LOCATION)]
    location: Id,
    /// For text that is neither UTF-8 nor UTF-16, such as gbk or windows-1252
    #[arg(long, value_parser = encoding)]
    encoding: Option<&'static Encoding>,
    /// The sheet to read, if several hold stock
    #[arg(long)]
    sheet: Option<String>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

fn import_id(text: &str) -> Result<Id, String> {
    let id = text.parse().ok().filter(|id: &Id| id.as_str().len() <= MAX_ID_BYTES);
    id.ok_or(format!("it must be 1 to {MAX_ID_BYTES} bytes, with no control characters"))
}

fn encoding(name: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(name.as_bytes()).ok_or("try gbk, big5, shift_jis, euc-kr or windows-1252")
}

pub async fn run(args: Args, settings: &Settings) -> Result<()> {
    let mut file = check(&args)?;
    file.notes.iter().for_each(|note| eprintln!("{}", printable(note)));

    let pool = if args.dry_run { Pool::open(settings).await } else { Pool::open_to_write(settings).await }?;
    let import = Import { id: args.id.clone().map_or_else(fresh_id, Ok)?, engine: &pool.engine, args: &args };
    if !args.dry_run {
        eprintln!("If this import is interrupted, run it again with --id {}", import.id);
    }
    let bar = terminal::progress(if args.dry_run { "comparing" } else { "importing" }, Some(file.items));
    let mut report = Report::new(args.dry_run, args.json);
    let mut counts = file.counts()?;
    loop {
        let batch: Vec<Count> = counts.by_ref().take(BATCH_ROWS).collect::<io::Result<_>>()?;
        if batch.is_empty() {
            break;
        }
        let verdicts = import.batch(&batch).await?;
        bar.suspend(|| report.add(batch.iter().zip(verdicts)))?;
        bar.inc(batch.len() as u64);
    }
    drop(bar);
    report.finish(&import.id)
}

fn check(args: &Args) -> Result<StockFile> {
    let options = Options { location: args.location.clone(), encoding: args.encoding, sheet: args.sheet.clone() };
    let spinner = terminal::progress("checking", None);
    let read = stock_file::read(&args.file, &options);
    drop(spinner);

    let refusal = format!("cannot import {}", args.file.display());
    let problems = match read {
        Ok(file) => return Ok(file),
        Err(error) => error.downcast::<Problems>().context(refusal.clone())?,
    };
    if args.json {
        terminal::json(&problems)?;
    }
    problems.listed.iter().for_each(|problem| eprintln!("{}", printable(problem)));
    eprintln!("{refusal}: it has {problems}. Nothing was changed.");
    Err(terminal::Explained.into())
}

fn fresh_id() -> Result<Id> {
    Ok(format!("import-{}-{:012x}", jiff::Timestamp::now().strftime("%Y%m%d"), fastrand::u64(..1 << 48)).parse()?)
}

struct Import<'a> {
    id: Id,
    engine: &'a Engine,
    args: &'a Args,
}

impl Import<'_> {
    /// What became of each count, and its item's `on_hand` just before.
    async fn batch(&self, counts: &[Count]) -> Result<Vec<(Verdict, Option<i64>)>> {
        let items: Vec<&Item> = counts.iter().map(|count| &count.item).collect();
        let levels = self.engine.store.levels(&items).await?;
        let events = counts.iter().map(|count| self.event(count)).collect::<Result<Vec<_>>>()?;
        let outcomes = if self.args.dry_run {
            Preview::outcomes(self.engine, &events).await?
        } else {
            self.engine.submit(&events).await?
        };
        let verdicts = counts.iter().zip(outcomes).map(|(count, outcome)| {
            let before = levels.get(&count.item).map(|level| level.on_hand);
            let verdict = match (outcome, before) {
                (Outcome::Entry(()), None) => Verdict::Created,
                (Outcome::Entry(()), Some(before)) if before == count.on_hand => Verdict::Unchanged,
                (Outcome::Entry(()), Some(_)) => Verdict::Changed,
                (Outcome::Exists, _) => Verdict::LeftAlone,
                (Outcome::Repeat, _) => Verdict::AlreadyApplied,
                (Outcome::Conflict(_), _) => Verdict::Conflicting,
            };
            (verdict, before)
        });
        Ok(verdicts.collect())
    }

    /// The change's id follows the item, not the row, so a resumed file may be in another order.
    fn event(&self, Count { item, on_hand, .. }: &Count) -> Result<Event> {
        let hash = sha1_smol::Sha1::from(format!("{}\t{}", item.sku, item.location)).digest().to_string();
        let id = format!("{}:{}", self.id, &hash[..24]).parse()?;
        let change = Change {
            id,
            item: item.clone(),
            request: ChangeRequest { amount: Amount::Set(*on_hand), expected_on_hand: None },
        };
        Ok(if self.args.overwrite { Action::Change(change) } else { Action::Create(change) }.into())
    }
}

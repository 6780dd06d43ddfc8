//! `stockd replay events`: a window of the input, or a file, through the engine again.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::ArgGroup;
use serde::Serialize;

use super::{Deciding, report};
use crate::{
    cli::{
        terminal::{self, say},
        when::{Period, When},
    },
    error::Error,
    input::Decoder,
    kafka::Kafka,
    ops::replay::{Candidate, EventFile, OffsetRange, Tally, Window},
    ports::Point,
    settings::Settings,
};

#[derive(clap::Args)]
#[command(group = ArgGroup::new("input").required(true).args(["from", "offsets", "file"]))]
#[command(after_help = "Examples:
  stockd replay events --from 2h
  stockd replay events --from 2026-12-25T08:00:00Z --to 1h --topic order-paid --execute
  stockd replay events --offsets order-created/0@100-250 --offsets order-created/1@90-
  stockd replay events --file corrected.jsonl --execute")]
pub struct Args {
    #[command(flatten)]
    period: Period,
    /// Only this topic; may be repeated. With --file, read its events as if from this topic
    #[arg(long = "topic", value_name = "TOPIC")]
    topics: Vec<String>,
    /// Read these offsets, both ends included; may be repeated
    #[arg(long, value_name = "TOPIC/PARTITION@FIRST-LAST", conflicts_with_all = ["to", "topics"])]
    offsets: Vec<OffsetRange>,
    /// Read JSON Lines: events, or what `dlq export` wrote; - is standard input
    #[arg(long, conflicts_with = "to")]
    file: Option<PathBuf>,
    #[command(flatten)]
    deciding: Deciding,
}

pub async fn run(args: Args, settings: &Settings) -> Result<()> {
    args.period.times()?;
    let named = args.offsets.iter().map(|range| range.partition.topic.as_str());
    for topic in named.chain(args.topics.iter().map(String::as_str)) {
        settings.topics.require_input(topic)?;
    }
    match &args.file {
        Some(path) => from_file(path, &args, Decoder::for_files(settings)?, settings).await,
        None => from_topics(&args, Decoder::new(settings)?, settings).await,
    }
}

async fn from_file(path: &Path, args: &Args, decoder: Decoder, settings: &Settings) -> Result<()> {
    ensure!(args.topics.len() <= 1, Error::Setup("--file takes at most one --topic".into()));
    let unreadable = || format!("cannot read {}", path.display());
    let topic = args.topics.first().map(String::as_str);
    let mut file = EventFile::open(path, topic, decoder.takes_lists()).with_context(unreadable)?;
    let pool = args.deciding.open(settings).await?;
    let mut replay = args.deciding.start(&pool, decoder);
    let spinner = terminal::progress("replaying", None);
    while let Some(batch) = file.next_batch().with_context(unreadable)? {
        replay.batch(batch).await?;
    }
    drop(spinner);

    let tally = replay.finish();
    terminal::show(args.deciding.json, &tally, || report::print(&tally))?;
    // A bad record on a topic is a dead letter already. A bad line is known only to whoever reads this.
    terminal::succeed_if(tally.invalid + tally.withheld == 0)
}

async fn from_topics(args: &Args, decoder: Decoder, settings: &Settings) -> Result<()> {
    let (pool, log) = (args.deciding.open(settings).await?, Kafka::new(settings)?.log());
    let mut replay = args.deciding.start(&pool, decoder);
    let is_chosen = |topic: &&str| args.topics.is_empty() || args.topics.iter().any(|chosen| chosen == topic);
    let topics: Vec<&str> = settings.topics.inputs().filter(is_chosen).collect();
    let window = match args.period.from {
        Some(from) => {
            let to = args.period.to.map_or(Point::End, When::point);
            Window::by_time(&log, &*pool.mysql, &topics, from.point(), to).await?
        }
        None => Window::by_offsets(&log, &*pool.mysql, &args.offsets).await?,
    };

    let (bar, (from, to)) = (terminal::progress("replaying", Some(window.size())), window.bounds());
    let mut scan = log.scan(&from, &to)?;
    while let Some(records) = scan.next().await? {
        bar.inc(records.len() as u64);
        replay.batch(records.into_iter().map(Candidate::of_record).collect()).await?;
    }
    drop(bar);
    let report = Report { tally: replay.finish(), window };
    terminal::show(args.deciding.json, &report, || report.print())
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    tally: Tally,
    #[serde(flatten)]
    window: Window,
}

impl Report {
    fn print(&self) -> Result<()> {
        report::print(&self.tally)?;
        let Window { left_to_workers, cut_by_retention, .. } = &self.window;
        if *left_to_workers > 0 {
            say!("The workers have yet to read {left_to_workers} more in this window; those are left to them.")?;
        }
        if !cut_by_retention.is_empty() {
            say!("Retention may have deleted the start of this window in {}.", cut_by_retention.join(", "))?;
        }
        Ok(())
    }
}

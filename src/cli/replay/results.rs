//! `stockd replay results`: published entries, sent again.

use std::{collections::BTreeMap, ops::Range, sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use clap::ArgGroup;
use serde::Serialize;

use crate::{
    cli::{
        terminal::{self, Table, say},
        when::Period,
    },
    domain::{Entry, Id, Timestamp},
    error::Error,
    kafka::Kafka,
    mysql::Mysql,
    ops::{Pool, replay::Span},
    output::ResultSender,
    ports::{Coordination, Ledger},
    settings::{Settings, Topics},
};

/// How far, beyond `holds.grace`, an entry's time may lie behind an earlier entry's: two clocks give those times.
const CLOCK_MARGIN: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
#[command(group = ArgGroup::new("entries").required(true).args(["from", "seq", "orders"]))]
#[command(after_help = "Examples:
  stockd replay results --from 1d
  stockd replay results --from 2026-12-24T00:00:00Z --to 2h --execute
  stockd replay results --seq 52110- --topic settlement-catch-up --create-topic --execute
  stockd replay results --order A1 --order A2 --execute")]
pub struct Args {
    #[command(flatten)]
    period: Period,
    /// These entries, both ends included: 100-250, 100- or 100
    #[arg(long, value_name = "FIRST-LAST", conflicts_with = "to")]
    seq: Option<Span>,
    /// This order's entries; may be repeated
    #[arg(long = "order", value_name = "ID", conflicts_with = "to")]
    orders: Vec<Id>,
    /// Send to this topic instead of topics.results
    #[arg(long)]
    topic: Option<String>,
    /// Create that topic if it is missing
    #[arg(long, requires = "topic")]
    create_topic: bool,
    /// Do it; without this, it is a preview
    #[arg(long)]
    execute: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, settings: &Settings) -> Result<()> {
    let (from, to) = args.period.times()?;
    let topic = args.topic.as_ref().unwrap_or(&settings.topics.results);
    Topics::check_name(topic).map_err(|problem| Error::Setup(format!("--topic {problem}")))?;
    if *topic != settings.topics.results && settings.topics.all().any(|own| own == topic) {
        return Err(Error::Setup(format!("--topic {topic:?} is for events or dead letters; choose another")).into());
    }
    let pool = Pool::open(settings).await?;
    let ledger = &*pool.mysql;
    let histories = histories(ledger, &args.orders).await?;
    let mut resend = Resend {
        sender: sender(&args, topic, settings).await?,
        published: ledger.published().await?,
        report: Report { executed: args.execute, topic: topic.clone(), ..Report::default() },
    };

    let end = pool.engine.state_even_if_stopped().await?.head.seq + 1;
    let times = from.unwrap_or(Timestamp(i64::MIN))..to.unwrap_or(Timestamp(i64::MAX));
    let mut seqs = match (args.seq, from) {
        (Some(Span { first, last }), _) => first.unsigned_abs().max(1)..end.min(last.unsigned_abs() + 1),
        (None, Some(_)) => seqs_around(ledger, &times, settings.holds.grace + CLOCK_MARGIN, end).await?,
        (None, None) => end..end,
    };
    let first = seqs.start;
    let bar =
        terminal::progress(if args.execute { "sending" } else { "counting" }, Some(seqs.end.saturating_sub(first)));
    resend.page(histories).await?;
    while !seqs.is_empty() {
        let mut page = ledger.entries(seqs.start..=seqs.end - 1).await?;
        seqs.start = page.last().map_or(seqs.end, |last| last.seq + 1);
        page.retain(|entry| times.contains(&entry.decided_at));
        resend.page(page).await?;
        bar.set_position(seqs.start - first);
    }
    drop(bar);
    terminal::show(args.json, &resend.report, || resend.report.print())
}

/// The orders' entries, by `seq`.
async fn histories(ledger: &Mysql, orders: &[Id]) -> Result<Vec<Entry>> {
    let mut entries = BTreeMap::new();
    for order in orders {
        let history = ledger.reports().history(order).await?;
        ensure!(!history.is_empty(), "there is no order {:?}", order.as_str());
        entries.extend(history.into_iter().map(|entry| (entry.seq, entry)));
    }
    Ok(entries.into_values().collect())
}

/// `None` for a preview, which checks the topic all the same.
async fn sender(args: &Args, topic: &str, settings: &Settings) -> Result<Option<ResultSender>> {
    let kafka = Kafka::new(settings)?;
    match kafka.log().partitions([topic]).await {
        Err(Error::Uninitialised(..)) if args.create_topic && args.execute => {
            drop(kafka.create_missing([topic], &settings.topics).await?)
        }
        Err(Error::Uninitialised(..)) if args.create_topic => {}
        Err(Error::Uninitialised(..)) if args.topic.is_some() => {
            return Err(Error::Setup(format!("there is no topic {topic:?}; --create-topic makes it")).into());
        }
        found => drop(found?),
    }
    Ok(args.execute.then(|| ResultSender::new(Arc::new(kafka), topic, &settings.pool)).transpose()?)
}

/// Entries before `end` among which are all that were decided within `times`.
async fn seqs_around(ledger: &Mysql, times: &Range<Timestamp>, margin: Duration, end: u64) -> Result<Range<u64>> {
    Ok(search(ledger, times.start - margin, end).await?..search(ledger, times.end + margin, end).await?)
}

/// A `seq` at which the entries' times reach `time`, or `end`.
async fn search(ledger: &Mysql, time: Timestamp, end: u64) -> Result<u64> {
    let (mut low, mut high) = (1, end);
    while low < high {
        let middle = low.midpoint(high);
        if ledger.entries(middle..=middle).await?.first().is_some_and(|entry| entry.decided_at < time) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    Ok(low)
}

struct Resend {
    sender: Option<ResultSender>,
    published: u64,
    report: Report,
}

impl Resend {
    /// What is not yet published is left out, as first deliveries must come in order.
    async fn page(&mut self, entries: Vec<Entry>) -> Result<()> {
        let (ready, waiting) = entries.split_at(entries.partition_point(|entry| entry.seq <= self.published));
        if let Some(sender) = &mut self.sender {
            sender.send(ready).await?;
        }
        ready.iter().for_each(|entry| self.report.add(entry));
        self.report.left_to_workers += waiting.len();
        Ok(())
    }
}

#[derive(Default, Serialize)]
struct Report {
    executed: bool,
    topic: String,
    results: u64,
    types: BTreeMap<&'static str, u64>,
    first: Option<Bound>,
    last: Option<Bound>,
    left_to_workers: usize,
}

#[derive(Clone, Copy, Serialize)]
struct Bound {
    seq: u64,
    decided_at: Timestamp,
}

impl Report {
    fn add(&mut self, entry: &Entry) {
        self.results += 1;
        *self.types.entry(entry.decision.kind().into()).or_default() += 1;
        self.last = Some(Bound { seq: entry.seq, decided_at: entry.decided_at });
        self.first = self.first.or(self.last);
    }

    fn print(&self) -> Result<()> {
        let Self { results, topic, left_to_workers, .. } = self;
        if let Some((first, last)) = self.first.zip(self.last) {
            let mut table = Table::new(&["type", ">results"]);
            self.types.iter().for_each(|(kind, count)| table.row(&[kind, count]));
            table.print()?;
            say!("\nFrom seq {} ({}) to seq {} ({}).", first.seq, first.decided_at, last.seq, last.decided_at)?;
            if self.executed {
                say!("Done: {results} sent to {topic}.")?;
            } else {
                say!("Preview: {results} to send to {topic}. Nothing was sent; add --execute to do it.")?;
            }
        } else {
            say!("There are no such published results.")?;
        }
        if *left_to_workers > 0 {
            say!("The workers have yet to publish {left_to_workers} more; those are left to them.")?;
        }
        Ok(())
    }
}

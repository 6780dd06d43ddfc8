//! `stockd init`.

use anyhow::{Result, ensure};

use super::{
    terminal::{printable, say},
    when::When,
};
use crate::{
    domain::{Landmarks, Timestamp},
    error::Error,
    input::Log,
    kafka::Kafka,
    mysql::{Clash, FORMAT, Mysql, Setup},
    ports::{Checkpoints, Coordination, Input, Point},
    settings::Settings,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  stockd init
  stockd init --start latest
  stockd init --start 2026-12-25T08:00:00Z")]
pub struct Args {
    /// Where a new pool starts reading: earliest, latest, a time or an age. Needed if the topics hold records
    #[arg(long, value_name = "WHEN")]
    start: Option<When>,
}

pub async fn run(args: Args, settings: &Settings) -> Result<()> {
    let (kafka, pool) = (Kafka::new(settings)?, &settings.pool);
    let setup = Setup::migrate(&settings.mysql).await?;
    if let Some(older) = setup.upgraded_from {
        say!("upgraded the database from format {older} to format {FORMAT}")?;
    }
    let (is_known, cluster_id) = (setup.has_pool(pool).await?, kafka.cluster_id().await?);
    for clash in setup.clashes(settings, cluster_id.as_deref()).await? {
        let problem = format!("{clash}; {}", Clash::FIX);
        ensure!(is_known, Error::Setup(problem));
        eprintln!("warning: {}", printable(problem));
    }
    for topic in kafka.create_missing(settings.topics.all(), &settings.topics).await? {
        say!("created the topic {topic}")?;
    }
    let read = Vec::from_iter(settings.topics.inputs().chain([settings.topics.results.as_str()]));
    if !is_known {
        // Another `init` may have created them just now.
        kafka.wait_for_leaders(&read).await?;
    }
    let is_new = !is_known && register(&setup, &kafka.log(), settings, args.start).await?;
    let mysql = Mysql::open(settings).await?;
    mysql.note_subscription(settings, cluster_id.as_deref()).await?;
    if is_new {
        mysql.note_logs(&kafka.log().topic_ids(read).await?, &Landmarks::new()).await?;
        say!("registered the pool {pool}")
    } else if args.start.is_some() {
        say!("the pool {pool} is ready, and keeps the start that it was first given")
    } else {
        say!("the pool {pool} is ready")
    }
}

async fn register(setup: &Setup, log: &Log, settings: &Settings, start: Option<When>) -> Result<bool> {
    let inputs = log.partitions(settings.topics.inputs()).await?;
    let mut offsets = log.offsets(&inputs, start.unwrap_or(When::Earliest).point()).await?;
    let ends = log.offsets(&inputs, Point::End).await?;
    let used = Vec::from_iter(inputs.into_iter().filter(|partition| offsets[partition] < ends[partition]));
    if let (None, Some(used)) = (start, used.first()) {
        let topic = &used.topic;
        let choice = "--start earliest, --start latest, or --start with a time";
        return Err(Error::Setup(format!("{topic} already holds records; say where to begin with {choice}")).into());
    }
    // Only their timestamps say how long the records that are there already have waited.
    let unread_for = used.into_iter().map(|partition| (partition, Timestamp::now().since(Timestamp(0)))).collect();
    // Results that are there already are not this pool's, even if they have its name.
    offsets.extend(log.offsets_of([settings.topics.results.as_str()], Point::End).await?);
    let time = match start {
        None | Some(When::Earliest) => None,
        Some(When::Latest) => Some(Timestamp::now()),
        Some(When::Time(time)) => Some(time),
    };
    Ok(setup.register(&settings.pool, time, &offsets, &unread_for).await?)
}

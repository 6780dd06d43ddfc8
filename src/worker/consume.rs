//! Reads all input with one session after another, each starting from MySQL's positions.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio_util::sync::CancellationToken;

use super::{Worker, expire, session::Session};
use crate::{
    domain::{Offsets, Partition, Progress, TopicIds},
    error::Result,
    input::loss,
    kafka::Point,
};

const WATCH_EVERY: Duration = Duration::from_secs(1);
const REPORT_EVERY: Duration = Duration::from_millis(500);
/// Kafka forgets the offsets of a group that has no members, unless they are committed again.
const REPEAT_REPORT_EVERY: Duration = Duration::from_mins(1);

/// Cancels `consumed` once all that was read is durable. Fails if a reader does.
pub async fn run(worker: Arc<Worker>, shutdown: CancellationToken, consumed: CancellationToken) -> Result<()> {
    let consume = async {
        while !shutdown.is_cancelled() {
            read(&worker, shutdown.child_token()).await?;
        }
        consumed.cancel();
        Ok(())
    };
    tokio::try_join!(consume, report_to_group(&worker, &consumed)).map(drop)
}

/// Ends after `finish`, or when a topic has gained a partition or been made anew.
async fn read(worker: &Worker, finish: CancellationToken) -> Result<()> {
    let found = finish.run_until_cancelled(starts(worker)).await;
    let Some((from, topic_ids)) = found.transpose()? else { return Ok(()) };
    // Holds end only here, as the positions prove nothing until they are known to be in Kafka's logs.
    let beside = async {
        tokio::select! {
            failed = expire::run(worker) => return failed,
            () = topics_changed(worker, &topic_ids) => finish.cancel(),
            () = finish.cancelled() => {}
        }
        Ok(())
    };
    // Boxed, or a debug build overflows its stack with copies of it.
    tokio::try_join!(Box::pin(Session::run(worker, &from, &finish)), Box::pin(beside)).map(drop)
}

/// Failures to ask are left to the reader.
async fn topics_changed(worker: &Worker, known: &TopicIds) {
    loop {
        tokio::time::sleep(WATCH_EVERY).await;
        if worker.kafka.topic_ids(worker.settings.topics.inputs()).await.is_ok_and(|ids| ids != *known) {
            return;
        }
    }
}

async fn report_to_group(worker: &Worker, consumed: &CancellationToken) -> Result<()> {
    let group = worker.kafka.group()?;
    let job = worker.health.job("telling lag monitors");
    let (mut reported, mut reported_at) = (Offsets::new(), Instant::now());
    loop {
        let is_last = consumed.run_until_cancelled(tokio::time::sleep(REPORT_EVERY)).await.is_none();
        if let Some(positions) = job.note(worker.engine.ledger().positions().await)? {
            let mut next = positions.next;
            next.retain(|partition, _| worker.settings.topics.inputs().any(|input| input == partition.topic));
            if (next != reported || reported_at.elapsed() > REPEAT_REPORT_EVERY) && group.report(&next).await {
                (reported, reported_at) = (next, Instant::now());
            }
        }
        if is_last {
            return Ok(());
        }
    }
}

/// Where to read from. Stops the pool if Kafka no longer has those records.
async fn starts(worker: &Worker) -> Result<(Progress, TopicIds)> {
    let ledger = worker.engine.ledger();
    // It waits out an outage. Any later failure may be this worker's alone, and so ends its lead.
    let answers = || worker.kafka.offsets_of(worker.settings.topics.inputs(), Point::End);
    worker.health.job("finding the start").retrying(answers).await?;
    ledger.note_subscription(&worker.settings, worker.kafka.cluster_id().await?.as_deref()).await?;
    let topic_ids = loss::check(ledger, &worker.kafka, &worker.settings.topics).await?;
    let (partitions, known) = (Vec::from_iter(topic_ids.keys().cloned()), ledger.positions().await?.next);
    if partitions.iter().any(|partition| !known.contains_key(partition)) {
        add_new(worker, &partitions, &known).await?;
    }
    let (landmarks, mut next) = (ledger.logs().await?.landmarks, ledger.positions().await?.next);
    next.retain(|partition, _| topic_ids.contains_key(partition));
    Ok((Progress { next, read_at: ledger.read_times().await?, landmarks }, topic_ids))
}

/// A partition that was added to a topic starts at its beginning, and a topic that was added at the pool's start.
async fn add_new(worker: &Worker, partitions: &[Partition], known: &Offsets) -> Result<()> {
    let ledger = worker.engine.ledger();
    let (grown, new): (Vec<_>, Vec<_>) = partitions
        .iter()
        .filter(|partition| !known.contains_key(partition))
        .cloned()
        .partition(|partition| known.keys().any(|other| other.topic == partition.topic));
    let start = ledger.start_time().await?.map_or(Point::Earliest, Point::Time);
    let mut starts = worker.kafka.offsets(&new, start).await?;
    starts.extend(grown.into_iter().map(|partition| (partition, 0)));
    ledger.add_partitions(&starts).await
}

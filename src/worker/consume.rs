//! Reads all input with one session after another, each starting from MySQL's checkpoints.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Worker, activity::Cadence, expire, session::Session};
use crate::{
    domain::{Offsets, Partition, Progress, TopicIds},
    error::Result,
    input::loss::{self, Survey},
    ports::Point,
};

const WATCHES: Cadence = Cadence::millis(1000, 10_000);
const REPORTS: Cadence = Cadence::millis(500, 10_000);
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
    // Holds end only here, as the checkpoints prove nothing until they are known to be in Kafka's logs.
    let beside = async {
        tokio::select! {
            biased;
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
        worker.activity.rest(WATCHES).await;
        if worker.log.topic_ids(worker.settings.topics.inputs()).await.is_ok_and(|ids| ids != *known) {
            return;
        }
    }
}

async fn report_to_group(worker: &Worker, consumed: &CancellationToken) -> Result<()> {
    let job = worker.health.job("telling lag monitors");
    let (mut reported, mut reported_at) = (Offsets::new(), Instant::now());
    loop {
        let is_last = consumed.run_until_cancelled(worker.activity.rest(REPORTS)).await.is_none();
        if let Some(checkpoints) = job.note(worker.engine.store.checkpoints().await)? {
            let mut next = checkpoints.next;
            next.retain(|partition, _| worker.settings.topics.inputs().any(|input| input == partition.topic));
            if (next != reported || reported_at.elapsed() > REPEAT_REPORT_EVERY)
                && worker.log.port.report_to_group(&next).await
            {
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
    let store = &worker.engine.store;
    // It waits out an outage. Any later failure may be this worker's alone, and so ends its lead.
    let answers = || worker.log.offsets_of(worker.settings.topics.inputs(), Point::End);
    worker.health.job("finding the start").retrying(answers).await?;
    store.note_subscription(&worker.settings, worker.log.port.cluster_id().await?.as_deref()).await?;
    let Survey { topic_ids, mut next, landmarks, .. } =
        loss::check(&**store, &worker.log, &worker.settings.topics).await?;
    let partitions = Vec::from_iter(topic_ids.keys().cloned());
    if partitions.iter().any(|partition| !next.contains_key(partition)) {
        add_new(worker, &partitions, &next).await?;
        next = store.checkpoints().await?.next;
    }
    next.retain(|partition, _| topic_ids.contains_key(partition));
    let (ages, now) = (store.unread_for().await?, worker.engine.host.now());
    let read_at = ages.into_iter().map(|(partition, age)| (partition, now - age)).collect();
    Ok((Progress { next, read_at, landmarks }, topic_ids))
}

/// A partition that was added to a topic starts at its beginning, and a topic that was added at the pool's start.
async fn add_new(worker: &Worker, partitions: &[Partition], known: &Offsets) -> Result<()> {
    let store = &worker.engine.store;
    let (grown, new): (Vec<_>, Vec<_>) = partitions
        .iter()
        .filter(|partition| !known.contains_key(partition))
        .cloned()
        .partition(|partition| known.keys().any(|other| other.topic == partition.topic));
    let start = store.start_time().await?.map_or(Point::Earliest, Point::Time);
    let mut starts = worker.log.offsets(&new, start).await?;
    starts.extend(grown.into_iter().map(|partition| (partition, 0)));
    store.add_partitions(&starts).await
}

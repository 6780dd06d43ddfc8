//! Reads all input with one session after another, each starting from MySQL's positions.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use tokio_util::sync::CancellationToken;

use super::{Worker, session::Session};
use crate::{
    domain::{Offsets, Partition, Progress},
    error::Result,
    kafka::Point,
    lost_input,
};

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

/// Ends after `finish`, or when the topics have gained a partition.
async fn read(worker: &Worker, finish: CancellationToken) -> Result<()> {
    let from = finish.run_until_cancelled(worker.health.retrying(|| starts(worker))).await;
    let Some(from) = from.transpose()? else { return Ok(()) };
    let grown = async {
        let mut known = worker.partitions.subscribe();
        let has_grown = |known: &Vec<Partition>| known.iter().any(|partition| !from.next.contains_key(partition));
        finish.run_until_cancelled(async { drop(known.wait_for(has_grown).await) }).await;
        finish.cancel();
        Ok(())
    };
    // Boxed, or a debug build overflows its stack with copies of it.
    tokio::try_join!(Box::pin(Session::run(worker, &from, &finish)), grown).map(drop)
}

async fn report_to_group(worker: &Worker, consumed: &CancellationToken) -> Result<()> {
    let group = worker.kafka.group()?;
    let (mut reported, mut reported_at) = (Offsets::new(), Instant::now());
    loop {
        let is_last = consumed.run_until_cancelled(tokio::time::sleep(REPORT_EVERY)).await.is_none();
        match worker.engine.ledger().positions().await {
            Ok(positions) => {
                let mut next = positions.next;
                next.retain(|partition, _| worker.settings.topics.inputs().any(|input| input == partition.topic));
                if (next != reported || reported_at.elapsed() > REPEAT_REPORT_EVERY) && group.report(&next).await {
                    (reported, reported_at) = (next, Instant::now());
                }
            }
            Err(error) => worker.health.bear(error)?,
        }
        if is_last {
            return Ok(());
        }
    }
}

/// Where to read from. Stops the pool if Kafka no longer has those records.
async fn starts(worker: &Worker) -> Result<Progress> {
    let ledger = worker.engine.ledger();
    let partitions = worker.kafka.partitions(worker.settings.topics.inputs()).await?;
    worker.partitions.send_replace(partitions.clone());
    let known = ledger.positions().await?.next;
    if partitions.iter().any(|partition| !known.contains_key(partition)) {
        add_new(worker, &partitions, &known).await?;
    }
    if let Some(lost) = lost_input::find(ledger, &worker.kafka, &partitions).await?.first() {
        return Err(ledger.stop(lost.to_string(), 0).await);
    }
    let mut next = ledger.positions().await?.next;
    next.retain(|partition, _| partitions.contains(partition));
    Ok(Progress { next, read_at: ledger.read_times().await? })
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

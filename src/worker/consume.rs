//! Follows the group's assignments with one session after another, each starting from MySQL's positions.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::{Worker, session::Session};
use crate::{
    domain::{Offsets, Partition},
    error::Result,
    kafka::{Membership, Point},
    lost_input,
};

/// Cancels `consumed` once all that was read is durable.
pub async fn run(worker: Arc<Worker>, shutdown: CancellationToken, consumed: CancellationToken) -> Result<()> {
    let topics = Vec::from_iter(worker.settings.topics.inputs());
    let attempt = || async {
        let membership = worker.kafka.join(&topics)?;
        follow(&worker, &membership, &shutdown).await.map(|()| membership)
    };
    let membership = worker.health.retrying(attempt).await?;
    consumed.cancel();
    membership.leave().await;
    Ok(())
}

async fn follow(worker: &Worker, membership: &Membership, shutdown: &CancellationToken) -> Result<()> {
    while !shutdown.is_cancelled() {
        let Some(partitions) = shutdown.run_until_cancelled(membership.assignment_after(None)).await else { break };
        let (partitions, finish) = (partitions?, shutdown.child_token());
        let read = || async {
            let Some(from) = finish.run_until_cancelled(starts(worker, &partitions)).await else { return Ok(()) };
            Session::run(worker, membership, &from?, &finish).await
        };
        let reassigned = async {
            finish.run_until_cancelled(membership.assignment_after(Some(&partitions))).await;
            finish.cancel();
            Ok(())
        };
        tokio::try_join!(worker.health.retrying(read), reassigned)?;
    }
    Ok(())
}

/// Where to read from. Stops the pool if Kafka no longer has those records.
async fn starts(worker: &Worker, partitions: &[Partition]) -> Result<Offsets> {
    let ledger = worker.engine.ledger();
    let known = ledger.positions().await?.next;
    if partitions.iter().any(|partition| !known.contains_key(partition)) {
        add_new(worker, partitions, &known).await?;
    }
    if let Some(lost) = lost_input::find(ledger, &worker.kafka, partitions).await?.first() {
        return Err(ledger.stop(lost.to_string(), 0).await);
    }
    let mut next = ledger.positions().await?.next;
    next.retain(|partition, _| partitions.contains(partition));
    Ok(next)
}

/// A partition that was added to a topic starts at its beginning, and a topic that was added at the pool's start.
async fn add_new(worker: &Worker, partitions: &[Partition], known: &Offsets) -> Result<()> {
    let ledger = worker.engine.ledger();
    let (grown, new): (Vec<_>, Vec<_>) = partitions
        .iter()
        .filter(|partition| !known.contains_key(partition))
        .partition(|partition| known.keys().any(|other| other.topic == partition.topic));
    let start = ledger.start_time().await?.map_or(Point::Earliest, Point::Time);
    let mut topics = Vec::from_iter(new.iter().map(|partition| partition.topic.as_str()));
    topics.dedup();
    // All of a new topic at once, or another worker would take its share for added partitions.
    let mut starts = worker.kafka.offsets_of(topics, start).await?;
    starts.extend(grown.into_iter().map(|partition| (partition.clone(), 0)));
    ledger.add_partitions(&starts).await
}

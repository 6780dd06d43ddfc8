//! The result topic as a witness against MySQL. A published result that the ledger lacks means lost commits, and it
//! shows even when Redis and every worker have forgotten.
//!
//! The ledger keeps a mark in each partition, before which all is known to be in it. A restored ledger brings back
//! older marks, so exactly the results that are in doubt get read.

use crate::{
    domain::Offsets,
    error::Result,
    kafka::{Kafka, Point},
    mysql::Ledger,
    output::ResultHeaders,
    settings::Settings,
};

/// Stops the pool if a result after the marks is not in the ledger.
pub async fn check(settings: &Settings, kafka: &Kafka, ledger: &Ledger) -> Result<()> {
    let (from, to) = unchecked(ledger, kafka, &settings.topics.results).await?;
    ledger.add_partitions(&from).await?;
    let (mut scan, headers) = (kafka.scan(&from, &to)?, ResultHeaders::new(&settings.pool));
    while let Some(records) = scan.next().await? {
        let published = Vec::from_iter(records.iter().filter_map(|record| headers.entry_of(record)));
        if let Some(seq) = ledger.lacking(&published).await?.iter().map(|head| head.seq).max() {
            return Err(ledger.stop_for_loss(seq, &format!("was published on {}", settings.topics.results)).await);
        }
    }
    Ok(())
}

/// Where the part of the result topic that is not known to be in the ledger starts, and where it ends.
pub async fn unchecked(ledger: &Ledger, kafka: &Kafka, topic: &str) -> Result<(Offsets, Offsets)> {
    let (logs, ids) = (ledger.logs().await?, kafka.topic_ids([topic]).await?);
    let partitions = Vec::from_iter(ids.keys().cloned());
    // The marks come first, so that one past the end can only be from before the topic was made anew.
    let mut marks = ledger.positions().await?.next;
    marks.retain(|partition, _| !logs.is_made_anew(partition, &ids));
    let at = |point| kafka.offsets(&partitions, point);
    let (mut from, to, ends) = tokio::try_join!(at(Point::Earliest), at(Point::Stable), at(Point::End))?;
    for (partition, offset) in &mut from {
        let in_range = |mark: &&i64| **mark > *offset && Some(*mark) <= ends.get(partition);
        *offset = *marks.get(partition).filter(in_range).unwrap_or(offset);
    }
    Ok((from, to))
}

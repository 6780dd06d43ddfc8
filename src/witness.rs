//! The result topic as a witness against MySQL. A published result that the ledger lacks means lost commits, and it
//! shows even when Redis and every worker have forgotten.
//!
//! The ledger keeps a mark in each partition, before which all is known to be in it. A restored ledger brings back
//! older marks, so exactly the results that are in doubt get read.

use crate::{
    domain::Offsets,
    error::Result,
    kafka::{Kafka, Point},
    ledger::Ledger,
    settings::Settings,
    wire::ResultHeaders,
};

/// Stops the pool if a result after the marks is not in the ledger.
pub async fn check(settings: &Settings, kafka: &Kafka, ledger: &Ledger) -> Result<()> {
    let partitions = kafka.partitions([settings.topics.results.as_str()]).await?;
    let (earliest, ends) = (kafka.offsets(&partitions, Point::Earliest), kafka.offsets(&partitions, Point::Stable));
    let (earliest, ends) = tokio::try_join!(earliest, ends)?;
    let marks = ledger.positions().await?.next;
    let unmarked: Offsets = earliest.clone().into_iter().filter(|(at, _)| !marks.contains_key(at)).collect();
    ledger.add_partitions(&unmarked).await?;

    let mut from = earliest;
    from.iter_mut().for_each(|(at, offset)| *offset = marks.get(at).map_or(*offset, |mark| *mark.max(offset)));
    let (mut scan, headers) = (kafka.scan(&from, &ends)?, ResultHeaders::new(&settings.pool));
    while let Some(records) = scan.next().await? {
        let published = Vec::from_iter(records.iter().filter_map(|record| headers.entry_of(record)));
        if let Some(seq) = ledger.lacking(&published).await?.iter().map(|head| head.seq).max() {
            return Err(ledger.stop_for_loss(seq, &format!("was published on {}", settings.topics.results)).await);
        }
    }
    Ok(())
}

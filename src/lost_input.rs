//! Input that the pool has not handled and Kafka no longer has.

use std::fmt;

use serde::Serialize;

use crate::{
    domain::Partition,
    error::Result,
    kafka::{Kafka, Point},
    ledger::Ledger,
};

/// A partition whose position is outside what Kafka holds.
#[derive(Debug, Serialize)]
pub struct LostInput {
    pub topic: String,
    pub partition: i32,
    /// The offsets from this one, and before `to_offset`, are gone.
    pub from_offset: i64,
    pub to_offset: i64,
    pub resumes_at: i64,
}

impl LostInput {
    pub fn partition(&self) -> Partition {
        Partition { topic: self.topic.as_str().into(), number: self.partition }
    }
}

impl fmt::Display for LostInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (partition, from, to) = (self.partition(), self.from_offset, self.to_offset);
        if self.resumes_at == to {
            write!(f, "retention has deleted unread events: offsets {from} to {} of {partition}", to - 1)
        } else {
            write!(f, "Kafka has lost events: {partition} was read up to offset {to}, and now ends at {from}")
        }
    }
}

pub async fn find(ledger: &Ledger, kafka: &Kafka, partitions: &[Partition]) -> Result<Vec<LostInput>> {
    // In this order, running workers cannot make a position seem out of range.
    let lows = kafka.offsets(partitions, Point::Earliest).await?;
    let positions = ledger.positions().await?;
    let ends = kafka.offsets(partitions, Point::End).await?;
    let lost = positions.next.iter().filter_map(|(partition, &next)| {
        let (low, end) = (*lows.get(partition)?, *ends.get(partition)?);
        let (from_offset, to_offset, resumes_at) = if next < low {
            (next, low, low)
        } else if next > end {
            // The log was cut short or made anew, so any record in it may be new. Reading one again does no harm.
            (end, next, positions.start.get(partition).copied().filter(|start| *start <= end).unwrap_or(low).max(low))
        } else {
            return None;
        };
        let (topic, partition) = (partition.topic.to_string(), partition.number);
        Some(LostInput { topic, partition, from_offset, to_offset, resumes_at })
    });
    Ok(lost.collect())
}

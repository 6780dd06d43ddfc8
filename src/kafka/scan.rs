//! Reads the committed records between two sets of offsets, and ends.

use std::{convert::identity, time::Duration};

use super::{Fetched, Kafka, Reader};
use crate::{
    domain::{Offsets, Partition},
    error::{Result, Server},
    wire::Record,
};

/// The records are known to exist, so silence means that the brokers are away.
const SILENCE: Duration = Duration::from_secs(20);

pub struct Scan {
    reader: Reader<Fetched>,
    /// Of the partitions that are not finished.
    ends: Offsets,
}

impl Kafka {
    /// Partitions that are not in both `from` and `to` are left out. `to` must not be past [`super::Point::Stable`].
    pub fn scan(&self, from: &Offsets, to: &Offsets) -> Result<Scan> {
        let mut ends = to.clone();
        ends.retain(|partition, end| from.get(partition).is_some_and(|start| start < end));
        let starts = ends.keys().map(|partition| (partition.clone(), from[partition])).collect();
        Ok(Scan { reader: self.read(&starts, identity)?, ends })
    }
}

impl Scan {
    /// The next records, each partition's in order; `None` at the end.
    pub async fn next(&mut self) -> Result<Option<Vec<Record>>> {
        while !self.ends.is_empty() {
            let silent = |_| Server::Kafka.outage(format_args!("no records came in {SILENCE:?}"));
            let Fetched { mut records, next } =
                tokio::time::timeout(SILENCE, self.reader.next()).await.map_err(silent)??;
            records.retain(|Record { source, .. }| {
                let partition = Partition { topic: source.topic.clone(), number: source.partition };
                self.ends.get(&partition).is_some_and(|end| source.offset < *end)
            });
            self.ends.retain(|partition, end| next.get(partition).is_none_or(|next| next < end));
            if !records.is_empty() {
                return Ok(Some(records));
            }
        }
        Ok(None)
    }
}

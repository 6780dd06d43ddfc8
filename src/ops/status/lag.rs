//! How many records wait in Kafka, and for how long the oldest has.

use std::{collections::BTreeMap, ops::Range, time::Duration};

use serde::Serialize;

use crate::{
    domain::{Offsets, Partition, Timestamp},
    error::Result,
    input::Log,
    ports::Point,
};

/// A leader says at least every 3 seconds that it has read a partition, so one unread for this long is behind.
const BEHIND: Duration = Duration::from_secs(5);
/// The first offsets that wait may be transaction markers, which give no record.
const OFFSETS_TO_DATE: i64 = 10;

#[derive(Clone, Debug)]
pub struct Lag {
    topics: Vec<String>,
    waiting: Vec<Waiting>,
}

#[derive(Clone, Debug)]
struct Waiting {
    partition: Partition,
    offsets: Range<i64>,
    /// `None` if no worker has met it.
    unread_for: Option<Duration>,
    /// Whether its next record is of an open transaction, so that workers have read all that they can.
    is_blocked: bool,
}

/// Three places in each input partition.
pub(super) struct Bounds {
    pub first: Offsets,
    pub stable: Offsets,
    pub ends: Offsets,
}

/// How far the workers have come.
pub(super) struct Handled {
    pub next: Offsets,
    pub unread_for: BTreeMap<Partition, Duration>,
}

/// By its timestamp, how old the first record that waits is, in each partition that is behind or blocked.
#[derive(Clone, Debug, Default)]
pub struct Ages(BTreeMap<Partition, Duration>);

#[derive(Clone, Debug, Serialize)]
pub struct TopicLag {
    pub topic: String,
    pub events: u64,
    pub oldest_seconds: Option<u64>,
}

impl Waiting {
    fn is_behind(&self) -> bool {
        self.unread_for.is_none_or(|unread_for| unread_for >= BEHIND)
    }

    fn goes_by_timestamp(&self) -> bool {
        self.is_behind() || self.is_blocked
    }

    fn events(&self) -> u64 {
        self.offsets.end.abs_diff(self.offsets.start)
    }
}

impl Lag {
    /// A partition that no worker has met yet waits whole.
    pub(super) fn new(topics: Vec<String>, Bounds { first, stable, ends }: Bounds, handled: &Handled) -> Self {
        let waiting = ends.into_iter().map(|(partition, end)| {
            let next = *handled.next.get(&partition).unwrap_or(&first[&partition]);
            let unread_for = handled.unread_for.get(&partition).copied();
            Waiting { offsets: next..end, unread_for, is_blocked: next >= stable[&partition], partition }
        });
        Self { topics, waiting: waiting.filter(|waiting| !waiting.offsets.is_empty()).collect() }
    }

    pub fn events(&self) -> u64 {
        self.waiting.iter().map(Waiting::events).sum()
    }

    pub(super) fn is_behind(&self) -> bool {
        self.waiting.iter().any(|waiting| waiting.unread_for.is_some() && waiting.is_behind())
    }

    /// Reads records only from partitions that are behind or blocked. So a pool that keeps up costs nothing, and a
    /// producer's slow clock raises no alarm in it.
    pub(super) async fn ages(&self, log: &Log) -> Result<Ages> {
        let (mut from, mut to) = (Offsets::new(), Offsets::new());
        for Waiting { partition, offsets, .. } in self.waiting.iter().filter(|waiting| waiting.goes_by_timestamp()) {
            from.insert(partition.clone(), offsets.start);
            to.insert(partition.clone(), offsets.end.min(offsets.start + OFFSETS_TO_DATE));
        }
        let mut ages = Ages::default();
        if from.is_empty() {
            return Ok(ages);
        }
        let (mut scan, now) = (log.scan_towards(Point::End, &from, &to)?, Timestamp::now());
        while let Some(records) = scan.next().await? {
            for record in records {
                if let Some(stamped) = record.source.timestamp.filter(|stamped| *stamped <= now) {
                    ages.0.entry(record.partition()).or_insert(now.since(stamped));
                }
            }
        }
        Ok(ages)
    }

    /// Where no timestamp tells, a record is taken to have waited for as long as its partition has gone unread.
    pub(super) fn by_topic(&self, ages: &Ages) -> Vec<TopicLag> {
        let age = |waiting: &Waiting| {
            ages.0.get(&waiting.partition).copied().filter(|_| waiting.goes_by_timestamp()).or(waiting.unread_for)
        };
        let of_topic = |topic: &String| {
            let waiting = || self.waiting.iter().filter(|waiting| waiting.partition.topic == *topic);
            let oldest_seconds = waiting().filter_map(age).max().map(|age| age.as_secs());
            TopicLag { topic: topic.clone(), events: waiting().map(Waiting::events).sum(), oldest_seconds }
        };
        self.topics.iter().map(of_topic).collect()
    }
}

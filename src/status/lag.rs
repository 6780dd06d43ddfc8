//! How many records wait in Kafka, and for how long the oldest has.

use std::{collections::BTreeMap, ops::Range, time::Duration};

use serde::Serialize;

use crate::{
    domain::{Offsets, Partition, Progress, Timestamp},
    error::Result,
    kafka::{Kafka, Point},
};

/// Workers say every second that they have read a partition, so one that has gone unread for this long is behind.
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
}

/// By its timestamp, how old the first record that waits is, in each partition that is behind.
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

    fn events(&self) -> u64 {
        self.offsets.end.abs_diff(self.offsets.start)
    }
}

impl Lag {
    /// A partition that no worker has met yet waits whole.
    pub(super) fn new(topics: Vec<String>, first: &Offsets, ends: Offsets, handled: &Progress) -> Self {
        let waiting = ends.into_iter().map(|(partition, end)| Waiting {
            offsets: *handled.next.get(&partition).or(first.get(&partition)).unwrap_or(&end)..end,
            unread_for: handled.read_at.get(&partition).map(|read_at| Timestamp::now().since(*read_at)),
            partition,
        });
        Self { topics, waiting: waiting.filter(|waiting| !waiting.offsets.is_empty()).collect() }
    }

    pub fn events(&self) -> u64 {
        self.waiting.iter().map(Waiting::events).sum()
    }

    pub(super) fn is_behind(&self) -> bool {
        self.waiting.iter().any(|waiting| waiting.unread_for.is_some() && waiting.is_behind())
    }

    /// Reads records only from partitions that are behind. So a healthy pool costs nothing, and a producer's slow clock
    /// raises no alarm in it.
    pub(super) async fn ages(&self, kafka: &Kafka) -> Result<Ages> {
        let behind = self.waiting.iter().filter(|waiting| waiting.is_behind());
        let from: Offsets = behind.map(|waiting| (waiting.partition.clone(), waiting.offsets.start)).collect();
        let mut ages = Ages::default();
        if from.is_empty() {
            return Ok(ages);
        }
        let mut to = kafka.offsets(&Vec::from_iter(from.keys().cloned()), Point::Stable).await?;
        to.iter_mut().for_each(|(partition, end)| *end = (from[partition] + OFFSETS_TO_DATE).min(*end));
        let (mut scan, now) = (kafka.scan(&from, &to)?, Timestamp::now());
        while let Some(records) = scan.next().await? {
            for source in records.into_iter().map(|record| record.source) {
                if let Some(stamped) = source.timestamp.filter(|stamped| *stamped <= now) {
                    let partition = Partition { topic: source.topic, number: source.partition };
                    ages.0.entry(partition).or_insert(now.since(stamped));
                }
            }
        }
        Ok(ages)
    }

    /// Where no timestamp tells, a record is taken to have waited for as long as its partition has gone unread.
    pub(super) fn by_topic(&self, ages: &Ages) -> Vec<TopicLag> {
        let age = |waiting: &Waiting| {
            ages.0.get(&waiting.partition).copied().filter(|_| waiting.is_behind()).or(waiting.unread_for)
        };
        let of_topic = |topic: &String| {
            let waiting = || self.waiting.iter().filter(|waiting| waiting.partition.topic == *topic);
            let oldest_seconds = waiting().filter_map(age).max().map(|age| age.as_secs());
            TopicLag { topic: topic.clone(), events: waiting().map(Waiting::events).sum(), oldest_seconds }
        };
        self.topics.iter().map(of_topic).collect()
    }
}

//! How far each partition has been handled.
//!
//! The store is the authority, not the consumer group. Kafka forgets an idle group's offsets, and a restored MySQL brings
//! back the checkpoints that match its ledger, so whatever it lost is read again.

use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;

use crate::{
    domain::{Head, Landmarks, Offsets, Partition, Timestamp, TopicIds},
    error::Result,
};

#[async_trait]
pub trait Checkpoints {
    async fn checkpoints(&self) -> Result<SavedOffsets>;

    /// The time that `init` was told to start from. `None` is the earliest.
    async fn start_time(&self) -> Result<Option<Timestamp>>;

    /// Notes where new partitions start. Known ones keep their start.
    async fn add_partitions(&self, starts: &Offsets) -> Result<()>;

    /// Moves checkpoints forward, provided that the ledger holds the entry that covers them.
    async fn advance(&self, offsets: &Offsets, new: &Landmarks, covered_by: Head) -> Result<()>;

    /// As [`Checkpoints::advance`], for the result topic. These also move back, since it may have been made anew.
    async fn note_verified(&self, ends: &Offsets, ids: &TopicIds, covered_by: Head) -> Result<()>;

    async fn logs(&self) -> Result<LogIdentities>;

    async fn note_logs(&self, ids: &TopicIds, landmarks: &Landmarks) -> Result<()>;

    /// A partition that no worker has met is absent.
    async fn unread_for(&self) -> Result<Ages>;

    /// Keeps the later time for each partition.
    async fn note_unread_for(&self, ages: &Ages) -> Result<()>;

    /// A partition with no time yet was read until `init`, or until a worker of format 1 last saw Kafka.
    async fn date_unread_partitions(&self) -> Result<()>;
}

/// How long each partition has gone unread. Only ages pass between a host's clock and the store's, so the two need
/// not agree.
pub type Ages = BTreeMap<Partition, Duration>;

/// For the input topics, and for the result topic, where all before `next` is known to be in the ledger.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SavedOffsets {
    /// Nothing before these is ever read.
    pub start: Offsets,
    pub next: Offsets,
}

/// Which log each checkpoint is in.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LogIdentities {
    pub topic_ids: TopicIds,
    pub landmarks: Landmarks,
}

impl LogIdentities {
    /// Whether the partition's topic has another id now.
    pub fn is_made_anew(&self, partition: &Partition, now: &TopicIds) -> bool {
        let then = self.topic_ids.get(partition).copied().flatten();
        let now = now.get(&Partition { number: 0, ..partition.clone() }).copied().flatten();
        then.zip(now).is_some_and(|(then, now)| then != now)
    }
}

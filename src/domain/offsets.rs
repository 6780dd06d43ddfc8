use std::{collections::BTreeMap, fmt, time::Duration};

use compact_str::CompactString;

use super::{Hash, Timestamp};

/// A partition of a topic, shown as `topic/0`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Partition {
    pub topic: CompactString,
    pub number: i32,
}

/// For each partition, the offset of the next record.
pub type Offsets = BTreeMap<Partition, i64>;

/// For each partition, the id of its topic, which is new if the topic is made anew. Kafka before 2.8 has none.
pub type TopicIds = BTreeMap<Partition, Option<Hash>>;

/// A record that was read. While its partition still has it, all before it is as it was, too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Landmark {
    pub offset: i64,
    pub digest: Hash,
}

pub type Landmarks = BTreeMap<Partition, Landmark>;

/// How far some partitions have been read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub next: Offsets,
    /// By this machine's clock, when each partition last had nothing from `next` on. No record has waited for longer.
    pub read_at: BTreeMap<Partition, Timestamp>,
    /// The last record before `next`, where one is known.
    pub landmarks: Landmarks,
}

impl Progress {
    pub fn unread_for(&self, now: Timestamp) -> BTreeMap<Partition, Duration> {
        self.read_at.iter().map(|(partition, at)| (partition.clone(), now.since(*at))).collect()
    }
}

/// Whether `offsets` are at or past every one of `ends`.
pub fn reached(offsets: &Offsets, ends: &Offsets) -> bool {
    ends.iter().all(|(partition, end)| offsets.get(partition).unwrap_or(&0) >= end)
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.topic, self.number)
    }
}

use std::{collections::BTreeMap, fmt};

use compact_str::CompactString;

use super::Timestamp;

/// A partition of a topic, shown as `topic/0`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Partition {
    pub topic: CompactString,
    pub number: i32,
}

/// For each partition, the offset of the next record.
pub type Offsets = BTreeMap<Partition, i64>;

/// How far some partitions have been read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    pub next: Offsets,
    /// By this machine's clock, when each partition last had nothing from `next` on. No record has waited for longer.
    pub read_at: BTreeMap<Partition, Timestamp>,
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

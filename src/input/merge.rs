//! Puts the records of many partitions in the order of their timestamps, in bounded memory. No I/O.
//!
//! It waits only for a partition that is known to have a record on its way, so an idle one delays nothing.

use std::{collections::VecDeque, ops::Range};

use crate::domain::{Offsets, Partition, Record, Timestamp};

/// Shared among the partitions that have a backlog.
const BUFFER_BYTES: usize = 12 << 20;
/// Beyond this many, a partition's latest sighting gives way to the next.
const MAX_SIGHTINGS: usize = 1024;
const FEW: i64 = 16;

pub struct Merge {
    /// Sorted by partition.
    lanes: Vec<Lane>,
    /// How many bytes each may buffer.
    share: usize,
}

/// One partition's part of a merge.
pub struct Lane {
    partition: Partition,
    /// Of two records with one timestamp, that of the lower rank is first.
    rank: usize,
    buffer: VecDeque<Record>,
    bytes: usize,
    /// The offset after all that has been fetched.
    fetched: i64,
    /// The offset after all that is known to be readable.
    end: i64,
    /// Nothing from this offset on is wanted.
    limit: i64,
    /// Ends that have yet to be reached, each with the moment when it was seen.
    sightings: VecDeque<(i64, Timestamp)>,
    /// Every record that the partition had at this moment has left the merge.
    read_at: Timestamp,
    is_fetching: bool,
}

/// A partition's claim to give the next record. The least wins.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    Awaited,
    /// A record is no later than the first sighting of it, so a clock that runs ahead cannot hold it back for good.
    Ready {
        time: Option<Timestamp>,
        stamped: Option<Timestamp>,
        rank: usize,
    },
    Idle,
}

/// The partitions to stop fetching, and those to fetch, from these offsets.
#[derive(Debug, Default, PartialEq)]
pub struct Flow {
    pub stop: Offsets,
    pub start: Offsets,
}

impl Lane {
    /// Follows the partition for ever.
    pub fn new(partition: Partition, rank: usize, from: i64, read_at: Timestamp) -> Self {
        let (buffer, sightings) = Default::default();
        let (bytes, limit, is_fetching) = (0, i64::MAX, false);
        Self { partition, rank, buffer, bytes, fetched: from, end: from, limit, sightings, read_at, is_fetching }
    }

    /// Stops before `end`, which must be readable.
    pub fn until(self, end: i64) -> Self {
        Self { end, limit: end, ..self }
    }

    fn next(&self) -> i64 {
        self.buffer.front().map_or(self.fetched, |record| record.source.offset)
    }

    fn claim(&self) -> Claim {
        let Some(head) = self.buffer.front() else {
            return if self.fetched < self.end { Claim::Awaited } else { Claim::Idle };
        };
        let stamped = head.source.timestamp;
        let time = self.sightings.front().map_or(stamped, |(_, seen)| stamped.min(Some(*seen)));
        Claim::Ready { time, stamped, rank: self.rank }
    }

    fn pass_sightings(&mut self) {
        let next = self.next();
        while let Some((_, seen)) = self.sightings.pop_front_if(|(end, _)| *end <= next) {
            self.read_at = seen;
        }
    }
}

impl Merge {
    pub fn new(lanes: impl IntoIterator<Item = Lane>) -> Self {
        let mut lanes = Vec::from_iter(lanes);
        lanes.sort_unstable_by(|a, b| a.partition.cmp(&b.partition));
        Self { share: BUFFER_BYTES / lanes.len().max(1), lanes }
    }

    pub fn partitions(&self) -> Vec<Partition> {
        self.lanes.iter().map(|lane| lane.partition.clone()).collect()
    }

    pub fn is_endless(&self) -> bool {
        self.lanes.iter().any(|lane| lane.limit == i64::MAX)
    }

    /// Whether it is only a glance at each partition.
    pub fn wants_few(&self) -> bool {
        self.lanes.iter().all(|lane| lane.limit.saturating_sub(lane.fetched) <= FEW)
    }

    /// Notes how far the partitions could be read at a moment.
    pub fn see_ends(&mut self, ends: &Offsets, at: Timestamp) {
        for lane in &mut self.lanes {
            lane.end = ends[&lane.partition];
            lane.sightings.truncate(MAX_SIGHTINGS - 1);
            lane.sightings.push_back((lane.end, at));
            lane.pass_sightings();
        }
        self.share = BUFFER_BYTES / self.lanes.iter().filter(|lane| lane.next() < lane.end).count().max(1);
    }

    /// Notes how far the partitions have been fetched, which may be past offsets that gave no record.
    pub fn see_fetched(&mut self, offsets: &Offsets) {
        for lane in &mut self.lanes {
            lane.fetched = offsets.get(&lane.partition).map_or(lane.fetched, |at| lane.fetched.max(*at));
            lane.pass_sightings();
        }
    }

    /// Returns whether the record's partition has room for more.
    pub fn push(&mut self, record: Record) -> bool {
        let source = &record.source;
        let place =
            |lane: &Lane| (&lane.partition.topic, lane.partition.number).cmp(&(&source.topic, source.partition));
        let Ok(index) = self.lanes.binary_search_by(place) else { return true };
        let (lane, offset) = (&mut self.lanes[index], source.offset);
        if (lane.fetched..lane.limit).contains(&offset) {
            lane.bytes += weight(&record);
            lane.buffer.push_back(record);
            lane.pass_sightings();
        }
        lane.fetched = lane.fetched.max(offset + 1);
        lane.bytes < self.share && lane.fetched < lane.limit
    }

    /// The earliest record, unless an earlier one may be on its way. With it comes a moment before it reached Kafka.
    pub fn pop(&mut self) -> Option<(Record, Timestamp)> {
        let lane = self.lanes.iter_mut().min_by_key(|lane| lane.claim())?;
        let (record, arrived_after) = (lane.buffer.pop_front()?, lane.read_at);
        lane.bytes -= weight(&record);
        lane.pass_sightings();
        Some((record, arrived_after))
    }

    /// A partition that it is waiting for, and the offsets that have yet to come from it.
    pub fn awaited(&self) -> Option<(&Partition, Range<i64>)> {
        let lane = self.lanes.iter().find(|lane| lane.claim() == Claim::Awaited)?;
        Some((&lane.partition, lane.fetched..lane.end))
    }

    /// Whether it has a record that is newer than the last ends, and so may have overtaken some that are unknown.
    pub fn is_past_ends(&self) -> bool {
        self.lanes.iter().any(|lane| lane.buffer.back().is_some_and(|last| last.source.offset >= lane.end))
    }

    /// What must change, for each partition to stay between half of its share and all of it.
    pub fn regulate(&mut self) -> Flow {
        let mut flow = Flow::default();
        for lane in &mut self.lanes {
            let room = if lane.is_fetching { self.share } else { self.share / 2 };
            let is_wanted = lane.bytes < room && lane.fetched < lane.limit;
            if is_wanted != std::mem::replace(&mut lane.is_fetching, is_wanted) {
                let changes = if is_wanted { &mut flow.start } else { &mut flow.stop };
                changes.insert(lane.partition.clone(), lane.fetched);
            }
        }
        flow
    }

    /// The last record of each partition that has any buffered.
    pub fn newest(&self) -> impl Iterator<Item = &Record> {
        self.lanes.iter().filter_map(|lane| lane.buffer.back())
    }

    /// For each partition, the offset after all that has left the merge.
    pub fn next(&self) -> Offsets {
        self.lanes.iter().map(|lane| (lane.partition.clone(), lane.next())).collect()
    }

    /// For each partition, a moment before any record that has yet to leave the merge reached Kafka.
    pub fn read_at(&self) -> impl Iterator<Item = (&Partition, Timestamp)> {
        self.lanes.iter().map(|lane| (&lane.partition, lane.read_at))
    }
}

fn weight(record: &Record) -> usize {
    // A buffer that grows by doubling is up to half empty.
    2 * size_of::<Record>() + record.bytes()
}

#[cfg(test)]
mod tests;

//! The part of the input that a replay reads.

use std::{ops::Range, str::FromStr};

use serde::Serialize;

use crate::{
    domain::{Offsets, Partition},
    error::{Error, Result},
    input::Log,
    ports::{Point, Store},
};

/// `7`, `7-9` or `7-`, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub first: i64,
    pub last: i64,
}

impl FromStr for Span {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = |text: &str| text.trim().parse().ok().filter(|number| *number >= 0);
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        match (number(first), if last.is_empty() { Some(i64::MAX) } else { number(last) }) {
            (Some(first), Some(last)) if first <= last => Ok(Self { first, last }),
            (Some(_), Some(_)) => Err("the range ends before it starts"),
            _ => Err("write a range like 100-250, 100- or 100"),
        }
    }
}

/// `order-paid/0@100-250`.
#[derive(Clone, Debug)]
pub struct OffsetRange {
    pub partition: Partition,
    span: Span,
}

impl FromStr for OffsetRange {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once('/').and_then(|(topic, rest)| Some((topic, rest.split_once('@')?)));
        let parts = parts.and_then(|(topic, (number, span))| Some((topic, number.parse().ok()?, span)));
        let (topic, number, span) = parts.ok_or("write it like order-paid/0@100-250")?;
        Ok(Self { partition: Partition { topic: topic.into(), number }, span: span.parse()? })
    }
}

/// What was asked for, cut down to what Kafka still has and the workers have handled.
#[derive(Default, Serialize)]
pub struct Window {
    #[serde(skip)]
    ranges: Vec<(Partition, Range<i64>)>,
    /// How many offsets of it the workers have yet to read.
    pub left_to_workers: i64,
    /// Partitions in which it may reach back beyond what retention has kept.
    pub cut_by_retention: Vec<String>,
}

impl Window {
    pub async fn by_time(log: &Log, store: &dyn Store, topics: &[&str], from: Point, to: Point) -> Result<Self> {
        let partitions = log.partitions(topics.iter().copied()).await?;
        let (earliest, end) = (log.offsets(&partitions, Point::Earliest).await?, log.offsets(&partitions, to).await?);
        let start = log.offsets(&partitions, from).await?;
        let wanted = partitions.into_iter().map(|partition| {
            // If the oldest record left is within the window, deleted ones may have been too.
            let first = Some(at(&start, &partition)).filter(|first| *first > at(&earliest, &partition));
            let range = first.unwrap_or(0)..at(&end, &partition);
            (partition, range)
        });
        Self::clamp(store, wanted.collect(), &earliest).await
    }

    pub async fn by_offsets(log: &Log, store: &dyn Store, ranges: &[OffsetRange]) -> Result<Self> {
        let mut partitions: Vec<Partition> = Vec::new();
        for OffsetRange { partition, .. } in ranges {
            if partitions.contains(partition) {
                return Err(Error::Setup(format!(
                    "--offsets names {partition} twice; give one range for each partition"
                )));
            }
            if !log.partitions([partition.topic.as_str()]).await?.contains(partition) {
                return Err(Error::Setup(format!("--offsets names {partition}, and there is no such partition")));
            }
            partitions.push(partition.clone());
        }
        let earliest = log.offsets(&partitions, Point::Earliest).await?;
        let end = log.offsets(&partitions, Point::End).await?;
        let wanted = ranges.iter().map(|OffsetRange { partition, span }| {
            (partition.clone(), span.first..span.last.saturating_add(1).min(at(&end, partition)))
        });
        Self::clamp(store, wanted.collect(), &earliest).await
    }

    async fn clamp(store: &dyn Store, wanted: Vec<(Partition, Range<i64>)>, earliest: &Offsets) -> Result<Self> {
        let checkpoints = store.checkpoints().await?;
        let mut window = Self::default();
        for (partition, range) in wanted {
            let (start, next) =
                (range.start.max(at(&checkpoints.start, &partition)), at(&checkpoints.next, &partition));
            let kept = start.max(at(earliest, &partition));
            window.left_to_workers += (range.end - kept.max(next)).max(0);
            if start < kept.min(range.end) {
                window.cut_by_retention.push(partition.to_string());
            }
            window.ranges.push((partition, kept..range.end.min(next)));
        }
        window.ranges.retain(|(_, range)| !range.is_empty());
        Ok(window)
    }

    /// At most this many records: transaction markers and aborted records have offsets too.
    pub fn size(&self) -> u64 {
        self.ranges.iter().map(|(_, range)| range.end.abs_diff(range.start)).sum()
    }

    /// Where to start, and where to stop.
    pub fn bounds(&self) -> (Offsets, Offsets) {
        let ranges = self.ranges.iter();
        ranges.map(|(partition, range)| ((partition.clone(), range.start), (partition.clone(), range.end))).unzip()
    }
}

fn at(offsets: &Offsets, partition: &Partition) -> i64 {
    offsets.get(partition).copied().unwrap_or(0)
}

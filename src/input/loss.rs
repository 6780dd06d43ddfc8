//! Input that the pool has not handled, and that Kafka no longer has or would pass over.
//!
//! An offset alone does not name a record: a log can be replaced, and grow past the old position. So each position is
//! kept with its topic's id, and with a [`Landmark`](crate::domain::Landmark).

use std::fmt;

use serde::Serialize;

use crate::{
    domain::{Landmarks, Offsets, Partition, TopicIds},
    error::Result,
    kafka::{Kafka, Point},
    mysql::Ledger,
    settings::Topics,
};

/// A partition whose position is not in the log that Kafka holds.
#[derive(Debug, Serialize)]
pub struct LostInput {
    pub topic: String,
    pub partition: i32,
    #[serde(skip)]
    pub cause: Cause,
    /// The offsets from this one, and before `to_offset`, are gone or may hold other records.
    pub from_offset: i64,
    pub to_offset: i64,
    pub resumes_at: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Cause {
    Retention,
    Shortened,
    Rewritten,
    Recreated,
}

/// The input topics as they are now, beside the pool's positions.
pub struct Survey {
    pub lost: Vec<LostInput>,
    topic_ids: TopicIds,
    new_landmarks: Landmarks,
}

impl LostInput {
    pub fn partition(&self) -> Partition {
        Partition { topic: self.topic.as_str().into(), number: self.partition }
    }
}

impl fmt::Display for LostInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (partition, from, to) = (self.partition(), self.from_offset, self.to_offset);
        let since = match self.cause {
            Cause::Retention => {
                return write!(f, "retention has deleted unread events: offsets {from} to {} of {partition}", to - 1);
            }
            Cause::Shortened => format!("now ends at {from}"),
            Cause::Rewritten => "no longer has the last record read, so it was cut short or compacted".into(),
            Cause::Recreated => "its topic has been made anew".into(),
        };
        write!(f, "Kafka has lost events: {partition} was read up to offset {to}, and {since}")
    }
}

/// Stops the pool if input is lost, and otherwise notes which logs the positions are in.
pub async fn check(ledger: &Ledger, kafka: &Kafka, topics: &Topics) -> Result<TopicIds> {
    let Survey { lost, topic_ids, new_landmarks } = survey(ledger, kafka, topics).await?;
    match lost.first() {
        Some(lost) => Err(ledger.stop(lost.to_string(), 0).await),
        None => ledger.note_logs(&topic_ids, &new_landmarks).await.map(|()| topic_ids),
    }
}

/// Changes nothing.
pub async fn survey(ledger: &Ledger, kafka: &Kafka, topics: &Topics) -> Result<Survey> {
    let topic_ids = kafka.topic_ids(topics.inputs()).await?;
    let partitions = Vec::from_iter(topic_ids.keys().cloned());
    // In this order, running workers cannot make a position seem out of range.
    let lows = kafka.offsets(&partitions, Point::Earliest).await?;
    let (mut logs, mut positions) = (ledger.logs().await?, ledger.positions().await?);
    let ends = kafka.offsets(&partitions, Point::End).await?;
    positions.next.retain(|partition, _| topics.inputs().any(|input| input == partition.topic));
    // Format 1's `recover` moves a position back, and leaves its landmark.
    logs.landmarks.retain(|partition, landmark| positions.next.get(partition) > Some(&landmark.offset));

    // A position that has no landmark yet gets the record before it.
    let last_read = positions.next.iter().filter_map(|(partition, next)| {
        let offset = logs.landmarks.get(partition).map_or(next - 1, |landmark| landmark.offset);
        (*lows.get(partition)?..ends[partition]).contains(&offset).then(|| (partition.clone(), offset))
    });
    let last_read = Offsets::from_iter(last_read);
    let mut landmarks = kafka.landmarks_at(&last_read).await?;
    let is_rewritten = |partition| {
        let known = logs.landmarks.get(partition).filter(|_| last_read.contains_key(partition));
        known.is_some_and(|known| landmarks.get(partition) != Some(known))
    };

    let (start, mut lost) = (ledger.start_time().await?.map_or(Point::Earliest, Point::Time), Vec::new());
    for (partition, &next) in &positions.next {
        let [low, end] = [&lows, &ends].map(|offsets| offsets.get(partition).copied().unwrap_or(0));
        let (cause, from_offset, to_offset) = if next > 0 && logs.is_made_anew(partition, &topic_ids) {
            (Cause::Recreated, 0, next)
        } else if !topic_ids.contains_key(partition) {
            // It was added since the partitions were listed.
            continue;
        } else if next < low {
            (Cause::Retention, next, low)
        } else if next > end {
            (Cause::Shortened, end, next)
        } else if is_rewritten(partition) {
            (Cause::Rewritten, low, next)
        } else {
            continue;
        };
        // In a log that has changed, any record since the pool's start may be new. Reading one again does no harm.
        let resumes_at = if cause == Cause::Retention || low == end {
            low
        } else {
            let by_time = kafka.offsets(std::slice::from_ref(partition), start).await?[partition];
            by_time.min(positions.start[partition]).max(low)
        };
        let (topic, partition) = (partition.topic.to_string(), partition.number);
        lost.push(LostInput { topic, partition, cause, from_offset, to_offset, resumes_at });
    }
    landmarks.retain(|partition, _| !logs.landmarks.contains_key(partition));
    Ok(Survey { lost, topic_ids, new_landmarks: landmarks })
}

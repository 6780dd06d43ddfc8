//! Input that the pool has not handled, and that Kafka no longer has or would pass over.
//!
//! An offset alone does not name a record: a log can be replaced, and grow past the old checkpoint. So each checkpoint is
//! kept with its topic's id, and with a [`Landmark`](crate::domain::Landmark).

use std::fmt;

use serde::Serialize;

use super::Log;
use crate::{
    domain::{Landmarks, Offsets, Partition, TopicIds},
    error::Result,
    ports::{Point, Store},
    settings::Topics,
};

/// A partition whose checkpoint is not in the log that Kafka holds.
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

/// The input topics as they are now, beside the pool's checkpoints.
pub struct Survey {
    pub lost: Vec<LostInput>,
    pub topic_ids: TopicIds,
    /// Of the input partitions that have checkpoints.
    pub next: Offsets,
    pub landmarks: Landmarks,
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

/// Stops the pool if input is lost, and otherwise notes which logs the checkpoints are in.
pub async fn check(store: &dyn Store, log: &Log, topics: &Topics) -> Result<Survey> {
    let survey = survey(store, log, topics).await?;
    match survey.lost.first() {
        Some(lost) => Err(store.stop(lost.to_string(), 0).await),
        None => store.note_logs(&survey.topic_ids, &survey.new_landmarks).await.map(|()| survey),
    }
}

/// Changes nothing.
pub async fn survey(store: &dyn Store, log: &Log, topics: &Topics) -> Result<Survey> {
    let topic_ids = log.topic_ids(topics.inputs()).await?;
    let partitions = Vec::from_iter(topic_ids.keys().cloned());
    // In this order, running workers cannot make a checkpoint seem out of range.
    let lows = log.offsets(&partitions, Point::Earliest).await?;
    let (mut logs, mut saved) = (store.logs().await?, store.checkpoints().await?);
    let ends = log.offsets(&partitions, Point::End).await?;
    saved.next.retain(|partition, _| topics.inputs().any(|input| input == partition.topic));
    // A leader that was frozen through a `recover` may leave a landmark beyond the checkpoint.
    logs.landmarks.retain(|partition, landmark| saved.next.get(partition) > Some(&landmark.offset));

    // A checkpoint that has no landmark yet gets the record before it.
    let last_read = saved.next.iter().filter_map(|(partition, next)| {
        let offset = logs.landmarks.get(partition).map_or(next - 1, |landmark| landmark.offset);
        (*lows.get(partition)?..ends[partition]).contains(&offset).then(|| (partition.clone(), offset))
    });
    let last_read = Offsets::from_iter(last_read);
    let mut landmarks = log.landmarks_at(&last_read).await?;
    let is_rewritten = |partition| {
        let known = logs.landmarks.get(partition).filter(|_| last_read.contains_key(partition));
        known.is_some_and(|known| landmarks.get(partition) != Some(known))
    };

    let (start, mut lost) = (store.start_time().await?.map_or(Point::Earliest, Point::Time), Vec::new());
    for (partition, &next) in &saved.next {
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
            let by_time = log.offsets(std::slice::from_ref(partition), start).await?[partition];
            by_time.min(saved.start[partition]).max(low)
        };
        let (topic, partition) = (partition.topic.to_string(), partition.number);
        lost.push(LostInput { topic, partition, cause, from_offset, to_offset, resumes_at });
    }
    landmarks.retain(|partition, _| !logs.landmarks.contains_key(partition));
    logs.landmarks.extend(landmarks.clone());
    Ok(Survey { lost, topic_ids, next: saved.next, landmarks: logs.landmarks, new_landmarks: landmarks })
}

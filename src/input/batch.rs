//! Records that were read together, and are decided together.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use super::{
    Decoder, Reading,
    reader::{Fetched, percent_full},
};
use crate::{
    domain::{DeadLetter, Event, Invalid, Outcome, Progress, Record, Timestamp},
    error::Result,
};

/// A pool that is less far behind than this is live.
pub const BACKLOG_AGE: Duration = Duration::from_secs(1);

pub struct Batch {
    pub records: Arc<Records>,
    pub events: Vec<Event>,
    /// For each event, the index of its record.
    origins: Vec<usize>,
    invalid: Vec<(usize, Invalid)>,
    pub skipped: usize,
}

/// What a batch is made of. It is all that need be kept to make it again, and takes half the memory.
pub struct Records {
    /// Each with a moment before it reached Kafka.
    list: Vec<(Record, Timestamp)>,
    /// Every record from before this moment was in an earlier batch.
    behind_since: Timestamp,
    /// Where the partitions stand once these are handled. `None` if what was fetched goes on in the next batch.
    pub progress: Option<Arc<Progress>>,
    pub percent_full: u32,
}

impl Records {
    pub fn are_backlog(&self, now: Timestamp) -> bool {
        now.since(self.behind_since) >= BACKLOG_AGE
    }

    pub async fn decode(self: Arc<Self>, decoder: &Decoder) -> Result<Batch> {
        let (records, mut decoded) = (Vec::from_iter(self.list.iter().map(|(record, _)| record)), Vec::new());
        decoder.decode_each(&records, |_, readings| decoded.push(readings)).await?;
        Ok(Batch::new(self, decoded))
    }
}

impl Batch {
    /// Takes the records that have been `decoded`, and gives back any others.
    pub fn cut(mut fetched: Fetched, decoded: Vec<Vec<Reading>>) -> (Self, Option<Fetched>) {
        let percent_full = fetched.percent_full.max(percent_full(decoded.iter().map(Vec::len).sum(), 0));
        let (list, behind_since) = (fetched.records.drain(..decoded.len()).collect(), fetched.behind_since);
        let (progress, rest) =
            if fetched.records.is_empty() { (Some(Arc::new(fetched.progress)), None) } else { (None, Some(fetched)) };
        (Self::new(Arc::new(Records { list, behind_since, progress, percent_full }), decoded), rest)
    }

    fn new(records: Arc<Records>, decoded: Vec<Vec<Reading>>) -> Self {
        let mut batch = Self {
            records,
            events: Vec::with_capacity(decoded.len()),
            origins: Vec::with_capacity(decoded.len()),
            invalid: Vec::new(),
            skipped: decoded.iter().filter(|readings| readings.is_empty()).count(),
        };
        for (index, readings) in decoded.into_iter().enumerate() {
            for reading in readings {
                match reading.action {
                    Ok(action) => {
                        batch.events.push(Event { action, source: Some(batch.records.list[index].0.source.clone()) });
                        batch.origins.push(index);
                    }
                    Err(cause) => batch.invalid.push((index, cause)),
                }
            }
        }
        batch
    }

    /// Each event, with a moment before it reached Kafka, by this machine's clock.
    pub fn arrivals(&self) -> impl Iterator<Item = (&Event, Timestamp)> {
        self.events.iter().zip(self.origins.iter().map(|index| self.records.list[*index].1))
    }

    /// One for each record that has an invalid event or a conflict.
    pub fn dead_letters(&self, outcomes: &[Outcome]) -> Vec<DeadLetter> {
        let conflicts = outcomes.iter().enumerate().filter_map(|(index, outcome)| {
            let Outcome::Conflict(conflict) = outcome else { return None };
            Some((self.origins[index], Invalid::conflict(*conflict, self.events[index].order_id().cloned())))
        });
        let mut causes = BTreeMap::<usize, Vec<Invalid>>::new();
        for (index, cause) in self.invalid.iter().cloned().chain(conflicts) {
            causes.entry(index).or_default().push(cause);
        }
        let letter = |(index, causes): (usize, Vec<Invalid>)| {
            let chief = Invalid::chief(&causes)?;
            let is_shared = causes.iter().any(|cause| cause.order_id != chief.order_id);
            Some(DeadLetter { is_shared, ..DeadLetter::new(self.records.list[index].0.clone(), chief.clone()) })
        };
        causes.into_iter().filter_map(letter).collect()
    }
}

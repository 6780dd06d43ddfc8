//! Records that were read together, and are decided together.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Reading,
    reader::{Fetched, percent_full},
};
use crate::domain::{DeadLetter, Event, Invalid, Outcome, Progress, Record, Timestamp};

pub struct Batch {
    pub events: Vec<Event>,
    /// For each event, the index of its record.
    origins: Vec<usize>,
    /// Kept in case they turn out to be dead letters, each with a moment before it reached Kafka.
    records: Vec<(Record, Timestamp)>,
    invalid: Vec<(usize, Invalid)>,
    pub skipped: usize,
    /// Every record from before this moment was in an earlier batch.
    pub behind_since: Timestamp,
    /// Where the partitions stand once this batch is handled. `None` if what was fetched goes on in the next.
    pub progress: Option<Arc<Progress>>,
    pub percent_full: u32,
}

impl Batch {
    /// Takes the records that have been `decoded`, and gives back any others.
    pub fn cut(mut fetched: Fetched, decoded: Vec<Vec<Reading>>) -> (Self, Option<Fetched>) {
        let mut batch = Self {
            events: Vec::with_capacity(decoded.len()),
            origins: Vec::with_capacity(decoded.len()),
            records: fetched.records.drain(..decoded.len()).collect(),
            invalid: Vec::new(),
            skipped: decoded.iter().filter(|readings| readings.is_empty()).count(),
            behind_since: fetched.behind_since,
            progress: None,
            percent_full: fetched.percent_full,
        };
        for (index, readings) in decoded.into_iter().enumerate() {
            for reading in readings {
                match reading.action {
                    Ok(action) => {
                        batch.events.push(Event { action, source: Some(batch.records[index].0.source.clone()) });
                        batch.origins.push(index);
                    }
                    Err(cause) => batch.invalid.push((index, cause)),
                }
            }
        }
        batch.percent_full = batch.percent_full.max(percent_full(batch.events.len() + batch.invalid.len(), 0));
        if !fetched.records.is_empty() {
            return (batch, Some(fetched));
        }
        (Self { progress: Some(Arc::new(fetched.progress)), ..batch }, None)
    }

    pub fn has_records(&self) -> bool {
        !self.records.is_empty()
    }

    /// Each event, with a moment before it reached Kafka, by this machine's clock.
    pub fn arrivals(&self) -> impl Iterator<Item = (&Event, Timestamp)> {
        self.events.iter().zip(self.origins.iter().map(|index| self.records[*index].1))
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
            Some(DeadLetter { is_shared, ..DeadLetter::new(self.records[index].0.clone(), chief.clone()) })
        };
        causes.into_iter().filter_map(letter).collect()
    }
}

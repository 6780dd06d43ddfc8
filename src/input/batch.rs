//! Records that were read together, and are decided together.

use super::{Decoder, reader::Fetched};
use crate::domain::{DeadLetter, Event, Invalid, Outcome, Progress, Record, Timestamp};

pub struct Batch {
    pub events: Vec<Event>,
    /// One for each event, kept in case it turns out to be a conflict, with a moment before it reached Kafka.
    records: Vec<(Record, Timestamp)>,
    pub invalid: Vec<DeadLetter>,
    pub skipped: usize,
    /// Every record from before this moment was in an earlier batch.
    pub behind_since: Timestamp,
    /// Where the partitions stand once this batch is handled.
    pub progress: Progress,
    pub percent_full: u32,
}

impl Batch {
    pub fn decode(decoder: &Decoder, Fetched { mut records, behind_since, progress, percent_full }: Fetched) -> Self {
        let (mut events, mut invalid, mut skipped) = (Vec::with_capacity(records.len()), Vec::new(), 0);
        records.retain(|(record, _)| {
            let before = events.len();
            match decoder.decode(record) {
                Ok(Some(action)) => events.push(Event { action, source: Some(record.source.clone()) }),
                Ok(None) => skipped += 1,
                Err(cause) => invalid.push(DeadLetter::new(record.clone(), cause)),
            }
            events.len() > before
        });
        Self { events, records, invalid, skipped, behind_since, progress, percent_full }
    }

    /// Each event, with a moment before it reached Kafka, by this machine's clock.
    pub fn arrivals(&self) -> impl Iterator<Item = (&Event, Timestamp)> {
        self.events.iter().zip(self.records.iter().map(|(_, arrived_after)| *arrived_after))
    }

    pub fn dead_letters(&self, outcomes: &[Outcome]) -> Vec<DeadLetter> {
        let conflicts = outcomes.iter().enumerate().filter_map(|(index, outcome)| {
            let Outcome::Conflict(conflict) = outcome else { return None };
            let cause = Invalid::conflict(*conflict, self.events[index].order_id().cloned());
            Some(DeadLetter::new(self.records[index].0.clone(), cause))
        });
        self.invalid.iter().cloned().chain(conflicts).collect()
    }
}

//! Records that were read together, on their way to being acknowledged.

use crate::{
    domain::{Event, Offsets, Outcome},
    kafka::Fetched,
    metrics::Metrics,
    wire::{DeadLetter, Decoder, Invalid, Record},
};

pub struct Batch {
    pub events: Vec<Event>,
    /// One for each event, kept in case it turns out to be a conflict.
    records: Vec<Record>,
    invalid: Vec<DeadLetter>,
    skipped: usize,
    /// Where the partitions stand once this batch is handled.
    pub next: Offsets,
}

impl Batch {
    pub fn decode(decoder: &Decoder, Fetched { mut records, next }: Fetched) -> Self {
        let (mut events, mut invalid, mut skipped) = (Vec::with_capacity(records.len()), Vec::new(), 0);
        records.retain(|record| {
            let before = events.len();
            match decoder.decode(record) {
                Ok(Some(action)) => events.push(Event { action, source: Some(record.source.clone()) }),
                Ok(None) => skipped += 1,
                Err(cause) => invalid.push(DeadLetter::new(record.clone(), cause)),
            }
            events.len() > before
        });
        Self { events, records, invalid, skipped, next }
    }

    pub fn dead_letters(&self, outcomes: &[Outcome]) -> Vec<DeadLetter> {
        let conflicts = outcomes.iter().enumerate().filter_map(|(index, outcome)| {
            let Outcome::Conflict(conflict) = outcome else { return None };
            let cause = Invalid::conflict(*conflict, self.events[index].order_id().cloned());
            Some(DeadLetter::new(self.records[index].clone(), cause))
        });
        self.invalid.iter().cloned().chain(conflicts).collect()
    }

    pub fn count(&self, outcomes: &[Outcome], metrics: &Metrics) {
        let count = |wanted| outcomes.iter().filter(|outcome| **outcome == wanted).count();
        let (entries, repeats) = (count(Outcome::Entry(())), count(Outcome::Repeat));
        metrics.events.add("entry", entries);
        metrics.events.add("repeat", repeats);
        metrics.events.add("skipped", self.skipped);
        metrics.events.add("dead_letter", self.invalid.len() + outcomes.len() - entries - repeats);
        if !outcomes.is_empty() {
            metrics.batch_events.observe(outcomes.len() as f64);
        }
    }
}

//! What one process counts. Every label has a fixed set of values.

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Metric, Registry},
};

/// Counters told apart by one label.
pub struct Counters {
    label: &'static str,
    family: Family<[(&'static str, &'static str); 1], Counter>,
}

pub struct Metrics {
    registry: Registry,
    pub events: Counters,
    pub entries: Counters,
    pub dead_letters: Counters,
    pub results_published: Counter,
    pub event_to_result: Histogram,
    pub batch_events: Histogram,
    pub redis_call: Histogram,
}

impl Counters {
    pub fn add(&self, value: &'static str, count: usize) {
        self.family.get_or_create(&[(self.label, value)]).inc_by(count as u64);
    }
}

impl Default for Metrics {
    fn default() -> Self {
        fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("stockd");
        let mut counters =
            |name, label, help| Counters { label, family: add(&mut registry, name, help, Family::default()) };
        let events = counters("events", "outcome", "Records that this worker handled");
        let entries = counters("entries", "type", "Ledger entries that this worker committed");
        let dead_letters = counters("dead_letters", "code", "Dead letters that this worker sent");
        let mut histogram = |name, help, first, buckets| {
            add(&mut registry, name, help, Histogram::new(exponential_buckets(first, 2.0, buckets)))
        };
        let event_to_result =
            histogram("event_to_result_seconds", "From an event's Kafka timestamp to its result's delivery", 0.002, 18);
        let batch_events = histogram("batch_events", "Events decided together", 1.0, 10);
        let redis_call =
            histogram("redis_call_seconds", "A call of the deciding script, with its round trip", 0.00025, 14);
        let results_published =
            add(&mut registry, "results_published", "Results that this worker sent", Counter::default());
        Self { registry, events, entries, dead_letters, results_published, event_to_result, batch_events, redis_call }
    }
}

impl Metrics {
    pub fn encode(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).expect("a string takes any write");
        text
    }
}

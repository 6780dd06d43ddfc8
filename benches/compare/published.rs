//! Results, read only after the clock has stopped. The broker's own timestamps say when each arrived.

use std::collections::HashMap;

use compact_str::CompactString;
use rdkafka::Message;
use serde::Deserialize;
use uuid::Uuid;

use crate::support::pool::{Level, Pool};
use crate::workload::PARTITIONS;

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Reserved,
    Rejected,
    Confirmed,
    #[serde(other)]
    Other,
}

/// Of an order, or of a stock change.
#[derive(Deserialize)]
struct Body {
    seq: u64,
    order_id: Option<CompactString>,
    status: Option<Status>,
    #[serde(default)]
    items: Vec<Line>,
    sku: Option<CompactString>,
    #[serde(default)]
    on_hand_delta: i64,
    source: Option<Source>,
}

#[derive(Deserialize, Eq, Hash, PartialEq)]
pub struct Source {
    pub topic: CompactString,
    partition: i32,
    offset: i64,
}

#[derive(Deserialize)]
struct Line {
    sku: CompactString,
    reserved_delta: i64,
    sold_delta: i64,
}

pub struct Published {
    pub order: Option<Uuid>,
    pub status: Option<Status>,
    pub source: Option<Source>,
    /// Milliseconds since the Unix epoch.
    pub at: i64,
}

/// Follows a pool's result topic.
pub struct Reader {
    offsets: Vec<i64>,
    /// How far all that was read has moved each SKU.
    pub totals: HashMap<CompactString, Level>,
}

pub fn create_topic(pool: &Pool) {
    pool.kafka.create_topic(&pool.topics.results, PARTITIONS, &[("message.timestamp.type", "LogAppendTime")]);
}

impl Reader {
    pub fn new() -> Self {
        Self { offsets: Vec::new(), totals: HashMap::new() }
    }

    /// How many records are waiting. This reads none of them, so it is cheap enough to call while timing.
    pub fn unread(&self, pool: &Pool) -> u64 {
        (pool.kafka.end_offsets(&pool.topics.results).iter().sum::<i64>() - self.offsets.iter().sum::<i64>()) as u64
    }

    pub fn skip(&mut self, pool: &Pool) {
        self.offsets = pool.kafka.end_offsets(&pool.topics.results);
    }

    /// Adds the waiting results to `by_seq`, leaving out any that were sent again or are not after `after_seq`.
    pub fn read(&mut self, pool: &Pool, after_seq: u64, by_seq: &mut HashMap<u64, Published>) {
        let ends = pool.kafka.end_offsets(&pool.topics.results);
        pool.kafka.scan(&pool.topics.results, &self.offsets, &ends, |message| {
            let body: Body = serde_json::from_slice(message.payload().unwrap()).expect("an expected result");
            if body.seq <= after_seq || by_seq.contains_key(&body.seq) {
                return;
            }
            for line in body.items {
                let level = self.totals.entry(line.sku).or_default();
                level.reserved += line.reserved_delta;
                level.sold += line.sold_delta;
                level.on_hand -= line.sold_delta;
            }
            body.sku.into_iter().for_each(|sku| self.totals.entry(sku).or_default().on_hand += body.on_hand_delta);
            let (order, at) = (body.order_id.map(|id| id.parse().unwrap()), message.timestamp().to_millis().unwrap());
            by_seq.insert(body.seq, Published { order, status: body.status, source: body.source, at });
        });
        self.offsets = ends;
    }
}

/// What one run achieved. Rates are per second.
#[derive(Clone, Copy)]
pub struct Rates {
    pub events: f64,
    /// Until the last unit was held.
    pub holds: f64,
    /// After that; zero if nothing was rejected by then.
    pub rejections: f64,
    pub orders_held: u64,
}

impl Rates {
    pub fn of(results: &[Published], started: i64) -> Self {
        let with = |status| results.iter().filter(move |result| result.status == Some(status));
        let rate = |count: usize, from: i64, to: i64| count as f64 * 1_000.0 / (to - from).max(1) as f64;
        let ended = results.iter().map(|result| result.at).max().expect("some results");
        let sold_out = with(Status::Reserved).map(|result| result.at).max().expect("some holds");
        let held = with(Status::Reserved).count();
        Self {
            events: rate(results.len(), started, ended),
            holds: rate(held, started, sold_out),
            rejections: rate(with(Status::Rejected).filter(|result| result.at > sold_out).count(), sold_out, ended),
            orders_held: held as u64,
        }
    }
}

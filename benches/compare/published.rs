//! Results, read only after the clock has stopped. The broker's own timestamps say when each arrived.

use std::collections::HashMap;

use compact_str::CompactString;
use rdkafka::Message;
use serde::Deserialize;

use crate::support::pool::Pool;
use crate::workload::{Event, PARTITIONS};

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Reserved,
    Rejected,
    Confirmed,
}

#[derive(Deserialize)]
struct Body {
    seq: u64,
    order_id: CompactString,
    status: Status,
    items: Vec<Line>,
}

#[derive(Deserialize)]
struct Line {
    sku: CompactString,
    reserved_delta: i64,
    sold_delta: i64,
}

pub struct Published {
    pub event: Event,
    pub status: Status,
    /// Milliseconds since the Unix epoch.
    pub at: i64,
}

/// Follows a pool's result topic.
pub struct Reader {
    offsets: Vec<i64>,
    /// Units reserved and sold, by SKU, over everything read.
    pub totals: HashMap<CompactString, (i64, i64)>,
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
                let (reserved, sold) = self.totals.entry(line.sku).or_default();
                *reserved += line.reserved_delta;
                *sold += line.sold_delta;
            }
            let event = Event { order: body.order_id.parse().unwrap(), is_payment: body.status == Status::Confirmed };
            let at = message.timestamp().to_millis().unwrap();
            by_seq.insert(body.seq, Published { event, status: body.status, at });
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
        let with = |status| results.iter().filter(move |result| result.status == status);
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

//! The traffic that every design is given.

use std::collections::HashMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fastrand::Rng;
use rdkafka::ClientConfig;
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
use uuid::Uuid;

use crate::input::Input;
use crate::support::pool::Topics;
use crate::support::{PATIENCE, now};

pub const PARTITIONS: i32 = 6;
pub const CATALOGUE_SKUS: u32 = 10_000;
const PLENTY: u64 = 1_000_000_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Workload {
    /// One-unit orders for one SKU that has enough.
    Hot,
    /// The same, with only so many units.
    Sellout { units: u64 },
    /// Two-line orders over 10,000 SKUs. Each is paid after a random number of others, `lag` on average.
    Catalogue { lag: u64 },
    /// The same orders, with all that else happens to them and to the shelf.
    Day { lag: u64 },
}

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub enum Step {
    Created,
    Amended,
    Accepted,
    Paid,
    Cancelled,
    Shipped,
    Returned,
    /// Of more of the order's first SKU.
    Delivery,
}

#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub struct Event {
    pub order: Uuid,
    pub step: Step,
}

/// Random, and the same in every run.
pub fn order_id(number: u64) -> Uuid {
    uuid::Builder::from_random_bytes(Rng::with_seed(number).u128(..).to_be_bytes()).into_uuid()
}

/// Each order has its own.
pub fn customer(order: Uuid) -> String {
    format!("cus_{:x}", order.as_u64_pair().0)
}

pub fn payment(order: Uuid) -> String {
    format!("pay_{:x}", order.as_u64_pair().1)
}

pub fn sku(number: u32) -> String {
    format!("SKU-{number:05}")
}

/// Two different SKUs, in sorted order.
pub fn basket(order: Uuid) -> [String; 2] {
    let mut random = Rng::with_seed(order.as_u64_pair().1);
    let first = random.u32(..CATALOGUE_SKUS);
    let second = (first + random.u32(1..CATALOGUE_SKUS)) % CATALOGUE_SKUS;
    [sku(first.min(second)), sku(first.max(second))]
}

impl Workload {
    pub fn name(self) -> &'static str {
        match self {
            Self::Hot => "one hot SKU",
            Self::Sellout { .. } => "a sold-out SKU",
            Self::Catalogue { .. } => "10,000 SKUs",
            Self::Day { .. } => "a shop's day",
        }
    }

    /// The opening stock.
    pub fn stock(self) -> impl Iterator<Item = (String, u64)> {
        let (skus, units) = match self {
            Self::Hot => (1, PLENTY),
            Self::Sellout { units } => (1, units),
            Self::Catalogue { .. } | Self::Day { .. } => (CATALOGUE_SKUS, PLENTY),
        };
        (0..skus).map(move |number| (sku(number), units))
    }

    /// So many events, for orders numbered from `first`.
    pub fn events(self, first: u64, count: u64) -> Vec<Event> {
        let lag = if let Self::Catalogue { lag } | Self::Day { lag } = self { lag } else { 0 };
        let (mut random, mut timed) = (Rng::with_seed(first), Vec::new());
        for number in (first..).take(count as usize) {
            let mut time = number;
            for &step in self.life(&mut random).iter().take(count as usize - timed.len()) {
                timed.push((time, Event { order: order_id(number), step }));
                time += random.u64(lag / 10..=2 * lag - lag / 10);
            }
        }
        timed.sort_by_key(|(time, _)| *time);
        timed.into_iter().map(|(_, event)| event).collect()
    }

    fn life(self, random: &mut Rng) -> &'static [Step] {
        use Step::*;
        match (self, random.u8(..100)) {
            (Self::Hot | Self::Sellout { .. }, _) => &[Created],
            (Self::Catalogue { .. }, _) => &[Created, Paid],
            (_, ..55) => &[Created, Paid, Shipped],
            (_, 55..65) => &[Created, Amended, Paid, Shipped],
            (_, 65..75) => &[Created, Accepted, Shipped, Paid],
            (_, 75..80) => &[Created, Paid, Shipped, Returned],
            (_, 80..95) => &[Created, Cancelled],
            _ => &[Delivery],
        }
    }

    pub fn json(self, Event { order, step }: Event) -> String {
        let skus = match self {
            Self::Hot | Self::Sellout { .. } => vec![sku(0)],
            Self::Catalogue { .. } | Self::Day { .. } => basket(order).into(),
        };
        let items = |skus: &[String], quantity: u8| {
            let lines = Vec::from_iter(skus.iter().map(|sku| format!(r#"{{"sku":"{sku}","quantity":{quantity}}}"#)));
            format!(r#""items":[{}]"#, lines.join(","))
        };
        let (kind, rest) = match step {
            Step::Created => ("created", format!(r#","customer_id":"{}",{}"#, customer(order), items(&skus, 1))),
            Step::Amended => ("amended", format!(r#","revision":1,{}"#, items(&skus, 2))),
            Step::Accepted => ("accepted", String::new()),
            Step::Paid => ("paid", format!(r#","payment_id":"{}""#, payment(order))),
            Step::Cancelled => ("cancelled", String::new()),
            Step::Shipped => ("shipped", format!(r#","id":"parcel",{}"#, items(&skus, 1))),
            Step::Returned => ("reduced", format!(r#","id":"return",{}"#, items(&skus[..1], 1))),
            Step::Delivery => {
                return format!(r#"{{"type":"stock.adjusted","id":"{order}","sku":"{}","delta":24}}"#, skus[0]);
            }
        };
        format!(r#"{{"type":"order.{kind}","order_id":"{order}"{rest}}}"#)
    }
}

/// Writes a workload to its topics, keyed by order.
pub struct Upstream {
    pub producer: ThreadedProducer<DefaultProducerContext>,
    pub input: Input,
    topics: Topics,
    workload: Workload,
}

impl Upstream {
    pub fn new(config: &ClientConfig, topics: &Topics, workload: Workload) -> Self {
        Self { producer: config.create().unwrap(), input: Input::Native, topics: topics.clone(), workload }
    }

    pub fn send_all(&self, events: &[Event]) {
        events.iter().for_each(|&event| self.send(event));
        self.producer.flush(PATIENCE).unwrap();
    }

    /// Sends at a fixed rate, whatever happens. Returns when each event was due, in milliseconds since the Unix epoch.
    pub fn send_on_schedule(&self, events: &[Event], per_second: u64) -> HashMap<Event, i64> {
        // These pay for the producer's connection and id. They have no value, so they are skipped.
        for topic in [&self.topics.created, &self.topics.paid] {
            self.producer.send(BaseRecord::<(), ()>::to(topic)).unwrap();
        }
        self.producer.flush(PATIENCE).unwrap();

        let started = now() + 100;
        let schedule = events.iter().zip(0..).map(|(&event, n)| (event, started + (n * 1_000 / per_second) as i64));
        for (event, due) in schedule.clone() {
            if let Ok(early) = (UNIX_EPOCH + Duration::from_millis(due as u64)).duration_since(SystemTime::now()) {
                std::thread::sleep(early);
            }
            self.send(event);
        }
        schedule.collect()
    }

    fn send(&self, event: Event) {
        let topic = match event.step {
            Step::Created => &self.topics.created,
            Step::Paid => &self.topics.paid,
            Step::Cancelled => &self.topics.cancelled,
            Step::Delivery => &self.topics.stock,
            _ => &self.topics.mixed,
        };
        let (key, value) = (event.order.to_string(), self.input.value(self.workload.json(event)));
        while let Err((error, _)) = self.producer.send(BaseRecord::to(topic).key(&key).payload(&value)) {
            assert_eq!(error.rdkafka_error_code(), Some(rdkafka::error::RDKafkaErrorCode::QueueFull));
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

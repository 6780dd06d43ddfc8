//! The two threads of a sale: upstream sends on a fixed schedule, and settlement reads results as they come.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer, ProducerContext, ThreadedProducer};
use rdkafka::{ClientContext, Message, Offset, TopicPartitionList};
use serde::Deserialize;

use super::load::{Load, Topic};
use super::{PARTITIONS, Timeline};
use crate::checker::Source;
use crate::support::pool::Pool;
use crate::support::{PATIENCE, now};

/// How many `send` uses.
pub const TOPICS: usize = 5;
const FAR_BEHIND_MS: i64 = 10_000;

/// A thread that is told to end when this is dropped.
pub struct Task {
    wanted: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Task {
    /// `work` is given a function that says whether to go on.
    fn spawn(work: impl FnOnce(&dyn Fn() -> bool) + Send + 'static) -> Self {
        let wanted = Arc::new(AtomicBool::new(true));
        let flag = Arc::clone(&wanted);
        Self { wanted, thread: Some(thread::spawn(move || work(&|| flag.load(Ordering::Relaxed)))) }
    }

    pub fn finish(mut self) {
        let thread = self.thread.take().unwrap();
        drop(self);
        thread.join().unwrap();
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.wanted.store(false, Ordering::Relaxed);
    }
}

struct Acknowledgements(Arc<Mutex<Timeline>>);

impl ClientContext for Acknowledgements {}

impl ProducerContext for Acknowledgements {
    type DeliveryOpaque = Box<i64>;

    fn delivery(&self, outcome: &DeliveryResult<'_>, sent_at: Box<i64>) {
        if let Ok(record) = outcome {
            let (topic, partition, offset) = (record.topic().to_owned(), record.partition(), record.offset());
            self.0.lock().unwrap().note_acknowledgement(Source { topic, partition, offset }, *sent_at);
        }
    }
}

pub fn send(pool: &Pool, mut load: Load, timeline: Arc<Mutex<Timeline>>) -> Task {
    let topics = &pool.topics;
    let topics: [_; TOPICS] = [&topics.created, &topics.paid, &topics.cancelled, &topics.stock, &topics.mixed];
    let [created, paid, cancelled, stock, mixed] = topics.map(String::clone);
    let mut config = pool.kafka.exact_producer_config();
    config.set("queue.buffering.max.messages", "0");
    let producer: ThreadedProducer<_> = config.create_with_context(Acknowledgements(Arc::clone(&timeline))).unwrap();
    Task::spawn(move |wanted| {
        let (mut due, interval) = (Instant::now(), Duration::from_secs(1) / load.rate as u32);
        while wanted() {
            // On a machine too slow for the rate, a backlog would grow until the test ran out of patience.
            due += if timeline.lock().unwrap().latest_wait() > FAR_BEHIND_MS { interval * 10 } else { interval };
            thread::sleep(due.saturating_duration_since(Instant::now()));
            let event = load.next(now());
            let topic = match event.topic {
                Topic::Created => &created,
                Topic::Paid => &paid,
                Topic::Cancelled => &cancelled,
                Topic::Stock => &stock,
                Topic::Amended | Topic::Accepted | Topic::Shipped | Topic::Reduced => &mixed,
            };
            let record = BaseRecord::<(), _, _>::with_opaque_to(topic, Box::new(now()));
            let record = record.partition((event.lane % PARTITIONS).into()).payload(&event.value);
            producer.send(record).map_err(|(error, _)| error).unwrap();
            timeline.lock().unwrap().sent += 1;
        }
        producer.flush(PATIENCE).unwrap();
    })
}

pub fn watch_results(pool: &Pool, timeline: Arc<Mutex<Timeline>>) -> Task {
    #[derive(Deserialize)]
    struct Heading {
        seq: u64,
        source: Option<Source>,
    }

    let consumer: BaseConsumer = pool.kafka.consumer_config("settlement").create().unwrap();
    let mut partitions = TopicPartitionList::new();
    for partition in 0..PARTITIONS {
        partitions.add_partition_offset(&pool.topics.results, partition.into(), Offset::Beginning).unwrap();
    }
    consumer.assign(&partitions).unwrap();
    Task::spawn(move |wanted| {
        while wanted() {
            if let Some(Ok(result)) = consumer.poll(Duration::from_millis(100)) {
                let Heading { seq, source } = serde_json::from_slice(result.payload().unwrap()).unwrap();
                timeline.lock().unwrap().note_result(seq, source);
            }
        }
    })
}

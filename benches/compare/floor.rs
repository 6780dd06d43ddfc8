//! The least that any worker with a ledger in MySQL must do: a relay that decides nothing. It reads what has arrived,
//! commits it as one row, and sends each record on.

use std::sync::mpsc;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
use rdkafka::{Message, Offset, TopicPartitionList};
use sqlx::{Connection, MySqlConnection};

use crate::latency::Latencies;
use crate::published;
use crate::support::pool::Pool;
use crate::support::{PATIENCE, block_on};
use crate::workload::{Event, PARTITIONS, Step, Upstream, Workload};

pub fn latencies(workload: Workload, count: u64, per_second: u64) -> Latencies {
    let pool = Pool::new("floor");
    let (inputs, results) = ([&pool.topics.created, &pool.topics.paid, &pool.topics.cancelled], &pool.topics.results);
    let mut partitions = TopicPartitionList::new();
    for topic in inputs {
        pool.kafka.create_topic(topic, PARTITIONS, &[]);
        partitions.add_partition_range(topic, 0, PARTITIONS - 1);
    }
    partitions.set_all_offsets(Offset::Offset(0)).unwrap();
    published::create_topic(&pool);
    pool.database.create().unwrap();
    pool.database.rows("CREATE TABLE relayed (id BIGINT AUTO_INCREMENT PRIMARY KEY, records LONGBLOB NOT NULL)");

    let due = std::thread::scope(|scope| {
        let (ready, is_ready) = mpsc::channel();
        scope.spawn(|| relay(&pool, &partitions, count, ready));
        is_ready.recv().unwrap();
        let upstream = Upstream::new(&pool.kafka.producer_config(), &pool.topics, workload);
        let due = upstream.send_on_schedule(&workload.events(0, count), per_second);
        upstream.producer.flush(PATIENCE).unwrap();
        due
    });
    let mut arrivals = Vec::new();
    pool.kafka.scan(results, &[], &pool.kafka.end_offsets(results), |record| {
        let Some(event) = record.payload() else { return };
        let event: serde_json::Value = serde_json::from_slice(event).unwrap();
        let step = if event["type"] == "order.paid" { Step::Paid } else { Step::Created };
        let order = event["order_id"].as_str().unwrap().parse().unwrap();
        arrivals.push((Event { order, step }, record.timestamp().to_millis().unwrap()));
    });
    Latencies::between(&due, arrivals)
}

fn relay(pool: &Pool, partitions: &TopicPartitionList, mut count: u64, ready: mpsc::Sender<()>) {
    let consumer: BaseConsumer = pool.kafka.consumer_config(&pool.name).create().unwrap();
    consumer.assign(partitions).unwrap();
    let producer: ThreadedProducer<DefaultProducerContext> =
        pool.kafka.producer_config().set("linger.ms", "1").create().unwrap();
    let mut mysql = block_on(MySqlConnection::connect(&pool.database.url)).unwrap();
    // As a worker's would be by now, its clients are connected.
    producer.send(BaseRecord::<(), ()>::to(&pool.topics.results)).unwrap();
    producer.flush(PATIENCE).unwrap();
    assert!(consumer.poll(Duration::from_secs(1)).is_none());
    ready.send(()).unwrap();

    while count > 0 {
        let first = consumer.poll(PATIENCE).expect("more events");
        let arrived = std::iter::once(first).chain(std::iter::from_fn(|| consumer.poll(Duration::ZERO)));
        let records = Vec::from_iter(arrived.map(Result::unwrap));
        let events = Vec::from_iter(records.iter().filter_map(|record| record.key().zip(record.payload())));
        let row = Vec::from_iter(events.iter().map(|(_, value)| *value)).join(&b'\n');
        block_on(sqlx::query("INSERT INTO relayed (records) VALUES (?)").bind(row).execute(&mut mysql)).unwrap();
        for (key, value) in events {
            producer.send(BaseRecord::to(&pool.topics.results).key(key).payload(value)).unwrap();
            count -= 1;
        }
    }
    producer.flush(PATIENCE).unwrap();
}

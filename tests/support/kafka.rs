//! Kafka as upstream and settlement see it.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, OnceLock};
use std::time::{Duration, Instant};

use rdkafka::admin::{
    AdminClient, AdminOptions, AlterConfig, NewPartitions, NewTopic, ResourceSpecifier, TopicReplication,
};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::{BorrowedMessage, Header, Headers, OwnedHeaders};
use rdkafka::producer::{FutureProducer, FutureRecord, Producer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use serde_json::Value;

use super::{PATIENCE, block_on, wait_for, wait_until};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
static ADMIN: LazyLock<AdminOptions> = LazyLock::new(|| AdminOptions::new().request_timeout(Some(REQUEST_TIMEOUT)));

/// A record to send, or one that was read.
#[derive(Clone, Debug, Default)]
pub struct Record {
    pub topic: String,
    /// When sending, `None` leaves the choice to Java's partitioner.
    pub partition: Option<i32>,
    pub offset: i64,
    /// Unix milliseconds. When sending, `None` is now, and -1 is no timestamp.
    pub timestamp: Option<i64>,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(String, Vec<u8>)>,
}

impl Record {
    pub fn new(topic: &str, value: impl Into<Vec<u8>>) -> Self {
        Self { topic: topic.to_owned(), value: Some(value.into()), ..Self::default() }
    }

    pub fn keyed(self, key: impl Into<Vec<u8>>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    pub fn on_partition(self, partition: i32) -> Self {
        Self { partition: Some(partition), ..self }
    }

    pub fn at(self, timestamp: i64) -> Self {
        Self { timestamp: Some(timestamp), ..self }
    }

    pub fn with_header(mut self, name: &str, value: impl Into<Vec<u8>>) -> Self {
        self.headers.push((name.to_owned(), value.into()));
        self
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|header| header.0 == name).map(|header| str::from_utf8(&header.1).unwrap())
    }

    pub fn text(&self) -> &str {
        str::from_utf8(self.value.as_deref().unwrap_or_default()).unwrap()
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(self.text()).unwrap()
    }

    fn outgoing(&self) -> FutureRecord<'_, Vec<u8>, Vec<u8>> {
        let add = |all: OwnedHeaders, (key, value): &(String, Vec<u8>)| all.insert(Header { key, value: Some(value) });
        FutureRecord {
            topic: &self.topic,
            partition: self.partition,
            key: self.key.as_ref(),
            payload: self.value.as_ref(),
            headers: (!self.headers.is_empty()).then(|| self.headers.iter().fold(OwnedHeaders::new(), add)),
            timestamp: self.timestamp,
        }
    }
}

impl From<&BorrowedMessage<'_>> for Record {
    fn from(message: &BorrowedMessage<'_>) -> Self {
        let headers = message.headers().into_iter().flat_map(Headers::iter);
        Self {
            topic: message.topic().to_owned(),
            partition: Some(message.partition()),
            offset: message.offset(),
            timestamp: message.timestamp().to_millis(),
            key: message.key().map(Vec::from),
            value: message.payload().map(Vec::from),
            headers: headers.map(|header| (header.key.to_owned(), header.value.unwrap_or_default().into())).collect(),
        }
    }
}

/// Sends records and waits until the broker has acknowledged them all.
pub fn deliver(producer: &FutureProducer, records: impl IntoIterator<Item = Record>) {
    let mut records = records.into_iter().peekable();
    while records.peek().is_some() {
        let send = |record: Record| producer.send_result(record.outgoing()).map_err(|(error, _)| error).unwrap();
        let deliveries: Vec<_> = records.by_ref().take(50_000).map(send).collect();
        for outcome in block_on(futures_util::future::join_all(deliveries)) {
            outcome.unwrap().map_err(|(error, _)| error).expect("Kafka accepts the record");
        }
    }
}

pub struct Kafka {
    brokers: String,
    admin: AdminClient<DefaultClientContext>,
    producer: OnceLock<FutureProducer>,
    consumer: OnceLock<Mutex<BaseConsumer>>,
    read: Mutex<HashMap<String, Read>>,
}

/// What has been read of one topic, so that polling it fetches only what is new.
#[derive(Default)]
struct Read {
    records: Vec<Record>,
    ends: Vec<i64>,
}

impl Kafka {
    pub fn new(brokers: &str) -> Self {
        Self {
            brokers: brokers.to_owned(),
            admin: ClientConfig::new().set("bootstrap.servers", brokers).create().unwrap(),
            producer: OnceLock::new(),
            consumer: OnceLock::new(),
            read: Mutex::default(),
        }
    }

    pub fn admin(&self) -> &AdminClient<DefaultClientContext> {
        &self.admin
    }

    pub fn producer_config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", &self.brokers)
            .set("enable.idempotence", "true")
            .set("partitioner", "murmur2_random")
            .set("message.max.bytes", "4000000")
            .set("reconnect.backoff.max.ms", "500");
        config
    }

    /// With more requests in flight, a broker that is just taking the lead can make librdkafka lose or double a batch.
    pub fn exact_producer_config(&self) -> ClientConfig {
        let mut config = self.producer_config();
        config.set("max.in.flight", "1");
        config
    }

    /// A producer whose transaction is open, and outlasts any test.
    pub fn begin_transaction(&self, id: &str) -> FutureProducer {
        let mut config = self.exact_producer_config();
        config.set("transactional.id", id).set("transaction.timeout.ms", "600000");
        let producer: FutureProducer = config.create().unwrap();
        producer.init_transactions(PATIENCE).and_then(|()| producer.begin_transaction()).unwrap();
        producer
    }

    pub fn consumer_config(&self, group: &str) -> ClientConfig {
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", &self.brokers)
            .set("group.id", group)
            .set("enable.auto.commit", "false")
            .set("auto.offset.reset", "earliest")
            .set("fetch.wait.max.ms", "10")
            .set("fetch.queue.backoff.ms", "10")
            .set("reconnect.backoff.max.ms", "500");
        config
    }

    pub fn send(&self, records: impl IntoIterator<Item = Record>) {
        deliver(self.producer.get_or_init(|| self.exact_producer_config().create().unwrap()), records);
    }

    /// In batches of up to a megabyte, before zstd.
    pub fn send_compressed(&self, records: impl IntoIterator<Item = Record>) {
        let producer =
            self.exact_producer_config().set("compression.type", "zstd").set("linger.ms", "50").create().unwrap();
        let mut records = records.into_iter().peekable();
        while records.peek().is_some() {
            deliver(&producer, records.by_ref().take(2000));
        }
    }

    /// Every committed record of the topic; each partition's are in order.
    pub fn read(&self, topic: &str) -> Vec<Record> {
        let mut topics = self.read.lock().unwrap();
        let read = topics.entry(topic.to_owned()).or_default();
        let ends = self.end_offsets(topic);
        self.scan(topic, &read.ends, &ends, |message| read.records.push(message.into()));
        read.ends = ends;
        read.records.clone()
    }

    /// Visits the records between two sets of offsets without keeping them. A missing start is the beginning.
    pub fn scan(&self, topic: &str, starts: &[i64], ends: &[i64], mut visit: impl FnMut(&BorrowedMessage<'_>)) {
        let mut unread = HashMap::new();
        let mut assignment = TopicPartitionList::new();
        for (index, &end) in ends.iter().enumerate() {
            let start = starts.get(index).copied().unwrap_or(0);
            if start < end {
                unread.insert(index as i32, end);
                assignment.add_partition_offset(topic, index as i32, Offset::Offset(start)).unwrap();
            }
        }
        let create = || self.consumer_config("reader").set("enable.partition.eof", "true").create().unwrap();
        let consumer = self.consumer.get_or_init(|| Mutex::new(create())).lock().unwrap();
        consumer.assign(&assignment).unwrap();
        let mut last_progress = Instant::now();
        while !unread.is_empty() {
            match consumer.poll(Duration::from_millis(100)) {
                Some(Ok(message)) => {
                    let Some(&end) = unread.get(&message.partition()) else { continue };
                    if message.offset() < end {
                        visit(&message);
                    }
                    if message.offset() + 1 >= end {
                        unread.remove(&message.partition());
                    }
                    last_progress = Instant::now();
                }
                // A partition that ends in a transaction's marker has no record at its last offset.
                Some(Err(rdkafka::error::KafkaError::PartitionEOF(partition))) => drop(unread.remove(&partition)),
                other => assert!(last_progress.elapsed() < PATIENCE, "cannot read {topic}: {other:?}"),
            }
        }
        consumer.unassign().unwrap();
    }

    /// The offset after each partition's last record.
    pub fn end_offsets(&self, topic: &str) -> Vec<i64> {
        let end = |partition| Some(self.admin.inner().fetch_watermarks(topic, partition, REQUEST_TIMEOUT).ok()?.1);
        wait_for(&format!("the end offsets of {topic}"), || (0..self.partitions(topic)?).map(end).collect())
    }

    /// How many partitions the topic has, or `None` if the broker does not know it.
    pub fn partitions(&self, topic: &str) -> Option<i32> {
        let metadata = self.admin.inner().fetch_metadata(Some(topic), REQUEST_TIMEOUT).ok()?;
        Some(metadata.topics().first()?.partitions().len() as i32).filter(|&count| count > 0)
    }

    pub fn create_topic(&self, topic: &str, partitions: i32, config: &[(&str, &str)]) {
        let new = NewTopic { config: config.to_vec(), ..NewTopic::new(topic, partitions, TopicReplication::Fixed(-1)) };
        block_on(self.admin.create_topics([&new], &ADMIN)).unwrap().remove(0).unwrap();
        self.end_offsets(topic);
    }

    /// Gives the topic this setting, and the broker's defaults for the rest.
    pub fn configure_topic(&self, topic: &str, setting: &str, value: &str) {
        // The broker shows a change before it obeys it, but obeys it before it shows the next.
        const MARKER: &str = "file.delete.delay.ms";
        let topic = ResourceSpecifier::Topic(topic);
        for mark in ["1", "2"] {
            let config = AlterConfig::new(topic).set(setting, value).set(MARKER, mark);
            block_on(self.admin.alter_configs([&config], &ADMIN)).unwrap().remove(0).unwrap();
            wait_until("the topic's new setting", || {
                let shown = block_on(self.admin.describe_configs([&topic], &ADMIN)).unwrap().remove(0).unwrap();
                shown.get(MARKER).is_some_and(|entry| entry.value.as_deref() == Some(mark))
            });
        }
    }

    pub fn remove_topic(&self, topic: &str) {
        self.delete_topics(&[topic]).unwrap();
        wait_until("the topic to go", || self.partitions(topic).is_none());
    }

    pub fn grow_topic(&self, topic: &str, partitions: usize) {
        let more = NewPartitions::new(topic, partitions);
        block_on(self.admin.create_partitions([&more], &ADMIN)).unwrap().remove(0).unwrap();
        wait_until("the new partitions", || self.end_offsets(topic).len() == partitions);
        if let Some(producer) = self.producer.get() {
            let seen = || {
                Some(
                    producer
                        .client()
                        .fetch_metadata(Some(topic), REQUEST_TIMEOUT)
                        .ok()?
                        .topics()
                        .first()?
                        .partitions()
                        .len(),
                )
            };
            wait_until("the producer to know them", || seen() == Some(partitions));
        }
    }

    /// Deletes a partition's records before `offset`, as retention does.
    pub fn delete_before(&self, topic: &str, partition: i32, offset: i64) {
        let mut offsets = TopicPartitionList::new();
        offsets.add_partition_offset(topic, partition, Offset::Offset(offset)).unwrap();
        let deleted = block_on(self.admin().delete_records(&offsets, &AdminOptions::new())).unwrap();
        deleted.elements()[0].error().unwrap();
    }

    pub fn delete_topics(&self, topics: &[&str]) -> anyhow::Result<()> {
        self.read
            .lock()
            .unwrap_or_else(|poisoned| poisoned.into_inner())
            .retain(|topic, _| !topics.contains(&&**topic));
        block_on(self.admin.delete_topics(topics, &ADMIN))?;
        Ok(())
    }
}

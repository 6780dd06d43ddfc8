//! Sends records, and checks every delivery.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use rdkafka::{
    ClientContext,
    config::RDKafkaLogLevel,
    error::{KafkaError, RDKafkaErrorCode as Code},
    message::{Header, OwnedHeaders},
    producer::{BaseRecord, DeliveryResult, Producer as _, ProducerContext, ThreadedProducer},
};
use tokio::sync::Notify;

use super::{
    Kafka,
    client::{self, Detached, LastError, classify},
    transactions::{SoleProducer, transactional_id},
};
use crate::{
    error::{Error, Result},
    ports::{Output, Producer, Undelivered},
};

const DELIVERY_TIMEOUT: Duration = Duration::from_secs(30);
/// Batches stay well under a broker's default limit, so only a record's own size can get it refused.
const TUNING: &[(&str, &str)] = &[("linger.ms", "1"), ("batch.size", "262144")];

pub(super) type Client = Detached<ThreadedProducer<Deliveries>>;

pub(super) struct KafkaProducer {
    topic: String,
    pub client: Arc<Client>,
    /// Since the last flush.
    added: usize,
}

#[derive(Default)]
pub(super) struct Deliveries {
    tally: Mutex<Tally>,
    all_ended: Notify,
    last_error: LastError,
}

#[derive(Default)]
struct Tally {
    awaited: usize,
    ended: usize,
    /// Each with its index.
    failed: Vec<(usize, Code)>,
}

#[async_trait]
impl Output for Kafka {
    fn producer(&self, topic: &str, is_gapless: bool) -> Result<Box<dyn Producer>> {
        Ok(Box::new(self.producer_with(topic, ("enable.gapless.guarantee", &is_gapless.to_string()))?))
    }

    fn compressing_producer(&self, topic: &str) -> Result<Box<dyn Producer>> {
        // Every client reads gzip without a further library.
        Ok(Box::new(self.producer_with(topic, ("compression.type", "gzip"))?))
    }

    async fn sole_producer(&self, topic: &str) -> Result<Box<dyn Producer>> {
        Ok(Box::new(SoleProducer::new(self, topic, transactional_id(topic)).await?))
    }
}

impl Kafka {
    pub(super) fn producer_with(&self, topic: &str, property: (&str, &str)) -> Result<KafkaProducer> {
        let fixed = [
            ("enable.idempotence", "true"),
            // A broker takes any batch from a producer that is new to the partition. If it had refused the one before,
            // librdkafka would report that as delivered too. The property has two names.
            ("max.in.flight", "1"),
            ("max.in.flight.requests.per.connection", "1"),
            ("partitioner", "murmur2_random"),
            ("message.timeout.ms", "0"),
            ("message.max.bytes", "16777216"),
            property,
        ];
        let client = client::create(&self.config_with(TUNING, &fixed), Deliveries::default())?;
        Ok(KafkaProducer { topic: topic.into(), client: Arc::new(client), added: 0 })
    }
}

impl KafkaProducer {
    pub fn explain(&self, error: &KafkaError) -> Error {
        self.client.context().last_error.explain(error)
    }
}

#[async_trait]
impl Producer for KafkaProducer {
    fn add(&mut self, key: Option<&[u8]>, payload: Option<&[u8]>, headers: &[(&str, Option<&[u8]>)]) -> Result<()> {
        let headers = headers.iter().fold(OwnedHeaders::new(), |all, &(key, value)| all.insert(Header { key, value }));
        let record =
            BaseRecord { key, payload, ..BaseRecord::with_opaque_to(&self.topic, self.added).headers(headers) };
        self.added += 1;
        self.client.send(record).map_err(|(error, _)| refusal(&self.topic, code_of(&error)))
    }

    async fn flush(&mut self) -> Result<Vec<Undelivered>> {
        let (count, deliveries) = (std::mem::take(&mut self.added), self.client.context());
        let timed_out = |_| self.explain(&KafkaError::MessageProduction(Code::MessageTimedOut));
        let failed = tokio::time::timeout(DELIVERY_TIMEOUT, deliveries.ended(count)).await.map_err(timed_out)?;
        let undelivered = |(index, code)| Undelivered {
            index,
            is_too_large: code == Code::MessageSizeTooLarge,
            error: refusal(&self.topic, code),
        };
        Ok(failed.into_iter().map(undelivered).collect())
    }
}

fn refusal(topic: &str, code: Code) -> Error {
    classify(code, format_args!("sending to {topic}: {code}"))
}

fn code_of(error: &KafkaError) -> Code {
    error.rdkafka_error_code().unwrap_or(Code::Unknown)
}

impl Deliveries {
    async fn ended(&self, count: usize) -> Vec<(usize, Code)> {
        self.tally.lock().unwrap().awaited = count;
        while self.tally.lock().unwrap().ended < count {
            self.all_ended.notified().await;
        }
        std::mem::take(&mut *self.tally.lock().unwrap()).failed
    }
}

impl ClientContext for Deliveries {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.last_error.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.last_error.error(error, reason);
    }
}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, index: usize) {
        let mut tally = self.tally.lock().unwrap();
        tally.ended += 1;
        tally.failed.extend(result.as_ref().err().map(|(error, _)| (index, code_of(error))));
        if tally.ended == tally.awaited {
            self.all_ended.notify_one();
        }
    }
}

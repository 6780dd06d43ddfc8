//! Sends results and dead letters, and checks every delivery.

use std::{collections::BTreeMap, fmt::Write, sync::Mutex, time::Duration};

use rdkafka::{
    ClientConfig, ClientContext,
    config::RDKafkaLogLevel,
    error::{KafkaError, RDKafkaErrorCode as Code},
    message::{Header, OwnedHeaders},
    producer::{BaseRecord, DeliveryResult, Producer as _, ProducerContext, ThreadedProducer},
};
use tokio::sync::Notify;

use super::{
    Kafka,
    client::{self, Complaints, Detached, classify},
};
use crate::{
    domain::{DeadLetter, Entry},
    error::{Error, Result},
    output::{self, ResultHeaders},
};

const DELIVERY_TIMEOUT: Duration = Duration::from_secs(30);
/// librdkafka keeps over a kilobyte for each until it is acknowledged.
const RESULTS_AT_ONCE: usize = 2000;
/// A topic that refuses even this much is set up wrongly.
const SMALLEST_DEAD_LETTER: usize = 256;

/// Batches stay well under a broker's default limit, so only a record's own size can get it refused.
const TUNING: &[(&str, &str)] = &[("linger.ms", "1"), ("batch.size", "262144")];

pub struct ResultSender {
    outlet: Outlet,
    pool: String,
}

pub struct DeadLetterSender(Outlet);

/// A topic, and the producer for it. After a failed or cancelled send, a new producer starts with a clean slate.
struct Outlet {
    topic: String,
    config: ClientConfig,
    producer: Option<Detached<ThreadedProducer<Deliveries>>>,
}

/// One send under way.
struct Sending<'a> {
    topic: &'a str,
    producer: &'a ThreadedProducer<Deliveries>,
    count: usize,
}

#[derive(Default)]
struct Deliveries {
    tally: Mutex<Tally>,
    all_ended: Notify,
    complaints: Complaints,
}

#[derive(Default)]
struct Tally {
    awaited: usize,
    ended: usize,
    /// Each with its index.
    failed: Vec<(usize, Code)>,
}

impl Kafka {
    pub fn result_sender(&self, topic: &str) -> Result<ResultSender> {
        // No result may overtake one that failed, or an order's versions would arrive out of order.
        let mut outlet = self.outlet(topic, "true");
        outlet.producer = Some(outlet.take_producer()?);
        Ok(ResultSender { outlet, pool: self.0.pool.clone() })
    }

    pub fn dead_letter_sender(&self, topic: &str) -> DeadLetterSender {
        DeadLetterSender(self.outlet(topic, "false"))
    }

    fn outlet(&self, topic: &str, gapless: &str) -> Outlet {
        let fixed = [
            ("enable.idempotence", "true"),
            ("enable.gapless.guarantee", gapless),
            ("partitioner", "murmur2_random"),
            ("message.timeout.ms", "0"),
            ("message.max.bytes", "4194304"),
        ];
        Outlet { topic: topic.into(), config: self.config_with(TUNING, &fixed), producer: None }
    }
}

impl ResultSender {
    /// Succeeds once Kafka has acknowledged them all.
    pub async fn send(&mut self, entries: impl IntoIterator<Item = &Entry>) -> Result<()> {
        for entries in Vec::from_iter(entries).chunks(RESULTS_AT_ONCE) {
            self.send_at_once(entries).await?;
        }
        Ok(())
    }

    async fn send_at_once(&mut self, entries: &[&Entry]) -> Result<()> {
        let (pool, headers) = (&self.pool, ResultHeaders::new(&self.pool));
        let failed = self.outlet.deliver(|sending| {
            let (mut id, mut json) = (String::new(), Vec::new());
            entries.iter().try_for_each(|entry| {
                id.clear();
                json.clear();
                write!(id, "{}", entry.head()).expect("a string takes any write");
                serde_json::to_writer(&mut json, &output::result(pool, entry)).map_err(|error| {
                    Error::Corrupt(format!("entry {} of the ledger is damaged: {error}", entry.seq))
                })?;
                let headers = headers.of(entry, &id).map(|(name, value)| (name, Some(value.as_bytes())));
                sending.add(output::result_key(entry).map(str::as_bytes), Some(&json), headers)
            })
        });
        failed.await?.first().map_or(Ok(()), |(_, code)| Err(refusal(&self.outlet.topic, *code)))
    }
}

impl DeadLetterSender {
    /// Takes out each letter that Kafka acknowledges, and succeeds once none is left. Those that it finds too large are
    /// cut until they fit.
    pub async fn send<T>(&mut self, letters: &mut Vec<(T, DeadLetter)>) -> Result<()> {
        loop {
            let failed = self.0.deliver(|sending| {
                letters.iter().try_for_each(|(_, letter)| {
                    let (record, added) = (&letter.record, Vec::from_iter(letter.error_headers()));
                    let own = record.headers.iter().map(|header| (header.name.as_str(), header.value.as_deref()));
                    let added = added.iter().map(|(name, value)| (*name, Some(value.as_bytes())));
                    sending.add(record.key.as_deref(), record.value.as_deref(), own.chain(added))
                })
            });
            let (failed, mut indexes) = (BTreeMap::from_iter(failed.await?), 0..);
            letters.retain(|_| indexes.next().is_some_and(|index| failed.contains_key(&index)));
            let Some(largest) = letters.iter().map(|(_, letter)| letter.record.bytes()).max() else { return Ok(()) };
            let curable = |code| code == Code::MessageSizeTooLarge && largest > SMALLEST_DEAD_LETTER;
            if let Some(code) = failed.into_values().find(|code| !curable(*code)) {
                return Err(refusal(&self.0.topic, code));
            }
            letters.iter_mut().for_each(|(_, letter)| letter.cut_to(largest / 2));
        }
    }
}

fn refusal(topic: &str, code: Code) -> Error {
    classify(code, format_args!("sending to {topic}: {code}"))
}

impl Outlet {
    fn take_producer(&mut self) -> Result<Detached<ThreadedProducer<Deliveries>>> {
        self.producer.take().map_or_else(|| client::create(&self.config, Deliveries::default()), Ok)
    }

    /// Sends what `fill` adds, and returns the failures.
    async fn deliver(&mut self, fill: impl FnOnce(&mut Sending) -> Result<()>) -> Result<Vec<(usize, Code)>> {
        let producer = self.take_producer()?;
        let mut sending = Sending { topic: &self.topic, producer: &producer, count: 0 };
        fill(&mut sending)?;
        let deliveries = producer.context();
        let timed_out = |_| deliveries.complaints.explain(&KafkaError::MessageProduction(Code::MessageTimedOut));
        let failed =
            tokio::time::timeout(DELIVERY_TIMEOUT, deliveries.ended(sending.count)).await.map_err(timed_out)?;
        if failed.is_empty() {
            self.producer = Some(producer);
        }
        Ok(failed)
    }
}

impl Sending<'_> {
    fn add<'a>(
        &mut self,
        key: Option<&[u8]>,
        payload: Option<&[u8]>,
        headers: impl IntoIterator<Item = (&'a str, Option<&'a [u8]>)>,
    ) -> Result<()> {
        let headers =
            headers.into_iter().fold(OwnedHeaders::new(), |all, (key, value)| all.insert(Header { key, value }));
        let record = BaseRecord { key, payload, ..BaseRecord::with_opaque_to(self.topic, self.count).headers(headers) };
        self.count += 1;
        self.producer.send(record).map_err(|(error, _)| refusal(self.topic, code_of(&error)))
    }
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
        self.complaints.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.complaints.error(error, reason);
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

//! Fetches given partitions from given offsets.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use rdkafka::{
    ClientConfig, Message,
    consumer::{BaseConsumer, Consumer as _},
    error::{KafkaError, RDKafkaErrorCode},
};

use super::{
    Kafka,
    client::{self, Detached, LastError, is_about_connection},
    list_of,
    message::record,
    offsets_in,
    topics::CALL_TIMEOUT,
};
use crate::{
    domain::{Offsets, Partition, Record},
    error::{Error, Result},
    ports::{Consumer, Point},
};

const TUNING: &[(&str, &str)] = &[
    ("fetch.queue.backoff.ms", "10"),
    ("fetch.wait.max.ms", "100"),
    ("fetch.error.backoff.ms", "100"),
    // A fetch is limited before it is decompressed, and zstd can shrink records two thousand times.
    ("fetch.max.bytes", "32768"),
    // The least that a fetch may be limited to. Larger records still come, a batch at a time.
    ("message.max.bytes", "1000"),
    // The merge has the buffers. With many partitions, a longer queue here doubles a worker's memory.
    ("queued.min.messages", "1000"),
    ("queued.max.messages.kbytes", "4096"),
];

pub struct KafkaConsumer {
    config: ClientConfig,
    client: Detached<BaseConsumer<LastError>>,
}

impl KafkaConsumer {
    pub fn new(kafka: &Kafka, towards: Point) -> Result<Self> {
        let fixed = [
            ("group.id", kafka.0.group.as_str()),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("auto.offset.reset", "error"),
            ("isolation.level", if towards == Point::End { "read_uncommitted" } else { "read_committed" }),
        ];
        let config = kafka.config_with(TUNING, &fixed);
        Ok(Self { client: client::create(&config, LastError::default())?, config })
    }

    fn explain(&self, error: KafkaError) -> Error {
        self.client.context().explain(&error)
    }
}

#[async_trait]
impl Consumer for KafkaConsumer {
    /// Not `pause` and `resume`: a broker whose partitions are all paused sleeps through a resume for up to a second.
    fn assign(&mut self, stop: &Offsets, start: &Offsets) -> Result<()> {
        if !stop.is_empty() {
            self.client.incremental_unassign(&list_of(stop)).map_err(|error| self.explain(error))?;
        }
        if !start.is_empty() {
            self.client.incremental_assign(&list_of(start)).map_err(|error| self.explain(error))?;
        }
        Ok(())
    }

    async fn poll(&mut self, patience: Duration) -> Result<Option<Record>> {
        match self.client.poll(patience) {
            Some(Ok(message)) => Ok(Some(record(&message))),
            Some(Err(error)) if !is_about_connection(&error) => Err(self.explain(error)),
            Some(Err(_)) | None => Ok(None),
        }
    }

    fn fetched(&self) -> Result<Offsets> {
        Ok(offsets_in(&self.client.position().map_err(|error| self.explain(error))?))
    }

    /// It takes a client of its own, because rdkafka does not say which topic has reached its end.
    async fn first_record(&mut self, partition: &Partition, offsets: Range<i64>) -> Result<i64> {
        let consumer: Detached<BaseConsumer<_>> =
            client::create(self.config.clone().set("enable.partition.eof", "true"), LastError::default())?;
        let explain = |error| consumer.context().explain(&error);
        consumer.assign(&list_of(&Offsets::from([(partition.clone(), offsets.start)]))).map_err(explain)?;
        let deadline = Instant::now() + CALL_TIMEOUT;
        while let Some(patience) = deadline.checked_duration_since(Instant::now()) {
            match consumer.poll(patience) {
                Some(Ok(message)) => return Ok(message.offset().min(offsets.end)),
                Some(Err(KafkaError::PartitionEOF(_))) => return Ok(offsets.end),
                Some(Err(error)) if !is_about_connection(&error) => return Err(explain(error)),
                Some(Err(_)) | None => {}
            }
        }
        Err(explain(KafkaError::MessageConsumption(RDKafkaErrorCode::OperationTimedOut)))
    }
}

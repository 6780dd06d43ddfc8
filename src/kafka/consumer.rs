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
    ("fetch.wait.max.ms", "400"),
    ("fetch.error.backoff.ms", "100"),
    // A fetch is limited before it is decompressed, and zstd can shrink records two thousand times.
    ("fetch.max.bytes", "32768"),
    // The merge has the buffers. With many partitions, a longer queue here doubles a worker's memory.
    ("queued.min.messages", "1000"),
    // This counts only values, so nothing but the number above limits keys and headers.
    ("queued.max.messages.kbytes", "4096"),
];

/// A client that wants few records runs beside the reader, and must not take as much memory again.
const FOR_FEW: &[(&str, &str)] =
    &[("fetch.max.bytes", "4096"), ("queued.min.messages", "1"), ("fetch.queue.backoff.ms", "1")];

pub struct KafkaConsumer {
    config: ClientConfig,
    client: Detached<BaseConsumer<LastError>>,
    paused: Offsets,
}

impl KafkaConsumer {
    pub fn new(kafka: &Kafka, towards: Point, is_for_few: bool) -> Result<Self> {
        let fixed = [
            ("group.id", kafka.0.group.as_str()),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("auto.offset.reset", "error"),
            ("isolation.level", if towards == Point::End { "read_uncommitted" } else { "read_committed" }),
        ];
        let config = kafka.config_with(TUNING, &fixed);
        let client = client::create(&if is_for_few { for_few(&config) } else { config.clone() }, LastError::default())?;
        Ok(Self { config, client, paused: Offsets::new() })
    }

    fn explain(&self, error: KafkaError) -> Error {
        self.client.context().explain(&error)
    }
}

#[async_trait]
impl Consumer for KafkaConsumer {
    /// It stops by pausing: a fetch that arrives for an unassigned partition is kept, outside the queue's limits.
    /// It starts by assigning anew: a broker with only paused partitions sleeps through a resume for up to a second.
    fn assign(&mut self, stop: &Offsets, start: &Offsets) -> Result<()> {
        if !stop.is_empty() {
            self.client.pause(&list_of(stop)).map_err(|error| self.explain(error))?;
            self.paused.extend(stop.clone());
        }
        let again = Offsets::from_iter(start.keys().filter_map(|partition| self.paused.remove_entry(partition)));
        if !again.is_empty() {
            self.client.incremental_unassign(&list_of(&again)).map_err(|error| self.explain(error))?;
            self.client.resume(&list_of(&again)).map_err(|error| self.explain(error))?;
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

    async fn first_record(&mut self, partition: &Partition, offsets: Range<i64>) -> Result<i64> {
        // Small fetches may be too slow to pass a long transaction that was aborted.
        first_offset(for_few(&self.config), partition, offsets.start, CALL_TIMEOUT / 2)
            .or_else(|_| first_offset(self.config.clone(), partition, offsets.start, CALL_TIMEOUT))
            .map(|first| first.map_or(offsets.end, |first| first.min(offsets.end)))
    }
}

/// It takes a client of its own, because rdkafka does not say which topic has reached its end.
fn first_offset(mut config: ClientConfig, partition: &Partition, from: i64, timeout: Duration) -> Result<Option<i64>> {
    let consumer: Detached<BaseConsumer<_>> =
        client::create(config.set("enable.partition.eof", "true"), LastError::default())?;
    let explain = |error| consumer.context().explain(&error);
    consumer.assign(&list_of(&Offsets::from([(partition.clone(), from)]))).map_err(explain)?;
    let deadline = Instant::now() + timeout;
    while let Some(patience) = deadline.checked_duration_since(Instant::now()) {
        match consumer.poll(patience) {
            Some(Ok(message)) => return Ok(Some(message.offset())),
            Some(Err(KafkaError::PartitionEOF(_))) => return Ok(None),
            Some(Err(error)) if !is_about_connection(&error) => return Err(explain(error)),
            Some(Err(_)) | None => {}
        }
    }
    Err(explain(KafkaError::MessageConsumption(RDKafkaErrorCode::OperationTimedOut)))
}

fn for_few(config: &ClientConfig) -> ClientConfig {
    let mut config = config.clone();
    config.extend(FOR_FEW.iter().map(|&(name, value)| (name.into(), value.into())));
    config
}

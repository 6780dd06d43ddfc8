//! Reads given partitions from given offsets, on a thread, a bounded amount ahead. It belongs to no group.

use std::{ffi::CStr, ptr, time::Duration};

use rdkafka::{
    Message, bindings,
    consumer::{BaseConsumer, Consumer},
    error::KafkaResult,
    message::BorrowedMessage,
};
use tokio::sync::mpsc;

use super::{
    Kafka,
    client::{self, Complaints, Detached, is_about_connection},
    list_of, offsets_in,
};
use crate::{
    domain::{Offsets, Source, Timestamp},
    error::{Result, Server},
    wire::{Header, Record},
};

const BATCH_RECORDS: usize = 500;
const BATCH_BYTES: usize = 256 << 10;
/// Every batch has a fixed cost in all three servers, so one that is not full keeps the next back for this long.
const LEAST_GAP: Duration = Duration::from_millis(5);
const IDLE_POLL: Duration = Duration::from_millis(100);

const TUNING: &[(&str, &str)] = &[
    ("fetch.queue.backoff.ms", "10"),
    ("fetch.wait.max.ms", "100"),
    ("fetch.error.backoff.ms", "100"),
    ("fetch.max.bytes", "1048576"),
    ("max.partition.fetch.bytes", "131072"),
    ("queued.min.messages", "10000"),
    ("queued.max.messages.kbytes", "4096"),
];

/// Whatever had arrived.
pub struct Fetched {
    pub records: Vec<Record>,
    /// Also past transaction markers and aborted records, so it can move when there are no records.
    pub next: Offsets,
}

/// Dropping it ends the thread.
pub struct Reader<T>(mpsc::Receiver<Result<T>>);

impl Kafka {
    /// `prepare` runs on the reader's thread.
    pub fn read<T: Send + 'static>(
        &self,
        from: &Offsets,
        prepare: impl Fn(Fetched) -> T + Send + 'static,
    ) -> Result<Reader<T>> {
        let fixed = [
            ("group.id", self.0.group.as_str()),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("auto.offset.reset", "error"),
            ("isolation.level", "read_committed"),
        ];
        let consumer: Detached<BaseConsumer<_>> =
            client::create(&self.config_with(TUNING, &fixed), Complaints::default())?;
        consumer.assign(&list_of(from)).map_err(|error| consumer.context().explain(&error))?;

        let (sender, receiver) = mpsc::channel(1);
        let mut position = Offsets::new();
        let runtime = tokio::runtime::Handle::current();
        std::thread::spawn(move || {
            // A batch is cut only once there is room for it, so that it takes in all that came meanwhile.
            while let Ok(room) = runtime.block_on(sender.reserve()) {
                match fetch(&consumer) {
                    Ok((fetched, _)) if fetched.records.is_empty() && fetched.next == position => {}
                    Ok((fetched, is_full)) => {
                        position.clone_from(&fetched.next);
                        room.send(Ok(prepare(fetched)));
                        if !is_full {
                            std::thread::sleep(LEAST_GAP);
                        }
                    }
                    // librdkafka may go on past what it could not read.
                    Err(error) => return room.send(Err(consumer.context().explain(&error))),
                }
            }
        });
        Ok(Reader(receiver))
    }
}

impl<T> Reader<T> {
    /// After an error, the reader is of no further use.
    pub async fn next(&mut self) -> Result<T> {
        self.0.recv().await.unwrap_or_else(|| Err(Server::Kafka.outage("the reader has stopped")))
    }
}

/// Also says whether the batch is full.
fn fetch(consumer: &BaseConsumer<Complaints>) -> KafkaResult<(Fetched, bool)> {
    let (mut records, mut bytes) = (Vec::new(), 0);
    while records.len() < BATCH_RECORDS && bytes < BATCH_BYTES {
        match consumer.poll(if records.is_empty() { IDLE_POLL } else { Duration::ZERO }) {
            Some(Ok(message)) => {
                let record = record(&message);
                bytes += record.bytes();
                records.push(record);
            }
            Some(Err(error)) if !is_about_connection(&error) => return Err(error),
            Some(Err(_)) | None => break,
        }
    }
    let is_full = records.len() >= BATCH_RECORDS || bytes >= BATCH_BYTES;
    Ok((Fetched { records, next: offsets_in(&consumer.position()?) }, is_full))
}

fn record(message: &BorrowedMessage<'_>) -> Record {
    Record {
        source: Source {
            topic: message.topic().into(),
            partition: message.partition(),
            offset: message.offset(),
            timestamp: message.timestamp().to_millis().map(Timestamp),
        },
        key: message.key().map(Vec::from),
        value: message.payload().map(Vec::from),
        headers: headers(message),
    }
}

/// rdkafka's own accessor panics on a name that is not UTF-8, which any producer can send.
#[allow(unsafe_code)]
fn headers(message: &BorrowedMessage<'_>) -> Vec<Header> {
    let (mut all, mut headers) = (ptr::null_mut(), Vec::new());
    let (mut name, mut value, mut size) = (ptr::null(), ptr::null(), 0);
    // SAFETY: the pointers are read only after a call succeeds, and point into the message, which outlives this.
    // A name ends in a zero byte, and a value that is not null has `size` bytes.
    unsafe {
        if bindings::rd_kafka_message_headers(message.ptr(), &raw mut all) as i32 != 0 {
            return headers;
        }
        while bindings::rd_kafka_header_get_all(all, headers.len(), &raw mut name, &raw mut value, &raw mut size) as i32
            == 0
        {
            headers.push(Header {
                name: CStr::from_ptr(name).to_string_lossy().into_owned(),
                value: (!value.is_null()).then(|| std::slice::from_raw_parts(value.cast::<u8>(), size).to_vec()),
            });
        }
    }
    headers
}

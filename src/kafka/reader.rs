//! Reads given partitions from given offsets in time order, on a thread, a bounded amount ahead. It belongs to no group.

use std::time::{Duration, Instant};

use rdkafka::{
    consumer::{BaseConsumer, Consumer},
    error::KafkaResult,
};
use tokio::{runtime::Handle, sync::mpsc};

use super::{
    Kafka, Point,
    client::{self, Complaints, Detached, is_about_connection},
    list_of,
    merge::{Flow, Lane, Merge},
    message::record,
    offsets_in,
    stall::Stall,
};
use crate::{
    domain::{Partition, Progress, Timestamp},
    error::{Result, Server},
    wire::Record,
};

const BATCH_RECORDS: usize = 500;
const BATCH_BYTES: usize = 256 << 10;
/// Every batch has a fixed cost in all three servers, so one that is not full keeps the next back for this long.
const LEAST_GAP: Duration = Duration::from_millis(5);
const IDLE_POLL: Duration = Duration::from_millis(100);
/// What is awaited may be a transaction's marker, which ends no poll.
const AWAITING_POLL: Duration = Duration::from_millis(5);
/// Live records are not kept back for a look at the ends, so one can overtake another that came this much earlier.
const LOOK_EVERY: Duration = Duration::from_millis(250);

const TUNING: &[(&str, &str)] = &[
    ("fetch.queue.backoff.ms", "10"),
    ("fetch.wait.max.ms", "100"),
    ("fetch.error.backoff.ms", "100"),
    ("fetch.max.bytes", "1048576"),
    ("max.partition.fetch.bytes", "131072"),
    // The merge has the buffers. With many partitions, a longer queue here doubles a worker's memory.
    ("queued.min.messages", "1000"),
    ("queued.max.messages.kbytes", "4096"),
];

/// Whatever had arrived, the earliest first. There may be no records, and only progress.
pub struct Fetched {
    /// Each with a moment before it reached Kafka.
    pub records: Vec<(Record, Timestamp)>,
    /// Every record from before this moment was in an earlier batch.
    pub behind_since: Timestamp,
    pub progress: Progress,
}

/// Dropping it ends the thread.
pub struct Reader<T>(mpsc::Receiver<Result<T>>);

struct Fetcher {
    kafka: Kafka,
    runtime: Handle,
    consumer: Detached<BaseConsumer<Complaints>>,
    merge: Merge,
    /// The ends that it follows. `None` if each partition's is fixed.
    follows: Option<Point>,
    looked: Option<Instant>,
    stall: Stall,
}

impl Kafka {
    /// Reads committed records for ever. `prepare` runs on the reader's thread.
    pub fn follow<T: Send + 'static>(
        &self,
        from: &Progress,
        prepare: impl Fn(Fetched) -> T + Send + 'static,
    ) -> Result<Reader<T>> {
        let lanes = from.next.iter().map(|(partition, next)| self.lane(partition, *next, from.read_at.get(partition)));
        self.read(Merge::new(lanes), Point::Stable, prepare)
    }

    /// Within one millisecond, stock comes before its orders, and an order before its payment.
    pub(super) fn lane(&self, partition: &Partition, from: i64, read_at: Option<&Timestamp>) -> Lane {
        let rank = self.0.inputs.iter().take_while(|topic| **topic != partition.topic).count();
        Lane::new(partition.clone(), rank, from, read_at.copied().unwrap_or_else(Timestamp::now))
    }

    /// Reading towards [`Point::End`] also gives the records of open and aborted transactions.
    pub(super) fn read<T: Send + 'static>(
        &self,
        merge: Merge,
        towards: Point,
        prepare: impl Fn(Fetched) -> T + Send + 'static,
    ) -> Result<Reader<T>> {
        let fixed = [
            ("group.id", self.0.group.as_str()),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("auto.offset.reset", "error"),
            ("isolation.level", if towards == Point::End { "read_uncommitted" } else { "read_committed" }),
        ];
        let (kafka, runtime, config) = (self.clone(), Handle::current(), self.config_with(TUNING, &fixed));
        let (consumer, follows) =
            (client::create(&config, Complaints::default())?, merge.is_endless().then_some(towards));
        let mut fetcher = Fetcher { kafka, runtime, consumer, merge, follows, looked: None, stall: Stall::new(config) };
        let (sender, receiver) = mpsc::channel(1);
        std::thread::spawn(move || {
            // A batch is cut only once there is room for it, so that it takes in all that came meanwhile.
            while let Ok(room) = fetcher.runtime.block_on(sender.reserve()) {
                match fetcher.fetch() {
                    Ok((fetched, is_full)) => {
                        let is_partial = !is_full && !fetched.records.is_empty();
                        room.send(Ok(prepare(fetched)));
                        if is_partial {
                            std::thread::sleep(LEAST_GAP);
                        }
                    }
                    // librdkafka may go on past what it could not read.
                    Err(error) => return room.send(Err(error)),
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

impl Fetcher {
    /// Also says whether the batch is full.
    fn fetch(&mut self) -> Result<(Fetched, bool)> {
        self.look_if(false)?;
        // A scan has more patience with the brokers, and its own limit to it.
        self.stall.end(&mut self.merge).or_else(|error| if self.follows.is_some() { Err(error) } else { Ok(()) })?;
        let behind_since = self.merge.read_at().map(|(_, at)| at).min().unwrap_or_else(Timestamp::now);
        let (mut records, mut bytes, started, mut is_drained) = (Vec::new(), 0, Instant::now(), false);
        while !is_full(records.len(), bytes) {
            if let Some(earliest) = self.merge.pop() {
                bytes += earliest.0.bytes();
                records.push(earliest);
                continue;
            }
            let patience = match self.merge.awaited().is_some() {
                true if started.elapsed() < IDLE_POLL => AWAITING_POLL,
                false if !is_drained => IDLE_POLL * u32::from(records.is_empty()),
                _ => break,
            };
            is_drained = self.take_in(patience).map_err(|error| self.consumer.context().explain(&error))?;
            self.look_if(!is_drained && self.merge.is_past_ends())?;
        }
        let read_at = self.merge.read_at().map(|(partition, at)| (partition.clone(), at)).collect();
        let (progress, is_full) = (Progress { next: self.merge.next(), read_at }, is_full(records.len(), bytes));
        Ok((Fetched { records, behind_since, progress }, is_full))
    }

    /// Learns which partitions have records waiting, if it is time to or a backlog has begun.
    fn look_if(&mut self, is_flooded: bool) -> Result<()> {
        let is_due = is_flooded || self.looked.is_none_or(|looked| looked.elapsed() >= LOOK_EVERY);
        if let Some(point) = self.follows.filter(|_| is_due) {
            self.looked = Some(Instant::now());
            let (at, partitions) = (Timestamp::now(), self.merge.partitions());
            self.merge.see_ends(&self.runtime.block_on(self.kafka.offsets(&partitions, point))?, at);
        }
        Ok(())
    }

    /// Moves up to a batch from librdkafka to the merge. Returns whether that was all.
    fn take_in(&mut self, mut patience: Duration) -> KafkaResult<bool> {
        // Not `pause` and `resume`: a broker whose partitions are all paused sleeps through a resume for up to a second.
        let Flow { stop, start } = self.merge.regulate();
        if !stop.is_empty() {
            self.consumer.incremental_unassign(&list_of(&stop))?;
        }
        if !start.is_empty() {
            self.consumer.incremental_assign(&list_of(&start))?;
        }
        let (mut count, mut bytes) = (0, 0);
        loop {
            let record = match self.consumer.poll(std::mem::take(&mut patience)) {
                Some(Ok(message)) => record(&message),
                Some(Err(error)) if !is_about_connection(&error) => return Err(error),
                Some(Err(_)) | None => break,
            };
            (count, bytes) = (count + 1, bytes + record.bytes());
            if !self.merge.push(record) || is_full(count, bytes) {
                return Ok(false);
            }
        }
        self.merge.see_positions(&offsets_in(&self.consumer.position()?));
        Ok(true)
    }
}

fn is_full(records: usize, bytes: usize) -> bool {
    records >= BATCH_RECORDS || bytes >= BATCH_BYTES
}

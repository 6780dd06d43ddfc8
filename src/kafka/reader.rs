//! Reads given partitions from given offsets in time order, on a thread, a bounded amount ahead. It belongs to no group.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    time::{Duration, Instant},
};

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
    domain::{Landmarks, Partition, Progress, Record, Timestamp},
    error::{Error, Result, Server, panic_message},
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
/// After this long without a look, a broker may have come back with a shorter log, and that may have grown again.
/// librdkafka notices only in a partition that it has had a record from since it last started to fetch it.
const BLIND: Duration = Duration::from_secs(3);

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
    /// Of the last records that have left the merge, and of the last that have entered it.
    given: Landmarks,
    fetched: Landmarks,
}

impl Kafka {
    /// Reads committed records for ever. `prepare` runs on the reader's thread.
    pub fn follow<T: Send + 'static>(
        &self,
        from: &Progress,
        prepare: impl Fn(Fetched) -> T + Send + 'static,
    ) -> Result<Reader<T>> {
        let lanes = from.next.iter().map(|(partition, next)| self.lane(partition, *next, from.read_at.get(partition)));
        self.read(Merge::new(lanes), from.landmarks.clone(), Point::Stable, prepare)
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
        landmarks: Landmarks,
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
        let (stall, given, fetched) = (Stall::new(config), landmarks.clone(), landmarks);
        let mut fetcher = Fetcher { kafka, runtime, consumer, merge, follows, looked: None, stall, given, fetched };
        let (sender, receiver) = mpsc::channel(1);
        std::thread::spawn(move || {
            // A batch is cut only once there is room for it, so that it takes in all that came meanwhile.
            while let Ok(room) = fetcher.runtime.block_on(sender.reserve()) {
                let next = catch_unwind(AssertUnwindSafe(|| {
                    let (fetched, is_full) = fetcher.fetch()?;
                    Ok((!is_full && !fetched.records.is_empty(), prepare(fetched)))
                }));
                let bug = |panic: Box<_>| Error::Unexpected(format!("the reader panicked: {}", panic_message(&*panic)));
                match next.map_err(bug).flatten() {
                    Ok((is_partial, batch)) => {
                        room.send(Ok(batch));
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
        self.0.recv().await.unwrap_or_else(|| Err(Error::Unexpected("the reader has stopped".into())))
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
        let given = || records.iter().rev().map(|(record, _)| record);
        move_landmarks(&mut self.given, given());
        move_landmarks(&mut self.fetched, self.merge.newest().chain(given()));
        let progress = Progress { next: self.merge.next(), read_at, landmarks: self.given.clone() };
        let is_full = is_full(records.len(), bytes);
        Ok((Fetched { records, behind_since, progress }, is_full))
    }

    /// Learns which partitions have records waiting, if it is time to or a backlog has begun.
    fn look_if(&mut self, is_flooded: bool) -> Result<()> {
        let is_due = is_flooded || self.looked.is_none_or(|looked| looked.elapsed() >= LOOK_EVERY);
        if let Some(point) = self.follows.filter(|_| is_due) {
            let previous = self.looked.replace(Instant::now());
            let (at, partitions) = (Timestamp::now(), self.merge.partitions());
            self.merge.see_ends(&self.runtime.block_on(self.kafka.offsets(&partitions, point))?, at);
            if previous.is_some_and(|previous| previous.elapsed() > BLIND) {
                self.runtime.block_on(self.check_landmarks())?;
                self.looked = Some(Instant::now());
            }
        }
        Ok(())
    }

    async fn check_landmarks(&self) -> Result<()> {
        let lows = self.kafka.offsets(&self.merge.partitions(), Point::Earliest).await?;
        let mut kept = self.fetched.clone();
        kept.retain(|partition, landmark| lows.get(partition).is_some_and(|low| landmark.offset >= *low));
        let offsets = kept.iter().map(|(partition, landmark)| (partition.clone(), landmark.offset)).collect();
        let is_intact = self.kafka.landmarks_at(&offsets).await? == kept;
        if is_intact { Ok(()) } else { Err(Server::Kafka.outage("it no longer has a record that was read")) }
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

/// Hashes least if the latest records come first.
fn move_landmarks<'a>(landmarks: &mut Landmarks, records: impl Iterator<Item = &'a Record>) {
    for record in records {
        let partition = record.partition();
        if landmarks.get(&partition).is_none_or(|known| known.offset < record.source.offset) {
            landmarks.insert(partition, record.landmark());
        }
    }
}

fn is_full(records: usize, bytes: usize) -> bool {
    records >= BATCH_RECORDS || bytes >= BATCH_BYTES
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Settings;

    #[tokio::test]
    async fn a_panic_on_the_readers_thread_is_no_outage() {
        let settings = Settings::parse("kafka.brokers = \"127.0.0.1:1\"", []).unwrap();
        let reader = Kafka::new(&settings).unwrap().follow::<()>(&Progress::default(), |_| panic!("a bug"));
        let error = reader.unwrap().next().await.unwrap_err();
        assert!(matches!(&error, Error::Unexpected(cause) if cause == "the reader panicked: a bug"), "{error:?}");
    }
}

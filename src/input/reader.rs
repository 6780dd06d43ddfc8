//! Reads given partitions from given offsets in time order, beside the caller and a bounded amount ahead of it.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures_util::FutureExt;
use tokio::{
    sync::{Notify, mpsc},
    time::Instant,
};

use super::{
    Log,
    merge::{Flow, Lane, Merge},
};
use crate::{
    domain::{Landmarks, Offsets, Partition, Progress, Record, Timestamp},
    error::{Error, Result, Server, panic_message},
    ports::{Consumer, Point},
};

const BATCH_RECORDS: usize = 2000;
const BATCH_BYTES: usize = 1 << 20;
/// The `percent_full` of a batch that is at either of those limits.
pub const FULL: u32 = 100;
const POLL: Duration = Duration::from_millis(100);
/// With no record for this long, a pool is idle, and asks its servers less often.
pub const IDLE_AFTER: Duration = Duration::from_secs(3);
const IDLE_POLL: Duration = Duration::from_millis(700);
/// What is awaited may be a transaction's marker, which ends no poll.
const AWAITING_POLL: Duration = Duration::from_millis(5);
/// A partition that gives nothing for this long is asked alone.
const STALL: Duration = Duration::from_millis(500);
/// Live records are not kept back for a look at the ends, so one can overtake another that came this much earlier.
const LOOK_EVERY: Duration = Duration::from_millis(250);
/// After this long without a look, a broker may have come back with a shorter log, and that may have grown again.
/// librdkafka notices only in a partition that it has had a record from since it last started to fetch it.
const BLIND: Duration = Duration::from_secs(3);

/// Whatever had arrived, the earliest first. There may be no records, and only progress.
pub struct Fetched {
    /// Each with a moment before it reached Kafka.
    pub records: Vec<(Record, Timestamp)>,
    /// Every record from before this moment was in an earlier batch.
    pub behind_since: Timestamp,
    pub progress: Progress,
    /// How near the batch is to either of its limits.
    pub percent_full: u32,
}

/// What is made of the first of the fetched records, and any that are left for the next time.
pub trait Prepared<T>: Future<Output = Result<(T, Option<Fetched>)>> + Send + 'static {}

impl<T, F: Future<Output = Result<(T, Option<Fetched>)>> + Send + 'static> Prepared<T> for F {}

/// Dropping it ends the reading.
pub struct Reader<T> {
    batches: mpsc::Receiver<Result<T>>,
    wanted: Arc<Notify>,
}

struct Fetcher {
    log: Log,
    consumer: Box<dyn Consumer>,
    merge: Merge,
    /// The ends that it follows. `None` if each partition's is fixed.
    follows: Option<Point>,
    looked: Option<Instant>,
    last_record: Instant,
    /// The record that the merge last waited for, and since when.
    awaited: Option<((Partition, i64), Instant)>,
    /// Of the last records that have left the merge, and of the last that have entered it.
    given: Landmarks,
    fetched: Landmarks,
}

impl Log {
    /// Reads committed records for ever. `prepare` runs beside the caller.
    pub fn follow<T: Send + 'static, F: Prepared<T>>(
        &self,
        from: &Progress,
        prepare: impl Fn(Fetched) -> F + Send + Sync + 'static,
    ) -> Result<Reader<T>> {
        let lanes = from.next.iter().map(|(partition, next)| self.lane(partition, *next, from.read_at.get(partition)));
        self.read(Merge::new(lanes), from.landmarks.clone(), Point::Stable, prepare)
    }

    /// Within one millisecond, stock comes before its orders, and an order before its payment.
    pub(super) fn lane(&self, partition: &Partition, from: i64, read_at: Option<&Timestamp>) -> Lane {
        let rank = self.ranked.iter().take_while(|topic| **topic != partition.topic).count();
        Lane::new(partition.clone(), rank, from, read_at.copied().unwrap_or_else(|| self.host.now()))
    }

    /// Reading towards [`Point::End`] also gives the records of open and aborted transactions.
    pub(super) fn read<T: Send + 'static, F: Prepared<T>>(
        &self,
        merge: Merge,
        landmarks: Landmarks,
        towards: Point,
        prepare: impl Fn(Fetched) -> F + Send + Sync + 'static,
    ) -> Result<Reader<T>> {
        let consumer = self.port.consumer(towards, merge.wants_few())?;
        let follows = merge.is_endless().then_some(towards);
        let (log, given, fetched) = (self.clone(), landmarks.clone(), landmarks);
        let (looked, last_record) = (None, Instant::now());
        let fetcher = Fetcher { log, consumer, merge, follows, looked, last_record, awaited: None, given, fetched };
        let ((sender, batches), wanted) = (mpsc::channel(1), Arc::new(Notify::new()));
        self.port.spawn(Box::pin(fetcher.run(sender, wanted.clone(), prepare)));
        Ok(Reader { batches, wanted })
    }
}

impl<T> Reader<T> {
    /// After an error, the reader is of no further use.
    pub async fn next(&mut self) -> Result<T> {
        if self.batches.is_empty() {
            self.wanted.notify_one();
        }
        self.batches.recv().await.unwrap_or_else(|| Err(stopped()))
    }
}

fn stopped() -> Error {
    Error::Unexpected("the reader has stopped".into())
}

impl Fetcher {
    async fn run<T, F: Prepared<T>>(
        mut self,
        batches: mpsc::Sender<Result<T>>,
        wanted: Arc<Notify>,
        prepare: impl Fn(Fetched) -> F + Sync,
    ) {
        let (mut was_partial, mut left) = (false, None);
        // A batch takes in all that comes until the last has been taken. After one that was not full, there is no
        // backlog to prepare ahead, so it goes on until it is wanted.
        while let Ok(room) = batches.reserve().await {
            if was_partial {
                tokio::select! {
                    biased;
                    () = wanted.notified() => {}
                    () = batches.closed() => return,
                }
            }
            let next = async {
                let fetched = match left.take() {
                    Some(left) => left,
                    None => self.fetch().await?,
                };
                was_partial = fetched.percent_full < FULL && !fetched.records.is_empty();
                // Preparing may wait out an outage, and must not outlast whoever wanted the batch.
                tokio::select! {
                    biased;
                    prepared = prepare(fetched) => prepared,
                    () = batches.closed() => Err(stopped()),
                }
            };
            let bug = |panic: Box<_>| Error::Unexpected(format!("the reader panicked: {}", panic_message(&*panic)));
            match AssertUnwindSafe(next).catch_unwind().await.map_err(bug).flatten() {
                Ok((batch, rest)) => {
                    left = rest;
                    room.send(Ok(batch));
                }
                // The consumer may go on past what it could not read.
                Err(error) => return room.send(Err(error)),
            }
        }
    }

    async fn fetch(&mut self) -> Result<Fetched> {
        self.look_if(false).await?;
        // A scan has more patience with the brokers, and its own limit to it.
        self.end_stall().await.or_else(|error| if self.follows.is_some() { Err(error) } else { Ok(()) })?;
        let behind_since = self.merge.read_at().map(|(_, at)| at).min().unwrap_or_else(|| self.log.host.now());
        let (mut records, mut bytes, started, mut is_drained) = (Vec::new(), 0, Instant::now(), false);
        while percent_full(records.len(), bytes) < FULL {
            if let Some(earliest) = self.merge.pop() {
                bytes += earliest.0.bytes();
                records.push(earliest);
                continue;
            }
            let patience = match self.merge.awaited().is_some() {
                true if started.elapsed() < POLL => AWAITING_POLL,
                false if !is_drained => self.patience() * u32::from(records.is_empty()),
                _ => break,
            };
            is_drained = self.take_in(patience).await?;
            self.look_if(!is_drained && self.merge.is_past_ends()).await?;
        }
        if !records.is_empty() {
            self.last_record = Instant::now();
        }
        let read_at = self.merge.read_at().map(|(partition, at)| (partition.clone(), at)).collect();
        let given = || records.iter().rev().map(|(record, _)| record);
        move_landmarks(&mut self.given, given());
        move_landmarks(&mut self.fetched, self.merge.newest().chain(given()));
        let progress = Progress { next: self.merge.next(), read_at, landmarks: self.given.clone() };
        Ok(Fetched { percent_full: percent_full(records.len(), bytes), records, behind_since, progress })
    }

    fn patience(&self) -> Duration {
        if self.follows.is_some() && self.last_record.elapsed() >= IDLE_AFTER { IDLE_POLL } else { POLL }
    }

    /// Learns which partitions have records waiting, if it is time to or a backlog has begun.
    async fn look_if(&mut self, is_flooded: bool) -> Result<()> {
        let is_due = is_flooded || self.looked.is_none_or(|looked| looked.elapsed() >= LOOK_EVERY);
        if let Some(point) = self.follows.filter(|_| is_due) {
            let previous = self.looked.replace(Instant::now());
            let (at, partitions) = (self.log.host.now(), self.merge.partitions());
            self.merge.see_ends(&self.log.offsets(&partitions, point).await?, at);
            if previous.is_some_and(|previous| previous.elapsed() > BLIND) {
                self.check_landmarks().await?;
                self.looked = Some(Instant::now());
            }
        }
        Ok(())
    }

    /// A consumer passes over aborted records without a word, so the merge could wait for them for ever.
    async fn end_stall(&mut self) -> Result<()> {
        let Some((partition, offsets)) = self.merge.awaited() else { return Ok(()) };
        let record = (partition.clone(), offsets.start);
        match &self.awaited {
            Some((awaited, since)) if *awaited == record && since.elapsed() >= STALL => {
                let first = self.consumer.first_record(partition, offsets).await;
                self.awaited = Some((record.clone(), Instant::now()));
                self.merge.see_fetched(&Offsets::from([(record.0, first?)]));
            }
            Some((awaited, _)) if *awaited == record => {}
            _ => self.awaited = Some((record, Instant::now())),
        }
        Ok(())
    }

    /// Moves up to a batch from the consumer to the merge. Returns whether that was all.
    async fn take_in(&mut self, mut patience: Duration) -> Result<bool> {
        let Flow { stop, start } = self.merge.regulate();
        self.consumer.assign(&stop, &start)?;
        let (mut count, mut bytes) = (0, 0);
        while let Some(record) = self.consumer.poll(std::mem::take(&mut patience)).await? {
            (count, bytes) = (count + 1, bytes + record.bytes());
            if !self.merge.push(record) || percent_full(count, bytes) == FULL {
                return Ok(false);
            }
        }
        self.merge.see_fetched(&self.consumer.fetched()?);
        Ok(true)
    }

    async fn check_landmarks(&mut self) -> Result<()> {
        let lows = self.log.offsets(&self.merge.partitions(), Point::Earliest).await?;
        let mut kept = self.fetched.clone();
        kept.retain(|partition, landmark| lows.get(partition).is_some_and(|low| landmark.offset >= *low));
        let offsets = kept.iter().map(|(partition, landmark)| (partition.clone(), landmark.offset)).collect();
        let is_intact = self.log.landmarks_at(&offsets).await? == kept;
        if is_intact { Ok(()) } else { Err(Server::Kafka.outage("it no longer has a record that was read")) }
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

pub(super) fn percent_full(records: usize, bytes: usize) -> u32 {
    (100 * records / BATCH_RECORDS).max(100 * bytes / BATCH_BYTES).min(FULL as usize) as u32
}

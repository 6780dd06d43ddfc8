//! Orders whose payment may have come, but has not been decided: it waits in Kafka, or is a dead letter. An acceptance
//! or an amendment counts as a payment here.

use fastbloom::BloomFilter;
use foldhash::quality::FixedState;
use futures_util::TryStreamExt;

use super::Worker;
use crate::{
    domain::{Id, Offsets, Record},
    error::Result,
    input::{Reading, Scan},
    ports::Point,
};

/// This makes about one order in ten thousand million pass for a payer, and one in a thousand at ten million payers.
const BITS_EACH: usize = 48;
const MAX_BITS: usize = 20 << 23;
const HASHES: u32 = 16;
/// Room for the payments that come while a backlog is decided.
const NEWCOMERS: usize = 200_000;

/// A set in bounded memory. It may hold an order that was never added, which only keeps a hold for longer.
pub struct Payers(BloomFilter<FixedState>);

/// The payers among the records that workers have yet to handle.
pub struct Lookahead {
    pub payers: Payers,
    /// A transaction that is open may yet be committed, so this also reads those.
    tail: Scan,
}

impl Payers {
    fn with_room_for(count: usize, worker: &Worker) -> Self {
        let bits = (count.max(1000) * BITS_EACH).min(MAX_BITS);
        Self(
            BloomFilter::with_num_bits(bits)
                .hasher(FixedState::with_seed(worker.engine.host.random().0 as u64))
                .hashes(HASHES),
        )
    }

    pub fn contains(&self, order: &Id) -> bool {
        self.0.contains(order)
    }

    pub async fn in_dead_letters(worker: &Worker) -> Result<Self> {
        let topics = Vec::from_iter(worker.settings.payment_topics());
        let (mut letters, count) = worker.engine.store.letters_of_orders(&topics).await?;
        let mut payers = Self::with_room_for(count, worker);
        while let Some(page) = letters.try_next().await? {
            let letters = page.iter().map(|kept| (&kept.letter.record, kept.letter.cause.order_id.as_ref()));
            payers.add(letters.collect(), worker).await?;
        }
        Ok(payers)
    }

    async fn add_all(&mut self, scan: &mut Scan, worker: &Worker) -> Result<()> {
        while let Some(records) = scan.next().await? {
            self.add(records.iter().map(|record| (record, None)).collect(), worker).await?;
        }
        Ok(())
    }

    /// Each record comes with the order that it is known to be about.
    async fn add(&mut self, records: Vec<(&Record, Option<&Id>)>, worker: &Worker) -> Result<()> {
        let (records, named): (Vec<_>, Vec<_>) = records.into_iter().unzip();
        let add = |index: usize, readings: Vec<Reading>| {
            self.0.extend(readings.iter().filter_map(|reading| reading.payer(named[index])));
        };
        worker.decoder.decode_each(&records, add).await
    }
}

impl Lookahead {
    /// Reads the backlog once. It starts from MySQL's checkpoints, as what is in flight may yet be voided.
    pub async fn start(worker: &Worker) -> Result<Self> {
        let handled = worker.engine.store.checkpoints().await?.next;
        let ends = worker.log.offsets_of(worker.settings.payment_topics(), Point::Stable).await?;
        let from: Offsets = ends.keys().map(|at| (at.clone(), handled.get(at).copied().unwrap_or(0))).collect();
        let waiting: u64 = ends.iter().map(|(partition, end)| end.abs_diff(from[partition])).sum();
        let mut payers = Payers::with_room_for(waiting as usize + NEWCOMERS, worker);
        payers.add_all(&mut worker.log.scan(&from, &ends)?, worker).await?;
        Ok(Self { payers, tail: worker.log.tail(&ends)? })
    }

    /// Afterwards it knows of all that had reached Kafka when this was called.
    pub async fn read_on(&mut self, worker: &Worker) -> Result<()> {
        self.tail.extend_to(worker.log.offsets_of(worker.settings.payment_topics(), Point::End).await?);
        self.payers.add_all(&mut self.tail, worker).await
    }
}

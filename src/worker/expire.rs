//! Ends holds whose time is up, but only once every payment that may have come in time has been decided.

use std::time::Duration;

use futures_util::TryStreamExt;
use tokio::time::Instant;

use super::{Worker, activity::Cadence, payers::Payers};
use crate::{
    domain::{Action, Event, Id, Offsets, Step, Timestamp, reached},
    error::Result,
    ports::{Pages, Point},
};

pub const LOOK_EVERY: Duration = Duration::from_millis(250);
const IDLE_LOOK_EVERY: Duration = Duration::from_secs(2);
/// Holds that are kept are found anew by every sweep, so a sweep is followed by this many times its search in rest.
const REST_FACTOR: u32 = 5;
/// A search also takes long if the worker or MySQL stalls in it.
const LONGEST_REST: Duration = Duration::from_secs(10);

/// Holds that were due at `now` may end once the order topics have been handled up to `ends`.
pub struct Watermark {
    now: Timestamp,
    ends: Offsets,
}

/// Which holds were due at a moment, and have no dead letter to keep them.
pub struct Sweep {
    cutoff: Timestamp,
    letters_cutoff: Timestamp,
    letters: Payers,
    /// How long it has taken to find them.
    search: Duration,
}

/// Ends only by failing.
pub async fn run(worker: &Worker) -> Result<()> {
    let job = worker.health.job("ending holds");
    let attempt = || async {
        let Some(watermark) = Watermark::note(worker).await? else { return Ok(None) };
        while !watermark.is_reached(worker).await? {
            job.goes_on();
            tokio::time::sleep(LOOK_EVERY).await;
        }
        watermark.expire(worker).await.map(Some)
    };
    loop {
        match job.retrying(attempt).await? {
            Some(rest) => tokio::time::sleep(rest).await,
            None => worker.activity.rest(Cadence { busy: LOOK_EVERY, idle: IDLE_LOOK_EVERY }).await,
        }
    }
}

impl Watermark {
    /// `None` if no hold is due, or if the timer is not running.
    pub async fn note(worker: &Worker) -> Result<Option<Self>> {
        let (store, settings) = (&worker.engine.store, &worker.settings);
        // The time comes first, so that whatever reached Kafka before it lies before the ends.
        let (asked, now) = (Instant::now(), worker.engine.clock().await?);
        if !store.has_holds_due(now - settings.holds.grace).await? {
            return Ok(None);
        }
        let handled = store.checkpoints().await?.next;
        let ends = worker.log.offsets_of(settings.topics.orders(), Point::End).await?;
        // A log that was cut short would seem to be read to its end. The reader is about to stop the pool.
        if ends.iter().any(|(partition, end)| handled.get(partition) > Some(end)) {
            return Ok(None);
        }
        let timer = store.saw_kafka(settings.holds.recovery_grace, asked.elapsed()).await?;
        Ok(timer.is_running().then_some(Self { now, ends }))
    }

    pub async fn is_reached(&self, worker: &Worker) -> Result<bool> {
        Ok(reached(&worker.engine.store.checkpoints().await?.next, &self.ends))
    }

    /// Returns how long to rest.
    pub async fn expire(self, worker: &Worker) -> Result<Duration> {
        let mut sweep = Sweep::at(self.now, worker).await?;
        let mut due = sweep.start(worker);
        while let Some(orders) = sweep.next(&mut due).await? {
            sweep.expire(orders, worker).await?;
        }
        Ok(sweep.rest())
    }
}

impl Sweep {
    pub async fn at(now: Timestamp, worker: &Worker) -> Result<Self> {
        let (started, holds) = (Instant::now(), &worker.settings.holds);
        let letters = Payers::in_dead_letters(worker).await?;
        let (cutoff, letters_cutoff) = (now - holds.grace, now - holds.dead_letter_grace);
        Ok(Self { cutoff, letters_cutoff, letters, search: started.elapsed() })
    }

    pub fn is_due(&self, order: &Id, deadline: Timestamp) -> bool {
        deadline < self.cutoff && (deadline < self.letters_cutoff || !self.letters.contains(order))
    }

    pub fn start<'a>(&self, worker: &'a Worker) -> Pages<'a, (Id, Timestamp)> {
        worker.engine.store.holds_due(self.cutoff)
    }

    /// The next of the orders whose holds are due.
    pub async fn next(&mut self, holds: &mut Pages<'_, (Id, Timestamp)>) -> Result<Option<Vec<Id>>> {
        let (started, page) = (Instant::now(), holds.try_next().await?);
        self.search += started.elapsed();
        let due = |(order, deadline)| self.is_due(&order, deadline).then_some(order);
        Ok(page.map(|page| page.into_iter().filter_map(due).collect()))
    }

    pub fn timeout(&self, order: Id) -> Event {
        Action::Order(order, Step::Expire(self.cutoff)).into()
    }

    /// Ends their holds, unless the timer has been paused meanwhile.
    pub async fn expire(&self, orders: Vec<Id>, worker: &Worker) -> Result<()> {
        if orders.is_empty() || worker.engine.store.timer().await?.paused_until.is_some() {
            return Ok(());
        }
        worker.engine.submit(&Vec::from_iter(orders.into_iter().map(|order| self.timeout(order)))).await.map(drop)
    }

    /// How long until the next sweep.
    pub fn rest(&self) -> Duration {
        (self.search * REST_FACTOR).clamp(LOOK_EVERY, LONGEST_REST)
    }
}

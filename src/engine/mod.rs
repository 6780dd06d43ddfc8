//! Decides events and makes the decisions durable. Workers and commands all go through here.
//!
//! [`Engine::decide`] gives a [`Ticket`], and only [`Engine::settle`] turns one into the [`Committed`] that anything
//! may be acknowledged with. In between, a decision can be voided at any moment.

mod decide;
mod epoch;
mod metrics;
mod pace;
mod preview;
mod rebuild;
mod settle;
pub mod verify;

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

pub use metrics::Metrics;
pub use preview::Rehearsal;
use tokio::sync::broadcast;

use crate::{
    domain::{Entry, Event, Head, Outcome, Timestamp},
    error::{Error, Result},
    mysql::{Addition, Committed, Ledger, Locked, Mode, PoolState, Recalled},
    ports::Backoff,
    redis::Redis,
    settings::Settings,
};

/// An old view of the pool's row costs a refusal or a voided batch at worst, so it saves a query per batch.
const STATE_FRESH_FOR: Duration = Duration::from_millis(100);
/// How many items a process remembers anything about.
const MAX_REMEMBERED_ITEMS: usize = 100_000;
/// How often a command decides again after its decisions were voided.
const SUBMIT_ATTEMPTS: usize = 20;

pub struct Engine {
    ledger: Ledger,
    redis: Redis,
    metrics: Arc<Metrics>,
    state: Mutex<Option<(PoolState, Instant)>>,
    resident: Mutex<decide::Resident>,
    /// Held while settling, so that the tasks of one process queue here rather than in MySQL.
    settler: tokio::sync::Mutex<settle::Settler>,
    redis_failing_since: Mutex<Option<Instant>>,
    commits: broadcast::Sender<Arc<Vec<Entry>>>,
    /// Held from a commit's last statements until its entries are in `commits`.
    committing: tokio::sync::Mutex<()>,
}

/// The point of history that some outcomes depend on. They are true once MySQL has it.
#[derive(Clone, Copy, Debug)]
pub struct Ticket {
    epoch: u64,
    head: Head,
}

/// The outcomes of the first events of a batch: at least one, if there is one.
pub struct Decided {
    pub outcomes: Vec<Outcome>,
    pub ticket: Ticket,
}

impl Engine {
    /// Connects to MySQL. Redis may be away.
    pub async fn open(settings: &Settings, metrics: Arc<Metrics>) -> Result<Self> {
        let ledger = Ledger::open(settings).await?;
        Ok(Self {
            redis: Redis::new(settings, ledger.identity())?,
            ledger,
            metrics,
            state: Mutex::default(),
            resident: Mutex::default(),
            settler: tokio::sync::Mutex::default(),
            redis_failing_since: Mutex::default(),
            commits: broadcast::Sender::new(2),
            committing: tokio::sync::Mutex::default(),
        })
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub fn redis(&self) -> &Redis {
        &self.redis
    }

    /// The entries that this process commits from now on. A slow receiver misses some.
    pub fn commits(&self) -> broadcast::Receiver<Arc<Vec<Entry>>> {
        self.commits.subscribe()
    }

    /// Waits out a commit of this process, if one is under way. No other process can commit meanwhile.
    pub async fn own_commit_ended(&self) {
        drop(self.committing.lock().await);
    }

    /// Decides the events in order, and waits until that is durable.
    pub async fn submit(&self, events: &[Event]) -> Result<Vec<Outcome>> {
        let events: Vec<&Event> = events.iter().collect();
        let mut outcomes = Vec::with_capacity(events.len());
        let (mut backoff, mut attempts) = (Backoff::default(), 0);
        while outcomes.len() < events.len() {
            let attempt = async {
                let decided = self.decide(&events[outcomes.len()..], None).await?;
                self.settle(decided.ticket).await.map(|_| decided.outcomes)
            };
            match attempt.await {
                Err(Error::Voided(_)) if attempts < SUBMIT_ATTEMPTS => {
                    attempts += 1;
                    backoff.wait().await;
                }
                settled => {
                    outcomes.extend(settled?);
                    attempts = 0;
                }
            }
        }
        Ok(outcomes)
    }

    /// What the events would come to, by the Rust rules on committed data. Changes nothing.
    pub async fn preview(&self, events: &[Event]) -> Result<Vec<Outcome>> {
        let events: Vec<&Event> = events.iter().collect();
        let mut outcomes = Vec::with_capacity(events.len());
        while outcomes.len() < events.len() {
            let Recalled { mut books, events: recalled, .. } = self.ledger.recall(&events[outcomes.len()..]).await?;
            let events = &events[outcomes.len()..][..recalled];
            books.levels = self.ledger.levels(&books.items_of(events)).await?;
            outcomes.extend(events.iter().map(|event| books.decide(&event.action, Timestamp::now()).split().0));
        }
        Ok(outcomes)
    }

    /// The clock that deadlines are set by: that of whichever server decides.
    pub async fn clock(&self) -> Result<Timestamp> {
        let state = self.recent_state().await?;
        Ok(match state.mode {
            Mode::Redis => self.redis.peek().await?.0,
            Mode::Mysql => state.now,
        })
    }

    /// The pool's row, read now. Fails if the pool is stopped.
    pub async fn state(&self) -> Result<PoolState> {
        self.remember(self.ledger.state().await?)
    }

    /// False if the pool was last seen deciding in MySQL.
    pub fn may_need_redis(&self) -> bool {
        self.state.lock().unwrap().as_ref().is_none_or(|(state, _)| state.mode == Mode::Redis)
    }

    async fn recent_state(&self) -> Result<PoolState> {
        let recent = self.state.lock().unwrap().clone().filter(|(_, read)| read.elapsed() < STATE_FRESH_FOR);
        match recent {
            Some((state, _)) => state.running(),
            None => self.state().await,
        }
    }

    fn remember(&self, state: PoolState) -> Result<PoolState> {
        *self.state.lock().unwrap() = Some((state.clone(), Instant::now()));
        state.running()
    }

    fn forget_state(&self) {
        self.state.lock().unwrap().take();
    }

    async fn lock(&self) -> Result<Locked<'_>> {
        let locked = self.ledger.lock().await?;
        self.remember(locked.state.clone())?;
        Ok(locked)
    }

    async fn commit(&self, locked: Locked<'_>, addition: Addition) -> Result<Committed> {
        let _committing = self.committing.lock().await;
        let committed = locked.commit(&addition).await?;
        for run in addition.entries.chunk_by(|a, b| a.decision.kind() == b.decision.kind()) {
            self.metrics.entries.add(run[0].decision.kind(), run.len());
        }
        // Nobody listens unless this process is the publisher.
        self.commits.send(Arc::new(addition.entries)).ok();
        Ok(committed)
    }
}

//! Decides events and makes the decisions durable. Workers, and all commands but `recover`, go through here.
//!
//! [`Engine::decide`] gives a [`Ticket`], and only [`Engine::commit`] turns one into the [`Committed`] that a
//! checkpoint needs. In between, a decision can be voided at any moment.

mod commit;
mod decide;
mod drift;
mod epoch;
mod holds;
mod metrics;
mod pace;
mod preview;
mod state;
mod unknown;
pub mod verify;

use std::sync::{Arc, Mutex, MutexGuard};

pub use drift::{Comparison, Finding, MAX_FINDINGS};
pub use metrics::Metrics;
pub use preview::Preview;
use tokio::{sync::broadcast, time::Instant};

use crate::{
    domain::{Entry, Event, HashSet, Head, Item, Landmarks, Offsets, Outcome},
    error::{Error, Result},
    ports::{Backoff, Decider, Host, PoolState, Store},
    settings::Settings,
};

/// How many items a process remembers anything about.
const MAX_REMEMBERED_ITEMS: usize = 100_000;
/// How often a command decides again after its decisions were voided.
const SUBMIT_ATTEMPTS: usize = 20;

pub struct Engine {
    pub store: Arc<dyn Store>,
    pub decider: Arc<dyn Decider>,
    pub host: Arc<dyn Host>,
    pub metrics: Arc<Metrics>,
    tracks_shipping: bool,
    memory: Mutex<Memory>,
    holds: Mutex<holds::Holds>,
    /// Held while committing, so that the tasks of one process queue here rather than in MySQL.
    committer: tokio::sync::Mutex<commit::Committer>,
    /// Held from a commit's last statements until its entries are in `commits`.
    appending: tokio::sync::Mutex<()>,
    commits: broadcast::Sender<Arc<Vec<Entry>>>,
    /// A command verifies the ledger once, and has none.
    verifier: Option<verify::Verifier>,
}

/// What this process has learnt from the servers.
struct Memory {
    /// The furthest head that it has seen committed. MySQL must never lose it.
    known: Head,
    /// The pool's row, and when it was read.
    state: Option<(PoolState, Instant)>,
    /// When it last asked for the row, of the times that it got an answer.
    asked_at: Instant,
    /// How often it went so long without one that a restore could have passed unnoticed.
    gaps: u64,
    /// The count of gaps and lost contacts when the ledger was last verified.
    verified_at: Option<u64>,
    /// An epoch, and the items whose levels Redis was given in it. If Redis has lost one, it says so.
    resident: (u64, HashSet<Item>),
    redis_failing_since: Option<Instant>,
}

/// The point of history that some outcomes depend on. They are true once MySQL has it.
#[derive(Clone, Copy, Debug)]
pub struct Ticket {
    epoch: u64,
    head: Head,
}

/// Proof that MySQL has committed the ledger up to a point. Only this module can make one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Committed(Head);

/// The outcomes of the first events of a batch: at least one, if there is one.
pub struct Decided {
    pub outcomes: Vec<Outcome>,
    pub ticket: Ticket,
}

/// The oldest of [`Engine::commits`] that is left, without waiting.
pub fn next_commit(commits: &mut broadcast::Receiver<Arc<Vec<Entry>>>) -> Option<Arc<Vec<Entry>>> {
    // The first call fails if commits were missed.
    commits.try_recv().or_else(|_| commits.try_recv()).ok()
}

impl Committed {
    pub fn seq(self) -> u64 {
        self.0.seq
    }
}

impl Engine {
    /// Redis may be away, and the pool stopped.
    pub async fn open(
        store: Arc<dyn Store>,
        decider: Arc<dyn Decider>,
        host: Arc<dyn Host>,
        settings: &Settings,
    ) -> Result<Self> {
        let (asked_at, known) = (Instant::now(), store.state(None).await?.head);
        let (state, gaps, verified_at, resident, redis_failing_since) = Default::default();
        let memory = Memory { known, state, asked_at, gaps, verified_at, resident, redis_failing_since }.into();
        let (metrics, holds, committer, appending) = Default::default();
        let (commits, tracks_shipping) = (broadcast::Sender::new(2), settings.shipping.tracked);
        Ok(Self {
            store,
            decider,
            host,
            metrics,
            tracks_shipping,
            memory,
            holds,
            committer,
            appending,
            commits,
            verifier: None,
        })
    }

    /// Decides the events in order, and waits until that is durable.
    pub async fn submit(&self, events: &[Event]) -> Result<Vec<Outcome>> {
        let events: Vec<&Event> = events.iter().collect();
        let mut outcomes = Vec::with_capacity(events.len());
        let (mut backoff, mut attempts) = (Backoff::default(), 0);
        while outcomes.len() < events.len() {
            let attempt = async {
                let decided = self.decide(&events[outcomes.len()..], None).await?;
                self.commit(decided.ticket).await.map(|_| decided.outcomes)
            };
            match attempt.await {
                Err(Error::Voided(_)) if attempts < SUBMIT_ATTEMPTS => {
                    attempts += 1;
                    backoff.wait().await;
                }
                ended => {
                    outcomes.extend(ended?);
                    attempts = 0;
                }
            }
        }
        Ok(outcomes)
    }

    /// Moves the input's checkpoints past records whose outcomes are committed.
    pub async fn advance_checkpoints(&self, next: &Offsets, landmarks: &Landmarks, proof: Committed) -> Result<()> {
        self.store.advance(next, landmarks, proof.0).await
    }

    /// The entries that this process commits from now on. A slow receiver misses some.
    pub fn commits(&self) -> broadcast::Receiver<Arc<Vec<Entry>>> {
        self.commits.subscribe()
    }

    /// Waits out a commit of this process, if one is under way. No other process can commit meanwhile.
    pub async fn wait_for_own_commit(&self) {
        drop(self.appending.lock().await);
    }

    /// The first committed entries from `first` to `last`, whoever committed them. There may be none.
    pub async fn committed_entries(&self, first: u64, last: u64) -> Result<Vec<Entry>> {
        // Past the head, MySQL would step over every row of a commit under way.
        let seqs = first..=last.min(self.state().await?.head.seq);
        if seqs.is_empty() {
            return Ok(Vec::new());
        }
        self.verify().await?;
        self.store.entries(seqs).await
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap()
    }
}

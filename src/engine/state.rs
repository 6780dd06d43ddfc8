//! Reads and locks the pool's row. Each read checks that the ledger still has what this process last saw in it.

use std::time::Duration;

use tokio::time::Instant;

use super::{Committed, Engine, verify::stop_for_loss};
use crate::{
    domain::{Head, Timestamp},
    error::{Error, Result},
    ports::{Mode, PoolState, Transaction},
};

/// An old view of the pool's row costs a refusal or a voided batch at worst, so it saves a query per batch. A busy
/// worker's ticks read it more often than this.
const FRESH_FOR: Duration = Duration::from_millis(300);
/// No backup is restored in less.
const SHORTEST_RESTORE: Duration = Duration::from_secs(2);

impl Engine {
    /// Fails if the pool is stopped.
    pub async fn state(&self) -> Result<PoolState> {
        self.state_even_if_stopped().await?.running()
    }

    pub async fn state_even_if_stopped(&self) -> Result<PoolState> {
        let (asked_at, known) = (Instant::now(), self.known().0);
        let state = self.store.state(Some(known)).await?;
        if self.accept(&state, known, asked_at) { Ok(state) } else { Err(self.stop_for_lost(known).await) }
    }

    /// The furthest commit that this process has seen, without asking MySQL.
    pub fn known(&self) -> Committed {
        Committed(self.memory().known)
    }

    /// The clock that deadlines are set by: that of whichever server decides.
    pub async fn clock(&self) -> Result<Timestamp> {
        let state = self.recent_state().await?;
        Ok(match state.mode {
            Mode::Redis => self.decider.peek().await?.0,
            Mode::Mysql => state.now,
        })
    }

    /// False if the pool was last seen deciding in MySQL.
    pub fn may_need_redis(&self) -> bool {
        self.memory().state.as_ref().is_none_or(|(state, _)| state.mode == Mode::Redis)
    }

    pub(super) async fn recent_state(&self) -> Result<PoolState> {
        match self.remembered_state() {
            Some(state) => state.running(),
            None => self.state().await,
        }
    }

    fn remembered_state(&self) -> Option<PoolState> {
        self.memory().state.clone().filter(|(_, read)| read.elapsed() < FRESH_FOR).map(|(state, _)| state)
    }

    /// As [`Engine::lock`] with no round trip, if all that this process knows says that the pool is at that point.
    pub(super) async fn presume(&self, epoch: u64, head: Head) -> Result<Option<Box<dyn Transaction + '_>>> {
        let is_current = |state: &PoolState| state.epoch == epoch && self.known().0 == head && self.is_verified();
        let Some(state) = self.remembered_state().filter(is_current) else { return Ok(None) };
        let (until, state) = (state.now + SHORTEST_RESTORE / 2, PoolState { head, ..state }.running()?);
        self.store.presume(state, until).await.map(Some)
    }

    /// The ledger must be verified and running.
    pub(super) async fn lock(&self) -> Result<Box<dyn Transaction + '_>> {
        loop {
            self.verify().await?;
            let (asked_at, known) = (Instant::now(), self.known().0);
            let transaction = self.store.lock(Some(known)).await?;
            if !self.accept(transaction.state(), known, asked_at) {
                transaction.roll_back().await?;
                return Err(self.stop_for_lost(known).await);
            }
            transaction.state().clone().running()?;
            if self.is_verified() {
                return Ok(transaction);
            }
            transaction.roll_back().await?;
        }
    }

    pub(super) fn learn(&self, head: Head) -> Committed {
        let known = &mut self.memory().known;
        *known = std::cmp::max_by_key(head, *known, |head| head.seq);
        Committed(head)
    }

    /// Remembers the state, unless the ledger has lost `known`.
    fn accept(&self, state: &PoolState, known: Head, asked_at: Instant) -> bool {
        if !state.is_intact || state.head.seq < known.seq {
            return false;
        }
        self.learn(state.head);
        let mut memory = self.memory();
        memory.gaps += u64::from(memory.asked_at.elapsed() > SHORTEST_RESTORE);
        (memory.state, memory.asked_at) = (Some((state.clone(), Instant::now())), memory.asked_at.max(asked_at));
        true
    }

    async fn stop_for_lost(&self, known: Head) -> Error {
        stop_for_loss(&*self.store, known.seq, "this process saw there").await
    }
}

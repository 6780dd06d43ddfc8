//! When Redis is wrong there is one cure: a new epoch, which voids whatever is not yet durable and wipes Redis.

use std::time::Duration;

use tokio::time::Instant;

use super::{Engine, verify::stop_for_loss};
use crate::{
    error::Result,
    ports::{Caller, Chain, Mode, PoolState, Refusal, Reply, Request},
};

impl Engine {
    /// Ends `epoch`, unless it has ended.
    pub async fn void(&self, epoch: u64) -> Result<()> {
        self.raise_epoch(epoch).await.map(drop)
    }

    pub(super) async fn void_because(&self, epoch: u64, cause: &str) -> Result<()> {
        if self.raise_epoch(epoch).await? {
            tracing::warn!(epoch, "discarded Redis's state, as {cause}; the events in flight are decided again");
        }
        Ok(())
    }

    async fn raise_epoch(&self, epoch: u64) -> Result<bool> {
        // The wipe would destroy the evidence that it is MySQL that is wrong.
        let (_, chain) = self.watching_redis(self.decider.peek()).await?;
        if let Some(chain) = chain {
            self.require_durable(chain).await?;
        }
        let raised = self.store.raise_epoch(epoch, chain.map_or(epoch, |chain| chain.epoch.max(epoch)) + 1).await;
        self.memory().state = None;
        raised
    }

    async fn require_durable(&self, chain: Chain) -> Result<()> {
        if self.store.contains(chain.durable).await? {
            return Ok(());
        }
        Err(stop_for_loss(&*self.store, chain.durable.seq, "Redis saw committed").await)
    }

    /// Does what it takes for the next call not to be refused.
    pub(super) async fn resolve(&self, refusal: Refusal, epoch: u64) -> Result<()> {
        match refusal {
            Refusal::Diverged => self.void_because(epoch, "it lacks committed decisions").await,
            Refusal::Stale(chain) => {
                let state = self.state().await?;
                if state.epoch < chain.epoch || state.head.seq < chain.durable.seq {
                    self.void_because(state.epoch, "it is ahead of MySQL").await?;
                }
                Ok(())
            }
            Refusal::Outdated(chain) => self.commit_head(chain.epoch, chain.head).await.map(drop),
            Refusal::Unchained | Refusal::Missing(_) => Ok(()),
        }
    }

    /// Tells Redis what is durable, checks that the two agree, and learns whether Redis could decide.
    /// Returns its chain, if that counts.
    pub async fn tick(&self, state: &PoolState) -> Result<Option<Chain>> {
        let caller = Caller { epoch: state.epoch, head: state.head };
        // First, since it runs even when Redis is full, and frees what is durable or of an older epoch.
        let ticked = self.watching_redis(self.decider.tick(caller)).await?;
        if state.mode == Mode::Mysql || self.redis_failing_for().is_some() {
            // A Redis that is full or read-only may answer everything but this.
            let reply = self.watching_redis(self.decider.decide(caller, &Request::default())).await?;
            self.memory().redis_failing_since = None;
            if let Reply::Refused(Refusal::Stale(chain)) = reply {
                self.require_durable(chain).await?;
            }
        }
        match ticked {
            _ if state.mode == Mode::Mysql => Ok(None),
            Reply::Done(chain) => Ok(chain),
            Reply::Refused(refusal) => self.resolve(refusal, state.epoch).await.map(|()| None),
        }
    }

    /// Changes the mode, unless it is pinned or is that already. Returns whether it did.
    pub async fn switch(&self, mode: Mode) -> Result<bool> {
        let switched = self.store.switch(mode).await;
        self.memory().state = None;
        switched
    }

    /// Since the first call that failed after Redis last decided.
    pub fn redis_failing_for(&self) -> Option<Duration> {
        self.memory().redis_failing_since.map(|since| since.elapsed())
    }

    pub(super) async fn watching_redis<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        let started = Instant::now();
        call.await.inspect_err(|_| {
            self.memory().redis_failing_since.get_or_insert(started);
        })
    }
}

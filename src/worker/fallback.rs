//! Watches Redis, and moves the pool's decisions to MySQL and back.

use std::sync::Arc;

use tokio::time::Instant;

use super::{Job, Worker, activity::Cadence};
use crate::{
    domain::Head,
    error::{Result, Server},
    ports::{Mode, PoolState},
};

/// A tick is also how an idle worker learns of others' commits.
const TICKS: Cadence = Cadence::millis(250, 650);

struct Watch<'a> {
    worker: &'a Worker,
    job: &'a Job<'a>,
    healthy_since: Option<Instant>,
    /// Redis's head at the last tick, if MySQL did not have it.
    uncommitted: Option<Head>,
}

pub async fn watch_redis(worker: Arc<Worker>) -> Result<()> {
    let job = worker.health.job("watching Redis");
    let mut watch = Watch { worker: &worker, job: &job, healthy_since: None, uncommitted: None };
    let mut known = worker.engine.known();
    loop {
        job.note(watch.tick().await)?;
        if std::mem::replace(&mut known, worker.engine.known()) != known || !worker.health.is_well() {
            worker.activity.stir();
        }
        worker.activity.rest(TICKS).await;
    }
}

impl Watch<'_> {
    async fn tick(&mut self) -> Result<()> {
        let Worker { engine, health, .. } = self.worker;
        let state = engine.state().await?;
        health.answered(Server::Mysql);
        if !state.mode.uses_redis(state.pinned) {
            health.answered(Server::Redis);
            self.healthy_since = None;
            return Ok(());
        }
        match engine.tick(&state).await {
            Ok(chain) => {
                health.answered(Server::Redis);
                let previous = std::mem::replace(&mut self.uncommitted, chain.map(|chain| chain.head));
                self.uncommitted.take_if(|head| head.seq <= state.head.seq);
                // Its decider may be dead, and the decision should not wait for the next one to become true.
                if let Some(head) = self.uncommitted.filter(|head| previous == Some(*head)) {
                    engine.commit_head(state.epoch, head).await?;
                }
                self.consider_returning(&state).await
            }
            Err(error) if error.server() == Some(Server::Redis) => {
                self.job.tolerate(error)?;
                self.consider_falling_back(&state).await
            }
            Err(error) => Err(error),
        }
    }

    async fn consider_falling_back(&mut self, state: &PoolState) -> Result<()> {
        let Worker { engine, settings, .. } = self.worker;
        self.healthy_since = None;
        engine.store.note_redis_failure().await?;
        let due =
            settings.fallback.after.zip(engine.redis_failing_for()).is_some_and(|(after, failing)| failing >= after);
        if due && state.mode == Mode::Redis && engine.switch(Mode::Mysql).await? {
            tracing::warn!("deciding in MySQL until Redis is back");
        }
        Ok(())
    }

    /// Redis must have been well for every worker, or one that cannot reach it would fall back again.
    async fn consider_returning(&mut self, state: &PoolState) -> Result<()> {
        let (engine, needed) = (&self.worker.engine, self.worker.settings.fallback.return_after);
        if self.healthy_since.get_or_insert_with(Instant::now).elapsed() >= needed
            && state.mode == Mode::Mysql
            && engine.store.redis_healthy_for().await? >= needed
            && engine.switch(Mode::Redis).await?
        {
            tracing::info!("deciding in Redis again");
        }
        Ok(())
    }
}

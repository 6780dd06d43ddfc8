//! Keeps the store's index for look-ups close behind the ledger.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use super::Worker;
use crate::error::Result;

const EVERY: Duration = Duration::from_secs(5);
/// Unless the pool is idle, it rests this many times as long as it has worked.
const REST_FACTOR: u32 = 30;

pub async fn run(worker: Arc<Worker>) -> Result<()> {
    let (engine, job) = (&worker.engine, worker.health.job("indexing for look-ups"));
    loop {
        let started = Instant::now();
        let is_behind = job.retrying(|| engine.store.index_for_look_ups()).await?;
        if !is_behind {
            tokio::time::sleep(EVERY).await;
        } else if worker.activity.is_busy() {
            tokio::time::sleep(EVERY.min(started.elapsed() * REST_FACTOR)).await;
        }
    }
}

//! Compares Redis with MySQL now and then. A wrong level can sell nothing, as every commit checks what it read; this
//! finds one before a buyer has to wait for the cure.

use std::sync::Arc;

use super::Worker;
use crate::{engine::Comparison, error::Result};

pub async fn run(worker: Arc<Worker>) -> Result<()> {
    let Some(every) = worker.settings.reconcile.every else { return Ok(()) };
    loop {
        tokio::time::sleep(every).await;
        worker.health.job("reconciling").retrying(|| check(&worker)).await?;
    }
}

async fn check(worker: &Worker) -> Result<()> {
    let comparison = Comparison::of(&worker.engine).await?;
    if let Some(first) = comparison.drifts.first() {
        tracing::warn!(differences = comparison.drifts.len(), "Redis differs from MySQL, and is discarded: {first}");
    }
    comparison.repair(&worker.engine).await
}

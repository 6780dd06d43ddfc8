//! `run --until-idle`.

use std::{sync::Arc, time::Duration};

use tokio_util::sync::CancellationToken;

use super::{Worker, expire::Watermark};
use crate::{domain::reached, error::Result, kafka::Point};

pub async fn shut_down_when_idle(worker: Arc<Worker>, shutdown: CancellationToken) -> Result<()> {
    while !worker.health.retrying(|| is_idle(&worker)).await? {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    shutdown.cancel();
    Ok(())
}

/// Whether the pool's workers have handled all input, ended the holds that are due, and published every result.
async fn is_idle(worker: &Worker) -> Result<bool> {
    let ledger = worker.engine.ledger();
    let ends = worker.kafka.offsets_of(worker.settings.topics.inputs(), Point::Stable).await?;
    if !reached(&ledger.positions().await?.next, &ends) {
        return Ok(false);
    }
    if let Some(watermark) = Watermark::note(worker).await?
        && watermark.is_reached(worker).await?
    {
        watermark.expire(worker).await?;
    }
    Ok(worker.engine.state().await?.head().seq <= ledger.published().await?)
}

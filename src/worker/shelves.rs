//! Keeps the store ready for dated counts, so that one does not hold up the sale behind it.

use std::{sync::Arc, time::Duration};

use super::Worker;
use crate::error::Result;

const EVERY: Duration = Duration::from_secs(5);

pub async fn run(worker: Arc<Worker>) -> Result<()> {
    if !worker.settings.shipping.tracked {
        return Ok(());
    }
    loop {
        worker.health.job("indexing the shelves").retrying(|| worker.engine.store.prepare_for_counts()).await?;
        tokio::time::sleep(EVERY).await;
    }
}

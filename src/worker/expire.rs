//! Ends holds whose time is up, but only once every payment that may have come in time has been decided.

use std::{sync::Arc, time::Duration};

use tokio_util::sync::CancellationToken;

use super::Worker;
use crate::{
    domain::{Action, Event, Offsets, Outcome, Step, Timestamp, reached},
    error::Result,
    kafka::Point,
};

const LOOK_EVERY: Duration = Duration::from_millis(250);
const HOLDS_AT_ONCE: usize = 2000;

/// Holds with a deadline before `cutoff` may end once the workers have handled the order topics up to `ends`.
pub struct Watermark {
    cutoff: Timestamp,
    ends: Offsets,
}

pub async fn run(worker: Arc<Worker>, consumed: CancellationToken) -> Result<()> {
    let attempt = || async {
        if let Some(watermark) = Watermark::note(&worker).await? {
            while !watermark.expire_if_reached(&worker).await? {
                tokio::time::sleep(LOOK_EVERY).await;
            }
        }
        Ok(())
    };
    while let Some(done) = consumed.run_until_cancelled(worker.health.retrying(attempt)).await {
        done?;
        tokio::time::sleep(LOOK_EVERY).await;
    }
    Ok(())
}

impl Watermark {
    /// `None` if no hold is due, or if the recovery grace is not over.
    pub async fn note(worker: &Worker) -> Result<Option<Self>> {
        let (ledger, settings) = (worker.engine.ledger(), &worker.settings);
        // The time comes first, so that whatever reached Kafka before it lies before the ends.
        let now = worker.engine.clock().await?;
        let cutoff = now - settings.holds.grace;
        if !ledger.has_holds_due(cutoff).await? {
            return Ok(None);
        }
        let ends = worker.kafka.offsets_of(settings.topics.orders(), Point::End).await?;
        let allowed_from = ledger.saw_kafka(settings.holds.recovery_grace).await?;
        Ok((now >= allowed_from).then_some(Self { cutoff, ends }))
    }

    /// Returns whether it was reached.
    pub async fn expire_if_reached(&self, worker: &Worker) -> Result<bool> {
        let ledger = worker.engine.ledger();
        if !reached(&ledger.positions().await?.next, &self.ends) {
            return Ok(false);
        }
        loop {
            let due = ledger.holds_due(self.cutoff, HOLDS_AT_ONCE).await?;
            let timeouts = Vec::from_iter(due.into_iter().map(|id| Event::from(Action::Order(id, Step::Timeout))));
            worker.trust_ledger().await?;
            if !worker.engine.submit(&timeouts).await?.contains(&Outcome::Entry(())) {
                return Ok(true);
            }
        }
    }
}

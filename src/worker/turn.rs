//! The duties that one worker at a time does for the pool. The turn only saves double work: if two workers believe
//! that they have it, results are sent twice and timeouts are repeats.

use std::{sync::Arc, time::Duration};

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::{Worker, expire, publish::Publisher, reconcile};
use crate::{
    domain::Hash,
    error::{Result, Server},
};

/// A dead or frozen worker keeps the turn this long.
const LENGTH: Duration = Duration::from_secs(3);
const RENEW_EVERY: Duration = Duration::from_millis(250);

struct Turn {
    worker: Arc<Worker>,
    holder: Hash,
    publisher: Arc<Publisher>,
}

/// Ends after `consumed`, once this worker's decisions are published or are another worker's to publish.
pub async fn run(worker: Arc<Worker>, consumed: CancellationToken) -> Result<()> {
    let turn = Turn { holder: Hash::random(), publisher: Arc::new(Publisher::new(worker.clone())), worker };
    loop {
        let last_try = consumed.is_cancelled();
        let held = async {
            if turn.worker.health.is_failing(Server::Kafka) {
                return Ok(false);
            }
            match turn.take(LENGTH).await? {
                Some(published) => turn.hold(published, &consumed).await,
                None => Ok(false),
            }
        };
        let finished = held.await.or_else(|error| turn.worker.health.bear(error).map(|()| false))?;
        if finished || last_try {
            return Ok(());
        }
        consumed.run_until_cancelled(tokio::time::sleep(RENEW_EVERY)).await;
    }
}

impl Turn {
    /// Also saves how far results are published, and returns that if the turn is this worker's.
    async fn take(&self, length: Duration) -> Result<Option<u64>> {
        // A worker that cannot reach Kafka leaves the turn to any that can.
        let length = if self.worker.health.is_failing(Server::Kafka) { Duration::ZERO } else { length };
        self.worker.engine.ledger().take_turn(self.holder, length, self.publisher.published()).await
    }

    /// Returns true if the work is finished, and false if the turn was lost.
    async fn hold(&self, published: u64, consumed: &CancellationToken) -> Result<bool> {
        // Tasks of their own: publishing takes as much time as deciding does.
        let (mut publishing, mut duties) = (JoinSet::new(), JoinSet::new());
        publishing.spawn(self.publisher.clone().run(published, consumed.clone()));
        duties.spawn(self.publisher.clone().keep_marks());
        duties.spawn(expire::run(self.worker.clone(), consumed.clone()));
        duties.spawn(reconcile::run(self.worker.clone()));
        loop {
            let ended = tokio::select! {
                Some(ended) = publishing.join_next() => ended,
                Some(ended) = duties.join_next() => ended,
                () = tokio::time::sleep(RENEW_EVERY) => Ok(Ok(())),
            };
            ended.unwrap_or_else(|failure| std::panic::resume_unwind(failure.into_panic()))?;
            if publishing.is_empty() {
                return self.take(Duration::ZERO).await.map(|_| true);
            }
            if self.take(LENGTH).await?.is_none() {
                return Ok(false);
            }
        }
    }
}

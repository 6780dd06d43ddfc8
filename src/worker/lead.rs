//! One worker at a time leads the pool, under a lease: it reads all input, publishes results and expires holds.
//!
//! The lease gives the input one order, and saves double work. The books do not depend on it: of two workers that
//! believe that they lead, the second to decide a record finds a repeat, and results are sent twice.

use std::{sync::Arc, time::Duration};

use tokio_util::sync::CancellationToken;

use super::{Worker, consume, dead_letters, publish::Publisher, reconcile, tasks::Tasks};
use crate::{
    domain::Hash,
    error::{Result, Server},
    health::Job,
};

/// A leader that is dead, frozen or cut off from MySQL keeps the lease this long.
const LENGTH: Duration = Duration::from_secs(3);
const RENEW_EVERY: Duration = Duration::from_millis(250);
/// A worker that a server has failed for this long leaves the lease to any other.
const GIVE_WAY_AFTER: Duration = Duration::from_secs(3);

struct Lease {
    worker: Arc<Worker>,
    holder: Hash,
    publisher: Arc<Publisher>,
}

/// Ends after `shutdown`, once this worker's decisions are published or are another worker's to publish.
pub async fn run(worker: Arc<Worker>, shutdown: CancellationToken) -> Result<()> {
    let lease = Lease { holder: Hash::random(), publisher: Arc::new(Publisher::new(worker.clone())), worker };
    let Worker { health, metrics, .. } = &*lease.worker;
    let (renewing, reading) = (health.job("renewing the lease"), health.job("reading events"));
    let mut is_announced = false;
    while !shutdown.is_cancelled() {
        match renewing.note(lease.renew().await)? {
            Some(Some(published)) => {
                let led = lease.lead(published, &shutdown, [&renewing, &reading]).await;
                metrics.leading.set(0);
                is_announced = false;
                led.or_else(|error| reading.bear(error))?;
                // Whatever ended its work, the others get the first chance to go on with it.
                renewing.note(lease.claim(Duration::ZERO, Duration::ZERO).await)?;
                shutdown.run_until_cancelled(tokio::time::sleep(RENEW_EVERY)).await;
            }
            Some(None) if is_announced => reading.is_running(),
            Some(None) => {
                tracing::info!("standing by while another worker is reading partitions");
                is_announced = true;
            }
            None => {}
        }
        shutdown.run_until_cancelled(tokio::time::sleep(RENEW_EVERY)).await;
    }
    Ok(())
}

impl Lease {
    /// Returns how far results are published, if the lease is this worker's.
    async fn renew(&self) -> Result<Option<u64>> {
        let Worker { health, engine, .. } = &*self.worker;
        let is_needed = |server: &Server| *server != Server::Redis || engine.may_need_redis();
        if health.failing_for(GIVE_WAY_AFTER).iter().any(is_needed) {
            // It leads only for as long as no fitter worker wants to.
            return self.claim(Duration::ZERO, LENGTH).await;
        }
        self.claim(LENGTH, Duration::ZERO).await
    }

    async fn claim(&self, length: Duration, vacant: Duration) -> Result<Option<u64>> {
        self.worker.engine.ledger().claim_lease(self.holder, length, vacant, self.publisher.published()).await
    }

    /// Returns when the work is finished, or another worker has the lease.
    async fn lead(&self, published: u64, shutdown: &CancellationToken, jobs: [&Job<'_>; 2]) -> Result<()> {
        let ([renewing, reading], ledger) = (jobs, self.worker.engine.ledger());
        ledger.start_read_times().await?;
        ledger.note_subscription(&self.worker.settings).await?;
        self.worker.metrics.leading.set(1);
        tracing::info!("leading the pool");

        let (mut tasks, consumed) = (Tasks::default(), CancellationToken::new());
        tasks.work.spawn(consume::run(self.worker.clone(), shutdown.clone(), consumed.clone()));
        tasks.work.spawn(self.publisher.clone().run(published, consumed.clone()));
        tasks.work.spawn(dead_letters::forward(self.worker.clone(), consumed));
        tasks.duties.spawn(self.publisher.clone().keep_marks());
        tasks.duties.spawn(reconcile::run(self.worker.clone()));
        loop {
            if let Ok(finished) = tokio::time::timeout(RENEW_EVERY, tasks.finish()).await {
                return finished;
            }
            reading.is_running();
            // It goes on after a failure: MySQL may be away for all, and then nobody else leads either.
            if renewing.note(self.renew().await)? == Some(None) {
                return Ok(());
            }
        }
    }
}

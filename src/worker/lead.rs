//! One worker at a time leads the pool, under a lease: it reads all input, publishes results and expires holds.
//!
//! The lease gives the input one order, and saves double work. The ledger does not depend on it: of two workers that
//! believe that they lead, the second to decide a record finds a repeat, and results are sent twice.

use std::{sync::Arc, time::Duration};

use tokio_util::sync::CancellationToken;

use super::{
    Job, Worker, activity::Cadence, consume, dead_letters, levels, look_ups, publish::Publisher, reconcile, shelves,
    tasks::Tasks,
};
use crate::{
    domain::Hash,
    error::{Result, Server},
};

/// A leader that is dead, frozen or cut off from MySQL keeps the lease this long.
const LENGTH: Duration = Duration::from_secs(3);
const RENEW_EVERY: Duration = Duration::from_millis(250);
const RENEWALS: Cadence = Cadence { busy: RENEW_EVERY, idle: Duration::from_millis(1500) };
/// A worker that a server has failed for this long leaves the lease to any other.
const GIVE_WAY_AFTER: Duration = Duration::from_secs(3);
/// Likewise for a fault. Others are likely to have it too, and each new leader takes a few seconds to report it.
const FAULT_GIVES_WAY_AFTER: Duration = Duration::from_secs(30);

struct Lease<'a> {
    worker: &'a Arc<Worker>,
    holder: Hash,
    publisher: Arc<Publisher>,
    renewing: Job<'a>,
    /// Its failures end a lead, so it outlasts them.
    reading: Job<'a>,
}

enum Holder {
    This { published: u64 },
    Another,
    Unknown,
}

/// Ends after `shutdown`, once this worker's decisions are published or are another worker's to publish.
pub async fn run(worker: Arc<Worker>, shutdown: CancellationToken) -> Result<()> {
    let lease = Lease {
        worker: &worker,
        holder: worker.engine.host.random(),
        publisher: Arc::new(Publisher::new(worker.clone())),
        renewing: worker.health.job("renewing the lease"),
        reading: worker.health.job("reading events"),
    };
    let mut is_announced = false;
    while !shutdown.is_cancelled() {
        match lease.renew().await? {
            Holder::This { published } => {
                let led = lease.lead(published, &shutdown).await;
                worker.engine.metrics.leading.set(0);
                is_announced = false;
                led.or_else(|error| lease.reading.tolerate(error))?;
                // Whatever ended its work, the others get the first chance to go on with it.
                lease.claim(Duration::ZERO, Duration::ZERO).await?;
                shutdown.run_until_cancelled(tokio::time::sleep(RENEW_EVERY)).await;
            }
            Holder::Another if is_announced => lease.reading.goes_on(),
            Holder::Another => {
                tracing::info!("standing by while another worker is reading partitions");
                is_announced = true;
            }
            Holder::Unknown => {}
        }
        shutdown.run_until_cancelled(tokio::time::sleep(RENEW_EVERY)).await;
    }
    Ok(())
}

impl Lease<'_> {
    async fn renew(&self) -> Result<Holder> {
        let Worker { health, engine, .. } = &**self.worker;
        let is_needed = |server: &Server| *server != Server::Redis || engine.may_need_redis();
        if health.failing_for(GIVE_WAY_AFTER).iter().any(is_needed) || health.has_fault_for(FAULT_GIVES_WAY_AFTER) {
            // It leads only for as long as no fitter worker wants to.
            return self.claim(Duration::ZERO, LENGTH).await;
        }
        self.claim(LENGTH, Duration::ZERO).await
    }

    async fn claim(&self, length: Duration, vacant: Duration) -> Result<Holder> {
        let claimed = self.worker.engine.store.claim_lease(self.holder, length, vacant, self.publisher.published());
        let holder = claimed.await.map(|own| own.map_or(Holder::Another, |published| Holder::This { published }));
        Ok(self.renewing.note(holder)?.unwrap_or(Holder::Unknown))
    }

    /// Returns when the work is finished, or another worker has the lease.
    async fn lead(&self, published: u64, shutdown: &CancellationToken) -> Result<()> {
        self.worker.engine.store.date_unread_partitions().await?;
        self.worker.engine.metrics.leading.set(1);
        tracing::info!("leading the pool");

        let (mut tasks, consumed) = (Tasks::default(), CancellationToken::new());
        let moved = Arc::new(levels::Moved::after(published));
        tasks.work.spawn(consume::run(self.worker.clone(), shutdown.clone(), consumed.clone()));
        tasks.work.spawn(self.publisher.clone().run(published, moved.clone(), consumed.clone()));
        tasks.work.spawn(dead_letters::forward(self.worker.clone(), consumed));
        tasks.work.spawn(levels::run(self.worker.clone(), moved));
        tasks.duties.spawn(self.publisher.clone().keep_checkpoints());
        tasks.duties.spawn(reconcile::run(self.worker.clone()));
        tasks.duties.spawn(shelves::run(self.worker.clone()));
        tasks.duties.spawn(look_ups::run(self.worker.clone()));
        loop {
            tokio::select! {
                biased;
                finished = tasks.finish() => return finished,
                () = self.worker.activity.rest(RENEWALS) => {}
            }
            self.reading.goes_on();
            // It goes on if that is unknown: MySQL may be away for all, and then nobody else leads either.
            if let Holder::Another = self.renew().await? {
                return Ok(());
            }
        }
    }
}

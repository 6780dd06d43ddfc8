//! `stockd run`. Every worker watches the servers. The one that leads does the pool's work, and the rest stand by.
//!
//! `lead` starts `consume`, whose `session` decides events, and `publish` beside it. `expire` and `catch_up` end holds.
//! `checkout` decides events that come over HTTP, on any worker.

mod activity;
mod catch_up;
mod checkout;
mod consume;
mod dead_letters;
mod expire;
mod fallback;
mod health;
mod idle;
mod lead;
mod levels;
mod look_ups;
mod payers;
mod publish;
mod reconcile;
mod requests;
mod session;
mod shelves;
mod tasks;

use std::{sync::Arc, time::Duration};

use activity::{Activity, Cadence};
use checkout::Checkout;
pub use checkout::Room;
pub use health::{Health, Job};
pub use requests::{PATIENCE, Requests, Unavailable};
use tasks::Tasks;
use tokio_util::sync::CancellationToken;

use crate::{
    engine::Engine,
    error::{Error, Result, Server},
    input::{Decoder, Log},
    ports::{Backoff, Output, Point, Ports, TroubleKind},
    settings::Settings,
};

/// Work that is still in flight after this is abandoned, which is as safe as a crash.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(10);
const KAFKA_PROBES: Cadence = Cadence::millis(1000, 5000);
const REPORT_EVERY: Duration = Duration::from_millis(500);

pub struct Worker {
    pub engine: Engine,
    settings: Settings,
    log: Log,
    output: Arc<dyn Output>,
    decoder: Arc<Decoder>,
    health: Arc<Health>,
    checkout: Checkout,
    activity: Activity,
}

impl Worker {
    /// Waits for MySQL and Kafka for as long as it takes, but fails at once if one refuses access or is not set up.
    pub async fn start<F>(settings: &Settings, health: Arc<Health>, connect: impl Fn() -> F) -> Result<Arc<Self>>
    where
        F: Future<Output = Result<Ports>>,
    {
        let decoder = Arc::new(Decoder::new(settings)?);
        if let Some(registry) = decoder.registry()
            && let Err(denied @ Error::Denied(..)) = registry.has_format().await
        {
            return Err(denied);
        }
        let attempt = || async {
            let Ports { store, decider, input, output, host } = connect().await?;
            let log = Log::new(input, host.clone(), &settings.topics);
            let mut engine = Engine::open(store, decider, host, settings).await?;
            let state = engine.state().await?;
            if state.mode.uses_redis(state.pinned)
                && let Err(denied @ Error::Denied(..)) = engine.decider.peek().await
            {
                return Err(denied);
            }
            // Dead letters and levels can wait for their topics.
            log.partitions(settings.topics.inputs().chain([settings.topics.results.as_str()])).await?;
            engine.keep_verified(log.clone(), settings).await?;
            let (settings, decoder, health) = (settings.clone(), decoder.clone(), health.clone());
            let (checkout, activity) = Default::default();
            Ok(Arc::new(Self { engine, settings, log, output, decoder, health, checkout, activity }))
        };
        let (job, mut backoff) = (health.job("starting"), Backoff::default());
        loop {
            match attempt().await {
                Err(error) if !matches!(error, Error::Denied(..) | Error::Uninitialised(..)) => job.tolerate(error)?,
                started => return started,
            }
            backoff.wait().await;
        }
    }

    /// Runs until `shutdown`, and then finishes the work in flight.
    pub async fn run(self: Arc<Self>, until_idle: bool, shutdown: CancellationToken) -> Result<()> {
        let mut tasks = Tasks::default();
        tasks.duties.spawn(fallback::watch_redis(self.clone()));
        tasks.duties.spawn(self.clone().watch_kafka());
        tasks.duties.spawn(self.clone().report_troubles());
        if until_idle {
            tasks.duties.spawn(idle::shut_down_when_idle(self.clone(), shutdown.clone()));
        }
        // The last checkouts come before the lead ends, so that their results are published.
        let mut finish = shutdown.clone();
        if self.settings.http.checkout_token.is_some() {
            finish = CancellationToken::new();
            tasks.duties.spawn(checkout::run(self.clone(), shutdown.clone(), finish.clone()));
        }
        tasks.work.spawn(lead::run(self.clone(), finish));

        let abandon = async {
            shutdown.cancelled().await;
            tokio::time::sleep(SHUTDOWN_TIMEOUT).await;
            tracing::warn!("leaving work in flight; the next worker will do it");
        };
        tokio::select! {
            biased;
            finished = tasks.finish() => finished,
            () = abandon => Ok(()),
        }
    }

    /// librdkafka waits out an outage in silence, so this is what notices one.
    async fn watch_kafka(self: Arc<Self>) -> Result<()> {
        let probe = || async {
            self.log.offsets_of(self.settings.topics.inputs(), Point::End).await?;
            self.health.answered(Server::Kafka);
            if self.engine.metrics.leading.get() == 1 {
                self.engine.store.saw_kafka(self.settings.holds.recovery_grace, Duration::ZERO).await?;
            }
            Ok(())
        };
        loop {
            self.health.job("watching Kafka").retrying(probe).await?;
            self.activity.rest(KAFKA_PROBES).await;
        }
    }

    /// Lets `stockd status` see them. An outage that only a standby has is none of the pool's.
    async fn report_troubles(self: Arc<Self>) -> Result<()> {
        loop {
            self.activity.rest(Cadence { busy: REPORT_EVERY, idle: 10 * REPORT_EVERY }).await;
            let mut troubles = self.health.troubles();
            troubles.retain(|trouble| trouble.kind != TroubleKind::Outage || self.engine.metrics.leading.get() == 1);
            if !troubles.is_empty()
                && let Err(error) = self.engine.store.report_troubles(&troubles, 4 * REPORT_EVERY).await
            {
                tracing::debug!("could not report what is failing: {error}");
            }
        }
    }
}

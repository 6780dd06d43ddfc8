//! `stockd run`. Every worker watches the servers. The one that leads does the pool's work, and the rest stand by.

mod batch;
mod catch_up;
mod consume;
mod dead_letters;
mod expire;
mod fallback;
mod health;
mod idle;
mod lead;
mod payers;
mod publish;
mod reconcile;
mod session;
mod tasks;

use std::{sync::Arc, time::Duration};

pub use health::{Health, Job, Trouble, TroubleKind};
use tasks::Tasks;
use tokio_util::sync::CancellationToken;

use crate::{
    engine::{Engine, Metrics, verify},
    error::{Error, Result, Server},
    input::Decoder,
    kafka::{Kafka, Point},
    ports::Backoff,
    settings::Settings,
};

/// Work that is still in flight after this is abandoned, which is as safe as a crash.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(10);
const REPORT_EVERY: Duration = Duration::from_millis(500);

pub struct Worker {
    pub settings: Settings,
    pub engine: Engine,
    pub kafka: Kafka,
    pub health: Arc<Health>,
    pub metrics: Arc<Metrics>,
    decoder: Arc<Decoder>,
    /// The count of MySQL's failures when the ledger was last compared with the result topic.
    witnessed: tokio::sync::Mutex<Option<u64>>,
}

impl Worker {
    /// Waits for MySQL and Kafka for as long as it takes, but fails at once if one refuses access or is not set up.
    pub async fn start(settings: &Settings, health: Arc<Health>) -> Result<Arc<Self>> {
        let (decoder, kafka) = (Arc::new(Decoder::new(settings)?), Kafka::new(settings)?);
        let metrics = Arc::<Metrics>::default();
        let attempt = || async {
            let engine = Engine::open(settings, metrics.clone()).await?;
            engine.state().await?;
            if let Err(denied @ Error::Denied(..)) = engine.redis().peek().await {
                return Err(denied);
            }
            // Dead letters can wait for their topic.
            kafka.partitions(settings.topics.all().filter(|topic| *topic != settings.topics.dead_letters)).await?;
            let (settings, kafka, health, metrics) = (settings.clone(), kafka.clone(), health.clone(), metrics.clone());
            let (decoder, witnessed) = (decoder.clone(), None.into());
            let worker = Self { settings, engine, kafka, health, metrics, decoder, witnessed };
            worker.trust_ledger().await.map(|()| Arc::new(worker))
        };
        let (job, mut backoff) = (health.job("starting"), Backoff::default());
        loop {
            match attempt().await {
                Err(error) if !matches!(error, Error::Denied(..) | Error::Uninitialised(..)) => job.bear(error)?,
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
        tasks.work.spawn(lead::run(self.clone(), shutdown.clone()));

        let abandon = async {
            shutdown.cancelled().await;
            tokio::time::sleep(SHUTDOWN_TIMEOUT).await;
            tracing::warn!("leaving work in flight; the next worker will do it");
        };
        tokio::select! {
            finished = tasks.finish() => finished,
            () = abandon => Ok(()),
        }
    }

    /// Nothing is decided on a MySQL that was out of contact until the result topic has vouched for it.
    async fn trust_ledger(&self) -> Result<()> {
        let mut witnessed = self.witnessed.lock().await;
        let failures = self.engine.ledger().failures();
        if *witnessed != Some(failures) {
            self.engine.state().await?;
            verify::check(&self.settings, &self.kafka, self.engine.ledger()).await?;
            *witnessed = Some(failures);
        }
        Ok(())
    }

    /// librdkafka waits out an outage in silence, so this is what notices one.
    async fn watch_kafka(self: Arc<Self>) -> Result<()> {
        let probe = || async {
            self.kafka.offsets_of(self.settings.topics.inputs(), Point::End).await?;
            self.health.answered(Server::Kafka);
            if self.metrics.leading.get() == 1 {
                self.engine.ledger().saw_kafka(self.settings.holds.recovery_grace, Duration::ZERO).await?;
            }
            Ok(())
        };
        loop {
            self.health.job("watching Kafka").retrying(probe).await?;
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    /// Lets `stockd status` see them. An outage that only a standby has is none of the pool's.
    async fn report_troubles(self: Arc<Self>) -> Result<()> {
        loop {
            tokio::time::sleep(REPORT_EVERY).await;
            let mut troubles = self.health.troubles();
            troubles.retain(|trouble| trouble.kind != TroubleKind::Outage || self.metrics.leading.get() == 1);
            if !troubles.is_empty()
                && let Err(error) = self.engine.ledger().report_troubles(&troubles, 4 * REPORT_EVERY).await
            {
                tracing::debug!("could not report what is failing: {error}");
            }
        }
    }
}

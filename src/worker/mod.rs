//! `stockd run`. Every worker consumes its share of the partitions and watches the servers; the one that has the turn
//! also publishes results and expires holds.

mod batch;
mod consume;
mod dead_letters;
mod expire;
mod fallback;
mod idle;
mod publish;
mod reconcile;
mod session;
mod turn;

use std::{sync::Arc, time::Duration};

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::{
    engine::Engine,
    error::{Error, Result, Server},
    health::Health,
    kafka::{Kafka, Point},
    metrics::Metrics,
    retry::Backoff,
    settings::Settings,
    wire::Decoder,
    witness,
};

/// Work that is still in flight after this is abandoned, which is as safe as a crash.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(10);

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
            kafka.partitions(settings.topics.all()).await?;
            let (settings, kafka, health, metrics) = (settings.clone(), kafka.clone(), health.clone(), metrics.clone());
            let worker =
                Self { settings, engine, kafka, health, metrics, decoder: decoder.clone(), witnessed: None.into() };
            worker.trust_ledger().await.map(|()| Arc::new(worker))
        };
        let mut backoff = Backoff::default();
        loop {
            match attempt().await {
                Err(outage @ Error::Outage(..)) => health.bear(outage)?,
                started => return started,
            }
            backoff.wait().await;
        }
    }

    /// Runs until `shutdown`, and then finishes the work in flight.
    pub async fn run(self: Arc<Self>, until_idle: bool, shutdown: CancellationToken) -> Result<()> {
        let consumed = CancellationToken::new();
        let mut watchers = JoinSet::new();
        watchers.spawn(fallback::watch_redis(self.clone()));
        watchers.spawn(self.clone().watch_kafka());
        if until_idle {
            watchers.spawn(idle::shut_down_when_idle(self.clone(), shutdown.clone()));
        }
        let mut work = JoinSet::new();
        work.spawn(consume::run(self.clone(), shutdown.clone(), consumed.clone()));
        work.spawn(turn::run(self.clone(), consumed));

        let overdue = async {
            shutdown.cancelled().await;
            tokio::time::sleep(SHUTDOWN_TIMEOUT).await;
        };
        tokio::pin!(overdue);
        while !work.is_empty() {
            let ended = tokio::select! {
                Some(ended) = work.join_next() => ended,
                Some(ended) = watchers.join_next() => ended,
                () = &mut overdue => {
                    tracing::warn!("leaving work in flight; the next worker will do it");
                    break;
                }
            };
            ended.unwrap_or_else(|failure| std::panic::resume_unwind(failure.into_panic()))?;
        }
        Ok(())
    }

    /// Nothing is decided on a MySQL that was out of contact until the result topic has vouched for it.
    async fn trust_ledger(&self) -> Result<()> {
        let mut witnessed = self.witnessed.lock().await;
        let failures = self.engine.ledger().failures();
        if *witnessed != Some(failures) {
            self.engine.state().await?;
            witness::check(&self.settings, &self.kafka, self.engine.ledger()).await?;
            *witnessed = Some(failures);
        }
        Ok(())
    }

    /// librdkafka waits out an outage in silence, so this is what notices one.
    async fn watch_kafka(self: Arc<Self>) -> Result<()> {
        let probe = || async {
            self.kafka.offsets_of(self.settings.topics.orders(), Point::End).await?;
            self.health.answered(Server::Kafka);
            self.engine.ledger().saw_kafka(self.settings.holds.recovery_grace).await
        };
        loop {
            self.health.retrying(probe).await?;
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}

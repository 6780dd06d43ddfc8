//! What operators do to a pool, and ask of it.

pub mod audit;
pub mod doctor;
pub mod recover;
pub mod replay;
pub mod status;
pub mod stock_file;

use std::{sync::Arc, time::Duration};

use crate::{
    engine::{Engine, verify},
    error::{Result, Server},
    kafka::Kafka,
    mysql::{Mysql, Reports},
    ports::ThisHost,
    redis::Redis,
    settings::Settings,
};

const KAFKA_PATIENCE: Duration = Duration::from_secs(2);

/// A pool, as a command opens it.
pub struct Pool {
    pub engine: Engine,
    pub mysql: Arc<Mysql>,
}

impl Pool {
    /// Connects to MySQL. Redis may be away.
    pub async fn open(settings: &Settings) -> Result<Self> {
        let mysql = Arc::new(Mysql::open(settings).await?);
        let redis = Arc::new(Redis::new(settings, mysql.identity)?);
        Ok(Self { engine: Engine::open(mysql.clone(), redis, Arc::new(ThisHost), settings).await?, mysql })
    }

    /// For a command that adds to the ledger, which must not be one that has lost commits. Stock can be changed while
    /// Kafka is away, so only a result topic that answers is asked.
    pub async fn open_to_write(settings: &Settings) -> Result<Self> {
        let (pool, log) = (Self::open(settings).await?, Kafka::new(settings)?.log());
        pool.engine.state().await?;
        let reachable = tokio::time::timeout(KAFKA_PATIENCE, log.partitions([settings.topics.results.as_str()])).await;
        match reachable.unwrap_or_else(|_| Err(Server::Kafka.outage("no answer"))) {
            Ok(_) => verify::check(&*pool.mysql, &log, settings).await?,
            Err(error) => tracing::warn!("going on without comparing the ledger with the published results: {error}"),
        }
        Ok(pool)
    }

    pub fn reports(&self) -> Reports<'_> {
        self.mysql.reports()
    }
}

//! Asks each server apart, so that one that is away hides nothing about the others.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use tokio::sync::OnceCell;

use super::lag::{Ages, Bounds, Handled, Lag};
use crate::{
    domain::Hash,
    error::{Error, Result, Server},
    input::{Log, Registry},
    kafka::Kafka,
    mysql::{Backlog, LockProbe, Mysql, Overview, Reports},
    ports::{Checkpoints, Decider, Mode, Point, Trouble, TroubleKind},
    redis::{Redis, Usage},
    settings::Settings,
};

/// Longer than a client takes to give up on connecting, as its own error says more.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(6);

/// Has its own connections, so that watching never takes one from a sale.
pub struct Observer {
    pub settings: Settings,
    log: Log,
    redis: Redis,
    /// As MySQL last said.
    uses_redis: AtomicBool,
    mysql: OnceCell<Mysql>,
    locks: LockProbe,
    registry: Option<Registry>,
}

/// All that is cheap to read, however large the pool.
#[derive(Clone, Debug, Default)]
pub struct Pulse {
    /// The servers that failed, and how.
    pub failures: Vec<(Server, String)>,
    pub overview: Option<Overview>,
    pub lag: Option<Lag>,
    /// False for a pool that is pinned to MySQL, whose Redis is not asked.
    pub uses_redis: bool,
    pub redis: Option<Usage>,
    /// What the workers say keeps failing.
    pub troubles: Vec<Trouble>,
    pub lock: Option<Lock>,
}

/// Another client's lock in MySQL, which the pool has to wait for.
#[derive(Clone, Debug)]
pub struct Lock {
    /// `None` if it is on rows, which only a worker that waits for them can tell.
    pub table: Option<&'static str>,
    /// Empty if MySQL does not say.
    pub holders: Vec<String>,
}

impl Pulse {
    pub fn is_up(&self, server: Server) -> bool {
        self.failures.iter().all(|(failed, _)| *failed != server)
    }

    /// Whether deciding has to wait for this server.
    pub fn needs(&self, server: Server) -> bool {
        server != Server::Redis || self.overview.as_ref().is_none_or(|overview| overview.mode == Mode::Redis)
    }

    pub fn total_lag(&self) -> Option<u64> {
        self.lag.as_ref().map(Lag::events)
    }

    fn note<T>(&mut self, server: Server, answer: Result<T>) -> Option<T> {
        // A server that waits for a lock is up.
        let failure = answer.as_ref().err().filter(|error| self.lock.is_none() || !matches!(error, Error::Busy(_)));
        self.failures.extend(failure.map(|error| (server, error.to_string())));
        answer.ok()
    }
}

impl Observer {
    /// Does not connect yet.
    pub fn new(settings: &Settings) -> Result<Self> {
        // The pool's name alone decides which node holds its key, so any identity will do.
        let redis = Redis::new(settings, Hash(0))?;
        let (log, locks) = (Kafka::new(settings)?.log(), LockProbe::new(&settings.mysql)?);
        let registry = Registry::new(&settings.input)?;
        Ok(Self {
            settings: settings.clone(),
            log,
            redis,
            uses_redis: true.into(),
            mysql: OnceCell::new(),
            locks,
            registry,
        })
    }

    pub async fn reports(&self) -> Result<Reports<'_>> {
        self.mysql().await.map(Mysql::reports)
    }

    async fn mysql(&self) -> Result<&Mysql> {
        self.mysql.get_or_try_init(|| Mysql::open_impatient(&self.settings)).await
    }

    pub async fn backlog(&self) -> Result<Backlog> {
        in_time(Server::Mysql, async { self.reports().await?.backlog(&self.settings).await }).await
    }

    pub async fn ages(&self, pulse: &Pulse) -> Result<Ages> {
        let Some(lag) = &pulse.lag else { return Ok(Ages::default()) };
        in_time(Server::Kafka, lag.ages(&self.log)).await
    }

    pub async fn pulse(&self) -> Pulse {
        let (kafka, (mysql, redis), registry, table) = tokio::join!(
            in_time(Server::Kafka, self.ask_kafka()),
            async { (in_time(Server::Mysql, self.ask_mysql()).await, self.ask_redis().await) },
            self.ask_registry(),
            tokio::time::timeout(ANSWER_TIMEOUT, self.locks.locked_table())
        );
        let mut pulse = Pulse { uses_redis: self.uses_redis.load(Relaxed), ..Pulse::default() };
        let table = table.ok().flatten();
        let mut troubles = mysql.iter().flat_map(|(.., troubles)| troubles);
        if table.is_some() || troubles.any(|trouble| trouble.kind == TroubleKind::Lock) {
            let holders = tokio::time::timeout(ANSWER_TIMEOUT, self.locks.holders(table)).await.unwrap_or_default();
            pulse.lock = Some(Lock { table, holders });
        }
        let kept = pulse.note(Server::Kafka, kafka);
        pulse.redis = pulse.note(Server::Redis, redis).flatten();
        if let Some((overview, handled, troubles)) = pulse.note(Server::Mysql, mysql) {
            (pulse.overview, pulse.troubles) = (Some(overview), troubles);
            let topics = self.settings.topics.inputs().map(String::from).collect();
            pulse.lag = kept.map(|bounds| Lag::new(topics, bounds, &handled));
        }
        pulse.note(Server::Registry, registry);
        pulse
    }

    async fn ask_kafka(&self) -> Result<Bounds> {
        let partitions = self.log.partitions(self.settings.topics.inputs()).await?;
        let at = |point| self.log.offsets(&partitions, point);
        let (first, stable, ends) = tokio::try_join!(at(Point::Earliest), at(Point::Stable), at(Point::End))?;
        Ok(Bounds { first, stable, ends })
    }

    /// A user who may decide need not be allowed `INFO`.
    async fn ask_redis(&self) -> Result<Option<Usage>> {
        if !self.uses_redis.load(Relaxed) {
            return Ok(None);
        }
        self.redis.peek().await?;
        Ok(self.redis.usage().await.ok())
    }

    async fn ask_registry(&self) -> Result<()> {
        let Some(registry) = &self.registry else { return Ok(()) };
        registry.has_format().await.map(drop)
    }

    async fn ask_mysql(&self) -> Result<(Overview, Handled, Vec<Trouble>)> {
        let mysql = self.mysql().await?;
        let (overview, next) = (mysql.reports().overview().await?, mysql.checkpoints().await?.next);
        self.uses_redis.store(overview.mode.uses_redis(overview.pinned), Relaxed);
        let handled = Handled { next, unread_for: mysql.unread_for().await? };
        Ok((overview, handled, mysql.reports().troubles().await?))
    }
}

async fn in_time<T>(server: Server, call: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| Err(server.outage(format!("no answer in {ANSWER_TIMEOUT:?}")));
    tokio::time::timeout(ANSWER_TIMEOUT, call).await.unwrap_or_else(late)
}

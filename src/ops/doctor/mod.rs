//! Whether the servers are set up so that the promises hold. Each is examined apart, and nothing is changed.

mod clocks;
mod kafka;
mod mysql;
mod redis;
mod registry;
mod topics;

use serde::Serialize;

use crate::{
    domain::Hash,
    error::{Error, Result, Server},
    input::Decoder,
    kafka::Kafka,
    mysql::MysqlProbe,
    redis::Redis,
    settings::Settings,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    #[strum(to_string = "ok")]
    Ok,
    /// stockd works, but a likely fault would cost more than it need.
    #[strum(to_string = "WARNING")]
    Warning,
    /// stockd cannot work, or cannot keep a promise.
    #[strum(to_string = "ERROR")]
    Error,
}

#[derive(Debug, Serialize)]
pub struct Check {
    pub server: Server,
    #[serde(rename = "check")]
    pub name: &'static str,
    pub verdict: Verdict,
    pub found: String,
    /// `None` only if all is well.
    pub fix: Option<String>,
}

/// The checks of one server.
struct Report {
    server: Server,
    checks: Vec<Check>,
}

/// Fails only on wrong settings.
pub async fn examine(settings: &Settings) -> Result<Vec<Check>> {
    let (kafka, redis) = (Kafka::new(settings)?, Redis::new(settings, Hash(0))?);
    let (mysql, decoder) = (MysqlProbe::new(&settings.mysql)?, Decoder::new(settings)?);
    let [mut of_kafka, mut of_redis, mut of_mysql, mut of_registry] =
        [Server::Kafka, Server::Redis, Server::Mysql, Server::Registry].map(Report::new);
    let mysql_and_redis = async {
        let pool = mysql::examine(&mut of_mysql, &mysql, settings).await;
        let uses_redis = pool.iter().flatten().all(|pool| pool.mode.uses_redis(pool.pinned));
        let redis_end = redis::examine(&mut of_redis, uses_redis.then_some(&redis)).await;
        if pool.is_ok() {
            let redis = (uses_redis && redis_end.is_ok()).then_some(&redis);
            clocks::examine(&mut of_mysql, &mysql, redis, settings.holds.grace).await;
        }
        (pool.map(drop), redis_end)
    };
    let (kafka_end, (mysql_end, redis_end), registry_end) = tokio::join!(
        kafka::examine(&mut of_kafka, &kafka, settings),
        mysql_and_redis,
        registry::examine(&mut of_registry, decoder.registry(), settings.input.format),
    );
    let reports = [(of_kafka, kafka_end), (of_redis, redis_end), (of_mysql, mysql_end), (of_registry, registry_end)];
    Ok(reports.into_iter().flat_map(|(report, end)| report.finish(end)).collect())
}

impl Report {
    fn new(server: Server) -> Self {
        Self { server, checks: Vec::new() }
    }

    /// Notes that all is well, unless this check has found otherwise.
    fn otherwise_ok(&mut self, name: &'static str, found: impl Into<String>) {
        if self.checks.iter().all(|check| check.name != name) {
            self.checks.push(Check { server: self.server, name, verdict: Verdict::Ok, found: found.into(), fix: None });
        }
    }

    fn warning(&mut self, name: &'static str, found: impl Into<String>, fix: impl Into<String>) {
        self.add(Verdict::Warning, name, found.into(), fix.into());
    }

    fn error(&mut self, name: &'static str, found: impl Into<String>, fix: impl Into<String>) {
        self.add(Verdict::Error, name, found.into(), fix.into());
    }

    fn add(&mut self, verdict: Verdict, name: &'static str, found: String, fix: String) {
        self.checks.push(Check { server: self.server, name, verdict, found, fix: Some(fix) });
    }

    fn finish(mut self, end: Result<()>) -> Vec<Check> {
        let setting = self.server.setting();
        match end {
            Ok(()) => {}
            Err(Error::Outage(_, cause)) => {
                self.error("connection", cause, format!("check that it is running, and check {setting}"));
            }
            Err(Error::Denied(_, cause)) => {
                self.error("connection", cause, format!("check the user, password and certificates in {setting}"));
            }
            Err(other) => self.error("connection", other.to_string(), format!("check {setting}")),
        }
        self.checks
    }
}

/// The leading numbers of a version such as `8.4.2-log`, which compare as versions do.
fn version_numbers(version: &str) -> Vec<u32> {
    version.split(['.', '-']).map_while(|part| part.parse().ok()).take(3).collect()
}

fn mebibytes(bytes: u64) -> String {
    format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20))
}

#[cfg(test)]
mod tests;

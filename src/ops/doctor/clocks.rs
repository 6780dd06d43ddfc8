//! Deadlines come from Redis's clock or MySQL's, by the mode, so the two must agree.

use std::time::Duration;

use super::Report;
use crate::{domain::Timestamp, error::Result, mysql::MysqlProbe, ports::Decider, redis::Redis};

/// Clocks that NTP keeps are far closer than this.
const DRIFT_MS: u64 = 1000;
const FIX: &str = "keep every machine's clock with NTP";

/// How far one clock is ahead of another.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Lead {
    pub ms: i64,
    /// The most that the time on the network can have falsified it by.
    pub doubt_ms: u64,
}

impl Lead {
    /// Over this machine's clock.
    async fn measure(clock: impl Future<Output = Result<Timestamp>>) -> Option<Self> {
        let (before, theirs, after) = (Timestamp::now(), clock.await.ok()?, Timestamp::now());
        Some(Self { ms: theirs.0 - before.0.midpoint(after.0), doubt_ms: after.0.abs_diff(before.0).div_ceil(2) })
    }

    fn exceeds(self, limit_ms: u64) -> bool {
        self.ms.unsigned_abs().saturating_sub(self.doubt_ms) > limit_ms
    }

    fn describe(self, other: &str) -> String {
        format!("{} ms {} {other}", self.ms.abs(), if self.ms < 0 { "behind" } else { "ahead of" })
    }
}

/// A server that does not answer has been reported already.
pub(super) async fn examine(report: &mut Report, mysql: &MysqlProbe, redis: Option<&Redis>, grace: Duration) {
    let Some(of_mysql) = Lead::measure(mysql.clock()).await else { return };
    let of_redis = match redis {
        Some(redis) => Lead::measure(async { Ok(redis.peek().await?.0) }).await,
        None => None,
    };
    judge(report, of_mysql, of_redis, grace);
}

pub(super) fn judge(report: &mut Report, mysql: Lead, redis: Option<Lead>, grace: Duration) {
    let over_redis = redis.map(|redis| Lead { ms: mysql.ms - redis.ms, doubt_ms: mysql.doubt_ms + redis.doubt_ms });
    if let Some(lead) = over_redis {
        let found = lead.describe("Redis");
        if lead.exceeds(grace.as_millis().try_into().unwrap_or(u64::MAX)) {
            report.error("clock", format!("{found}, more than holds.grace, so a hold can end early"), FIX);
        } else if lead.exceeds(DRIFT_MS) {
            report.warning("clock", found, FIX);
        }
    }
    let over_ours = mysql.describe("this machine");
    if mysql.exceeds(DRIFT_MS) {
        report.warning("clock", format!("{over_ours}, which shifts ages such as --from 2h"), FIX);
    }
    report.otherwise_ok(
        "clock",
        over_redis.map_or(over_ours.clone(), |lead| format!("{}, {over_ours}", lead.describe("Redis"))),
    );
}

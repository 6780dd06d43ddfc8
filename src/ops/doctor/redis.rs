//! Redis may lose anything, but each loss pauses the sale.

use super::{Report, mebibytes, version_numbers};
use crate::{
    error::{Error, Result},
    redis::{Greeting, Redis, Usage},
};

/// The first to take a script's shebang.
const OLDEST_VERSION: [u32; 1] = [7];
const NEARLY_FULL_PERCENT: u64 = 90;

pub(super) async fn examine(report: &mut Report, redis: Option<&Redis>) -> Result<()> {
    let Some(redis) = redis else {
        report.otherwise_ok("connection", "not used, as the pool is pinned to MySQL");
        return Ok(());
    };
    let greeting = redis.greeting().await?;
    report.otherwise_ok("connection", "logged in");
    if !judge_greeting(report, &greeting) {
        return Ok(());
    }

    let allow = format!("ACL SETUSER <user> {}", redis.acl_rules());
    match redis.refused_commands().await {
        Ok(refused) if refused.is_empty() => report.otherwise_ok("privileges", "enough for workers and commands"),
        Ok(refused) if refused == ["info"] => {
            report.warning("privileges", "may not run info, so memory and eviction are unknown", allow);
        }
        Ok(refused) => report.error("privileges", format!("may not run {}", refused.join(", ")), allow),
        Err(Error::Denied(_, cause)) => report.error("privileges", cause, allow),
        Err(error) => return Err(error),
    }

    match redis.usage().await {
        Ok(usage) => judge_usage(report, &usage),
        // Reported under privileges.
        Err(Error::Denied(..)) => {}
        Err(error) => return Err(error),
    }
    Ok(())
}

/// Returns whether the server can run scripts for the other checks.
pub(super) fn judge_greeting(report: &mut Report, Greeting { server, version, replica }: &Greeting) -> bool {
    let recent = version_numbers(version)[..] >= OLDEST_VERSION[..];
    if !recent {
        report.error(
            "version",
            format!("{server} {version} cannot run the scripts"),
            "use Redis 7 or later, or Valkey",
        );
    }
    report.otherwise_ok("version", format!("{server} {version}"));

    if *replica {
        report.error("role", "a replica", "point redis.url at the master, or at its sentinels with redis+sentinel://");
    }
    report.otherwise_ok("role", "takes writes");
    recent
}

pub(super) fn judge_usage(report: &mut Report, usage: &Usage) {
    let (policy, used, limit) = (&usage.eviction_policy, usage.memory_bytes, usage.max_memory_bytes);
    // The pool's key has a time to live, so the volatile policies may take it too.
    if limit > 0 && policy != "noeviction" {
        let found = format!("maxmemory-policy is {policy}: nothing is oversold, but each eviction pauses the sale");
        report.warning("eviction", found, "CONFIG SET maxmemory-policy noeviction, and the same in redis.conf");
    }
    report.otherwise_ok("eviction", if limit > 0 { "noeviction" } else { "never, as there is no maxmemory" });

    let of_limit = if limit > 0 { format!(" of {}", mebibytes(limit)) } else { String::new() };
    let found = format!("{}{of_limit} in use", mebibytes(used));
    if limit > 0 && used > limit / 100 * NEARLY_FULL_PERCENT {
        report.warning("memory", format!("{found}; a full Redis decides nothing"), "raise maxmemory");
    }
    report.otherwise_ok("memory", found);
}

//! MySQL must keep what it commits.

use std::{collections::BTreeSet, fmt::Display};

use super::{Report, mebibytes, version_numbers};
use crate::{
    error::{Error, Result},
    mysql::{Clash, Mysql, MysqlProbe, Overview, Variables},
    settings::Settings,
};

/// The first with `INSERT … AS alias`.
const OLDEST_VERSION: [u32; 3] = [8, 0, 19];
const UPGRADE: &str = "use MySQL 8.4 or later";
/// MySQL's default. Much of a commit may go in one packet, and text that needs escaping doubles in it.
const PACKET_BYTES: u64 = 64 << 20;

/// Gives the pool, if it could be read.
pub(super) async fn examine(report: &mut Report, probe: &MysqlProbe, settings: &Settings) -> Result<Option<Overview>> {
    let variables = match probe.variables().await {
        // MySQL 5.7 and MariaDB refuse the session's settings, before they can be asked for their version.
        Err(Error::Unexpected(cause))
            if cause.contains("Unknown collation") || cause.contains("Unknown system variable") =>
        {
            report.error("version", cause, UPGRADE);
            return Ok(None);
        }
        variables => variables?,
    };
    report.otherwise_ok("connection", format!("logged in as {}", variables.account));
    judge(report, &variables);

    let missing = probe.missing_rights().await?;
    if missing.is_empty() {
        report.otherwise_ok("privileges", "enough for workers and commands");
        return pool(report, settings).await;
    }
    let join = |names: BTreeSet<String>| Vec::from_iter(names).join(", ");
    let rights = join(missing.iter().map(|(_, right)| right.to_string()).collect());
    let tables = join(missing.iter().map(|(table, _)| table.to_string()).collect());
    let (user, host) = variables.account.rsplit_once('@').unwrap_or((&variables.account, "%"));
    let grant = format!("GRANT {rights} ON `{}`.* TO '{user}'@'{host}'", probe.database);
    report.error("privileges", format!("{rights} refused on {tables}"), grant);
    Ok(None)
}

pub(super) fn judge(report: &mut Report, variables: &Variables) {
    let Variables { version, flush_log_at_commit, sync_binlog, .. } = variables;
    if version.contains("MariaDB") || version_numbers(version)[..] < OLDEST_VERSION[..] {
        report.error("version", format!("{version} lacks SQL that stockd uses"), UPGRADE);
    }
    report.otherwise_ok("version", version);

    for (name, is_on) in [("read_only", variables.read_only), ("innodb_read_only", variables.innodb_read_only)] {
        if is_on {
            report.error("role", format!("{name} is on, as on a replica"), "point mysql.url at the primary");
        }
    }
    report.otherwise_ok("role", "takes writes");

    if *flush_log_at_commit != 1 {
        report.error(
            "flushing",
            format!("innodb_flush_log_at_trx_commit is {flush_log_at_commit}, so a crash can lose published decisions"),
            set("innodb_flush_log_at_trx_commit", 1),
        );
    }
    if variables.log_bin && *sync_binlog != 1 {
        let found = format!("sync_binlog is {sync_binlog}, so a power cut can lose published decisions");
        report.error("flushing", found, set("sync_binlog", 1));
    }
    report.otherwise_ok("flushing", "every commit is flushed");

    if !variables.log_bin {
        let found = "off, so a restore loses everything since the backup";
        report.warning("binary log", found, "start MySQL without skip-log-bin");
    } else if variables.binlog_format == "STATEMENT" {
        let found = "binlog_format is STATEMENT, which refuses writes at READ COMMITTED";
        report.error("binary log", found, set("binlog_format", "ROW"));
    }
    report.otherwise_ok("binary log", format!("on, {}", variables.binlog_format));

    let packet = format!("max_allowed_packet is {}", mebibytes(variables.max_allowed_packet));
    if variables.max_allowed_packet < PACKET_BYTES {
        let fix = set("max_allowed_packet", PACKET_BYTES);
        report.warning("packet size", format!("{packet}, which a batch of large orders may exceed"), fix);
    }
    report.otherwise_ok("packet size", packet);
}

/// Not `SET PERSIST`, which a server without option files refuses.
fn set(variable: &str, value: impl Display) -> String {
    format!("SET GLOBAL {variable} = {value}; -- and the same in my.cnf")
}

async fn pool(report: &mut Report, settings: &Settings) -> Result<Option<Overview>> {
    let read = async {
        let mysql = Mysql::open(settings).await?;
        Ok((mysql.reports().overview().await?, mysql.reports().clashes(settings).await?))
    };
    match read.await {
        Ok((overview, clashes)) => {
            overview
                .stop
                .iter()
                .for_each(|reason| report.error("pool", format!("stopped: {reason}"), "run `stockd recover`"));
            clashes.iter().for_each(|clash| report.error("pool", clash.to_string(), Clash::FIX));
            report.otherwise_ok("pool", format!("{} has {} entries", settings.pool, overview.entries));
            Ok(Some(overview))
        }
        Err(Error::Uninitialised(_, cause)) => {
            report.warning("pool", cause, "run `stockd init`");
            Ok(None)
        }
        Err(error) => Err(error),
    }
}

//! What `doctor` asks MySQL. None of it needs the database to exist.

use crate::{
    domain::Timestamp,
    error::{Error, Result},
    mysql::{
        database::Database,
        sql::{NOW, sql},
    },
    settings::MysqlSettings,
};

/// Each table, one of its columns, and what workers and commands do to it.
pub(super) const TABLES: [(&str, &str, &[Right]); 22] = {
    use Right::*;
    [
        ("stockd_migrations", "version", &[Select]),
        ("stockd_pools", "id", &[Select, Update]),
        ("stockd_entries", "seq", &[Select, Insert, Update]),
        ("stockd_levels", "seq", &[Select, Insert, Update, Delete]),
        ("stockd_statuses", "block", &[Select, Insert, Update, Delete]),
        ("stockd_changes", "seq", &[Select, Insert, Delete]),
        ("stockd_positions", "pool_id", &[Select, Insert, Update]),
        ("stockd_progress", "pool_id", &[Select, Update]),
        ("stockd_pauses", "pool_id", &[Select, Insert, Update]),
        ("stockd_reads", "pool_id", &[Select, Insert, Update]),
        ("stockd_dead_letters", "id", &[Select, Insert, Update, Delete]),
        ("stockd_unsent_letters", "pool_id", &[Select, Insert, Update, Delete]),
        ("stockd_landmarks", "pool_id", &[Select, Insert, Update, Delete]),
        ("stockd_subscriptions", "pool_id", &[Select, Insert, Update]),
        ("stockd_troubles", "pool_id", &[Select, Insert, Update]),
        ("stockd_shelf_moves", "pool_id", &[Select, Insert, Delete]),
        ("stockd_shelf_cursors", "pool_id", &[Select, Insert, Update, Delete]),
        ("stockd_limits", "pool_id", &[Select, Insert, Delete]),
        ("stockd_limit_uses", "pool_id", &[Select, Insert, Update, Delete]),
        ("stockd_level_cursors", "pool_id", &[Select, Insert, Update, Delete]),
        ("stockd_blocks", "pool_id", &[Select, Insert, Delete]),
        ("stockd_erased_orders", "pool_id", &[Select, Insert]),
    ]
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub enum Right {
    Select,
    Insert,
    Update,
    Delete,
}

/// The server's variables that bear on the promises.
#[derive(Clone, Debug)]
pub struct Variables {
    pub version: String,
    /// As `GRANT` names it, without quotes.
    pub account: String,
    pub read_only: bool,
    pub innodb_read_only: bool,
    pub flush_log_at_commit: u32,
    pub log_bin: bool,
    pub sync_binlog: u64,
    pub binlog_format: String,
    pub max_allowed_packet: u64,
}

pub struct MysqlProbe {
    server: Database,
    pub database: String,
}

impl MysqlProbe {
    pub fn new(settings: &MysqlSettings) -> Result<Self> {
        let options = Database::new(settings)?.options;
        let database = options.get_database().unwrap_or_default().to_owned();
        Ok(Self { server: Database::with_options(options.database("information_schema")), database })
    }

    pub async fn variables(&self) -> Result<Variables> {
        let query = sql!(
            "SELECT VERSION(), CURRENT_USER(), @@read_only, @@innodb_read_only, @@innodb_flush_log_at_trx_commit, \
             @@log_bin, @@sync_binlog, @@binlog_format, @@max_allowed_packet"
        );
        self.server
            .row(query, |row| {
                Some(Variables {
                    version: row.parsed()?,
                    account: row.parsed()?,
                    read_only: row.flag(),
                    innodb_read_only: row.flag(),
                    flush_log_at_commit: row.parsed()?,
                    log_bin: row.flag(),
                    sync_binlog: row.parsed()?,
                    binlog_format: row.parsed()?,
                    max_allowed_packet: row.parsed()?,
                })
            })
            .await
    }

    pub async fn clock(&self) -> Result<Timestamp> {
        self.server.row(sql!("SELECT ?", NOW), |row| row.time()).await
    }

    /// The rights that the user lacks, by table.
    pub async fn missing_rights(&self) -> Result<Vec<(&'static str, Right)>> {
        let mut missing = Vec::new();
        for (name, column, rights) in TABLES {
            let table = format!("`{}`.{name}", self.database.replace('`', "``"));
            for &right in rights {
                let statement = match right {
                    Right::Select => format!("SELECT * FROM {table}"),
                    Right::Insert => format!("INSERT INTO {table} ({column}) VALUES (0)"),
                    Right::Update => format!("UPDATE {table} SET {column} = 0"),
                    Right::Delete => format!("DELETE FROM {table}"),
                };
                match self.server.check_rights(&statement).await {
                    Err(Error::Denied(..)) => missing.push((name, right)),
                    // A server that is read-only has its own finding.
                    Err(Error::Unfit(..)) => {}
                    checked => checked?,
                }
            }
        }
        Ok(missing)
    }
}

//! Locks of other clients on stockd's tables.

use std::time::Duration;

use super::{
    Database,
    columns::Columns,
    inspect::TABLES,
    sql::{Fixed, sql},
};
use crate::{
    error::{Error, Result},
    settings::MysqlSettings,
};

/// Longer than a backup keeps its global lock.
const TABLE_WAIT: Duration = Duration::from_secs(2);

/// Needs no table to be readable. What its user may not ask, it does not tell.
pub struct LockProbe(Database);

pub(super) fn impatient(settings: &MysqlSettings) -> Result<Database> {
    let mut database = Database::new(settings)?;
    database.table_wait = TABLE_WAIT;
    Ok(database)
}

impl LockProbe {
    pub fn new(settings: &MysqlSettings) -> Result<Self> {
        impatient(settings).map(Self)
    }

    /// A table that no write could reach. It locks no row.
    pub async fn locked_table(&self) -> Option<&'static str> {
        for (table, ..) in TABLES {
            if let Err(error) = self.0.run(sql!("SELECT 1 FROM ? WHERE FALSE FOR UPDATE", Fixed(table))).await {
                return matches!(error, Error::Busy(_)).then_some(table);
            }
        }
        None
    }

    /// The connections that have used the tables for longest, and wait for nobody. Whoever has locked a row also has a
    /// metadata lock on its table.
    pub async fn holders(&self) -> Vec<String> {
        let query = sql!(
            "SELECT DISTINCT processlist_id, processlist_user, processlist_host, processlist_time \
             FROM performance_schema.metadata_locks JOIN performance_schema.threads ON thread_id = owner_thread_id \
             WHERE (object_schema = DATABASE() AND object_name LIKE 'stockd%' \
                 OR object_type = 'GLOBAL' AND lock_type = 'SHARED') \
               AND processlist_time > 0 AND processlist_user IS NOT NULL \
               AND thread_id NOT IN (SELECT requesting_thread_id FROM performance_schema.data_lock_waits) \
               AND thread_id NOT IN ( \
                 SELECT owner_thread_id FROM performance_schema.metadata_locks WHERE lock_status = 'PENDING') \
             ORDER BY processlist_time DESC LIMIT 3"
        );
        let read = |row: &mut Columns| {
            Some(format!("connection {} ({}@{}, for {} s)", row.text()?, row.text()?, row.text()?, row.text()?))
        };
        self.0.rows(query, read).await.unwrap_or_default()
    }
}

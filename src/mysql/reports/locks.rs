//! Locks of other clients on stockd's tables.

use std::time::Duration;

use super::inspect::{Right, TABLES};
use crate::{
    error::{Error, Result},
    mysql::{
        columns::Columns,
        database::Database,
        sql::{Fixed, sql},
    },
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
        let mut passed = 0;
        // A user who may only read meets only the locks that keep readers out.
        for how in ["FOR UPDATE", ""] {
            let probes = TABLES[passed..].iter().map(|&(table, _, rights)| {
                let how = if rights == [Right::Select] { "" } else { how };
                sql!("SELECT COUNT(*) FROM ? WHERE FALSE ?;", Fixed(table), Fixed(how))
            });
            let probed = self.0.rows(probes.collect(), |_| {
                passed += 1;
                Some(())
            });
            match probed.await {
                Err(Error::Denied(..)) => {}
                Err(Error::Busy(_)) => return TABLES.get(passed).map(|(table, ..)| *table),
                _ => break,
            }
        }
        None
    }

    /// The connections that keep others from the table, or else from rows, and themselves wait for nobody.
    pub async fn holders(&self, table: Option<&str>) -> Vec<String> {
        let holding = match table {
            Some(table) => sql!(
                "owner_thread_id FROM performance_schema.metadata_locks \
                 WHERE object_schema = DATABASE() AND object_name = ? OR object_type = 'GLOBAL' AND lock_type = 'SHARED'",
                table
            ),
            None => sql!(
                "blocking_thread_id FROM performance_schema.data_lock_waits JOIN performance_schema.metadata_locks \
                 ON owner_thread_id = blocking_thread_id WHERE object_schema = DATABASE() AND object_name LIKE 'stockd%'"
            ),
        };
        let query = sql!(
            "SELECT processlist_id, processlist_user, processlist_host, processlist_time FROM performance_schema.threads \
             WHERE thread_id IN (SELECT ?) AND processlist_user IS NOT NULL \
               AND thread_id NOT IN (SELECT requesting_thread_id FROM performance_schema.data_lock_waits) \
               AND thread_id NOT IN ( \
                 SELECT owner_thread_id FROM performance_schema.metadata_locks WHERE lock_status = 'PENDING') \
             ORDER BY processlist_time DESC LIMIT 3",
            holding
        );
        let read = |row: &mut Columns| {
            Some(format!("connection {} ({}@{}, for {} s)", row.text()?, row.text()?, row.text()?, row.text()?))
        };
        self.0.rows(query, read).await.unwrap_or_default()
    }
}

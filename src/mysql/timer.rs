//! What keeps the expiry timer off a whole pool: an operator's pause, and the grace after Kafka was out of sight.

use std::time::Duration;

use serde::Serialize;

use super::{
    Ledger,
    columns::Columns,
    sql::{Fixed, NOW, Sql, sql},
};
use crate::{domain::Timestamp, error::Result};

/// If the leader has not seen Kafka for this long, buyers may not have been able to pay.
const KAFKA_UNSEEN: Duration = Duration::from_secs(30);

const TABLES: Fixed = Fixed("stockd_progress LEFT JOIN stockd_pauses USING (pool_id)");
/// `expiry_from_ms` is the end of the grace, unless a pause has been copied over it.
const GRACE_UNTIL: Fixed = Fixed("IF(expiry_from_ms = until_ms, grace_until_ms, expiry_from_ms)");

/// Each is `None` once it is over.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Timer {
    pub paused_until: Option<Timestamp>,
    pub recovery_grace_until: Option<Timestamp>,
}

impl Timer {
    pub fn is_running(self) -> bool {
        self.paused_until.is_none() && self.recovery_grace_until.is_none()
    }
}

impl Ledger {
    pub async fn timer(&self) -> Result<Timer> {
        self.timer_after(Sql::default(), Duration::ZERO).await
    }

    /// Notes that Kafka answers, which after a long silence starts the `recovery_grace`. Returns the timer as it was
    /// `ago`, when Kafka was asked: what it said during the grace proves nothing afterwards.
    pub async fn saw_kafka(&self, recovery_grace: Duration, ago: Duration) -> Result<Timer> {
        let update = sql!(
            "UPDATE stockd_progress \
             SET expiry_from_ms = IF(kafka_seen_ms < ? - ?, ? + ?, expiry_from_ms), kafka_seen_ms = ? \
             WHERE pool_id = ? AND kafka_seen_ms < ? - 1000;",
            NOW,
            KAFKA_UNSEEN,
            NOW,
            recovery_grace,
            NOW,
            self.pool,
            NOW
        );
        self.timer_after(update, ago).await
    }

    /// Stops the timer for `length` from now, in place of any earlier pause. Zero ends a pause.
    pub async fn pause_timer(&self, length: Duration) -> Result<Timer> {
        let statements = sql!(
            "BEGIN; SELECT ? + ?, ? INTO @until, @grace FROM ? WHERE pool_id = ? FOR UPDATE; \
             INSERT INTO stockd_pauses (pool_id, until_ms, grace_until_ms) VALUES (?, @until, @grace) \
               ON DUPLICATE KEY UPDATE until_ms = @until, grace_until_ms = @grace; \
             UPDATE stockd_progress SET expiry_from_ms = GREATEST(@until, @grace) WHERE pool_id = ?; COMMIT;",
            NOW,
            length,
            GRACE_UNTIL,
            TABLES,
            self.pool,
            self.pool,
            self.pool
        );
        self.timer_after(statements, Duration::ZERO).await
    }

    async fn timer_after(&self, statements: Sql, ago: Duration) -> Result<Timer> {
        let query =
            sql!("? SELECT ?, until_ms, ? FROM ? WHERE pool_id = ?", statements, NOW, GRACE_UNTIL, TABLES, self.pool);
        let read = |row: &mut Columns| {
            let then = row.time()? - ago;
            let mut until = || row.time().filter(|until| *until > then);
            Some(Timer { paused_until: until(), recovery_grace_until: until() })
        };
        self.database.row(query, read).await
    }
}

//! What a pool's workers tell each other: whose turn it is, what is published, and when servers were last seen.

use std::time::Duration;

use super::{
    Ledger,
    sql::{NOW, sql},
};
use crate::{
    domain::{Hash, Head, Timestamp},
    error::Result,
};

/// If no worker has seen Kafka for this long, buyers may not have been able to pay.
const KAFKA_UNSEEN_MS: i64 = 30_000;

impl Ledger {
    /// Takes or keeps the turn for `length` unless another worker has it, and notes that all is published up to
    /// `published`. Returns what is published, if the turn is the holder's.
    pub async fn take_turn(&self, holder: Hash, length: Duration, published: Option<Head>) -> Result<Option<u64>> {
        let published = published.map_or(sql!("0"), |head| sql!("IF(?, ?, 0)", self.holds_condition(head), head.seq));
        let statements = sql!(
            "UPDATE stockd_progress \
             SET turn_holder = ?, turn_until_ms = ? + ?, published_seq = GREATEST(published_seq, ?) \
             WHERE pool_id = ? AND (turn_holder = ? OR turn_until_ms < ?); \
             SELECT turn_holder = ?, published_seq FROM stockd_progress WHERE pool_id = ?",
            holder,
            NOW,
            length.as_millis() as u64,
            published,
            self.pool,
            holder,
            NOW,
            holder,
            self.pool
        );
        self.database.row(statements, |row| Some(row.flag().then_some(row.parsed()?))).await
    }

    /// The last `seq` known to be published. Later ones may be too.
    pub async fn published(&self) -> Result<u64> {
        let query = sql!("SELECT published_seq FROM stockd_progress WHERE pool_id = ?", self.pool);
        self.database.row(query, |row| row.parsed()).await
    }

    /// Notes that Kafka answers. Returns the time from which holds may expire, which after a long silence is
    /// `recovery_grace` from now.
    pub async fn saw_kafka(&self, recovery_grace: Duration) -> Result<Timestamp> {
        let statements = sql!(
            "UPDATE stockd_progress \
             SET expiry_from_ms = IF(kafka_seen_ms < ? - ?, ? + ?, expiry_from_ms), kafka_seen_ms = ? \
             WHERE pool_id = ? AND kafka_seen_ms < ? - 1000; \
             SELECT expiry_from_ms FROM stockd_progress WHERE pool_id = ?",
            NOW,
            KAFKA_UNSEEN_MS,
            NOW,
            recovery_grace.as_millis() as u64,
            NOW,
            self.pool,
            NOW,
            self.pool
        );
        self.database.row(statements, |row| row.time()).await
    }

    pub async fn note_redis_failure(&self) -> Result<()> {
        let update = sql!("UPDATE stockd_progress SET redis_failed_ms = ? WHERE pool_id = ?", NOW, self.pool);
        self.database.run(update).await.map(drop)
    }

    /// How long since Redis last failed any worker.
    pub async fn redis_healthy_for(&self) -> Result<Duration> {
        let query = sql!("SELECT ?, redis_failed_ms FROM stockd_progress WHERE pool_id = ?", NOW, self.pool);
        self.database.row(query, |row| Some(row.time()?.since(row.time()?))).await
    }
}

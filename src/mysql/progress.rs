//! What a pool's workers tell each other: who leads, what is published, and when Redis last failed.

use std::time::Duration;

use super::{
    Ledger,
    sql::{NOW, sql},
};
use crate::{
    domain::{Hash, Head},
    error::Result,
};

impl Ledger {
    /// Keeps the lease for `length`, or takes it if it has been `vacant` that long, and notes that all is published up
    /// to `published`. Returns what is published, if the lease is the holder's.
    pub async fn claim_lease(
        &self,
        holder: Hash,
        length: Duration,
        vacant: Duration,
        published: Option<Head>,
    ) -> Result<Option<u64>> {
        let published = published.map_or(sql!("0"), |head| sql!("IF(?, ?, 0)", self.holds_condition(head), head.seq));
        let statements = sql!(
            "UPDATE stockd_progress \
             SET turn_holder = ?, turn_until_ms = ? + ?, published_seq = GREATEST(published_seq, ?) \
             WHERE pool_id = ? AND (turn_holder = ? OR turn_until_ms < ? - ?); \
             SELECT turn_holder = ?, published_seq FROM stockd_progress WHERE pool_id = ?",
            holder,
            NOW,
            length,
            published,
            self.pool,
            holder,
            NOW,
            vacant,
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

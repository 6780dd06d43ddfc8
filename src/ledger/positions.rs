//! How far each partition has been handled.
//!
//! MySQL, not the consumer group, is the authority. Kafka forgets an idle group's offsets, and a restored MySQL brings
//! back the positions that match its ledger, so whatever it lost is read again.

use super::{
    Committed, Ledger,
    sql::{Sql, Value, sql},
};
use crate::{
    domain::{Offsets, Partition, Timestamp},
    error::Result,
};

/// For the input topics, and for the result topic, where `next` marks what is known to be in the ledger.
#[derive(Debug, Default)]
pub struct Positions {
    /// Nothing before these is ever read.
    pub start: Offsets,
    pub next: Offsets,
}

pub(super) fn add(statements: &mut Sql, pool: impl Value, starts: &Offsets) {
    statements.push_rows(
        "INSERT INTO stockd_positions (pool_id, topic, partition_no, start_offset, next_offset) VALUES ",
        &Vec::from_iter(starts),
        |row, (partition, offset)| {
            row.add(&pool).add(&partition.topic).add(partition.number).add(offset).add(offset);
        },
        "ON DUPLICATE KEY UPDATE pool_id = pool_id",
    );
}

/// Moves each of the partitions to `to(next_offset, offset)`, if `condition` holds.
pub(super) fn update(pool: u32, offsets: &Offsets, to: &'static str, condition: Sql) -> Sql {
    let mut cases = Sql::default();
    for (partition, offset) in offsets {
        cases.push("WHEN (topic, partition_no) = ? THEN ", &[partition]).push(to, &[offset]).push(" ", &[]);
    }
    sql!(
        "UPDATE stockd_positions SET next_offset = CASE WHEN FALSE THEN 0 ? ELSE next_offset END WHERE pool_id = ? AND ?",
        cases,
        pool,
        condition
    )
}

impl Ledger {
    pub async fn positions(&self) -> Result<Positions> {
        let query = "SELECT topic, partition_no, start_offset, next_offset FROM stockd_positions WHERE pool_id = ?";
        let rows = self.database.rows(sql!(query, self.pool), |row| {
            Some((Partition { topic: row.text()?.into(), number: row.parsed()? }, row.parsed()?, row.parsed()?))
        });
        let mut positions = Positions::default();
        for (partition, start, next) in rows.await? {
            positions.start.insert(partition.clone(), start);
            positions.next.insert(partition, next);
        }
        Ok(positions)
    }

    /// The time that `init` was told to start from. `None` is the earliest.
    pub async fn start_time(&self) -> Result<Option<Timestamp>> {
        self.database
            .row(sql!("SELECT start_ms FROM stockd_pools WHERE id = ?", self.pool), |row| Some(row.time()))
            .await
    }

    /// Notes where new partitions start. Known ones keep their start.
    pub async fn add_partitions(&self, starts: &Offsets) -> Result<()> {
        let mut statements = Sql::default();
        add(&mut statements, self.pool, starts);
        self.database.run(statements).await.map(drop)
    }

    /// Moves positions forward, provided that the ledger still holds the commit that covers them.
    pub async fn advance(&self, offsets: &Offsets, covered_by: Committed) -> Result<()> {
        let condition = self.holds_condition(covered_by.head());
        self.database.run(update(self.pool, offsets, "GREATEST(next_offset, ?)", condition)).await.map(drop)
    }

    /// As [`Ledger::advance`], for the result topic. Its marks also move back, since it may have been made anew.
    pub async fn mark_results(&self, ends: &Offsets, covered_by: Committed) -> Result<()> {
        self.database.run(update(self.pool, ends, "?", self.holds_condition(covered_by.head()))).await.map(drop)
    }
}

//! How far each partition has been handled.
//!
//! MySQL, not the consumer group, is the authority. Kafka forgets an idle group's offsets, and a restored MySQL brings
//! back the positions that match its ledger, so whatever it lost is read again.

use std::collections::BTreeMap;

use super::{
    Committed, Ledger, landmarks,
    sql::{NOW, Sql, Value, sql},
};
use crate::{
    domain::{Landmarks, Offsets, Partition, Progress, Timestamp, TopicIds},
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

/// Only ages pass between this machine's clock and MySQL's, so the two need not agree.
pub(super) fn add_reads(statements: &mut Sql, pool: impl Value, progress: &Progress) {
    let now = Timestamp::now();
    statements.push_rows(
        "INSERT INTO stockd_reads (pool_id, topic, partition_no, read_ms) VALUES ",
        &Vec::from_iter(&progress.read_at),
        |row, (partition, at)| {
            row.add(&pool).add(&partition.topic).add(partition.number).add(sql!("? - ?", NOW, now.since(**at)));
        },
        "AS noted ON DUPLICATE KEY UPDATE read_ms = GREATEST(stockd_reads.read_ms, noted.read_ms)",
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

    /// See [`Progress::read_at`]. A partition that no worker has met is absent.
    pub async fn read_times(&self) -> Result<BTreeMap<Partition, Timestamp>> {
        let query = sql!("SELECT topic, partition_no, ?, read_ms FROM stockd_reads WHERE pool_id = ?", NOW, self.pool);
        let rows = self.database.rows(query, |row| {
            let partition = Partition { topic: row.text()?.into(), number: row.parsed()? };
            Some((partition, Timestamp::now() - row.time()?.since(row.time()?)))
        });
        Ok(rows.await?.into_iter().collect())
    }

    /// A partition with no time yet was read until `init`, or until a worker of format 1 last saw Kafka.
    pub async fn start_read_times(&self) -> Result<()> {
        let statement = "INSERT IGNORE INTO stockd_reads (pool_id, topic, partition_no, read_ms) \
                         SELECT pool_id, topic, partition_no, kafka_seen_ms \
                         FROM stockd_positions JOIN stockd_progress USING (pool_id) WHERE pool_id = ?";
        self.database.run(sql!(statement, self.pool)).await.map(drop)
    }

    pub async fn note_read_times(&self, progress: &Progress) -> Result<()> {
        let mut statements = Sql::default();
        add_reads(&mut statements, self.pool, progress);
        self.database.run(statements).await.map(drop)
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
    pub async fn advance(&self, offsets: &Offsets, new: &Landmarks, covered_by: Committed) -> Result<()> {
        let mut statements = sql!("BEGIN;");
        landmarks::add(&mut statements, self.pool, new);
        // A leader that was frozen all through a `recover` must not undo it.
        let unrecovered = "EXISTS (SELECT 1 FROM stockd_pools WHERE id = ? AND identity = ?) AND ?";
        let condition = sql!(unrecovered, self.pool, self.identity, self.holds_condition(covered_by.head()));
        let update = update(self.pool, offsets, "GREATEST(next_offset, ?)", condition);
        self.database.run(sql!("? ?; COMMIT", statements, update)).await.map(drop)
    }

    /// As [`Ledger::advance`], for the result topic. Its marks also move back, since it may have been made anew.
    pub async fn mark_results(&self, ends: &Offsets, ids: &TopicIds, covered_by: Committed) -> Result<()> {
        let mut statements = sql!("BEGIN;");
        landmarks::add_topic_ids(&mut statements, self.pool, ids);
        let update = update(self.pool, ends, "?", self.holds_condition(covered_by.head()));
        self.database.run(sql!("? ?; COMMIT", statements, update)).await.map(drop)
    }
}

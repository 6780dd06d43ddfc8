//! How far each partition has been handled, and in which log: see [`crate::input::loss`].

use async_trait::async_trait;

use crate::{
    domain::{Head, Landmark, Landmarks, Offsets, Timestamp, TopicIds},
    error::Result,
    mysql::{
        Mysql,
        sql::{NOW, Sql, Value, sql},
    },
    ports::{Ages, Checkpoints, LogIdentities, SavedOffsets},
};

pub fn add(pool: impl Value, starts: &Offsets) -> Sql {
    Sql::insert(
        "INSERT INTO stockd_positions (pool_id, topic, partition_no, start_offset, next_offset) VALUES ",
        starts,
        |row, (partition, offset)| row.add(&pool).add(&partition.topic).add(partition.number).add(offset).add(offset),
        "ON DUPLICATE KEY UPDATE pool_id = pool_id",
    )
}

pub fn add_reads(pool: impl Value, ages: &Ages) -> Sql {
    Sql::insert(
        "INSERT INTO stockd_reads (pool_id, topic, partition_no, read_ms) VALUES ",
        ages,
        |row, (partition, age)| row.add(&pool).add(&partition.topic).add(partition.number).add(sql!("? - ?", NOW, age)),
        "AS noted ON DUPLICATE KEY UPDATE read_ms = GREATEST(stockd_reads.read_ms, noted.read_ms)",
    )
}

fn add_landmarks(pool: u32, landmarks: &Landmarks) -> Sql {
    Sql::insert(
        "INSERT INTO stockd_landmarks (pool_id, topic, partition_no, record_offset, record_digest) VALUES ",
        landmarks,
        |row, (at, landmark)| row.add(pool).add(&at.topic).add(at.number).add(landmark.offset).add(landmark.digest),
        "AS new ON DUPLICATE KEY UPDATE record_offset = new.record_offset, record_digest = new.record_digest",
    )
}

fn add_topic_ids(pool: u32, ids: &TopicIds) -> Sql {
    Sql::insert(
        "INSERT INTO stockd_landmarks (pool_id, topic, partition_no, topic_id) VALUES ",
        ids,
        |row, (partition, id)| row.add(pool).add(&partition.topic).add(partition.number).add(id),
        "AS new ON DUPLICATE KEY UPDATE topic_id = new.topic_id",
    )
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

#[async_trait]
impl Checkpoints for Mysql {
    async fn checkpoints(&self) -> Result<SavedOffsets> {
        let query = "SELECT topic, partition_no, start_offset, next_offset FROM stockd_positions WHERE pool_id = ?";
        let rows =
            self.database.rows(sql!(query, self.pool), |row| Some((row.partition()?, row.parsed()?, row.parsed()?)));
        let mut saved = SavedOffsets::default();
        for (partition, start, next) in rows.await? {
            saved.start.insert(partition.clone(), start);
            saved.next.insert(partition, next);
        }
        Ok(saved)
    }

    async fn unread_for(&self) -> Result<Ages> {
        let query = sql!("SELECT topic, partition_no, ?, read_ms FROM stockd_reads WHERE pool_id = ?", NOW, self.pool);
        let rows = self.database.rows(query, |row| Some((row.partition()?, row.time()?.since(row.time()?))));
        Ok(rows.await?.into_iter().collect())
    }

    async fn date_unread_partitions(&self) -> Result<()> {
        let statement = "INSERT IGNORE INTO stockd_reads (pool_id, topic, partition_no, read_ms) \
                         SELECT pool_id, topic, partition_no, kafka_seen_ms \
                         FROM stockd_positions JOIN stockd_progress USING (pool_id) WHERE pool_id = ?";
        self.database.run(sql!(statement, self.pool)).await.map(drop)
    }

    async fn note_unread_for(&self, ages: &Ages) -> Result<()> {
        self.database.run(add_reads(self.pool, ages)).await.map(drop)
    }

    async fn start_time(&self) -> Result<Option<Timestamp>> {
        self.database
            .row(sql!("SELECT start_ms FROM stockd_pools WHERE id = ?", self.pool), |row| Some(row.time()))
            .await
    }

    async fn add_partitions(&self, starts: &Offsets) -> Result<()> {
        self.database.run(add(self.pool, starts)).await.map(drop)
    }

    async fn advance(&self, offsets: &Offsets, new: &Landmarks, covered_by: Head) -> Result<()> {
        // A leader that was frozen all through a `recover` must not undo it.
        let unrecovered = "EXISTS (SELECT 1 FROM stockd_pools WHERE id = ? AND identity = ?) AND ?";
        let condition = sql!(unrecovered, self.pool, self.identity, self.containing(covered_by));
        let update = update(self.pool, offsets, "GREATEST(next_offset, ?)", condition);
        self.database.run(sql!("BEGIN; ? ?; COMMIT", add_landmarks(self.pool, new), update)).await.map(drop)
    }

    async fn note_verified(&self, ends: &Offsets, ids: &TopicIds, covered_by: Head) -> Result<()> {
        let update = update(self.pool, ends, "?", self.containing(covered_by));
        self.database.run(sql!("BEGIN; ? ?; COMMIT", add_topic_ids(self.pool, ids), update)).await.map(drop)
    }

    async fn logs(&self) -> Result<LogIdentities> {
        let query = "SELECT topic, partition_no, topic_id, record_offset, record_digest FROM stockd_landmarks WHERE pool_id = ?";
        let rows = self
            .database
            .rows(sql!(query, self.pool), |row| Some((row.partition()?, row.hash(), row.parsed()?, row.hash())));
        let mut logs = LogIdentities::default();
        for (partition, topic_id, offset, digest) in rows.await? {
            logs.landmarks.extend(digest.map(|digest| (partition.clone(), Landmark { offset, digest })));
            logs.topic_ids.insert(partition, topic_id);
        }
        Ok(logs)
    }

    async fn note_logs(&self, ids: &TopicIds, landmarks: &Landmarks) -> Result<()> {
        self.database.run(add_topic_ids(self.pool, ids) + add_landmarks(self.pool, landmarks)).await.map(drop)
    }
}

//! Which log each position is in: see [`crate::input::loss`].

use super::{
    Ledger,
    sql::{List, Sql, sql},
};
use crate::{
    domain::{Landmark, Landmarks, Partition, TopicIds},
    error::Result,
};

/// What is known of the partitions' logs.
#[derive(Debug, Default)]
pub struct Logs {
    topic_ids: TopicIds,
    pub landmarks: Landmarks,
}

impl Logs {
    /// Whether the partition's topic has another id now.
    pub fn is_made_anew(&self, partition: &Partition, now: &TopicIds) -> bool {
        let then = self.topic_ids.get(partition).copied().flatten();
        let now = now.get(&Partition { number: 0, ..partition.clone() }).copied().flatten();
        then.zip(now).is_some_and(|(then, now)| then != now)
    }
}

pub(super) fn add(statements: &mut Sql, pool: u32, landmarks: &Landmarks) {
    statements.push_rows(
        "INSERT INTO stockd_landmarks (pool_id, topic, partition_no, record_offset, record_digest) VALUES ",
        &Vec::from_iter(landmarks),
        |row, (partition, landmark)| {
            row.add(pool).add(&partition.topic).add(partition.number).add(landmark.offset).add(landmark.digest);
        },
        "AS new ON DUPLICATE KEY UPDATE record_offset = new.record_offset, record_digest = new.record_digest",
    );
}

pub(super) fn add_topic_ids(statements: &mut Sql, pool: u32, ids: &TopicIds) {
    statements.push_rows(
        "INSERT INTO stockd_landmarks (pool_id, topic, partition_no, topic_id) VALUES ",
        &Vec::from_iter(ids),
        |row, (partition, id)| {
            row.add(pool).add(&partition.topic).add(partition.number).add(id);
        },
        "AS new ON DUPLICATE KEY UPDATE topic_id = new.topic_id",
    );
}

pub(super) fn forget(statements: &mut Sql, pool: u32, partitions: &[&Partition]) {
    if !partitions.is_empty() {
        let delete = "DELETE FROM stockd_landmarks WHERE pool_id = ? AND (topic, partition_no) IN (?);";
        statements.push(delete, &[&pool, &List(partitions)]);
    }
}

impl Ledger {
    pub async fn logs(&self) -> Result<Logs> {
        let query = "SELECT topic, partition_no, topic_id, record_offset, record_digest FROM stockd_landmarks WHERE pool_id = ?";
        let rows = self.database.rows(sql!(query, self.pool), |row| {
            let partition = Partition { topic: row.text()?.into(), number: row.parsed()? };
            Some((partition, row.hash(), row.parsed()?, row.hash()))
        });
        let mut logs = Logs::default();
        for (partition, topic_id, offset, digest) in rows.await? {
            logs.landmarks.extend(digest.map(|digest| (partition.clone(), Landmark { offset, digest })));
            logs.topic_ids.insert(partition, topic_id);
        }
        Ok(logs)
    }

    pub async fn note_logs(&self, ids: &TopicIds, landmarks: &Landmarks) -> Result<()> {
        let mut statements = Sql::default();
        add_topic_ids(&mut statements, self.pool, ids);
        add(&mut statements, self.pool, landmarks);
        self.database.run(statements).await.map(drop)
    }
}

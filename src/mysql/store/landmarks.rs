//! Which log each checkpoint is in: see [`crate::input::loss`].

use crate::{
    domain::{Landmarks, Partition, TopicIds},
    mysql::sql::{List, Sql},
};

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

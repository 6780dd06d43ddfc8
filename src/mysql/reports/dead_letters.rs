//! Finding dead letters.

use serde::Serialize;

use super::Reports;
use crate::{
    domain::{Code, HashMap, Id, Source, Timestamp},
    error::Result,
    mysql::{
        columns::Columns,
        letters::{LetterPages, LetterState, RECORD, SIZE, TIME},
        sql::{Fixed, List, Sql, sql},
    },
};

/// Which dead letters are meant. An empty list allows any.
pub struct LetterFilter {
    pub state: LetterState,
    pub ids: Vec<u64>,
    pub codes: Vec<Code>,
    pub topics: Vec<String>,
    pub orders: Vec<Id>,
    /// Part of the message.
    pub cause: Option<String>,
    pub from: Option<Timestamp>,
    pub before: Option<Timestamp>,
}

/// An order is shown with no more than this many.
const LETTERS_SHOWN: usize = 100;

/// A dead letter without its record.
#[derive(Serialize)]
pub struct LetterSummary {
    pub id: u64,
    pub state: String,
    pub code: String,
    pub message: String,
    pub source: Source,
    pub recorded_at: Timestamp,
}

impl<'a> Reports<'a> {
    /// The order's latest dead letters, in any state, oldest first.
    pub async fn letters_of(&self, order: &Id) -> Result<Vec<LetterSummary>> {
        let query = "SELECT id, state, code, message, source_topic, source_partition, source_offset, recorded_ms \
                     FROM stockd_dead_letters FORCE INDEX (by_order) \
                     WHERE pool_id = ? AND order_id = ? ORDER BY id DESC LIMIT ?";
        let read = |row: &mut Columns| {
            let (id, state, code, message) = (row.parsed()?, row.parsed()?, row.parsed()?, row.parsed()?);
            let source =
                Source { topic: row.parsed()?, partition: row.parsed()?, offset: row.parsed()?, timestamp: None };
            Some(LetterSummary { id, state, code, message, source, recorded_at: row.time()? })
        };
        Ok(self.database.rows(sql!(query, self.pool, order, LETTERS_SHOWN), read).await?.into_iter().rev().collect())
    }

    /// The dead letters with their causes and sources, but with no keys, values or headers, as they were set aside.
    pub async fn letter_causes(&self, filter: &LetterFilter) -> Result<LetterPages<'a>> {
        let query = sql!("SELECT id, 0 FROM stockd_dead_letters WHERE ? ORDER BY id", self.matching(filter));
        LetterPages::find(self.database, query, Fixed("NULL, NULL, '[]'")).await
    }

    /// The dead letters, whole, in the order in which workers decide records: by time, each partition in its own
    /// order, and within a millisecond in the order of `topics`.
    pub async fn letters(&self, filter: &LetterFilter, topics: &[&str]) -> Result<LetterPages<'a>> {
        let query = sql!(
            "SELECT id, size FROM ( \
               SELECT id, ? AS size, FIELD(source_topic, ?) AS place, source_partition, source_offset, \
                 MAX(?) OVER (PARTITION BY source_topic, source_partition ORDER BY source_offset) AS time \
               FROM stockd_dead_letters WHERE ?) letters \
             ORDER BY time, place, source_partition, source_offset",
            SIZE,
            List(topics),
            TIME,
            self.matching(filter)
        );
        LetterPages::find(self.database, query, RECORD).await
    }

    fn matching(&self, filter: &LetterFilter) -> Sql {
        sql!("pool_id = ? AND state = ?", self.pool, filter.state)
            + sql!(" AND id IN (?)", List(&filter.ids))
            + sql!(" AND code IN (?)", List(&filter.codes))
            + sql!(" AND source_topic IN (?)", List(&filter.topics))
            + sql!(" AND order_id IN (?)", List(&filter.orders))
            + sql!(" AND LOCATE(?, message) > 0", List(filter.cause.as_slice()))
            + sql!(" AND ? >= ?", TIME, List(filter.from.as_slice()))
            + sql!(" AND ? < ?", TIME, List(filter.before.as_slice()))
    }

    /// The open dead letters of these records. Times tell apart those of a topic that was made anew.
    pub async fn open_letters_of(&self, sources: &[&Source]) -> Result<Vec<u64>> {
        let mut partitions: HashMap<(&str, i32), HashMap<i64, Option<Timestamp>>> = HashMap::default();
        for source in sources {
            partitions.entry((&source.topic, source.partition)).or_default().insert(source.offset, source.timestamp);
        }
        let mut found = Vec::new();
        for ((topic, partition), times) in &partitions {
            let query = sql!(
                "SELECT id, source_offset, source_ms FROM stockd_dead_letters FORCE INDEX (by_source) WHERE pool_id = ? \
                 AND source_topic = ? AND source_partition = ? AND source_offset IN (?) AND state = 'open'",
                self.pool,
                topic,
                partition,
                List(&Vec::from_iter(times.keys()))
            );
            let near = self.database.rows(query, |row| Some((row.parsed()?, row.parsed()?, row.time()))).await?;
            let is_same = |offset, time| times.get(&offset).is_some_and(|known| known.is_none() || *known == time);
            found.extend(
                near.into_iter().filter(|(_, offset, time)| is_same(*offset, *time)).map(|(id, ..): (u64, _, _)| id),
            );
        }
        Ok(found)
    }
}

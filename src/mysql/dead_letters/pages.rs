//! Finding dead letters, and reading them a page at a time.

use std::collections::VecDeque;

use super::LetterState;
use crate::{
    domain::{Code, DeadLetter, HashMap, Header, Id, Invalid, Record, Source, Timestamp},
    error::Result,
    mysql::{
        Ledger,
        audit::AUDIT_TIMEOUT,
        columns::Columns,
        sql::{Fixed, List, Sql, sql},
    },
};

const PAGE_LETTERS: usize = 2000;
const PAGE_BYTES: usize = 4 << 20;
const TIME: Fixed = Fixed("COALESCE(source_ms, recorded_ms)");
const RECORD: Fixed = Fixed("record_key, record_value, record_headers");
const SIZE: Fixed =
    Fixed("COALESCE(LENGTH(record_key), 0) + COALESCE(LENGTH(record_value), 0) + LENGTH(record_headers)");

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

/// A dead letter as MySQL keeps it.
pub struct KeptLetter {
    pub id: u64,
    /// Its record's, or else when it was set aside.
    pub time: Timestamp,
    pub letter: DeadLetter,
}

/// Reads dead letters a page at a time. Those that arrive meanwhile are left out, so it always ends.
pub struct LetterPages<'a> {
    ledger: &'a Ledger,
    record: Fixed,
    /// The id and size of each that is still to come.
    unread: VecDeque<(u64, usize)>,
}

impl Ledger {
    /// The dead letters with their causes and sources, but with no keys, values or headers, as they were set aside.
    pub async fn letter_causes(&self, filter: &LetterFilter) -> Result<LetterPages<'_>> {
        let query = sql!("SELECT id, 0 FROM stockd_dead_letters WHERE ? ORDER BY id", self.matching(filter));
        self.letter_pages(query, Fixed("NULL, NULL, '[]'")).await
    }

    /// The dead letters, whole, in the order in which workers decide records: by time, each partition in its own
    /// order, and within a millisecond in the order of `topics`.
    pub async fn letters(&self, filter: &LetterFilter, topics: &[&str]) -> Result<LetterPages<'_>> {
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
        self.letter_pages(query, RECORD).await
    }

    /// The open dead letters of these topics that name an order, whole.
    pub async fn letters_of_orders(&self, topics: &[&str]) -> Result<LetterPages<'_>> {
        let query = sql!(
            "SELECT id, ? FROM stockd_dead_letters FORCE INDEX (by_state) \
             WHERE pool_id = ? AND state = 'open' AND order_id IS NOT NULL AND source_topic IN (?)",
            SIZE,
            self.pool,
            List(topics)
        );
        self.letter_pages(if topics.is_empty() { Sql::default() } else { query }, RECORD).await
    }

    /// The first that are not yet on their topic, as many as are fit to hold at once.
    pub async fn unsent_letters(&self) -> Result<Vec<KeptLetter>> {
        let query = sql!("SELECT id, ? FROM ? ORDER BY letter_id LIMIT ?", SIZE, self.unsent_rows(), PAGE_LETTERS);
        let unread = self.database.rows(query, |row| Some((row.parsed()?, row.parsed()?))).await?.into();
        Ok(LetterPages { ledger: self, record: RECORD, unread }.next().await?.unwrap_or_default())
    }

    async fn letter_pages(&self, ids_and_sizes: Sql, record: Fixed) -> Result<LetterPages<'_>> {
        let mut connection = self.database.connect().await?;
        connection.timeout = AUDIT_TIMEOUT;
        let unread = connection.rows(ids_and_sizes, |row| Some((row.parsed()?, row.parsed()?))).await?;
        Ok(LetterPages { ledger: self, record, unread: unread.into() })
    }

    fn matching(&self, filter: &LetterFilter) -> Sql {
        let codes: Vec<&str> = filter.codes.iter().map(<&str>::from).collect();
        let conditions = [
            (!filter.ids.is_empty()).then(|| sql!("id IN (?)", List(&filter.ids))),
            (!codes.is_empty()).then(|| sql!("code IN (?)", List(&codes))),
            (!filter.topics.is_empty()).then(|| sql!("source_topic IN (?)", List(&filter.topics))),
            (!filter.orders.is_empty()).then(|| sql!("order_id IN (?)", List(&filter.orders))),
            filter.cause.as_ref().map(|text| sql!("LOCATE(?, message) > 0", text)),
            filter.from.map(|time| sql!("? >= ?", TIME, time)),
            filter.before.map(|time| sql!("? < ?", TIME, time)),
        ];
        let first = sql!("pool_id = ? AND state = ?", self.pool, <&str>::from(filter.state));
        conditions.into_iter().flatten().fold(first, |all, next| sql!("? AND ?", all, next))
    }
}

impl LetterPages<'_> {
    pub fn remaining(&self) -> usize {
        self.unread.len()
    }

    pub async fn next(&mut self) -> Result<Option<Vec<KeptLetter>>> {
        let (mut ids, mut bytes) = (Vec::new(), 0);
        while let Some((id, size)) = self.unread.pop_front_if(|_| ids.len() < PAGE_LETTERS && bytes < PAGE_BYTES) {
            ids.push(id);
            bytes += size;
        }
        if ids.is_empty() {
            return Ok(None);
        }
        let query = sql!(
            "SELECT id, ?, code, message, order_id, source_topic, source_partition, source_offset, source_ms, \
             truncated, ? FROM stockd_dead_letters FORCE INDEX (PRIMARY) WHERE id IN (?)",
            TIME,
            self.record,
            List(&ids)
        );
        let found = self.ledger.database.rows(query, read).await?;
        let mut found: HashMap<_, _> = found.into_iter().map(|letter| (letter.id, letter)).collect();
        Ok(Some(ids.iter().filter_map(|id| found.remove(id)).collect()))
    }
}

fn read(row: &mut Columns) -> Option<KeptLetter> {
    let (id, time) = (row.parsed()?, row.time()?);
    let cause = Invalid { code: row.parsed()?, message: row.text()?.into(), order_id: row.parsed() };
    let source =
        Source { topic: row.text()?.into(), partition: row.parsed()?, offset: row.parsed()?, timestamp: row.time() };
    let (truncated, key, value) = (row.flag(), row.bytes().map(Vec::from), row.bytes().map(Vec::from));
    let headers: Vec<(String, Option<Vec<u8>>)> = serde_json::from_str(row.text()?).ok()?;
    let headers = headers.into_iter().map(|(name, value)| Header { name, value }).collect();
    Some(KeptLetter {
        id,
        time,
        letter: DeadLetter { record: Record { source, key, value, headers }, cause, truncated },
    })
}

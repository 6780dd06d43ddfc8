//! Finding dead letters, and reading them a page at a time.

use std::ops::RangeInclusive;

use compact_str::CompactString;

use super::LetterState;
use crate::{
    domain::{Id, Source, Timestamp},
    error::Result,
    ledger::{
        Ledger,
        database::Columns,
        sql::{Fixed, List, Sql, sql},
    },
    wire::{Code, DeadLetter, Header, Invalid, Record},
};

const PAGE_LETTERS: usize = 2000;
const PAGE_BYTES: usize = 4 << 20;
const TIME: Fixed = Fixed("COALESCE(source_ms, recorded_ms)");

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

/// Reads dead letters a page at a time, oldest first. Those that arrive meanwhile are left out, so it always ends.
pub struct LetterPages<'a> {
    ledger: &'a Ledger,
    condition: Sql,
    record: Fixed,
    ids: RangeInclusive<u64>,
    /// MySQL sends every row asked for, even those that there is no room to keep, so this follows their size.
    limit: usize,
}

impl Ledger {
    /// The dead letters with their causes and sources, but with no keys, values or headers.
    pub async fn letter_causes(&self, filter: &LetterFilter) -> Result<LetterPages<'_>> {
        self.letter_pages(self.matching(filter), Fixed("NULL, NULL, '[]'")).await
    }

    /// One topic's dead letters, whole.
    pub async fn letters(&self, filter: &LetterFilter, topic: &str) -> Result<LetterPages<'_>> {
        let condition = sql!("? AND source_topic = ?", self.matching(filter), topic);
        self.letter_pages(condition, Fixed("record_key, record_value, record_headers")).await
    }

    async fn letter_pages(&self, condition: Sql, record: Fixed) -> Result<LetterPages<'_>> {
        let last = self.database.row(sql!("SELECT COALESCE(MAX(id), 0) FROM stockd_dead_letters"), |row| row.parsed());
        Ok(LetterPages { ledger: self, condition, record, ids: 1..=last.await?, limit: 16 })
    }

    /// The topics that the dead letters came from, each with their number.
    pub async fn letter_topics(&self, filter: &LetterFilter) -> Result<Vec<(CompactString, u64)>> {
        let query = "SELECT source_topic, COUNT(*) FROM stockd_dead_letters WHERE ? GROUP BY source_topic ORDER BY 1";
        self.database.rows(sql!(query, self.matching(filter)), |row| Some((row.text()?.into(), row.parsed()?))).await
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
    pub async fn next(&mut self) -> Result<Option<Vec<KeptLetter>>> {
        let query = sql!(
            "SELECT id, ?, code, message, order_id, source_topic, source_partition, source_offset, source_ms, \
             truncated, ? FROM stockd_dead_letters FORCE INDEX (by_state) \
             WHERE ? AND id BETWEEN ? AND ? ORDER BY id LIMIT ?",
            TIME,
            self.record,
            self.condition,
            *self.ids.start(),
            *self.ids.end(),
            self.limit
        );
        let (page, _) = self.ledger.database.connect().await?.rows_up_to(PAGE_BYTES, query, read).await?;
        let Some(last) = page.last() else { return Ok(None) };
        self.ids = last.id + 1..=*self.ids.end();
        self.limit = PAGE_LETTERS.min(2 * page.len());
        Ok(Some(page))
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

//! The pool's copy of its dead letters.

use std::ops::RangeInclusive;

use compact_str::CompactString;

use super::{
    Ledger,
    database::Columns,
    sql::{Fixed, List, NOW, Sql, sql},
};
use crate::{
    domain::{HashMap, Id, Source, Timestamp},
    error::Result,
    wire::{Code, DeadLetter, Header, Invalid, Record},
};

const PAGE_LETTERS: usize = 2000;
const PAGE_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr, clap::ValueEnum)]
#[strum(serialize_all = "lowercase")]
pub enum LetterState {
    Open,
    Redriven,
    Acknowledged,
}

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

const TIME: Fixed = Fixed("COALESCE(source_ms, recorded_ms)");

impl Ledger {
    /// One that is known already keeps its state: a record is read again after a crash.
    pub async fn add_dead_letters(&self, letters: &[DeadLetter]) -> Result<()> {
        let mut statements = Sql::default();
        statements.push_rows(
            "INSERT INTO stockd_dead_letters (pool_id, recorded_ms, code, message, order_id, source_topic, \
             source_partition, source_offset, source_ms, truncated, record_key, record_value, record_headers) VALUES ",
            letters,
            |row, DeadLetter { record, cause, truncated }| {
                let source = &record.source;
                let headers: Vec<_> = record.headers.iter().map(|header| (&header.name, &header.value)).collect();
                row.add(self.pool).add(NOW).add(<&str>::from(cause.code)).add(&cause.message).add(&cause.order_id);
                row.add(&source.topic).add(source.partition).add(source.offset).add(source.timestamp).add(truncated);
                row.add(record.key.as_deref()).add(record.value.as_deref());
                row.add(serde_json::to_string(&headers).expect("text and numbers always serialise"));
            },
            "ON DUPLICATE KEY UPDATE id = id",
        );
        self.database.run(statements).await.map(drop)
    }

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

    /// The open dead letters of these records.
    pub async fn open_letters_of(&self, sources: &[&Source]) -> Result<Vec<u64>> {
        let mut offsets: HashMap<(&str, i32), Vec<i64>> = HashMap::default();
        for source in sources {
            offsets.entry((&source.topic, source.partition)).or_default().push(source.offset);
        }
        let mut found = Vec::new();
        for ((topic, partition), offsets) in &mut offsets {
            offsets.sort_unstable();
            // Most stretches have no dead letter at all, so a range costs far less than a list.
            let query = sql!(
                "SELECT id, source_offset FROM stockd_dead_letters FORCE INDEX (by_source) WHERE pool_id = ? \
                 AND source_topic = ? AND source_partition = ? AND source_offset BETWEEN ? AND ? AND state = 'open'",
                self.pool,
                topic,
                partition,
                offsets.first(),
                offsets.last()
            );
            let near = self.database.rows(query, |row| Some((row.parsed::<u64>()?, row.parsed()?))).await?;
            found.extend(near.into_iter().filter(|(_, at)| offsets.binary_search(at).is_ok()).map(|(id, _)| id));
        }
        Ok(found)
    }

    /// Returns how many were not in that state already.
    pub async fn close_letters(&self, ids: &[u64], state: LetterState) -> Result<u64> {
        if ids.is_empty() {
            return Ok(0);
        }
        let (update, state) = (
            "UPDATE stockd_dead_letters FORCE INDEX (PRIMARY) SET state = ? WHERE id IN (?) AND pool_id = ? AND state <> ?",
            <&str>::from(state),
        );
        self.database.run(sql!(update, state, List(ids), self.pool, state)).await
    }

    /// Notes why dead letters still cannot be decided.
    pub async fn update_causes(&self, causes: &[(u64, &Invalid)]) -> Result<()> {
        if causes.is_empty() {
            return Ok(());
        }
        let mut statements = sql!("BEGIN;");
        for (id, Invalid { code, message, order_id }) in causes {
            statements.push(
                "UPDATE stockd_dead_letters SET code = ?, message = ?, order_id = COALESCE(?, order_id) \
                 WHERE id = ? AND pool_id = ?;",
                &[&<&str>::from(code), message, order_id, id, &self.pool],
            );
        }
        self.database.run(sql!("? COMMIT", statements)).await.map(drop)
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

//! Reading dead letters a page at a time.

use std::collections::VecDeque;

use crate::{
    domain::{DeadLetter, HashMap, Header, Invalid, Record, Source},
    error::Result,
    mysql::{
        columns::Columns,
        database::Database,
        sql::{Fixed, List, Sql, sql},
    },
    ports::KeptLetter,
};

pub const PAGE_LETTERS: usize = 2000;
const PAGE_BYTES: usize = 4 << 20;
pub const TIME: Fixed = Fixed("COALESCE(source_ms, recorded_ms)");
pub const RECORD: Fixed = Fixed("record_key, record_value, record_headers");
pub const SIZE: Fixed =
    Fixed("COALESCE(LENGTH(record_key), 0) + COALESCE(LENGTH(record_value), 0) + LENGTH(record_headers)");

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr, strum::EnumString, strum::VariantArray,
)]
#[strum(serialize_all = "lowercase")]
pub enum LetterState {
    Open,
    Redriven,
    Acknowledged,
}

/// Reads dead letters a page at a time. Those that arrive meanwhile are left out, so it always ends.
pub struct LetterPages<'a> {
    pub(super) database: &'a Database,
    pub(super) record: Fixed,
    /// The id and size of each that is still to come.
    pub(super) unread: VecDeque<(u64, usize)>,
}

impl<'a> LetterPages<'a> {
    /// `record` is the columns to read for each record.
    pub(super) async fn find(database: &'a Database, ids_and_sizes: Sql, record: Fixed) -> Result<Self> {
        let mut connection = database.connect_to_scan().await?;
        let unread = connection.rows(ids_and_sizes, |row| Some((row.parsed()?, row.parsed()?))).await?;
        Ok(Self { database, record, unread: unread.into() })
    }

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
             truncated, is_shared, ? FROM stockd_dead_letters FORCE INDEX (PRIMARY) WHERE id IN (?)",
            TIME,
            self.record,
            List(&ids)
        );
        let found = self.database.rows(query, read).await?;
        let mut found: HashMap<_, _> = found.into_iter().map(|letter| (letter.id, letter)).collect();
        Ok(Some(ids.iter().filter_map(|id| found.remove(id)).collect()))
    }
}

fn read(row: &mut Columns) -> Option<KeptLetter> {
    let (id, time) = (row.parsed()?, row.time()?);
    let cause = Invalid { code: row.parsed()?, message: row.text()?.into(), order_id: row.parsed() };
    let source =
        Source { topic: row.text()?.into(), partition: row.parsed()?, offset: row.parsed()?, timestamp: row.time() };
    let (truncated, is_shared) = (row.flag(), row.flag());
    let (key, value) = (row.bytes().map(Vec::from), row.bytes().map(Vec::from));
    let headers: Vec<(String, Option<Vec<u8>>)> = serde_json::from_str(row.text()?).ok()?;
    let headers = headers.into_iter().map(|(name, value)| Header { name, value }).collect();
    Some(KeptLetter {
        id,
        time,
        letter: DeadLetter { record: Record { source, key, value, headers }, cause, truncated, is_shared },
    })
}

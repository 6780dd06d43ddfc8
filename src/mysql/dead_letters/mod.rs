//! The pool's copy of its dead letters.

mod outbox;
mod pages;

pub use pages::{KeptLetter, LetterFilter};

use super::{
    Ledger,
    sql::{List, sql},
};
use crate::{
    domain::{HashMap, Invalid, Source, Timestamp},
    error::Result,
};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::IntoStaticStr, strum::EnumString, strum::VariantArray,
)]
#[strum(serialize_all = "lowercase")]
pub enum LetterState {
    Open,
    Redriven,
    Acknowledged,
}

impl Ledger {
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

    /// Returns how many were not in that state already.
    pub async fn close_letters(&self, ids: &[u64], state: LetterState) -> Result<u64> {
        if ids.is_empty() {
            return Ok(0);
        }
        let state: &str = state.into();
        let update = "UPDATE stockd_dead_letters FORCE INDEX (PRIMARY) SET state = ? \
                      WHERE id IN (?) AND pool_id = ? AND state <> ?";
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

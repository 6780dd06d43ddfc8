//! Reading entries.

use std::ops::RangeInclusive;

use super::{
    Ledger, rows,
    sql::{List, sql},
};
use crate::{
    domain::{Entry, HashMap, Head, Id},
    error::{Error, Result},
};

const PAGE_ENTRIES: usize = 4000;
const PAGE_BYTES: usize = 4 << 20;

impl Ledger {
    /// The first entries of a range that is committed: at least one, with no gap, and as many as are fit to hold at once.
    pub async fn entries(&self, seqs: RangeInclusive<u64>) -> Result<Vec<Entry>> {
        let query = sql!(
            "SELECT ? FROM stockd_entries FORCE INDEX (PRIMARY) WHERE pool_id = ? AND seq BETWEEN ? AND ? \
             ORDER BY seq LIMIT ?",
            rows::COLUMNS,
            self.pool,
            *seqs.start(),
            *seqs.end(),
            PAGE_ENTRIES
        );
        let (mut entries, _) = self.database.connect().await?.rows_up_to(PAGE_BYTES, query, rows::read).await?;
        let first = *seqs.start();
        entries.truncate(entries.iter().zip(seqs).take_while(|(entry, seq)| entry.seq == *seq).count());
        if entries.is_empty() {
            return Err(Error::Unexpected(format!("the ledger lacks entry {first}; run `stockd reconcile --deep`")));
        }
        Ok(entries)
    }

    /// An order's entries, oldest first.
    pub async fn history(&self, order: &Id) -> Result<Vec<Entry>> {
        let query = "SELECT ? FROM stockd_entries WHERE pool_id = ? AND order_id = ? ORDER BY version";
        self.database.rows(sql!(query, rows::COLUMNS, self.pool, order), rows::read).await
    }

    pub async fn change(&self, id: &Id) -> Result<Option<Entry>> {
        Ok(self.database.rows(self.changes_query(&[id]), rows::read).await?.pop())
    }

    /// Those of `heads` that are not in the ledger.
    pub async fn lacking(&self, heads: &[Head]) -> Result<Vec<Head>> {
        if heads.is_empty() {
            return Ok(Vec::new());
        }
        let seqs: Vec<u64> = heads.iter().map(|head| head.seq).collect();
        let query = "SELECT seq, hash FROM stockd_entries FORCE INDEX (PRIMARY) WHERE pool_id = ? AND seq IN (?)";
        let held = self.database.rows(sql!(query, self.pool, List(&seqs)), |row| row.head()).await?;
        let held: HashMap<_, _> = held.into_iter().map(|head| (head.seq, head.hash)).collect();
        Ok(heads.iter().filter(|head| held.get(&head.seq) != Some(&head.hash)).copied().collect())
    }
}

//! Orders by their current status, and the entries of an order or a stock change.

use serde::Serialize;

use super::Reports;
use crate::{
    domain::{Entry, Id, Status, Timestamp},
    error::Result,
    mysql::{
        columns::Columns,
        facts::Fact,
        rows,
        sql::{List, sql},
        statuses::{BLOCK, IS_LATEST},
    },
};

/// The gist of an order's latest entry.
#[derive(Serialize)]
pub struct OrderSummary {
    pub seq: u64,
    pub order_id: Id,
    pub status: &'static str,
    pub version: u32,
    pub reason: Option<String>,
    pub customer_id: Option<Id>,
    pub decided_at: Timestamp,
    pub expires_at: Option<Timestamp>,
}

impl OrderSummary {
    fn read(row: &mut Columns) -> Option<Self> {
        Some(Self {
            seq: row.parsed()?,
            order_id: row.parsed()?,
            status: row.parsed::<Status>()?.into(),
            version: row.parsed()?,
            reason: row.parsed(),
            customer_id: row.parsed(),
            decided_at: row.time()?,
            expires_at: row.time(),
        })
    }
}

impl Reports<'_> {
    /// An order's entries, oldest first.
    pub async fn history(&self, order: &Id) -> Result<Vec<Entry>> {
        let query = "SELECT ? FROM stockd_entries WHERE pool_id = ? AND order_id = ? ORDER BY version";
        self.database.rows(sql!(query, rows::COLUMNS, self.pool, order), rows::read).await
    }

    pub async fn change(&self, id: &Id) -> Result<Option<Entry>> {
        Ok(self.database.rows(self.store.changes_query(&[id]), rows::read).await?.pop())
    }

    /// Orders whose latest entry is before `seq`, the latest first.
    pub async fn orders_before(&self, seq: u64, status: Option<Status>, limit: usize) -> Result<Vec<OrderSummary>> {
        let which = match status {
            Some(status) => match self.latest_with(status, seq, limit).await?.as_slice() {
                [] => return Ok(Vec::new()),
                seqs => sql!("seq IN (?)", List(seqs)),
            },
            None => sql!("seq < ? AND ?", seq, IS_LATEST),
        };
        let query = sql!(
            "SELECT seq, order_id, status, version, ?, ?, decided_ms, ? FROM stockd_entries e FORCE INDEX (PRIMARY) \
             WHERE pool_id = ? AND ? ORDER BY seq DESC LIMIT ?",
            Fact::Reason,
            Fact::CustomerId,
            Fact::Deadline,
            self.pool,
            which,
            limit
        );
        self.database.rows(query, OrderSummary::read).await
    }

    /// The latest entries before `seq` of orders that have the status now, the latest first.
    async fn latest_with(&self, status: Status, seq: u64, limit: usize) -> Result<Vec<u64>> {
        let any_due = if status.is_open() { sql!("TRUE") } else { sql!("due_ms = 0") };
        // The first block's rows may all be too late, and the last block's may be cut short.
        let rows = limit as u64 + 2 * BLOCK;
        let which = sql!("? AND block <= ? ORDER BY block DESC LIMIT ?", any_due, seq / BLOCK, rows);
        let mut seqs = self.store.listed(status, which).await?;
        seqs.retain(|listed| *listed < seq);
        seqs.sort_unstable_by(|a, b| b.cmp(a));
        seqs.truncate(limit);
        Ok(seqs)
    }
}

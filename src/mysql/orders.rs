//! Orders by their current status.

use serde::Serialize;

use super::{
    Ledger,
    columns::Columns,
    facts::Fact,
    sql::{List, sql},
    statuses::IS_LATEST,
};
use crate::{
    domain::{Id, Status, Timestamp},
    error::Result,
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

impl Ledger {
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
}

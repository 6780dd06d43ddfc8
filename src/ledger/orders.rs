//! Orders by their current status.

use serde::Serialize;

use super::{Ledger, database::Columns, sql::sql};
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
        let latest = |index, condition| {
            sql!(
                "stockd_entries e ? WHERE e.pool_id = ? AND ? AND e.seq < ? AND NOT EXISTS ( \
                   SELECT /*+ NO_SEMIJOIN() SUBQUERY(INTOEXISTS) */ 1 FROM stockd_entries later FORCE INDEX (by_order) \
                   WHERE later.pool_id = e.pool_id AND later.order_id = e.order_id AND later.version > e.version)",
                index,
                self.pool,
                condition,
                seq
            )
        };
        let entries = match status {
            // Nearly every order was once reserved, so the ledger's own index would have to pass over them all.
            Some(status) if status.is_open() => sql!(
                "(SELECT pool_id, seq FROM stockd_open_orders WHERE pool_id = ? AND status = ? AND seq < ? \
                  ORDER BY seq DESC LIMIT ?) open STRAIGHT_JOIN stockd_entries e USING (pool_id, seq)",
                self.pool,
                status,
                seq,
                limit
            ),
            Some(status) => latest(sql!("FORCE INDEX (by_status)"), sql!("e.status = ?", status)),
            None => latest(sql!("FORCE INDEX (PRIMARY)"), sql!("e.order_id IS NOT NULL")),
        };
        let query = "SELECT e.seq, e.order_id, e.status, e.version, e.reason, e.customer_id, e.decided_ms, e.expires_ms \
                     FROM ? ORDER BY e.seq DESC LIMIT ?";
        self.database.rows(sql!(query, entries, limit), OrderSummary::read).await
    }
}

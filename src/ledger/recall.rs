//! What the ledger knows of the orders and stock changes that some events name.

use super::{
    Connection, Ledger, rows,
    sql::{List, Sql, sql},
};
use crate::{
    domain::{Books, Decision, Event, Id},
    error::Result,
};

/// One order with its whole history is far smaller, so a single event always fits.
const MAX_BYTES: usize = 4 << 20;

impl Ledger {
    /// The orders and changes, without levels, of as many of the first events as are fit to hold at once.
    /// Also returns how many those are.
    pub async fn recall(&self, events: &[&Event]) -> Result<(Books, usize)> {
        self.recall_with(&mut self.database.connect().await?, events).await
    }

    pub(super) async fn recall_with(
        &self,
        connection: &mut Connection<'_>,
        events: &[&Event],
    ) -> Result<(Books, usize)> {
        let mut count = events.len();
        loop {
            match self.recall_all(connection, &events[..count]).await? {
                Some(books) => return Ok((books, count)),
                None => count = count.div_ceil(4),
            }
        }
    }

    async fn recall_all(&self, connection: &mut Connection<'_>, events: &[&Event]) -> Result<Option<Books>> {
        let mut books = Books::default();
        let orders: Vec<&Id> = events.iter().filter_map(|event| event.order_id()).collect();
        if !orders.is_empty() {
            let query = sql!(
                "SELECT ? FROM stockd_entries FORCE INDEX (by_order) WHERE pool_id = ? AND order_id IN (?)",
                rows::ORDER_COLUMNS,
                self.pool,
                List(&orders)
            );
            let (mut versions, true) = connection.rows_up_to(MAX_BYTES, query, rows::read_order).await? else {
                return Ok(None);
            };
            versions.sort_by_key(|(_, order)| order.version);
            books.orders.extend(versions);
        }
        let changes: Vec<&Id> = events.iter().filter_map(|event| Some(&event.change()?.id)).collect();
        if !changes.is_empty() {
            for entry in connection.rows(self.changes_query(&changes), rows::read).await? {
                if let Decision::Change(entry) = entry.decision {
                    books.changes.insert(entry.change.id.clone(), entry.change);
                }
            }
        }
        Ok(Some(books))
    }

    pub(super) fn changes_query(&self, ids: &[&Id]) -> Sql {
        sql!(
            "SELECT ? FROM (SELECT pool_id, seq FROM stockd_changes WHERE pool_id = ? AND change_id IN (?)) changes \
             STRAIGHT_JOIN stockd_entries USING (pool_id, seq)",
            rows::COLUMNS,
            self.pool,
            List(ids)
        )
    }
}

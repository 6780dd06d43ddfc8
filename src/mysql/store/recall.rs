//! What the ledger knows of the orders, stock changes and items that some events name.

use std::sync::atomic::Ordering;

use crate::{
    domain::{Event, Id, Item},
    error::Result,
    mysql::{
        Mysql,
        database::Connection,
        rows,
        sql::{List, Sql, sql},
        statuses::IS_LATEST,
    },
    ports::Recalled,
};

/// An order's first entry is far smaller, and one more row is always read, so a single event always fits.
const MAX_BYTES: usize = 4 << 20;

impl Mysql {
    pub(super) fn levels_query(&self, items: &[&Item]) -> Sql {
        let query = "SELECT sku, location, on_hand, reserved, unshipped, seq FROM stockd_levels FORCE INDEX (PRIMARY) \
                     WHERE pool_id = ? AND (sku, location) IN (?);";
        items.chunks(1000).map(|items| sql!(query, self.pool, List(items))).collect()
    }

    pub(super) async fn recall_with(&self, connection: &mut Connection<'_>, events: &[&Event]) -> Result<Recalled> {
        loop {
            let limit = self.recall_limit.load(Ordering::Relaxed);
            let events = &events[..events.len().min(limit)];
            let recalled = self.recall_all(connection, events).await?;
            let next = if recalled.is_some() { limit.max(2 * events.len()) } else { events.len().div_ceil(4) };
            self.recall_limit.store(next, Ordering::Relaxed);
            if let Some(recalled) = recalled {
                return Ok(recalled);
            }
        }
    }

    async fn recall_all(&self, connection: &mut Connection<'_>, events: &[&Event]) -> Result<Option<Recalled>> {
        let mut orders: Vec<&Id> = events.iter().filter_map(|event| event.order_id()).collect();
        // MySQL would spend longer on putting them in order.
        orders.sort_unstable();
        let changes: Vec<&Id> = events.iter().filter_map(|event| Some(&event.change()?.id)).collect();
        // Most orders that are found have one version, and to read that is cheaper than to ask if it is the latest.
        // Without `+ 0`, MySQL would plan a range for each order's version too.
        let query = "SELECT ? FROM stockd_entries e FORCE INDEX (by_order) \
                     WHERE pool_id = ? AND order_id IN (?) AND (version + 0 = 1 OR ?);";
        let queries = sql!(query, rows::COLUMNS, self.pool, List(&orders), IS_LATEST) + self.changes_query(&changes);
        let (mut entries, true) = connection.rows_up_to(MAX_BYTES, queries, rows::read).await? else { return Ok(None) };

        entries.sort_unstable_by_key(|entry| entry.seq);
        let mut recalled = Recalled { events: events.len(), ..Recalled::default() };
        for entry in entries {
            recalled.seqs.extend(entry.decision.order().map(|order| (order.id.clone(), entry.seq)));
            recalled.books.remember(entry.decision);
        }
        let counts = recalled.books.dated_counts(events);
        if !counts.is_empty() {
            recalled.shelves_at = self.index_shelves(connection).await?;
            recalled.books.shelves = self.shelves_since(connection, &counts, recalled.shelves_at).await?;
        }
        Ok(Some(recalled))
    }

    pub(in crate::mysql) fn changes_query(&self, ids: &[&Id]) -> Sql {
        sql!(
            "SELECT ? FROM (SELECT pool_id, seq FROM stockd_changes WHERE pool_id = ? AND change_id IN (?)) changes \
             STRAIGHT_JOIN stockd_entries USING (pool_id, seq)",
            rows::COLUMNS,
            self.pool,
            List(ids)
        )
    }
}

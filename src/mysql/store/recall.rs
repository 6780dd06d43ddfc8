//! What the ledger knows of the orders, stock changes and items that some events name.

use std::sync::atomic::Ordering;

use crate::{
    domain::{Entry, Event, Id, Item},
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

/// One more row is always read, so a single event always fits.
const MAX_BYTES: usize = 4 << 20;
/// Up to this many for an average order, to read them all costs MySQL less than to search for the latest.
const FEW_VERSIONS: usize = 4;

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
        let Some(mut entries) = self.entries_about(connection, events).await? else { return Ok(None) };
        entries.sort_unstable_by_key(|entry| entry.seq);
        let mut recalled = Recalled { events: events.len(), ..Recalled::default() };
        for entry in entries {
            recalled.seqs.extend(entry.decision.order().map(|order| (order.id.clone(), entry.seq)));
            recalled.books.remember(entry.decision);
        }
        self.mark_erased(connection, &mut recalled.books).await?;
        let counts = recalled.books.dated_counts(events);
        if !counts.is_empty() {
            recalled.shelves_at = self.index_shelves(connection).await?;
            recalled.books.shelves = self.shelves_since(connection, &counts, recalled.shelves_at).await?;
        }
        Ok(Some(recalled))
    }

    /// Each order's latest entry is among them. `None` if they are too many bytes.
    async fn entries_about(&self, connection: &mut Connection<'_>, events: &[&Event]) -> Result<Option<Vec<Entry>>> {
        let mut orders: Vec<&Id> = events.iter().filter_map(|event| event.order_id()).collect();
        // MySQL would spend longer on putting them in order.
        orders.sort_unstable();
        let changes: Vec<&Id> = events.iter().filter_map(|event| event.change_id()).collect();
        // The hint takes a sixth off the cost of an order that is found.
        let query = "SELECT /*+ NO_ICP(e) */ ? FROM stockd_entries e FORCE INDEX (by_order) \
                     WHERE pool_id = ? AND order_id IN (?) ?;";
        let of = |orders, end| sql!(query, rows::COLUMNS, self.pool, List(orders), end);

        let few = FEW_VERSIONS * orders.len();
        let queries = self.changes_query(&changes) + of(&orders, sql!("ORDER BY order_id LIMIT ?", few + 1));
        let (mut entries, is_whole) = connection.rows_up_to(MAX_BYTES, queries, rows::read).await?;
        let found = Vec::from_iter(entries.iter().filter_map(|entry| Some(&entry.decision.order()?.id)));
        if is_whole && found.len() <= few {
            return Ok(Some(entries));
        }
        let Some(cut_off) = found.last() else { return Ok(None) };
        let rest = of(&orders[orders.partition_point(|id| id < cut_off)..], sql!("AND ?", IS_LATEST));
        let (latest, is_whole) = connection.rows_up_to(MAX_BYTES, rest, rows::read).await?;
        entries.extend(latest);
        Ok(is_whole.then_some(entries))
    }

    pub(in crate::mysql) fn changes_query(&self, ids: &[&Id]) -> Sql {
        sql!(
            "SELECT ? FROM (SELECT pool_id, seq FROM stockd_changes WHERE pool_id = ? AND change_id IN (?)) changes \
             STRAIGHT_JOIN stockd_entries USING (pool_id, seq);",
            rows::COLUMNS,
            self.pool,
            List(ids)
        )
    }
}

//! Orders by their current status, and the entries of an order or a stock change.

use std::sync::Arc;

use serde::Serialize;

use super::{Among, Reports};
use crate::{
    domain::{Decision, Entry, HashMap, Id, Order, Reason, Status, Timestamp},
    error::Result,
    mysql::{
        Flag,
        blocks::{Key, Search},
        rows,
        sql::{List, sql},
    },
};

/// A short history has at most this many entries, and those that are read together about this many bytes.
const SHORT_HISTORY: usize = 16;
const SHORT_HISTORIES_BYTES: usize = 2 << 20;

/// The gist of an order's latest entry.
#[derive(Serialize)]
pub struct OrderSummary {
    pub seq: u64,
    pub order_id: Id,
    pub status: Status,
    pub version: u32,
    pub reason: Option<Reason>,
    pub customer_id: Option<Id>,
    pub decided_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    /// When it was sold, if it has unshipped units.
    pub unshipped_since: Option<Timestamp>,
}

/// What an order must have now, to be listed.
#[derive(Default)]
pub struct OrderFilter {
    pub status: Option<Status>,
    pub flags: Vec<Flag>,
    pub customer: Option<Id>,
    /// When its latest entry was decided.
    pub from: Option<Timestamp>,
    pub before: Option<Timestamp>,
}

impl OrderSummary {
    fn of(Entry { seq, decided_at, decision, .. }: Entry) -> Option<Self> {
        let Decision::Order(order) = decision else { return None };
        let (unshipped_since, Order { id: order_id, status, version, reason, customer_id, expires_at, .. }) =
            (order.unshipped_since(), order);
        Some(Self { seq, order_id, status, version, reason, customer_id, decided_at, expires_at, unshipped_since })
    }
}

impl Reports<'_> {
    /// An order's entries, oldest first.
    pub async fn history(&self, order: &Id) -> Result<Vec<Entry>> {
        let query = "SELECT ? FROM stockd_entries WHERE pool_id = ? AND order_id = ? ORDER BY version";
        self.database.rows(sql!(query, rows::COLUMNS, self.pool, order), rows::read).await
    }

    /// As [`Reports::history`] for many orders, without those that would make it slow or large.
    pub async fn short_histories(&self, orders: &[Id]) -> Result<HashMap<Id, Arc<[Entry]>>> {
        // Not a count of the rows, as `recover` can leave gaps among an order's versions.
        let query = "SELECT ? FROM stockd_entries e FORCE INDEX (by_order) \
                     WHERE pool_id = ? AND order_id IN (?) AND version <= ? AND ( \
                       SELECT later.version FROM stockd_entries later FORCE INDEX (by_order) \
                       WHERE later.pool_id = e.pool_id AND later.order_id = e.order_id AND later.version > ? LIMIT 1 \
                     ) IS NULL ORDER BY order_id, version";
        let query = sql!(query, rows::COLUMNS, self.pool, List(orders), SHORT_HISTORY, SHORT_HISTORY);
        let mut connection = self.database.connect().await?;
        let (entries, is_whole) = connection.rows_up_to(SHORT_HISTORIES_BYTES, query, rows::read).await?;
        let order = |entry: &Entry| Some(entry.decision.order()?.id.clone());
        let mut histories = Vec::from_iter(entries.chunk_by(|a, b| order(a) == order(b)));
        if !is_whole {
            histories.pop();
        }
        Ok(histories.into_iter().filter_map(|history| Some((order(&history[0])?, history.into()))).collect())
    }

    pub async fn change(&self, id: &Id) -> Result<Option<Entry>> {
        Ok(self.database.rows(self.store.changes_query(&[id]), rows::read).await?.pop())
    }

    /// Orders whose latest entry is before `seq`, the latest first.
    pub async fn orders_before(&self, seq: u64, filter: &OrderFilter, limit: usize) -> Result<Vec<OrderSummary>> {
        let OrderFilter { status, ref flags, ref customer, from, before } = *filter;
        let search = Search { key: customer.as_ref().map(|customer| (Key::Customer, customer)), from, before };
        self.find(search, Among::Orders(status, flags), 0..seq, limit, OrderSummary::of).await
    }
}

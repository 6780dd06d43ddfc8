//! Reading stock levels, stock changes, and who holds stock.

use serde::Serialize;

use super::{Among, Reports};
use crate::{
    domain::{Entry, Id, Item, Level, Status, Timestamp},
    error::Result,
    mysql::{
        blocks::{Key, Search},
        columns::Columns,
        rows,
        sql::{Fixed, List, items_after, sql},
    },
};

pub(super) const STOCK_COLUMNS: Fixed = Fixed("sku, location, on_hand, reserved, unshipped, sold");

/// An item's committed counts, as users see them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Stock {
    pub sku: Id,
    pub location: Id,
    pub on_hand: i64,
    pub reserved: i64,
    pub sold: i64,
    pub available: i64,
    pub unshipped: i64,
}

/// A reserved order, with what it holds of one SKU.
#[derive(Serialize)]
pub struct Holder {
    pub seq: u64,
    pub order_id: Id,
    pub customer_id: Option<Id>,
    pub expires_at: Option<Timestamp>,
    pub items: Vec<Held>,
}

#[derive(Serialize)]
pub struct Held {
    pub location: Id,
    pub quantity: i64,
}

impl Stock {
    pub(super) fn read(row: &mut Columns) -> Option<Self> {
        let (Item { sku, location }, level) = (row.item()?, row.level()?);
        let Level { on_hand, reserved, unshipped } = level;
        Some(Self { sku, location, on_hand, reserved, sold: row.parsed()?, available: level.available(), unshipped })
    }

    pub fn level(&self) -> Level {
        Level { on_hand: self.on_hand, reserved: self.reserved, unshipped: self.unshipped }
    }

    pub fn item(&self) -> Item {
        Item { sku: self.sku.clone(), location: self.location.clone() }
    }
}

impl Reports<'_> {
    /// A SKU's stock at each of its locations.
    pub async fn stock(&self, sku: &Id) -> Result<Vec<Stock>> {
        self.stock_of(&[sku]).await
    }

    /// In the order of the items.
    pub async fn stock_of(&self, skus: &[&Id]) -> Result<Vec<Stock>> {
        let query = "SELECT ? FROM stockd_levels FORCE INDEX (PRIMARY) \
                     WHERE pool_id = ? AND sku IN (?) ORDER BY sku, location";
        self.database.rows(sql!(query, STOCK_COLUMNS, self.pool, List(skus)), Stock::read).await
    }

    /// A page of all stock, in the order of its items.
    pub async fn levels_after(&self, after: Option<&Item>, limit: usize) -> Result<Vec<Stock>> {
        let query = sql!(
            "SELECT ? FROM stockd_levels FORCE INDEX (PRIMARY) \
             WHERE pool_id = ? AND ? ORDER BY sku, location LIMIT ?",
            STOCK_COLUMNS,
            self.pool,
            items_after(after),
            limit
        );
        self.database.rows(query, Stock::read).await
    }

    /// The SKU's sets, counts and adjustments before `seq`, refused ones too, the latest first.
    pub async fn changes_of(&self, sku: &Id, location: Option<&Id>, seq: u64, limit: usize) -> Result<Vec<Entry>> {
        let search = Search { key: Some((Key::ChangedSku, sku)), ..Search::default() };
        let pick = |entry: Entry| entry.decision.change()?.change.item.is_of(sku, location).then_some(entry);
        self.find(search, Among::All, 0..seq, limit, pick).await
    }

    /// The orders that hold the SKU now, of those whose latest entry is before `seq`, the latest first.
    pub async fn holders(&self, sku: &Id, location: Option<&Id>, seq: u64, limit: usize) -> Result<Vec<Holder>> {
        let search = Search { key: Some((Key::HeldSku, sku)), ..Search::default() };
        let pick = |Entry { seq, decision, .. }| {
            let order = decision.order()?;
            let lines = order.lines.iter().filter(|line| line.item.is_of(sku, location) && line.open > 0);
            let items = Vec::from_iter(lines.map(|it| Held { location: it.item.location.clone(), quantity: it.open }));
            let (order_id, customer_id, expires_at) = (order.id.clone(), order.customer_id.clone(), order.expires_at);
            (!items.is_empty()).then_some(Holder { seq, order_id, customer_id, expires_at, items })
        };
        self.find(search, Among::Orders(Some(Status::Reserved), &[]), 0..seq, limit, pick).await
    }

    /// The entries of those of the changes that have been decided, in any order.
    pub async fn changes(&self, ids: &[&Id]) -> Result<Vec<Entry>> {
        self.database.rows(self.store.changes_query(ids), rows::read).await
    }

    /// The entry of any change whose id is `prefix`, a colon, and `rest` more bytes.
    pub async fn change_under(&self, prefix: &Id, rest: usize) -> Result<Option<Entry>> {
        let query = sql!(
            "SELECT change_id FROM stockd_changes \
             WHERE pool_id = ? AND change_id > ? AND change_id < ? AND LENGTH(change_id) = ? LIMIT 1",
            self.pool,
            format!("{prefix}:").as_str(),
            format!("{prefix};").as_str(),
            prefix.as_str().len() + 1 + rest
        );
        let Some(id) = self.database.rows(query, |row| row.parsed()).await?.pop() else { return Ok(None) };
        self.change(&id).await
    }
}

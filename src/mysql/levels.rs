//! Reading stock levels.

use serde::Serialize;

use super::{
    Connection, Ledger,
    columns::Columns,
    sql::{Fixed, List, Sql, sql},
};
use crate::{
    domain::{HashMap, Id, Item, Level},
    error::Result,
};

pub(super) const STOCK_COLUMNS: Fixed = Fixed("sku, location, on_hand, reserved, sold");

/// An item's committed counts, as users see them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Stock {
    pub sku: Id,
    pub location: Id,
    pub on_hand: i64,
    pub reserved: i64,
    pub sold: i64,
    pub available: i64,
}

impl Stock {
    pub(super) fn read(row: &mut Columns) -> Option<Self> {
        let (Item { sku, location }, level) = read_level(row)?;
        let (on_hand, available) = (level.on_hand.max(0), level.available());
        Some(Self { sku, location, on_hand, reserved: level.reserved, sold: row.parsed()?, available })
    }

    pub fn item(&self) -> Item {
        Item { sku: self.sku.clone(), location: self.location.clone() }
    }
}

fn read_level(row: &mut Columns) -> Option<(Item, Level)> {
    Some((row.item()?, Level { on_hand: row.parsed()?, reserved: row.parsed()? }))
}

impl Ledger {
    /// The levels of those items that exist.
    pub async fn levels(&self, items: &[&Item]) -> Result<HashMap<Item, Level>> {
        self.read_levels(&mut self.database.connect().await?, items).await
    }

    pub(super) async fn read_levels(
        &self,
        connection: &mut Connection<'_>,
        items: &[&Item],
    ) -> Result<HashMap<Item, Level>> {
        Ok(connection.rows(self.levels_query(items), read_level).await?.into_iter().collect())
    }

    /// As [`Ledger::levels`], each with a `seq` of the commit that last moved it, after which it has not moved.
    pub async fn dated_levels(&self, items: &[&Item]) -> Result<HashMap<Item, (Level, u64)>> {
        let read = |row: &mut Columns| read_level(row).and_then(|(item, level)| Some((item, (level, row.parsed()?))));
        Ok(self.database.rows(self.levels_query(items), read).await?.into_iter().collect())
    }

    fn levels_query(&self, items: &[&Item]) -> Sql {
        let mut query = Sql::default();
        for items in items.chunks(1000) {
            query.push(
                "SELECT sku, location, on_hand, reserved, seq FROM stockd_levels FORCE INDEX (PRIMARY) \
                 WHERE pool_id = ? AND (sku, location) IN (?);",
                &[&self.pool, &List(items)],
            );
        }
        query
    }

    /// A SKU's stock at each of its locations.
    pub async fn stock(&self, sku: &Id) -> Result<Vec<Stock>> {
        let query = "SELECT ? FROM stockd_levels WHERE pool_id = ? AND sku = ? ORDER BY location";
        self.database.rows(sql!(query, STOCK_COLUMNS, self.pool, sku), Stock::read).await
    }

    /// A page of all stock, in the order of its items.
    pub async fn levels_after(&self, after: Option<&Item>, limit: usize) -> Result<Vec<Stock>> {
        let (sku, location) = after.map_or(("", ""), |item| (item.sku.as_str(), item.location.as_str()));
        let query = sql!(
            "SELECT ? FROM stockd_levels FORCE INDEX (PRIMARY) \
             WHERE pool_id = ? AND (sku > ? OR sku = ? AND location > ?) ORDER BY sku, location LIMIT ?",
            STOCK_COLUMNS,
            self.pool,
            sku,
            sku,
            location,
            limit
        );
        self.database.rows(query, Stock::read).await
    }
}

//! Reading stock levels.

use serde::Serialize;

use super::Reports;
use crate::{
    domain::{Id, Item},
    error::Result,
    mysql::{
        columns::Columns,
        sql::{Fixed, sql},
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
}

impl Stock {
    pub(super) fn read(row: &mut Columns) -> Option<Self> {
        let (Item { sku, location }, level) = (row.item()?, row.level()?);
        let (on_hand, available) = (level.on_hand.max(0), level.available());
        Some(Self { sku, location, on_hand, reserved: level.reserved, sold: row.parsed()?, available })
    }

    pub fn item(&self) -> Item {
        Item { sku: self.sku.clone(), location: self.location.clone() }
    }
}

impl Reports<'_> {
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

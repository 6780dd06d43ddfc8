//! What cannot be bought, and by whom: sold-out SKUs, and limits. Lists come a page at a time.

use serde::{Deserialize, Serialize};

use super::Reports;
use crate::{
    domain::Id,
    error::Result,
    mysql::{
        columns::Columns,
        sql::{Sql, sql},
    },
};

/// How many of a limit's SKUs are named.
const NAMED_SKUS: usize = 20;

/// Where a SKU has nothing available.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Extent {
    #[default]
    Everywhere,
    /// At some of its locations, and not at others.
    Partly,
}

/// How many SKUs are sold out to each [`Extent`].
#[derive(Clone, Copy, Debug, Serialize)]
pub struct SoldOutCounts {
    pub everywhere: u64,
    pub partly: u64,
}

/// A SKU's units, summed over its locations.
#[derive(Serialize)]
pub struct SoldOut {
    pub sku: Id,
    pub locations: u64,
    pub sold_out_locations: u64,
    pub reserved: i64,
    pub sold: i64,
}

#[derive(Serialize)]
pub struct LimitSummary {
    pub name: Id,
    pub per_customer: i64,
    pub sku_count: u64,
    pub first_skus: Vec<Id>,
}

#[derive(Serialize)]
pub struct SkuLimit {
    pub name: Id,
    pub per_customer: i64,
}

#[derive(Serialize)]
pub struct LimitUse {
    pub name: Id,
    pub per_customer: i64,
    pub used: i64,
}

impl Reports<'_> {
    pub(super) async fn sold_out_counts(&self) -> Result<SoldOutCounts> {
        let query = sql!(
            "SELECT COALESCE(SUM(emptied = locations), 0), COALESCE(SUM(emptied < locations), 0) FROM (?) skus",
            self.sold_out_somewhere(None)
        );
        self.database.row(query, |row| Some(SoldOutCounts { everywhere: row.parsed()?, partly: row.parsed()? })).await
    }

    /// By SKU.
    pub async fn sold_out(&self, extent: Extent, after: Option<&Id>, limit: usize) -> Result<Vec<SoldOut>> {
        let is_everywhere = matches!(extent, Extent::Everywhere);
        let query = self.sold_out_somewhere(after)
            + sql!(" AND (emptied = locations) = ? ORDER BY sku LIMIT ?", is_everywhere, limit);
        let read = |row: &mut Columns| {
            Some(SoldOut {
                sku: row.parsed()?,
                locations: row.parsed()?,
                sold_out_locations: row.parsed()?,
                reserved: row.parsed()?,
                sold: row.parsed()?,
            })
        };
        self.database.rows(query, read).await
    }

    fn sold_out_somewhere(&self, after: Option<&Id>) -> Sql {
        sql!(
            "SELECT sku, COUNT(*) AS locations, SUM(on_hand <= reserved) AS emptied, \
               CAST(SUM(reserved) AS SIGNED), CAST(SUM(sold) AS SIGNED) \
             FROM stockd_levels FORCE INDEX (PRIMARY) WHERE pool_id = ? AND sku > ? GROUP BY sku HAVING emptied > 0",
            self.pool,
            after.map_or("", Id::as_str)
        )
    }

    /// By name.
    pub async fn limit_summaries(&self, after: Option<&Id>, limit: usize) -> Result<Vec<LimitSummary>> {
        let query = sql!(
            "SELECT page.name, per_customer, sku_count, sku FROM ( \
               SELECT name, COUNT(*) AS sku_count FROM stockd_limits FORCE INDEX (by_name) \
               WHERE pool_id = ? AND name > ? GROUP BY name ORDER BY name LIMIT ? \
             ) page, LATERAL ( \
               SELECT sku, per_customer FROM stockd_limits FORCE INDEX (by_name) \
               WHERE pool_id = ? AND name = page.name ORDER BY sku LIMIT ? \
             ) named ORDER BY page.name, sku",
            self.pool,
            after.map_or("", Id::as_str),
            limit,
            self.pool,
            NAMED_SKUS
        );
        let read = |row: &mut Columns| {
            let (name, per_customer, sku_count) = (row.parsed()?, row.parsed()?, row.parsed()?);
            Some(LimitSummary { name, per_customer, sku_count, first_skus: vec![row.parsed()?] })
        };
        let mut limits = self.database.rows(query, read).await?;
        limits.dedup_by(|next, kept| {
            (next.name == kept.name).then(|| kept.first_skus.append(&mut next.first_skus)).is_some()
        });
        Ok(limits)
    }

    pub async fn limit_of(&self, sku: &Id) -> Result<Option<SkuLimit>> {
        let query = sql!("SELECT name, per_customer FROM stockd_limits WHERE pool_id = ? AND sku = ?", self.pool, sku);
        let read = |row: &mut Columns| Some(SkuLimit { name: row.parsed()?, per_customer: row.parsed()? });
        Ok(self.database.rows(query, read).await?.pop())
    }

    /// Of the limits in force, by name.
    pub async fn limit_uses(&self, customer: &Id) -> Result<Vec<LimitUse>> {
        let query = sql!(
            "SELECT name, ( \
               SELECT per_customer FROM stockd_limits FORCE INDEX (by_name) \
               WHERE pool_id = uses.pool_id AND name = uses.name LIMIT 1 \
             ) AS most, used FROM stockd_limit_uses uses \
             WHERE pool_id = ? AND customer_id = ? AND used <> 0 HAVING most IS NOT NULL ORDER BY name",
            self.pool,
            customer
        );
        let read = |row: &mut Columns| {
            Some(LimitUse { name: row.parsed()?, per_customer: row.parsed()?, used: row.parsed()? })
        };
        self.database.rows(query, read).await
    }
}

//! The limits in force, and how their tables differ from the ledger.

use serde::Serialize;

use super::{Difference, Reports};
use crate::{
    domain::Id,
    error::Result,
    mysql::{
        columns::Columns,
        database::Connection,
        limits,
        sql::{Sql, sql},
    },
};

#[derive(Serialize)]
pub struct NamedLimit {
    pub name: Id,
    pub per_customer: i64,
    pub skus: Vec<Id>,
}

impl Reports<'_> {
    /// By name. One whose SKUs have all gone to others is not among them.
    pub async fn limits(&self) -> Result<Vec<NamedLimit>> {
        let query =
            sql!("SELECT name, per_customer, sku FROM stockd_limits WHERE pool_id = ? ORDER BY name, sku", self.pool);
        let read = |row: &mut Columns| {
            Some(NamedLimit { name: row.parsed()?, per_customer: row.parsed()?, skus: vec![row.parsed()?] })
        };
        let mut limits = self.database.rows(query, read).await?;
        limits.dedup_by(|next, kept| (next.name == kept.name).then(|| kept.skus.append(&mut next.skus)).is_some());
        Ok(limits)
    }

    pub(super) async fn audit_limits(&self, connection: &mut Connection<'_>, most: usize) -> Result<Vec<Difference>> {
        let limits = sql!(
            "SELECT sku, MAX(IF(kept, name, NULL)) AS a1, MAX(IF(kept, per_customer, NULL)) AS b1, \
               MAX(IF(kept, NULL, name)) AS a2, MAX(IF(kept, NULL, per_customer)) AS b2 \
             FROM ( \
               SELECT TRUE AS kept, sku, name, per_customer FROM stockd_limits WHERE ? \
               UNION ALL SELECT FALSE, ledger.* FROM (?) ledger \
             ) both_sides GROUP BY sku HAVING NOT ((a1, b1) <=> (a2, b2)) ORDER BY sku LIMIT ?",
            self.in_force(),
            limits::limits_in_ledger(self.pool),
            most
        );
        let read =
            |row: &mut Columns| Some(Difference::Limit { sku: row.parsed()?, table: row.limit(), ledger: row.limit() });
        let mut found = connection.rows(limits, read).await?;

        let uses = sql!(
            "SELECT name, customer_id, SUM(kept) AS in_table, SUM(due) AS in_ledger FROM ( \
               SELECT name, customer_id, used AS kept, 0 AS due FROM stockd_limit_uses WHERE pool_id = ? \
               UNION ALL SELECT name, customer_id, 0, delta FROM (?) ledger \
             ) both_sides GROUP BY name, customer_id HAVING in_table <> in_ledger ORDER BY name, customer_id LIMIT ?",
            self.pool,
            limits::use_moves_in_ledger(self.pool, &Sql::default(), &sql!("TRUE")),
            most
        );
        let read = |row: &mut Columns| {
            Some(Difference::Use { allowance: row.allowance()?, table: row.parsed()?, ledger: row.parsed()? })
        };
        found.extend(connection.rows(uses, read).await?);
        Ok(found)
    }

    /// Decisions see no limit while the pool's row says that it has none.
    fn in_force(&self) -> Sql {
        sql!("pool_id = (SELECT id FROM stockd_pools WHERE id = ? AND has_limits)", self.pool)
    }
}

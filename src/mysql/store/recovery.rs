//! What `recover` asks of the ledger.

use async_trait::async_trait;

use crate::{
    domain::{Hash, HashMap, HashSet, Id},
    error::Result,
    mysql::{
        Mysql,
        columns::Columns,
        facts::Fact,
        sql::{List, sql},
    },
    ports::{Recovery, Version},
};

#[async_trait]
impl Recovery for Mysql {
    async fn versions(&self, orders: &[&Id]) -> Result<HashMap<Id, Vec<Version>>> {
        let mut versions = HashMap::<Id, Vec<Version>>::default();
        for orders in orders.chunks(2000) {
            let query = sql!(
                "SELECT order_id, version, seq, status, ? IS NOT NULL FROM stockd_entries e FORCE INDEX (by_order) \
                 WHERE pool_id = ? AND order_id IN (?) ORDER BY order_id, version",
                Fact::Movements,
                self.pool,
                List(orders)
            );
            let read = |row: &mut Columns| {
                let (id, number, seq, status) = (row.parsed()?, row.parsed()?, row.parsed()?, row.parsed()?);
                Some((id, Version { number, seq, status, has_items: row.flag() }))
            };
            for (id, version) in self.database.rows(query, read).await? {
                versions.entry(id).or_default().push(version);
            }
        }
        Ok(versions)
    }

    async fn used_change_ids(&self, ids: &[&Id]) -> Result<HashSet<Id>> {
        let query =
            sql!("SELECT change_id FROM stockd_changes WHERE pool_id = ? AND change_id IN (?)", self.pool, List(ids));
        Ok(self.database.rows(query, |row| row.parsed()).await?.into_iter().collect())
    }

    async fn lost_with_lines(&self) -> Result<Vec<Hash>> {
        let mut connection = self.database.connect_to_scan().await?;
        let query = "SELECT hash FROM stockd_entries e \
                     WHERE pool_id = ? AND order_id IS NULL AND ? = 'stock.lost' AND ? <> '[]'";
        connection.rows(sql!(query, self.pool, Fact::Type, Fact::Movements), |row| row.hash()).await
    }
}

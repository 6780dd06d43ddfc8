//! What `recover` asks of the ledger.

use super::{
    Ledger, Locked,
    audit::AUDIT_TIMEOUT,
    columns::Columns,
    facts::Fact,
    landmarks, positions,
    sql::{List, Sql, sql},
    statuses,
};
use crate::{
    domain::{Hash, HashMap, HashSet, Id, Offsets, Order, Status},
    error::Result,
};

/// An entry of an order, in brief.
#[derive(Clone, Copy, Debug)]
pub struct Version {
    pub number: u32,
    pub seq: u64,
    pub status: Status,
    pub has_items: bool,
}

impl Version {
    pub fn of(seq: u64, order: &Order) -> Self {
        Self { number: order.version, seq, status: order.status, has_items: order.cart.is_some() }
    }
}

impl Ledger {
    /// The versions of those orders that exist, oldest first.
    pub async fn versions(&self, orders: &[&Id]) -> Result<HashMap<Id, Vec<Version>>> {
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

    /// Those of the ids that stock changes in the ledger have.
    pub async fn used_change_ids(&self, ids: &[&Id]) -> Result<HashSet<Id>> {
        if ids.is_empty() {
            return Ok(HashSet::default());
        }
        let query =
            sql!("SELECT change_id FROM stockd_changes WHERE pool_id = ? AND change_id IN (?)", self.pool, List(ids));
        Ok(self.database.rows(query, |row| row.parsed()).await?.into_iter().collect())
    }

    /// The hashes of the `stock.lost` entries that have lines.
    pub async fn lost_with_lines(&self) -> Result<Vec<Hash>> {
        let mut connection = self.database.connect().await?;
        connection.timeout = AUDIT_TIMEOUT;
        let query = "SELECT hash FROM stockd_entries e \
                     WHERE pool_id = ? AND order_id IS NULL AND ? = 'stock.lost' AND ? <> '[]'";
        connection.rows(sql!(query, self.pool, Fact::Type, Fact::Movements), |row| row.hash()).await
    }
}

impl Locked<'_> {
    /// Ends a stop. The new identity makes Redis's memory of the lost commits, and any worker that shares it, obsolete.
    /// `offsets` may move back.
    pub async fn resume(mut self, offsets: &Offsets) -> Result<()> {
        let pool = self.ledger.pool;
        let mut statements = Sql::default();
        // A gap in an order's history may hide the end of its hold.
        statuses::recount_holds(&mut statements, pool);
        positions::add(&mut statements, pool, offsets);
        landmarks::forget(&mut statements, pool, &Vec::from_iter(offsets.keys()));
        statements.push(
            "?; UPDATE stockd_positions SET start_offset = LEAST(start_offset, next_offset) WHERE pool_id = ?; \
             UPDATE stockd_progress SET turn_until_ms = 0, kafka_seen_ms = 0 WHERE pool_id = ?; \
             UPDATE stockd_pools SET identity = ?, epoch = epoch + 1, stop_reason = NULL, stop_seq = 0 WHERE id = ?; \
             COMMIT",
            &[&positions::update(pool, offsets, "?", sql!("TRUE")), &pool, &pool, &Hash::random(), &pool],
        );
        self.connection.finish(statements).await
    }
}

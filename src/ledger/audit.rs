//! Recomputes the derived tables from the ledger, and mends them. Each comparison is one statement, so it sees one
//! moment of a busy pool, and MySQL does the adding up, so memory does not grow with the ledger.

use std::time::Duration;

use super::{
    Ledger, Locked,
    commit::{Shift, close_orders, shift_levels},
    database::Columns,
    sql::{Fixed, List, Sql, sql},
};
use crate::{
    domain::{Id, Item},
    error::Result,
};

pub(super) const AUDIT_TIMEOUT: Duration = Duration::from_secs(6 * 60 * 60);

/// The pool's open orders, as `stockd_open_orders` should have them.
const OPEN_IN_LEDGER: &str = "\
    SELECT e.pool_id, e.order_id, e.status, COALESCE(e.expires_ms, e.decided_ms) AS due_ms, e.seq FROM stockd_entries e \
    WHERE e.pool_id = ? AND e.status IN ('reserved', 'awaiting_order') AND NOT EXISTS ( \
      SELECT 1 FROM stockd_entries later FORCE INDEX (by_order) \
      WHERE later.pool_id = e.pool_id AND later.order_id = e.order_id AND later.version > e.version)";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Difference {
    /// The counts are `on_hand`, `reserved` and `sold`; `None` is no such item.
    Level {
        item: Item,
        table: Option<[i64; 3]>,
        ledger: Option<[i64; 3]>,
    },
    OpenOrder {
        id: Id,
        in_table: bool,
        in_ledger: bool,
    },
    /// A stock change that could be applied again, since its id is not indexed.
    UnindexedChange {
        id: Id,
        seq: u64,
    },
    /// Entries are missing or extra. Nothing can mend that.
    Count {
        entries: u64,
        head: u64,
    },
}

impl Difference {
    pub fn can_be_mended(&self) -> bool {
        !matches!(self, Self::Count { .. })
    }
}

impl Ledger {
    /// Finds at most `limit` differences of each kind.
    pub async fn audit(&self, limit: usize) -> Result<Vec<Difference>> {
        let mut connection = self.database.connect().await?;
        connection.timeout = AUDIT_TIMEOUT;
        let pool = self.pool;

        let count = sql!(
            "SELECT (SELECT COUNT(*) FROM stockd_entries WHERE pool_id = ?) AS entries, head_seq FROM stockd_pools \
             WHERE id = ? HAVING entries <> head_seq",
            pool,
            pool
        );
        let read = |row: &mut Columns| Some(Difference::Count { entries: row.parsed()?, head: row.parsed()? });
        let mut found = connection.rows(count, read).await?;

        let levels = sql!(
            "SELECT sku, location, \
               SUM(IF(kept, a, NULL)) AS a1, SUM(IF(kept, b, NULL)) AS b1, SUM(IF(kept, c, NULL)) AS c1, \
               SUM(IF(kept, NULL, a)) AS a2, SUM(IF(kept, NULL, b)) AS b2, SUM(IF(kept, NULL, c)) AS c2 \
             FROM ( \
               SELECT TRUE AS kept, sku, location, on_hand AS a, reserved AS b, sold AS c \
               FROM stockd_levels WHERE pool_id = ? \
               UNION ALL \
               SELECT FALSE, m.sku, m.location, SUM(m.a), SUM(m.b), SUM(m.c) \
               FROM stockd_entries e, JSON_TABLE(e.movements, '$[*]' COLUMNS ( \
                 sku ? PATH '$[0]', location ? PATH '$[1]', \
                 a BIGINT PATH '$[3]', b BIGINT PATH '$[4]', c BIGINT PATH '$[5]')) m \
               WHERE e.pool_id = ? AND (e.type = 'stock.changed' OR m.b <> 0 OR m.c <> 0) GROUP BY m.sku, m.location \
             ) both_sides GROUP BY sku, location HAVING NOT ((a1, b1, c1) <=> (a2, b2, c2)) ORDER BY sku, location LIMIT ?",
            pool,
            ID_COLUMN,
            ID_COLUMN,
            pool,
            limit
        );
        let read =
            |row: &mut Columns| Some(Difference::Level { item: row.item()?, table: counts(row), ledger: counts(row) });
        found.extend(connection.rows(levels, read).await?);

        let open = sql!(
            "SELECT order_id, MAX(kept), MAX(NOT kept) FROM ( \
               SELECT TRUE AS kept, pool_id, order_id, status, due_ms, seq FROM stockd_open_orders WHERE pool_id = ? \
               UNION ALL SELECT FALSE, open.* FROM (?) open \
             ) both_sides GROUP BY order_id HAVING COUNT(*) <> 2 OR COUNT(DISTINCT status, due_ms, seq) <> 1 LIMIT ?",
            pool,
            sql!(OPEN_IN_LEDGER, pool),
            limit
        );
        let read = |row: &mut Columns| {
            Some(Difference::OpenOrder { id: row.parsed()?, in_table: row.flag(), in_ledger: row.flag() })
        };
        found.extend(connection.rows(open, read).await?);

        let changes = sql!(
            "SELECT e.change_id, e.seq FROM stockd_entries e LEFT JOIN stockd_changes c USING (pool_id, change_id) \
             WHERE e.pool_id = ? AND e.change_id IS NOT NULL AND NOT (c.seq <=> e.seq) LIMIT ?",
            pool,
            limit
        );
        let read = |row: &mut Columns| Some(Difference::UnindexedChange { id: row.parsed()?, seq: row.parsed()? });
        found.extend(connection.rows(changes, read).await?);
        Ok(found)
    }
}

const ID_COLUMN: Fixed = Fixed("VARCHAR(128) CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin");

fn counts(row: &mut Columns) -> Option<[i64; 3]> {
    let (on_hand, reserved, sold) = (row.parsed(), row.parsed(), row.parsed());
    Some([on_hand?, reserved?, sold?])
}

impl Locked<'_> {
    /// Mends the derived tables in a new epoch. Commits since the audit moved both sides of a level alike, so its
    /// difference still holds, as long as nobody else has mended it.
    pub async fn mend(mut self, differences: &[Difference]) -> Result<()> {
        let (pool, seq) = (self.ledger.pool, self.state.head().seq);
        let (mut statements, mut shifts, mut invented, mut orders) =
            (Sql::default(), Vec::new(), Vec::new(), Vec::new());
        for difference in differences {
            match difference {
                Difference::Level { item, table, ledger } => {
                    let gap = |count: usize| ledger.unwrap_or_default()[count] - table.unwrap_or_default()[count];
                    shifts.push((item, Shift { on_hand: gap(0), reserved: gap(1), sold: gap(2), seq }));
                    invented.extend(ledger.is_none().then_some(item));
                }
                Difference::OpenOrder { id, .. } => orders.push(id),
                Difference::UnindexedChange { id, seq } => {
                    statements.push("REPLACE INTO stockd_changes VALUES (?, ?, ?);", &[&pool, id, seq]);
                }
                Difference::Count { .. } => {}
            }
        }
        shift_levels(&mut statements, pool, shifts);
        if !invented.is_empty() {
            statements.push(
                "DELETE FROM stockd_levels WHERE pool_id = ? AND (sku, location) IN (?) \
                 AND (on_hand, reserved, sold) = (0, 0, 0);",
                &[&pool, &List(&invented)],
            );
        }
        self.reopen(&mut statements, &orders);
        statements.push("UPDATE stockd_pools SET epoch = epoch + 1 WHERE id = ?; COMMIT", &[&pool]);
        self.connection.finish(statements).await
    }

    /// Makes `stockd_open_orders` agree with the ledger about these orders, and counts the holds anew.
    pub(super) fn reopen(&self, statements: &mut Sql, orders: &[&Id]) {
        let pool = self.ledger.pool;
        close_orders(statements, pool, orders);
        for orders in orders.chunks(1000) {
            statements.push(
                "INSERT INTO stockd_open_orders (pool_id, order_id, status, due_ms, seq) ? AND e.order_id IN (?);",
                &[&sql!(OPEN_IN_LEDGER, pool), &List(orders)],
            );
        }
        statements.push(
            "UPDATE stockd_pools SET open_holds = \
             (SELECT COUNT(*) FROM stockd_open_orders WHERE pool_id = ? AND status = 'reserved') WHERE id = ?;",
            &[&pool, &pool],
        );
    }
}

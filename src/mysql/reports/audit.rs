//! Recomputes the derived tables from the ledger. Each comparison is one statement, so it sees one
//! moment of a busy pool, and MySQL does the adding up, so memory does not grow with the ledger.

use std::collections::BTreeMap;

use strum::VariantArray;

use super::Reports;
use crate::{
    domain::{Allowance, Id, Item, Limit},
    error::Result,
    mysql::{
        columns::Columns,
        database::Connection,
        erasures,
        facts::Fact,
        sql::{Fixed, ID_COLUMN, List, sql},
        statuses::{self, Flag, Members},
    },
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Difference {
    /// The counts are `on_hand`, `reserved`, `sold` and `unshipped`; `None` is no such item.
    Level { item: Item, table: Option<[i64; 4]>, ledger: Option<[i64; 4]> },
    /// `None` is no limit.
    Limit { sku: Id, table: Option<Limit>, ledger: Option<Limit> },
    /// A customer's use of a limit.
    Use { allowance: Allowance, table: i64, ledger: i64 },
    /// An entry that is listed as its order's latest and should not be, or the reverse, or that is listed wrongly:
    /// under the flag, or else under its status.
    Status { seq: u64, flag: Option<Flag>, order: Option<Id>, in_table: bool, in_ledger: bool },
    /// A stock change that could be applied again, since its id is not indexed.
    UnindexedChange { id: Id, seq: u64 },
    /// The index for dated counts is wrong. The totals are its moves, their units, and the sets and counts among them.
    ShelfMoves { table: [i128; 3], ledger: [i128; 3] },
    /// The index for look-ups hides something, in the block that starts at `seq`.
    Block { seq: u64 },
    /// An erased order that would take its customer's data from a later event.
    UnlistedErasure { order: Id },
    /// Entries are missing or extra, so nothing can be derived from the ledger.
    Count { entries: u64, head: u64, first_missing: Option<u64> },
}

impl Difference {
    pub fn can_be_mended(&self) -> bool {
        !matches!(self, Self::Count { .. })
    }
}

impl Reports<'_> {
    /// Finds at most `limit` differences of each kind. Of a ledger that is not whole, it says only that.
    pub async fn audit(&self, limit: usize) -> Result<Vec<Difference>> {
        let mut connection = self.database.connect_to_scan().await?;
        let mut found = self.audit_derived(&mut connection, limit).await?;
        // After those, or entries that are deleted meanwhile would pass for wrong levels.
        if let Some(count) = self.count_entries(&mut connection).await? {
            return Ok(vec![count]);
        }
        found.extend(self.store.audit_shelves(&mut connection).await?);
        found.extend(self.store.first_misleading_block(&mut connection).await?.map(|seq| Difference::Block { seq }));
        Ok(found)
    }

    async fn count_entries(&self, connection: &mut Connection<'_>) -> Result<Option<Difference>> {
        let pool = self.pool;
        let count = sql!(
            "SELECT COUNT(seq), head_seq FROM stockd_pools LEFT JOIN stockd_entries ON pool_id = id WHERE id = ? \
             GROUP BY head_seq HAVING COUNT(seq) <> head_seq OR MAX(seq) <> head_seq",
            pool
        );
        let wrong = connection.rows(count, |row| Some((row.parsed()?, row.parsed()?))).await?.pop();
        let Some((entries, head)) = wrong else { return Ok(None) };
        let gap = sql!(
            "SELECT MIN(seq) + 1 FROM (SELECT 0 AS seq UNION ALL SELECT seq FROM stockd_entries WHERE pool_id = ?) e \
             WHERE seq < ? AND NOT EXISTS (SELECT 1 FROM stockd_entries WHERE pool_id = ? AND seq = e.seq + 1)",
            pool,
            head,
            pool
        );
        let first_missing = connection.row(gap, |row| Some(row.parsed())).await?;
        Ok(Some(Difference::Count { entries, head, first_missing }))
    }

    async fn audit_derived(&self, connection: &mut Connection<'_>, limit: usize) -> Result<Vec<Difference>> {
        let pool = self.pool;
        let levels = sql!(
            "SELECT sku, location, \
               SUM(IF(kept, a, NULL)) AS a1, SUM(IF(kept, b, NULL)) AS b1, SUM(IF(kept, c, NULL)) AS c1, \
               SUM(IF(kept, d, NULL)) AS d1, \
               SUM(IF(kept, NULL, a)) AS a2, SUM(IF(kept, NULL, b)) AS b2, SUM(IF(kept, NULL, c)) AS c2, \
               SUM(IF(kept, NULL, d)) AS d2 \
             FROM ( \
               SELECT TRUE AS kept, sku, location, on_hand AS a, reserved AS b, sold AS c, unshipped AS d \
               FROM stockd_levels WHERE pool_id = ? \
               UNION ALL \
               SELECT FALSE, m.sku, m.location, SUM(m.a), SUM(m.b), SUM(m.c), SUM(m.d) \
               FROM stockd_entries e, JSON_TABLE(?, '$[*]' COLUMNS ( \
                 sku ? PATH '$[0]', location ? PATH '$[1]', \
                 a BIGINT PATH '$[3]', b BIGINT PATH '$[4]', c BIGINT PATH '$[5]', \
                 d BIGINT PATH '$[6]' DEFAULT '0' ON EMPTY)) m \
               WHERE e.pool_id = ? AND (m.b <> 0 OR m.c <> 0 OR m.d <> 0 OR ? = 'stock.changed') \
               GROUP BY m.sku, m.location \
             ) both_sides GROUP BY sku, location HAVING NOT ((a1, b1, c1, d1) <=> (a2, b2, c2, d2)) \
             ORDER BY sku, location LIMIT ?",
            pool,
            Fact::Movements,
            ID_COLUMN,
            ID_COLUMN,
            pool,
            Fact::Type,
            limit
        );
        let read =
            |row: &mut Columns| Some(Difference::Level { item: row.item()?, table: counts(row), ledger: counts(row) });
        let mut found = connection.rows(levels, read).await?;

        found.extend(self.audit_limits(connection, limit).await?);
        found.extend(self.audit_statuses(connection, limit).await?);

        let changes = sql!(
            "SELECT e.change_id, e.seq \
             FROM (SELECT pool_id, seq, ? AS change_id FROM stockd_entries e WHERE pool_id = ? AND order_id IS NULL) e \
             LEFT JOIN stockd_changes c USING (pool_id, change_id) \
             WHERE e.change_id IS NOT NULL AND NOT (c.seq <=> e.seq) LIMIT ?",
            Fact::ChangeId,
            pool,
            limit
        );
        let read = |row: &mut Columns| Some(Difference::UnindexedChange { id: row.parsed()?, seq: row.parsed()? });
        found.extend(connection.rows(changes, read).await?);

        let erased = sql!("? LIMIT ?", erasures::unlisted(pool), limit);
        found.extend(connection.rows(erased, |row| Some(Difference::UnlistedErasure { order: row.parsed()? })).await?);
        Ok(found)
    }

    async fn audit_statuses(&self, connection: &mut Connection<'_>, limit: usize) -> Result<Vec<Difference>> {
        let query = sql!(
            "SELECT IF(status IN (?), status, NULL) AS flag, block, \
               BIT_OR(kept & ~due) AS extra, BIT_OR(due & ~kept) AS missing FROM ( \
               SELECT block, status, BIT_OR(kept) AS kept, BIT_OR(due) AS due FROM ( \
                 SELECT block, status, due_ms, members AS kept, ? AS due FROM stockd_statuses WHERE pool_id = ? \
                 UNION ALL SELECT block, name, due_ms, ?, members FROM (?) ledger \
               ) both_sides GROUP BY block, status, due_ms \
             ) side_by_side WHERE kept <> due GROUP BY block, flag ORDER BY block, flag LIMIT ?",
            List(Flag::VARIANTS),
            NO_BITS,
            self.pool,
            NO_BITS,
            statuses::from_ledger(self.pool, sql!("TRUE")),
            limit
        );
        let read = |row: &mut Columns| Some((row.parsed(), Members::read(row)?, row.parsed::<u64>()?));
        let mut sides = BTreeMap::<(u64, Option<Flag>), (bool, bool)>::new();
        for (flag, extra, missing) in connection.rows(query, read).await? {
            extra.seqs().for_each(|seq| sides.entry((seq, flag)).or_default().0 = true);
            Members { bits: missing, ..extra }.seqs().for_each(|seq| sides.entry((seq, flag)).or_default().1 = true);
        }
        let seqs = Vec::from_iter(sides.keys().map(|(seq, _)| *seq).take(limit));
        let orders = self.store.order_ids(&seqs).await?;
        let difference = |((seq, flag), (in_table, in_ledger))| Difference::Status {
            seq,
            flag,
            order: orders.get(&seq).cloned(),
            in_table,
            in_ledger,
        };
        Ok(sides.into_iter().take(limit).map(difference).collect())
    }
}

/// A plain 0 would make its column signed, and lose the top bit.
const NO_BITS: Fixed = Fixed("CAST(0 AS UNSIGNED)");

fn counts(row: &mut Columns) -> Option<[i64; 4]> {
    let [on_hand, reserved, sold, unshipped] = std::array::from_fn(|_| row.parsed());
    Some([on_hand?, reserved?, sold?, unshipped?])
}

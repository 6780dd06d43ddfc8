//! `stockd_shelf_moves`, which finds what has moved an item's shelf since a moment.
//!
//! It follows the ledger, rather than being part of each commit: without tracking every sale moves the shelf, and a
//! shop that never counts would pay a row for each.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    domain::{Entry, Item, OLDEST_COUNT, ShelfMove, Timestamp},
    error::Result,
    mysql::{
        Difference, Mysql,
        columns::Columns,
        database::Connection,
        sql::{Fixed, List, NOW, Sql, sql},
    },
};

/// With an hour to spare, as counts are judged by Redis's clock.
const KEPT_FOR: Duration = OLDEST_COUNT.saturating_add(Duration::from_hours(1));
const FORGOTTEN_AT_ONCE: u64 = 10_000;

const MOVES: Fixed = Fixed(
    "'$[*]' COLUMNS (sku VARCHAR(128) CHARSET utf8mb4 PATH '$[0]', location VARCHAR(128) CHARSET utf8mb4 PATH '$[1]', \
     time_ms BIGINT PATH '$[2]', seq BIGINT PATH '$[3]', units BIGINT PATH '$[4]', is_reset INT PATH '$[5]')",
);

impl Mysql {
    /// Brings the table up to the ledger's head, and returns that. Any number of processes may do so at once.
    pub(super) async fn index_shelves(&self, connection: &mut Connection<'_>) -> Result<u64> {
        let (mut indexed, head, now) = self.shelf_cursor(connection).await?;
        let mut done = self.last_before(connection, now - KEPT_FOR, indexed, head).await?;
        while done < head {
            let page = self.entries_with(connection, done + 1..=head).await?;
            done += page.len() as u64;
            connection.run(self.add_shelf_moves(&page, indexed)).await?;
            indexed = done;
        }
        Ok(head)
    }

    /// Compares the totals of the moves that a count could need with those of the ledger, which must be whole.
    pub(in crate::mysql) async fn audit_shelves(&self, connection: &mut Connection<'_>) -> Result<Option<Difference>> {
        let (indexed, head, now) = self.shelf_cursor(connection).await?;
        let (oldest, last) = (now - OLDEST_COUNT, indexed.min(head));
        let query = "SELECT COUNT(*), COALESCE(SUM(units), 0), COALESCE(SUM(is_reset), 0) FROM stockd_shelf_moves \
                     WHERE pool_id = ? AND time_ms > ? AND seq <= ?";
        let read = |row: &mut Columns| Some([row.parsed()?, row.parsed()?, row.parsed()?]);
        let (table, mut ledger) = (connection.row(sql!(query, self.pool, oldest, indexed), read).await?, [0; 3]);
        let mut done = self.last_before(connection, now - KEPT_FOR, 0, last).await?;
        while done < last {
            let page = self.entries_with(connection, done + 1..=last).await?;
            done += page.len() as u64;
            for (.., moved) in page.iter().flat_map(Entry::shelf_moves).filter(|(_, time, _)| *time > oldest) {
                ledger = [ledger[0] + 1, ledger[1] + i128::from(moved.units), ledger[2] + i128::from(moved.is_reset)];
            }
        }
        Ok((table != ledger || indexed > head).then_some(Difference::ShelfMoves { table, ledger }))
    }

    /// The last entry that the table takes in, the ledger's head, and the time.
    async fn shelf_cursor(&self, connection: &mut Connection<'_>) -> Result<(u64, u64, Timestamp)> {
        let query = "SELECT COALESCE(seq, 0), head_seq, ? FROM stockd_pools \
                     LEFT JOIN stockd_shelf_cursors ON pool_id = id WHERE id = ?";
        connection.row(sql!(query, NOW, self.pool), |row| Some((row.parsed()?, row.parsed()?, row.time()?))).await
    }

    /// The last entry after `low` and up to `high` that was decided before the time, or else `low`.
    async fn last_before(
        &self,
        connection: &mut Connection<'_>,
        time: Timestamp,
        mut low: u64,
        mut high: u64,
    ) -> Result<u64> {
        // Mostly the very first is recent.
        let mut probe = low + 1;
        while low < high {
            let query = "SELECT EXISTS (SELECT 1 FROM stockd_entries WHERE pool_id = ? AND seq = ? AND decided_ms < ?)";
            let is_older = connection.row(sql!(query, self.pool, probe, time), |row| Some(row.flag())).await?;
            (low, high) = if is_older { (probe, high) } else { (low, probe - 1) };
            probe = (low + high).div_ceil(2);
        }
        Ok(low)
    }

    /// Adds nothing if a restore has taken the entries out of the ledger since they were read, or if a repair has
    /// emptied the table since it reached `indexed`.
    fn add_shelf_moves(&self, entries: &[Entry], indexed: u64) -> Sql {
        let Some(last) = entries.last() else { return Sql::default() };
        let moves = entries.iter().flat_map(|entry| {
            entry.shelf_moves().map(|(item, time, moved)| {
                (&item.sku, &item.location, time.0, entry.seq, moved.units, u8::from(moved.is_reset))
            })
        });
        let json = serde_json::to_string(&Vec::from_iter(moves)).expect("text and numbers always serialise");
        let (pool, cursor) =
            (self.pool, "? AND ? <= (SELECT COALESCE(MAX(seq), 0) FROM stockd_shelf_cursors kept WHERE pool_id = ?)");
        let may_add = sql!(cursor, self.containing(last.head()), indexed, pool);
        sql!(
            "INSERT IGNORE INTO stockd_shelf_moves SELECT ?, moves.* FROM JSON_TABLE(?, ?) moves WHERE ?; \
             INSERT INTO stockd_shelf_cursors SELECT ?, ? FROM DUAL WHERE ? \
             ON DUPLICATE KEY UPDATE seq = GREATEST(stockd_shelf_cursors.seq, ?)",
            pool,
            json,
            MOVES,
            may_add,
            pool,
            last.seq,
            may_add,
            last.seq
        )
    }

    pub(super) async fn forget_old_shelf_moves(&self, connection: &mut Connection<'_>) -> Result<()> {
        let oldest = connection.row(sql!("SELECT ?", NOW), |row| row.time()).await? - KEPT_FOR;
        let delete = "DELETE FROM stockd_shelf_moves WHERE pool_id = ? AND time_ms < ? ORDER BY time_ms LIMIT ?";
        while connection.run(sql!(delete, self.pool, oldest, FORGOTTEN_AT_ONCE)).await? == FORGOTTEN_AT_ONCE {}
        Ok(())
    }

    /// For each item and time, what the entries up to `head` that are later than that time have moved.
    pub(super) async fn shelves_since(
        &self,
        connection: &mut Connection<'_>,
        counts: &[(&Item, Timestamp)],
        head: u64,
    ) -> Result<BTreeMap<(Item, Timestamp), ShelfMove>> {
        let query = "SELECT sku, location, ?, SUM(units), MAX(is_reset) FROM stockd_shelf_moves FORCE INDEX (PRIMARY) \
                     WHERE pool_id = ? AND (sku, location) IN (?) AND time_ms > ? AND seq <= ? GROUP BY sku, location;";
        let queries = counts.chunk_by(|a, b| a.1 == b.1).map(|alike| {
            let (as_of, items) = (alike[0].1, Vec::from_iter(alike.iter().map(|(item, _)| item)));
            sql!(query, as_of, self.pool, List(&items), as_of, head)
        });
        let read = |row: &mut Columns| {
            Some(((row.item()?, row.time()?), ShelfMove { units: row.parsed()?, is_reset: row.flag() }))
        };
        let unmoved = counts.iter().map(|&(item, as_of)| ((item.clone(), as_of), ShelfMove::default()));
        let mut shelves = BTreeMap::from_iter(unmoved);
        shelves.extend(connection.rows(queries.collect(), read).await?);
        Ok(shelves)
    }
}

/// The table is filled again when it is next needed.
pub fn forget_all(pool: u32) -> Sql {
    sql!(
        "DELETE FROM stockd_shelf_cursors WHERE pool_id = ?; DELETE FROM stockd_shelf_moves WHERE pool_id = ?;",
        pool,
        pool
    )
}

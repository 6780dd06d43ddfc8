//! `stockd_shelf_moves`, which finds what has moved an item's shelf since a moment.
//!
//! It follows the ledger, rather than being part of each commit: without tracking every sale moves the shelf, and a
//! shop that never counts would pay a row for each.

use std::{collections::BTreeMap, time::Duration};

use crate::{
    domain::{Entry, Item, OLDEST_COUNT, ShelfMove, Timestamp},
    error::Result,
    mysql::{
        Mysql,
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
        let query = "SELECT COALESCE(seq, 0), head_seq, ? FROM stockd_pools \
                     LEFT JOIN stockd_shelf_cursors ON pool_id = id WHERE id = ?";
        let read = |row: &mut Columns| Some((row.parsed()?, row.parsed()?, row.time()?));
        let (indexed, head, now) = connection.row(sql!(query, NOW, self.pool), read).await?;
        let mut done = self.last_before(connection, now - KEPT_FOR, indexed, head).await?;
        while done < head {
            let page = self.entries_with(connection, done + 1..=head).await?;
            done += page.len() as u64;
            connection.run(self.add_shelf_moves(&page)).await?;
        }
        Ok(head)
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

    /// Adds nothing if a restore has taken the entries out of the ledger since they were read.
    fn add_shelf_moves(&self, entries: &[Entry]) -> Sql {
        let Some(last) = entries.last() else { return Sql::default() };
        let moves = entries.iter().flat_map(|entry| {
            entry.decision.shelf_moves(entry.decided_at, entry.source.as_ref()).map(|(item, time, moved)| {
                (&item.sku, &item.location, time.0, entry.seq, moved.units, u8::from(moved.is_reset))
            })
        });
        let json = serde_json::to_string(&Vec::from_iter(moves)).expect("text and numbers always serialise");
        let (pool, is_held) = (self.pool, self.containing(last.head()));
        sql!(
            "INSERT IGNORE INTO stockd_shelf_moves SELECT ?, moves.* FROM JSON_TABLE(?, ?) moves WHERE ?; \
             INSERT INTO stockd_shelf_cursors SELECT ?, ? FROM DUAL WHERE ? \
             ON DUPLICATE KEY UPDATE seq = GREATEST(stockd_shelf_cursors.seq, ?)",
            pool,
            json,
            MOVES,
            is_held,
            pool,
            last.seq,
            is_held,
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

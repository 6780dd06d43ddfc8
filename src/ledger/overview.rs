//! How a pool is doing. Nothing here locks or changes anything.

use std::time::Duration;

use serde::Serialize;

use super::{
    Ledger, Mode, Stock, Timer,
    database::Columns,
    levels::STOCK_COLUMNS,
    sql::{Fixed, NOW, Sql, sql},
};
use crate::{domain::Status, error::Result};

/// Workers hand the lease on within seconds, so one that has been free for this long means that none runs.
const LEASE_UNCLAIMED_MS: i64 = 5000;
/// Counting costs MySQL about a microsecond a row, and piles are largest when it can least be spared.
const MOST_COUNTED: u64 = 100_000;
const LOW_ITEMS: usize = 8;
const SOLD_OUT_ITEMS: usize = 3;

/// Things that wait.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Pile {
    pub count: u64,
    /// Counting stopped at `count`.
    pub more: bool,
    pub oldest_seconds: Option<u64>,
}

/// What a few rows tell.
#[derive(Clone, Debug, Serialize)]
pub struct Overview {
    pub mode: Mode,
    pub pinned: bool,
    pub epoch: u64,
    pub stop: Option<String>,
    pub worker_running: bool,
    pub entries: u64,
    pub open_holds: u64,
    pub unpublished: Pile,
    pub expiry: Timer,
}

/// What has to be counted, and so takes longer the more there is.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Backlog {
    /// Past their deadline and the grace.
    pub overdue_holds: Pile,
    /// Paid, but never created.
    pub awaiting_order: Pile,
    pub open_dead_letters: Pile,
}

#[derive(Clone, Debug, Serialize)]
pub struct Scarce {
    /// The fewest available first.
    pub low: Vec<Stock>,
    /// Those that moved last. An old catalogue has too many to list.
    pub sold_out: Vec<Stock>,
}

impl Pile {
    /// Reads the count, the time of the oldest, and the time now.
    fn read(row: &mut Columns) -> Option<Self> {
        let (count, oldest, now) = (row.parsed()?, row.time(), row.time()?);
        Some(Self { count, more: false, oldest_seconds: oldest.map(|oldest| now.since(oldest).as_secs()) })
    }

    fn capped(self) -> Self {
        Self { count: self.count.min(MOST_COUNTED), more: self.count > MOST_COUNTED, ..self }
    }

    /// The count, with a `+` if there are more.
    pub fn size(self) -> String {
        format!("{}{}", self.count, if self.more { "+" } else { "" })
    }
}

impl Ledger {
    pub async fn overview(&self) -> Result<Overview> {
        let query = sql!(
            "SELECT mode, pinned, epoch, stop_reason, turn_until_ms + ? > ?, head_seq, GREATEST(open_holds, 0), \
               head_seq - LEAST(published_seq, head_seq), next.decided_ms, ? \
             FROM stockd_pools pool JOIN stockd_progress progress ON progress.pool_id = pool.id \
             LEFT JOIN stockd_entries next ON next.pool_id = pool.id AND next.seq = published_seq + 1 \
             WHERE pool.id = ?",
            LEASE_UNCLAIMED_MS,
            NOW,
            NOW,
            self.pool
        );
        let expiry = self.timer().await?;
        let read = |row: &mut Columns| {
            Some(Overview {
                mode: row.parsed()?,
                pinned: row.flag(),
                epoch: row.parsed()?,
                stop: row.parsed(),
                worker_running: row.flag(),
                entries: row.parsed()?,
                open_holds: row.parsed()?,
                unpublished: Pile::read(row)?,
                expiry,
            })
        };
        self.database.row(query, read).await
    }

    pub async fn backlog(&self, grace: Duration) -> Result<Backlog> {
        let now = self.database.row(sql!("SELECT ?", NOW), |row| row.time()).await?;
        let pile = |rows: Sql, each: Fixed, time: Fixed, order: Fixed| {
            let query = sql!(
                "SELECT (SELECT COALESCE(SUM(n), 0) FROM (SELECT ? AS n FROM ? LIMIT ?) first), \
                   (SELECT ? FROM ? ORDER BY ? LIMIT 1), ?",
                each,
                rows,
                MOST_COUNTED + 1,
                time,
                rows,
                order,
                now
            );
            self.database.row(query, |row| Pile::read(row).map(Pile::capped))
        };
        let orders = |which: Sql| {
            let rows = sql!("stockd_statuses FORCE INDEX (by_due) WHERE pool_id = ? AND ?", self.pool, which);
            pile(rows, Fixed("BIT_COUNT(members)"), Fixed("due_ms"), Fixed("due_ms"))
        };
        let letters =
            sql!("stockd_dead_letters FORCE INDEX (by_state) WHERE pool_id = ? AND state = 'open'", self.pool);
        let (overdue_holds, awaiting_order, open_dead_letters) = tokio::try_join!(
            orders(sql!("status = ? AND due_ms < ?", Status::Reserved, now - grace)),
            orders(sql!("status = ?", Status::AwaitingOrder)),
            pile(letters, Fixed("1"), Fixed("recorded_ms"), Fixed("id")),
        )?;
        Ok(Backlog { overdue_holds, awaiting_order, open_dead_letters })
    }

    /// Reads every level: an index on what is available would cost every sale a write.
    pub async fn scarce(&self) -> Result<Scarce> {
        let items = |which: &'static str, limit: usize| {
            let query = sql!(
                "SELECT ? FROM stockd_levels WHERE pool_id = ? AND ?",
                STOCK_COLUMNS,
                self.pool,
                sql!(which, limit)
            );
            self.database.rows(query, Stock::read)
        };
        let (low, sold_out) = tokio::try_join!(
            items("on_hand > reserved ORDER BY on_hand - reserved, seq DESC LIMIT ?", LOW_ITEMS),
            items("on_hand <= reserved ORDER BY seq DESC LIMIT ?", SOLD_OUT_ITEMS),
        )?;
        Ok(Scarce { low, sold_out })
    }
}

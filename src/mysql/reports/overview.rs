//! How a pool is doing.

use serde::Serialize;

use super::{Clash, Reports, Stock, stock::STOCK_COLUMNS};
use crate::{
    domain::Status,
    error::Result,
    mysql::{
        columns::Columns,
        sql::{Fixed, NOW, Sql, sql},
    },
    ports::{Coordination, DeadLetters, Mode, Timer, Trouble},
    settings::Settings,
};

/// Workers hand the lease on within seconds, so one that has been free for this long means that none runs.
const LEASE_UNCLAIMED_MS: i64 = 5000;
/// Counting costs MySQL about a microsecond a row, and queues are largest when it can least be spared.
const MOST_COUNTED: u64 = 100_000;
const LOW_ITEMS: usize = 8;
const SOLD_OUT_ITEMS: usize = 3;
const OVERHELD_ITEMS: usize = 5;

/// Things that wait.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Queue {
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
    pub unpublished: Queue,
    pub expiry: Timer,
}

/// What has to be counted, and so takes longer the more there is.
#[derive(Clone, Debug, Serialize)]
pub struct Backlog {
    /// Past their deadline and the grace.
    pub overdue_holds: Queue,
    /// Paid, but never created.
    pub awaiting_order: Queue,
    pub open_dead_letters: Queue,
    /// Not yet on their topic.
    pub unsent_dead_letters: Queue,
    /// Why not.
    #[serde(skip)]
    pub letter_refusal: Option<String>,
    pub overheld_items: Overheld,
    #[serde(skip)]
    pub clashes: Vec<Clash>,
}

/// Items with more held than on hand.
#[derive(Clone, Debug, Serialize)]
pub struct Overheld {
    pub count: u64,
    /// Those that lack the most.
    pub worst: Vec<Stock>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Scarce {
    /// The fewest available first.
    pub low: Vec<Stock>,
    /// Those that moved last. An old catalogue has too many to list.
    pub sold_out: Vec<Stock>,
}

impl Queue {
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

impl Reports<'_> {
    pub async fn overview(&self) -> Result<Overview> {
        let query = sql!(
            "SELECT mode, pinned, epoch, stop_cause, turn_until_ms + ? > ?, head_seq, GREATEST(open_holds, 0), \
               head_seq - LEAST(sent_seq, head_seq), next.decided_ms, ? \
             FROM stockd_pools pool JOIN stockd_progress progress ON progress.pool_id = pool.id \
             LEFT JOIN stockd_entries next ON next.pool_id = pool.id AND next.seq = sent_seq + 1 \
             WHERE pool.id = ?",
            LEASE_UNCLAIMED_MS,
            NOW,
            NOW,
            self.pool
        );
        let expiry = self.store.timer().await?;
        let read = |row: &mut Columns| {
            Some(Overview {
                mode: row.parsed()?,
                pinned: row.flag(),
                epoch: row.parsed()?,
                stop: row.parsed(),
                worker_running: row.flag(),
                entries: row.parsed()?,
                open_holds: row.parsed()?,
                unpublished: Queue::read(row)?,
                expiry,
            })
        };
        self.database.row(query, read).await
    }

    pub async fn backlog(&self, settings: &Settings) -> Result<Backlog> {
        let now = self.database.row(sql!("SELECT ?", NOW), |row| row.time()).await?;
        let queue = |rows: Sql, each: Fixed, time: Fixed, order: Fixed| {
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
            self.database.row(query, |row| Queue::read(row).map(Queue::capped))
        };
        let orders = |which: Sql| {
            let rows = sql!("stockd_statuses FORCE INDEX (by_due) WHERE pool_id = ? AND ?", self.pool, which);
            queue(rows, Fixed("BIT_COUNT(members)"), Fixed("due_ms"), Fixed("due_ms"))
        };
        let letters =
            sql!("stockd_dead_letters FORCE INDEX (by_state) WHERE pool_id = ? AND state = 'open'", self.pool);
        let (overdue_holds, awaiting_order, open_dead_letters, overheld_items) = tokio::try_join!(
            orders(sql!("status = ? AND due_ms < ?", Status::Reserved, now - settings.holds.grace)),
            orders(sql!("status = ?", Status::AwaitingOrder)),
            queue(letters, Fixed("1"), Fixed("recorded_ms"), Fixed("id")),
            self.overheld(),
        )?;
        Ok(Backlog {
            overdue_holds,
            awaiting_order,
            open_dead_letters,
            unsent_dead_letters: queue(self.store.unsent_rows(), Fixed("1"), Fixed("queued_ms"), Fixed("letter_id"))
                .await?,
            letter_refusal: self.store.first_unsent().await?.and_then(|letter| letter.refusal),
            overheld_items,
            clashes: self.clashes(settings).await?,
        })
    }

    /// Reads every level.
    async fn overheld(&self) -> Result<Overheld> {
        let query = sql!(
            "SELECT COUNT(*) OVER (), ? FROM stockd_levels WHERE pool_id = ? AND reserved > on_hand \
             ORDER BY on_hand - reserved, sku, location LIMIT ?",
            STOCK_COLUMNS,
            self.pool,
            OVERHELD_ITEMS
        );
        let rows = self.database.rows(query, |row| Some((row.parsed()?, Stock::read(row)?))).await?;
        let count = rows.first().map_or(0, |(count, _)| *count);
        Ok(Overheld { count, worst: rows.into_iter().map(|(_, stock)| stock).collect() })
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

    /// What keeps failing for the workers.
    pub async fn troubles(&self) -> Result<Vec<Trouble>> {
        let query = "SELECT kind, subject, cause FROM stockd_troubles WHERE pool_id = ? AND until_ms > ?";
        let troubles = self.database.rows(sql!(query, self.pool, NOW), |row| {
            Some(Trouble { kind: row.parsed()?, subject: row.parsed()?, cause: row.parsed()? })
        });
        troubles.await
    }
}

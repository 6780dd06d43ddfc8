//! How a pool is doing.

use std::time::Duration;

use serde::Serialize;

use super::{Clash, Reports, Stock, catalogue::SoldOutCounts, stock::STOCK_COLUMNS};
use crate::{
    domain::{Id, Status, Timestamp},
    error::Result,
    mysql::{
        columns::Columns,
        sql::{Fixed, NOW, Sql, sql},
        statuses::{Flag, Members},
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
/// How many items or orders a problem names.
const NAMED: usize = 5;
/// Some excess is never amended, as that of an order from before the pool. It must not call for attention for ever.
const EXCESS_REPORTED_FOR: Duration = Duration::from_hours(7 * 24);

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
    /// Sold longer ago than `shipping.overdue_after`.
    pub long_unshipped: Flagged,
    /// Orders that have shipped more than they ordered, each since its latest entry.
    pub excess_shipments: Flagged,
    /// With more held than on hand.
    pub overheld_items: Short,
    /// With `on_hand` below 0.
    pub negative_items: Short,
    #[serde(skip)]
    pub clashes: Vec<Clash>,
}

/// Orders that wait under a flag.
#[derive(Clone, Debug, Serialize)]
pub struct Flagged {
    #[serde(flatten)]
    pub queue: Queue,
    /// Those that have waited longest.
    pub oldest: Vec<Id>,
}

/// Items that lack units.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Short {
    pub count: u64,
    /// Those that lack the most.
    pub worst: Vec<Stock>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Scarce {
    /// The fewest available first.
    pub low: Vec<Stock>,
    /// Those that moved last. [`Reports::sold_out`] lists all.
    pub sold_out: Vec<Stock>,
    pub sold_out_skus: SoldOutCounts,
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
        let orders = |which: Sql| self.waiting_orders(which, now);
        let letters =
            sql!("stockd_dead_letters FORCE INDEX (by_state) WHERE pool_id = ? AND state = 'open'", self.pool);
        let (overdue_holds, awaiting_order, open_dead_letters, (overheld_items, negative_items)) = tokio::try_join!(
            orders(sql!("status = ? AND due_ms < ?", Status::Reserved, now - settings.holds.grace)),
            orders(sql!("status = ?", Status::AwaitingOrder)),
            self.queue(letters, Fixed("1"), Fixed("recorded_ms"), Fixed("id"), now),
            self.short_items(),
        )?;
        let unshipped = sql!("status = ? AND due_ms < ?", Flag::Unshipped, now - settings.shipping.overdue_after);
        let excess = sql!("status = ? AND due_ms > ?", Flag::Excess, now - EXCESS_REPORTED_FOR);
        let (unsent_dead_letters, long_unshipped, excess_shipments) = tokio::try_join!(
            self.queue(self.store.unsent_rows(), Fixed("1"), Fixed("queued_ms"), Fixed("letter_id"), now),
            self.flagged(unshipped, now),
            self.flagged(excess, now),
        )?;
        Ok(Backlog {
            overdue_holds,
            awaiting_order,
            open_dead_letters,
            unsent_dead_letters,
            letter_refusal: self.store.first_unsent().await?.and_then(|letter| letter.refusal),
            long_unshipped,
            excess_shipments,
            overheld_items,
            negative_items,
            clashes: self.clashes(settings).await?,
        })
    }

    /// `each` is how many a row stands for, and `order` puts the row with the oldest `time` first.
    async fn queue(&self, rows: Sql, each: Fixed, time: Fixed, order: Fixed, now: Timestamp) -> Result<Queue> {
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
        self.database.row(query, |row| Queue::read(row).map(Queue::capped)).await
    }

    fn listed(&self, which: &Sql) -> Sql {
        sql!("stockd_statuses FORCE INDEX (by_due) WHERE pool_id = ? AND ?", self.pool, which)
    }

    async fn waiting_orders(&self, which: Sql, now: Timestamp) -> Result<Queue> {
        self.queue(self.listed(&which), Fixed("BIT_COUNT(members)"), Fixed("due_ms"), Fixed("due_ms"), now).await
    }

    async fn flagged(&self, which: Sql, now: Timestamp) -> Result<Flagged> {
        let first = sql!("SELECT block, members FROM ? ORDER BY due_ms, block LIMIT ?", self.listed(&which), NAMED);
        let rows = self.database.rows(first, Members::read).await?;
        let seqs = Vec::from_iter(rows.into_iter().flat_map(Members::seqs).take(NAMED));
        let mut orders = self.store.order_ids(&seqs).await?;
        let oldest = seqs.iter().filter_map(|seq| orders.remove(seq)).collect();
        Ok(Flagged { queue: self.waiting_orders(which, now).await?, oldest })
    }

    /// The overheld items, and those below 0. It reads every level, and only once if all is well.
    async fn short_items(&self) -> Result<(Short, Short)> {
        let any =
            sql!("SELECT EXISTS (SELECT 1 FROM stockd_levels WHERE pool_id = ? AND reserved > on_hand)", self.pool);
        if !self.database.row(any, |row| Some(row.flag())).await? {
            return Ok(Default::default());
        }
        let overheld = self.short(Fixed("reserved > GREATEST(on_hand, 0)"), Fixed("on_hand - reserved")).await?;
        Ok((overheld, self.short(Fixed("on_hand < 0"), Fixed("on_hand")).await?))
    }

    async fn short(&self, which: Fixed, worst_first: Fixed) -> Result<Short> {
        let query = sql!(
            "SELECT COUNT(*) OVER (), ? FROM stockd_levels WHERE pool_id = ? AND ? ORDER BY ?, sku, location LIMIT ?",
            STOCK_COLUMNS,
            self.pool,
            which,
            worst_first,
            NAMED
        );
        let rows = self.database.rows(query, |row| Some((row.parsed()?, Stock::read(row)?))).await?;
        let count = rows.first().map_or(0, |(count, _)| *count);
        Ok(Short { count, worst: rows.into_iter().map(|(_, stock)| stock).collect() })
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
        let (low, sold_out, sold_out_skus) = tokio::try_join!(
            items("on_hand > reserved ORDER BY on_hand - reserved, seq DESC LIMIT ?", LOW_ITEMS),
            items("on_hand <= reserved ORDER BY seq DESC LIMIT ?", SOLD_OUT_ITEMS),
            self.sold_out_counts(),
        )?;
        Ok(Scarce { low, sold_out, sold_out_skus })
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

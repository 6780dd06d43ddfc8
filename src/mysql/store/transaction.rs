//! Adding to the ledger: one transaction, under the lock of the pool's row.

use std::{sync::atomic::Ordering, time::Instant};

use async_trait::async_trait;

use super::{checkpoints, level_cursor, level_updates};
use crate::{
    domain::{
        Allowance, Entry, Event, Hash, HashMap, HashSet, Head, Id, Item, Level, Limits, Offsets, Status, Timestamp,
        Uses,
    },
    error::{Error, Result},
    mysql::{
        Mysql,
        database::{Connection, LOCK_WAIT, USUAL_WAIT},
        erasures, format, limits, rows,
        sql::{Fixed, List, NOW, Sql, sql},
        statuses,
    },
    ports::{Addition, PoolState, Recalled, Transaction},
};

/// A backup's `FLUSH TABLES WITH READ LOCK` waits for whoever waits for the pool's lock, while its holder waits for the
/// backup. MySQL does not see that deadlock, so only giving up ends it.
const SHORT_WAIT: Fixed = Fixed("innodb_lock_wait_timeout = 1");

/// A transaction that holds the pool's lock. Dropping it closes the connection, which rolls it back.
pub struct Locked<'a> {
    pub(super) mysql: &'a Mysql,
    pub(super) connection: Connection<'a>,
    pub state: PoolState,
    /// The last entry that has a row: in the ledger, in this transaction, or among the unsent.
    last_row: u64,
    unsent_rows: Sql,
    /// If so, it has not begun yet, and `state` is not known to hold.
    presumed_until: Option<Timestamp>,
}

impl Mysql {
    pub(super) async fn begin(&self, seen: Option<Head>) -> Result<Locked<'_>> {
        let started = Instant::now();
        loop {
            match self.lock_within_a_second(seen).await {
                Err(Error::Busy(_)) if started.elapsed() < LOCK_WAIT => {}
                locked => return locked,
            }
        }
    }

    async fn lock_within_a_second(&self, seen: Option<Head>) -> Result<Locked<'_>> {
        let mut connection = self.database.connect().await?;
        connection.in_transaction = true;
        let (before, after) =
            (sql!("SET wait_timeout = 5, ?; BEGIN;", SHORT_WAIT), sql!("FOR UPDATE; SET ?", USUAL_WAIT));
        let state = self.read_state(&mut connection, seen, before, after).await?;
        Ok(Locked::new(self, connection, state, None))
    }
}

#[async_trait]
impl Transaction for Locked<'_> {
    fn state(&self) -> &PoolState {
        &self.state
    }

    async fn recall(&mut self, events: &[&Event]) -> Result<Recalled> {
        self.mysql.recall_with(&mut self.connection, events).await
    }

    async fn levels(&mut self, items: &[&Item]) -> Result<HashMap<Item, Level>> {
        let levels = self.connection.rows(self.mysql.levels_query(items), |row| Some((row.item()?, row.level()?)));
        Ok(levels.await?.into_iter().collect())
    }

    async fn limits(&mut self, skus: &[&Id]) -> Result<Limits> {
        self.mysql.limits_with(&mut self.connection, skus).await
    }

    async fn uses(&mut self, allowances: &[Allowance]) -> Result<Uses> {
        self.mysql.uses_with(&mut self.connection, allowances).await
    }

    async fn known_skus(&mut self, skus: &[&Id]) -> Result<HashSet<Id>> {
        let query = "SELECT DISTINCT sku FROM stockd_levels FORCE INDEX (PRIMARY) WHERE pool_id = ? AND sku IN (?)";
        let known = self.connection.rows(sql!(query, self.mysql.pool, List(skus)), |row| row.parsed());
        Ok(known.await?.into_iter().collect())
    }

    /// It sends the rows of the call before, and writes these while MySQL inserts those.
    async fn insert_ahead(&mut self, entries: &[Entry]) -> Result<()> {
        let (new, earlier) = (self.take_new(entries), std::mem::take(&mut self.unsent_rows));
        let write = async { Ok(insert(self.mysql.pool, new)) };
        (_, self.unsent_rows) = tokio::try_join!(biased; self.connection.run(earlier), write)?;
        Ok(())
    }

    async fn commit(mut self: Box<Self>, addition: &Addition) -> Result<()> {
        let entries = &addition.entries;
        let (pool, head) = (self.mysql.pool, entries.last().map_or(self.state.head, Entry::head));
        self.mysql
            .has_limits
            .fetch_or(entries.iter().any(|entry| entry.decision.limit_set().is_some()), Ordering::SeqCst);
        let update = "UPDATE stockd_pools SET head_seq = ?, vouched_seq = head_seq, head_hash = ?, \
                      open_holds = open_holds + ? WHERE id = ?";
        let move_head = sql!(update, head.seq, head.hash, holds_gained(entries), pool);
        let erasures = entries.iter().filter_map(|entry| Some(erasures::apply(pool, entry.decision.erasure()?)));
        let derived = limits::update(pool, addition)
            + statuses::update_lists(pool, addition)
            + index_changes(pool, entries)
            + erasures.collect();
        if let Some(until) = self.presumed_until {
            let rest = level_updates::upsert(pool, &level_updates::sum(entries)) + derived;
            return self.commit_if_unmoved(move_head, entries, rest, until).await;
        }
        let statements = self.move_levels(entries).await?
            + std::mem::take(&mut self.unsent_rows)
            + insert(pool, self.take_new(entries))
            + derived
            + sql!("?; COMMIT", move_head);
        self.connection.finish(statements).await
    }

    async fn roll_back(mut self: Box<Self>) -> Result<()> {
        self.connection.finish(sql!("ROLLBACK")).await
    }

    async fn resume(mut self: Box<Self>, offsets: &Offsets) -> Result<()> {
        let pool = self.mysql.pool;
        let forget = "DELETE FROM stockd_landmarks WHERE pool_id = ? AND (topic, partition_no) IN (?);";
        // A gap in an order's history may hide the end of its hold.
        let mut statements = statuses::recount_holds(pool)
            + level_cursor::forget(pool)
            + checkpoints::add(pool, offsets)
            + sql!(forget, pool, List(&Vec::from_iter(offsets.keys())));
        statements.push(
            "?; UPDATE stockd_positions SET start_offset = LEAST(start_offset, next_offset) WHERE pool_id = ?; \
             UPDATE stockd_progress SET turn_until_ms = 0, kafka_seen_ms = 0 WHERE pool_id = ?; \
             UPDATE stockd_pools SET identity = ?, epoch = epoch + 1, stop_cause = NULL, stop_seq = 0 WHERE id = ?; \
             COMMIT",
            &[&checkpoints::update(pool, offsets, "?", sql!("TRUE")), &pool, &pool, &Hash::random(), &pool],
        );
        self.connection.finish(statements).await
    }
}

impl<'a> Locked<'a> {
    pub(super) fn new(
        mysql: &'a Mysql,
        connection: Connection<'a>,
        state: PoolState,
        presumed_until: Option<Timestamp>,
    ) -> Self {
        Self { mysql, connection, last_row: state.head.seq, unsent_rows: Sql::default(), state, presumed_until }
    }

    /// A whole transaction in one round trip, so a frozen worker locks nothing. Each statement has a cost, so setting
    /// `autocommit` also begins and commits it. If the head did not move, the first entry has no pool, and all fails.
    async fn commit_if_unmoved(
        &mut self,
        move_head: Sql,
        entries: &[Entry],
        rest: Sql,
        until: Timestamp,
    ) -> Result<()> {
        let (Mysql { pool, identity, .. }, PoolState { epoch, head, .. }) = (self.mysql, &self.state);
        let pool_of = |entry: &Entry| {
            if entry.seq == head.seq + 1 { sql!("IF(ROW_COUNT() = 1, ?, NULL)", pool) } else { sql!("?", pool) }
        };
        let statements = sql!(
            "SET autocommit = 0, ?; \
             ? AND identity = ? AND epoch = ? AND head_seq = ? AND stop_cause IS NULL AND ? < ? AND ? AND ?; ? ? \
             SET autocommit = 1, ?",
            SHORT_WAIT,
            move_head,
            identity,
            epoch,
            head.seq,
            NOW,
            until,
            self.mysql.containing(*head),
            format::is_known(),
            Sql::insert(rows::INSERT, entries, |row, entry| rows::write(row.add(pool_of(entry)), entry), ""),
            rest,
            USUAL_WAIT
        );
        self.connection.run(statements).await.map(drop)
    }

    fn take_new<'e>(&mut self, entries: &'e [Entry]) -> &'e [Entry] {
        let new = &entries[entries.partition_point(|entry| entry.seq <= self.last_row)..];
        self.last_row += new.len() as u64;
        new
    }
}

fn insert(pool: u32, entries: &[Entry]) -> Sql {
    Sql::insert(rows::INSERT, entries, |row, entry| rows::write(row.add(pool), entry), "")
}

fn holds_gained(entries: &[Entry]) -> i64 {
    let held = |status| i64::from(status == Some(Status::Reserved));
    let orders = entries.iter().filter_map(|entry| entry.decision.order());
    orders.map(|decided| held(Some(decided.status)) - held(decided.previous_status)).sum()
}

fn index_changes(pool: u32, entries: &[Entry]) -> Sql {
    let changes = entries.iter().filter_map(|entry| Some((entry.decision.change_id()?, entry.seq)));
    let start = "INSERT INTO stockd_changes (pool_id, change_id, seq) VALUES ";
    Sql::insert(start, changes, |row, (id, seq)| row.add(pool).add(id).add(seq), "")
}

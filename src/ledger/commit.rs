//! Adding to the ledger: one transaction, under the lock of the pool's row.

use super::{
    Committed, Connection, Ledger, PoolState, rows,
    sql::{Fixed, List, Sql, sql},
};
use crate::{
    domain::{Books, Decision, Entry, Event, HashMap, Id, Item, Level, Status},
    error::{Error, Result},
};

const LOCK_WAITS: usize = 15;

/// A transaction that holds the pool's lock. Dropping it closes the connection, which rolls it back.
pub struct Locked<'a> {
    pub(super) ledger: &'a Ledger,
    pub(super) connection: Connection<'a>,
    pub state: PoolState,
}

impl Ledger {
    /// If the holder freezes, MySQL ends its connection within five seconds.
    pub async fn lock(&self) -> Result<Locked<'_>> {
        for _ in 1..LOCK_WAITS {
            match self.lock_within_a_second().await {
                Err(Error::Busy(_)) => {}
                locked => return locked,
            }
        }
        self.lock_within_a_second().await
    }

    /// A backup's `FLUSH TABLES WITH READ LOCK` waits for this statement, while the lock's holder waits for the backup.
    /// MySQL does not see that deadlock, so only giving up ends it.
    async fn lock_within_a_second(&self) -> Result<Locked<'_>> {
        let mut connection = self.database.connect().await?;
        connection.in_transaction = true;
        let before = Fixed("SET wait_timeout = 5, innodb_lock_wait_timeout = 1; BEGIN;");
        let state =
            self.read_state(&mut connection, before, Fixed("FOR UPDATE; SET innodb_lock_wait_timeout = 15")).await?;
        Ok(Locked { ledger: self, connection, state })
    }
}

impl Locked<'_> {
    pub async fn release(mut self) -> Result<()> {
        self.connection.finish(sql!("ROLLBACK")).await
    }

    pub async fn levels(&mut self, items: &[&Item]) -> Result<HashMap<Item, Level>> {
        self.ledger.read_levels(&mut self.connection, items).await
    }

    /// As [`Ledger::recall`], with the level of every item.
    pub async fn recall(&mut self, events: &[&Event]) -> Result<(Books, usize)> {
        let (mut books, count) = self.ledger.recall_with(&mut self.connection, events).await?;
        books.levels = self.levels(&books.items_of(&events[..count])).await?;
        Ok((books, count))
    }

    /// Adds entries that follow the head, with all that derives from them, in one round trip.
    pub async fn commit(mut self, entries: &[Entry]) -> Result<Committed> {
        let (pool, head) = (self.ledger.pool, entries.last().map_or(self.state.head(), Entry::head));
        let mut statements = Sql::default();
        statements.push_rows(rows::INSERT, entries, |row, entry| rows::write(row.add(pool), entry), "");
        move_levels(&mut statements, pool, entries);
        track_open_orders(&mut statements, pool, entries);
        index_changes(&mut statements, pool, entries);
        statements.push(
            "UPDATE stockd_pools SET head_seq = ?, head_hash = ?, open_holds = open_holds + ? WHERE id = ?; COMMIT",
            &[&head.seq, &head.hash, &holds_gained(entries), &pool],
        );
        self.connection.finish(statements).await?;
        Ok(self.ledger.learn(head))
    }
}

/// How far an item's counts move, and the last entry that moves them.
#[derive(Default)]
pub(super) struct Shift {
    pub on_hand: i64,
    pub reserved: i64,
    pub sold: i64,
    pub seq: u64,
}

fn move_levels(statements: &mut Sql, pool: u32, entries: &[Entry]) {
    let mut shifts: HashMap<&Item, Shift> = HashMap::default();
    for entry in entries {
        for movement in entry.decision.movements().filter(|movement| movement.applies) {
            let shift = shifts.entry(movement.item).or_default();
            shift.on_hand += movement.on_hand_delta;
            shift.reserved += movement.reserved_delta;
            shift.sold += movement.sold_delta;
            shift.seq = entry.seq;
        }
    }
    shift_levels(statements, pool, shifts.into_iter().collect());
}

pub(super) fn shift_levels(statements: &mut Sql, pool: u32, mut shifts: Vec<(&Item, Shift)>) {
    shifts.sort_unstable_by_key(|(item, _)| *item);
    statements.push_rows(
        "INSERT INTO stockd_levels (pool_id, sku, location, on_hand, reserved, sold, seq) VALUES ",
        &shifts,
        |row, (item, shift)| {
            row.add(pool).add(&item.sku).add(&item.location);
            row.add(shift.on_hand).add(shift.reserved).add(shift.sold).add(shift.seq);
        },
        "AS shift ON DUPLICATE KEY UPDATE on_hand = stockd_levels.on_hand + shift.on_hand, \
         reserved = stockd_levels.reserved + shift.reserved, sold = stockd_levels.sold + shift.sold, seq = shift.seq",
    );
}

fn holds_gained(entries: &[Entry]) -> i64 {
    let held = |status| i64::from(status == Some(Status::Reserved));
    let orders = entries.iter().filter_map(|entry| entry.decision.order());
    orders.map(|decided| held(Some(decided.order.status)) - held(decided.previous_status)).sum()
}

/// An order that opens and closes within one commit is never written.
fn track_open_orders(statements: &mut Sql, pool: u32, entries: &[Entry]) {
    let mut opened: HashMap<&Id, _> = HashMap::default();
    let mut closed = Vec::new();
    for (entry, decided) in entries.iter().filter_map(|entry| Some((entry, entry.decision.order()?))) {
        if decided.previous_status.is_some_and(|status| status.is_open()) && opened.remove(&decided.id).is_none() {
            closed.push(&decided.id);
        }
        if decided.order.status.is_open() {
            opened
                .insert(&decided.id, (decided.order.status, decided.expires_at.unwrap_or(entry.decided_at), entry.seq));
        }
    }
    close_orders(statements, pool, &closed);
    let mut opened: Vec<_> = opened.into_iter().collect();
    opened.sort_unstable_by_key(|(id, _)| *id);
    statements.push_rows(
        "REPLACE INTO stockd_open_orders (pool_id, order_id, status, due_ms, seq) VALUES ",
        &opened,
        |row, (id, (status, due, seq))| {
            row.add(pool).add(id).add(status).add(due).add(seq);
        },
        "",
    );
}

pub(super) fn close_orders(statements: &mut Sql, pool: u32, ids: &[&Id]) {
    for ids in ids.chunks(1000) {
        statements.push(
            "DELETE open FROM stockd_open_orders open FORCE INDEX (PRIMARY) WHERE pool_id = ? AND order_id IN (?);",
            &[&pool, &List(ids)],
        );
    }
}

fn index_changes(statements: &mut Sql, pool: u32, entries: &[Entry]) {
    let changes = entries.iter().filter_map(|entry| match &entry.decision {
        Decision::Change(decided) => Some((&decided.change.id, entry.seq)),
        _ => None,
    });
    statements.push_rows(
        "INSERT INTO stockd_changes (pool_id, change_id, seq) VALUES ",
        &changes.collect::<Vec<_>>(),
        |row, (id, seq)| {
            row.add(pool).add(id).add(seq);
        },
        "",
    );
}

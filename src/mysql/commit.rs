//! Adding to the ledger: one transaction, under the lock of the pool's row.

use std::time::Instant;

use super::{
    Committed, Connection, Ledger, PoolState, Recalled,
    database::LOCK_WAIT,
    rows,
    sql::{Fixed, Sql, sql},
    statuses,
};
use crate::{
    domain::{Decision, Entry, Event, HashMap, Id, Item, Level, Status},
    error::{Error, Result},
};

/// A transaction that holds the pool's lock. Dropping it closes the connection, which rolls it back.
pub struct Locked<'a> {
    pub(super) ledger: &'a Ledger,
    pub(super) connection: Connection<'a>,
    pub state: PoolState,
    /// The last entry that the ledger has, counting this transaction's.
    inserted: u64,
}

/// Entries that follow the ledger's head.
#[derive(Default)]
pub struct Addition {
    pub entries: Vec<Entry>,
    /// The `seq` of each entry that one of these replaces as its order's latest.
    pub superseded: Vec<u64>,
}

impl Addition {
    /// `latest` has the `seq` of the latest entry so far of each order that has one.
    pub fn new(entries: Vec<Entry>, mut latest: HashMap<Id, u64>) -> Self {
        let superseded =
            entries.iter().filter_map(|entry| latest.insert(entry.decision.order()?.id.clone(), entry.seq));
        Self { superseded: superseded.collect(), entries }
    }
}

impl Ledger {
    /// If the holder freezes, MySQL ends its connection within five seconds.
    pub async fn lock(&self) -> Result<Locked<'_>> {
        let started = Instant::now();
        loop {
            match self.lock_within_a_second().await {
                Err(Error::Busy(_)) if started.elapsed() < LOCK_WAIT => {}
                locked => return locked,
            }
        }
    }

    /// A backup's `FLUSH TABLES WITH READ LOCK` waits for this statement, while the lock's holder waits for the backup.
    /// MySQL does not see that deadlock, so only giving up ends it.
    async fn lock_within_a_second(&self) -> Result<Locked<'_>> {
        let mut connection = self.database.connect().await?;
        connection.in_transaction = true;
        let before = Fixed("SET wait_timeout = 5, innodb_lock_wait_timeout = 1; BEGIN;");
        let state =
            self.read_state(&mut connection, before, Fixed("FOR UPDATE; SET innodb_lock_wait_timeout = 15")).await?;
        Ok(Locked { ledger: self, connection, inserted: state.head().seq, state })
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
    pub async fn recall(&mut self, events: &[&Event]) -> Result<Recalled> {
        let mut recalled = self.ledger.recall_with(&mut self.connection, events).await?;
        recalled.books.levels = self.levels(&recalled.books.items_of(&events[..recalled.events])).await?;
        Ok(recalled)
    }

    /// Sends the first entries of a commit ahead, so that MySQL can work while the rest are fetched.
    pub async fn insert_ahead(&mut self, entries: &[Entry]) -> Result<()> {
        let mut statements = Sql::default();
        self.add_rows(&mut statements, entries);
        self.connection.run(statements).await.map(drop)
    }

    fn add_rows(&mut self, statements: &mut Sql, entries: &[Entry]) {
        let new = &entries[entries.partition_point(|entry| entry.seq <= self.inserted)..];
        statements.push_rows(rows::INSERT, new, |row, entry| rows::write(row.add(self.ledger.pool), entry), "");
        self.inserted += new.len() as u64;
    }

    /// Adds the entries, with all that derives from them.
    pub async fn commit(mut self, addition: &Addition) -> Result<Committed> {
        let entries = &addition.entries;
        let (pool, head) = (self.ledger.pool, entries.last().map_or(self.state.head(), Entry::head));
        let mut statements = self.move_levels(entries).await?;
        statuses::move_marks(&mut statements, pool, addition);
        self.add_rows(&mut statements, entries);
        index_changes(&mut statements, pool, entries);
        statements.push(
            "UPDATE stockd_pools SET head_seq = ?, head_hash = ?, open_holds = open_holds + ? WHERE id = ?; COMMIT",
            &[&head.seq, &head.hash, &holds_gained(entries), &pool],
        );
        self.connection.finish(statements).await?;
        Ok(self.ledger.learn(head))
    }
}

fn holds_gained(entries: &[Entry]) -> i64 {
    let held = |status| i64::from(status == Some(Status::Reserved));
    let orders = entries.iter().filter_map(|entry| entry.decision.order());
    orders.map(|decided| held(Some(decided.order.status)) - held(decided.previous_status)).sum()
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

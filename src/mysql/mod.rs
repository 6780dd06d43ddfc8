//! MySQL, where decisions become true. All SQL is here.

mod audit;
mod columns;
mod commit;
mod database;
mod dead_letters;
mod entries;
mod errors;
mod facts;
mod format;
mod inspect;
mod landmarks;
mod levels;
mod locks;
mod orders;
mod overview;
mod positions;
mod progress;
mod recall;
mod recovery;
mod rows;
mod schema;
mod shifts;
mod sql;
mod statuses;
mod subscriptions;
mod timer;
mod troubles;

use std::sync::{Mutex, atomic::AtomicUsize};

pub use audit::Difference;
pub use commit::{Addition, Locked};
use database::{Connection, Database};
pub use dead_letters::{KeptLetter, LetterFilter, LetterState};
pub use format::FORMAT;
pub use inspect::{MysqlProbe, Variables};
pub use levels::Stock;
pub use locks::LockProbe;
pub use orders::OrderSummary;
pub use overview::{Backlog, Overheld, Overview, Pile, Scarce};
pub use recall::Recalled;
pub use recovery::Version;
pub use schema::Setup;
use sql::{Fixed, NOW, Sql, sql};
pub use statuses::DueHolds;
pub use subscriptions::Clash;
pub use timer::Timer;

use crate::{
    domain::{Hash, Head, Timestamp},
    error::{Error, Result, Server},
    settings::Settings,
};

/// One pool's part of the database.
pub struct Ledger {
    database: Database,
    pool: u32,
    identity: Hash,
    /// The furthest head that this process has seen committed. MySQL must never lose it.
    known: Mutex<Head>,
    /// How many events a recall may be for. It falls after one that found too much, and then grows back.
    recall_limit: AtomicUsize,
}

/// Proof that MySQL has committed the ledger up to a point. Only this module can make one, and nothing is
/// acknowledged without one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Committed(Head);

/// Where decisions are made.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::IntoStaticStr, serde::Serialize,
)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Redis,
    Mysql,
}

#[derive(Clone, Debug)]
pub struct PoolState {
    pub epoch: u64,
    pub committed: Committed,
    pub mode: Mode,
    pub pinned: bool,
    pub stop: Option<Stop>,
    /// MySQL's clock.
    pub now: Timestamp,
}

/// Why the pool waits for `recover`.
#[derive(Clone, Debug)]
pub struct Stop {
    pub reason: String,
    /// The furthest entry known to have been lost, or 0.
    pub lost_seq: u64,
}

impl Committed {
    pub fn head(self) -> Head {
        self.0
    }
}

impl PoolState {
    pub fn head(&self) -> Head {
        self.committed.0
    }

    /// Fails if the pool is stopped.
    pub fn running(self) -> Result<Self> {
        match self.stop {
            Some(stop) => Err(Error::Stopped(stop.reason)),
            None => Ok(self),
        }
    }
}

impl Ledger {
    pub async fn open(settings: &Settings) -> Result<Self> {
        Self::on(Database::new(&settings.mysql)?, settings).await
    }

    /// For reports, which should say that a table is locked rather than wait for it.
    pub async fn open_impatient(settings: &Settings) -> Result<Self> {
        Self::on(locks::impatient(&settings.mysql)?, settings).await
    }

    async fn on(database: Database, settings: &Settings) -> Result<Self> {
        format::require_current(&database).await?;
        let query = sql!("SELECT id, identity, head_seq, head_hash FROM stockd_pools WHERE name = ?", settings.pool);
        let found = database.rows(query, |row| Some((row.parsed()?, row.hash()?, row.head()?))).await?.pop();
        let (pool, identity, head) = found
            .ok_or_else(|| Error::Uninitialised(Server::Mysql, format!("there is no pool {:?}", settings.pool)))?;
        Ok(Self { database, pool, identity, known: Mutex::new(head), recall_limit: AtomicUsize::new(usize::MAX) })
    }

    pub fn identity(&self) -> Hash {
        self.identity
    }

    /// Changes whenever contact with MySQL was lost.
    pub fn failures(&self) -> u64 {
        self.database.failures()
    }

    /// The furthest commit that this process has seen, without asking MySQL.
    pub fn known(&self) -> Committed {
        Committed(*self.known.lock().unwrap())
    }

    pub async fn state(&self) -> Result<PoolState> {
        self.read_state(&mut self.database.connect().await?, Fixed(""), Fixed("")).await
    }

    /// Every read of the pool's row also checks that the format is still known, and that the ledger still has what this
    /// process last saw in it.
    async fn read_state(&self, connection: &mut Connection<'_>, before: Fixed, after: Fixed) -> Result<PoolState> {
        let known = self.known().0;
        let query = sql!(
            "? SELECT ?, identity, ?, epoch, head_seq, head_hash, mode, pinned, ?, stop_seq, stop_reason \
             FROM stockd_pools WHERE id = ? ?",
            before,
            format::LAST_MIGRATION,
            self.holds_condition(known),
            NOW,
            self.pool,
            after
        );
        let (last_migration, identity, intact, state) = connection
            .row(query, |row| {
                let (last_migration, identity, intact) = (row.parsed()?, row.hash()?, row.flag());
                let (epoch, committed) = (row.parsed()?, Committed(row.head()?));
                let (mode, pinned, now, lost_seq) = (row.parsed()?, row.flag(), row.time()?, row.parsed()?);
                let stop = row.text().map(|reason| Stop { reason: reason.into(), lost_seq });
                Some((last_migration, identity, intact, PoolState { epoch, committed, mode, pinned, stop, now }))
            })
            .await?;
        format::refuse_newer(last_migration)?;
        if identity != self.identity {
            return Err(Error::Replaced);
        }
        if !intact || state.head().seq < known.seq {
            if connection.in_transaction {
                connection.finish(sql!("ROLLBACK")).await?;
            }
            return Err(self.stop_for_loss(known.seq, "this process saw there").await);
        }
        self.learn(state.head());
        Ok(state)
    }

    fn learn(&self, head: Head) -> Committed {
        let mut known = self.known.lock().unwrap();
        if head.seq > known.seq {
            *known = head;
        }
        Committed(head)
    }

    /// True while the ledger has that very hash at that `seq`.
    fn holds_condition(&self, head: Head) -> Sql {
        match head.seq {
            0 => sql!("EXISTS (SELECT 1 FROM stockd_pools WHERE id = ? AND first_hash = ?)", self.pool, head.hash),
            seq => sql!(
                "EXISTS (SELECT 1 FROM stockd_entries WHERE pool_id = ? AND seq = ? AND hash = ?)",
                self.pool,
                seq,
                head.hash
            ),
        }
    }

    pub async fn holds(&self, head: Head) -> Result<Option<Committed>> {
        let held = self.database.row(sql!("SELECT ?", self.holds_condition(head)), |row| Some(row.flag())).await?;
        Ok(held.then_some(Committed(head)))
    }

    /// Voids every decision not yet committed, unless that was done since `observed`. Returns whether it did.
    pub async fn raise_epoch(&self, observed: u64, above: u64) -> Result<bool> {
        let next = observed.max(above) + 1;
        let raise = sql!("UPDATE stockd_pools SET epoch = ? WHERE id = ? AND epoch = ?", next, self.pool, observed);
        Ok(self.database.run(raise).await? > 0)
    }

    /// Changes the mode in a new epoch, unless it is pinned or is that already. Returns whether it did.
    pub async fn switch(&self, mode: Mode) -> Result<bool> {
        let mode: &str = mode.into();
        let switch = "UPDATE stockd_pools SET mode = ?, epoch = epoch + 1 WHERE id = ? AND mode <> ? AND NOT pinned";
        Ok(self.database.run(sql!(switch, mode, self.pool, mode)).await? > 0)
    }

    /// `None` leaves the choice to the workers again.
    pub async fn pin(&self, mode: Option<Mode>) -> Result<()> {
        let update = match mode.map(<&str>::from) {
            Some(mode) => sql!("epoch = epoch + (mode <> ?), mode = ?, pinned = TRUE", mode, mode),
            None => sql!("pinned = FALSE"),
        };
        self.database.run(sql!("UPDATE stockd_pools SET ? WHERE id = ?", update, self.pool)).await.map(drop)
    }

    /// Stops the pool because the ledger lacks an entry that `witness`, such as "Redis saw committed".
    pub async fn stop_for_loss(&self, seq: u64, witness: &str) -> Error {
        // Not the pool's row: a dump is restored table by table, and that one may not have had its turn yet.
        let head = sql!("SELECT COALESCE(MAX(seq), 0) FROM stockd_entries WHERE pool_id = ?", self.pool);
        let head = self.database.row(head, |row| row.parsed::<u64>()).await;
        let end = head.map_or(String::new(), |seq| format!(", and ends at entry {seq}"));
        self.stop(format!("MySQL has lost commits: the ledger lacks entry {seq}, which {witness}{end}"), seq).await
    }

    /// Stops every worker and command of the pool until `recover`, and returns the error that says so.
    pub async fn stop(&self, reason: String, lost_seq: u64) -> Error {
        let stop = sql!(
            "UPDATE stockd_pools SET stop_reason = COALESCE(stop_reason, ?), stop_seq = GREATEST(stop_seq, ?) \
             WHERE id = ? AND identity = ?",
            reason,
            lost_seq,
            self.pool,
            self.identity
        );
        match self.database.run(stop).await {
            Ok(_) => {}
            // A replica that lags looks like a primary that has lost commits. The evidence keeps until it takes writes.
            Err(unfit @ Error::Unfit(..)) => return unfit,
            Err(error) => tracing::warn!("could not tell the other workers to stop: {error}"),
        }
        Error::Stopped(reason)
    }
}

//! The ledger, and the pool's row that heads it.

use std::ops::RangeInclusive;

use async_trait::async_trait;

use super::Pages;
use crate::{
    domain::{
        Allowance, Books, Entry, Event, Hash, HashMap, HashSet, Head, Id, Item, Level, Limits, Offsets, Order, Status,
        Timestamp, Uses,
    },
    error::{Error, Result},
};

#[async_trait]
pub trait Ledger: Sync {
    /// Rises whenever contact was lost, after which the server may not be the one that it was.
    fn contact_losses(&self) -> u64;

    /// `seen` is the entry for [`PoolState::is_intact`]. Fails with [`Error::Replaced`] once the pool was recovered.
    async fn state(&self, seen: Option<Head>) -> Result<PoolState>;

    /// As [`Ledger::state`], under the pool's lock. A holder that freezes loses it within five seconds.
    async fn lock(&self, seen: Option<Head>) -> Result<Box<dyn Transaction + '_>>;

    /// A transaction that takes the lock only as it commits. It must follow an entry, and insert none ahead. Its commit
    /// is [`Error::Voided`] unless the pool is running and whole at that epoch and head, with its clock before `until`.
    async fn presume(&self, state: PoolState, until: Timestamp) -> Result<Box<dyn Transaction + '_>>;

    /// Whether it has that very hash at that `seq`.
    async fn contains(&self, head: Head) -> Result<bool>;

    /// Those of the entries that it does not hold.
    async fn lacking(&self, heads: &[Head]) -> Result<Vec<Head>>;

    /// Of the entries themselves, whatever the pool's row says: a dump is restored table by table.
    async fn last_seq(&self) -> Result<u64>;

    /// The first entries of a range that is committed: at least one, with no gap, and as many as are fit to hold at once.
    async fn entries(&self, seqs: RangeInclusive<u64>) -> Result<Vec<Entry>>;

    /// The events' orders, changes and shelves, without levels, limits or uses.
    async fn recall(&self, events: &[&Event]) -> Result<Recalled>;

    /// Does now what the recall of a dated count would otherwise have to wait for.
    async fn prepare_for_counts(&self) -> Result<()>;

    /// Does a little of the work that makes operators' look-ups quick. Returns false if there was none.
    async fn index_for_look_ups(&self) -> Result<bool>;

    /// The levels of those items that exist, each with a `seq` of the commit that last moved it.
    async fn dated_levels(&self, items: &[&Item]) -> Result<HashMap<Item, (Level, u64)>>;

    /// False if no limit was ever set, as of every head that it has given or committed. Others then need not ask for any.
    fn has_limits(&self) -> bool;

    async fn limits(&self, skus: &[&Id]) -> Result<Limits>;

    async fn uses(&self, allowances: &[Allowance]) -> Result<Uses>;

    async fn has_holds_due(&self, before: Timestamp) -> Result<bool>;

    /// The orders of the open holds, each with its deadline, the earliest first.
    fn holds_due(&self, before: Timestamp) -> Pages<'_, (Id, Timestamp)>;

    /// Voids every decision not yet committed, unless that was done since `observed`. Returns whether it did.
    async fn raise_epoch(&self, observed: u64, to: u64) -> Result<bool>;

    /// Changes the mode in a new epoch, unless it is pinned or is that already. Returns whether it did.
    async fn switch(&self, mode: Mode) -> Result<bool>;

    /// `None` leaves the choice to the workers again.
    async fn pin(&self, mode: Option<Mode>) -> Result<()>;

    /// The first reason stays, and the furthest `lost_seq`.
    async fn note_stop(&self, stop: &Stop) -> Result<()>;

    async fn levels(&self, items: &[&Item]) -> Result<HashMap<Item, Level>> {
        Ok(self.dated_levels(items).await?.into_iter().map(|(item, (level, _))| (item, level)).collect())
    }

    /// Stops every worker and command of the pool until `recover`, and returns the error that says so.
    async fn stop(&self, reason: String, lost_seq: u64) -> Error {
        let stop = Stop { reason, lost_seq };
        match self.note_stop(&stop).await {
            Ok(()) => {}
            // A replica that lags looks like a primary that has lost commits. The evidence keeps until it takes writes.
            Err(unfit @ Error::Unfit(..)) => return unfit,
            Err(error) => tracing::warn!("could not tell the other workers to stop: {error}"),
        }
        Error::Stopped(stop.reason)
    }
}

/// Holds the pool's lock, unless it only presumes. Dropping it rolls it back.
#[async_trait]
pub trait Transaction: Send {
    fn state(&self) -> &PoolState;

    async fn recall(&mut self, events: &[&Event]) -> Result<Recalled>;

    async fn levels(&mut self, items: &[&Item]) -> Result<HashMap<Item, Level>>;

    async fn limits(&mut self, skus: &[&Id]) -> Result<Limits>;

    async fn uses(&mut self, allowances: &[Allowance]) -> Result<Uses>;

    /// Those of the SKUs that have a level at some location.
    async fn known_skus(&mut self, skus: &[&Id]) -> Result<HashSet<Id>>;

    /// Hands over the first entries of a commit, so that the server can work while the rest are fetched.
    async fn insert_ahead(&mut self, entries: &[Entry]) -> Result<()>;

    /// Adds the entries, with all that derives from them. A version or change id that is taken is [`Error::Voided`],
    /// and so is one of [`Addition::unused`] that is not 0.
    async fn commit(self: Box<Self>, addition: &Addition) -> Result<()>;

    async fn roll_back(self: Box<Self>) -> Result<()>;

    /// Ends a stop, at `offsets`, which may move back. The pool gets a new identity, which makes Redis's memory of the
    /// lost commits obsolete, and any worker that shares it.
    async fn resume(self: Box<Self>, offsets: &Offsets) -> Result<()>;
}

/// What only `recover` asks.
#[async_trait]
pub trait Recovery {
    /// The versions of those orders that exist, oldest first.
    async fn versions(&self, orders: &[&Id]) -> Result<HashMap<Id, Vec<Version>>>;

    /// Those of the ids that stock changes and limits in the ledger have.
    async fn used_change_ids(&self, ids: &[&Id]) -> Result<HashSet<Id>>;

    /// The hashes of the `stock.lost` entries that have lines.
    async fn lost_with_lines(&self) -> Result<Vec<Hash>>;
}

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
    pub head: Head,
    pub mode: Mode,
    pub pinned: bool,
    pub stop: Option<Stop>,
    /// The store's clock.
    pub now: Timestamp,
    /// Whether the ledger still has the entry that the caller had seen.
    pub is_intact: bool,
}

impl Mode {
    /// Whether a pool in this mode decides in Redis, or may return to it.
    pub fn uses_redis(self, is_pinned: bool) -> bool {
        self == Self::Redis || !is_pinned
    }
}

/// Why the pool waits for `recover`.
#[derive(Clone, Debug)]
pub struct Stop {
    pub reason: String,
    /// The furthest entry known to have been lost, or 0.
    pub lost_seq: u64,
}

#[derive(Default)]
pub struct Recalled {
    pub books: Books,
    /// Of each order's latest entry.
    pub seqs: HashMap<Id, u64>,
    /// The last entry that the books' shelves take in.
    pub shelves_at: u64,
    /// Whether the books have the events' limits and uses. If not, the pool had none.
    pub has_limits: bool,
    /// How many of the first events this is for: as many as are fit to hold at once.
    pub events: usize,
}

/// Entries that follow the ledger's head.
#[derive(Default)]
pub struct Addition {
    pub entries: Vec<Entry>,
    /// The `seq` of each entry that one of these replaces as its order's latest.
    pub superseded: Vec<u64>,
    /// Uses that the entries took to be 0, and that nobody has checked.
    pub unused: Vec<Allowance>,
}

/// An entry of an order, in brief.
#[derive(Clone, Copy, Debug)]
pub struct Version {
    pub number: u32,
    pub seq: u64,
    pub status: Status,
    pub has_items: bool,
}

impl PoolState {
    /// Fails if the pool is stopped.
    pub fn running(self) -> Result<Self> {
        match self.stop {
            Some(stop) => Err(Error::Stopped(stop.reason)),
            None => Ok(self),
        }
    }
}

impl Addition {
    /// `latest` has the `seq` of the latest entry so far of each order that has one.
    pub fn new(entries: Vec<Entry>, mut latest: HashMap<Id, u64>) -> Self {
        let superseded =
            entries.iter().filter_map(|entry| latest.insert(entry.decision.order()?.id.clone(), entry.seq));
        Self { superseded: superseded.collect(), entries, unused: Vec::new() }
    }
}

impl Version {
    pub fn of(seq: u64, order: &Order) -> Self {
        Self { number: order.version, seq, status: order.status, has_items: order.has_items }
    }
}

//! Where decisions are made: the Lua in Redis. All that it holds can be lost, or go back in time, at any moment.

use async_trait::async_trait;

use super::Recalled;
use crate::{
    domain::{Allowance, Entry, Event, Head, Item, Level, Outcome, Timestamp},
    error::Result,
};

#[async_trait]
pub trait Decider: Send + Sync {
    /// Decides the events, or at least the first, and gives the head after them.
    async fn decide(&self, caller: Caller, request: &Request<'_>) -> Result<Reply<(Head, Vec<Outcome>)>>;

    /// The first records after the caller's head. They end early at one that is damaged.
    async fn journal(&self, caller: Caller) -> Result<JournalPage>;

    /// Says what is durable, so that it can be forgotten. Gives the chain, if there is one.
    async fn tick(&self, caller: Caller) -> Result<Reply<Option<Chain>>>;

    /// Its clock and its chain, without changing anything.
    async fn peek(&self) -> Result<(Timestamp, Option<Chain>)>;

    /// `None` if it holds nothing of the pool.
    async fn levels(&self, cursor: Option<&str>) -> Result<Option<LevelPage>>;

    async fn discard(&self) -> Result<()>;
}

/// Events, and what the ledger knows about them.
#[derive(Default)]
pub struct Request<'a> {
    /// They may be decided only in a chain that has this.
    pub after: Option<Head>,
    pub events: &'a [&'a Event],
    pub recalled: Option<&'a Recalled>,
    /// `None` says that the item does not exist.
    pub levels: Vec<(Item, Option<Level>)>,
    pub tracks_shipping: bool,
}

#[derive(Debug, PartialEq)]
pub enum Reply<T> {
    Done(T),
    Refused(Refusal),
}

/// What the caller last read from MySQL.
#[derive(Clone, Copy, Debug)]
pub struct Caller {
    pub epoch: u64,
    pub head: Head,
}

/// What Redis holds of the chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chain {
    pub epoch: u64,
    pub head: Head,
    /// The furthest head that a caller has read from MySQL.
    pub durable: Head,
}

/// Why the script would not go on. `lua/decide.lua` explains each.
#[derive(Debug, PartialEq)]
pub enum Refusal {
    Stale(Chain),
    Diverged,
    Unchained,
    Missing(Vec<Item>),
    Outdated(Chain),
}

pub struct JournalPage {
    pub records: Vec<JournalRecord>,
    pub bytes: usize,
    /// The `seq` of the whole journal's last entry, as far as is known.
    pub end: u64,
}

/// A page of the levels in Redis, all as of `chain.head`.
pub struct LevelPage {
    pub chain: Chain,
    /// `None` for a value that is not a level.
    pub levels: Vec<(Item, Option<Level>)>,
    pub next: Option<String>,
}

/// The entries of one call, with the levels and uses that they were decided on.
#[derive(Debug, PartialEq)]
pub struct JournalRecord {
    pub epoch: u64,
    pub previous: Head,
    pub levels_read: Vec<(Item, Option<Level>)>,
    pub uses_read: Vec<(Allowance, i64)>,
    pub entries: Vec<Entry>,
    /// The `seq` of each entry that one of these replaces as its order's latest.
    pub superseded: Vec<u64>,
}

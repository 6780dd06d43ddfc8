//! Moves the journal from Redis to MySQL. Whoever needs a decision to be durable does it, leader or not.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{Committed, Engine, MAX_REMEMBERED_ITEMS, Ticket, pace::Pace, unknown};
use crate::{
    domain::{Allowance, Entry, HashMap, HashSet, Head, Item, Level, Uses},
    error::{Error, Result},
    ports::{Addition, Caller, JournalRecord, Mode, Transaction},
};

/// A commit that presumes wrongly costs a connection, so none does this soon after another process's.
const ALONE_FOR: Duration = Duration::from_secs(1);
/// Under the lock, MySQL has a cheaper way to move levels, which is worth more to a larger commit.
const MOST_PRESUMED: u64 = 100;
/// In the journal, with its share of the levels.
const LEAST_ENTRY_BYTES: usize = 250;

/// `None` is an item that does not exist.
type Levels = HashMap<Item, Option<Level>>;

/// What one commit hands on to the next.
#[derive(Default)]
pub struct Committer {
    /// `levels` are as MySQL has them, for as long as its epoch and head stay where this process left them.
    as_of: Option<(u64, Head)>,
    levels: Levels,
    pace: Pace,
    /// When the pool was last found to have moved.
    overtaken_at: Option<Instant>,
}

impl Engine {
    /// Waits until MySQL has that very hash at that `seq`. Fails with [`Error::Voided`] if it never will.
    pub async fn commit(&self, ticket: Ticket) -> Result<Committed> {
        self.commit_head(ticket.epoch, ticket.head).await
    }

    /// As [`Engine::commit`], for a point of Redis's chain.
    pub async fn commit_head(&self, epoch: u64, head: Head) -> Result<Committed> {
        let mut committer = self.committer.lock().await;
        if let Some(committed) = self.persist_unlocked(&mut committer, epoch, head).await? {
            return Ok(committed);
        }
        while self.known().seq() < head.seq {
            let transaction = self.lock().await?;
            if transaction.state().head.seq >= head.seq {
                transaction.roll_back().await?;
            } else if transaction.state().epoch != epoch {
                transaction.roll_back().await?;
                return Err(Error::Voided("their epoch has ended".into()));
            } else {
                let attempt = committer.pace.start();
                let persisted = self.persist(transaction, &mut committer, head, attempt.bytes).await;
                match persisted.inspect(|_| committer.pace.finish(attempt)) {
                    Ok(Some(committed)) => return Ok(committed),
                    Ok(None) => {}
                    Err(Error::Voided(cause)) => return self.fail_epoch(epoch, cause).await,
                    Err(error) => return Err(error),
                }
            }
        }
        drop(committer);

        if self.known().0 == head || self.store.contains(head).await? {
            return Ok(Committed(head));
        }
        self.fail_epoch(epoch, "other decisions took their place".into()).await
    }

    pub(super) async fn append(&self, transaction: Box<dyn Transaction + '_>, addition: Addition) -> Result<Committed> {
        let _appending = self.appending.lock().await;
        let (previous, mode) = (transaction.state().head, transaction.state().mode);
        transaction.commit(&addition).await?;
        let entries = Arc::new(addition.entries);
        let committed = self.learn(entries.last().map_or(previous, Entry::head));
        for run in entries.chunk_by(|a, b| a.decision.kind() == b.decision.kind()) {
            self.metrics.entries.add(run[0].decision.kind().into(), run.len());
        }
        // Nobody listens unless this process is the publisher.
        self.commits.send(entries.clone()).ok();
        if mode == Mode::Redis {
            self.holds.lock().unwrap().follow(previous, &entries);
        }
        Ok(committed)
    }

    async fn fail_epoch(&self, epoch: u64, cause: String) -> Result<Committed> {
        self.void_because(epoch, &cause).await.and(Err(Error::Voided(cause)))
    }

    /// Most commits are small, and follow this process's last. Those take one round trip, as they need not lock the
    /// pool first. If one fails, it is the attempt under the lock that finds out why.
    async fn persist_unlocked(&self, committer: &mut Committer, epoch: u64, wanted: Head) -> Result<Option<Committed>> {
        let is_near = |&(last, head): &(u64, Head)| {
            last == epoch && (1..=MOST_PRESUMED).contains(&wanted.seq.saturating_sub(head.seq))
        };
        let is_alone = committer.overtaken_at.is_some_and(|at| at.elapsed() >= ALONE_FOR);
        let Some((_, head)) = committer.as_of.filter(|as_of| is_alone && is_near(as_of)) else { return Ok(None) };
        let Some(transaction) = self.presume(epoch, head).await? else { return Ok(None) };
        match self.persist(transaction, committer, wanted, 0).await {
            Err(Error::Voided(_) | Error::Busy(_)) => Ok(None),
            persisted => persisted,
        }
    }

    /// Commits what follows MySQL's head in the journal, and returns the commit if `wanted` is in it. If the journal is
    /// wrong, [`Error::Voided`] says how. It takes one page, and more until it has so many `bytes`.
    async fn persist(
        &self,
        mut transaction: Box<dyn Transaction + '_>,
        committer: &mut Committer,
        wanted: Head,
        bytes: usize,
    ) -> Result<Option<Committed>> {
        let (epoch, head) = (transaction.state().epoch, transaction.state().head);
        if committer.as_of.take() != Some((epoch, head)) || committer.levels.len() > MAX_REMEMBERED_ITEMS {
            committer.levels.clear();
            committer.overtaken_at = Some(Instant::now());
        }
        let addition = self.gather(&mut *transaction, &mut committer.levels, bytes).await?;
        let has_wanted = addition.entries.iter().any(|entry| entry.head() == wanted);
        let committed = self.append(transaction, addition).await?;
        committer.as_of = Some((epoch, committed.0));
        Ok(has_wanted.then_some(committed))
    }

    /// Reads and checks the journal a page at a time, as far as it reaches now. MySQL inserts one page while Redis
    /// serves the next.
    async fn gather(&self, transaction: &mut dyn Transaction, levels: &mut Levels, bytes: usize) -> Result<Addition> {
        let (epoch, mut head) = (transaction.state().epoch, transaction.state().head);
        let page_after = |head| self.watching_redis(self.decider.journal(Caller { epoch, head }));
        let mut page = page_after(head).await?;
        let (end, mut addition, mut read) = (page.end, Addition::default(), 0);
        addition.entries.reserve_exact((end.saturating_sub(head.seq) as usize).min(bytes / LEAST_ENTRY_BYTES));
        // Unlike items, customers seldom come again in the next commit.
        let uses = &mut Uses::default();
        loop {
            read += page.bytes;
            learn_levels(transaction, &page.records, levels).await?;
            addition.unused.extend(learn_uses(transaction, &page.records, uses).await?);
            let checked = addition.entries.len();
            head = check(page.records, epoch, head, levels, uses, &mut addition)
                .map_err(|cause| Error::Voided(cause.into()))?;
            unknown::name_locations(transaction, &mut addition.entries, checked).await?;
            if head.seq >= end || read >= bytes {
                return Ok(addition);
            }
            ((), page) = tokio::try_join!(transaction.insert_ahead(&addition.entries), page_after(head))?;
        }
    }
}

async fn learn_levels(transaction: &mut dyn Transaction, records: &[JournalRecord], levels: &mut Levels) -> Result<()> {
    let read = records.iter().flat_map(|record| &record.levels_read).map(|(item, _)| item);
    let unknown: HashSet<&Item> = read.filter(|item| !levels.contains_key(*item)).collect();
    let unknown = Vec::from_iter(unknown);
    let found = transaction.levels(&unknown).await?;
    levels.extend(unknown.into_iter().map(|item| (item.clone(), found.get(item).copied())));
    Ok(())
}

/// Returns the uses that it took to be 0, as Redis did. Most are, and MySQL checks that for nothing as it writes them.
async fn learn_uses(
    transaction: &mut dyn Transaction,
    records: &[JournalRecord],
    uses: &mut Uses,
) -> Result<Vec<Allowance>> {
    let (mut unused, mut used) = (Vec::new(), Vec::new());
    for (allowance, units) in records.iter().flat_map(|record| &record.uses_read) {
        uses.entry(allowance.clone()).or_insert_with(|| {
            if *units == 0 { &mut unused } else { &mut used }.push(allowance.clone());
            0
        });
    }
    uses.extend(transaction.uses(&used).await?);
    Ok(unused)
}

/// Adds the records' entries, provided that they follow `head` and were decided on `levels` and `uses`, which they then move.
/// Returns the new head.
fn check(
    records: Vec<JournalRecord>,
    epoch: u64,
    mut head: Head,
    levels: &mut Levels,
    uses: &mut Uses,
    addition: &mut Addition,
) -> Result<Head, &'static str> {
    if records.is_empty() {
        return Err("Redis lost part of its journal");
    }
    for record in records {
        if record.epoch != epoch || record.previous != head {
            return Err("the journal does not continue the ledger");
        }
        if record.levels_read.iter().any(|(item, level)| levels.get(item) != Some(level)) {
            return Err("Redis decided on a level that is not the ledger's");
        }
        if record.uses_read.iter().any(|(allowance, units)| uses.get(allowance) != Some(units)) {
            return Err("Redis decided on a customer's use of a limit that is not the ledger's");
        }
        addition.superseded.extend(record.superseded);
        for entry in record.entries {
            for movement in entry.decision.movements().filter(|movement| movement.applies) {
                let level = levels.get_mut(movement.item).ok_or("Redis moved a level that it had not read")?;
                level.get_or_insert_default().apply(&movement);
            }
            for (allowance, delta) in entry.decision.use_moves() {
                *uses.get_mut(&allowance).ok_or("Redis moved a use that it had not read")? += delta;
            }
            head = entry.head();
            addition.entries.push(entry);
        }
    }
    Ok(head)
}

//! Moves the journal from Redis to MySQL. Whoever needs a decision to be durable does it; there is no leader.

use super::{Engine, MAX_REMEMBERED_ITEMS, Ticket, pace::Pace};
use crate::{
    domain::{HashMap, HashSet, Head, Item, Level},
    error::{Error, Result},
    mysql::{Addition, Committed, Locked},
    redis::JournalRecord,
};

/// `None` is an item that does not exist.
type Levels = HashMap<Item, Option<Level>>;
/// What is wrong with Redis.
type Fault = String;

/// What one commit hands on to the next.
#[derive(Default)]
pub struct Settler {
    /// `levels` are as MySQL has them, for as long as its epoch and head stay where this process left them.
    as_of: Option<(u64, Head)>,
    levels: Levels,
    pace: Pace,
}

impl Engine {
    /// Waits until MySQL has that very hash at that `seq`. Fails with [`Error::Voided`] if it never will.
    pub async fn settle(&self, ticket: Ticket) -> Result<Committed> {
        self.settle_head(ticket.epoch, ticket.head).await
    }

    /// As [`Engine::settle`], for a point of Redis's chain.
    pub async fn settle_head(&self, epoch: u64, head: Head) -> Result<Committed> {
        let mut settler = self.settler.lock().await;
        while self.ledger.known().head().seq < head.seq {
            let locked = self.lock().await?;
            if locked.state.head().seq >= head.seq {
                locked.release().await?;
            } else if locked.state.epoch != epoch {
                locked.release().await?;
                return Err(Error::Voided("their epoch has ended".into()));
            } else {
                match self.persist(locked, &mut settler, head).await? {
                    Ok(Some(committed)) => return Ok(committed),
                    Ok(None) => {}
                    Err(fault) => return self.fail_epoch(epoch, fault).await,
                }
            }
        }
        drop(settler);

        let known = self.ledger.known();
        if known.head() == head {
            return Ok(known);
        }
        match self.ledger.holds(head).await? {
            Some(committed) => Ok(committed),
            None => self.fail_epoch(epoch, "other decisions took their place".into()).await,
        }
    }

    async fn fail_epoch(&self, epoch: u64, fault: Fault) -> Result<Committed> {
        self.void_because(epoch, &fault).await.and(Err(Error::Voided(fault)))
    }

    /// Commits what follows MySQL's head in the journal, or says what is wrong with it. Returns the commit if `wanted`
    /// is in it.
    async fn persist(
        &self,
        mut locked: Locked<'_>,
        settler: &mut Settler,
        wanted: Head,
    ) -> Result<Result<Option<Committed>, Fault>> {
        let (epoch, head) = (locked.state.epoch, locked.state.head());
        if settler.as_of.take() != Some((epoch, head)) || settler.levels.len() > MAX_REMEMBERED_ITEMS {
            settler.levels.clear();
        }
        let attempt = settler.pace.start();
        let commit = async {
            match self.gather(&mut locked, &mut settler.levels, attempt.bytes).await? {
                Ok(addition) => {
                    let has_wanted = addition.entries.iter().any(|entry| entry.head() == wanted);
                    Ok(Ok((self.commit(locked, addition).await?, has_wanted)))
                }
                Err(fault) => locked.release().await.map(|()| Err(fault)),
            }
        };
        let outcome = match commit.await {
            Err(Error::Voided(duplicate)) => Err(duplicate),
            outcome => outcome?,
        };
        Ok(outcome.map(|(committed, has_wanted)| {
            settler.as_of = Some((epoch, committed.head()));
            settler.pace.finish(attempt);
            has_wanted.then_some(committed)
        }))
    }

    /// Reads and checks the journal a page at a time, as far as it reaches now. MySQL inserts one page while Redis
    /// serves the next.
    async fn gather(
        &self,
        locked: &mut Locked<'_>,
        levels: &mut Levels,
        bytes: usize,
    ) -> Result<Result<Addition, Fault>> {
        let (epoch, mut head) = (locked.state.epoch, locked.state.head());
        let page_after = |head: Head| self.watching_redis(self.redis.journal(head.seq));
        let mut page = page_after(head).await?;
        let (end, mut addition, mut read) = (page.end, Addition::default(), 0);
        loop {
            read += page.bytes;
            learn_levels(locked, &page.records, levels).await?;
            head = match check(page.records, epoch, head, levels, &mut addition) {
                Ok(head) => head,
                Err(fault) => return Ok(Err(fault)),
            };
            if head.seq >= end || read >= bytes {
                return Ok(Ok(addition));
            }
            ((), page) = tokio::try_join!(locked.insert_ahead(&addition.entries), page_after(head))?;
        }
    }
}

async fn learn_levels(locked: &mut Locked<'_>, records: &[JournalRecord], levels: &mut Levels) -> Result<()> {
    let read = records.iter().flat_map(|record| &record.levels_read).map(|(item, _)| item);
    let unknown: HashSet<&Item> = read.filter(|item| !levels.contains_key(*item)).collect();
    let unknown = Vec::from_iter(unknown);
    let found = locked.levels(&unknown).await?;
    levels.extend(unknown.into_iter().map(|item| (item.clone(), found.get(item).copied())));
    Ok(())
}

/// Adds the records' entries, provided that they follow `head` and were decided on `levels`, which they then move.
/// Returns the new head.
fn check(
    records: Vec<JournalRecord>,
    epoch: u64,
    mut head: Head,
    levels: &mut Levels,
    addition: &mut Addition,
) -> Result<Head, Fault> {
    if records.is_empty() {
        return Err("Redis lost part of its journal".into());
    }
    for record in records {
        if record.epoch != epoch || record.previous != head {
            return Err("the journal does not continue the ledger".into());
        }
        if record.levels_read.iter().any(|(item, level)| levels.get(item) != Some(level)) {
            return Err("Redis decided on a level that is not the ledger's".into());
        }
        addition.superseded.extend(record.superseded);
        for entry in record.entries {
            for movement in entry.decision.movements().filter(|movement| movement.applies) {
                let level = levels.get_mut(movement.item).ok_or("Redis moved a level that it had not read")?;
                level.get_or_insert_default().apply(&movement);
            }
            head = entry.head();
            addition.entries.push(entry);
        }
    }
    Ok(head)
}

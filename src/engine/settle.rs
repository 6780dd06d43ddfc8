//! Moves the journal from Redis to MySQL. Whoever needs a decision to be durable does it; there is no leader.

use super::{Engine, MAX_REMEMBERED_ITEMS, Ticket, pace::Pace};
use crate::{
    domain::{HashMap, HashSet, Head, Item, Level},
    error::{Error, Result},
    ledger::{Addition, Committed, Locked},
    redis::JournalRecord,
};

/// What one commit hands on to the next.
#[derive(Default)]
pub struct Settler {
    /// `levels` are as MySQL has them, for as long as its epoch and head stay where this process left them.
    as_of: Option<(u64, Head)>,
    levels: HashMap<Item, Option<Level>>,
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
                return Err(Error::Voided);
            } else if let Err(fault) = self.persist(locked, &mut settler).await? {
                self.void_because(epoch, fault).await?;
                return Err(Error::Voided);
            }
        }
        drop(settler);

        let known = self.ledger.known();
        if known.head() == head {
            return Ok(known);
        }
        match self.ledger.holds(head).await? {
            Some(committed) => Ok(committed),
            None => self.void_because(epoch, "other decisions took their place").await.and(Err(Error::Voided)),
        }
    }

    /// Commits what follows MySQL's head in the journal, or says what is wrong with it.
    async fn persist(&self, mut locked: Locked<'_>, settler: &mut Settler) -> Result<Result<(), &'static str>> {
        let (epoch, head) = (locked.state.epoch, locked.state.head());
        let attempt = settler.pace.start();
        let records = self.watching_redis(self.redis.journal(head.seq, attempt.bytes)).await?;
        if settler.as_of.take() != Some((epoch, head)) || settler.levels.len() > MAX_REMEMBERED_ITEMS {
            settler.levels.clear();
        }
        let read = records.iter().flat_map(|record| &record.levels_read).map(|(item, _)| item);
        let unknown: HashSet<&Item> = read.filter(|item| !settler.levels.contains_key(*item)).collect();
        let unknown = Vec::from_iter(unknown);
        let found = locked.levels(&unknown).await?;
        settler.levels.extend(unknown.into_iter().map(|item| (item.clone(), found.get(item).copied())));

        let addition = match check(records, epoch, head, &mut settler.levels) {
            Ok(addition) => addition,
            Err(fault) => return locked.release().await.map(|()| Err(fault)),
        };
        match self.commit(locked, addition).await {
            Ok(committed) => settler.as_of = Some((epoch, committed.head())),
            Err(Error::Voided) => return Ok(Err("it decided on an old version of an order")),
            Err(error) => return Err(error),
        }
        settler.pace.finish(attempt);
        Ok(Ok(()))
    }
}

/// The records' entries, provided that they continue the ledger and were decided on its levels, which they then move.
fn check(
    records: Vec<JournalRecord>,
    epoch: u64,
    mut head: Head,
    levels: &mut HashMap<Item, Option<Level>>,
) -> Result<Addition, &'static str> {
    let mut entries = Vec::with_capacity(records.iter().map(|record| record.entries.len()).sum());
    let mut superseded = Vec::new();
    for record in records {
        if record.epoch != epoch || record.previous != head {
            return Err("its journal does not continue the ledger");
        }
        if record.levels_read.iter().any(|(item, level)| levels.get(item) != Some(level)) {
            return Err("it decided on a level that is not the ledger's");
        }
        superseded.extend(record.superseded);
        for entry in record.entries {
            for movement in entry.decision.movements().filter(|movement| movement.applies) {
                let level = levels.get_mut(movement.item).ok_or("it moved a level that it had not read")?;
                level.get_or_insert_default().apply(&movement);
            }
            head = entry.head();
            entries.push(entry);
        }
    }
    if entries.is_empty() { Err("it lost part of its journal") } else { Ok(Addition { entries, superseded }) }
}

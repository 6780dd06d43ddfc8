//! The ledger's ports.

use std::{ops::RangeInclusive, sync::atomic::Ordering::Relaxed};

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::Instant;

use super::{MysqlClient, Tables};
use crate::{
    domain::{
        Allowance, Decision, Entry, Event, Hash, HashMap, HashSet, Head, Id, Item, Level, Limits, Offsets, Timestamp,
        Uses,
    },
    error::{Error, Result, Server},
    ports::{Addition, Host, Ledger, Mode, Pages, PoolState, Recalled, Recovery, Stop, Transaction, Version},
};

const PAGE_ENTRIES: usize = 300;

/// Gives the pool's lock back, as a closed connection does.
struct Guard<'a> {
    client: &'a MysqlClient,
    /// `None` if the transaction only presumes.
    id: Option<u64>,
}

struct Locked<'a> {
    guard: Guard<'a>,
    state: PoolState,
    presumed_until: Option<Timestamp>,
}

impl MysqlClient {
    async fn update_pool<T>(&self, mut update: impl FnMut(&mut Tables) -> T) -> Result<T> {
        self.when_unlocked(|server, _| Ok(update(&mut server.tables))).await
    }

    /// Now and then only some, as when their orders are large.
    fn fitting<'a, 'e>(&self, events: &'a [&'e Event]) -> &'a [&'e Event] {
        let limit = self.process.world.random(|rng| if rng.u8(..20) == 0 { rng.usize(1..50) } else { usize::MAX });
        &events[..events.len().min(limit)]
    }
}

#[async_trait]
impl Ledger for MysqlClient {
    fn contact_losses(&self) -> u64 {
        self.contact_losses.load(Relaxed)
    }

    async fn state(&self, seen: Option<Head>) -> Result<PoolState> {
        self.call(|server, now| server.tables.state(self.identity, seen, now)).await
    }

    async fn lock(&self, seen: Option<Head>) -> Result<Box<dyn Transaction + '_>> {
        let mut guard = Guard { client: self, id: None };
        let lock = self.when_unlocked(|server, now| {
            server.transactions += 1;
            guard.id = Some(server.transactions);
            server.lock = Some((server.transactions, Instant::now()));
            server.tables.state(self.identity, seen, now)
        });
        let state = lock.await?;
        Ok(Box::new(Locked { guard, state, presumed_until: None }))
    }

    async fn presume(&self, state: PoolState, until: Timestamp) -> Result<Box<dyn Transaction + '_>> {
        Ok(Box::new(Locked { guard: Guard { client: self, id: None }, state, presumed_until: Some(until) }))
    }

    async fn contains(&self, head: Head) -> Result<bool> {
        self.query(|tables, _| tables.holds_entry(head)).await
    }

    async fn lacking(&self, heads: &[Head]) -> Result<Vec<Head>> {
        self.query(|tables, _| heads.iter().copied().filter(|head| !tables.holds_entry(*head)).collect()).await
    }

    async fn last_seq(&self) -> Result<u64> {
        self.query(|tables, _| tables.head().seq).await
    }

    async fn entries(&self, seqs: RangeInclusive<u64>) -> Result<Vec<Entry>> {
        let missing = Error::Unexpected(format!("the ledger lacks entry {}", seqs.start()));
        let page = self.query(|tables, _| {
            let there = seqs.take_while(|seq| *seq <= tables.head().seq).take(PAGE_ENTRIES);
            Vec::from_iter(there.map(|seq| tables.entry(seq).clone()))
        });
        Some(page.await?).filter(|page| !page.is_empty()).ok_or(missing)
    }

    async fn recall(&self, events: &[&Event]) -> Result<Recalled> {
        let events = self.fitting(events);
        self.query(|tables, _| tables.recall(events)).await
    }

    async fn index_for_look_ups(&self) -> Result<bool> {
        Ok(false)
    }

    async fn prepare_for_counts(&self) -> Result<()> {
        Ok(())
    }

    async fn dated_levels(&self, items: &[&Item]) -> Result<HashMap<Item, (Level, u64)>> {
        if items.is_empty() {
            return Ok(HashMap::default());
        }
        self.query(|tables, _| tables.dated_levels(items).collect()).await
    }

    fn has_limits(&self) -> bool {
        self.process.world.lock().mysql.tables.limits.is_some()
    }

    async fn limits(&self, skus: &[&Id]) -> Result<Limits> {
        self.query(|tables, _| tables.limits_of(skus)).await
    }

    async fn uses(&self, allowances: &[Allowance]) -> Result<Uses> {
        self.query(|tables, _| tables.uses_of(allowances)).await
    }

    async fn has_holds_due(&self, before: Timestamp) -> Result<bool> {
        self.query(|tables, _| tables.holds.values().any(|(_, deadline)| *deadline < before)).await
    }

    fn holds_due(&self, before: Timestamp) -> Pages<'_, (Id, Timestamp)> {
        let page = self.query(move |tables, _| {
            let mut due = Vec::from_iter(tables.holds.values().filter(|(_, deadline)| *deadline < before).cloned());
            due.sort_by_key(|(_, deadline)| *deadline);
            due
        });
        stream::once(page).try_filter(|due| std::future::ready(!due.is_empty())).boxed()
    }

    async fn raise_epoch(&self, observed: u64, to: u64) -> Result<bool> {
        self.update_pool(|pool| (pool.epoch == observed).then(|| pool.epoch = to).is_some()).await
    }

    async fn switch(&self, mode: Mode) -> Result<bool> {
        let switch = |pool: &mut Tables| (pool.mode, pool.epoch) = (mode, pool.epoch + 1);
        self.update_pool(|pool| (pool.mode != mode && !pool.pinned).then(|| switch(pool)).is_some()).await
    }

    async fn pin(&self, mode: Option<Mode>) -> Result<()> {
        self.update_pool(|pool| {
            let to = mode.unwrap_or(pool.mode);
            (pool.epoch, pool.mode, pool.pinned) = (pool.epoch + u64::from(to != pool.mode), to, mode.is_some());
        })
        .await
    }

    async fn note_stop(&self, stop: &Stop) -> Result<()> {
        self.update_pool(|pool| {
            if pool.identity == self.identity {
                let first = pool.stop.get_or_insert_with(|| stop.clone());
                first.lost_seq = first.lost_seq.max(stop.lost_seq);
            }
        })
        .await
    }
}

impl Guard<'_> {
    async fn call<T>(&self, act: impl FnOnce(&mut Tables) -> Result<T>) -> Result<T> {
        let reply = self.client.call(|server, _| {
            if let Some(id) = self.id {
                if server.holder() != Some(id) {
                    return Err(Server::Mysql.outage("it ended the transaction"));
                }
                server.lock = Some((id, Instant::now()));
            }
            act(&mut server.tables)
        });
        reply.await
    }
}

impl Drop for Guard<'_> {
    fn drop(&mut self) {
        self.client.process.world.lock().mysql.lock.take_if(|(holder, _)| Some(*holder) == self.id);
    }
}

#[async_trait]
impl Transaction for Locked<'_> {
    fn state(&self) -> &PoolState {
        &self.state
    }

    async fn recall(&mut self, events: &[&Event]) -> Result<Recalled> {
        let events = self.guard.client.fitting(events);
        self.guard.call(|tables| Ok(tables.recall(events))).await
    }

    async fn levels(&mut self, items: &[&Item]) -> Result<HashMap<Item, Level>> {
        if items.is_empty() {
            return Ok(HashMap::default());
        }
        self.guard.call(|tables| Ok(tables.dated_levels(items).map(|(item, (level, _))| (item, level)).collect())).await
    }

    async fn limits(&mut self, skus: &[&Id]) -> Result<Limits> {
        self.guard.call(|tables| Ok(tables.limits_of(skus))).await
    }

    async fn uses(&mut self, allowances: &[Allowance]) -> Result<Uses> {
        if allowances.is_empty() {
            return Ok(Uses::default());
        }
        self.guard.call(|tables| Ok(tables.uses_of(allowances))).await
    }

    async fn known_skus(&mut self, skus: &[&Id]) -> Result<HashSet<Id>> {
        let is_wanted = |sku: &&Id| skus.contains(sku);
        self.guard
            .call(|tables| Ok(tables.levels.keys().map(|item| &item.sku).filter(is_wanted).cloned().collect()))
            .await
    }

    async fn insert_ahead(&mut self, _: &[Entry]) -> Result<()> {
        self.guard.call(|_| Ok(())).await
    }

    async fn commit(self: Box<Self>, addition: &Addition) -> Result<()> {
        let Some(until) = self.presumed_until else { return self.guard.call(|tables| tables.append(addition)).await };
        let (client, presumed) = (self.guard.client, (self.state.epoch, self.state.head));
        let commit = client.when_unlocked(|server, now| {
            match server.tables.state(client.identity, Some(presumed.1), now).and_then(PoolState::running) {
                Ok(state) if (state.epoch, state.head) == presumed && state.is_intact && now < until => {
                    server.tables.append(addition)
                }
                _ => Err(Error::Voided("the pool is not where it was presumed to be".into())),
            }
        });
        commit.await
    }

    async fn roll_back(self: Box<Self>) -> Result<()> {
        self.guard.call(|_| Ok(())).await
    }

    async fn resume(self: Box<Self>, offsets: &Offsets) -> Result<()> {
        let identity = self.guard.client.process.random();
        let resume = self.guard.call(|pool| {
            for (partition, &offset) in offsets {
                pool.checkpoints.next.insert(partition.clone(), offset);
                let start = pool.checkpoints.start.entry(partition.clone()).or_insert(offset);
                *start = offset.min(*start);
                pool.logs.landmarks.remove(partition);
                pool.logs.topic_ids.remove(partition);
            }
            (pool.lease.1, pool.kafka_seen) = (Timestamp(0), Timestamp(0));
            pool.level_cursor = None;
            (pool.identity, pool.epoch, pool.stop) = (identity, pool.epoch + 1, None);
            Ok(())
        });
        resume.await
    }
}

#[async_trait]
impl Recovery for MysqlClient {
    async fn versions(&self, orders: &[&Id]) -> Result<HashMap<Id, Vec<Version>>> {
        self.query(|tables, _| {
            let version = |seq: &u64| Version::of(*seq, tables.entry(*seq).decision.order().unwrap());
            let found = orders.iter().filter_map(|id| tables.orders.get_key_value(*id));
            found.map(|(id, seqs)| (id.clone(), seqs.iter().map(version).collect())).collect()
        })
        .await
    }

    async fn used_change_ids(&self, ids: &[&Id]) -> Result<HashSet<Id>> {
        self.query(|tables, _| ids.iter().copied().filter(|id| tables.changes.contains_key(id)).cloned().collect())
            .await
    }

    async fn lost_with_lines(&self) -> Result<Vec<Hash>> {
        let has_lines = |decision: &Decision| matches!(decision, Decision::Lost(..)) && !decision.lines().is_empty();
        self.query(|tables, _| tables.entries.iter().filter(|it| has_lines(&it.decision)).map(|it| it.hash).collect())
            .await
    }
}

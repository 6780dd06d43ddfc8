//! What MySQL holds of a pool. A clone is a backup.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use crate::{
    domain::{
        Allowance, Decision, Entry, Event, Hash, HashMap, Head, Id, Item, Level, Limits, Partition, ShelfMove, Status,
        Timestamp, Uses,
    },
    error::{Error, Result},
    ports::{
        Addition, KeptLetter, LevelCursor, LogIdentities, Mode, PoolState, Recalled, SavedOffsets, Stop, Timer, Unsent,
    },
};

#[derive(Clone)]
pub struct Tables {
    pub identity: Hash,
    pub epoch: u64,
    pub mode: Mode,
    pub pinned: bool,
    pub stop: Option<Stop>,
    first_hash: Hash,

    pub entries: Vec<Arc<Entry>>,
    /// The `seq` of each of an order's entries, and of each change's.
    pub orders: HashMap<Id, Vec<u64>>,
    pub changes: HashMap<Id, u64>,
    pub levels: HashMap<Item, Stock>,
    /// `None` until a limit is set.
    pub limits: Option<Limits>,
    pub uses: Uses,
    /// By the `seq` of the entry that made each.
    pub holds: BTreeMap<u64, (Id, Timestamp)>,

    pub checkpoints: SavedOffsets,
    pub logs: LogIdentities,
    pub read_at: BTreeMap<Partition, Timestamp>,

    pub published: u64,
    pub level_cursor: Option<LevelCursor>,
    pub lease: (Option<Hash>, Timestamp),
    pub kafka_seen: Timestamp,
    pub redis_failed: Timestamp,
    pub paused_until: Timestamp,
    pub grace_until: Timestamp,

    /// Each is at the index before its id.
    pub letters: Vec<KeptLetter>,
    pub unsent: BTreeSet<u64>,
    pub refusals: BTreeMap<u64, (Timestamp, String)>,
}

#[derive(Clone, Copy, Default)]
pub struct Stock {
    pub level: Level,
    pub sold: i64,
    pub moved_at: u64,
}

impl Tables {
    pub fn new(identity: Hash, now: Timestamp) -> Self {
        let (entries, orders, changes, levels, holds, checkpoints, logs, read_at, letters, unsent, refusals) =
            Default::default();
        let never = Timestamp(0);
        Self {
            identity,
            epoch: 1,
            mode: Mode::Redis,
            pinned: false,
            stop: None,
            first_hash: identity,
            entries,
            orders,
            changes,
            levels,
            limits: None,
            uses: Uses::default(),
            holds,
            checkpoints,
            logs,
            read_at,
            published: 0,
            level_cursor: None,
            lease: (None, never),
            kafka_seen: now,
            redis_failed: never,
            paused_until: never,
            grace_until: never,
            letters,
            unsent,
            refusals,
        }
    }

    pub fn head(&self) -> Head {
        self.head_at(self.entries.len() as u64).unwrap()
    }

    pub fn holds_entry(&self, head: Head) -> bool {
        self.head_at(head.seq) == Some(head)
    }

    fn head_at(&self, seq: u64) -> Option<Head> {
        let Some(index) = seq.checked_sub(1) else { return Some(Head { seq, hash: self.first_hash }) };
        self.entries.get(index as usize).map(|entry| entry.head())
    }

    pub fn entry(&self, seq: u64) -> &Entry {
        &self.entries[seq as usize - 1]
    }

    pub fn state(&self, identity: Hash, seen: Option<Head>, now: Timestamp) -> Result<PoolState> {
        if identity != self.identity {
            return Err(Error::Replaced);
        }
        let (&Self { epoch, mode, pinned, .. }, is_intact) = (self, seen.is_none_or(|seen| self.holds_entry(seen)));
        Ok(PoolState { epoch, head: self.head(), mode, pinned, stop: self.stop.clone(), now, is_intact })
    }

    pub fn recall(&self, events: &[&Event]) -> Recalled {
        let mut recalled = Recalled { events: events.len(), ..Recalled::default() };
        let orders = events.iter().filter_map(|event| self.orders.get(event.order_id()?)?.last());
        for &seq in orders.chain(events.iter().filter_map(|event| self.changes.get(event.change_id()?))) {
            let decision = self.entry(seq).decision.clone();
            recalled.seqs.extend(decision.order().map(|order| (order.id.clone(), seq)));
            recalled.books.remember(decision);
        }
        for (counted, as_of) in recalled.books.dated_counts(events) {
            let moves = self.entries.iter().flat_map(|it| it.shelf_moves());
            let mut since = ShelfMove::default();
            moves.filter(|(item, time, _)| *item == counted && *time > as_of).for_each(|(.., moved)| since += moved);
            recalled.books.shelves.insert((counted.clone(), as_of), since);
        }
        Recalled { shelves_at: self.head().seq, ..recalled }
    }

    pub fn dated_levels(&self, items: &[&Item]) -> impl Iterator<Item = (Item, (Level, u64))> {
        let found = items.iter().filter_map(|item| self.levels.get_key_value(*item));
        found.map(|(item, stock)| (item.clone(), (stock.level, stock.moved_at)))
    }

    pub fn limits_of(&self, skus: &[&Id]) -> Limits {
        skus.iter().filter_map(|&sku| Some((sku.clone(), self.limits.as_ref()?.get(sku)?.clone()))).collect()
    }

    pub fn uses_of(&self, allowances: &[Allowance]) -> Uses {
        allowances.iter().filter_map(|allowance| Some((allowance.clone(), *self.uses.get(allowance)?))).collect()
    }

    pub fn append(&mut self, Addition { entries, superseded, unused }: &Addition) -> Result<()> {
        // The unique keys. A duplicate within one addition is left for the checker to find.
        let is_taken = |entry: &Entry| match &entry.decision {
            Decision::Order(new) => self
                .orders
                .get(&new.id)
                .into_iter()
                .flatten()
                .any(|seq| self.entry(*seq).decision.order().is_some_and(|old| old.version == new.version)),
            other => other.change_id().is_some_and(|id| self.changes.contains_key(id)),
        };
        if entries.iter().any(is_taken) {
            return Err(Error::Voided("MySQL found a duplicate key".into()));
        }
        if self.uses_of(unused).values().any(|units| *units != 0) {
            return Err(Error::Voided("a customer had used a limit that was taken to be unused".into()));
        }
        entries.iter().for_each(|entry| self.insert(entry));
        superseded.iter().for_each(|seq| drop(self.holds.remove(seq)));
        Ok(())
    }

    fn insert(&mut self, entry: &Entry) {
        assert_eq!(entry.seq, self.head().seq + 1, "an entry must follow the ledger's head");
        for movement in entry.decision.movements().filter(|movement| movement.applies) {
            let stock = self.levels.entry(movement.item.clone()).or_default();
            stock.level.apply(&movement);
            (stock.sold, stock.moved_at) = (stock.sold + movement.sold_delta, entry.seq);
        }
        match &entry.decision {
            Decision::Order(decided) => {
                self.orders.entry(decided.id.clone()).or_default().push(entry.seq);
                if decided.status == Status::Reserved {
                    self.holds.insert(entry.seq, (decided.id.clone(), decided.expires_at.unwrap()));
                }
            }
            Decision::Limit(set) => set.apply(self.limits.get_or_insert_default()),
            Decision::Change(_) | Decision::Lost(_) | Decision::Erasure(_) => {}
        }
        self.changes.extend(entry.decision.change_id().map(|id| (id.clone(), entry.seq)));
        entry.decision.use_moves().for_each(|(allowance, delta)| *self.uses.entry(allowance).or_default() += delta);
        self.entries.push(Arc::new(entry.clone()));
    }

    pub fn timer(&self, now: Timestamp, ago: Duration) -> Timer {
        let running = |until| Some(until).filter(|until| *until > now - ago);
        Timer { paused_until: running(self.paused_until), recovery_grace_until: running(self.grace_until) }
    }

    pub fn first_unsent(&self) -> Option<Unsent> {
        let (refused_at, refusal) = self.refusals.get(self.unsent.first()?).cloned().unzip();
        Some(Unsent { refused_at, refusal })
    }
}

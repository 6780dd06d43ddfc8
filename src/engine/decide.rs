//! Recalls what MySQL knows about a batch, and has it decided: by the Lua, or in fallback by the Rust rules.

use std::time::Instant;

use super::{Decided, Engine, MAX_REMEMBERED_ITEMS, Ticket};
use crate::{
    domain::{Entry, Event, Hash, HashMap, HashSet, Item},
    error::{Error, Result},
    mysql::{Addition, Mode, Recalled},
    redis::{Batch, Caller, Refusal},
};

/// Redis serves nobody else during a call, and this keeps one to a few milliseconds.
const EVENTS_PER_CALL: usize = 125;
/// Redis refuses a recall that has grown old, so one lasts only a few calls.
const MAX_EVENTS_IN_REDIS: usize = 4 * EVENTS_PER_CALL;
const MAX_EVENTS_IN_MYSQL: usize = 2000;
const MAX_LINES: usize = 4000;
const ATTEMPTS: usize = 5;

/// Items whose levels Redis was given in an epoch, and which need no recalling. If it has lost one, it says so.
#[derive(Default)]
pub struct Resident {
    epoch: u64,
    items: HashSet<Item>,
}

impl Engine {
    /// Decides as many of the first events as are fit to decide at once, later in history than `after`.
    pub async fn decide(&self, events: &[&Event], mut after: Option<Ticket>) -> Result<Decided> {
        for _ in 0..ATTEMPTS {
            let state = self.recent_state().await?;
            if let Some(earlier) = after.take_if(|after| after.epoch != state.epoch || state.mode == Mode::Mysql) {
                self.settle(earlier).await?;
            }
            if state.mode == Mode::Mysql {
                match self.decide_in_mysql(first(events, MAX_EVENTS_IN_MYSQL)).await? {
                    Some(decided) => return Ok(decided),
                    None => continue,
                }
            }
            match self.decide_in_redis(state.epoch, first(events, MAX_EVENTS_IN_REDIS), after).await? {
                Ok(decided) => return Ok(decided),
                Err(Refusal::Unchained) => {
                    // Either it is durable, and Redis has forgotten it, or it is void.
                    if let Some(earlier) = after.take() {
                        self.settle(earlier).await?;
                    }
                }
                Err(refusal) => self.heed(refusal, state.epoch).await?,
            }
        }
        Err(Error::Voided("Redis kept refusing the batch".into()))
    }

    /// One recall, and as many calls as Redis takes before it refuses.
    async fn decide_in_redis(
        &self,
        epoch: u64,
        events: &[&Event],
        after: Option<Ticket>,
    ) -> Result<Result<Decided, Refusal>> {
        // The head comes first: what is recalled after it is at least as new.
        let caller = Caller { epoch, head: self.ledger.known().head() };
        let recalled = self.ledger.recall(events).await?;
        let events = &events[..recalled.events];

        let mut decided = match self.call(caller, after, events, &recalled).await? {
            Ok(decided) => decided,
            refused => return Ok(refused),
        };
        while let rest @ [_, ..] = &events[decided.outcomes.len()..] {
            let Ok(more) = self.call(caller, Some(decided.ticket), rest, &recalled).await? else { break };
            decided.outcomes.extend(more.outcomes);
            decided.ticket = more.ticket;
        }
        Ok(Ok(decided))
    }

    async fn call(
        &self,
        caller: Caller,
        after: Option<Ticket>,
        events: &[&Event],
        Recalled { books, seqs, .. }: &Recalled,
    ) -> Result<Result<Decided, Refusal>> {
        let (epoch, events) = (caller.epoch, &events[..events.len().min(EVENTS_PER_CALL)]);
        let mut items = books.items_of(events);
        self.with_resident(epoch, |resident| items.retain(|item| !resident.contains(*item)));
        let levels = self.ledger.levels(&items).await?;

        let mut batch = Batch::default();
        events.iter().for_each(|event| batch.add_event(event));
        let orders: HashMap<_, _> =
            events.iter().filter_map(|event| books.orders.get_key_value(event.order_id()?)).collect();
        orders.into_iter().for_each(|(id, order)| batch.add_order(id, order, seqs[id]));
        let changes = events.iter().filter_map(|event| books.changes.get(&event.change()?.id));
        changes.for_each(|change| batch.add_change(change));
        items.iter().for_each(|item| batch.add_level(item, levels.get(*item).copied()));

        // An order that only Redis knows yet may have items that were recalled by another process, or by nobody.
        for _ in 0..2 {
            let started = Instant::now();
            let reply = self.watching_redis(self.redis.decide(caller, after.map(|after| after.head), &batch)).await?;
            self.metrics.redis_call.observe(started.elapsed().as_secs_f64());
            self.redis_decided();
            match reply {
                Ok((head, outcomes)) => {
                    let changed = events.iter().filter_map(|event| Some(event.change()?.item.clone()));
                    self.with_resident(epoch, |resident| resident.extend(levels.into_keys().chain(changed)));
                    return Ok(Ok(Decided { outcomes, ticket: Ticket { epoch, head } }));
                }
                Err(Refusal::Missing(missing)) => {
                    let levels = self.ledger.levels(&Vec::from_iter(&missing)).await?;
                    missing.iter().for_each(|item| batch.add_level(item, levels.get(item).copied()));
                    let absent = missing.iter().filter(|item| !levels.contains_key(item));
                    self.with_resident(epoch, |resident| absent.for_each(|item| _ = resident.remove(item)));
                }
                Err(refusal) => return Ok(Err(refusal)),
            }
        }
        Ok(Err(Refusal::Missing(Vec::new())))
    }

    fn with_resident(&self, epoch: u64, use_items: impl FnOnce(&mut HashSet<Item>)) {
        let mut resident = self.resident.lock().unwrap();
        if resident.epoch != epoch || resident.items.len() > MAX_REMEMBERED_ITEMS {
            *resident = Resident { epoch, items: HashSet::default() };
        }
        use_items(&mut resident.items);
    }

    /// `None` if the pool has gone back to Redis.
    async fn decide_in_mysql(&self, events: &[&Event]) -> Result<Option<Decided>> {
        let mut locked = self.lock().await?;
        let state = locked.state.clone();
        if state.mode != Mode::Mysql {
            return locked.release().await.map(|()| None);
        }
        let Recalled { mut books, seqs, events: recalled } = locked.recall(events).await?;
        let (hash, mut entries) = (Hash::random(), Vec::new());
        let outcomes = events[..recalled].iter().map(|event| {
            let (outcome, decision) = books.decide(&event.action, state.now).split();
            let seq = state.head().seq + entries.len() as u64 + 1;
            entries.extend(decision.map(|decision| Entry {
                seq,
                hash,
                decided_at: state.now,
                source: event.source.clone(),
                decision,
            }));
            outcome
        });
        let outcomes = outcomes.collect();
        let head = self.commit(locked, Addition::new(entries, seqs)).await?.head();
        Ok(Some(Decided { outcomes, ticket: Ticket { epoch: state.epoch, head } }))
    }
}

/// At most `count` events, and fewer if they have many lines, but never none.
fn first<'a, 'e>(events: &'a [&'e Event], count: usize) -> &'a [&'e Event] {
    let mut lines = 0;
    let fitting = events.iter().take(count).take_while(|event| {
        lines += event.items().count();
        lines <= MAX_LINES
    });
    &events[..fitting.count().max(1).min(events.len())]
}

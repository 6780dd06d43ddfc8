//! Recalls what MySQL knows about a batch, and has it decided: by the Lua, or in fallback by the Rust rules.

use tokio::time::Instant;

use super::{Decided, Engine, MAX_REMEMBERED_ITEMS, Ticket, unknown};
use crate::{
    domain::{Context, Decision, Entry, Event, HashSet, Head, Item, Level, Order, Outcome},
    error::{Error, Result},
    ports::{Addition, Caller, Mode, Recalled, Refusal, Reply, Request},
};

/// Redis serves nobody else during a call, and this keeps one to a few milliseconds.
const EVENTS_PER_CALL: usize = 125;
/// Redis refuses a recall that has grown old, so one lasts only a few calls.
const EVENTS_PER_RECALL: usize = 4 * EVENTS_PER_CALL;
const MAX_EVENTS: usize = 2000;
const MAX_LINES: usize = 4000;
/// Each entry has its whole order, so a few small events can make many large entries.
const MAX_ENTRY_LINES_IN_MYSQL: usize = 20_000;
const ATTEMPTS: usize = 5;
const WARM_ATTEMPTS: usize = 20;

impl Engine {
    /// Decides as many of the first events as are fit to decide at once, later in history than `after`.
    pub async fn decide(&self, events: &[&Event], mut after: Option<Ticket>) -> Result<Decided> {
        let events = fitting(events);
        for _ in 0..ATTEMPTS {
            let state = self.recent_state().await?;
            if let Some(earlier) = after.take_if(|after| after.epoch != state.epoch || state.mode == Mode::Mysql) {
                self.commit(earlier).await?;
            }
            if state.mode == Mode::Mysql {
                match self.decide_in_mysql(events).await? {
                    Some(decided) => return Ok(decided),
                    None => continue,
                }
            }
            match self.decide_in_redis(state.epoch, events, after).await? {
                Reply::Done(decided) => return Ok(decided),
                Reply::Refused(Refusal::Unchained) => {
                    // Either it is durable, and Redis has forgotten it, or it is void.
                    if let Some(earlier) = after.take() {
                        self.commit(earlier).await?;
                    }
                }
                Reply::Refused(refusal) => self.resolve(refusal, state.epoch).await?,
            }
        }
        Err(Error::Voided("Redis kept refusing the batch".into()))
    }

    /// Gives Redis the items' levels, unless it has newer ones. Nothing depends on it: a batch brings what Redis lacks.
    pub async fn warm(&self, items: &[&Item]) -> Result<()> {
        for _ in 0..WARM_ATTEMPTS {
            let state = self.state().await?;
            let request = Request { levels: self.levels_of(items).await?, ..Request::default() };
            match self.decider.decide(Caller { epoch: state.epoch, head: state.head }, &request).await? {
                Reply::Done(_) => return Ok(()),
                Reply::Refused(refusal) => self.resolve(refusal, state.epoch).await?,
            }
        }
        Err(Error::Voided("Redis kept refusing the levels".into()))
    }

    /// As many calls as Redis takes before it refuses. While it decides some events, MySQL recalls the next.
    async fn decide_in_redis(
        &self,
        epoch: u64,
        events: &[&Event],
        mut after: Option<Ticket>,
    ) -> Result<Reply<Decided>> {
        let (mut outcomes, mut recall) = (Vec::new(), self.recall(epoch, events).await?);
        loop {
            let (covered, later) = events.split_at(outcomes.len() + recall.1.events);
            let calls = self.call_through(covered, recall, &mut outcomes, &mut after);
            let (reply, next) = tokio::try_join!(calls, self.recall(epoch, later))?;
            match (reply, after.filter(|_| !outcomes.is_empty())) {
                (Reply::Done(_), _) if !later.is_empty() => recall = next,
                (Reply::Done(ticket), _) | (Reply::Refused(_), Some(ticket)) => {
                    return Ok(Reply::Done(Decided { outcomes, ticket }));
                }
                (Reply::Refused(refusal), None) => return Ok(Reply::Refused(refusal)),
            }
        }
    }

    /// Calls until each event has its outcome, or Redis refuses. Each call follows `after`, and moves it on.
    async fn call_through(
        &self,
        events: &[&Event],
        (caller, recalled): (Caller, Recalled),
        outcomes: &mut Vec<Outcome>,
        after: &mut Option<Ticket>,
    ) -> Result<Reply<Ticket>> {
        loop {
            let decided = match self.call(caller, *after, &events[outcomes.len()..], &recalled).await? {
                Reply::Done(decided) => decided,
                Reply::Refused(refusal) => return Ok(Reply::Refused(refusal)),
            };
            outcomes.extend(decided.outcomes);
            *after = Some(decided.ticket);
            if outcomes.len() == events.len() {
                return Ok(Reply::Done(decided.ticket));
            }
        }
    }

    async fn recall(&self, epoch: u64, events: &[&Event]) -> Result<(Caller, Recalled)> {
        // The head comes first: what is recalled after it is at least as new.
        let caller = Caller { epoch, head: self.known().0 };
        let Some(events) = events.chunks(EVENTS_PER_RECALL).next() else { return Ok((caller, Recalled::default())) };
        let mut recalled = self.recall_orders(caller.head, events).await?;
        recalled.has_limits = self.store.has_limits();
        if recalled.has_limits {
            let (books, events) = (&mut recalled.books, &events[..recalled.events]);
            books.limits = self.store.limits(&books.skus_of(events)).await?;
            books.uses = self.store.uses(&books.allowances_of(events)).await?;
        }
        Ok((caller, recalled))
    }

    /// As [`crate::ports::Ledger::recall`], which is asked only for what is not among the holds.
    async fn recall_orders(&self, head: Head, events: &[&Event]) -> Result<Recalled> {
        let (mut held, mut others, mut places) = (Vec::new(), Vec::new(), Vec::new());
        for (place, &event) in events.iter().enumerate() {
            match event.order_id().and_then(|id| self.holds.lock().unwrap().take(id, head)) {
                Some(hold) => held.push(hold),
                None => {
                    others.push(event);
                    places.push(place);
                }
            }
        }
        let mut recalled = if others.is_empty() { Recalled::default() } else { self.store.recall(&others).await? };
        recalled.events = places.get(recalled.events).copied().unwrap_or(events.len());
        // A second event of an order has recalled an entry that is no older.
        held.retain(|(_, order)| !recalled.seqs.contains_key(&order.id));
        for (seq, order) in held {
            recalled.seqs.insert(order.id.clone(), seq);
            recalled.books.remember(Decision::Order(order));
        }
        Ok(recalled)
    }

    async fn call(
        &self,
        caller: Caller,
        after: Option<Ticket>,
        events: &[&Event],
        recalled: &Recalled,
    ) -> Result<Reply<Decided>> {
        let (epoch, tracks_shipping) = (caller.epoch, self.tracks_shipping);
        let events = &events[..events.len().min(EVENTS_PER_CALL)];
        let mut items = recalled.books.items_of(events);
        self.with_resident(epoch, |resident| items.retain(|item| !resident.contains(*item)));
        let (after, levels) = (after.map(|after| after.head), self.levels_of(&items).await?);
        let mut request = Request { after, events, recalled: Some(recalled), levels, tracks_shipping };

        // An order that only Redis knows yet may have items that were recalled by another process, or by nobody.
        for _ in 0..2 {
            let started = Instant::now();
            let reply = self.watching_redis(self.decider.decide(caller, &request)).await?;
            self.metrics.redis_call.observe(started.elapsed().as_secs_f64());
            self.memory().redis_failing_since = None;
            match reply {
                Reply::Done((head, outcomes)) => {
                    self.with_resident(epoch, |resident| {
                        for (item, level) in request.levels {
                            if level.is_some() {
                                resident.insert(item);
                            } else {
                                resident.remove(&item);
                            }
                        }
                        resident.extend(events.iter().filter_map(|event| Some(event.change()?.item.clone())));
                    });
                    return Ok(Reply::Done(Decided { outcomes, ticket: Ticket { epoch, head } }));
                }
                Reply::Refused(Refusal::Missing(items)) => {
                    request.levels.extend(self.levels_of(&Vec::from_iter(&items)).await?);
                }
                Reply::Refused(refusal) => return Ok(Reply::Refused(refusal)),
            }
        }
        Ok(Reply::Refused(Refusal::Missing(Vec::new())))
    }

    async fn levels_of(&self, items: &[&Item]) -> Result<Vec<(Item, Option<Level>)>> {
        let found = self.store.levels(items).await?;
        Ok(items.iter().map(|&item| (item.clone(), found.get(item).copied())).collect())
    }

    fn with_resident(&self, epoch: u64, use_items: impl FnOnce(&mut HashSet<Item>)) {
        let resident = &mut self.memory().resident;
        if resident.0 != epoch || resident.1.len() > MAX_REMEMBERED_ITEMS {
            *resident = (epoch, HashSet::default());
        }
        use_items(&mut resident.1);
    }

    /// `None` if the pool has gone back to Redis.
    async fn decide_in_mysql(&self, events: &[&Event]) -> Result<Option<Decided>> {
        // That can take long, and others would wait for the lock meanwhile.
        if events.iter().any(|event| event.change().is_some_and(|change| change.as_of().is_some())) {
            self.store.prepare_for_counts().await?;
        }
        let mut transaction = self.lock().await?;
        let state = transaction.state().clone();
        if state.mode != Mode::Mysql {
            return transaction.roll_back().await.map(|()| None);
        }
        let Recalled { mut books, seqs, events: recalled, .. } = transaction.recall(events).await?;
        let events = &events[..recalled];
        books.levels = transaction.levels(&books.items_of(events)).await?;
        if self.store.has_limits() {
            books.limits = transaction.limits(&books.skus_of(events)).await?;
            books.uses = transaction.uses(&books.allowances_of(events)).await?;
        }
        let (hash, context) = (self.host.random(), Context { now: state.now, tracks_shipping: self.tracks_shipping });
        let (mut outcomes, mut entries, mut lines) = (Vec::new(), Vec::new(), 0);
        while outcomes.len() < recalled && lines < MAX_ENTRY_LINES_IN_MYSQL {
            let event = events[outcomes.len()];
            let (outcome, decision) = books.decide(event, context).split();
            outcomes.push(outcome);
            if let Some(decision) = decision {
                lines += decision.order().map_or(0, Order::size);
                let seq = state.head.seq + entries.len() as u64 + 1;
                entries.push(Entry::new(Head { seq, hash }, state.now, event.source.clone(), decision));
            }
        }
        unknown::name_locations(&mut *transaction, &mut entries, 0).await?;
        let head = self.append(transaction, Addition::new(entries, seqs)).await?.0;
        Ok(Some(Decided { outcomes, ticket: Ticket { epoch: state.epoch, head } }))
    }
}

/// The first events: fewer if they have many lines, but never none. An order that follows a `limit.set` is left for
/// later, as the uses that it needs are recalled by the limits that are committed.
pub(super) fn fitting<'a, 'e>(events: &'a [&'e Event]) -> &'a [&'e Event] {
    let (mut lines, mut limits_change) = (0, false);
    let fitting = events.iter().take(MAX_EVENTS).take_while(|event| {
        lines += event.size();
        limits_change |= event.limit_set().is_some();
        lines <= MAX_LINES && !(limits_change && event.order_id().is_some())
    });
    &events[..fitting.count().max(1).min(events.len())]
}

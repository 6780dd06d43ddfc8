//! While a backlog is decided, ends the holds that have *lapsed*, before they can cost anybody their units.
//!
//! The timer waits until the payments in Kafka have been decided, which is safe but too late. This looks ahead at them
//! instead: a hold has lapsed if it is due, and none of them is for its order.

use std::{borrow::Cow, time::Duration};

use tokio::time::Instant;

use super::{
    Worker,
    expire::{LOOK_EVERY, Sweep},
    payers::Lookahead,
};
use crate::{
    domain::{Action, Allowance, Decision, Event, HashMap, HashSet, Id, Item, Shortage, Step, Timestamp},
    engine::{Preview, Ticket},
    error::Result,
    input::Batch,
};

pub struct CatchUp<'a> {
    worker: &'a Worker,
    /// Made only once some hold may have lapsed, so that a backlog with none is read just once.
    lookahead: Option<Lookahead>,
    review: Option<Review>,
    next_review: Instant,
}

/// What had lapsed at one moment.
struct Review {
    /// That moment by the decider's clock, and by this machine's.
    now: Timestamp,
    local_now: Timestamp,
    sweep: Sweep,
    /// The units of lapsed holds, while `holds.recovery_grace` keeps those from ending.
    protected: Option<Units>,
}

#[derive(Default)]
struct Units {
    of_items: HashMap<Item, i64>,
    /// Those that they count towards.
    allowances: HashSet<Allowance>,
}

impl<'a> CatchUp<'a> {
    pub fn new(worker: &'a Worker) -> Self {
        Self { worker, lookahead: None, review: None, next_review: Instant::now() }
    }

    /// The events to decide for a batch: its own, and a timeout after each order whose hold lapsed as it waited.
    /// `earlier` covers the batches before it.
    pub async fn prepare<'b>(&mut self, batch: &'b Batch, earlier: Option<Ticket>) -> Result<Vec<Cow<'b, Event>>> {
        let unchanged = || Ok(batch.events.iter().map(Cow::Borrowed).collect());
        // The timer keeps up with a pool that is live.
        if !batch.records.are_backlog(self.worker.engine.host.now()) {
            *self = Self::new(self.worker);
            return unchanged();
        }
        let mut is_announced = false;
        while !batch.events.is_empty() {
            let has_old_orders = self.has_old_orders(batch);
            if Instant::now() >= self.next_review || has_old_orders && self.review.is_none() {
                self.review(has_old_orders, earlier).await?;
            }
            let (Some(review), Some(lookahead)) = (&mut self.review, &self.lookahead) else { break };
            let events = review.backdate(batch, lookahead);
            let has_lapsed_orders = events.iter().any(|event| is_lapsed(event));
            if has_lapsed_orders && self.worker.engine.store.timer().await?.paused_until.is_some() {
                break;
            }
            if !review.would_refuse_protected_units(&events, earlier, self.worker).await? {
                return Ok(events);
            }
            if !std::mem::replace(&mut is_announced, true) {
                tracing::info!("catching up waits for holds.recovery_grace, as buyers want the units of lapsed holds");
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
        unchanged()
    }

    /// Whether an order may have waited for longer than its hold and the grace.
    fn has_old_orders(&self, batch: &Batch) -> bool {
        let cutoff = self.worker.engine.host.now() - self.worker.settings.holds.grace;
        batch.arrivals().any(|(event, arrived_after)| {
            matches!(event.action, Action::Order(_, Step::Created { hold, .. }) if arrived_after + hold < cutoff)
        })
    }

    /// Ends the holds in the ledger that have lapsed, or counts their units if they may not end yet.
    async fn review(&mut self, has_old_orders: bool, earlier: Option<Ticket>) -> Result<()> {
        let worker = self.worker;
        let (engine, store, holds) = (&worker.engine, &worker.engine.store, &worker.settings.holds);
        // Only the ledger shows holds, so the journal is committed first if it may have lapsed ones: those left by a
        // worker that failed, which deciding nothing gives a ticket for, and those that were made under the grace.
        match (self.review.take(), earlier) {
            (_, None) => _ = engine.commit(engine.decide(&[], None).await?.ticket).await?,
            (Some(Review { protected: Some(_), .. }), Some(earlier)) => _ = engine.commit(earlier).await?,
            _ => {}
        }
        let may_have_lapsed = has_old_orders || store.has_holds_due(engine.clock().await? - holds.grace).await?;
        if !may_have_lapsed || store.timer().await?.paused_until.is_some() {
            self.next_review = Instant::now() + LOOK_EVERY;
            return Ok(());
        }
        // It is put back only if it reads on, as one that has failed is of no further use.
        let mut lookahead = match self.lookahead.take() {
            Some(lookahead) => lookahead,
            None => Lookahead::start(worker).await?,
        };
        // The time comes first, so that whatever reached Kafka before it is read.
        let (asked, now, local_now) = (Instant::now(), engine.clock().await?, engine.host.now());
        lookahead.read_on(worker).await?;
        let payers = &self.lookahead.insert(lookahead).payers;
        let timer = store.saw_kafka(holds.recovery_grace, asked.elapsed()).await?;

        let mut protected = timer.recovery_grace_until.map(|_| Units::default());
        if let (Some(_), Some(earlier)) = (&protected, earlier) {
            engine.commit(earlier).await?;
        }
        let mut sweep = Sweep::at(now, worker).await?;
        let mut due = sweep.start(worker);
        while let Some(mut lapsed) = sweep.next(&mut due).await? {
            lapsed.retain(|order| !payers.contains(order));
            match &mut protected {
                Some(units) => units.add_orders(lapsed, &sweep, worker).await?,
                None => sweep.expire(lapsed, worker).await?,
            }
        }
        self.next_review = Instant::now() + sweep.rest();
        self.review = Some(Review { now, local_now, sweep, protected });
        Ok(())
    }
}

impl Review {
    /// The batch's events, with the hold of each order that lapsed as it waited counted from its record.
    fn backdate<'b>(&self, batch: &'b Batch, lookahead: &Lookahead) -> Vec<Cow<'b, Event>> {
        let mut events = Vec::with_capacity(batch.events.len());
        for (event, arrived_after) in batch.arrivals() {
            // A producer's slow clock cannot make a record older than its partition's silence.
            let stamped = event.source.as_ref().and_then(|source| source.timestamp);
            let since = stamped.map(|stamped| stamped.max(self.now - self.local_now.since(arrived_after)));
            match (&event.action, since) {
                (Action::Order(id, Step::Created { cart, hold, .. }), Some(from))
                    if self.sweep.is_due(id, from + *hold) && !lookahead.payers.contains(id) =>
                {
                    let action = Action::Order(id.clone(), Step::Created { cart: cart.clone(), hold: *hold, since });
                    events.push(Cow::Owned(Event { action, source: event.source.clone() }));
                    // If the record is a repeat, the order's own deadline may be later, and not yet be due.
                    let timeout = Action::Order(id.clone(), Step::Expire(from + *hold + Duration::from_millis(1)));
                    events.extend(self.protected.is_none().then(|| Cow::Owned(timeout.into())));
                }
                _ => events.push(Cow::Borrowed(event)),
            }
        }
        events
    }

    /// If not, the lapsed holds that the events will make are counted as protected too.
    async fn would_refuse_protected_units(
        &mut self,
        events: &[Cow<'_, Event>],
        earlier: Option<Ticket>,
        worker: &Worker,
    ) -> Result<bool> {
        let events = Vec::from_iter(events.iter().map(|event| &**event));
        let Some(protected) = &mut self.protected else { return Ok(false) };
        if protected.of_items.is_empty() && !events.iter().any(|event| is_lapsed(event)) {
            return Ok(false);
        }
        if let Some(earlier) = earlier {
            worker.engine.commit(earlier).await?;
        }
        let previewed = Preview::default().decide(&worker.engine, &events).await?;
        let mut more = Units::default();
        for (event, (_, decision)) in events.iter().zip(&previewed) {
            let Some(entry) = decision.as_ref().and_then(|decision| decision.order()) else { continue };
            let is_covered = |Shortage { item, requested, available, .. }: &Shortage| {
                available + protected.of(item) + more.of(item) >= *requested
            };
            let spent = entry.limit.as_ref().zip(entry.customer_id.as_ref());
            let spent = spent.map(|(limit, customer)| Allowance::new(&limit.name, customer));
            if !entry.shortages.is_empty() && entry.shortages.iter().all(is_covered)
                || spent.is_some_and(|spent| protected.allowances.contains(&spent) || more.allowances.contains(&spent))
            {
                return Ok(true);
            }
            if is_lapsed(event) && entry.expires_at.is_some() {
                decision.iter().for_each(|decision| more.add(decision));
            }
        }
        more.of_items.into_iter().for_each(|(item, units)| *protected.of_items.entry(item).or_default() += units);
        protected.allowances.extend(more.allowances);
        Ok(false)
    }
}

fn is_lapsed(event: &Event) -> bool {
    matches!(event.action, Action::Order(_, Step::Created { since: Some(_), .. }))
}

impl Units {
    fn of(&self, item: &Item) -> i64 {
        self.of_items.get(item).copied().unwrap_or(0)
    }

    /// The entry makes or ends a hold.
    fn add(&mut self, entry: &Decision) {
        entry.lines().iter().for_each(|line| *self.of_items.entry(line.item.clone()).or_default() += line.open);
        self.allowances.extend(entry.use_moves().map(|(allowance, _)| allowance));
    }

    /// Adds what ending the orders' holds would free.
    async fn add_orders(&mut self, orders: Vec<Id>, sweep: &Sweep, worker: &Worker) -> Result<()> {
        let timeouts = Vec::from_iter(orders.into_iter().map(|order| sweep.timeout(order)));
        let ended = Preview::default().decide(&worker.engine, &Vec::from_iter(&timeouts)).await?;
        ended.iter().filter_map(|(_, decision)| decision.as_ref()).for_each(|entry| self.add(entry));
        Ok(())
    }
}

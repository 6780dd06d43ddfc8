//! What events would come to, by the Rust rules on committed data. It changes nothing, but remembers what its earlier
//! events would have done.

use std::collections::BTreeMap;

use super::{Engine, decide::fitting};
use crate::{
    domain::{
        Allowance, Books, Change, ChangeEntry, Context, Decision, Event, HashSet, Id, Item, Level, Limit, Order,
        Outcome, ShelfMove, Timestamp,
    },
    error::Result,
    ports::Recalled,
};

/// Hash tables and the allocator take two or three times this.
const MAX_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct Preview {
    /// What would differ from MySQL.
    overlay: Books,
    /// What they would have done to each item's shelf at each time, where shipping is tracked.
    shelf_moves: BTreeMap<(Item, Timestamp), ShelfMove>,
    bytes: usize,
    /// Whether some events were judged without all that came before them.
    pub has_forgotten: bool,
}

impl Preview {
    pub async fn outcomes(engine: &Engine, events: &[Event]) -> Result<Vec<Outcome>> {
        let decided = Self::default().decide(engine, &Vec::from_iter(events)).await?;
        Ok(decided.into_iter().map(|(outcome, _)| outcome).collect())
    }

    /// Each event's outcome, and its entry.
    pub async fn decide(&mut self, engine: &Engine, events: &[&Event]) -> Result<Vec<(Outcome, Option<Decision>)>> {
        let mut outcomes = Vec::with_capacity(events.len());
        while outcomes.len() < events.len() {
            if self.bytes > MAX_BYTES {
                *self = Self { has_forgotten: true, ..Self::default() };
            }
            let (mut books, part) = self.recall(engine, fitting(&events[outcomes.len()..])).await?;
            let context = Context { now: engine.host.now(), tracks_shipping: engine.tracks_shipping };
            for event in part {
                let (outcome, decision) = books.decide(event, context).split();
                outcomes.push((outcome, decision.clone()));
                let Some(decision) = decision else { continue };
                let moves = decision.shelf_moves(context.now, event.source.as_ref());
                for (item, time, moved) in moves.filter(|_| context.tracks_shipping) {
                    self.bytes += size_of::<(Item, Timestamp, ShelfMove)>() + item.bytes();
                    *self.shelf_moves.entry((item.clone(), time)).or_default() += moved;
                }
                self.remember(decision, &books);
            }
        }
        Ok(outcomes)
    }

    /// MySQL's books with the overlay on top, for as many of the first events as fit.
    async fn recall<'a>(&self, engine: &Engine, events: &'a [&Event]) -> Result<(Books, &'a [&'a Event])> {
        let Recalled { mut books, events: recalled, .. } = engine.store.recall(events).await?;
        let events = &events[..recalled];
        let Books { orders, changes, limit_sets, levels, .. } = &self.overlay;
        let own_orders = events.iter().filter_map(|event| orders.get_key_value(event.order_id()?));
        books.orders.extend(own_orders.map(|(id, order)| (id.clone(), order.clone())));
        for id in events.iter().filter_map(|event| event.change_id()) {
            books.changes.extend(changes.get(id).map(|change| (id.clone(), change.clone())));
            books.limit_sets.extend(limit_sets.get(id).map(|set| (id.clone(), set.clone())));
        }
        if engine.store.has_limits() || !limit_sets.is_empty() {
            self.recall_limits(engine, &mut books, events).await?;
        }
        for ((item, as_of), since) in &mut books.shelves {
            let later = (item.clone(), Timestamp(as_of.0 + 1))..(item.clone(), Timestamp(i64::MAX));
            self.shelf_moves.range(later).for_each(|(_, moved)| *since += *moved);
        }

        let items = books.items_of(events);
        let mut known = engine.store.levels(&items).await?;
        known.extend(items.into_iter().filter_map(|item| Some((item.clone(), *levels.get(item)?))));
        Ok((Books { levels: known, ..books }, events))
    }

    async fn recall_limits(&self, engine: &Engine, books: &mut Books, events: &[&Event]) -> Result<()> {
        let Books { limit_sets, limits: own_limits, uses: own_uses, .. } = &self.overlay;
        let skus = books.skus_of(events);
        let mut limits = engine.store.limits(&skus).await?;
        let names = HashSet::from_iter(limit_sets.values().map(|set| &set.name));
        let taken = HashSet::from_iter(limit_sets.values().flat_map(|set| &set.skus));
        limits.retain(|sku, limit| !names.contains(&limit.name) && !taken.contains(sku));
        limits.extend(skus.into_iter().filter_map(|sku| Some((sku.clone(), own_limits.get(sku)?.clone()))));
        books.limits = limits;

        let allowances = books.allowances_of(events);
        books.uses = engine.store.uses(&allowances).await?;
        books.uses.extend(
            allowances.into_iter().filter_map(|allowance| own_uses.get(&allowance).map(|units| (allowance, *units))),
        );
        Ok(())
    }

    fn remember(&mut self, decision: Decision, books: &Books) {
        let moved = decision.movements().filter(|movement| movement.applies);
        for (item, level) in moved.filter_map(|movement| books.levels.get_key_value(movement.item)) {
            if self.overlay.levels.insert(item.clone(), *level).is_none() {
                self.bytes += size_of::<(Item, Level)>() + item.bytes();
            }
        }
        if let Some(order) = decision.order() {
            self.bytes = self.bytes + order.bytes() - self.overlay.orders.get(&order.id).map_or(0, Order::bytes);
        }
        if let Some(ChangeEntry { change, .. }) = decision.change() {
            self.bytes += size_of::<(Id, Change)>() + 2 * change.id.as_str().len() + change.item.bytes();
        }
        for (allowance, _) in decision.use_moves() {
            self.bytes += size_of::<(Allowance, i64)>() + allowance.customer.as_str().len();
            self.overlay.uses.insert(allowance.clone(), books.used(&allowance));
        }
        if let Some(set) = decision.limit_set() {
            self.bytes += set
                .skus
                .iter()
                .chain([&set.id])
                .map(|id| 2 * (size_of::<(Id, Limit)>() + id.as_str().len()))
                .sum::<usize>();
            set.apply(&mut self.overlay.limits);
        }
        self.overlay.remember(decision);
    }
}

//! The order and stock rules. Fallback and previews run on them, and the Lua is tested against them.

mod change;
mod limit;
mod order;

use std::collections::BTreeMap;

use super::{
    Action, Change, Code, Decision, Event, HashMap, HashSet, Id, Item, Level, LimitSet, Limits, Order, ShelfMove,
    Timestamp, Uses,
};

/// What became of an event. Only `Entry` changes anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome<T = ()> {
    Entry(T),
    Repeat,
    Conflict(Conflict),
    /// An [`Action::Create`] found its item.
    Exists,
}

/// Why an event cannot stand beside the earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Conflict {
    #[error("items differ from those that this order was first created with")]
    Items,
    #[error("payment_id differs from the one that this order was first paid with")]
    Payment,
    #[error("id was already used for a different stock change")]
    Change,
    #[error("id was already used for other items in this order")]
    Operation,
    #[error("id is one too many: an order may have {} shipments and reductions", Order::MAX_OPERATIONS)]
    TooManyOperations,
    #[error(
        "items would take this order's lines, shipments and reductions past the limit of {} items in {} bytes",
        Order::MAX_ITEMS,
        Order::MAX_ITEM_BYTES
    )]
    TooManyItems,
}

impl Conflict {
    pub fn code(self) -> Code {
        if matches!(self, Self::TooManyOperations | Self::TooManyItems) { Code::TooLarge } else { Code::Conflict }
    }
}

impl<T> Outcome<T> {
    /// Separates what happened from the entry, if there is one.
    pub fn split(self) -> (Outcome, Option<T>) {
        match self {
            Self::Entry(entry) => (Outcome::Entry(()), Some(entry)),
            Self::Repeat => (Outcome::Repeat, None),
            Self::Conflict(conflict) => (Outcome::Conflict(conflict), None),
            Self::Exists => (Outcome::Exists, None),
        }
    }
}

/// What a decision depends on, besides the books.
#[derive(Clone, Copy, Debug)]
pub struct Context {
    pub now: Timestamp,
    pub tracks_shipping: bool,
}

/// The part of a pool that some events concern. What is absent here does not exist.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Books {
    pub orders: HashMap<Id, Order>,
    pub changes: HashMap<Id, Change>,
    /// By their ids, which no change has.
    pub limit_sets: HashMap<Id, LimitSet>,
    pub levels: HashMap<Item, Level>,
    pub limits: Limits,
    pub uses: Uses,
    /// For each dated count, what has moved its item's shelf since its time.
    pub shelves: BTreeMap<(Item, Timestamp), ShelfMove>,
}

impl Books {
    /// Decides one event, and applies the decision to the books.
    pub fn decide(&mut self, event: &Event, context: Context) -> Outcome<Decision> {
        let outcome = match &event.action {
            Action::Order(id, step) => order::decide(self, id, step, context),
            Action::Limit(set) => limit::set(self, set),
            Action::Change(new) | Action::Create(new) if self.limit_sets.contains_key(&new.id) => {
                Outcome::Conflict(Conflict::Change)
            }
            Action::Create(new) if !self.changes.contains_key(&new.id) && self.levels.contains_key(&new.item) => {
                Outcome::Exists
            }
            Action::Change(change) | Action::Create(change) => change::decide(self, change, context.now),
        };
        if let Outcome::Entry(decision) = &outcome {
            for movement in decision.movements().filter(|movement| movement.applies) {
                self.levels.entry(movement.item.clone()).or_default().apply(&movement);
            }
            for (item, time, moved) in decision.shelf_moves(context.now, event.source.as_ref()) {
                let earlier_counts = self.shelves.range_mut((item.clone(), Timestamp(i64::MIN))..(item.clone(), time));
                earlier_counts.for_each(|(_, since)| *since += moved);
            }
            decision.use_moves().for_each(|(allowance, delta)| *self.uses.entry(allowance).or_default() += delta);
            decision.limit_set().inspect(|set| set.apply(&mut self.limits));
            self.remember(decision.clone());
        }
        outcome
    }

    /// Each item that deciding the events may read: their own, and those of their orders.
    pub fn items_of<'a>(&'a self, events: &[&'a Event]) -> Vec<&'a Item> {
        let orders = events.iter().filter_map(|event| self.orders.get(event.order_id()?));
        let ordered = orders.flat_map(Order::cart).map(|line| &line.item);
        let items: HashSet<_> = events.iter().flat_map(|event| event.items()).chain(ordered).collect();
        items.into_iter().collect()
    }

    /// The item and time of each dated count among the events that is not a repeat.
    pub fn dated_counts<'a>(&self, events: &[&'a Event]) -> Vec<(&'a Item, Timestamp)> {
        let new = events.iter().filter_map(|event| event.change()).filter(|new| !self.changes.contains_key(&new.id));
        new.filter_map(|change| Some((&change.item, change.as_of()?))).collect()
    }

    /// What has moved the shelf since a dated count. For any other change, nothing has.
    pub fn shelf_since(&self, change: &Change) -> ShelfMove {
        change.as_of().and_then(|as_of| self.shelves.get(&(change.item.clone(), as_of))).copied().unwrap_or_default()
    }

    /// Keeps the entry's order, change or `limit.set`, and leaves alone all that it moves.
    pub fn remember(&mut self, decision: Decision) {
        match decision {
            Decision::Order(mut order) => {
                // An erasure ends a customer's use of limits.
                if order.customer_id.is_none() {
                    order.lines.iter_mut().for_each(|line| line.limit = None);
                }
                self.orders.insert(order.id.clone(), order);
            }
            Decision::Change(entry) => drop(self.changes.insert(entry.change.id.clone(), entry.change)),
            Decision::Limit(set) => drop(self.limit_sets.insert(set.id.clone(), set)),
            Decision::Lost(_) | Decision::Erasure(_) => {}
        }
    }
}

#[cfg(test)]
mod tests;

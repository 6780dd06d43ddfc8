//! The order and stock rules. Fallback and previews run on them, and the Lua is tested against them.

use super::{
    Action, Amount, Change, ChangeEntry, Decision, Effect, Event, HashMap, HashSet, Id, Item, Level, Line, MAX_ON_HAND,
    Order, OrderEntry, Payment, Reason, Shortage, Status, Step, Timestamp,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Conflict {
    #[error("items differ from those that this order was first created with")]
    Items,
    #[error("payment_id differs from the one that this order was first paid with")]
    Payment,
    #[error("id was already used for a different stock change")]
    Change,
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

/// The part of a pool that some events concern. What is absent here does not exist.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Books {
    pub orders: HashMap<Id, Order>,
    pub changes: HashMap<Id, Change>,
    pub levels: HashMap<Item, Level>,
}

/// A cell of the order rules, applied.
struct Ruling {
    status: Status,
    reason: Option<Reason>,
    effect: Effect,
    shortages: Vec<Shortage>,
}

impl Ruling {
    fn new(status: Status, reason: Option<Reason>, reserved: i8, sold: i8) -> Self {
        Self { status, reason, effect: Effect { reserved, sold }, shortages: Vec::new() }
    }
}

impl Books {
    /// Decides one event, and applies the decision to the books.
    pub fn decide(&mut self, action: &Action, now: Timestamp) -> Outcome<Decision> {
        let outcome = match action {
            Action::Order(id, step) => self.decide_order(id, step, now),
            Action::Create(change) if !self.changes.contains_key(&change.id) && self.has(&change.item) => {
                Outcome::Exists
            }
            Action::Change(change) | Action::Create(change) => self.decide_change(change),
        };
        if let Outcome::Entry(decision) = &outcome {
            self.apply(decision);
        }
        outcome
    }

    /// Each item that deciding the events may read: their own, and those of their orders.
    pub fn items_of<'a>(&'a self, events: &[&'a Event]) -> Vec<&'a Item> {
        let orders = events.iter().filter_map(|event| self.orders.get(event.order_id()?));
        let ordered = orders.flat_map(|order| order.lines()).map(|line| &line.item);
        let items: HashSet<_> = events.iter().flat_map(|event| event.items()).chain(ordered).collect();
        items.into_iter().collect()
    }

    fn has(&self, item: &Item) -> bool {
        self.levels.contains_key(item)
    }

    fn apply(&mut self, decision: &Decision) {
        for movement in decision.movements().filter(|movement| movement.applies) {
            self.levels.entry(movement.item.clone()).or_default().apply(&movement);
        }
        match decision {
            Decision::Order(entry) => drop(self.orders.insert(entry.id.clone(), entry.order.clone())),
            Decision::Change(entry) => drop(self.changes.insert(entry.change.id.clone(), entry.change.clone())),
            Decision::Lost(..) => {}
        }
    }

    fn decide_order(&self, id: &Id, step: &Step, now: Timestamp) -> Outcome<Decision> {
        use Status::{AwaitingOrder, Confirmed, Expired, RefundDue, Rejected, Released, Reserved};

        let before = self.orders.get(id);
        let status = before.map(|order| order.status);
        let known_cart = before.and_then(|order| order.cart.as_ref());
        let no_payment = Payment::default();
        let known_payment = before.map_or(&no_payment, |order| &order.payment);
        let held = status == Some(Reserved);
        let freed = -i8::from(held);
        let cancelled = Some(Reason::Cancelled);

        let ruling = match (step, status, known_cart) {
            (Step::Created { cart, .. }, _, Some(known)) if cart.lines == known.lines => return Outcome::Repeat,
            (Step::Created { .. }, _, Some(_)) => return Outcome::Conflict(Conflict::Items),
            (Step::Created { cart, .. }, None, None) => self.hold(&cart.lines),
            (Step::Created { cart, .. }, Some(AwaitingOrder), None) => self.sell(&cart.lines, false),
            (Step::Created { .. }, Some(ended), None) => Ruling::new(ended, None, 0, 0),

            (Step::Paid(payment), Some(AwaitingOrder | Confirmed | RefundDue), _) => {
                return match (&payment.id, &known_payment.id) {
                    (Some(second), Some(first)) if second != first => Outcome::Conflict(Conflict::Payment),
                    _ => Outcome::Repeat,
                };
            }
            (Step::Paid(_), Some(Released), _) => Ruling::new(RefundDue, cancelled, 0, 0),
            (Step::Paid(_), _, None) => Ruling::new(AwaitingOrder, None, 0, 0),
            (Step::Paid(_), _, Some(cart)) => self.sell(&cart.lines, held),

            (Step::Cancelled { .. }, None | Some(Reserved | Rejected | Expired), _) => {
                Ruling::new(Released, cancelled, freed, 0)
            }
            (Step::Cancelled { .. }, Some(AwaitingOrder), _) => Ruling::new(RefundDue, cancelled, 0, 0),
            (Step::Cancelled { restock }, Some(Confirmed), _) => {
                Ruling::new(RefundDue, cancelled, 0, -i8::from(*restock))
            }
            (Step::Cancelled { .. }, Some(Released | RefundDue), _) => return Outcome::Repeat,

            (Step::Timeout, None | Some(Reserved), _) => Ruling::new(Expired, Some(Reason::Timeout), freed, 0),
            (Step::Expire(cutoff), Some(Reserved), _) if before.and_then(|order| order.expires_at) < Some(*cutoff) => {
                Ruling::new(Expired, Some(Reason::Timeout), freed, 0)
            }
            (Step::Timeout | Step::Expire(_), ..) => return Outcome::Repeat,
        };

        let (cart, payment, expires_at) = match step {
            Step::Created { cart, hold, since } => {
                (Some(cart), known_payment, (ruling.status == Reserved).then(|| since.unwrap_or(now) + *hold))
            }
            Step::Paid(payment) => (known_cart, payment, None),
            Step::Cancelled { .. } | Step::Timeout | Step::Expire(_) => (known_cart, known_payment, None),
        };
        Outcome::Entry(Decision::Order(OrderEntry {
            id: id.clone(),
            order: Order {
                status: ruling.status,
                version: before.map_or(1, |order| order.version + 1),
                cart: cart.cloned(),
                payment: payment.clone(),
                expires_at,
            },
            previous_status: status,
            reason: ruling.reason,
            effect: if cart.is_some_and(|cart| !cart.lines.is_empty()) { ruling.effect } else { Effect::default() },
            shortages: ruling.shortages,
        }))
    }

    fn hold(&self, lines: &[Line]) -> Ruling {
        self.if_short(lines, Level::available, Status::Rejected, 0).unwrap_or(Ruling::new(Status::Reserved, None, 1, 0))
    }

    fn sell(&self, lines: &[Line], held: bool) -> Ruling {
        let freed = -i8::from(held);
        let supply = |level: Level| if held { level.on_hand.max(0) } else { level.available() };
        self.if_short(lines, supply, Status::RefundDue, freed).unwrap_or(Ruling::new(Status::Confirmed, None, freed, 1))
    }

    /// The ruling for an order of which some line is not covered, if there is such a line.
    fn if_short(&self, lines: &[Line], supply: impl Fn(Level) -> i64, status: Status, freed: i8) -> Option<Ruling> {
        let shortages: Vec<_> = lines
            .iter()
            .filter_map(|line| {
                let available = self.levels.get(&line.item).map_or(0, |level| supply(*level));
                (available < line.quantity.get()).then(|| Shortage { line: line.clone(), available })
            })
            .collect();
        if shortages.is_empty() {
            return None;
        }
        let all_known = shortages.iter().all(|shortage| self.has(&shortage.line.item));
        let reason = if all_known { Reason::InsufficientStock } else { Reason::UnknownSku };
        Some(Ruling { shortages, ..Ruling::new(status, Some(reason), freed, 0) })
    }

    fn decide_change(&self, change: &Change) -> Outcome<Decision> {
        match self.changes.get(&change.id) {
            Some(first) if first == change => return Outcome::Repeat,
            Some(_) => return Outcome::Conflict(Conflict::Change),
            None => {}
        }
        let before = self.levels.get(&change.item).map_or(0, |level| level.on_hand);
        let wanted = match change.amount {
            Amount::Set(on_hand) => on_hand,
            Amount::Adjust(delta) => before.saturating_add(delta),
        };
        let refusal = if change.expected_on_hand.is_some_and(|expected| expected != before) {
            Some(Reason::Stale)
        } else {
            (!(0..=MAX_ON_HAND).contains(&wanted)).then_some(Reason::OutOfRange)
        };
        let on_hand = if refusal.is_some() { before } else { wanted };
        Outcome::Entry(Decision::Change(ChangeEntry {
            change: change.clone(),
            refusal,
            on_hand,
            on_hand_delta: on_hand - before,
        }))
    }
}

#[cfg(test)]
mod tests;

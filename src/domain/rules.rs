//! The order and stock rules. Fallback and previews run on them, and the Lua is tested against them.

use super::{
    Action, Amount, Change, ChangeEntry, Decision, EntryType, Event, HashMap, HashSet, Id, Item, Level, Line,
    MAX_ON_HAND, Order, Position, Reason, Status, Step, Timestamp,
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

/// A cell of the order rules: the entry's type, the order's status, and where each line's units go.
struct Ruling(EntryType, Status, fn(&Line) -> Position);

const RESERVED: Ruling = Ruling(EntryType::Reserved, Status::Reserved, |l| Position { held: l.quantity, sold: 0 });
const CONFIRMED: Ruling = Ruling(EntryType::Confirmed, Status::Confirmed, |l| Position { held: 0, sold: l.quantity });
const REJECTED: Ruling = Ruling(EntryType::Rejected, Status::Rejected, freed);
const REFUND_DUE: Ruling = Ruling(EntryType::RefundDue, Status::RefundDue, freed);
const NOT_RESTOCKED: Ruling = Ruling(EntryType::RefundDue, Status::RefundDue, |line| line.position);
const AWAITING_ORDER: Ruling = Ruling(EntryType::AwaitingOrder, Status::AwaitingOrder, freed);
const RELEASED: Ruling = Ruling(EntryType::Released, Status::Released, freed);
const EXPIRED: Ruling = Ruling(EntryType::Expired, Status::Expired, freed);

fn freed(_: &Line) -> Position {
    Position::default()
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
        let ordered = orders.flat_map(|order| &order.lines).map(|line| &line.item);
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
        self.remember(decision.clone());
    }

    /// Keeps the entry's order or change, and leaves the levels alone.
    pub fn remember(&mut self, decision: Decision) {
        match decision {
            Decision::Order(order) => drop(self.orders.insert(order.id.clone(), order)),
            Decision::Change(entry) => drop(self.changes.insert(entry.change.id.clone(), entry.change)),
            Decision::Lost(_) => {}
        }
    }

    fn decide_order(&self, id: &Id, step: &Step, now: Timestamp) -> Outcome<Decision> {
        use Status::{AwaitingOrder, Confirmed, Expired, RefundDue, Rejected, Released, Reserved};

        let before = self.orders.get(id);
        let status = before.map(|order| order.status);
        let next = |last: &Order| Order { version: last.version + 1, shortages: Vec::new(), ..last.clone() };
        let mut order = before.map_or_else(|| Order::new(id.clone()), next);
        let (cancelled, timeout) = (Some(Reason::Cancelled), Some(Reason::Timeout));

        let (Ruling(kind, new_status, place), reason) = match (step, status) {
            (Step::Created { cart, .. }, _) if order.has_items => {
                let asked = cart.lines.iter().map(|line| (&line.item, line.quantity));
                let is_same = asked.eq(order.lines.iter().map(|line| (&line.item, line.quantity)));
                return if is_same { Outcome::Repeat } else { Outcome::Conflict(Conflict::Items) };
            }
            (Step::Created { cart, hold, since }, _) => {
                order.lines = cart.lines.clone();
                (order.customer_id, order.metadata) = (cart.customer_id.clone(), cart.metadata.clone());
                (order.has_items, order.expires_at) = (true, Some(since.unwrap_or(now) + *hold));
                match status {
                    None => self.request(&mut order, RESERVED, REJECTED),
                    Some(AwaitingOrder) => self.request(&mut order, CONFIRMED, REFUND_DUE),
                    Some(ended) => (Ruling(EntryType::Recorded, ended, |line| line.position), None),
                }
            }

            (Step::Paid(payment), Some(AwaitingOrder | Confirmed | RefundDue)) => {
                let differs = payment.id.is_some() && order.payment_id.is_some() && payment.id != order.payment_id;
                return if differs { Outcome::Conflict(Conflict::Payment) } else { Outcome::Repeat };
            }
            (Step::Paid(payment), None | Some(Reserved | Rejected | Expired | Released)) => {
                (order.payment_id, order.payment) = (payment.id.clone(), payment.details.clone());
                match status {
                    Some(Released) => (REFUND_DUE, cancelled),
                    _ if order.has_items => self.request(&mut order, CONFIRMED, REFUND_DUE),
                    _ => (AWAITING_ORDER, None),
                }
            }

            (Step::Cancelled { .. }, None | Some(Reserved | Rejected | Expired)) => (RELEASED, cancelled),
            (Step::Cancelled { restock: false }, Some(Confirmed)) => (NOT_RESTOCKED, cancelled),
            (Step::Cancelled { .. }, Some(AwaitingOrder | Confirmed)) => (REFUND_DUE, cancelled),
            (Step::Cancelled { .. }, Some(Released | RefundDue)) => return Outcome::Repeat,

            (Step::Timeout, None | Some(Reserved)) => (EXPIRED, timeout),
            (Step::Expire(cutoff), Some(Reserved)) if order.expires_at < Some(*cutoff) => (EXPIRED, timeout),
            (Step::Timeout | Step::Expire(_), _) => return Outcome::Repeat,
        };

        order.lines.iter_mut().for_each(|line| line.move_between(line.position, place(line)));
        order.expires_at.take_if(|_| new_status != Reserved);
        Outcome::Entry(Decision::Order(Order { kind, status: new_status, previous_status: status, reason, ..order }))
    }

    /// Asks for all the order's units, or none. A line that holds its units needs only that they are on hand.
    fn request(&self, order: &mut Order, granted: Ruling, refused: Ruling) -> (Ruling, Option<Reason>) {
        for line in &order.lines {
            let level = self.levels.get(&line.item).copied().unwrap_or_default();
            let available = if line.position.held > 0 { level.on_hand.max(0) } else { level.available() };
            order.shortages.extend((available < line.quantity).then(|| line.shortage(available)));
        }
        match &order.shortages[..] {
            [] => (granted, None),
            short if short.iter().all(|short| self.has(&short.item)) => (refused, Some(Reason::InsufficientStock)),
            _ => (refused, Some(Reason::UnknownSku)),
        }
    }

    fn decide_change(&self, change: &Change) -> Outcome<Decision> {
        match self.changes.get(&change.id) {
            Some(first) if first == change => return Outcome::Repeat,
            Some(_) => return Outcome::Conflict(Conflict::Change),
            None => {}
        }
        let before = self.levels.get(&change.item).map_or(0, |level| level.on_hand);
        let wanted = match change.request.amount {
            Amount::Set(on_hand) => on_hand,
            Amount::Adjust(delta) => before.saturating_add(delta),
        };
        let (kind, reason, on_hand) = if change.request.expected_on_hand.is_some_and(|expected| expected != before) {
            (EntryType::ChangeRefused, Some(Reason::Stale), before)
        } else if !(0..=MAX_ON_HAND).contains(&wanted) {
            (EntryType::ChangeRefused, Some(Reason::OutOfRange), before)
        } else {
            (EntryType::Changed, None, wanted)
        };
        let (change, on_hand_delta) = (change.clone(), on_hand - before);
        Outcome::Entry(Decision::Change(ChangeEntry { kind, change, on_hand, on_hand_delta, reason }))
    }
}

#[cfg(test)]
mod tests;

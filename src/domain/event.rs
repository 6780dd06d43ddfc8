use std::{fmt, time::Duration};

use compact_str::CompactString;

use super::{Cart, Id, Item, Payment, Timestamp};

/// A validated request for a decision.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub action: Action,
    /// `None` for the expiry timer and the command line.
    pub source: Option<Source>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Order(Id, Step),
    Change(Change),
    /// A change that is made only if its item does not exist yet.
    Create(Change),
}

/// What happened to an order: a column of the order rules.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// The hold counts from `since`, or else from the decision.
    Created {
        cart: Cart,
        hold: Duration,
        since: Option<Timestamp>,
    },
    Paid(Payment),
    Cancelled {
        restock: bool,
    },
    /// Upstream's.
    Timeout,
    /// The timer's timeout, which applies only to a hold whose deadline is before the time given.
    Expire(Timestamp),
}

/// A `stock.set` or `stock.adjusted`. Its id takes effect once, for ever.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub id: Id,
    pub item: Item,
    pub amount: Amount,
    pub expected_on_hand: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Amount {
    /// From 0 to [`MAX_ON_HAND`](super::MAX_ON_HAND).
    Set(i64),
    Adjust(i64),
}

/// The Kafka record that an event came from, shown as `topic/0@7`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    pub topic: CompactString,
    pub partition: i32,
    pub offset: i64,
    pub timestamp: Option<Timestamp>,
}

/// The text of a JSON object, on one line, which stockd passes on without reading it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Opaque(pub CompactString);

impl Event {
    pub fn order_id(&self) -> Option<&Id> {
        match &self.action {
            Action::Order(id, _) => Some(id),
            Action::Change(_) | Action::Create(_) => None,
        }
    }

    pub fn change(&self) -> Option<&Change> {
        match &self.action {
            Action::Order(..) => None,
            Action::Change(change) | Action::Create(change) => Some(change),
        }
    }

    /// The items that the event itself names.
    pub fn items(&self) -> impl Iterator<Item = &Item> {
        let lines = match &self.action {
            Action::Order(_, Step::Created { cart, .. }) => &*cart.lines,
            _ => &[],
        };
        lines.iter().map(|line| &line.item).chain(self.change().map(|change| &change.item))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}@{}", self.topic, self.partition, self.offset)
    }
}

impl From<Action> for Event {
    fn from(action: Action) -> Self {
        Self { action, source: None }
    }
}

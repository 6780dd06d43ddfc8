use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use super::{
    EntryType, Excess, Id, Item, ItemFacts, LimitDelta, LimitRefusal, Line, Opaque, Operation, Position, Reason,
    Shortage, Timestamp,
};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr, VariantArray, Serialize, Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Noted,
    AwaitingOrder,
    Reserved,
    Rejected,
    Expired,
    Released,
    Accepted,
    Confirmed,
    RefundDue,
}

impl Status {
    /// Whether the order waits for another event: a hold for its payment, or a payment for its order.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Reserved | Self::AwaitingOrder)
    }

    pub fn is_sold(self) -> bool {
        matches!(self, Self::Accepted | Self::Confirmed)
    }

    /// Not while the order has units that it has yet to pay for.
    pub fn allows_erasure(self) -> bool {
        !matches!(self, Self::Reserved | Self::Accepted)
    }
}

/// An order's entry: all the order's state after it, and what it did. So an order is its latest entry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order {
    #[serde(rename = "type", skip_serializing)]
    pub kind: EntryType,
    #[serde(rename = "order_id")]
    pub id: Id,
    pub version: u32,
    pub status: Status,
    pub previous_status: Option<Status>,
    pub reason: Option<Reason>,
    pub customer_id: Option<Id>,
    /// Sorted, with one for each item.
    #[serde(rename = "items")]
    pub lines: Vec<Line>,
    pub shortages: Vec<Shortage>,
    /// The hold's deadline, while the order is reserved.
    pub expires_at: Option<Timestamp>,
    pub metadata: Option<Opaque>,
    pub payment_id: Option<Id>,
    pub payment: Option<Opaque>,
    /// Of the items; 0 for those of `order.created`.
    #[serde(default)]
    pub revision: i64,
    pub operation: Option<Box<Operation>>,
    #[serde(default)]
    pub excess: Vec<Excess>,
    pub upstream_reason: Option<CompactString>,
    pub limit: Option<Box<LimitRefusal>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub limit_deltas: Vec<LimitDelta>,
    /// False is "no items yet". An order of untracked SKUs has items, but no lines.
    #[serde(default)]
    pub has_items: bool,
    #[serde(default)]
    pub memory: Memory,
}

/// What only the rules need of an order. Results carry it for `recover`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// It is to be sold before it is paid.
    #[serde(skip_serializing_if = "is_default")]
    pub pay_later: bool,
    /// It expired or was refused its units, and has been granted nothing since.
    #[serde(skip_serializing_if = "is_default")]
    pub denied: bool,
    /// An amendment gave it another try, so upstream's timeout may be for an earlier one.
    #[serde(skip_serializing_if = "is_default")]
    pub retried: bool,
    /// It was cancelled without restock while it was sold.
    #[serde(skip_serializing_if = "is_default")]
    pub stays_sold: bool,
    /// A shipment of all that is left waits for the items.
    #[serde(skip_serializing_if = "is_default")]
    pub ships_all: bool,
    /// It was erased, so it takes no customer, metadata or payment from a later event.
    #[serde(skip_serializing_if = "is_default")]
    pub erased: bool,
    /// The highest that was seen, even on an amendment that was refused.
    #[serde(skip_serializing_if = "is_default")]
    pub last_revision: i64,
    /// When it was sold, if shipping was tracked then.
    #[serde(skip_serializing_if = "is_default")]
    pub tracked_since: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub facts: Vec<ItemFacts>,
    /// The [receipt](Operation::receipt) of each shipment and reduction.
    #[serde(skip_serializing_if = "is_default")]
    pub receipts: String,
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Order {
    pub const MAX_OPERATIONS: usize = 1000;
    /// What its lines and facts together may name.
    pub const MAX_ITEMS: usize = 2000;
    pub const MAX_ITEM_BYTES: usize = 128 * 1024;

    /// An order before its first entry. To the rules, that is one that is noted.
    pub fn new(id: Id) -> Self {
        Self {
            kind: EntryType::Noted,
            id,
            version: 0,
            status: Status::Noted,
            previous_status: None,
            reason: None,
            customer_id: None,
            lines: Vec::new(),
            shortages: Vec::new(),
            expires_at: None,
            metadata: None,
            payment_id: None,
            payment: None,
            revision: 0,
            operation: None,
            excess: Vec::new(),
            upstream_reason: None,
            limit: None,
            limit_deltas: Vec::new(),
            has_items: false,
            memory: Memory::default(),
        }
    }

    /// Its lines, less those that this entry removed.
    pub fn cart(&self) -> impl Iterator<Item = &Line> {
        self.lines.iter().filter(|line| line.quantity > 0)
    }

    pub fn position(&self, &Line { open, gone, .. }: &Line) -> Position {
        let only = |condition, units| if condition { units } else { 0 };
        let is_sold = self.status.is_sold();
        Position {
            held: only(self.status == Status::Reserved, open),
            sold: gone + only(is_sold || self.memory.stays_sold, open),
            unshipped: only(is_sold && self.memory.tracked_since.is_some(), open),
        }
    }

    pub fn position_of(&self, item: &Item) -> Position {
        Line::find(&self.lines, item).map(|line| self.position(line)).unwrap_or_default()
    }

    /// What each bound line counts towards its limit.
    pub fn uses(&self) -> impl Iterator<Item = (&Id, i64)> {
        self.lines.iter().filter_map(|line| Some((line.limit.as_ref()?, self.position(line).taken())))
    }

    /// When it was sold, if some of its units count as unshipped.
    pub fn unshipped_since(&self) -> Option<Timestamp> {
        self.memory.tracked_since.filter(|_| self.lines.iter().any(|line| self.position(line).unshipped > 0))
    }

    /// Whether it is as an erasure would have left it, and has had no entry since.
    pub fn may_be_erased(&self) -> bool {
        let is_bare = self.customer_id.is_none() && self.metadata.is_none() && self.payment.is_none();
        is_bare && self.has_items && self.status.allows_erasure() && !self.memory.erased
    }

    /// A measure of the memory that it takes, in lines.
    pub fn size(&self) -> usize {
        1 + self.lines.len() + self.shortages.len() + self.memory.facts.len() + self.memory.receipts.len() / 100
    }

    /// About how much memory it takes in a map by its id.
    pub fn bytes(&self) -> usize {
        let ids = [&self.id, &self.id].into_iter().chain(&self.payment_id).chain(&self.customer_id).map(Id::as_str);
        let texts = ids.chain(self.payment.iter().chain(&self.metadata).map(|Opaque(json)| &**json));
        let items = self.lines.iter().map(|line| &line.item).chain(self.shortages.iter().map(|short| &short.item));
        let bytes = texts.map(str::len).chain(items.map(Item::bytes)).sum::<usize>() + self.memory.receipts.len();
        size_of::<(Id, Self)>() + self.size() * size_of::<Line>() + bytes
    }

    /// Works out each line's `open` and `gone`, and the excess.
    pub fn apply_facts(&mut self) {
        if self.memory.facts.is_empty() {
            return;
        }
        let (sums, excess) = ItemFacts::spread(&self.memory.facts, &self.lines);
        for (line, sums) in self.lines.iter_mut().zip(sums) {
            (line.open, line.gone) = sums.open_and_gone(line.quantity);
        }
        self.excess = excess;
    }

    /// Works out all that follows from its state, and from that `before` it.
    pub fn move_from(&mut self, before: &Self) {
        self.apply_facts();
        let mut lines = std::mem::take(&mut self.lines);
        Line::add_removed(&mut lines, &before.lines);
        lines.iter_mut().for_each(|line| line.move_between(before.position_of(&line.item), self.position(line)));
        self.lines = lines;
        self.limit_deltas = LimitDelta::between(before.uses(), self.uses());
    }
}

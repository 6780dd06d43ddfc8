use std::{fmt, str::FromStr};

use strum::{EnumString, IntoStaticStr};

use super::{Change, Id, Item, Line, Lines, Order, Source, Status, Timestamp};

/// One decision in the ledger: the single shape behind journal records, rows and results.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub seq: u64,
    /// Of the journal record that held the entry.
    pub hash: Hash,
    pub decided_at: Timestamp,
    pub source: Option<Source>,
    pub decision: Decision,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    Order(OrderEntry),
    Change(ChangeEntry),
    /// Stands in for an entry that `recover` could not bring back. It has lines where later entries prove what moved.
    Lost(Lines, Effect),
}

#[derive(Clone, Debug, PartialEq)]
pub struct OrderEntry {
    pub id: Id,
    /// The order after this entry.
    pub order: Order,
    pub previous_status: Option<Status>,
    pub reason: Option<Reason>,
    pub effect: Effect,
    pub shortages: Vec<Shortage>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ChangeEntry {
    pub change: Change,
    pub refusal: Option<Reason>,
    /// After the change.
    pub on_hand: i64,
    pub on_hand_delta: i64,
}

/// What happens to each unit of an order: -1, 0 or 1 of it is reserved, and likewise sold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effect {
    pub reserved: i8,
    pub sold: i8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    UnknownSku,
    InsufficientStock,
    Cancelled,
    Timeout,
    Stale,
    OutOfRange,
}

/// A line that stock could not cover.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shortage {
    pub line: Line,
    pub available: i64,
}

/// What an entry does to one item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Movement<'a> {
    pub item: &'a Item,
    pub quantity: i64,
    pub on_hand_delta: i64,
    pub reserved_delta: i64,
    pub sold_delta: i64,
    /// False for a refused change, and for an order that moves nothing: neither may bring an unknown item into being.
    pub applies: bool,
}

impl Entry {
    pub fn head(&self) -> Head {
        Head { seq: self.seq, hash: self.hash }
    }
}

impl Decision {
    /// The result's `type`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Order(entry) if entry.previous_status == Some(entry.order.status) => "stock.recorded",
            Self::Order(entry) => match entry.order.status {
                Status::AwaitingOrder => "stock.awaiting_order",
                Status::Reserved => "stock.reserved",
                Status::Rejected => "stock.rejected",
                Status::Expired => "stock.expired",
                Status::Released => "stock.released",
                Status::Confirmed => "stock.confirmed",
                Status::RefundDue => "stock.refund_due",
            },
            Self::Change(ChangeEntry { refusal: None, .. }) => "stock.changed",
            Self::Change(_) => "stock.change_refused",
            Self::Lost(..) => "stock.lost",
        }
    }

    pub fn order(&self) -> Option<&OrderEntry> {
        match self {
            Self::Order(entry) => Some(entry),
            Self::Change(_) | Self::Lost(..) => None,
        }
    }

    pub fn movements(&self) -> impl Iterator<Item = Movement<'_>> {
        let (lines, effect, change) = match self {
            Self::Order(entry) => (entry.order.lines(), entry.effect, None),
            Self::Lost(lines, effect) => (&**lines, *effect, None),
            Self::Change(entry) => (&[][..], Effect::default(), Some(entry.movement())),
        };
        lines.iter().map(move |line| effect.on(line)).chain(change)
    }
}

impl ChangeEntry {
    fn movement(&self) -> Movement<'_> {
        Movement {
            item: &self.change.item,
            quantity: self.on_hand_delta.abs(),
            on_hand_delta: self.on_hand_delta,
            reserved_delta: 0,
            sold_delta: 0,
            applies: self.refusal.is_none(),
        }
    }
}

impl Effect {
    /// The effect that moves a line by these deltas.
    pub fn of(reserved_delta: i64, sold_delta: i64) -> Self {
        Self { reserved: reserved_delta.signum() as i8, sold: sold_delta.signum() as i8 }
    }

    fn on(self, line: &Line) -> Movement<'_> {
        let quantity = line.quantity.get();
        let sold_delta = quantity * i64::from(self.sold);
        Movement {
            item: &line.item,
            quantity,
            on_hand_delta: -sold_delta,
            reserved_delta: quantity * i64::from(self.reserved),
            sold_delta,
            applies: self != Self::default(),
        }
    }
}

/// Covers a journal record and every record before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Hash(pub u128);

/// A point in a pool's history. The number alone is not enough: after a failover, other entries carry the same one.
///
/// Its text is the `id` of the entry at that point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head {
    pub seq: u64,
    pub hash: Hash,
}

impl Hash {
    /// For what needs only to differ from every other: an identity, or the hash of entries decided in MySQL.
    pub fn random() -> Self {
        Self(uuid::Uuid::new_v4().as_u128())
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl FromStr for Hash {
    type Err = std::num::ParseIntError;

    fn from_str(hex: &str) -> Result<Self, Self::Err> {
        u128::from_str_radix(hex, 16).map(Self)
    }
}

impl fmt::Display for Head {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.hash, self.seq)
    }
}

impl FromStr for Head {
    type Err = std::num::ParseIntError;

    fn from_str(id: &str) -> Result<Self, Self::Err> {
        let (hash, seq) = id.split_once('-').unwrap_or((id, ""));
        Ok(Self { seq: seq.parse()?, hash: hash.parse()? })
    }
}

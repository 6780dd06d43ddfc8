use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use super::{Allowance, Change, Id, LimitDelta, LimitSet, Line, Movement, Order, Source, Timestamp, format_1};

/// One decision in the ledger: the single shape behind journal records, rows and results.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub seq: u64,
    /// Of the journal record that held the entry.
    pub hash: Hash,
    pub decided_at: Timestamp,
    pub source: Option<Source>,
    pub decision: Decision,
    /// Such an entry keeps the row and the result of that format.
    pub is_format_1: bool,
}

/// The fields of each, in their order, are those of its result.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[expect(clippy::large_enum_variant, reason = "nearly every entry is an order's")]
pub enum Decision {
    Order(Order),
    Change(ChangeEntry),
    Limit(LimitSet),
    Lost(Lost),
    Erasure(Erasure),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangeEntry {
    #[serde(rename = "type", skip_serializing)]
    pub kind: EntryType,
    #[serde(flatten)]
    pub change: Change,
    /// After the change.
    pub on_hand: i64,
    pub on_hand_delta: i64,
    pub reason: Option<Reason>,
}

/// Stands in for an entry that `recover` could not bring back. It has lines where later entries prove what moved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lost {
    #[serde(rename = "items", serialize_with = "format_1::lines")]
    pub lines: Vec<Line>,
    /// Only with `limit_deltas`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub customer_id: Option<Id>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub limit_deltas: Vec<LimitDelta>,
}

/// Takes `customer_id`, `metadata` and `payment` out of earlier entries. It must never name the customer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Erasure {
    pub orders: Vec<Id>,
    /// The `seq` of each `stock.lost` that named the customer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<u64>,
}

/// The rule that makes an entry names its type. The text is the result's `type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case", prefix = "stock.")]
pub enum EntryType {
    Reserved,
    Confirmed,
    Rejected,
    Expired,
    Released,
    RefundDue,
    AwaitingOrder,
    Recorded,
    Amended,
    AmendmentRefused,
    Accepted,
    Noted,
    Shipped,
    Reduced,
    Changed,
    ChangeRefused,
    LimitSet,
    Lost,
    Erased,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    UnknownSku,
    InsufficientStock,
    CustomerLimit,
    CustomerRequired,
    Cancelled,
    Timeout,
    Stale,
    OutOfRange,
}

impl Entry {
    pub fn new(Head { seq, hash }: Head, decided_at: Timestamp, source: Option<Source>, decision: Decision) -> Self {
        Self { seq, hash, decided_at, source, decision, is_format_1: false }
    }

    pub fn head(&self) -> Head {
        Head { seq: self.seq, hash: self.hash }
    }
}

impl Decision {
    pub fn kind(&self) -> EntryType {
        match self {
            Self::Order(Order { kind, .. }) | Self::Change(ChangeEntry { kind, .. }) => *kind,
            Self::Limit(_) => EntryType::LimitSet,
            Self::Lost(_) => EntryType::Lost,
            Self::Erasure(_) => EntryType::Erased,
        }
    }

    pub fn order(&self) -> Option<&Order> {
        if let Self::Order(order) = self { Some(order) } else { None }
    }

    pub fn change(&self) -> Option<&ChangeEntry> {
        if let Self::Change(entry) = self { Some(entry) } else { None }
    }

    pub fn limit_set(&self) -> Option<&LimitSet> {
        if let Self::Limit(set) = self { Some(set) } else { None }
    }

    pub fn erasure(&self) -> Option<&Erasure> {
        if let Self::Erasure(erasure) = self { Some(erasure) } else { None }
    }

    pub fn change_id(&self) -> Option<&Id> {
        self.change().map(|entry| &entry.change.id).or(self.limit_set().map(|set| &set.id))
    }

    /// Its customer, and how far it moves that customer's uses.
    pub fn customer(&self) -> Option<(&Id, &[LimitDelta])> {
        match self {
            Self::Order(Order { customer_id, limit_deltas, .. })
            | Self::Lost(Lost { customer_id, limit_deltas, .. }) => Some((customer_id.as_ref()?, limit_deltas)),
            Self::Change(_) | Self::Limit(_) | Self::Erasure(_) => None,
        }
    }

    pub fn use_moves(&self) -> impl Iterator<Item = (Allowance, i64)> {
        self.customer().into_iter().flat_map(|(customer, deltas)| {
            deltas.iter().map(|LimitDelta { name, delta }| (Allowance::new(name, customer), *delta))
        })
    }

    pub fn lines(&self) -> &[Line] {
        match self {
            Self::Order(Order { lines, .. }) | Self::Lost(Lost { lines, .. }) => lines,
            Self::Change(_) | Self::Limit(_) | Self::Erasure(_) => &[],
        }
    }

    pub fn movements(&self) -> impl Iterator<Item = Movement<'_>> {
        self.lines().iter().map(Line::movement).chain(self.change().map(ChangeEntry::movement))
    }
}

impl ChangeEntry {
    pub fn movement(&self) -> Movement<'_> {
        let (item, on_hand_delta, applies) = (&self.change.item, self.on_hand_delta, self.reason.is_none());
        let (quantity, (reserved_delta, sold_delta, unshipped_delta)) = (on_hand_delta.abs(), Default::default());
        Movement { item, quantity, on_hand_delta, reserved_delta, sold_delta, unshipped_delta, applies }
    }
}

impl FromStr for EntryType {
    type Err = strum::ParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::VARIANTS.iter().copied().find(|kind| <&str>::from(kind) == text).ok_or(Self::Err::VariantNotFound)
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
    /// The first 128 bits of the SHA-1 of the parts together. MySQL keeps these, so that must never change.
    pub fn of(parts: impl IntoIterator<Item: AsRef<[u8]>>) -> Self {
        let [digest @ .., _, _, _, _] = parts.into_iter().fold(Sha1::new(), Digest::chain_update).finalize().0;
        Self(u128::from_be_bytes(digest))
    }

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

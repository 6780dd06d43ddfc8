use std::fmt;

use serde::{Deserialize, Serialize};

use super::Id;

/// The most that a stock change may put in `on_hand`. Lua's numbers are exact up to nine times this.
pub const MAX_ON_HAND: i64 = 1_000_000_000_000_000;

/// A SKU at a location. Items sort by SKU, then location.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Item {
    pub sku: Id,
    pub location: Id,
}

impl Item {
    /// With no location, any will do.
    pub fn is_of(&self, sku: &Id, location: Option<&Id>) -> bool {
        self.sku == *sku && location.is_none_or(|location| self.location == *location)
    }

    /// Of its text.
    pub fn bytes(&self) -> usize {
        self.sku.as_str().len() + self.location.as_str().len()
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.sku, self.location)
    }
}

/// The part of an item's stock that decisions depend on. Only MySQL counts what was sold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Level {
    pub on_hand: i64,
    pub reserved: i64,
    /// Sold, and still on the shelf.
    pub unshipped: i64,
}

impl Level {
    pub fn available(self) -> i64 {
        (self.on_hand - self.reserved).max(0)
    }

    pub fn apply(&mut self, movement: &Movement<'_>) {
        self.on_hand += movement.on_hand_delta;
        self.reserved += movement.reserved_delta;
        self.unshipped += movement.unshipped_delta;
    }
}

/// What an entry does to one item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Movement<'a> {
    pub item: &'a Item,
    pub quantity: i64,
    pub on_hand_delta: i64,
    pub reserved_delta: i64,
    pub sold_delta: i64,
    pub unshipped_delta: i64,
    /// False for a refused change, and for a line that does not move: neither may bring an unknown item into being.
    pub applies: bool,
}

use std::{fmt, ops::Deref};

use super::{Id, Movement};

/// The most that a stock change may put in `on_hand`. Lua's numbers are exact up to nine times this.
pub const MAX_ON_HAND: i64 = 1_000_000_000_000_000;

/// A SKU at a location. Items sort by SKU, then location.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Item {
    pub sku: Id,
    pub location: Id,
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
}

impl Level {
    pub fn available(self) -> i64 {
        (self.on_hand - self.reserved).max(0)
    }

    pub fn apply(&mut self, movement: &Movement<'_>) {
        self.on_hand += movement.on_hand_delta;
        self.reserved += movement.reserved_delta;
    }
}

/// A number of units on an order: 1 to 10^9.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quantity(u32);

impl Quantity {
    pub const MAX: i64 = 1_000_000_000;

    pub fn new(units: i64) -> Option<Self> {
        (1..=Self::MAX).contains(&units).then_some(Self(units as u32))
    }

    pub fn get(self) -> i64 {
        self.0.into()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    pub item: Item,
    pub quantity: Quantity,
}

/// An order's lines, sorted, with one line for each item. Empty when every SKU of the order is untracked.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lines(Vec<Line>);

impl Lines {
    /// Sorts the lines and sums those of one item. Fails with the item whose sum is over [`Quantity::MAX`].
    pub fn sum(mut lines: Vec<Line>) -> Result<Self, Item> {
        lines.sort_unstable_by(|a, b| a.item.cmp(&b.item));
        let mut too_many = None;
        lines.dedup_by(|next, kept| {
            let same = next.item == kept.item;
            if same {
                match Quantity::new(kept.quantity.get() + next.quantity.get()) {
                    Some(sum) => kept.quantity = sum,
                    None => too_many = Some(kept.item.clone()),
                }
            }
            same
        });
        too_many.map_or(Ok(Self(lines)), Err)
    }
}

impl Deref for Lines {
    type Target = [Line];

    fn deref(&self) -> &[Line] {
        &self.0
    }
}

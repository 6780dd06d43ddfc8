//! An order's lines, and where their units are.

use serde::{Deserialize, Serialize};

use super::{Item, Movement};

/// A line with its position after an entry, and how far that entry moved it. In an event, all those are 0.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Line {
    #[serde(flatten)]
    pub item: Item,
    pub quantity: i64,
    #[serde(skip)]
    pub position: Position,
    pub reserved_delta: i64,
    pub sold_delta: i64,
}

/// How many of a line's units are held for its order, and how many are sold to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub held: i64,
    pub sold: i64,
}

/// A line that stock could not cover.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shortage {
    #[serde(flatten)]
    pub item: Item,
    pub requested: i64,
    pub available: i64,
}

impl Line {
    pub const MAX_QUANTITY: i64 = 1_000_000_000;

    pub fn new(item: Item, quantity: i64) -> Self {
        Self { item, quantity, position: Position::default(), reserved_delta: 0, sold_delta: 0 }
    }

    /// Sorts the lines and sums those of one item. Fails with the item whose sum is over [`Self::MAX_QUANTITY`].
    pub fn sum(mut lines: Vec<Self>) -> Result<Vec<Self>, Item> {
        lines.sort_unstable_by(|a, b| a.item.cmp(&b.item));
        lines.dedup_by(|next, kept| {
            let is_same = next.item == kept.item;
            kept.quantity += if is_same { next.quantity } else { 0 };
            is_same
        });
        let too_many = lines.iter().rfind(|line| line.quantity > Self::MAX_QUANTITY).map(|line| line.item.clone());
        too_many.map_or(Ok(lines), Err)
    }

    /// Where the item is among sorted lines.
    pub fn find(lines: &[Self], item: &Item) -> Option<usize> {
        lines.binary_search_by_key(&item, |line| &line.item).ok()
    }

    /// Levels move only by the change in a position, so no unit is freed or restocked twice.
    pub fn move_between(&mut self, from: Position, to: Position) {
        (self.position, self.reserved_delta, self.sold_delta) = (to, to.held - from.held, to.sold - from.sold);
    }

    pub fn movement(&self) -> Movement<'_> {
        let Self { ref item, quantity, reserved_delta, sold_delta, .. } = *self;
        let applies = reserved_delta != 0 || sold_delta != 0;
        Movement { item, quantity, on_hand_delta: -sold_delta, reserved_delta, sold_delta, applies }
    }

    pub fn shortage(&self, available: i64) -> Shortage {
        Shortage { item: self.item.clone(), requested: self.quantity, available }
    }
}

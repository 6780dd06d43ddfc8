//! What has happened to the shelf since a moment, by which a count from that moment is corrected.

use std::{ops::AddAssign, time::Duration};

use super::{Amount, Decision, Entry, Item, Source, Timestamp};

/// How old a dated count may be, and how far ahead of its decision.
pub const OLDEST_COUNT: Duration = Duration::from_hours(48);
pub const FURTHEST_AHEAD: Duration = Duration::from_mins(1);

/// What some entries did to an item's shelf, which holds `on_hand + unshipped`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ShelfMove {
    pub units: i64,
    /// One of them was a set or a count.
    pub is_reset: bool,
}

impl AddAssign for ShelfMove {
    fn add_assign(&mut self, more: Self) {
        *self = Self { units: self.units + more.units, is_reset: self.is_reset || more.is_reset };
    }
}

impl Entry {
    pub fn shelf_moves(&self) -> impl Iterator<Item = (&Item, Timestamp, ShelfMove)> {
        self.decision.shelf_moves(self.decided_at, self.source.as_ref())
    }
}

impl Decision {
    /// Each item whose shelf the entry moves, and when. A producer's clock that runs far ahead would otherwise have its
    /// entry correct every later count.
    pub fn shelf_moves(
        &self,
        decided_at: Timestamp,
        source: Option<&Source>,
    ) -> impl Iterator<Item = (&Item, Timestamp, ShelfMove)> {
        let change = self.change().map(|entry| &entry.change);
        let is_reset = change.is_some_and(|change| !matches!(change.request.amount, Amount::Adjust(_)));
        let stated = change.and_then(|change| change.as_of()).or(source.and_then(|source| source.timestamp));
        let time = stated.unwrap_or(decided_at).min(decided_at + FURTHEST_AHEAD);
        self.movements().filter_map(move |moved| {
            let units = moved.on_hand_delta + moved.unshipped_delta;
            (moved.applies && (units != 0 || is_reset)).then_some((moved.item, time, ShelfMove { units, is_reset }))
        })
    }
}

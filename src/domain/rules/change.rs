//! Sets, adjustments and counts, as in `lua/change.lua`.

use super::{Books, Conflict, Outcome};
use crate::domain::{
    Amount, Change, ChangeEntry, Decision, EntryType, FURTHEST_AHEAD, MAX_ON_HAND, OLDEST_COUNT, Reason, Timestamp,
};

pub fn decide(books: &Books, change: &Change, now: Timestamp) -> Outcome<Decision> {
    match books.changes.get(&change.id) {
        Some(first) if first == change => return Outcome::Repeat,
        Some(_) => return Outcome::Conflict(Conflict::Change),
        None => {}
    }
    let (level, request) = (books.levels.get(&change.item).copied().unwrap_or_default(), change.request);
    let since = books.shelf_since(change);
    let wanted = match request.amount {
        Amount::Set(on_hand) => on_hand,
        Amount::Adjust(delta) => level.on_hand.saturating_add(delta),
        Amount::Count { on_shelf, .. } => on_shelf + since.units - level.unshipped,
    };
    let is_stale = since.is_reset
        || change.as_of().is_some_and(|as_of| !(now - OLDEST_COUNT..=now + FURTHEST_AHEAD).contains(&as_of))
        || request.expected_on_hand.is_some_and(|expected| expected != level.on_hand);
    let (kind, reason, on_hand) = if is_stale {
        (EntryType::ChangeRefused, Some(Reason::Stale), level.on_hand)
    } else if wanted > MAX_ON_HAND || wanted < 0 && matches!(request.amount, Amount::Adjust(..0)) {
        (EntryType::ChangeRefused, Some(Reason::OutOfRange), level.on_hand)
    } else {
        (EntryType::Changed, None, wanted)
    };
    let (change, on_hand_delta) = (change.clone(), on_hand - level.on_hand);
    Outcome::Entry(Decision::Change(ChangeEntry { kind, change, on_hand, on_hand_delta, reason }))
}

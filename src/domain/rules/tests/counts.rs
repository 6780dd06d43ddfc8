//! Counts, and changes to an item that is below 0.

use super::*;
use crate::domain::{Amount, ChangeRequest, FURTHEST_AHEAD, MAX_ON_HAND, OLDEST_COUNT, Source};

fn change(amount: Amount) -> Action {
    Action::Change(Change {
        id: id(format!("{amount:?}")),
        item: item("TEA"),
        request: ChangeRequest { amount, expected_on_hand: None },
    })
}

fn count(on_shelf: i64, as_of: i64) -> Action {
    change(Amount::Count { on_shelf, as_of: Some(Timestamp(as_of)) })
}

/// Decides each action with its record's time, after 100 were set and 30 sold at time 0. Gives the last one's result.
fn last_of(actions: &[(i64, Action)]) -> String {
    let opening = [change(Amount::Set(100)), event(step("cod-created:30")).action].map(|action| (0, action));
    let events = Vec::from_iter(opening.iter().chain(actions).map(|(time, action)| {
        let source = Source { topic: "t".into(), partition: 0, offset: 0, timestamp: Some(Timestamp(*time)) };
        Event { action: action.clone(), source: Some(source) }
    }));
    let mut books = Books::default();
    let counts = books.dated_counts(&Vec::from_iter(&events));
    books.shelves.extend(counts.into_iter().map(|(item, as_of)| ((item.clone(), as_of), ShelfMove::default())));
    let decided = Vec::from_iter(events.iter().map(|event| books.decide(event, TRACKING).split().1.unwrap()));
    let entry = decided[decided.len() - 1].change().unwrap();
    entry.reason.map_or(entry.on_hand.to_string(), |reason| <&str>::from(reason).into())
}

#[test]
fn a_count_is_corrected_by_what_moved_the_shelf_since() {
    let order = |word| event(step(word)).action;
    let now = |on_shelf| change(Amount::Count { on_shelf, as_of: None });
    let (oldest, furthest) = ((NOW - OLDEST_COUNT).0, (NOW + FURTHEST_AHEAD).0);
    let far_ahead = furthest + 1_000_000;
    #[rustfmt::skip]
    let cases = [
        ("sold units are on the shelf", vec![(9, now(100))], "70"),
        ("fewer than are owed", vec![(9, now(20))], "-10"),
        ("a parcel before the count", vec![(5, order("shipped:10")), (9, count(90, 5))], "70"),
        ("a parcel since", vec![(6, order("shipped:10")), (9, count(100, 5))], "70"),
        ("a return since", vec![(1, order("shipped:10")), (6, order("returned:4")), (9, count(90, 5))], "74"),
        ("a delivery since", vec![(6, change(Amount::Adjust(8))), (9, count(99, 5))], "77"),
        ("a cancellation moves no shelf", vec![(6, order("cancelled")), (9, count(99, 5))], "99"),
        ("a set since", vec![(6, change(Amount::Set(70))), (9, count(99, 5))], "stale"),
        ("a count since", vec![(6, now(100)), (9, count(99, 5))], "stale"),
        ("a count is as old as its as_of", vec![(8, count(100, 5)), (9, count(99, 5))], "69"),
        ("a refused one does not count", vec![(8, count(100, furthest + 1)), (9, count(99, 5))], "69"),
        ("as far ahead as may be", vec![(9, count(99, furthest))], "69"),
        ("further", vec![(9, count(99, furthest + 1))], "stale"),
        ("a clock far ahead bars no count", vec![(far_ahead, now(100)), (9, count(99, furthest))], "69"),
        ("past the maximum", vec![(6, change(Amount::Adjust(31))), (9, count(MAX_ON_HAND, 5))], "out_of_range"),
        ("a delivery that leaves it below 0", vec![(1, now(20)), (2, change(Amount::Adjust(3)))], "-7"),
        ("but nothing lowers it", vec![(1, now(20)), (2, change(Amount::Adjust(-1)))], "out_of_range"),
    ];
    for (case, actions, want) in cases {
        assert_eq!(last_of(&actions), want, "{case}");
    }
    for (as_of, want) in [(oldest, None), (oldest - 1, Some(crate::domain::Reason::Stale))] {
        let decided = Books::default().decide(&count(1, as_of).into(), TRACKING).split().1.unwrap();
        assert_eq!(decided.change().unwrap().reason, want);
    }
}

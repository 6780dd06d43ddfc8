use super::*;
use crate::domain::Source;

const START: Timestamp = Timestamp(0);

fn partition(topic: &str) -> Partition {
    Partition { topic: topic.into(), number: 0 }
}

/// The topics rank in the order given.
fn merge(topics: &[&str]) -> Merge {
    Merge::new(topics.iter().enumerate().map(|(rank, topic)| Lane::new(partition(topic), rank, 0, START)))
}

fn offsets(offsets: &[(&str, i64)]) -> Offsets {
    offsets.iter().map(|(topic, offset)| (partition(topic), *offset)).collect()
}

fn record(topic: &str, offset: i64, time: Option<i64>) -> Record {
    let source = Source { topic: topic.into(), partition: 0, offset, timestamp: time.map(Timestamp) };
    Record { source, key: None, value: Some(vec![0; 1000]), headers: Vec::new() }
}

fn drain(merge: &mut Merge) -> String {
    let name = |(record, _): (Record, _)| format!("{}{}", record.source.topic, record.source.offset);
    Vec::from_iter(std::iter::from_fn(|| merge.pop()).map(name)).join(" ")
}

#[test]
fn records_leave_by_time_and_each_partition_keeps_its_order() {
    const NONE: i64 = -1;
    for (case, b, a, want) in [
        ("in time order", [10, 30, 50], [20, 40, 60], "b0 a0 b1 a1 b2 a2"),
        ("a tie goes by rank", [10, 20, 30], [10, 20, 30], "b0 a0 b1 a1 b2 a2"),
        ("going backwards", [30, 10, 50], [20, 40, 60], "a0 b0 b1 a1 b2 a2"),
        ("a missing time follows its neighbour", [30, NONE, 50], [NONE, 40, 60], "a0 b0 b1 a1 b2 a2"),
        ("all ahead of the clock", [1010, 1030, 1050], [1000, 1020, 1040], "a0 b0 a1 b1 a2 b2"),
    ] {
        let mut merge = merge(&["b", "a"]);
        merge.see_ends(&offsets(&[("a", 3), ("b", 3)]), Timestamp(100));
        for (topic, times) in [("a", a), ("b", b)] {
            for (offset, time) in (0..).zip(times) {
                merge.push(record(topic, offset, Some(time).filter(|time| *time != NONE)));
            }
        }
        assert_eq!(drain(&mut merge), want, "{case}");
    }
}

#[test]
fn only_a_partition_with_something_unread_is_waited_for() {
    let mut merge = merge(&["a", "idle", "late", "marker"]);
    merge.see_ends(&offsets(&[("a", 1), ("idle", 0), ("late", 1), ("marker", 1)]), Timestamp(100));
    merge.push(record("a", 0, Some(20)));
    assert_eq!((drain(&mut merge).as_str(), merge.awaited().is_some()), ("", true));
    merge.push(record("late", 0, Some(10)));
    assert_eq!(drain(&mut merge), "");
    merge.see_fetched(&offsets(&[("marker", 1)]));
    assert_eq!(merge.next(), offsets(&[("a", 0), ("idle", 0), ("late", 0), ("marker", 1)]));
    assert_eq!(drain(&mut merge), "late0 a0");

    merge.push(record("a", 1, Some(110)));
    assert!(merge.is_past_ends());
    assert_eq!(drain(&mut merge), "a1");
}

#[test]
fn a_record_from_the_future_goes_before_those_sent_after_it_was_seen() {
    let mut merge = merge(&["ahead", "b"]);
    merge.see_ends(&offsets(&[("ahead", 1), ("b", 1)]), Timestamp(100));
    merge.see_ends(&offsets(&[("ahead", 1), ("b", 2)]), Timestamp(200));
    for (topic, offset, time) in [("ahead", 0, i64::MAX), ("b", 0, 90), ("b", 1, 150)] {
        merge.push(record(topic, offset, Some(time)));
    }
    assert_eq!(drain(&mut merge), "b0 ahead0 b1");
}

#[test]
fn a_record_arrived_after_the_last_look_that_did_not_find_it() {
    let mut merge = merge(&["a"]);
    for (end, at) in [(1, 100), (1, 200), (2, 300)] {
        merge.see_ends(&offsets(&[("a", end)]), Timestamp(at));
    }
    let arrivals = [0, 1, 2].map(|offset| {
        merge.push(record("a", offset, Some(-5000)));
        merge.pop().unwrap().1.0
    });
    assert_eq!(arrivals, [0, 200, 300]);
}

#[test]
fn a_partition_is_not_fetched_beyond_its_share_or_its_limit() {
    let lanes = [("long", 1 << 40), ("short", 1)].map(|(name, end)| Lane::new(partition(name), 0, 0, START).until(end));
    let mut merge = Merge::new(lanes);
    assert_eq!(merge.regulate().start, offsets(&[("long", 0), ("short", 0)]));
    let taken = 1 + (0..).take_while(|offset| merge.push(record("long", *offset, Some(0)))).count() as i64;
    assert!(taken as usize * 1000 < BUFFER_BYTES / 2);
    assert!(!merge.push(record("short", 0, None)) && !merge.push(record("short", 1, None)));
    assert_eq!(merge.regulate().stop, offsets(&[("long", taken), ("short", 2)]));

    for _ in 0..taken / 3 {
        merge.pop().unwrap();
    }
    assert_eq!(merge.regulate(), Flow::default());
    assert!(!drain(&mut merge).contains("short"));
    assert_eq!(merge.regulate().start, offsets(&[("long", taken)]));
}

//! `replay results`.

use serde_json::json;

use crate::{
    assert_refused, moment, report,
    support::{
        events::{With, created, paid},
        kafka::Record,
        pool::Pool,
    },
};

/// Sends results again, and gives their `seq`s. Each must be the very record that was sent at first.
#[track_caller]
fn resend(pool: &Pool, options: &str) -> Vec<u64> {
    let topic = &pool.topics.results;
    let ends = pool.kafka.end_offsets(topic);
    let preview = report(pool, &format!("replay results {options}"));
    assert_eq!(pool.kafka.end_offsets(topic), ends, "a preview sends nothing");
    report(pool, &format!("replay results {options} --execute"));

    let is_new = |record: &Record| record.offset >= ends[record.partition.unwrap() as usize];
    let (new, old): (Vec<_>, Vec<_>) = pool.kafka.read(topic).into_iter().partition(is_new);
    let whole = |record: &Record| (record.partition, record.key.clone(), record.value.clone(), record.headers.clone());
    assert!(new.iter().all(|again| old.iter().any(|first| whole(first) == whole(again))), "{new:?}");
    assert_eq!(preview["results"], new.len());
    let mut seqs: Vec<u64> = new.iter().map(|record| record.json()["seq"].as_u64().unwrap()).collect();
    seqs.sort_unstable();
    seqs
}

#[test]
fn results_are_sent_again_by_time_seq_or_order_but_never_before_their_first_time() {
    let pool = Pool::new("resend").init();
    pool.stock("TEA", 5);
    let first = moment();
    pool.send_in_order([created("A", "TEA", 1).with("metadata", json!({"a": 1})), created("B", "TEA", 9), paid("A")]);
    pool.drain();
    let second = moment();
    pool.send_in_order([paid("C")]);
    pool.drain();
    pool.stock("TEA", 7);

    assert_eq!(report(&pool, "replay results --seq 1-")["left_to_workers"], 1);
    for (options, want) in [
        ("--from earliest".into(), &[1, 2, 3, 4, 5][..]),
        ("--from latest".into(), &[]),
        (format!("--from {first} --to {second}"), &[2, 3, 4]),
        (format!("--from {second}"), &[5]),
        ("--seq 0-2".into(), &[1, 2]),
        ("--seq 4-".into(), &[4, 5]),
        ("--seq 99".into(), &[]),
        ("--order A --order C --order A".into(), &[2, 4, 5]),
    ] {
        assert_eq!(resend(&pool, &options), want, "{options}");
    }
    pool.drain();
    pool.audit().unwrap();
}

#[test]
fn entries_whose_times_are_out_of_order_are_found() {
    let pool = Pool::new("resend-skew").init();
    pool.send_in_order((1..=40).map(|order| paid(&order.to_string())));
    pool.drain();
    // An entry every ten seconds from 2020, with every other one from a clock that is 25 s behind.
    pool.database.rows("UPDATE stockd_entries SET decided_ms = 1577836800000 + seq * 10000 - (seq % 2) * 25000");
    let found = report(&pool, "replay results --from 2020-01-01T00:03:00Z --to 2020-01-01T00:04:00Z");
    assert_eq!(json!([found["results"], found["first"]["seq"], found["last"]["seq"]]), json!([6, 18, 25]));
}

#[test]
fn results_go_to_another_topic_but_not_to_a_wrong_one() {
    let pool = Pool::new("resend-topic").init();
    pool.stock("TEA", 5);
    pool.drain();
    let other = format!("{}.catch-up", pool.name);
    assert_refused(&pool, &format!("replay results --seq 1 --topic {other} --execute"), 2, "--create-topic");
    assert_refused(&pool, &format!("replay results --seq 1 --topic {} --execute", pool.topics.paid), 2, "for events");
    assert_refused(&pool, "replay results --order nobody --execute", 1, "no order \"nobody\"");
    report(&pool, &format!("replay results --seq 1 --topic {other} --create-topic"));
    assert_eq!(pool.kafka.partitions(&other), None);

    report(&pool, &format!("replay results --seq 1 --topic {other} --create-topic --execute"));
    let values = |topic| Vec::from_iter(pool.kafka.read(topic).into_iter().map(|record| record.value));
    let copies = values(&other);
    pool.kafka.delete_topics(&[&other]).unwrap();
    assert_eq!((copies.len(), copies), (1, values(&pool.topics.results)));
}

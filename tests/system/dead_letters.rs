//! A bad record is set aside with its cause, and the worker goes on.

use serde_json::json;

use crate::outcomes::words;
use crate::support::events::{With, created, paid, stock_set};
use crate::support::kafka::Record;
use crate::support::pool::Pool;

#[test]
fn a_dead_letter_is_the_original_record_with_its_cause() {
    let pool = Pool::new("dead-letter").init();
    let bad = Record::new(&pool.topics.created, created("A1", "TEA", 0).to_string())
        .keyed(*b"\xff key")
        .with_header("trace", *b"\x00\xfe")
        .on_partition(2);
    pool.kafka.send([pool.record(&created("A0", "TEA", 1)).on_partition(2), bad.clone()]);
    pool.drain();

    let [letter] = &pool.dead_letters()[..] else { panic!("{:?}", pool.dead_letters()) };
    assert_eq!((&letter.key, &letter.value), (&bad.key, &bad.value));
    assert!(letter.headers.contains(&bad.headers[0]));
    let header = |name| letter.header(&format!("stockd.error.{name}"));
    assert_eq!(
        ["code", "topic", "partition", "offset", "order_id"].map(header),
        ["invalid_field", &pool.topics.created, "2", "1", "A1"].map(Some)
    );
    assert!(header("message").unwrap().contains("quantity"));
    assert_eq!(header("truncated"), None);
    assert_eq!(pool.status("A1"), None);
}

#[test]
fn each_kind_of_bad_record_has_its_code_and_stops_nothing() {
    let pool = Pool::new("codes").init();
    let json = |event: serde_json::Value| event.to_string().into_bytes();
    let rows = [
        (b"not json".to_vec(), "malformed"),
        (b"{\"order_id\":\"\xff\"".to_vec(), "malformed"),
        (json(json!([1, 2])), "malformed"),
        (json(json!({"type": "order.nonsense", "order_id": "A1"})), "unknown_type"),
        (json(stock_set("count", "TEA", 5)), "unknown_type"),
        (json(json!({"type": "order.paid", "order_id": null})), "invalid_field"),
        (json(paid("A1").with("payment", "text")), "invalid_field"),
        (json(paid("A1").with("payment_id", "P1").with("unknown", true)), "awaiting_order"),
        (json(paid("A1").with("payment_id", "P2")), "conflict"),
        (json(created("A1", "TEA", 1)), "refund_due"),
    ];
    pool.kafka.send(rows.iter().map(|(value, _)| Record::new(&pool.topics.mixed, value.clone()).on_partition(0)));
    pool.drain();
    assert_eq!(words(&pool, &pool.topics.mixed), rows.map(|(_, word)| word));
    pool.audit().unwrap();
}

#[test]
fn a_record_that_is_read_again_is_stored_once_even_with_no_timestamp() {
    let pool = Pool::new("undated").init();
    let bad = |value| Record::new(&pool.topics.mixed, value).on_partition(0);
    pool.kafka.send([bad("dated"), bad("undated").at(-1)]);
    pool.drain();
    pool.ok(&["dlq", "ack", "--execute"]);
    pool.database.rows("UPDATE stockd_positions SET next_offset = start_offset");
    pool.drain();
    let stored = pool.database.rows("SELECT state, source_ms IS NULL AS undated FROM stockd_dead_letters ORDER BY id");
    assert_eq!(stored, [0, 1].map(|undated| json!({"state": "acknowledged", "undated": undated})));
}

use std::time::Duration;

use rdkafka::{
    Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
};
use serde_json::{Value, json};

use crate::support::{
    block_on,
    events::{With, amended, cancelled, created, paid, reduced, shipped},
    pool::Pool,
    wait_until,
};

#[expect(dead_code, reason = "the example's main")]
#[path = "../../examples/settlement.rs"]
mod example;

/// Runs the example in a new group until it has committed every result.
fn settle(pool: &Pool, group: &str) {
    let (topic, group) = (pool.topics.results.clone(), format!("{}-{group}", pool.name));
    let monitor: BaseConsumer = pool.kafka.consumer_config(&group).create().unwrap();
    let ends = pool.kafka.end_offsets(&topic);
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_range(&topic, 0, ends.len() as i32 - 1);

    let args = example::Args { brokers: pool.servers.kafka.clone(), topic, group, books: pool.database.url.clone() };
    let task = block_on(async { Some(tokio::spawn(async move { example::settle(&args).await.unwrap() })) }).unwrap();
    wait_until("settlement to reach the last result", || {
        assert!(!task.is_finished(), "the example failed");
        monitor.committed_offsets(partitions.clone(), Duration::from_secs(5)).is_ok_and(|committed| {
            committed.elements().iter().zip(&ends).all(|(at, &end)| end == 0 || at.offset() == Offset::Offset(end))
        })
    });
    task.abort();
}

#[test]
fn the_example_books_each_movement_of_money_once_however_often_it_sees_them() {
    let pool = Pool::new("settlement").init();
    pool.stock("TEA", 2);
    pool.send_in_order([
        created("kept", "TEA", 1),
        paid("kept").with("payment", json!({"amount": "12.50"})),
        created("Kept", "TEA", 1),
        paid("Kept"),
        created("late", "TEA", 1),
        paid("late"),
        cancelled("Kept"),
        created("unpaid", "TEA", 1),
        amended("unpaid", 1, "TEA", 1),
        reduced("unpaid", "less", "TEA", 1),
        amended("kept", 7, "TEA", 1),
        shipped("kept", "parcel", "TEA", 1),
        reduced("kept", "back", "TEA", 1).with("returned", true),
        reduced("Kept", "too late", "TEA", 1),
    ]);
    pool.drain();
    let results = pool.kafka.read(&pool.topics.results);
    pool.kafka.send([results.clone(), results].concat());

    // The second group starts again from the first result, as a consumer does that has lost its offsets.
    for group in ["first", "second"] {
        settle(&pool, group);
        assert_eq!(
            Value::from(pool.database.rows("SELECT order_id, type, payment FROM bookings ORDER BY order_id, type")),
            json!([
                {"order_id": "Kept", "type": "stock.confirmed", "payment": null},
                {"order_id": "Kept", "type": "stock.refund_due", "payment": null},
                {"order_id": "kept", "type": "stock.confirmed", "payment": r#"{"amount":"12.50"}"#},
                {"order_id": "late", "type": "stock.refund_due", "payment": null},
            ])
        );
        let adjustments =
            "SELECT order_id, version, status, revision, operation->>'$.id' id FROM adjustments ORDER BY 1, 2";
        assert_eq!(
            Value::from(pool.database.rows(adjustments)),
            json!([
                {"order_id": "kept", "version": 3, "status": "confirmed", "revision": 7, "id": null},
                {"order_id": "kept", "version": 5, "status": "confirmed", "revision": 7, "id": "back"},
                {"order_id": "unpaid", "version": 3, "status": "reserved", "revision": 1, "id": "less"},
            ])
        );
    }
}

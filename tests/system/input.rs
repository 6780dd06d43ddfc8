//! Which records are read, and as what.

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{FutureProducer, Producer};
use rdkafka::{Offset, TopicPartitionList};
use serde_json::{Value, json};

use crate::outcomes::words;
use crate::support::events::{cancelled, created, paid};
use crate::support::kafka::{Record, deliver};
use crate::support::pool::{Level, Pool};
use crate::support::{PATIENCE, wait_until};

/// Writes events to Kafka in a transaction, which the caller ends.
pub fn open_transaction(pool: &Pool, events: impl IntoIterator<Item = Value>) -> FutureProducer {
    let producer = pool.kafka.begin_transaction(&pool.name);
    deliver(&producer, events.into_iter().map(|event| pool.record(&event)));
    producer
}

#[test]
fn aborted_records_are_never_decided() {
    let pool = Pool::new("transactions").init();
    pool.stock("TEA", 100);
    let orders = |prefix: &'static str| (0..10).map(move |n| created(&format!("{prefix}-{n}"), "TEA", 1));
    open_transaction(&pool, orders("aborted-first")).abort_transaction(PATIENCE).unwrap();
    open_transaction(&pool, orders("committed")).commit_transaction(PATIENCE).unwrap();
    open_transaction(&pool, orders("aborted-last")).abort_transaction(PATIENCE).unwrap();
    pool.drain();

    let decided = pool.select("order_id", "stock_orders", "ORDER BY order_id");
    assert_eq!(decided, orders("committed").map(|event| json!({"order_id": event["order_id"]})).collect::<Vec<_>>());
    pool.audit().unwrap();
}

#[test]
fn a_partition_added_later_is_read_from_its_beginning() {
    let pool = Pool::new("new-partition").with("topics.partitions", "1").init();
    pool.stock("TEA", 10);
    let order_on = |partition, id| pool.record(&created(id, "TEA", 1)).on_partition(partition);

    pool.kafka.grow_topic(&pool.topics.created, 2);
    pool.kafka.send([order_on(1, "while-stopped")]);
    let _worker = pool.worker();
    pool.wait_for_status("while-stopped", "reserved");

    pool.kafka.grow_topic(&pool.topics.created, 3);
    pool.kafka.send([order_on(2, "while-running")]);
    pool.wait_for_status("while-running", "reserved");
}

#[test]
fn a_typed_topic_gives_its_records_their_type_whatever_they_say() {
    let pool = Pool::new("typed").init();
    let untyped = json!({"order_id": "untyped"});
    pool.kafka.send([untyped, cancelled("mislabelled")].map(|event| Record::new(&pool.topics.paid, event.to_string())));
    pool.drain();
    assert_eq!(pool.status("untyped").unwrap(), "awaiting_order");
    assert_eq!(pool.status("mislabelled").unwrap(), "awaiting_order");
}

#[test]
fn empty_records_and_ignored_types_are_skipped() {
    let pool = Pool::new("skips").with("input.ignore_types", "order.nonsense").init();
    pool.kafka.send([Record { value: None, ..Record::new(&pool.topics.mixed, "").keyed("A1").on_partition(0) }]);
    pool.send_in_order([json!({"type": "order.nonsense", "order_id": "A1"}), paid("A1")]);
    pool.drain();
    assert_eq!(words(&pool, &pool.topics.mixed), ["repeat", "repeat", "awaiting_order"]);
}

#[test]
fn mysql_rather_than_the_group_says_where_to_resume() {
    let pool = Pool::new("offsets").init();
    pool.stock("TEA", 10);
    let group: BaseConsumer = pool.kafka.consumer_config(&pool.name).create().unwrap();
    let at = |offset| {
        let mut offsets = TopicPartitionList::new();
        offsets.add_partition_offset(&pool.topics.mixed, 0, Offset::Offset(offset)).unwrap();
        offsets
    };

    let worker = pool.worker();
    pool.send_in_order([created("A1", "TEA", 1)]);
    wait_until("the offset to reach lag monitors", || group.committed_offsets(at(0), PATIENCE).unwrap() == at(1));
    worker.stop();

    pool.send_in_order([paid("A1")]);
    wait_until("the group to take an offset", || group.commit(&at(2), rdkafka::consumer::CommitMode::Sync).is_ok());
    pool.drain();
    assert_eq!(pool.level("TEA"), Level { on_hand: 9, reserved: 0, sold: 1 });
}

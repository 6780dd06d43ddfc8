//! `stockd init`, and where a new pool starts reading.

use jiff::{SignedDuration, Timestamp};

use crate::support::events::paid;
use crate::support::pool::Pool;
use crate::support::wait_until;

/// A pool that is not yet registered, on a topic where the order `old` has been paid.
fn pool_with_history(label: &str) -> Pool {
    let pool = Pool::new(label);
    pool.kafka.create_topic(&pool.topics.paid, 1, &[]);
    pool.send([paid("old")]);
    pool
}

fn orders_read(pool: &Pool) -> Vec<String> {
    pool.drain();
    pool.results().iter().map(|result| result["order_id"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn init_creates_what_is_missing_and_is_safe_to_repeat() {
    let pool = Pool::new("init").with("topics.partitions", "2");
    pool.kafka.create_topic(&pool.topics.paid, 1, &[]);
    let pool = pool.init();
    for (_, topic) in pool.topics.by_setting() {
        assert_eq!(pool.kafka.end_offsets(topic).len(), if topic == pool.topics.paid { 1 } else { 2 }, "{topic}");
    }

    pool.stock("TEA", 5);
    pool.send([paid("A1")]);
    let pool = pool.init();
    pool.drain();
    assert_eq!((pool.level("TEA").on_hand, pool.head()), (5, 2));
}

#[test]
fn commands_point_to_init_until_it_has_run() {
    let pool = Pool::new("no-init");
    pool.database.create().unwrap();
    for command in [&["run"][..], &["stock", "get", "TEA"]] {
        let output = pool.run(command);
        assert!(output.code != Some(0) && output.stderr.contains("stockd init"), "{command:?}: {output:?}");
    }
}

#[test]
fn topics_that_hold_records_need_a_start() {
    let pool = pool_with_history("needs-start");
    assert!(pool.run(&["init"]).expect_code(2).stderr.contains("--start"));
    pool.run(&["init", "--start", "whenever"]).expect_code(2);
    pool.ok(&["init", "--start", "earliest"]);
    assert_eq!(orders_read(&pool), ["old"]);
}

#[test]
fn the_start_never_moves() {
    let pool = pool_with_history("start-latest");
    pool.ok(&["init", "--start", "latest"]);
    pool.send([paid("new")]);
    pool.run(&["init", "--start", "earliest"]);
    pool.run(&["init", "--start", "latest"]);
    assert_eq!(orders_read(&pool), ["new"]);
}

#[test]
fn the_start_can_be_a_time() {
    let pool = pool_with_history("start-time");
    let start = Timestamp::now() + SignedDuration::from_millis(5);
    wait_until("the start to pass", || Timestamp::now() > start + SignedDuration::from_millis(5));
    pool.send([paid("new")]);
    pool.ok(&["init", "--start", &format!("{start:.3}")]);
    assert_eq!(orders_read(&pool), ["new"]);
}

#[test]
fn the_start_can_be_an_age() {
    let pool = pool_with_history("start-age");
    pool.ok(&["init", "--start", "2h"]);
    assert_eq!(orders_read(&pool), ["old"]);
}

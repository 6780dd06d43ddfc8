//! Input that Kafka no longer has where the pool left off.

use std::fs::File;
use std::ops::Range;

use serde_json::json;

use super::assert_stopped;
use crate::servers::{Kafka, heavy_turn};
use crate::support::events::{created, paid};
use crate::support::kafka::Record;
use crate::support::pool::{Level, Pool};
use crate::support::process::Output;
use crate::support::servers::Servers;
use crate::support::wait_until;

/// Each payment makes one entry. The producer is new, as an old one would not know that the log has changed.
fn pay(pool: &Pool, orders: Range<u64>) {
    let records = orders.map(|order| pool.record(&paid(&format!("A{order}"))).on_partition(0));
    crate::support::kafka::Kafka::new(&pool.servers.kafka).send(records);
}

fn make_anew(pool: &Pool, topic: &str) {
    pool.kafka.remove_topic(topic);
    pool.kafka.create_topic(topic, 1, &[]);
}

#[track_caller]
fn assert_stops_and_then_decides(pool: &Pool, stop: Output, cause: &str, entries: u64) {
    assert!(stop.stderr.contains(cause) && stop.stderr.contains(&pool.topics.paid), "{stop:?}");
    assert_stopped(stop);
    pool.run(&["recover", "--execute"]).expect_code(1);
    pool.ok(&["recover", "--accept-loss", "--execute"]);
    pool.drain();
    assert_eq!(pool.head(), entries);
}

#[test]
fn events_that_retention_deleted_unread_stop_the_pool() {
    let pool = Pool::new("retention").init();
    let order = |id| Record::new(&pool.topics.created, created(id, "TEA", 1).to_string()).on_partition(0);
    pool.stock("TEA", 10);
    pool.kafka.send([order("read")]);
    pool.drain();

    // Deleting what has been read is no loss.
    pool.kafka.delete_before(&pool.topics.created, 0, 1);
    pool.drain();

    pool.kafka.send(["lost-1", "lost-2", "kept"].map(order));
    pool.kafka.delete_before(&pool.topics.created, 0, 3);
    let stop = pool.run(&["run"]);
    assert!(stop.stderr.contains(&pool.topics.created), "{stop:?}");
    assert_stopped(stop);
    pool.run(&["recover", "--execute"]).expect_code(1);
    assert_stopped(pool.run(&["run"]));
    assert_eq!(pool.status("kept"), None);

    let report = pool.ok(&["recover", "--accept-loss", "--execute", "--json"]).json();
    let lost = json!({"topic": pool.topics.created, "partition": 0, "from_offset": 1, "to_offset": 3, "resumes_at": 3});
    assert_eq!(report["lost_input"], json!([lost]));
    pool.drain();
    assert_eq!(pool.status("kept").as_deref(), Some("reserved"));
    assert_eq!(pool.level("TEA"), Level { on_hand: 10, reserved: 2, sold: 0 });
}

#[test]
fn a_topic_that_was_made_anew_stops_the_pool_however_far_it_has_grown() {
    let pool = Pool::new("topic-anew").init();
    // While nothing has been read from it, nothing can be passed over.
    pool.kafka.remove_topic(&pool.topics.paid);
    pool.ok(&["init"]);
    pool.kafka.send([pool.record(&paid("on a partition that will go")).on_partition(2)]);
    pay(&pool, 1..5);
    pool.drain();

    for count in [8, 8, 1] {
        make_anew(&pool, &pool.topics.paid);
        let head = pool.head();
        pay(&pool, head..head + count);
        assert_stops_and_then_decides(&pool, pool.run(&["run", "--until-idle"]), "made anew", head + count);
    }
}

#[test]
fn a_topic_that_is_made_anew_under_a_worker_or_before_the_first_stops_the_pool() {
    let pool = Pool::new("anew-unseen");
    pool.kafka.create_topic(&pool.topics.paid, 1, &[]);
    pay(&pool, 100..103);
    pool.ok(&["init", "--start", "latest"]);
    make_anew(&pool, &pool.topics.paid);
    pay(&pool, 0..5);
    assert_stops_and_then_decides(&pool, pool.run(&["run", "--until-idle"]), "made anew", 5);

    let mut worker = pool.worker();
    worker.wait_for_log("reading partitions");
    worker.freeze();
    make_anew(&pool, &pool.topics.paid);
    pay(&pool, 5..13);
    worker.thaw();
    assert_stops_and_then_decides(&pool, worker.wait(), "made anew", 13);
}

#[test]
fn a_log_that_was_cut_short_and_has_grown_again_stops_the_pool() {
    let _turn = heavy_turn();
    let mut kafka = Kafka::start();
    let servers = Servers { kafka: kafka.brokers(), ..Servers::shared() };
    let pools =
        ["cut-stopped", "cut-frozen"].map(|label| Pool::on(servers.clone(), label).with("topics.partitions", "1"));
    let pools = pools.map(Pool::init);
    let logs = pools.each_ref().map(|pool| {
        pay(pool, 0..2);
        let log = File::options().write(true).open(kafka.log_file(&pool.topics.paid)).unwrap();
        let length = log.metadata().unwrap().len();
        pay(pool, 2..5);
        pool.drain();
        (log, length)
    });
    let [stopped, frozen] = &pools;
    let mut worker = frozen.worker();
    frozen.send([created("seen", "TEA", 1)]);
    wait_until("the worker to read", || frozen.results().len() == 6);
    worker.freeze();

    kafka.kill();
    logs.into_iter().for_each(|(log, length)| log.set_len(length).unwrap());
    kafka.restart();
    pools.iter().for_each(|pool| pay(pool, 5..13));
    worker.thaw();
    assert_stops_and_then_decides(stopped, stopped.run(&["run", "--until-idle"]), "cut short", 13);
    assert_stops_and_then_decides(frozen, worker.wait(), "cut short", 14);
}

#[test]
fn a_partition_that_is_not_listed_yet_or_a_position_that_was_moved_back_is_no_loss() {
    let pool = Pool::new("no-loss").with("topics.partitions", "1").init();
    pay(&pool, 0..3);
    pool.drain();
    pool.database.rows(&format!(
        "INSERT INTO stockd_positions VALUES (1, '{0}', 1, 0, 7); \
         UPDATE stockd_positions SET next_offset = 1 WHERE topic = '{0}' AND partition_no = 0; \
         UPDATE stockd_landmarks SET record_digest = 'of an older log' WHERE topic = '{0}'",
        pool.topics.paid
    ));
    pool.drain();
    assert_eq!(pool.ok(&["recover", "--json"]).json()["needs_recovery"], false);
}

#[test]
fn marks_in_a_result_topic_that_was_made_anew_hide_no_result() {
    let pool = Pool::new("results-anew").with("topics.partitions", "1").init();
    pay(&pool, 0..2);
    pool.drain();
    let tables = ["pools", "entries", "statuses", "positions", "progress", "landmarks"];
    let each = |sql: &str| pool.database.rows(&tables.map(|table| sql.replace('#', table)).concat());
    each("CREATE TABLE backup_# SELECT * FROM stockd_#;");
    make_anew(&pool, &pool.topics.results);
    pay(&pool, 2..6);
    pool.drain();

    each("DELETE FROM stockd_#; INSERT INTO stockd_# SELECT * FROM backup_#;");
    let report = pool.ok(&["recover", "--json"]).json();
    assert_eq!((&report["restorable"], &report["lost"]), (&json!(4), &json!([])));
}

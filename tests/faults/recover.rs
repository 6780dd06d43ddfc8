//! The two stops, and `stockd recover` as the way on.

use std::ops::Range;

use rdkafka::admin::AdminOptions;
use rdkafka::{Offset, TopicPartitionList};
use serde_json::Value;

use crate::checker::History;
use crate::servers::{Backup, Link, Mysql, Proxy, heavy_turn};
use crate::support::events::{created, paid};
use crate::support::kafka::Record;
use crate::support::pool::{Level, Pool};
use crate::support::process::Output;
use crate::support::servers::Servers;
use crate::support::{block_on, wait_until};

const SOLD_OUT: Level = Level { on_hand: 0, reserved: 0, sold: 10 };

#[track_caller]
fn assert_stopped(output: Output) {
    let stderr = output.expect_code(1).stderr;
    assert!(stderr.contains("stockd recover"), "{stderr}");
}

/// Each buyer orders one unit and pays, which makes two entries in either order.
fn sell(pool: &Pool, buyers: Range<u32>) {
    let results = pool.results().len() + 2 * buyers.len();
    pool.send(buyers.map(|buyer| format!("buyer-{buyer}")).flat_map(|id| [created(&id, "TEA", 1), paid(&id)]));
    wait_until("the buyers' results", || pool.results().len() == results);
}

/// Sells all ten units, and takes a backup after the fourth.
fn sell_out_past_a_backup(pool: &Pool, mysql: &Mysql) -> Backup {
    pool.stock("TEA", 10);
    sell(pool, 0..4);
    let backup = mysql.back_up(&pool.database.name);
    sell(pool, 4..10);
    assert_eq!(pool.level("TEA"), SOLD_OUT);
    backup
}

#[track_caller]
fn assert_recovers_everything(pool: &Pool, published: &[Value]) {
    pool.run(&["recover"]);
    assert_eq!(pool.head(), 9, "a preview changes nothing");
    pool.ok(&["recover", "--execute"]);
    assert_eq!(pool.level("TEA"), SOLD_OUT);

    pool.send([created("latecomer", "TEA", 1)]);
    pool.drain();
    assert_eq!(pool.status("latecomer").as_deref(), Some("rejected"));
    assert_eq!(pool.results()[..published.len()], *published);
    assert_eq!(History::of(pool).assert_valid().len(), published.len() + 1);
}

/// Deletes a partition's records before `offset`, as retention does.
fn delete_before(pool: &Pool, topic: &str, partition: i32, offset: i64) {
    let mut offsets = TopicPartitionList::new();
    offsets.add_partition_offset(topic, partition, Offset::Offset(offset)).unwrap();
    let deleted = block_on(pool.kafka.admin().delete_records(&offsets, &AdminOptions::new())).unwrap();
    deleted.elements()[0].error().unwrap();
}

/// The cases share a server, since one is slow to start.
#[test]
fn after_mysql_is_restored_from_a_backup() {
    let _turn = heavy_turn();
    let mysql = Mysql::start();
    let pool = |label| Pool::on(Servers { mysql: mysql.url(), ..Servers::shared() }, label);
    running_workers_stop_and_sold_units_stay_sold(pool("restored"), &mysql);
    the_result_topic_alone_reveals_the_loss(pool("restored-cold").init(), &mysql);
    a_gap_in_the_results_must_be_accepted(pool("restored-gap").with("topics.partitions", "1").init(), &mysql);
}

fn running_workers_stop_and_sold_units_stay_sold(pool: Pool, mysql: &Mysql) {
    let route = Proxy::to(mysql.port);
    let url = route.reroute(&pool.database.url);
    let pool = pool.with("mysql.url", &url).init();
    let workers = [pool.worker(), pool.worker()];
    let backup = sell_out_past_a_backup(&pool, mysql);
    let published = pool.results();

    route.set(Link::Refusing);
    mysql.restore(&backup);
    pool.send([created("latecomer", "TEA", 1)]);
    route.set(Link::Healthy);
    workers.into_iter().for_each(|worker| assert_stopped(worker.wait()));
    assert_eq!(pool.results(), published);
    assert_recovers_everything(&pool, &published);
}

fn the_result_topic_alone_reveals_the_loss(pool: Pool, mysql: &Mysql) {
    let worker = pool.worker();
    let backup = sell_out_past_a_backup(&pool, mysql);
    worker.stop();
    let published = pool.results();

    mysql.restore(&backup);
    pool.empty_redis().unwrap();
    assert_stopped(pool.run(&["run"]));
    assert_stopped(pool.run(&["stock", "adjust", "TEA", "1"]));
    assert_recovers_everything(&pool, &published);
}

fn a_gap_in_the_results_must_be_accepted(pool: Pool, mysql: &Mysql) {
    let worker = pool.worker();
    pool.stock("TEA", 10);
    sell(&pool, 0..4);
    let backup = mysql.back_up(&pool.database.name);
    sell(&pool, 4..5);
    let gap_end = pool.kafka.end_offsets(&pool.topics.results)[0];
    sell(&pool, 5..10);
    worker.stop();
    let published = pool.results();

    mysql.restore(&backup);
    delete_before(&pool, &pool.topics.results, 0, gap_end);
    assert_stopped(pool.run(&["run"]));
    let refusal = pool.run(&["recover", "--execute"]).expect_code(1);
    assert!(format!("{}{}", refusal.stdout, refusal.stderr).contains("--accept-loss"), "{refusal:?}");
    assert_eq!(pool.head(), 9);

    pool.ok(&["recover", "--accept-loss", "--execute"]);
    let ledger = pool.select("id, type", "stock_ledger", "ORDER BY seq");
    assert_eq!(ledger.len(), published.len());
    for (seq, (entry, result)) in (1..).zip(ledger.iter().zip(&published)) {
        let lost = (10..=11).contains(&seq);
        assert_eq!(entry["type"], if lost { "stock.lost" } else { result["type"].as_str().unwrap() });
        assert_eq!(entry["id"] == result["id"], !lost, "the id at seq {seq}");
    }

    // The lost buyer's events are still in Kafka, and are decided again.
    pool.drain();
    assert_eq!(pool.status("buyer-4").as_deref(), Some("confirmed"));
    assert_eq!(pool.level("TEA"), SOLD_OUT);
}

#[test]
fn events_that_retention_deleted_unread_stop_the_pool() {
    let pool = Pool::new("retention").init();
    let order = |id| Record::new(&pool.topics.created, created(id, "TEA", 1).to_string()).on_partition(0);
    pool.stock("TEA", 10);
    pool.kafka.send([order("read")]);
    pool.drain();

    // Deleting what has been read is no loss.
    delete_before(&pool, &pool.topics.created, 0, 1);
    pool.drain();

    pool.kafka.send(["lost-1", "lost-2", "kept"].map(order));
    delete_before(&pool, &pool.topics.created, 0, 3);
    let stop = pool.run(&["run"]);
    assert!(stop.stderr.contains(&pool.topics.created), "{stop:?}");
    assert_stopped(stop);
    pool.run(&["recover", "--execute"]).expect_code(1);
    assert_stopped(pool.run(&["run"]));
    assert_eq!(pool.status("kept"), None);

    pool.ok(&["recover", "--accept-loss", "--execute"]);
    pool.drain();
    assert_eq!(pool.status("kept").as_deref(), Some("reserved"));
    assert_eq!(pool.level("TEA"), Level { on_hand: 10, reserved: 2, sold: 0 });
}

//! A worker outlasts a server that is away, and the other workers outlast a frozen one.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::Value;
use sqlx::{Connection, MySqlConnection};

use crate::sale::Sale;
use crate::servers::{Kafka, Mysql, Proxy, heavy_turn};
use crate::support::pool::Pool;
use crate::support::process::Worker;
use crate::support::servers::Servers;
use crate::support::{block_on, wait_until};

/// Longer than the group's session and than any hold, and time for many retries.
const OUTAGE: Duration = Duration::from_secs(8);

/// The worker's log lines, without the first `skip`.
fn log(worker: &Worker, skip: usize) -> Vec<Value> {
    worker.logs().lines().skip(skip).map(|line| serde_json::from_str(line).expect(line)).collect()
}

#[track_caller]
fn assert_complains_once(log: &[Value], server: &str) {
    let mut complaints = HashMap::<_, usize>::new();
    for line in log.iter().filter(|line| line["level"] == "WARN" || line["level"] == "ERROR") {
        let mut line = line.clone();
        line["timestamp"].take();
        *complaints.entry(line.to_string()).or_default() += 1;
    }
    assert!(complaints.keys().any(|line| line.contains(server)), "nothing names {server}: {complaints:#?}");
    assert!(complaints.len() <= 3 && complaints.values().all(|&count| count == 1), "a noisy log: {complaints:#?}");
}

// In these tests, the checker rejects any dead letter that the load itself did not deserve.

#[test]
fn a_worker_stays_in_the_group_while_mysql_is_down() {
    let _turn = heavy_turn();
    let mut mysql = Mysql::start();
    let pool = Pool::on(Servers { mysql: mysql.url(), ..Servers::shared() }, "mysql-down");
    let pool = Sale::prepare(pool.with("log.format", "json"));
    let mut worker = pool.worker();
    let sale = Sale::start(&pool);

    let before = log(&worker, 0).len();
    mysql.kill();
    worker.wait_for_log("MySQL is unavailable");
    std::thread::sleep(OUTAGE);
    assert_complains_once(&log(&worker, before), "MySQL");
    mysql.restart();

    sale.wait_until_flowing();
    assert_eq!(worker.logs().matches("reading partitions").count(), 1);
    sale.finish(&pool, [worker]);
}

#[test]
fn a_worker_goes_on_after_kafka_was_down_or_went_silent() {
    let _turn = heavy_turn();
    let mut kafka = Kafka::start();
    let pool = Pool::on(Servers { kafka: kafka.brokers(), ..Servers::shared() }, "kafka-down");
    let pool = Sale::prepare(pool.with("kafka.brokers", &kafka.proxied_brokers()).with("log.format", "json"));
    let mut worker = pool.worker();
    let sale = Sale::start(&pool);

    let before = log(&worker, 0).len();
    kafka.kill();
    worker.wait_for_log("Kafka is unavailable");
    std::thread::sleep(OUTAGE);
    assert_complains_once(&log(&worker, before), "Kafka");
    kafka.restart();
    sale.wait_until_flowing();

    kafka.proxy.silence_open_connections();
    sale.finish(&pool, [worker]);
}

#[test]
fn a_worker_gives_up_on_mysql_connections_that_went_silent() {
    let pool = Pool::new("mysql-silent");
    let route = Proxy::to(url::Url::parse(&pool.database.url).unwrap().port().unwrap());
    let url = route.reroute(&pool.database.url);
    let pool = Sale::prepare(pool.with("mysql.url", &url));
    let worker = pool.worker();
    let sale = Sale::start(&pool);

    route.silence_open_connections();
    sale.finish(&pool, [worker]);
}

/// Freezes one of two workers while both queue for the pool's row, which it is then given.
fn freeze_holding_the_lock(pool: &Pool, worker: &mut Worker) {
    let mut session = block_on(MySqlConnection::connect(&pool.database.url)).unwrap();
    block_on(sqlx::raw_sql("BEGIN; SELECT id FROM stockd_pools FOR UPDATE").execute(&mut session)).unwrap();
    let waiting = "SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE '%FOR UPDATE'";
    wait_until("both workers to wait for the row", || pool.database.rows(waiting).len() >= 2);
    worker.freeze();
    block_on(session.close()).unwrap();
}

#[test]
fn a_frozen_worker_does_not_block_the_other() {
    let pool = Sale::prepare(Pool::new("frozen"));
    let mut workers = [pool.worker(), pool.worker()];
    let sale = Sale::start(&pool);

    // One of the two has the publisher's turn when it freezes.
    for worker in &mut workers {
        freeze_holding_the_lock(&pool, worker);
        sale.wait_until_flowing();
        worker.thaw();
    }
    sale.finish(&pool, workers);
}

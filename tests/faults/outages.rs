//! A worker outlasts a server that is away, and one that cannot decide gives way.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::sale::Sale;
use crate::servers::{Kafka, Link, Mysql, Proxy, Redis, heavy_turn};
use crate::support::events::paid;
use crate::support::kafka::Record;
use crate::support::pool::{Pool, variable};
use crate::support::process::{Worker, peak_megabytes};
use crate::support::servers::Servers;
use crate::support::wait_until;

/// Longer than the lease and than any hold, and time for many retries.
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
fn a_worker_keeps_its_place_while_mysql_is_down() {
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

/// A broker takes any batch from a producer that it does not know, so the second must wait for the first one's fate.
#[test]
fn a_first_batch_that_kafka_refuses_is_neither_lost_nor_overtaken() {
    let _turn = heavy_turn();
    let kafka = Kafka::start();
    let pool = Pool::on(Servers { kafka: kafka.brokers(), ..Servers::shared() }, "refused")
        .with("kafka.brokers", &kafka.proxied_brokers())
        .with("kafka.properties.batch_num_messages", "1")
        .with("kafka.properties.max_in_flight", "5")
        .with("topics.partitions", "1")
        .init();
    let ids = Vec::from_iter((0..20).map(|id| id.to_string()));
    let published_despite_a_refusal = |topic: &str, events: Vec<String>| {
        pool.send_in_order(events);
        kafka.refuse_next_batch(topic);
        pool.drain();
        assert!(kafka.proxy.has_edited());
        pool.kafka.read(topic)
    };

    let results =
        published_despite_a_refusal(&pool.topics.results, ids.iter().map(|id| paid(id).to_string()).collect());
    assert_eq!(Vec::from_iter(results.iter().map(|result| str::from_utf8(result.key.as_ref().unwrap()).unwrap())), ids);
    let letters = published_despite_a_refusal(&pool.topics.dead_letters, ids.clone());
    assert_eq!(Vec::from_iter(letters.iter().map(Record::text)), ids);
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

#[test]
fn a_worker_goes_on_with_the_one_connection_that_it_may_have() {
    for mode in ["redis", "mysql"] {
        let pool = Sale::prepare(Pool::new("one-connection"));
        pool.ok(&["mode", mode]);
        let (user, database) = (&pool.name, &pool.database.name);
        pool.database.rows(&format!(
            "CREATE USER '{user}' IDENTIFIED BY 'secret' WITH MAX_USER_CONNECTIONS 1; GRANT ALL ON {database}.* TO '{user}'"
        ));
        let mut url = url::Url::parse(&pool.database.url).unwrap();
        url.set_username(user).and_then(|()| url.set_password(Some("secret"))).unwrap();
        let mut command = pool.command(&["run"]);
        command.env(variable("mysql.url"), url.as_str());
        let mut worker = pool.spawn(command);
        worker.wait_for_log("worker is ready");
        let connections =
            || pool.database.rows(&format!("SELECT id FROM information_schema.processlist WHERE user = '{user}'"));

        let (first, sale) = (connections(), Sale::start(&pool));
        pool.wait_for_entries(pool.head() + 300);
        assert_eq!(connections(), first, "{}", worker.logs());
        sale.finish(&pool, [worker]);
        pool.database.rows(&format!("DROP USER '{user}'"));
    }
}

/// The backlog is 600 MB, and under a megabyte in Kafka. Its bulk is in a header, which costs no time to decode.
#[test]
fn a_backlog_stays_in_kafka_while_nothing_can_be_committed() {
    const RECORDS: u64 = 12_000;
    let pool = Pool::new("bounded").init();
    let record = |order: u64| Record::new(&pool.topics.paid, paid(&order.to_string()).to_string());
    pool.kafka.send_compressed((0..RECORDS).map(|order| record(order).with_header("bulk", vec![b'x'; 50_000])));

    let lock = pool.lock();
    let mut worker = pool.worker();
    worker.wait_for_log("MySQL is busy");
    drop(lock);
    pool.wait_for_entries(RECORDS);
    let most = peak_megabytes(worker.pid());
    assert!(most < 300.0, "it held {most:.0} MB, so over half of the backlog");
}

/// Freezes the leader while it queues for the pool's row, which it is then given.
fn freeze_holding_the_lock(pool: &Pool, worker: &mut Worker) {
    let _lock = pool.lock();
    let waiting = "SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'SELECT (SELECT%FOR UPDATE%'";
    wait_until("the leader to wait for the row", || !pool.database.rows(waiting).is_empty());
    worker.freeze();
}

#[test]
fn a_frozen_worker_does_not_block_the_other() {
    let pool = Sale::prepare(Pool::new("frozen"));
    let mut workers = [pool.leader(), pool.worker()];
    let sale = Sale::start(&pool);

    // The second takes over from the first, and the first takes over again.
    for worker in &mut workers {
        freeze_holding_the_lock(&pool, worker);
        sale.wait_until_flowing();
        worker.thaw();
    }
    sale.finish(&pool, workers);
}

/// The leader reaches one server by `route`, which then goes silent. The other worker reaches it directly.
#[track_caller]
fn assert_gives_way(pool: Pool, setting: &str, by_route: &str, route: &Proxy) {
    let pool = Sale::prepare(pool.with("fallback.after", "never"));
    let mut command = pool.command(&["run"]);
    command.env(variable(setting), by_route);
    let mut cut_off = pool.spawn(command);
    cut_off.wait_for_log("leading the pool");
    let (healthy, sale) = (pool.worker(), Sale::start(&pool));

    let cut = Instant::now();
    route.set(Link::BlackHole);
    wait_until("the healthy worker to lead", || healthy.is_leading());
    assert!(cut.elapsed() < Duration::from_secs(15), "it led only after {:?}", cut.elapsed());
    sale.wait_until_flowing();
    route.set(Link::Healthy);
    wait_until("the other to stand by", || !cut_off.is_leading());
    sale.finish(&pool, [cut_off, healthy]);
}

#[test]
fn a_leader_that_is_cut_off_from_mysql_gives_way() {
    let pool = Pool::new("mysql-cut");
    let route = Proxy::to(url::Url::parse(&pool.database.url).unwrap().port().unwrap());
    let url = route.reroute(&pool.database.url);
    assert_gives_way(pool, "mysql.url", &url, &route);
}

#[test]
fn a_leader_that_is_cut_off_from_redis_gives_way() {
    let redis = Redis::start();
    let route = Proxy::to(redis.port);
    assert_gives_way(
        Pool::new("redis-cut").with("redis.url", &redis.url()),
        "redis.url",
        &route.reroute(&redis.url()),
        &route,
    );
}

#[test]
fn a_leader_that_is_cut_off_from_kafka_gives_way() {
    let _turn = heavy_turn();
    let kafka = Kafka::start();
    let pool = Pool::on(Servers { kafka: kafka.brokers(), ..Servers::shared() }, "kafka-cut");
    assert_gives_way(pool, "kafka.brokers", &kafka.proxied_brokers(), &kafka.proxy);

    // Its old connections still answer, but the new partition takes a new reader, which gets none.
    let pool = Pool::on(Servers { kafka: kafka.brokers(), ..Servers::shared() }, "kafka-full").init();
    let mut command = pool.command(&["run"]);
    command.env(variable("kafka.brokers"), kafka.proxied_brokers());
    let _cut_off = pool.spawn(command);
    pool.send([paid("before")]);
    wait_until("the first result", || pool.results().len() == 1);
    let _healthy = pool.worker();
    kafka.proxy.set(Link::Full);
    pool.kafka.grow_topic(&pool.topics.paid, 4);
    pool.kafka.send([pool.record(&paid("after")).on_partition(3)]);
    pool.wait_for_status("after", "awaiting_order");
}

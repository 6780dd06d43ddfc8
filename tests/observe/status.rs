//! `stockd status`.

use rdkafka::producer::Producer;
use serde_json::{Value, json};

use crate::browser::Browser;
use crate::servers::Link;
use crate::site::{Site, proxy_mysql};
use crate::support::events::{With, cancelled, created, paid};
use crate::support::kafka::deliver;
use crate::support::pool::Pool;
use crate::support::{PATIENCE, now, wait_for, wait_until};

pub fn status(pool: &Pool) -> Value {
    pool.ok(&["status", "--json"]).json()
}

fn lag(status: &Value, topic: &str) -> Value {
    status["lag"].as_array().unwrap().iter().find(|lag| lag["topic"] == topic).unwrap()["events"].clone()
}

pub fn subjects(status: &Value) -> Vec<&str> {
    status["problems"].as_array().unwrap().iter().map(|problem| problem["subject"].as_str().unwrap()).collect()
}

#[test]
fn status_counts_what_waits() {
    // The grace keeps the worker from expiring the short hold.
    let mut pool = Pool::new("status").with("holds.grace", "1h").init();
    pool.stock("TEA", 5);
    pool.send([created("A1", "TEA", 1), created("A2", "TEA", 1).with("hold_seconds", 1), paid("A3")]);
    pool.send_in_order(["not JSON"]);

    let before = status(&pool);
    let topics = [&pool.topics.created, &pool.topics.paid, &pool.topics.mixed, &pool.topics.stock];
    assert_eq!(topics.map(|topic| lag(&before, topic)), [2, 1, 1, 0]);
    assert_eq!(
        (&before["mode"], &before["entries"], &before["unpublished"]["count"]),
        (&json!("redis"), &json!(1), &json!(1))
    );
    assert_eq!(subjects(&before), ["worker_running"]);

    let worker = pool.worker();
    let is_idle = |status: &Value| {
        status["entries"] == 4
            && status["unpublished"]["count"] == 0
            && topics.iter().all(|topic| lag(status, topic) == 0)
    };
    let after = wait_for("the worker to catch up", || Some(status(&pool)).filter(is_idle));
    assert_eq!(subjects(&after), ["open_dead_letters"]);
    assert_eq!((&after["health"], &after["open_holds"]), (&json!("attention"), &json!(2)));
    assert_eq!(after["overdue_holds"], json!({"count": 0, "more": false, "oldest_seconds": null}));
    worker.stop();

    pool.set("holds.grace", "0s");
    wait_until("the hold and the payment to age", || {
        let status = status(&pool);
        [&status["overdue_holds"], &status["awaiting_order"]]
            .iter()
            .all(|pile| pile["oldest_seconds"].as_u64() >= Some(1))
    });
    let table = pool.ok(&["status"]).stdout;
    for row in [
        "open holds               2",
        "overdue holds            1",
        "paid, never created      1",
        "open dead letters        1",
    ] {
        assert!(table.contains(row), "no {row:?} in\n{table}");
    }
}

#[test]
fn ten_events_that_have_waited_an_hour_are_trouble() {
    let pool = Pool::new("old-lag").init();
    let hour_ago = now() - 3_600_000;
    pool.kafka.send((0..10).map(|number| pool.record(&paid(&format!("A{number}"))).at(hour_ago + number * 60_000)));
    let waiting = status(&pool);
    let oldest = |status: &Value| {
        Vec::from_iter(status["lag"].as_array().unwrap().iter().filter_map(|lag| lag["oldest_seconds"].as_u64()))
    };
    assert!(matches!(oldest(&waiting)[..], [3_600..3_700]), "{waiting}");
    assert_eq!((subjects(&waiting), &waiting["catching_up"]), (vec!["worker_running", "lag"], &json!(false)));
    assert!(pool.ok(&["status"]).stdout.contains("10 events wait in Kafka, the oldest for 6"));

    // A worker that finds the pool's row locked stays behind.
    let lock = pool.lock();
    let site = Site::open(&pool);
    let metric = format!("stockd_lag_oldest_seconds{{pool=\"{}\",topic=\"{}\"}} 36", pool.name, pool.topics.paid);
    wait_until("the pool to be catching up", || site.get("/v1/status").json()["catching_up"] == true);
    wait_until("the metric", || site.get("/metrics").body.contains(&metric));
    assert!(pool.ok(&["status"]).stdout.contains("Catching up: 10 events"));
    Browser::open(&format!("http://{}/", site.address)).wait_for_text("#topics", "10, oldest 6");

    drop(lock);
    // If the browser was slow, the lock has lasted long enough to be a problem too, and for a moment it still is.
    wait_until("the pool to be well", || pool.run(&["status", "--json"]).json()["health"] == "ok");
    let caught_up = wait_for("the lag to end", || Some(status(&pool)).filter(|status| oldest(status).is_empty()));
    assert_eq!((&caught_up["health"], &caught_up["catching_up"]), (&json!("ok"), &json!(false)));
}

#[test]
fn the_count_of_holds_follows_every_way_out_and_is_mended() {
    let pool = Pool::new("holds").with("holds.grace", "0s").init();
    pool.stock("TEA", 5);
    let _worker = pool.worker();
    let order = |id| created(id, "TEA", 1);
    let held = [order("paid"), order("cancelled"), order("open"), order("expired").with("hold_seconds", 1)];
    let never_held = [created("rejected", "TEA", 9), paid("rejected"), paid("early"), order("early")];
    pool.send_in_order(held.into_iter().chain(never_held).chain([paid("paid"), cancelled("cancelled")]));
    pool.wait_for_status("expired", "expired");
    assert_eq!(status(&pool)["open_holds"], 1);

    pool.database.rows("DELETE FROM stockd_statuses; UPDATE stockd_pools SET open_holds = 0");
    pool.run(&["reconcile", "--deep", "--repair"]);
    assert_eq!(status(&pool)["open_holds"], 1);
}

#[test]
fn counting_stops_at_a_hundred_thousand() {
    let pool = Pool::new("many").init();
    let add_early_payments = |numbers: &str| {
        pool.database.rows(&format!(
            "SET cte_max_recursion_depth = 100000; INSERT INTO stockd_statuses \
             WITH RECURSIVE numbers (n) AS ({numbers}) SELECT id, n, 'awaiting_order', n, 1 FROM stockd_pools, numbers"
        ));
        let pile = wait_for("the count", || status(&pool).get("awaiting_order").cloned());
        (pile["count"].clone(), pile["more"].clone())
    };
    let up_to_the_limit = "SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 100000";
    assert_eq!(add_early_payments(up_to_the_limit), (json!(100_000), json!(false)));
    assert_eq!(add_early_payments("SELECT 0"), (json!(100_000), json!(true)));
    wait_until("the table to show it", || pool.ok(&["status"]).stdout.contains("never created: 100000+"));
}

#[test]
fn a_transactions_marker_is_not_lag() {
    let pool = Pool::new("markers").init();
    let _worker = pool.worker();
    let producer = pool.kafka.begin_transaction(&pool.name);
    deliver(&producer, [pool.record(&paid("A1"))]);
    assert_eq!(lag(&status(&pool), &pool.topics.paid), 1);
    producer.commit_transaction(PATIENCE).unwrap();
    wait_until("the marker", || pool.kafka.end_offsets(&pool.topics.paid).contains(&2));
    wait_until("the lag to end", || lag(&status(&pool), &pool.topics.paid) == 0);
}

#[test]
fn a_stop_is_shown_with_its_reason() {
    let pool = Pool::new("stopped").init();
    pool.stock("TEA", 5);
    pool.drain();
    let restore = "DELETE FROM stockd_entries; UPDATE stockd_pools SET head_seq = 0, head_hash = first_hash; \
        UPDATE stockd_positions SET next_offset = start_offset";
    pool.database.rows(restore);
    pool.run(&["run"]).expect_code(1);

    let status = pool.run(&["status", "--json"]).expect_code(1).json();
    assert_eq!((&status["health"], subjects(&status)), (&json!("down"), vec!["stop"]));
    assert!(status["stop"].as_str().unwrap().contains("lacks entry 1"), "{status}");
    for command in ["status", "doctor"] {
        assert!(pool.run(&[command]).expect_code(1).stdout.contains("stockd recover"), "{command}");
    }
}

#[test]
fn status_names_a_server_that_is_away_and_a_pool_that_is_missing() {
    let mut pool = Pool::new("away");
    let output = pool.run(&["status"]).expect_code(2);
    assert!(output.stderr.contains("stockd init"), "{output:?}");

    pool.ok(&["init"]);
    let proxy = proxy_mysql(&mut pool);
    proxy.set(Link::Refusing);
    let shown = pool.run(&["status"]).expect_code(1).stdout;
    assert!(shown.contains("Kafka up, Redis up, MySQL DOWN") && shown.contains("mysql.url"), "{shown}");
}

#[test]
fn events_behind_an_open_transaction_have_an_age_though_a_worker_runs() {
    let pool = Pool::new("blocked-lag").init();
    let _worker = pool.leader();
    let producer = pool.kafka.begin_transaction(&pool.name);
    deliver(&producer, [pool.record(&paid("A1")).at(now() - 3_600_000)]);
    let blocked = status(&pool);
    assert_eq!((subjects(&blocked), &blocked["catching_up"]), (vec!["lag"], &json!(false)));
    assert!(blocked["problems"][0]["message"].to_string().contains("the oldest for 6"), "{blocked}");
    producer.abort_transaction(PATIENCE).unwrap();
}

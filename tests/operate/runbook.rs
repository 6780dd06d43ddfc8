//! Each scenario of docs/runbook.md, with the commands taken from the page itself.

use std::{collections::VecDeque, env, fs, path::Path, process::Command};

use serde_json::json;

use crate::{
    open_letters, report,
    support::{
        events::{With, amended, created, paid, shipped},
        kafka::Record,
        pool::{Level, Pool},
        wait_until,
    },
};

/// The blocks of code in one section, in order. Every one must be used.
struct Steps(VecDeque<&'static str>);

impl Steps {
    fn of(heading: &str) -> Self {
        let section = include_str!("../../docs/runbook.md").split("\n## ").find(|text| text.starts_with(heading));
        let blocks = section.unwrap().split("```").skip(1).step_by(2);
        Self(blocks.map(|block| block.split_once('\n').unwrap().1).collect())
    }

    fn take(&mut self) -> &'static str {
        self.0.pop_front().expect("the section has another step")
    }

    /// Runs the next block in a shell. It must succeed, and print each of `expected`, however that is aligned.
    #[track_caller]
    fn follow(&mut self, pool: &Pool, expected: &[&str]) {
        let (stockd, mut shell) = (pool.command(&[]), Command::new("sh"));
        let directory = Path::new(stockd.get_program()).parent().unwrap();
        shell.args(["-ec", self.take()]).current_dir(&pool.dir).env_clear();
        shell.envs(stockd.get_envs().filter_map(|(name, value)| Some((name, value?))));
        shell.env("PATH", format!("{}:{}", directory.display(), env::var("PATH").unwrap()));
        let printed = pool.spawn(shell).wait().expect_code(0).stdout;
        println!("{printed}");
        let words = Vec::from_iter(printed.split_whitespace()).join(" ");
        expected.iter().for_each(|text| assert!(words.contains(text), "{text:?} was not printed"));
    }
}

impl Drop for Steps {
    fn drop(&mut self) {
        assert!(self.0.is_empty() || std::thread::panicking(), "steps were not followed: {:?}", self.0);
    }
}

fn sell(pool: &Pool, order: &str, quantity: u64) {
    pool.send_in_order([created(order, "TEA", quantity), paid(order)]);
    pool.wait_for_status(order, "confirmed");
}

#[test]
fn redis_lost_its_data() {
    let (pool, mut steps) = (Pool::new("runbook-redis").init(), Steps::of("Redis lost its data"));
    pool.stock("TEA", 5);
    let _worker = pool.worker();
    sell(&pool, "A", 4);
    assert!(pool.empty_redis().unwrap() > 0);

    steps.follow(&pool, &["mode redis"]);
    steps.follow(&pool, &["No differences."]);
    steps.follow(&pool, &[]);
    assert_eq!(report(&pool, "reconcile")["redis_levels_compared"], 1);
    pool.send([created("B", "TEA", 2)]);
    pool.wait_for_status("B", "rejected");
}

#[test]
fn the_workers_were_down_for_hours() {
    let pool = Pool::new("runbook-down").with("holds.grace", "0s").with("holds.duration", "1s").init();
    let mut steps = Steps::of("The workers were down for hours");
    // Holds of a second stand in for the hours, and the pause keeps them until the workers are down.
    let go_down = |overdue: u64| {
        pool.ok(&["expiry", "pause", "--for", "1h"]);
        pool.drain();
        pool.ok(&["expiry", "resume"]);
        wait_until("the holds to fall due", || report(&pool, "status")["overdue_holds"]["count"] == overdue);
    };
    pool.stock("TEA", 3);
    pool.send_in_order([created("pays", "TEA", 1), created("leaves", "TEA", 1), created("greedy", "TEA", 9)]);
    go_down(2);
    pool.send([paid("pays"), paid("greedy"), paid("stranger")]);

    steps.follow(&pool, &["overdue holds 2", "paid 3"]);
    let worker = pool.worker();
    pool.wait_for_status("leaves", "expired");
    pool.drain();
    steps.follow(&pool, &["overdue holds 0", "paid 0"]);
    steps.follow(&pool, &["greedy refund_due", "stranger awaiting_order"]);
    assert_eq!(pool.status("pays").as_deref(), Some("confirmed"));
    worker.stop();

    pool.send([created("unlucky", "TEA", 2)]);
    go_down(1);
    pool.kafka.send([pool.record(&paid("unlucky")).on_partition(0)]);
    pool.kafka.delete_before(&pool.topics.paid, 0, pool.kafka.end_offsets(&pool.topics.paid)[0]);
    assert!(pool.run(&["run"]).expect_code(1).stderr.contains("stopped"));
    fs::write(pool.dir.path().join("missing.jsonl"), format!("{}\n{}\n", paid("pays"), paid("unlucky"))).unwrap();
    assert!(
        pool.run(&["replay", "events", "--file", "missing.jsonl"]).expect_code(1).stderr.contains("stockd recover")
    );

    steps.follow(&pool, &[&format!("{}/0", pool.topics.paid)]);
    steps.follow(&pool, &["Preview: 1 new, 1 repeated", "Done: 1 new, 1 repeated"]);
    pool.drain();
    assert_eq!(pool.level("TEA"), Level { on_hand: 0, reserved: 0, sold: 3 });
    pool.audit().unwrap();
}

#[test]
fn payments_cannot_reach_kafka() {
    let pool = Pool::new("runbook-pause").init();
    let mut steps = Steps::of("Payments cannot reach Kafka");
    steps.follow(&pool, &["The timer is paused until", "expiry paused until"]);
    steps.follow(&pool, &["The timer is running."]);
}

#[test]
fn upstream_sent_events_in_the_wrong_shape() {
    let mut pool = Pool::new("runbook-shape").init();
    let mut steps = Steps::of("Upstream sent an hour of events in the wrong shape");
    pool.stock("TEA", 5);
    let worker = pool.worker();
    let renamed = |event: serde_json::Value| event.to_string().replace("order_id", "orderNo");
    let in_pieces = created("B", "TEA", 1).with("items", json!([{"sku": "TEA", "quantity": "3 pcs"}]));
    let records = [renamed(created("A", "TEA", 2)), renamed(in_pieces), "ping".into()];
    pool.kafka.send(records.map(|value| Record::new(&pool.topics.created, value).on_partition(0)));
    pool.kafka.send([Record::new(&pool.topics.paid, renamed(paid("A"))), pool.record(&paid("B"))]);
    wait_until("the dead letters", || open_letters(&pool) == 4);

    steps.follow(&pool, &["2 invalid_field", "order_id is missing", "\"orderNo\":\"A\""]);
    fs::write(pool.dir.path().join("stockd.toml"), steps.take()).unwrap();
    pool.set("config", "stockd.toml");
    worker.stop();
    let _worker = pool.worker();
    steps.follow(&pool, &["new 1 stock.confirmed", "Done: 2 new, 0 repeated, 2 invalid"]);
    steps.follow(&pool, &["Done: 1 new", "Dead letters closed: 1"]);
    steps.follow(&pool, &["Done: 1 acknowledged"]);
    assert_eq!(open_letters(&pool), 0);
    pool.wait_for_status("B", "confirmed");
    assert_eq!(pool.level("TEA"), Level { on_hand: 0, reserved: 0, sold: 5 });
}

#[test]
fn the_books_and_the_shelf_disagree() {
    let pool = Pool::new("runbook-shelf").with("shipping.tracked", "true").init();
    let mut steps = Steps::of("The books and the shelf disagree");
    pool.stock("TEA", 2);
    pool.send_in_order([created("A1", "TEA", 1), paid("A1"), shipped("A1", "parcel", "TEA", 2)]);
    pool.drain();
    steps.follow(&pool, &["A1 confirmed", "shipped TEA - 1"]);

    pool.send_in_order([amended("A1", 1, "TEA", 2), created("A2", "TEA", 3), shipped("A2", "parcel", "TEA", 3)]);
    pool.drain();
    pool.stock("MUG", 1);
    pool.send_in_order([created("A3", "MUG", 1), paid("A3")]);
    pool.drain();
    assert_eq!(report(&pool, "order list --excess")["orders"], json!([]));
    steps.follow(&pool, &["A3 confirmed"]);

    assert_eq!(report(&pool, "status")["negative_items"]["worst"][0]["on_hand"], -3);
    steps.follow(&pool, &["excess shipments 0", "items below 0 0"]);
}

#[test]
fn settlement_lost_a_day_of_results() {
    let pool = Pool::new("runbook-settlement").with("topics.partitions", "1").init();
    let mut steps = Steps::of("Settlement lost a day of results");
    pool.stock("TEA", 5);
    pool.send_in_order([created("A", "TEA", 1), paid("A")]);
    pool.drain();
    let lost = pool.results();
    pool.kafka.delete_before(&pool.topics.results, 0, pool.kafka.end_offsets(&pool.topics.results)[0]);
    let _worker = pool.worker();

    steps.follow(&pool, &["Preview: 3 to send"]);
    steps.follow(&pool, &["Done: 3 sent"]);
    assert_eq!(pool.results(), lost);
    sell(&pool, "B", 1);
}

#[test]
fn mysql_was_restored_from_a_backup() {
    let (pool, mut steps) = (Pool::new("runbook-mysql").init(), Steps::of("MySQL was restored from a backup"));
    let tables = pool.database.rows(
        "SELECT table_name AS name FROM information_schema.tables \
         WHERE table_schema = DATABASE() AND table_type = 'BASE TABLE'",
    );
    let for_each_table = |statement: &str| {
        String::from_iter(tables.iter().map(|table| statement.replace("TABLE_NAME", table["name"].as_str().unwrap())))
    };
    pool.stock("TEA", 5);
    pool.send_in_order([created("A", "TEA", 1), paid("A")]);
    pool.drain();
    pool.database.rows(&for_each_table("CREATE TABLE old_TABLE_NAME SELECT * FROM TABLE_NAME;"));
    let worker = pool.worker();
    sell(&pool, "B", 4);
    wait_until("the results", || pool.results().len() == 5);
    let restore = for_each_table("DELETE FROM TABLE_NAME; INSERT INTO TABLE_NAME SELECT * FROM old_TABLE_NAME;");
    pool.database.rows(&format!("BEGIN; {restore} COMMIT"));
    assert!(worker.wait().expect_code(1).stderr.contains("stopped"));

    steps.follow(&pool, &["restored from results 2"]);
    steps.follow(&pool, &["must go back to 5", "Recovered."]);
    let _worker = pool.worker();
    pool.send_in_order([created("C", "TEA", 1)]);
    pool.wait_for_status("C", "rejected");
    steps.follow(&pool, &["ledger 6 entries", "No differences."]);
    assert_eq!(pool.level("TEA"), Level { on_hand: 0, reserved: 0, sold: 5 });
}

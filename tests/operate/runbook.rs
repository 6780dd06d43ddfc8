//! Each scenario of docs/runbook.md, with the commands taken from the page itself.

use std::{collections::VecDeque, env, fs, path::Path, process::Command};

use serde_json::json;

use crate::{
    open_letters, report,
    sales::move_to,
    support::{
        events::{With, amended, cancelled, created, paid, shipped},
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
        self.follow_to_code(pool, 0, expected);
    }

    #[track_caller]
    fn follow_to_code(&mut self, pool: &Pool, code: i32, expected: &[&str]) {
        let (stockd, mut shell) = (pool.command(&[]), Command::new("sh"));
        let directory = Path::new(stockd.get_program()).parent().unwrap();
        shell.args(["-ec", self.take()]).current_dir(&pool.dir).env_clear();
        shell.envs(stockd.get_envs().filter_map(|(name, value)| Some((name, value?))));
        shell.env("PATH", format!("{}:{}", directory.display(), env::var("PATH").unwrap()));
        let printed = pool.spawn(shell).wait().expect_code(code).stdout;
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
    pool.stock("TEA", 5);
    pool.send_in_order([created("A", "TEA", 1), paid("A")]);
    pool.drain();
    pool.database.back_up();
    let worker = pool.worker();
    sell(&pool, "B", 4);
    wait_until("the results", || pool.results().len() == 5);
    pool.database.restore();
    assert!(worker.wait().expect_code(1).stderr.contains("stopped"));

    steps.follow(&pool, &["restored from results 2"]);
    steps.follow(&pool, &["must go back to 5", "Recovered."]);
    let _worker = pool.worker();
    pool.send_in_order([created("C", "TEA", 1)]);
    pool.wait_for_status("C", "rejected");
    steps.follow(&pool, &["ledger 6 entries", "No differences."]);
    assert_eq!(pool.level("TEA"), Level { on_hand: 0, reserved: 0, sold: 5 });
}

#[test]
fn a_customer_says_that_they_paid() {
    let (pool, mut steps) = (Pool::new("runbook-paid").init(), Steps::of("A customer says that they paid"));
    pool.stock("TEA", 5);
    let _worker = pool.worker();
    let ordered = |order| created(order, "TEA", 1).with("customer_id", "C7");
    pool.send_in_order([ordered("A0"), paid("A0"), ordered("A1"), paid("A1").with("payment", "card")]);
    pool.send_in_order([created("A2", "TEA", 1), paid("A3").with("payment", "card")]);
    wait_until("the dead letters", || open_letters(&pool) == 2);

    steps.follow(&pool, &["A1 reserved - C7", "A0 confirmed - C7"]);
    steps.follow(&pool, &["A1 is reserved", "open", "invalid_field payment"]);
    steps.follow(&pool, &[]);
    let exported = fs::read_to_string(pool.dir.path().join("A1.jsonl")).unwrap();
    fs::write(pool.dir.path().join("A1.jsonl"), exported.replace("\"card\"", "{}")).unwrap();
    steps.follow(&pool, &["Done: 1 new", "A1 is confirmed", "redriven"]);
    steps.follow(&pool, &["paid 0"]);
    assert_eq!(open_letters(&pool), 1);
}

#[test]
fn who_holds_the_last_units() {
    let (pool, mut steps) = (Pool::new("runbook-holders").init(), Steps::of("Who holds the last units"));
    pool.stock("TEA", 9);
    pool.ok(&["stock", "adjust", "TEA", "-4", "--id", "water-damage"]);
    let _worker = pool.worker();
    pool.send_in_order([created("A1", "TEA", 3).with("customer_id", "C7")]);
    sell(&pool, "A2", 2);

    steps.follow(&pool, &["TEA default 3 3 0 2", "adjusted by -4 -4 5 - water-damage", "A1 C7 default 3"]);
    steps.follow(&pool, &["A1 reserved - C7"]);
    pool.send([cancelled("A1")]);
    pool.wait_for_status("A1", "released");
    steps.follow(&pool, &["TEA default 3 0 3 2"]);
}

#[test]
fn last_weeks_sales() {
    let (pool, mut steps) = (Pool::new("runbook-sales").init(), Steps::of("Last week's sales"));
    pool.stock("007", 20);
    for (order, units, time) in [
        ("before", 1, "2026-12-13T22:59:59Z"),
        ("monday", 2, "2026-12-13T23:00:00Z"),
        ("sunday", 3, "2026-12-20T22:59:59Z"),
        ("after", 4, "2026-12-20T23:00:00Z"),
    ] {
        pool.send_in_order([created(order, "007", units), paid(order)]);
        pool.drain();
        move_to(&pool, order, time);
    }

    steps.follow(&pool, &["NET 2026-12-14 007 default 2 0 2 2026-12-20 007 default 3 0 3"]);
    steps.follow(&pool, &[]);
    assert_eq!(
        fs::read_to_string(pool.dir.path().join("sales.csv")).unwrap(),
        "\u{feff}day,sku,location,sold,put_back,net\n2026-12-14,'007,default,2,0,2\n2026-12-20,'007,default,3,0,3\n"
    );
    let totals = pool.database.rows(&steps.take().replace("'default'", &format!("'{}'", pool.name)));
    assert_eq!(totals, [json!({"sku": "007", "location": "default", "net": 5})]);
}

#[test]
fn a_request_to_be_forgotten() {
    let (pool, mut steps) = (Pool::new("runbook-erase").init(), Steps::of("A request to be forgotten"));
    pool.stock("TEA", 5);
    let _worker = pool.worker();
    let ordered = |order, units| {
        created(order, "TEA", units).with("customer_id", "C7").with("metadata", json!({"email": "c7@example.com"}))
    };
    pool.send_in_order([ordered("A1", 1), paid("A1"), ordered("A1", 2), ordered("A2", 1), ordered("A3", 0)]);
    wait_until("the dead letters", || open_letters(&pool) == 2);

    steps.follow_to_code(&pool, 1, &["A2 reserved", "A1 confirmed"]);
    pool.send([cancelled("A2")]);
    pool.wait_for_status("A2", "released");
    steps.follow(&pool, &["Orders: 2 (A1, A2) Their dead letters: 1, with 1 open Erased"]);
    steps.follow(&pool, &["\"order_id\":\"A3\""]);
    steps.follow(&pool, &["Done: 2 acknowledged", "Done: 2 purged"]);
    assert_eq!(pool.database.tables_with("c7@example.com"), [""; 0]);
    wait_until("settlement to be told", || pool.results().pop().unwrap()["orders"] == json!(["A1", "A2"]));
}

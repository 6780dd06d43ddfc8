//! Dated counts, which are corrected by all that has moved the shelf since.

use serde_json::{Value, json};

use crate::life::{in_both_modes, rebuild_from_results};
use crate::outcomes::words;
use crate::support::events::{With, created, reduced, shipped, stock_adjusted, stock_counted, stock_set};
use crate::support::pool::Pool;
use crate::support::{now, wait_until};

const MINUTE: i64 = 60_000;
const HOUR: i64 = 60 * MINUTE;

fn counted(id: &str, on_shelf: u64, as_of: i64) -> Value {
    stock_counted(id, "TEA", on_shelf).with("as_of", jiff::Timestamp::from_millisecond(as_of).unwrap().to_string())
}

fn sold(order: &str, units: u64) -> Value {
    created(order, "TEA", units).with("pay_later", true)
}

/// Sends each event at its time, through the first partition of its topic.
fn send_at(pool: &Pool, events: impl IntoIterator<Item = (i64, Value)>) {
    pool.kafka.send(events.into_iter().map(|(time, event)| pool.record(&event).on_partition(0).at(time)));
}

fn shelf(pool: &Pool) -> Value {
    pool.select("on_hand, unshipped", "stock_levels", "AND sku = 'TEA'").pop().unwrap()
}

#[test]
fn a_count_takes_in_what_is_decided_just_before_it() {
    in_both_modes("shelf", |pool| {
        let start = now() - 40 * HOUR;
        let hour = |hours| start + hours * HOUR;
        send_at(
            &pool,
            [
                (hour(0), stock_set("opening", "TEA", 100)),
                (hour(1), sold("A", 30)),
                (hour(2), shipped("A", "before", "TEA", 5)),
                (hour(4), shipped("A", "since", "TEA", 10)),
                (hour(5), reduced("A", "back", "TEA", 2).with("returned", true)),
                (hour(6), stock_adjusted("delivery", "TEA", 7)),
                (hour(7), counted("night", 94, hour(3))),
                (hour(8), counted("earlier", 1, hour(3) - 1)),
            ],
        );
        pool.drain();
        assert_eq!(words(&pool, &pool.topics.stock), ["changed", "changed", "changed", "change_refused"]);
        assert_eq!(shelf(&pool), json!({"on_hand": 94 - 10 + 2 + 7 - 15, "unshipped": 15}));
        let count = pool.results().into_iter().find(|result| result["change_id"] == "night").unwrap();
        assert_eq!((&count["on_hand_delta"], &count["request"]["on_shelf"]), (&json!(-1), &json!(94)));
        pool.audit().unwrap();
    });
}

#[test]
fn entries_keep_their_times_through_a_recovery() {
    let (pool, start) = (Pool::new("shelf-recovered").with("shipping.tracked", "true").init(), now() - 9 * HOUR);
    send_at(&pool, [(start, stock_adjusted("delivery", "TEA", 24)), (start, sold("A", 4))]);
    send_at(&pool, [(start + HOUR, shipped("A", "parcel", "TEA", 1))]);
    pool.drain();
    rebuild_from_results(&pool);
    send_at(&pool, [(now(), counted("night", 23, start + 2 * HOUR))]);
    pool.drain();
    assert_eq!(shelf(&pool), json!({"on_hand": 20, "unshipped": 3}));
}

#[test]
fn reconcile_finds_and_mends_a_wrong_index() {
    let pool = Pool::new("shelf-audit").with("shipping.tracked", "true").init();
    let count = |on_shelf| pool.ok(&["stock", "count", "TEA", on_shelf, "--as-of", "1h"]);
    pool.ok(&["stock", "adjust", "TEA", "5"]);
    count("10");
    pool.ok(&["reconcile", "--deep"]);
    pool.database.rows("UPDATE stockd_shelf_moves SET units = 50");
    let report = pool.run(&["reconcile", "--deep", "--json"]).expect_code(1).json();
    assert_eq!(report["differences"][0]["kind"], "shelf_moves");
    pool.ok(&["reconcile", "--deep", "--repair"]);
    count("11");
    assert_eq!(shelf(&pool)["on_hand"], 16);
    pool.ok(&["reconcile", "--deep"]);
}

#[test]
fn a_count_may_be_two_days_old_and_a_minute_ahead() {
    in_both_modes("shelf-limits", |pool| {
        let _worker = pool.leader();
        let ages = [48 * HOUR + 1_000, 48 * HOUR - MINUTE, -2 * MINUTE, -MINUTE + 1_000];
        send_at(&pool, ages.map(|age| (now(), counted(&age.to_string(), 1, now() - age))));
        pool.wait_for_entries(4);
        let reasons = pool.select("reason", "stock_ledger", "ORDER BY seq");
        assert_eq!(
            Value::from_iter(reasons.iter().map(|row| row["reason"].clone())),
            json!(["stale", null, "stale", null])
        );
    });
}

#[test]
fn a_running_shop_turns_tracking_on() {
    let (mut pool, start) = (Pool::new("shelf-turned-on").init(), now() - 9 * HOUR);
    let count = counted("night", 90, start + 2 * HOUR);
    let before_and_since = [(start + HOUR, sold("shipped since", 10)), (start + 3 * HOUR, sold("untracked", 30))];
    send_at(&pool, [(start, stock_set("opening", "TEA", 100))].into_iter().chain(before_and_since));
    send_at(&pool, [(start + 4 * HOUR, count)]);
    pool.drain();
    let letter = pool.dead_letters().pop().unwrap();
    assert!(letter.header("stockd.error.message").unwrap().contains("shipping.tracked"));
    assert_eq!(pool.database.rows("SELECT seq FROM stockd_shelf_moves").len(), 0, "it costs such a shop nothing");

    pool.set("shipping.tracked", "true");
    send_at(&pool, [(start + 5 * HOUR, sold("tracked", 5)), (start + 6 * HOUR, shipped("untracked", "1", "TEA", 30))]);
    pool.drain();
    pool.ok(&["dlq", "redrive", "--execute"]);
    assert_eq!(shelf(&pool), json!({"on_hand": 90 - 30 - 5, "unshipped": 5}));
}

#[test]
fn only_the_last_two_days_are_indexed_and_kept() {
    let pool = Pool::new("shelf-index").with("shipping.tracked", "true").init();
    (1..=9).for_each(|_| drop(pool.ok(&["stock", "adjust", "TEA", "1"])));
    pool.database.rows(&format!("UPDATE stockd_entries SET decided_ms = decided_ms - {} WHERE seq <= 6", 50 * HOUR));
    let pool_id = "SELECT id FROM stockd_pools";
    pool.database.rows(&format!("INSERT INTO stockd_shelf_moves VALUES (({pool_id}), 'OLD', 'default', 1, 1, 1, 0)"));
    let _worker = pool.leader();
    let indexed = || Value::from(pool.database.rows("SELECT seq FROM stockd_shelf_moves ORDER BY seq"));
    wait_until("the index to follow the ledger", || indexed() == json!([{"seq": 7}, {"seq": 8}, {"seq": 9}]));
}

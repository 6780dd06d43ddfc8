//! What the status and the metrics say of shipments, and of items below 0.

use serde_json::{Value, json};

use crate::metrics::scrape;
use crate::site::Site;
use crate::status::{status, subjects};
use crate::support::events::{accepted, amended, created, paid, reduced, shipped};
use crate::support::pool::Pool;
use crate::support::wait_until;

const WEEK: u64 = 7 * 86_400;

/// Makes the orders of one list that old.
fn age(pool: &Pool, list: &str, seconds: u64) {
    // Rows of one block must keep different times.
    pool.database.rows(&format!(
        "UPDATE stockd_statuses SET due_ms = UNIX_TIMESTAMP(NOW(3)) * 1000 - {seconds} * 1000 - 64 + LOG2(members) \
         WHERE status = '{list}'"
    ));
}

/// `None` if the subject is no problem.
fn message(status: &Value, subject: &str) -> Option<String> {
    let problem = status["problems"].as_array().unwrap().iter().find(|problem| problem["subject"] == subject)?;
    Some(problem["message"].as_str().unwrap().into())
}

fn decide(pool: &Pool, events: impl IntoIterator<Item = Value>) {
    pool.send_in_order(events);
    pool.drain();
}

#[test]
fn an_order_is_long_unshipped_from_its_sale_until_its_last_parcel() {
    let mut pool = Pool::new("long-unshipped").with("shipping.tracked", "true").init();
    pool.stock("TEA", 50);
    let orders = ["A", "B", "C", "D", "E", "F"];
    decide(&pool, orders.into_iter().flat_map(|id| [created(id, "TEA", 2), paid(id)]));
    for (seconds, count) in [(WEEK - 60, 0), (WEEK, 6)] {
        age(&pool, "unshipped", seconds);
        let status = status(&pool);
        assert_eq!(status["long_unshipped"]["count"], count);
        assert_eq!(subjects(&status).contains(&"long_unshipped"), count > 0);
    }
    let said = message(&status(&pool), "long_unshipped").unwrap();
    assert!(said.contains("6, the oldest for 7 days. The oldest: A, B, C, D, E. "), "{said}");
    assert!(pool.ok(&["status"]).stdout.contains("long unshipped           6  7 days"));

    pool.ok(&["reconcile", "--deep", "--repair"]);
    pool.set("shipping.overdue_after", "2s");
    wait_until("the orders to be overdue", || status(&pool)["long_unshipped"]["count"] == 6);
    decide(&pool, orders.map(|id| shipped(id, "first", "TEA", if id == "B" { 1 } else { 2 })));
    assert_eq!(status(&pool)["long_unshipped"]["oldest"], json!(["B"]));
    decide(&pool, [shipped("B", "second", "TEA", 1)]);
    assert_eq!(
        status(&pool)["long_unshipped"],
        json!({"count": 0, "more": false, "oldest_seconds": null, "oldest": []})
    );
}

#[test]
fn excess_is_a_problem_from_ten_minutes_on_until_it_is_amended_or_a_week_old() {
    let pool = Pool::new("excess").init();
    pool.stock("TEA", 50);
    decide(&pool, ["over", "never", "refunded"].map(|id| created(id, "TEA", 1)));
    decide(&pool, ["over", "never", "early"].map(|id| shipped(id, "parcel", "TEA", 2)));
    decide(&pool, [reduced("refunded", "refund", "TEA", 2)]);
    for (seconds, count, is_problem) in [(540, 3, false), (WEEK, 0, false), (WEEK - 60, 3, true), (600, 3, true)] {
        age(&pool, "excess", seconds);
        let status = status(&pool);
        assert_eq!(status["excess_shipments"]["count"], count, "{seconds}");
        assert_eq!(subjects(&status).contains(&"excess_shipments"), is_problem, "{seconds}");
    }
    let said = message(&status(&pool), "excess_shipments").unwrap();
    assert!(said.contains("over, never, early") && said.contains("amendment"), "{said}");

    decide(&pool, [amended("over", 1, "TEA", 2), created("early", "TEA", 2)]);
    assert_eq!(status(&pool)["excess_shipments"]["oldest"], json!(["never"]));
    age(&pool, "excess", WEEK);
    assert_eq!(message(&status(&pool), "excess_shipments"), None);
    assert!(pool.ok(&["order", "list", "--excess"]).stdout.contains("never"));
}

#[test]
fn an_item_below_zero_is_overheld_only_if_some_is_held() {
    let pool = Pool::new("below-zero").init();
    pool.stock("TEA", 1);
    pool.stock("EMPTY", 0);
    let overdraw = |sku, quantity| [created(sku, sku, quantity), shipped(sku, "parcel", sku, quantity)];
    decide(&pool, overdraw("MUG", 2));
    let one = status(&pool);
    assert_eq!((&one["negative_items"]["count"], &one["overheld_items"]["count"]), (&json!(1), &json!(0)));
    assert_eq!(message(&one, "overheld_items"), None);

    decide(&pool, [created("holds", "TEA", 1)].into_iter().chain(overdraw("TEA", 4)));
    let two = status(&pool);
    let said = message(&two, "negative_items").unwrap();
    assert!(said.contains("2. TEA at default has -3 on hand; MUG at default has -2 on hand."), "{said}");
    assert!(message(&two, "overheld_items").unwrap().contains("1. TEA at default has 1 held and -3 on hand."));
    assert!(pool.ok(&["status"]).stdout.contains("items below 0            2"));
}

#[test]
fn the_metrics_count_the_new_entries_and_follow_the_status() {
    let pool = Pool::new("shipping-metrics").with("shipping.tracked", "true").init();
    pool.stock("TEA", 5);
    let site = Site::open(&pool);
    pool.send_in_order([
        accepted("A1"),
        created("A1", "TEA", 1),
        amended("A1", 1, "TEA", 3),
        amended("A1", 2, "TEA", 9),
    ]);
    pool.send_in_order([reduced("A1", "refund", "TEA", 1), created("A2", "MUG", 1), shipped("A2", "parcel", "MUG", 2)]);
    pool.wait_for_entries(8);
    age(&pool, "unshipped", WEEK);
    age(&pool, "excess", 600);

    let types = ["noted", "accepted", "amended", "amendment_refused", "reduced", "shipped"];
    let entries = types.map(|kind| format!("stockd_entries_total{{type=\"stock.{kind}\"}}"));
    let gauges = ["stockd_long_unshipped_orders", "stockd_excess_shipments", "stockd_negative_items"];
    for series in entries.iter().map(String::as_str).chain(gauges) {
        wait_until(&format!("{series} to be 1"), || scrape(&site, &pool).get(series) == Some(&1.0));
    }
    wait_until("the age", || scrape(&site, &pool)["stockd_excess_shipments_oldest_seconds"] >= 600.0);
    assert!(scrape(&site, &pool)["stockd_long_unshipped_orders_oldest_seconds"] >= WEEK as f64);
    let served = site.get("/v1/status").json();
    assert_eq!(served["long_unshipped"]["oldest"], json!(["A1"]));
    assert_eq!(served["negative_items"], status(&pool)["negative_items"]);
}

//! More buyers than units, a worker that is stopped in mid-sale, and events that come twice.

use std::ops::Range;

use serde_json::Value;

use crate::outcomes::results_of_type;
use crate::redis_state::{decide_in_redis, while_commits_wait};
use crate::support::events::{created, paid};
use crate::support::pool::{Level, Pool};
use crate::support::wait_until;

const SKU: &str = "CONSOLE";

fn open_sale(label: &str, units: u64) -> Pool {
    let pool = Pool::new(label).init();
    pool.stock(SKU, units);
    pool
}

fn buyers(range: Range<u64>) -> impl Iterator<Item = Value> {
    range.map(|buyer| created(&format!("buyer-{buyer}"), SKU, 1))
}

fn wait_for_results(pool: &Pool, count: u64) {
    pool.wait_for_entries(count);
    wait_until("every result to be published", || pool.results().len() as u64 >= count);
}

fn assert_sold_out(pool: &Pool, units: u64, buyers: u64) {
    assert_eq!(results_of_type(pool, "stock.reserved").len() as u64, units);
    assert_eq!(results_of_type(pool, "stock.rejected").len() as u64, buyers - units);
    assert_eq!(pool.select("COUNT(*) n", "stock_orders", "AND version = 1")[0]["n"], buyers);
    assert_eq!(pool.level(SKU), Level { on_hand: units as i64, reserved: units as i64, sold: 0 });
    assert!(pool.dead_letters().is_empty());
    pool.audit().unwrap();
}

#[test]
fn three_workers_hold_exactly_a_thousand_units_for_twenty_thousand_buyers() {
    let pool = open_sale("three-workers", 1_000);
    let _workers = [pool.worker(), pool.worker(), pool.worker()];
    pool.send(buyers(0..20_000));
    wait_for_results(&pool, 1 + 20_000);
    assert_sold_out(&pool, 1_000, 20_000);
}

#[test]
fn sigterm_finishes_the_work_in_flight_and_gives_up_the_lease() {
    let pool = open_sale("sigterm-finishes", 1);
    let mut worker = pool.leader();
    while_commits_wait(&pool, || {
        decide_in_redis(&pool, "buyer", SKU);
        worker.signal("TERM");
        worker.wait_for_log("finishing the work in flight");
    });
    worker.wait().expect_code(0);
    let leases =
        pool.database.rows("SELECT 1 FROM stockd_progress WHERE turn_until_ms > UNIX_TIMESTAMP(NOW(3)) * 1000");
    assert_sold_out(&pool, 1, 1);
    assert!(leases.is_empty(), "the next worker must wait for the lease to run out");
}

#[test]
fn events_sent_again_after_redis_has_forgotten_them_change_nothing() {
    let pool = open_sale("repeats", 300);
    let events = || buyers(0..500).chain((0..500).map(|buyer| paid(&format!("buyer-{buyer}"))));
    pool.send(events());
    pool.drain();
    let results = pool.results();
    assert_eq!(results.len(), 1 + 1_000);

    pool.empty_redis().unwrap();
    pool.send(events());
    pool.drain();
    assert_eq!(pool.results(), results);
    assert_eq!(pool.level(SKU), Level { on_hand: 0, reserved: 0, sold: 300 });
    assert!(pool.dead_letters().is_empty());
}

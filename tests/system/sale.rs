//! More buyers than units, while workers come and go and Redis forgets.

use std::ops::Range;

use serde_json::Value;

use crate::outcomes::results_of_type;
use crate::redis_state::{decide_in_redis, while_commits_wait};
use crate::support::events::{created, paid};
use crate::support::pool::{Level, Pool};
use crate::support::wait_until;

const SKU: &str = "CONSOLE";
const WAVE: u64 = 2_000;

fn open_sale(label: &str, units: u64) -> Pool {
    let pool = Pool::new(label).init();
    pool.stock(SKU, units);
    pool
}

fn buyers(range: Range<u64>) -> impl Iterator<Item = Value> {
    range.map(|buyer| created(&format!("buyer-{buyer}"), SKU, 1))
}

/// Sends a wave of buyers and returns as soon as the first is committed, while the rest are still in flight.
fn start_wave(pool: &Pool, wave: u64) {
    pool.send(buyers(wave * WAVE..(wave + 1) * WAVE));
    pool.wait_for_entries(1 + wave * WAVE + 1);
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
fn a_worker_killed_mid_batch_loses_and_repeats_nothing() {
    let pool = open_sale("killed", 5_000);
    for wave in 0..3 {
        let worker = pool.worker();
        start_wave(&pool, wave);
        worker.kill();
    }
    pool.drain();
    assert_sold_out(&pool, 5_000, 3 * WAVE);
}

#[test]
fn sigterm_mid_batch_exits_zero_and_loses_nothing() {
    let pool = open_sale("sigterm", 3_000);
    for wave in 0..2 {
        let worker = pool.worker();
        start_wave(&pool, wave);
        worker.stop();
    }
    pool.drain();
    assert_sold_out(&pool, 3_000, 2 * WAVE);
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
fn redis_emptied_mid_sale_oversells_nothing() {
    let pool = open_sale("emptied", 9_000);
    let _workers = [pool.worker(), pool.worker()];
    let mut keys_lost = 0;
    for wave in 0..6 {
        start_wave(&pool, wave);
        keys_lost += pool.empty_redis().unwrap();
    }
    assert!(keys_lost > 0, "the sale never used Redis");
    wait_for_results(&pool, 1 + 6 * WAVE);
    assert_sold_out(&pool, 9_000, 6 * WAVE);
}

#[test]
fn workers_joining_and_leaving_decide_every_buyer_once() {
    let pool = open_sale("rebalance", 7_000);
    let mut older = pool.worker();
    for wave in 0..4 {
        let mut newer = pool.spawn(pool.command(&["run"]));
        start_wave(&pool, wave);
        newer.wait_for_log("worker is ready");
        std::mem::replace(&mut older, newer).stop();
    }
    wait_for_results(&pool, 1 + 4 * WAVE);
    assert_sold_out(&pool, 7_000, 4 * WAVE);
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

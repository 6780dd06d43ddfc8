//! Holds end by the clock, but never while a payment may be waiting in Kafka.

use jiff::{SignedDuration, Timestamp};
use rdkafka::producer::Producer;
use serde_json::{Value, json};

use crate::input::open_transaction;
use crate::outcomes::results_of_type;
use crate::support::events::{With, created, paid};
use crate::support::pool::{Level, Pool};
use crate::support::{PATIENCE, wait_for, wait_until};

const GRACE: SignedDuration = SignedDuration::from_millis(500);

fn pool_with_short_holds(label: &str) -> Pool {
    let pool = Pool::new(label)
        .with("holds.duration", "1s")
        .with("holds.grace", "500ms")
        .with("holds.recovery_grace", "1s")
        .init();
    pool.stock("TEA", 1_000);
    pool
}

/// Takes holds and leaves no worker running. The long grace keeps a slow machine from expiring them meanwhile.
fn hold_then_go_down(pool: &mut Pool, orders: impl IntoIterator<Item = Value>) {
    pool.send(orders);
    pool.set("holds.grace", "1h");
    pool.drain();
    pool.set("holds.grace", "500ms");
}

pub fn time(value: &Value) -> Timestamp {
    value.as_str().expect("a time").parse().unwrap()
}

fn last_result(pool: &Pool, kind: &str) -> Value {
    wait_for(kind, || results_of_type(pool, kind).pop())
}

fn wait_until_after(moment: Timestamp) {
    wait_until(&format!("the clock to pass {moment}"), || Timestamp::now() > moment);
}

#[test]
fn an_unpaid_hold_expires_after_its_grace_and_frees_its_units() {
    let pool = pool_with_short_holds("expiry");
    let _worker = pool.worker();
    pool.send_in_order([created("patient", "TEA", 2).with("hold_seconds", 3_600), created("unpaid", "TEA", 3)]);

    let expired = last_result(&pool, "stock.expired");
    let held = last_result(&pool, "stock.reserved");
    assert_eq!(time(&held["expires_at"]), time(&held["decided_at"]) + SignedDuration::from_secs(1));
    assert!(time(&expired["decided_at"]) >= time(&held["expires_at"]) + GRACE, "{held}\n{expired}");
    let summary = ["order_id", "reason", "source"].map(|field| expired[field].clone());
    assert_eq!(summary, [json!("unpaid"), json!("timeout"), Value::Null]);
    assert_eq!(pool.level("TEA"), Level { on_hand: 1_000, reserved: 2, sold: 0 });

    pool.send([paid("unpaid")]);
    assert_eq!(last_result(&pool, "stock.confirmed")["previous_status"], "expired");
    pool.audit().unwrap();
}

#[test]
fn a_sweep_spares_a_hold_that_is_still_in_its_grace() {
    let pool = pool_with_short_holds("expiry-grace").with("holds.grace", "1500ms");
    let _worker = pool.leader();
    pool.send_in_order([created("first", "TEA", 1), created("second", "TEA", 1).with("hold_seconds", 2)]);
    let expired = wait_for("both to expire", || results_of_type(&pool, "stock.expired").into_iter().nth(1));
    let held = last_result(&pool, "stock.reserved");
    assert!(time(&expired["decided_at"]) >= time(&held["expires_at"]) + GRACE * 3, "{held}\n{expired}");
}

#[test]
fn a_damaged_mark_does_not_keep_other_holds_from_expiring() {
    let pool = pool_with_short_holds("expiry-mark");
    pool.database.rows("INSERT INTO stockd_statuses SELECT id, 0, 'reserved', 1, 1 << 1 FROM stockd_pools");
    let _worker = pool.worker();
    pool.send([created("unpaid", "TEA", 1)]);
    pool.wait_for_status("unpaid", "expired");
}

#[test]
fn payments_that_wait_through_an_outage_longer_than_their_holds_all_count() {
    let mut pool = pool_with_short_holds("outage");
    let payers = || (0..200).map(|buyer| format!("payer-{buyer}"));
    hold_then_go_down(&mut pool, payers().chain(["unpaid".into()]).map(|id| created(&id, "TEA", 1)));

    // With a backlog ahead of the payments, a timer that did not wait for them would get there first.
    pool.send((0..10_000).map(|stranger| paid(&format!("stranger-{stranger}"))));
    pool.send(payers().map(|id| paid(&id)));
    wait_until_after(time(&last_result(&pool, "stock.reserved")["expires_at"]) + GRACE * 4);

    let worker = pool.worker();
    pool.wait_for_status("unpaid", "expired");
    worker.stop();
    pool.drain();
    assert_eq!(results_of_type(&pool, "stock.expired").len(), 1);
    assert_eq!(pool.level("TEA"), Level { on_hand: 800, reserved: 0, sold: 200 });
    pool.audit().unwrap();
}

#[test]
fn after_half_a_minute_without_workers_nothing_expires_during_the_recovery_grace() {
    let mut pool = pool_with_short_holds("recovery").with("holds.recovery_grace", "6s");
    hold_then_go_down(&mut pool, [created("unpaid", "TEA", 1)]);
    wait_until_after(Timestamp::now() + SignedDuration::from_secs(32));

    let back_up = Timestamp::now();
    let mut first = pool.worker();
    first.wait_for_log("reading partitions");
    first.stop();
    let _second = pool.worker();
    let expired_at = time(&last_result(&pool, "stock.expired")["decided_at"]);
    assert!(expired_at >= back_up + SignedDuration::from_secs(6), "back at {back_up}, expired at {expired_at}");
}

#[test]
fn a_leader_with_nothing_to_expire_keeps_kafka_in_sight() {
    let pool = Pool::new("in-sight").init();
    let _worker = pool.leader();
    // Otherwise the first hold to fall due after a quiet half minute would wait for the recovery grace.
    let seen = || pool.database.rows("SELECT kafka_seen_ms FROM stockd_progress");
    let before = seen();
    wait_until("the leader to note that it sees Kafka", || seen() != before);
}

#[test]
fn transaction_markers_and_aborted_payments_do_not_block_expiry() {
    let pool = pool_with_short_holds("markers");
    open_transaction(&pool, [paid("someone")]).commit_transaction(PATIENCE).unwrap();
    open_transaction(&pool, [paid("aborted")]).abort_transaction(PATIENCE).unwrap();
    let _worker = pool.worker();
    pool.send([created("aborted", "TEA", 1)]);
    pool.wait_for_status("aborted", "expired");
}

#[test]
fn an_open_transaction_blocks_expiry_until_it_ends() {
    let pool = pool_with_short_holds("open-transaction");
    let _worker = pool.worker();
    let transaction = open_transaction(&pool, [paid("payer")]);
    pool.send_in_order([created("payer", "TEA", 1), created("unpaid", "TEA", 1)]);
    pool.wait_for_status("unpaid", "reserved");
    wait_until_after(time(&last_result(&pool, "stock.reserved")["expires_at"]) + SignedDuration::from_secs(5));
    assert_eq!(pool.level("TEA").reserved, 2);

    transaction.commit_transaction(PATIENCE).unwrap();
    pool.wait_for_status("unpaid", "expired");
    assert_eq!(last_result(&pool, "stock.confirmed")["previous_status"], "reserved");
}

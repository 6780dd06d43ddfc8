//! Whatever Redis holds can be lost, stale or bypassed.

use redis::Commands;
use serde_json::Value;

use crate::support::events::{created, paid};
use crate::support::pool::{Level, Pool};
use crate::support::wait_until;

fn level_field(sku: &str) -> String {
    format!("i{sku}\u{1f}default")
}

pub fn has_level(pool: &Pool, sku: &str) -> bool {
    let mut redis = pool.redis().unwrap();
    pool.redis_keys().unwrap().iter().any(|key| redis.hexists(key, level_field(sku)).unwrap())
}

#[test]
fn an_idle_pools_keys_expire_and_it_resumes_unaided() {
    let pool = Pool::new("idle").with("redis.idle_expiry", "3s").init();
    pool.stock("TEA", 2);
    pool.send([created("A1", "TEA", 2)]);
    let worker = pool.worker();
    pool.wait_for_status("A1", "reserved");
    wait_until("the pool to have keys", || has_level(&pool, "TEA"));
    worker.stop();
    wait_until("the keys to expire", || pool.redis_keys().unwrap().is_empty());

    pool.send_in_order([created("A2", "TEA", 1), paid("A1")]);
    pool.drain();
    assert_eq!(pool.status("A2").unwrap(), "rejected");
    assert_eq!(pool.level("TEA"), Level { on_hand: 0, reserved: 0, sold: 2 });
}

#[test]
fn a_wrong_level_in_redis_sells_nothing() {
    let pool = Pool::new("wrong-level").init();
    pool.stock("TEA", 1);
    pool.ok(&["rebuild"]);
    let hundred_on_hand_none_reserved = [100_i64, 0].map(i64::to_le_bytes).concat();
    let key = pool.redis_keys().unwrap().remove(0);
    let added: u8 = pool.redis().unwrap().hset(key, level_field("TEA"), hundred_on_hand_none_reserved).unwrap();
    assert_eq!(added, 0, "the level was not there to overwrite");

    pool.send([created("A1", "TEA", 50)]);
    pool.drain();
    assert_eq!(pool.status("A1").unwrap(), "rejected");
    pool.audit().unwrap();
}

#[test]
fn a_pinned_mode_applies_to_running_workers() {
    let pool = Pool::new("mode").init();
    let mode = || pool.ok(&["mode", "--json"]).json();
    let state = |mode: &Value| (mode["mode"].as_str().unwrap().to_owned(), mode["pinned"] == true);
    let sell_new_item = |sku: &str| {
        pool.stock(sku, 1);
        pool.send_in_order([created(sku, sku, 1), paid(sku)]);
        pool.wait_for_status(sku, "confirmed");
    };
    let _worker = pool.worker();
    let first = mode();
    assert_eq!(state(&first), ("redis".into(), false));

    pool.ok(&["mode", "mysql"]);
    assert_eq!(state(&mode()), ("mysql".into(), true));
    assert!(mode()["epoch"].as_u64() > first["epoch"].as_u64());
    sell_new_item("IN-MYSQL");
    assert!(!has_level(&pool, "IN-MYSQL"));

    pool.ok(&["mode", "redis"]);
    assert_eq!(state(&mode()), ("redis".into(), true));
    sell_new_item("IN-REDIS");
    assert!(has_level(&pool, "IN-REDIS"));
    pool.send([created("too late", "IN-MYSQL", 1)]);
    pool.wait_for_status("too late", "rejected");

    pool.ok(&["mode", "auto"]);
    assert_eq!(state(&mode()), ("redis".into(), false));
}

#[test]
fn a_recreated_database_does_not_trust_the_old_ones_keys() {
    let pool = Pool::new("recreated").init();
    pool.stock("TEA", 100);
    pool.send([created("A1", "TEA", 5)]);
    pool.drain();
    assert!(has_level(&pool, "TEA"));

    pool.database.remove().unwrap();
    pool.ok(&["init", "--start", "latest"]);
    pool.ok(&["stock", "adjust", "TEA", "1"]);
    pool.send([created("A1", "TEA", 2)]);
    pool.drain();
    assert_eq!(pool.status("A1").unwrap(), "rejected");
    assert_eq!(pool.level("TEA"), Level { on_hand: 1, reserved: 0, sold: 0 });

    let ids = pool.kafka.read(&pool.topics.results).into_iter().map(|record| record.json()["id"].to_string());
    assert_eq!(ids.collect::<std::collections::HashSet<_>>().len(), 4, "an id was used for two results");
}

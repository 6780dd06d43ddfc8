//! Deciding in MySQL while Redis is away, and going back.

use std::time::{Duration, Instant};

use serde_json::Value;

use crate::sale::Sale;
use crate::servers::{Link, Proxy, Redis};
use crate::support::pool::Pool;
use crate::support::wait_for;

fn mode(pool: &Pool) -> Value {
    pool.ok(&["mode", "--json"]).json()
}

/// Gives the epoch in which the mode was seen.
#[track_caller]
pub fn wait_for_mode(pool: &Pool, wanted: &str) -> u64 {
    let seen = wait_for(&format!("{wanted} mode"), || Some(mode(pool)).filter(|mode| mode["mode"] == wanted));
    seen["epoch"].as_u64().unwrap()
}

#[test]
fn the_sale_goes_on_in_mysql_and_returns_once_redis_stays_healthy() {
    const RETURN_AFTER: Duration = Duration::from_secs(5);
    let redis = Redis::start();
    let route = Proxy::to(redis.port);
    let pool = Pool::new("fallback")
        .with("redis.url", &route.reroute(&redis.url()))
        .with("fallback.after", "2s")
        .with("fallback.return_after", &format!("{}s", RETURN_AFTER.as_secs()));
    let pool = Sale::prepare(pool);
    let workers = [pool.worker(), pool.worker()];
    let sale = Sale::start(&pool);

    route.set(Link::BlackHole);
    let epoch = wait_for_mode(&pool, "mysql");
    sale.wait_until_flowing();

    // Redis comes and goes for longer than `return_after`, but never stays that long.
    for link in [Link::Healthy, Link::Refusing].repeat(3) {
        route.set(link);
        std::thread::sleep(RETURN_AFTER / 4);
    }
    assert_eq!(mode(&pool), serde_json::json!({"mode": "mysql", "pinned": false, "epoch": epoch}));

    let healed = Instant::now();
    route.set(Link::Healthy);
    assert_eq!(wait_for_mode(&pool, "redis"), epoch + 1);
    assert!(healed.elapsed() >= RETURN_AFTER, "returned after only {:?}", healed.elapsed());
    sale.finish(&pool, workers);
    assert_eq!(mode(&pool)["mode"], "redis");
}

#[test]
fn a_worker_can_start_while_redis_is_down() {
    let mut redis = Redis::start();
    let pool = Pool::new("no-redis").with("redis.url", &redis.url());
    let pool = Sale::prepare(pool.with("fallback.after", "1s").with("fallback.return_after", "1s"));
    redis.kill();

    let worker = pool.worker();
    let sale = Sale::start(&pool);
    assert_eq!(mode(&pool)["mode"], "mysql");

    redis.restart();
    wait_for_mode(&pool, "redis");
    sale.finish(&pool, [worker]);
    assert!(redis.pool_key().is_some());
}

#[test]
fn a_redis_that_answers_but_is_full_or_read_only_counts_as_down() {
    let (redis, other) = (Redis::start(), Redis::start());
    let pool = Pool::new("no-writes").with("redis.url", &redis.url());
    let pool = Sale::prepare(pool.with("fallback.after", "1s").with("fallback.return_after", "1s"));
    let worker = pool.worker();
    let sale = Sale::start(&pool);

    let demote = format!("REPLICAOF 127.0.0.1 {}", other.port);
    for (fault, cure) in [("CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0"), (&demote, "REPLICAOF NO ONE")] {
        redis.run(fault);
        wait_for_mode(&pool, "mysql");
        sale.wait_until_flowing();
        redis.run(cure);
        wait_for_mode(&pool, "redis");
    }
    sale.finish(&pool, [worker]);
}

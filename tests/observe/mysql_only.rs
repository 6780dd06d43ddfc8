//! A pool that is pinned to MySQL, with no Redis.

use std::io::ErrorKind;
use std::net::TcpListener;

use serde_json::json;

use crate::doctor::Checks;
use crate::metrics::scrape;
use crate::servers::Link;
use crate::site::{CHECKOUT_TOKEN, Site, proxy_mysql};
use crate::support::events::{With, created, paid};
use crate::support::pool::{Level, Pool};
use crate::support::wait_until;

#[test]
fn a_pinned_pool_does_without_redis_and_nothing_is_found_wrong() {
    let no_redis = TcpListener::bind("127.0.0.1:0").unwrap();
    no_redis.set_nonblocking(true).unwrap();
    let mut pool = Pool::new("mysql-only")
        .with("redis.url", &format!("redis://{}", no_redis.local_addr().unwrap()))
        .with("http.checkout_token", CHECKOUT_TOKEN)
        .with("holds.grace", "1s")
        .with("reconcile.every", "1s")
        .with_levels();
    let mysql = proxy_mysql(&mut pool);
    let run = |command: &str| assert_eq!(pool.ok(&Vec::from_iter(command.split(' '))).stderr, "", "{command}");
    ["init", "mode mysql", "stock set TEA 5", "limit set sale 9 MUG"].into_iter().for_each(run);

    let site = Site::open(&pool);
    pool.send_in_order([created("A", "TEA", 2), paid("A"), created("B", "TEA", 1).with("hold_seconds", 1)]);
    pool.wait_for_status("B", "expired");
    assert_eq!(site.post(&created("C", "TEA", 4).with("customer_id", "C7")).json()["status"], "rejected");
    let commands = [
        "stock adjust TEA 1",
        "order show A",
        "reconcile --deep --repair",
        "replay events --from earliest --execute",
        "dlq redrive",
        "expiry resume",
    ];
    commands.into_iter().for_each(run);
    assert_eq!(pool.level("TEA"), Level { on_hand: 4, reserved: 0, sold: 2 });

    let status = pool.ok(&["status", "--json"]).json();
    assert_eq!((&status["health"], &status["problems"]), (&json!("ok"), &json!([])));
    assert_eq!(status["servers"], json!([{"name": "Kafka", "up": true}, {"name": "MySQL", "up": true}]));
    Checks::of(&pool).expect("Redis", &[]).expect("MySQL", &[]);
    assert!(!site.worker.logs().contains("WARN"), "{}", site.worker.logs());

    mysql.set(Link::Refusing);
    site.wait_for_readiness("waiting for MySQL");
    assert!(!scrape(&site, &pool).contains_key(r#"stockd_server_up{server="redis"}"#));
    mysql.set(Link::Healthy);
    site.wait_for_readiness("ready");
    assert_eq!(no_redis.accept().unwrap_err().kind(), ErrorKind::WouldBlock, "something connected to Redis");

    // These two do ask: Redis may remember what a restored database has lost, or orders from before the pin.
    drop(no_redis);
    pool.ok(&["recover"]);
    run("erase --customer C7 --execute");

    run("mode auto");
    wait_until("Redis to be missed", || scrape(&site, &pool).get(r#"stockd_server_up{server="redis"}"#) == Some(&0.0));
}

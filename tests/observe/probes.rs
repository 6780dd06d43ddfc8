//! `/healthz` and `/readyz`, while servers come and go.

use std::net::{TcpListener, TcpStream};

use crate::servers::{Kafka, Link, Redis, heavy_turn};
use crate::site::{Site, proxy_mysql};
use crate::support::pool::Pool;
use crate::support::servers::Servers;
use crate::support::wait_until;

#[test]
fn a_worker_is_alive_but_not_ready_without_mysql_even_at_start_up() {
    let mut pool = Pool::new("no-mysql").init();
    let proxy = proxy_mysql(&mut pool);
    proxy.set(Link::Refusing);
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let site = Site { worker: Site::spawn(&pool, &address), address };
    wait_until("the worker to listen", || TcpStream::connect(&site.address).is_ok());

    for fault in [Link::Refusing, Link::BlackHole] {
        proxy.set(fault);
        site.wait_for_readiness("waiting for MySQL");
        assert_eq!(site.get("/healthz").status, 200);
        wait_until("MySQL's gauges to go", || {
            let metrics = site.get("/metrics").body;
            metrics.contains(r#"server="mysql"} 0"#) && !metrics.contains("stockd_open_holds")
        });
        assert_eq!(site.get("/v1/stock/TEA").status, 503);
        proxy.set(Link::Healthy);
        site.wait_for_readiness("ready");
    }
}

#[test]
fn redis_is_needed_only_while_it_decides() {
    let mut redis = Redis::start();
    let pool = Pool::new("no-redis").with("redis.url", &redis.url()).with("fallback.after", "never").init();
    let site = Site::open(&pool);
    redis.kill();
    site.wait_for_readiness("waiting for Redis");
    assert_eq!(pool.run(&["status", "--json"]).expect_code(1).json()["health"], "down");

    pool.ok(&["mode", "mysql"]);
    site.wait_for_readiness("ready");
    let status = pool.ok(&["status", "--json"]).json();
    assert_eq!((&status["health"], &status["mode"], &status["pinned"]), (&"ok".into(), &"mysql".into(), &true.into()));
}

#[test]
fn a_worker_is_not_ready_without_kafka() {
    let _turn = heavy_turn();
    let kafka = Kafka::start();
    let pool = Pool::on(Servers { kafka: kafka.brokers(), ..Servers::shared() }, "no-kafka");
    let pool = pool.with("kafka.brokers", &kafka.proxied_brokers()).init();
    let site = Site::open(&pool);
    kafka.proxy.set(Link::Refusing);
    site.wait_for_readiness("waiting for Kafka");
    let status = pool.run(&["status", "--json"]).expect_code(1).json();
    assert!(status["lag"].is_null() && status["open_holds"] == 0, "{status}");
    kafka.proxy.set(Link::Healthy);
    site.wait_for_readiness("ready");
}

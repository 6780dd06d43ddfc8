//! Redis as people run it. Fallback is off, so a sale that goes on has really followed Redis.

use crate::sale::Sale;
use crate::servers::{Cluster, Redis, Sentinels};
use crate::support::pool::Pool;
use crate::support::wait_until;

fn pool_on(label: &str, redis_url: &str) -> Pool {
    Pool::new(label).with("redis.url", redis_url).with("fallback.after", "never")
}

#[test]
fn workers_follow_sentinel_through_a_planned_and_a_forced_failover() {
    let mut group = Sentinels::start();
    let pool = Sale::prepare(pool_on("sentinel", &group.url()).with("redis.sentinel_password", Redis::PASSWORD));
    let workers = [pool.worker(), pool.worker()];
    let sale = Sale::start(&pool);

    group.swap_roles();
    sale.wait_until_flowing();

    group.master.kill();
    sale.wait_until_flowing();
    assert!(group.replica.is_master());
    sale.finish(&pool, workers);
}

#[test]
fn workers_follow_a_cluster_through_a_slot_move_and_a_failover() {
    let mut cluster = Cluster::start();
    let pool = Sale::prepare(pool_on("cluster", &cluster.url()));
    let workers = [pool.worker(), pool.worker()];
    let sale = Sale::start(&pool);

    let target = (cluster.owner() + 1) % 3;
    cluster.move_slot(target, || sale.wait_until_flowing());
    sale.wait_until_flowing();
    assert_eq!(cluster.owner(), target);

    cluster.masters[target].kill();
    wait_until("the replica to take over", || cluster.replicas[target].is_master());
    sale.wait_until_flowing();
    sale.finish(&pool, workers);
}

#[test]
fn valkey_serves_a_sale_and_may_restart_empty() {
    let mut valkey = Redis::valkey();
    let pool = Sale::prepare(pool_on("valkey", &valkey.url()));
    let worker = pool.worker();
    let sale = Sale::start(&pool);

    valkey.kill();
    valkey.restart();
    sale.finish(&pool, [worker]);
    assert!(valkey.pool_key().is_some());
}

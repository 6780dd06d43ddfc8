//! The faults. Each function returns once its fault is over; the workers must then go on unaided.

use redis::Commands;
use sqlx::{Connection, MySqlConnection};

use super::rig::{FALLBACK_AFTER_MS, Rig};
use crate::sale::{HOT_SKU, Sale};
use crate::servers::Link;
use crate::support::{block_on, wait_for};

pub struct Fault {
    pub name: &'static str,
    /// How often a long run injects it. Slow faults are rarer.
    pub in_long_run: usize,
    pub inject: fn(&mut Rig, &Sale),
}

pub static FAULTS: [Fault; 18] = [
    Fault { name: "worker killed", in_long_run: 9, inject: kill_worker },
    Fault { name: "worker frozen briefly", in_long_run: 9, inject: |rig, _| freeze_worker(rig, 300..1_500) },
    Fault { name: "worker frozen until evicted", in_long_run: 3, inject: |rig, _| freeze_worker(rig, 7_000..8_000) },
    Fault { name: "worker added, another stopped", in_long_run: 9, inject: replace_worker },
    Fault { name: "Redis emptied", in_long_run: 27, inject: |rig, _| rig.redis.run("FLUSHALL") },
    Fault { name: "Redis emptied while commits stall", in_long_run: 18, inject: empty_redis_while_commits_stall },
    Fault { name: "Redis restarted from an old snapshot", in_long_run: 21, inject: restart_redis_from_snapshot },
    Fault { name: "Redis failed over to a lagging replica", in_long_run: 18, inject: fail_over_to_lagging_replica },
    Fault { name: "Redis split in two", in_long_run: 18, inject: split_redis },
    Fault { name: "wrong level written into Redis", in_long_run: 18, inject: write_wrong_level },
    Fault { name: "Redis's replies lost", in_long_run: 18, inject: lose_redis_replies },
    Fault { name: "Redis down until fallback", in_long_run: 6, inject: keep_redis_down },
    Fault { name: "fallback racing the return to Redis", in_long_run: 9, inject: race_fallback },
    Fault { name: "mode pinned and unpinned", in_long_run: 6, inject: pin_and_unpin },
    Fault { name: "MySQL's replies lost", in_long_run: 12, inject: lose_mysql_replies },
    Fault { name: "MySQL killed and restarted", in_long_run: 6, inject: restart_mysql },
    Fault { name: "Kafka's replies lost", in_long_run: 6, inject: lose_kafka_replies },
    Fault { name: "Kafka killed and restarted", in_long_run: 3, inject: restart_kafka },
];

fn kill_worker(rig: &mut Rig, _: &Sale) {
    let place = rig.any_place();
    rig.workers.remove(place).kill();
    rig.workers.insert(place, rig.new_worker(place));
    rig.workers[place].wait_for_log("worker is ready");
}

fn freeze_worker(rig: &mut Rig, milliseconds: std::ops::Range<u64>) {
    let place = rig.any_place();
    rig.workers[place].freeze();
    rig.linger(milliseconds);
    rig.workers[place].thaw();
}

fn replace_worker(rig: &mut Rig, _: &Sale) {
    let place = rig.any_place();
    let mut added = rig.new_worker(place);
    added.wait_for_log("reading partitions");
    std::mem::replace(&mut rig.workers[place], added).stop();
}

/// Runs `fault` while MySQL serves reads but no writes, so that Redis holds decisions which are not yet durable.
fn while_commits_stall(rig: &mut Rig, fault: impl FnOnce(&mut Rig)) {
    let mut session = block_on(MySqlConnection::connect(&rig.mysql.url())).unwrap();
    block_on(sqlx::raw_sql("FLUSH TABLES WITH READ LOCK").execute(&mut session)).unwrap();
    fault(rig);
    block_on(session.close()).unwrap();
}

fn empty_redis_while_commits_stall(rig: &mut Rig, _: &Sale) {
    while_commits_stall(rig, |rig| {
        rig.linger(50..200);
        rig.redis.run("FLUSHALL");
        rig.linger(0..100);
    });
}

fn restart_redis_from_snapshot(rig: &mut Rig, sale: &Sale) {
    rig.redis.run("SAVE");
    sale.wait_for_a_result();
    rig.redis.kill();
    rig.redis.restart();
}

fn fail_over_to_lagging_replica(rig: &mut Rig, _: &Sale) {
    rig.detach_replica();
    rig.linger(0..100);
    rig.fail_over();
}

/// Both sides go on from one head, so different records carry the same `seq` numbers.
fn split_redis(rig: &mut Rig, _: &Sale) {
    rig.spare_redis.follow(&rig.redis);
    while_commits_stall(rig, |rig| {
        rig.spare_redis.run("REPLICAOF NO ONE");
        rig.redis_routes[1].point_at(rig.spare_redis.port);
        rig.linger(100..300);
    });
    rig.linger(500..1_000);
    if rig.rng.bool() { rig.fail_over() } else { rig.route_all_to_redis() }
}

fn write_wrong_level(rig: &mut Rig, _: &Sale) {
    let (on_hand, reserved) = (1_000_000, 1_000);
    let level = [on_hand, reserved].map(i64::to_le_bytes).concat();
    let key = wait_for("the pool's key", || rig.redis.pool_key());
    let () = rig.redis.connection().hset(key, format!("i{HOT_SKU}\x1fdefault"), level).unwrap();
}

fn lose_redis_replies(rig: &mut Rig, _: &Sale) {
    rig.redis_routes.iter().for_each(|route| route.set(Link::LosingReplies));
    rig.linger(100..500);
    rig.redis_routes.iter().for_each(|route| route.set(Link::Healthy));
}

fn keep_redis_down(rig: &mut Rig, sale: &Sale) {
    rig.redis.kill();
    sale.wait_until_flowing();
    rig.redis.restart();
}

/// Some workers see a healthy Redis and want to return to it, while the others give up on it.
fn race_fallback(rig: &mut Rig, _: &Sale) {
    let route = rig.rng.usize(..2);
    let link = rig.rng.choice([Link::Refusing, Link::BlackHole, Link::LosingReplies]).unwrap();
    rig.redis_routes[route].set(link);
    rig.linger(FALLBACK_AFTER_MS..FALLBACK_AFTER_MS * 2);
    rig.redis_routes[route].set(Link::Healthy);
}

fn pin_and_unpin(rig: &mut Rig, _: &Sale) {
    for mode in ["mysql", "redis", "mysql", "auto"] {
        rig.pool.ok(&["mode", mode]);
        rig.linger(0..200);
    }
}

fn lose_mysql_replies(rig: &mut Rig, _: &Sale) {
    rig.mysql_route.set(Link::LosingReplies);
    rig.linger(100..500);
    rig.mysql_route.set(Link::Healthy);
}

fn restart_mysql(rig: &mut Rig, _: &Sale) {
    rig.mysql.kill();
    rig.mysql.restart();
}

fn lose_kafka_replies(rig: &mut Rig, _: &Sale) {
    rig.kafka.proxy.set(Link::LosingReplies);
    rig.linger(100..500);
    rig.kafka.proxy.set(Link::Healthy);
}

fn restart_kafka(rig: &mut Rig, _: &Sale) {
    rig.kafka.kill();
    rig.kafka.restart();
}

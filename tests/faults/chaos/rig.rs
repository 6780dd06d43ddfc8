//! Three workers, and the servers that they reach through proxies.

use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;

use crate::sale::Sale;
use crate::servers::{Kafka, Mysql, Proxy, Redis};
use crate::support::pool::{Pool, variable};
use crate::support::process::Worker;
use crate::support::servers::Servers;
use crate::support::wait_for;

pub const FALLBACK_AFTER_MS: u64 = 2_000;

/// Clients come before their servers, so that they are dropped first.
pub struct Rig {
    pub workers: Vec<Worker>,
    pub pool: Pool,
    /// Workers take these ways to Redis in turn, so that the network can be split between them.
    pub redis_routes: [Proxy; 2],
    pub mysql_route: Proxy,
    pub redis: Redis,
    pub spare_redis: Redis,
    pub mysql: Mysql,
    pub kafka: Kafka,
    pub rng: Rng,
}

impl Rig {
    pub fn start(rng: Rng) -> Self {
        let kafka = std::thread::spawn(Kafka::start);
        let (mysql, redis, spare_redis) = (Mysql::start(), Redis::start(), Redis::start());
        let kafka = kafka.join().unwrap();
        let redis_routes = [Proxy::to(redis.port), Proxy::to(redis.port)];
        let servers =
            Servers { kafka: kafka.brokers(), redis: redis_routes[0].reroute(&redis.url()), mysql: mysql.url() };
        let pool = Pool::on(servers, "chaos");
        let mysql_route = Proxy::to(mysql.port);
        let mysql_url = mysql_route.reroute(&pool.database.url);
        let pool = pool
            .with("kafka.brokers", &kafka.proxied_brokers())
            .with("mysql.url", &mysql_url)
            .with("http.listen", "127.0.0.1:0")
            .with("fallback.after", &format!("{FALLBACK_AFTER_MS}ms"))
            .with("fallback.return_after", "1s");
        let (pool, workers) = (Sale::prepare(pool), Vec::new());
        let mut rig = Self { workers, pool, redis_routes, mysql_route, redis, spare_redis, mysql, kafka, rng };
        rig.workers = (0..3).map(|place| rig.new_worker(place)).collect();
        rig.workers.iter_mut().for_each(|worker| worker.wait_for_log("worker is ready"));
        rig
    }

    pub fn new_worker(&self, place: usize) -> Worker {
        let mut command = self.pool.command(&["run"]);
        command.env(variable("redis.url"), self.redis_routes[place % 2].reroute(&self.redis.url()));
        self.pool.spawn(command)
    }

    /// The place of the worker that leads.
    pub fn leader(&self) -> usize {
        wait_for("one leader", || {
            let leaders = Vec::from_iter((0..self.workers.len()).filter(|place| self.workers[*place].is_leading()));
            (leaders.len() == 1).then(|| leaders[0])
        })
    }

    /// Lets a fault last.
    pub fn linger(&mut self, milliseconds: Range<u64>) {
        std::thread::sleep(Duration::from_millis(self.rng.u64(milliseconds)));
    }

    /// Leaves the spare Redis with a copy that falls behind from now on.
    pub fn detach_replica(&mut self) {
        self.spare_redis.follow(&self.redis);
        self.spare_redis.run("REPLICAOF NO ONE");
    }

    pub fn fail_over(&mut self) {
        std::mem::swap(&mut self.redis, &mut self.spare_redis);
        self.route_all_to_redis();
    }

    pub fn route_all_to_redis(&self) {
        self.redis_routes.iter().for_each(|route| route.point_at(self.redis.port));
    }

    pub fn assert_workers_are_alive(&mut self) {
        for worker in &mut self.workers {
            assert_eq!(worker.exit_status(), None, "a worker ended by itself:\n{}", worker.logs());
        }
    }
}

//! All that exists in a run: the clock, the servers, the network's faults, and the trace.

use std::{
    fmt::{Display, Write},
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use fastrand::Rng;
use tokio::time::Instant;

use super::servers::{KafkaServer, MysqlServer, RedisServer};
use crate::{
    domain::{Hash, Timestamp},
    error::Server,
    settings::Settings,
};

/// A whole hour, so that times of day read as the trace's seconds.
const START: Timestamp = Timestamp(1_800_000_000_000);

#[derive(Clone)]
pub struct World(Arc<Mutex<State>>);

pub struct State {
    pub rng: Rng,
    pub mysql: MysqlServer,
    /// The master, and the other side of a split.
    pub redis: [RedisServer; 2],
    pub kafka: KafkaServer,
    pub disruptions: Vec<Disruption>,
    /// The processes that reach the other side of a split.
    pub split_off: Vec<usize>,
    /// A message takes up to this long, in milliseconds.
    pub latency: u64,
    /// The process that has last heard from a server, and so is the one that logs.
    pub running: usize,
    pub trace: String,
    /// Of every call that any process made, and its time.
    pub calls: u64,
    started: Instant,
}

/// What is wrong between one process, or all, and a server.
pub struct Disruption {
    pub process: Option<usize>,
    pub server: Server,
    pub link: Link,
    pub until: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Link {
    Refusing,
    /// Requests get through once it ends, unless their callers have given up.
    Silent,
    LosingReplies,
    /// Requests and replies take up to the caller's timeout.
    Late,
}

impl World {
    /// As after `stockd init`.
    pub fn new(mut rng: Rng, settings: &Settings) -> Self {
        let (mysql, kafka) = (MysqlServer::new(Hash(rng.u128(..)), START), KafkaServer::new(&settings.topics));
        let (redis, disruptions, split_off, trace) = Default::default();
        let (latency, running, calls, started) = (0, 0, 0, Instant::now());
        let state = State { rng, mysql, redis, kafka, disruptions, split_off, latency, running, trace, calls, started };
        Self(Arc::new(state.into()))
    }

    /// A panic fails the run, which still wants its trace.
    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.0.clear_poison();
        self.0.try_lock().expect("one thread runs the world, so it has locked it twice")
    }

    pub fn random<T>(&self, draw: impl FnOnce(&mut Rng) -> T) -> T {
        draw(&mut self.lock().rng)
    }

    pub fn millis(&self, range: std::ops::Range<u64>) -> Duration {
        Duration::from_millis(self.random(|rng| rng.u64(range)))
    }

    pub fn now(&self) -> Timestamp {
        self.lock().now()
    }

    pub fn note(&self, what: impl Display) {
        let mut state = self.lock();
        let (seconds, seq) = (state.started.elapsed().as_secs_f64(), state.mysql.tables.head().seq);
        writeln!(state.trace, "{seconds:8.3} s  seq {seq:<6} {what}").unwrap();
    }
}

impl State {
    /// The true time, from which each machine's clock differs.
    pub fn now(&self) -> Timestamp {
        START + self.started.elapsed()
    }

    pub fn link(&mut self, process: usize, server: Server) -> Option<Link> {
        let now = Instant::now();
        self.disruptions.retain(|disruption| disruption.until > now);
        let concerns = |it: &&Disruption| it.server == server && it.process.is_none_or(|only| only == process);
        self.disruptions.iter().rfind(concerns).map(|disruption| disruption.link)
    }

    pub fn count_call(&mut self, process: usize, server: Server) {
        for word in [self.now().0 as u64, process as u64, server as u64] {
            self.calls = (self.calls ^ word).wrapping_mul(0x100_0000_01b3);
        }
    }
}

//! Timed and audited runs of the real binary.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::{Duration, Instant};

use rdkafka::ClientConfig;
use rdkafka::producer::Producer;
use serde_json::json;

use crate::delay::delayed;
use crate::input::Input;
use crate::latency::Latencies;
use crate::load::{self, Answers, CHECKOUT_TOKEN, Request};
use crate::published::{self, Published, Rates, Reader};
use crate::rollback::lose_recent_writes;
use crate::support::events::{cancelled, stock_set};
use crate::support::kafka::Record;
use crate::support::pool::{Level, Pool};
use crate::support::process::{Worker, peak_megabytes};
use crate::support::{PATIENCE, now, wait_until};
use crate::usage::{self, ScriptCalls, SlowLog};
use crate::workload::{Event, PARTITIONS, Step, Upstream, Workload, order_id, sku};

#[derive(Clone, Copy, PartialEq)]
pub struct Setup {
    pub mode: &'static str,
    pub workers: usize,
    /// Whether Redis and MySQL are a millisecond further away.
    pub delay: bool,
    /// Another commit's, in place of the checkout's.
    pub binary: Option<&'static Path>,
    /// Of each of the three topics that the orders come on.
    pub partitions: i32,
    pub hold: &'static str,
    /// Whether each customer may have only two of the first SKU.
    pub is_limited: bool,
    pub serves_http: bool,
    pub input: Input,
}

impl Setup {
    pub const USUAL: Self = Self {
        mode: "redis",
        workers: 1,
        delay: false,
        binary: None,
        partitions: PARTITIONS,
        hold: "1h",
        is_limited: false,
        serves_http: false,
        input: Input::Native,
    };
}

pub struct Run {
    pub rates: Rates,
    /// Microseconds per event, for each of `usage::PROCESSES`.
    pub cpu: [f64; 5],
    pub worker_megabytes: f64,
    pub script_millis: ScriptCalls,
}

/// A stocked pool. Every run starts its own workers, and adds to the same ledger.
pub struct Shop {
    pub pool: Pool,
    workload: Workload,
    setup: Setup,
    /// Of the first worker, if it serves HTTP.
    address: Option<String>,
    reader: Reader,
    next_order: u64,
}

impl Shop {
    pub fn open(workload: Workload, setup: Setup) -> Self {
        let mut pool = Pool::new("bench").with("topics.partitions", &PARTITIONS.to_string());
        pool.set("holds.duration", setup.hold);
        pool.set("holds.grace", "0s");
        setup.input.configure(&mut pool);
        setup.binary.into_iter().for_each(|binary| pool.binary = binary.into());
        match workload {
            Workload::Day { .. } => pool.set("shipping.tracked", "true"),
            _ => pool.set("topics.mixed", ""),
        }
        for topic in [&pool.topics.created, &pool.topics.paid, &pool.topics.cancelled] {
            pool.kafka.create_topic(topic, setup.partitions, &[]);
        }
        published::create_topic(&pool);
        let mut pool = pool.init();
        pool.ok(&["mode", setup.mode]);
        if setup.delay {
            pool.set("redis.url", &delayed(&pool.servers.redis));
            pool.set("mysql.url", &delayed(&pool.database.url));
        }
        if setup.serves_http {
            pool.set("http.listen", "127.0.0.1:0");
            pool.set("http.checkout_token", CHECKOUT_TOKEN);
        }
        let limit = json!({"type": "limit.set", "id": "limit", "name": "sale", "skus": [sku(0)], "per_customer": 2});
        pool.send(
            workload.stock().map(|(sku, units)| stock_set(&sku, &sku, units)).chain(setup.is_limited.then_some(limit)),
        );
        Self { pool, workload, setup, address: None, reader: Reader::new(), next_order: 0 }
    }

    /// Works off a backlog of `count` events.
    pub fn run(&mut self, count: u64) -> Run {
        self.run_while(count, |_| ())
    }

    pub fn run_losing_writes(&mut self, count: u64, units: u64) -> Run {
        let key = |shop: &Self| shop.pool.redis_keys().unwrap().remove(0);
        self.run_while(count, |shop| {
            lose_recent_writes(&shop.pool, &key(shop), units, || shop.reader.unread(&shop.pool))
        })
    }

    pub fn run_while(&mut self, count: u64, meanwhile: impl FnOnce(&Self)) -> Run {
        Self::run_together(std::slice::from_mut(self), count, meanwhile)
    }

    /// Each works off `count` events. `meanwhile` is given the first.
    pub fn run_together(shops: &mut [Self], count: u64, meanwhile: impl FnOnce(&Self)) -> Run {
        let workers = Vec::from_iter(shops.iter_mut().map(|shop| (shop.start_workers(), shop.pool.head())));
        let upstreams = Vec::from_iter(shops.iter_mut().map(|shop| shop.hold_back(count)));
        Self::time(shops, workers, count, |shop| {
            upstreams.iter().for_each(|upstream| upstream.producer.commit_transaction(PATIENCE).unwrap());
            meanwhile(shop);
        })
    }

    /// The backlog waits in an open transaction, so neither writing it nor starting the workers is timed.
    fn hold_back(&mut self, count: u64) -> Upstream {
        let mut config = self.pool.kafka.producer_config();
        config.set("transactional.id", &self.pool.name).set("transaction.timeout.ms", "600000");
        let upstream = self.upstream(&config);
        upstream.producer.init_transactions(PATIENCE).unwrap();
        upstream.producer.begin_transaction().unwrap();
        upstream.send_all(&self.next_events(count));
        upstream
    }

    /// Works off `count` events that came while no worker ran. The time includes the worker's start.
    pub fn run_after_outage(&mut self, count: u64) -> Run {
        self.start_workers().into_iter().for_each(|worker| drop(worker.stop()));
        self.upstream(&self.pool.kafka.producer_config()).send_all(&self.next_events(count));
        let head = self.pool.head();
        let worker = self.pool.spawn(self.pool.command(&["run"]));
        Self::time(std::slice::from_mut(self), vec![(vec![worker], head)], count, |_| ())
    }

    /// From `release` until each shop's workers have put out the `count` results that follow its head.
    fn time(shops: &mut [Self], workers: Vec<(Vec<Worker>, u64)>, count: u64, release: impl FnOnce(&Self)) -> Run {
        let pids = Vec::from_iter(workers.iter().flat_map(|(workers, _)| workers).map(Worker::pid));
        let (slow_log, events) = (SlowLog::start(&shops[0].pool), count as f64 * shops.len() as f64);
        let (cpu_before, started) = (usage::cpu_micros(&pids), now());
        release(&shops[0]);
        shops.iter().for_each(|shop| shop.wait_for_results(count));
        let cpu_after = usage::cpu_micros(&pids);

        let results =
            shops.iter_mut().zip(workers).flat_map(|(shop, (workers, head))| shop.finish(workers, head, count));
        Run {
            cpu: std::array::from_fn(|process| (cpu_after[process] - cpu_before[process]) / events),
            worker_megabytes: pids.iter().copied().map(peak_megabytes).fold(f64::NAN, f64::max),
            script_millis: slow_log.calls(),
            rates: Rates::of(&Vec::from_iter(results), started),
        }
    }

    /// Sends orders and payments on a fixed schedule.
    pub fn latencies(&mut self, count: u64, per_second: u64) -> Latencies {
        let (workers, head) = (self.start_workers(), self.pool.head());
        let upstream = self.upstream(&self.pool.kafka.producer_config());
        let due = upstream.send_on_schedule(&self.next_events(count), per_second);
        self.wait_for_results(count);
        let arrivals = self.finish(workers, head, count).into_iter().map(|result| {
            let step = if result.source.unwrap().topic == self.pool.topics.paid { Step::Paid } else { Step::Created };
            (Event { order: result.order.unwrap(), step }, result.at)
        });
        Latencies::between(&due, arrivals)
    }

    /// So many clients post orders for so long.
    pub fn check_out(&mut self, clients: usize, time: Duration) -> Answers {
        let workers = self.start_workers();
        let (head, first, workload) = (self.pool.head(), self.next_order, self.workload);
        let order =
            move |count| Request::Order(workload.json(Event { order: order_id(first + count), step: Step::Created }));
        let answers = load::during(self.address(), clients, order, || std::thread::sleep(time));
        self.next_order += answers.micros.len() as u64;
        self.finish(workers, head, answers.micros.len() as u64);
        answers
    }

    pub fn address(&self) -> &str {
        self.address.as_ref().expect("the workers serve HTTP")
    }

    fn upstream(&self, config: &ClientConfig) -> Upstream {
        let mut upstream = Upstream::new(config, &self.pool.topics, self.workload);
        upstream.input = self.setup.input;
        upstream
    }

    fn next_events(&mut self, count: u64) -> Vec<Event> {
        let events = self.workload.events(self.next_order, count);
        self.next_order += count;
        events
    }

    /// Returns once the workers are up, the opening stock is in, and some partitions have given a result.
    pub fn start_workers(&mut self) -> Vec<Worker> {
        let pool = &self.pool;
        let mut workers: Vec<_> = (0..self.setup.workers).map(|_| pool.worker()).collect();
        self.address = self.setup.serves_http.then(|| workers[0].http_address());
        let probes = || (0..PARTITIONS).map(|partition| (partition, format!("probe-{}-{partition}", self.next_order)));
        let record = |(partition, id): (_, String)| {
            Record::new(&pool.topics.cancelled, self.setup.input.value(cancelled(&id).to_string()))
                .on_partition(partition)
        };
        pool.kafka.send(probes().map(record));
        let changes = self.workload.stock().count() + usize::from(self.setup.is_limited);
        let opening_stock = if self.next_order == 0 { changes } else { 0 };
        self.wait_for_results((opening_stock + probes().count()) as u64);
        self.reader.skip(&self.pool);
        workers
    }

    fn wait_for_results(&self, count: u64) {
        self.watch_results(count, || ());
    }

    /// Calls `look` five times a second, until so many results are out.
    pub fn watch_results(&self, count: u64, mut look: impl FnMut()) {
        let (mut seen, mut last_progress) = (0, Instant::now());
        while seen < count {
            assert!(last_progress.elapsed() < PATIENCE, "stalled at {seen} results of {count}");
            std::thread::sleep(Duration::from_millis(200));
            look();
            let unread = self.reader.unread(&self.pool);
            if unread > seen {
                (seen, last_progress) = (unread, Instant::now());
            }
        }
    }

    /// Stops the workers, and audits the `count` results that follow the entry `head`.
    fn finish(&mut self, workers: Vec<Worker>, head: u64, count: u64) -> Vec<Published> {
        let mut by_seq = HashMap::new();
        wait_until("every result", || {
            self.reader.read(&self.pool, head, &mut by_seq);
            by_seq.len() as u64 >= count
        });
        workers.into_iter().for_each(|worker| drop(worker.stop()));

        let pool = &self.pool;
        let answered: HashSet<_> = by_seq.values().map(|result| (result.order, &result.source)).collect();
        assert_eq!(answered.len() as u64, count, "every event has one result");
        assert_eq!(by_seq.keys().max(), Some(&(head + count)), "seq has no gaps");
        assert_eq!(pool.select("COUNT(*) n", "stock_ledger", &format!("AND seq > {head}"))[0]["n"], count);
        assert!(pool.dead_letters().is_empty());
        let opening: HashMap<_, _> = self.workload.stock().collect();
        for row in pool.select("sku, on_hand, reserved, sold", "stock_levels", "") {
            let sku = row["sku"].as_str().unwrap();
            let Level { on_hand, reserved, sold } = self.reader.totals.get(sku).copied().unwrap_or_default();
            let on_hand = opening[sku] as i64 + on_hand;
            assert!(row["on_hand"] == on_hand && row["reserved"] == reserved && row["sold"] == sold, "{row} is wrong");
        }
        if self.setup.is_limited {
            let uses = &pool.select("COUNT(*) customers, MAX(used) most", "stock_limit_uses", "")[0];
            assert!(uses["customers"] == self.next_order && uses["most"] == 1, "{uses} is wrong");
        }
        by_seq.into_values().collect()
    }
}

//! A pool whose workers are down until a test starts them.

use std::ops::Deref;

use serde_json::Value;

use crate::support::events::{With, created, paid};
use crate::support::kafka::Record;
use crate::support::pool::Pool;
use crate::support::process::Worker;
use crate::support::{now, wait_until};

pub const GRACE_MS: i64 = 200;

pub struct Shop {
    pub pool: Pool,
    workers: usize,
}

impl Deref for Shop {
    type Target = Pool;

    fn deref(&self) -> &Pool {
        &self.pool
    }
}

/// In each mode: once with three workers, and once with one.
pub fn in_every_setup(label: &str, test: impl Fn(Shop)) {
    for (mode, workers) in [("redis", 3), ("mysql", 1)] {
        println!("in {mode}, with {workers}");
        let shop = Shop { workers, ..Shop::on(Pool::new(label)) };
        shop.ok(&["mode", mode]);
        test(shop);
    }
}

pub fn names(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|number| format!("{prefix}-{number}")).collect()
}

/// An order for one unit, held for a second.
pub fn brief(order: &str) -> Value {
    created(order, "TEA", 1).with("hold_seconds", 1)
}

/// Each order, and then each payment.
pub fn buy_and_pay(orders: &[String]) -> impl Iterator<Item = Value> {
    orders.iter().map(|id| created(id, "TEA", 1)).chain(orders.iter().map(|id| paid(id)))
}

/// Waits until a brief hold from now or earlier is past its deadline and the grace.
pub fn outlast_brief_holds() {
    let due = now() + 1_000 + GRACE_MS;
    wait_until("brief holds to fall due", || now() > due + 100);
}

pub fn millis(time: &Value) -> i64 {
    time.as_str().expect("a time").parse::<jiff::Timestamp>().unwrap().as_millisecond()
}

impl Shop {
    pub fn on(pool: Pool) -> Self {
        Self {
            pool: pool.with("holds.grace", &format!("{GRACE_MS}ms")).with("holds.recovery_grace", "0s").init(),
            workers: 1,
        }
    }

    /// Sends events a millisecond apart by their timestamps, the last of them now.
    pub fn send_in_time(&self, events: impl IntoIterator<Item = Value>) {
        let records = Vec::from_iter(events.into_iter().map(|event| self.record(&event)));
        let first = now() - records.len() as i64;
        self.kafka.send(records.into_iter().zip(first..).map(|(record, time)| Record::at(record, time)));
    }

    /// Decides the events, and goes down before any hold can expire.
    pub fn decide_and_go_down(&mut self, events: impl IntoIterator<Item = Value>) {
        self.send_in_time(events);
        self.pool.set("holds.grace", "1h");
        self.drain();
        self.pool.set("holds.grace", &format!("{GRACE_MS}ms"));
    }

    pub fn start(&self) -> Vec<Worker> {
        (0..self.workers).map(|_| self.spawn(self.command(&["run"]))).collect()
    }

    /// Runs the workers until the backlog is decided, and audits the books.
    #[track_caller]
    pub fn catch_up(&self) {
        let workers = Vec::from_iter((0..self.workers).map(|_| self.spawn(self.command(&["run", "--until-idle"]))));
        workers.into_iter().for_each(|worker| drop(worker.wait().expect_code(0)));
        self.audit().unwrap();
    }

    /// How many orders have each status, such as `2 confirmed, 1 expired`.
    pub fn statuses(&self) -> String {
        let rows = self.select("COUNT(*) n, status", "stock_orders", "GROUP BY status ORDER BY status");
        Vec::from_iter(rows.iter().map(|row| format!("{} {}", row["n"], row["status"].as_str().unwrap()))).join(", ")
    }

    /// The ledger, as `order type` with no `stock.`.
    pub fn story(&self) -> Vec<String> {
        let line = "CONCAT(COALESCE(order_id, change_id), ' ', SUBSTRING(type, 7)) line";
        let rows = self.select(line, "stock_ledger", "ORDER BY seq");
        rows.iter().map(|row| row["line"].as_str().unwrap().to_owned()).collect()
    }

    /// The first result of that type for the order.
    #[track_caller]
    pub fn result(&self, order: &str, kind: &str) -> Value {
        let history = self.ok(&["order", "show", order, "--json"]).json()["history"].take();
        let found = history.as_array().unwrap().iter().find(|result| result["type"] == format!("stock.{kind}"));
        found.unwrap_or_else(|| panic!("no {kind} in {history}")).clone()
    }
}

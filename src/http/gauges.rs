//! `/metrics`: the pool's gauges, then the worker's own counters.
//!
//! Gauges are made anew for each scrape, so that one whose server is away is absent rather than stale.

use std::sync::Arc;

use axum::{extract::State, http::header::CONTENT_TYPE, response::IntoResponse};
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        family::Family,
        gauge::{ConstGauge, Gauge},
    },
    registry::Registry,
};

use super::{Monitor, probes};
use crate::{error::Server, mysql::FORMAT, ops::status::Status, ports::Mode};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub async fn metrics(State(monitor): State<Arc<Monitor>>) -> impl IntoResponse {
    let status = monitor.status().await;
    let mut gauges =
        Gauges(Registry::with_prefix_and_labels("stockd", [("pool".into(), status.pool.clone().into())].into_iter()));
    gauges.add_build();
    gauges.one("ready", "Whether this worker can decide", probes::obstacle(&monitor).is_none().into());
    gauges.add_pool(&status);
    if let Some(worker) = monitor.worker.get() {
        worker.engine.metrics.register_in(&mut gauges.0);
    }
    let mut text = String::new();
    encode(&mut text, &gauges.0).expect("a string takes any write");
    ([(CONTENT_TYPE, OPEN_METRICS)], text)
}

struct Gauges(Registry);

impl Gauges {
    fn add_build(&mut self) {
        let labels = [("version", env!("CARGO_PKG_VERSION").into()), ("format", FORMAT.to_string())];
        let labelled =
            self.0.sub_registry_with_labels(labels.map(|(name, text)| (name.into(), text.into())).into_iter());
        labelled.register("build_info", "This worker's version, and the format that it runs on", ConstGauge::new(1));
    }

    fn add_pool(&mut self, status: &Status) {
        let label = |server: Server| server.to_string().to_lowercase().replace(' ', "_");
        let servers = status.servers.iter().map(|server| (label(server.name), server.up.into()));
        self.each("server_up", "Whether a server works for this worker", "server", servers);
        let is_blocked = status.problems.iter().any(|problem| matches!(problem.subject, "lock" | "fault"));
        self.one("blocked", "Whether a lock, or a failure that is no outage, holds up the pool", is_blocked.into());
        if let Some(lag) = &status.lag {
            let topics = lag.iter().map(|lag| (lag.topic.clone(), lag.events));
            self.each("lag_events", "Records that are not yet handled", "topic", topics);
            let ages = lag.iter().map(|lag| (lag.topic.clone(), lag.oldest_seconds.unwrap_or(0)));
            self.each("lag_oldest_seconds", "How long the oldest has waited, or 0", "topic", ages);
        }
        if let Some(catching_up) = status.catching_up {
            self.one("catching_up", "Whether a worker is deciding a backlog", catching_up.into());
        }
        if let Some(overview) = &status.overview {
            let modes = [Mode::Redis, Mode::Mysql].map(|mode| (mode.to_string(), (mode == overview.mode).into()));
            self.each("mode", "1 for where decisions are made", "mode", modes);
            self.one("mode_pinned", "Whether an operator has pinned the mode", overview.pinned.into());
            self.one("epoch", "Rises whenever Redis's state is discarded", overview.epoch);
            self.one("stopped", "Whether the pool waits for recover", overview.stop.is_some().into());
            self.one("ledger_entries", "The seq of the last entry", overview.entries);
            self.one("open_holds", "Orders that hold stock", overview.open_holds);
            for (name, help, until) in [
                ("expiry_paused", "Unix time at which the timer's pause ends, or 0", overview.expiry.paused_until),
                (
                    "recovery_grace",
                    "Unix time at which the recovery grace ends, or 0",
                    overview.expiry.recovery_grace_until,
                ),
            ] {
                self.one(&format!("{name}_until_seconds"), help, until.map_or(0, |until| until.0 as u64 / 1000));
            }
            self.one("unpublished_results", "Entries not known to be published", overview.unpublished.count);
            self.oldest("unpublished_results", overview.unpublished.oldest_seconds);
        }
        if let Some(backlog) = &status.backlog {
            for (name, help, queue) in [
                ("overdue_holds", "Holds past their deadline and the grace", backlog.overdue_holds),
                ("awaiting_orders", "Orders that were paid but never created", backlog.awaiting_order),
                ("open_dead_letters", "Dead letters neither redriven nor acknowledged", backlog.open_dead_letters),
                ("unsent_dead_letters", "Dead letters not yet on their topic", backlog.unsent_dead_letters),
                (
                    "long_unshipped_orders",
                    "Orders unshipped for over shipping.overdue_after",
                    backlog.long_unshipped.queue,
                ),
                (
                    "excess_shipments",
                    "Orders that have shipped units that they did not order",
                    backlog.excess_shipments.queue,
                ),
            ] {
                self.one(name, help, queue.count);
                self.oldest(name, queue.oldest_seconds);
            }
            self.one("overheld_items", "Items with more held than on hand", backlog.overheld_items.count);
            self.one("negative_items", "Items whose on_hand is below 0", backlog.negative_items.count);
        }
        if let Some(redis) = &status.redis {
            self.one("redis_memory_bytes", "Memory in use on the pool's Redis server", redis.memory_bytes);
            self.one("redis_max_memory_bytes", "That server's maxmemory, or 0", redis.max_memory_bytes);
            self.one("redis_connections", "That server's clients", redis.connections);
        }
    }

    fn one(&mut self, name: &str, help: &str, value: u64) {
        self.0.register(name, help, ConstGauge::new(value as i64));
    }

    fn oldest(&mut self, of: &str, seconds: Option<u64>) {
        self.one(&format!("{of}_oldest_seconds"), "How long the oldest has waited, or 0", seconds.unwrap_or(0));
    }

    fn each(&mut self, name: &str, help: &str, label: &'static str, values: impl IntoIterator<Item = (String, u64)>) {
        let family = Family::<[(&str, String); 1], Gauge>::default();
        for (text, value) in values {
            family.get_or_create(&[(label, text)]).set(value as i64);
        }
        self.0.register(name, help, family);
    }
}

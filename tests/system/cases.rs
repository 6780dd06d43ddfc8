//! The scenarios in `tests/cases/`, from Kafka to Kafka.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::outcomes::words;
use crate::support::events::stock_set;
use crate::support::kafka::Record;
use crate::support::pool::{Level, Pool};

#[derive(Deserialize)]
struct Case {
    name: String,
    stock: BTreeMap<String, u64>,
    events: Vec<Value>,
    outcomes: Vec<String>,
    levels: BTreeMap<String, Level>,
}

/// Each file, and whether it needs `shipping.tracked`.
const FILES: [(&str, &str); 2] =
    [(include_str!("../cases/orders.json"), "false"), (include_str!("../cases/order-life.json"), "true")];

#[test]
fn cases_hold_when_redis_decides() {
    FILES.into_iter().for_each(|file| check_cases("redis", file));
}

#[test]
fn cases_hold_when_mysql_decides() {
    FILES.into_iter().for_each(|file| check_cases("mysql", file));
}

/// A file's cases share no SKU or order id, so one pool serves them all.
fn check_cases(mode: &str, (file, is_tracked): (&str, &str)) {
    let cases: Vec<Case> = serde_json::from_str(file).unwrap();
    let pool = Pool::new("cases").with("shipping.tracked", is_tracked).init();
    pool.ok(&["mode", mode]);

    let opening: Vec<_> =
        cases.iter().flat_map(|case| &case.stock).map(|(sku, &on_hand)| stock_set(sku, sku, on_hand)).collect();
    let events: Vec<_> = opening.iter().chain(cases.iter().flat_map(|case| &case.events)).collect();
    let mut outcomes = Vec::new();
    // Two topics have no order between them, so each run of events on one is finished before the next is sent.
    for run in events.chunk_by(|a, b| topic(&pool, a) == topic(&pool, b)) {
        let topic = topic(&pool, run[0]);
        pool.kafka.send(run.iter().map(|event| Record::new(topic, event.to_string()).on_partition(0)));
        pool.drain();
        let so_far = words(&pool, topic);
        outcomes.extend_from_slice(&so_far[so_far.len() - run.len()..]);
    }

    let mut outcomes = outcomes.into_iter().skip(opening.len());
    for case in &cases {
        assert_eq!(outcomes.by_ref().take(case.events.len()).collect::<Vec<_>>(), case.outcomes, "{}", case.name);
        for (sku, level) in &case.levels {
            assert_eq!(pool.level(sku), *level, "{}: {sku}", case.name);
        }
    }
    pool.audit().unwrap();
}

fn topic<'a>(pool: &'a Pool, event: &Value) -> &'a str {
    if event.get("order_id").is_some() { &pool.topics.mixed } else { &pool.topics.stock }
}

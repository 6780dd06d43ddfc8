//! A wrong or missing timestamp may misplace a record, but stalls nothing and ends no paid hold.

use crate::shop::{Shop, brief, millis, outlast_brief_holds};
use crate::support::events::{With, created, paid};
use crate::support::pool::Pool;
use crate::support::{now, wait_until};

const MINUTE: i64 = 60_000;

fn odd_times() -> [(&'static str, i64); 5] {
    let now = now();
    [
        ("ahead", now + 60 * MINUTE),
        ("right", now),
        ("back", now - MINUTE),
        ("missing", -1),
        ("ancient", 1_000_000_000_000),
    ]
}

fn shop(label: &str, payments_are_stamped_by: &str) -> Shop {
    let pool = Pool::new(label).with("topics.partitions", "2");
    let lenient = ("message.timestamp.after.max.ms", "86400000");
    pool.kafka.create_topic(&pool.topics.created, 2, &[lenient]);
    pool.kafka.create_topic(&pool.topics.paid, 2, &[lenient, ("message.timestamp.type", payments_are_stamped_by)]);
    let shop = Shop::on(pool);
    shop.stock("TEA", 1_000);
    shop
}

#[test]
fn no_paid_hold_ends_whatever_the_timestamps() {
    for stamped_by in ["CreateTime", "LogAppendTime"] {
        let mut shop = shop("odd-backlog", stamped_by);
        let pairs = || odd_times().into_iter().flat_map(|order| odd_times().map(|payment| (order, payment)));
        let id = |when: &str, order: &str, payment: &str| format!("{when}-{order}-{payment}");
        shop.decide_and_go_down(pairs().map(|((order, _), (payment, _))| brief(&id("before", order, payment))));
        for ((order, ordered_at), (payment, paid_at)) in pairs() {
            let [before, during] = ["before", "during"].map(|when| id(when, order, payment));
            let payments = [&before, &during].map(|id| shop.record(&paid(id)).at(paid_at));
            shop.kafka.send(payments.into_iter().chain([shop.record(&brief(&during)).at(ordered_at)]));
        }
        outlast_brief_holds();
        shop.catch_up();
        assert_eq!(shop.statuses(), "50 confirmed", "{stamped_by}");
        assert_eq!(shop.select("seq", "stock_ledger", "AND type = 'stock.expired'").len(), 0, "{stamped_by}");
    }
}

#[test]
fn a_slow_clock_shortens_no_hold_live_or_after_a_short_outage() {
    let shop = shop("odd-live", "LogAppendTime");
    let send = |when: &str| {
        let order = |name| created(&format!("{when}-{name}"), "TEA", 1).with("hold_seconds", 600);
        shop.kafka.send(odd_times().map(|(name, time)| shop.record(&order(name)).on_partition(0).at(time)));
    };
    // As if the pool had been made a day ago: only the worker's own reading bounds the wait.
    shop.database.rows("UPDATE stockd_progress SET kafka_seen_ms = kafka_seen_ms - 86400000");
    let worker = shop.worker();
    shop.send([paid("first")]);
    shop.wait_for_status("first", "awaiting_order");
    send("live");
    wait_until("the live orders", || shop.head() >= 7);
    worker.stop();
    // Timestamps are weighed only once some hold may have lapsed.
    shop.kafka.send([shop.record(&brief("idle")).on_partition(0)]);
    send("waiting");
    outlast_brief_holds();
    shop.catch_up();

    assert_eq!(shop.statuses(), "1 awaiting_order, 1 expired, 10 reserved");
    for held in
        shop.results().iter().filter(|result| result["type"] == "stock.reserved" && result["order_id"] != "idle")
    {
        assert_eq!(millis(&held["expires_at"]), millis(&held["decided_at"]) + 600_000, "{held}");
    }
}

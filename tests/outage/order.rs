//! What waited is decided in the order of its timestamps.

use rdkafka::producer::Producer;
use serde_json::{Value, json};

use crate::shop::{Shop, buy_and_pay, in_every_setup, names};
use crate::support::events::{With, cancelled, created, paid, stock_adjusted, stock_set};
use crate::support::kafka::{Record, deliver};
use crate::support::pool::{Level, Pool};
use crate::support::{PATIENCE, now};

/// Every tenth order is cancelled, and each delivery brings just what the next hundred need.
fn a_day_of_trade(orders: usize) -> impl Iterator<Item = Value> {
    names("order", orders).into_iter().enumerate().flat_map(|(number, id)| {
        let delivery = (number % 100 == 0).then(|| stock_adjusted(&format!("delivery-{number}"), "TEA", 90));
        let end = if number % 10 == 0 { cancelled(&id) } else { paid(&id) };
        delivery.into_iter().chain([created(&id, "TEA", 1), end])
    })
}

#[test]
fn nobody_is_refused_where_nobody_was_short() {
    in_every_setup("day", |shop| {
        shop.send_in_time(a_day_of_trade(12_000));
        shop.catch_up();
        assert_eq!(shop.statuses(), "10800 confirmed, 1200 released");
        assert_eq!(shop.select("seq", "stock_ledger", "AND type = 'stock.reserved'").len(), 12_000);
    });
}

#[test]
fn units_that_upstreams_timeouts_free_go_to_the_next_buyers() {
    in_every_setup("timeouts", |mut shop| {
        shop.stock("TEA", 100);
        let early = names("early", 100);
        shop.decide_and_go_down(early.iter().map(|id| created(id, "TEA", 1)));
        let timeouts = early.iter().map(|id| cancelled(id).with("reason", "timeout"));
        shop.send_in_time(timeouts.chain(buy_and_pay(&names("late", 100))));
        shop.catch_up();
        assert_eq!(shop.statuses(), "100 confirmed, 100 expired");
    });
}

#[test]
fn the_first_buyers_win() {
    in_every_setup("queue", |shop| {
        shop.stock("TEA", 500);
        let buyers = names("buyer", 10_000);
        shop.send_in_time(buyers.iter().map(|id| created(id, "TEA", 1)));
        shop.catch_up();
        let winners = shop.select("order_id", "stock_ledger", "AND type = 'stock.reserved' ORDER BY seq");
        assert_eq!(winners, Vec::from_iter(buyers[..500].iter().map(|id| json!({"order_id": id}))));
    });
}

#[test]
fn a_recount_falls_between_the_sales_around_it() {
    in_every_setup("recount", |shop| {
        shop.stock("TEA", 1_000);
        let (before, after) = (names("before", 300), names("after", 200));
        shop.send_in_time(buy_and_pay(&before).chain([stock_set("recount", "TEA", 650)]).chain(buy_and_pay(&after)));
        shop.catch_up();
        assert_eq!(shop.level("TEA"), Level { on_hand: 450, reserved: 0, sold: 500 });
    });
}

#[test]
fn a_backlog_that_builds_behind_a_frozen_worker_is_in_order_too() {
    let shop = Shop::on(Pool::new("frozen-backlog"));
    let mut worker = shop.worker();
    shop.send([paid("first")]);
    shop.wait_for_status("first", "awaiting_order");
    worker.freeze();
    shop.send_in_time(a_day_of_trade(3_000));
    worker.thaw();
    shop.catch_up();
    assert_eq!(shop.statuses(), "1 awaiting_order, 2700 confirmed, 300 released");
}

#[test]
fn partitions_that_outgrow_their_buffers_lose_and_reorder_nothing() {
    let shop = Shop::on(Pool::new("buffers").with("topics.partitions", "30"));
    shop.stock("TEA", 6_000);
    // Each partition's megabyte comes wholly before the next one's, so most must be fetched more than once.
    let (buyers, first, padding) = (names("buyer", 6_000), now() - 6_000, "x".repeat(8_000));
    let order = |(id, number): (&String, i32)| {
        let record = shop.record(&created(id, "TEA", 1).with("padding", padding.as_str()));
        record.on_partition(29 - number / 200).at(first + i64::from(number))
    };
    shop.kafka.send(buyers.iter().zip(0..).map(order));
    shop.catch_up();
    assert_eq!(shop.story()[1..], Vec::from_iter(buyers.iter().map(|id| format!("{id} reserved"))));
}

#[test]
fn a_replay_decides_in_time_order() {
    let types = "order.created,order.paid,order.cancelled,stock.adjusted";
    let mut shop = Shop::on(Pool::new("replay-order").with("input.ignore_types", types));
    shop.send_in_time(a_day_of_trade(1_000));
    shop.drain();
    shop.pool.set("input.ignore_types", "none");
    let preview = shop.ok(&["replay", "events", "--from", "earliest", "--json"]).json();
    let all_served =
        json!({"stock.changed": 10, "stock.reserved": 1000, "stock.confirmed": 900, "stock.released": 100});
    assert_eq!(preview["results"], all_served);
    shop.ok(&["replay", "events", "--from", "earliest", "--execute"]);
    assert_eq!(shop.statuses(), "900 confirmed, 100 released");
}

#[test]
fn dead_letters_are_redriven_and_exported_in_time_order() {
    let mut shop = Shop::on(Pool::new("redrive-order"));
    shop.stock("TEA", 1);
    let (topics, start) = (&shop.topics, now() - 1_000);
    // Each is set aside alone, so that their ids are in no useful order. C's clock went back within its partition.
    for (topic, partition, time, event) in [
        (&topics.paid, 0, 50, paid("B")),
        (&topics.created, 1, 40, created("B", "TEA", 1)),
        (&topics.created, 1, 10, created("C", "TEA", 1)),
        (&topics.cancelled, 0, 20, cancelled("A")),
        (&topics.created, 0, 20, created("A", "TEA", 1)),
    ] {
        let renamed = event.to_string().replace("order_id", "orderNo");
        shop.kafka.send([Record::new(topic, renamed).on_partition(partition).at(start + time)]);
        shop.drain();
    }
    let exported = shop.ok(&["dlq", "export"]).stdout;
    let order = |line: &str| serde_json::from_str::<Value>(line).unwrap()["value"]["orderNo"].take();
    assert_eq!(Vec::from_iter(exported.lines().map(order)), ["A", "A", "B", "C", "B"]);

    shop.pool.set("input.fields.order_id", "/orderNo");
    shop.ok(&["dlq", "redrive", "--execute"]);
    assert_eq!(shop.story()[1..], ["A reserved", "A released", "B reserved", "C rejected", "B confirmed"]);
}

#[test]
fn an_aborted_record_whose_marker_lies_behind_an_open_transaction_stalls_nothing() {
    let shop = Shop::on(Pool::new("interleaved"));
    shop.stock("TEA", 1);
    let [aborted, open] = ["aborted", "open"].map(|order| {
        let producer = shop.kafka.begin_transaction(&format!("{}-{order}", shop.name));
        deliver(&producer, [shop.record(&paid(order)).on_partition(0)]);
        producer
    });
    aborted.abort_transaction(PATIENCE).unwrap();
    shop.send([created("buyer", "TEA", 1)]);
    let _workers = shop.start();
    shop.wait_for_status("buyer", "reserved");
    open.commit_transaction(PATIENCE).unwrap();
    shop.wait_for_status("open", "awaiting_order");
    assert_eq!(shop.status("aborted"), None);
}

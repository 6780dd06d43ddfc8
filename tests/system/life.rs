//! An order's life beyond its payment: what its results say, and that all of it can be rebuilt from them.

use serde_json::{Value, json};

use crate::outcomes::words;
use crate::support::events::{With, accepted, amended, cancelled, created, paid, reduced, shipped, stock_counted};
use crate::support::kafka::Record;
use crate::support::pool::{Level, Pool};

pub fn in_both_modes(label: &str, test: impl Fn(Pool)) {
    for mode in ["redis", "mysql"] {
        println!("in {mode}");
        let pool = Pool::new(label).with("shipping.tracked", "true").init();
        pool.ok(&["mode", mode]);
        test(pool);
    }
}

/// Loses the whole database, recovers it, and reads all input again.
pub fn rebuild_from_results(pool: &Pool) {
    let results = pool.kafka.read(&pool.topics.results);
    pool.database.remove().unwrap();
    pool.ok(&["init", "--start", "earliest"]);
    pool.kafka.send(results);
    pool.ok(&["recover", "--execute"]);
    pool.drain();
}

fn at(location: &str, mut event: Value) -> Value {
    event["items"][0]["location"] = location.into();
    event
}

#[test]
fn results_tell_the_whole_life() {
    in_both_modes("life", |pool| {
        pool.stock("TEA", 5);
        pool.stock("MUG", 5);
        pool.send_in_order([
            created("A", "TEA", 2),
            amended("A", 1, "MUG", 3).with("customer_id", "C7"),
            at("north", amended("A", 2, "MUG", 1)),
            amended("A", 3, "SPOON", 1),
            accepted("A"),
            shipped("A", "parcel", "MUG", 4),
            reduced("A", "back", "MUG", 1).with("returned", true),
            cancelled("A").with("reason", "refused at the door"),
        ]);
        pool.drain();
        let results = &pool.results()[2..];
        let line = |sku, quantity, [reserved, sold, unshipped]: [i64; 3], open, gone| {
            json!({
                "sku": sku, "location": "default", "quantity": quantity, "reserved_delta": reserved,
                "sold_delta": sold, "unshipped_delta": unshipped, "open": open, "gone": gone,
            })
        };
        let short = |sku, location, unknown| json!([{"sku": sku, "location": location, "requested": 1, "available": 0, "unknown": unknown}]);
        for (index, field, want) in [
            (1, "type", json!("stock.amended")),
            (1, "items", json!([line("MUG", 3, [3, 0, 0], 3, 0), line("TEA", 0, [-2, 0, 0], 0, 0)])),
            (1, "expires_at", results[0]["expires_at"].clone()),
            (2, "items", json!([line("MUG", 3, [0, 0, 0], 3, 0)])),
            (2, "shortages", short("MUG", "north", "location")),
            (3, "shortages", short("SPOON", "default", "sku")),
            (3, "reason", json!("unknown_sku")),
            (3, "revision", json!(1)),
            (4, "items", json!([line("MUG", 3, [-3, 3, 3], 3, 0)])),
            (4, "expires_at", Value::Null),
            (5, "operation", json!({"id": "parcel", "items": [{"sku": "MUG", "location": null, "quantity": 4}]})),
            (5, "excess", json!([{"sku": "MUG", "location": null, "quantity": 1, "kind": "shipped"}])),
            (6, "items", json!([line("MUG", 3, [0, -1, 0], 0, 2)])),
            (7, "type", json!("stock.released")),
            (7, "upstream_reason", json!("refused at the door")),
            (7, "customer_id", json!("C7")),
        ] {
            assert_eq!(results[index][field], want, "{field} of {}", results[index]);
        }
        assert_eq!(pool.ok(&["order", "show", "A", "--json"]).json()["history"], json!(results));
        pool.audit().unwrap();
    });
}

#[test]
fn an_item_that_a_parcel_creates_makes_its_sku_known_from_then_on() {
    in_both_modes("life-unknown", |pool| {
        let wanted = |order| at("north", created(order, "TEA", 1));
        pool.send_in_order([created("A", "TEA", 1), wanted("B"), shipped("A", "parcel", "TEA", 1), wanted("C")]);
        pool.drain();
        let unknown = pool.results().into_iter().map(|result| result["shortages"][0]["unknown"].clone());
        assert_eq!(Value::from_iter(unknown), json!(["sku", "sku", null, "location"]));
        assert_eq!(pool.level("TEA"), Level { on_hand: -1, reserved: 0, sold: 1 });
    });
}

#[test]
fn a_typed_topic_is_read_once_it_is_named_and_a_dead_letter_can_be_redriven() {
    let mut pool = Pool::new("life-topics").init();
    let parcels = format!("{}.parcels", pool.name);
    pool.stock("TEA", 5);
    pool.send([created("A", "TEA", 3).with("pay_later", true)]);
    pool.set("topics.shipped", &parcels);
    pool.ok(&["init"]);
    let parcel = json!({"order_id": "A", "tracking": "P1", "items": [{"sku": "TEA", "quantity": 2}]});
    pool.kafka.send([Record::new(&parcels, parcel.to_string()).on_partition(0)]);
    pool.drain();
    assert_eq!(words(&pool, &parcels), ["invalid_field"]);

    pool.set("input.fields.id", "/tracking");
    assert_eq!(pool.ok(&["dlq", "redrive", "--json"]).json()["results"], json!({"stock.shipped": 1}));
    pool.ok(&["dlq", "redrive", "--execute"]);
    pool.send([cancelled("A")]);
    pool.drain();
    assert_eq!(pool.level("TEA"), Level { on_hand: 3, reserved: 0, sold: 2 });
    pool.kafka.delete_topics(&[parcels.as_str()]).unwrap();
}

#[test]
fn a_pool_rebuilt_from_its_results_has_the_same_levels_and_repeats() {
    in_both_modes("life-rebuilt", |pool| {
        pool.stock("TEA", 20);
        let cases: Vec<Value> = serde_json::from_str(include_str!("../cases/order-life.json")).unwrap();
        let events = cases.iter().flat_map(|case| case["events"].as_array().unwrap()).filter(|it| it["sku"].is_null());
        let of_tea = |mut event: Value| {
            event.get_mut("items").into_iter().for_each(|items| items[0]["sku"] = "TEA".into());
            event
        };
        pool.send_in_order(events.cloned().map(of_tea).chain([json!({"type": "order.shipped", "order_id": "soon"})]));
        pool.drain();
        pool.send([stock_counted("count", "TEA", 1)]);
        pool.drain();
        let views = || {
            let all = |view, order| pool.select("*", view, &format!("ORDER BY {order}"));
            [all("stock_levels", "sku"), all("stock_ledger", "seq"), all("stock_movements", "seq")]
        };
        let before = views();
        rebuild_from_results(&pool);
        assert_eq!(views(), before);
        assert_eq!(pool.ok(&["replay", "events", "--from", "earliest", "--execute", "--json"]).json()["new"], 0);

        pool.send_in_order([paid("soon"), created("soon", "TEA", 2)]);
        pool.drain();
        assert_eq!(pool.results().last().unwrap()["items"][0]["gone"], 2, "its shipment was still waiting");
        pool.ok(&["reconcile", "--deep"]);
        pool.audit().unwrap();
    });
}

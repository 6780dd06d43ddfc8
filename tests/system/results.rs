//! What settlement reads from the result topic.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::expiry::time;
use crate::support::events::{With, cancelled, created, paid, stock_adjusted, stock_set};
use crate::support::kafka::Record;
use crate::support::pool::Pool;

/// Checks the given fields, which must be present even when null. Others may be added.
#[track_caller]
fn assert_fields(result: &Value, want: Value) {
    for (field, value) in want.as_object().unwrap() {
        assert_eq!(result.get(field), Some(value), "{field} of {result}");
    }
}

#[test]
fn an_order_result_holds_its_whole_entry() {
    let pool = Pool::new("shape").init();
    pool.stock("TEA", 5);
    pool.ok(&["stock", "set", "CUP", "5", "--location", "north"]);
    let started = Timestamp::now() - SignedDuration::from_secs(1);
    pool.send_in_order([
        r#"{"type":"order.created","order_id":"A1","customer_id":"C7","metadata":{"rate":1.10,"n":123456789012345678901},
            "items":[{"sku":"TEA","quantity":1},{"sku":"CUP","quantity":1,"location":"north"},{"sku":"TEA","quantity":1}]}"#,
        r#"{"type":"order.paid","order_id":"A1","payment_id":"P9","payment":{"amount":12.50},"customer_id":"other"}"#,
        &cancelled("A1").to_string(),
    ]);
    pool.drain();

    let [_, _, reserved, confirmed, refund] = &pool.results()[..] else { panic!("{:?}", pool.results()) };
    let items = |reserved: i64, sold: i64| {
        json!([
            {"sku": "CUP", "location": "north", "quantity": 1, "reserved_delta": reserved, "sold_delta": sold,
             "unshipped_delta": 0, "open": 1, "gone": 0},
            {"sku": "TEA", "location": "default", "quantity": 2, "reserved_delta": 2 * reserved, "sold_delta": 2 * sold,
             "unshipped_delta": 0, "open": 2, "gone": 0},
        ])
    };
    assert_fields(
        reserved,
        json!({"type": "stock.reserved", "pool": pool.name, "seq": 3, "order_id": "A1", "version": 1,
               "status": "reserved", "previous_status": null, "reason": null, "customer_id": "C7",
               "items": items(1, 0), "shortages": [], "payment_id": null, "payment": null,
               "source": {"topic": pool.topics.mixed, "partition": 0, "offset": 0}}),
    );
    assert_fields(
        confirmed,
        json!({"type": "stock.confirmed", "seq": 4, "version": 2, "status": "confirmed", "previous_status": "reserved",
               "customer_id": "C7", "items": items(-1, 1), "expires_at": null, "payment_id": "P9"}),
    );
    assert_fields(
        refund,
        json!({"type": "stock.refund_due", "version": 3, "reason": "cancelled", "items": items(0, -1),
               "payment_id": "P9"}),
    );

    let decided_at = time(&reserved["decided_at"]);
    assert!((started..Timestamp::now()).contains(&decided_at));
    assert_eq!(reserved["decided_at"], format!("{decided_at:.3}"));
    assert_eq!(time(&reserved["expires_at"]), decided_at + SignedDuration::from_mins(15));

    let records = pool.kafka.read(&pool.topics.results);
    let last = records.iter().find(|record| record.json() == *refund).unwrap().text();
    assert!(last.contains(r#""metadata":{"rate":1.10,"n":123456789012345678901}"#), "{last}");
    assert!(last.contains(r#""payment":{"amount":12.50}"#), "{last}");
}

#[test]
fn a_rejection_lists_its_shortages() {
    let pool = Pool::new("shortages").init();
    pool.stock("TEA", 3);
    let with_unknown = json!([{"sku": "TEA", "quantity": 1}, {"sku": "NEW", "quantity": 4}]);
    pool.send_in_order([
        created("A1", "TEA", 2),
        created("A2", "TEA", 2),
        created("A3", "", 1).with("items", with_unknown),
    ]);
    pool.drain();

    let results = pool.results();
    let short = |sku, requested, available, unknown: Option<&str>| json!([{"sku": sku, "location": "default", "requested": requested, "available": available, "unknown": unknown}]);
    assert_fields(&results[2], json!({"reason": "insufficient_stock", "shortages": short("TEA", 2, 1, None)}));
    assert_fields(&results[3], json!({"reason": "unknown_sku", "shortages": short("NEW", 4, 0, Some("sku"))}));
}

#[test]
fn a_stock_result_repeats_its_request() {
    let pool = Pool::new("stock-shape").with("topics.partitions", "1").init();
    pool.send([
        stock_adjusted("delivery", "TEA", 97),
        stock_set("count", "TEA", 100).with("expected_on_hand", 97),
        stock_set("old count", "TEA", 50).with("expected_on_hand", 97),
        stock_adjusted("theft", "TEA", -101),
    ]);
    pool.drain();

    let results = pool.results();
    assert_eq!(results[0]["request"]["delta"], 97);
    assert_fields(
        &results[1],
        json!({"type": "stock.changed", "pool": pool.name, "seq": 2, "change_id": "count", "sku": "TEA",
               "location": "default", "request": {"on_hand": 100, "expected_on_hand": 97}, "on_hand": 100,
               "on_hand_delta": 3, "reason": null, "source": {"topic": pool.topics.stock, "partition": 0, "offset": 1}}),
    );
    let refused =
        |reason| json!({"type": "stock.change_refused", "reason": reason, "on_hand": 100, "on_hand_delta": 0});
    assert_fields(&results[2], refused("stale"));
    assert_fields(&results[3], refused("out_of_range"));
}

#[test]
fn results_are_keyed_partitioned_and_labelled_for_java_consumers() {
    let pool = Pool::new("records").init();
    let names = || (0..30).map(|n| format!("name-{n}"));
    pool.send(names().map(|name| stock_set(&name, &name, 1)));
    pool.drain();
    pool.send(names().flat_map(|name| [created(&name, &name, 1), paid(&name), cancelled(&name)]));
    pool.drain();

    let records = pool.kafka.read(&pool.topics.results);
    for record in &records {
        let result = record.json();
        let key = result["order_id"].as_str().or(result["sku"].as_str()).unwrap();
        assert_eq!(record.key.as_deref(), Some(key.as_bytes()));
        // The event had the same key, and went through Java's partitioner to a topic of the same size.
        assert_eq!(result["source"]["partition"], record.partition.unwrap());
        assert_eq!(record.header("ce_specversion"), Some("1.0"));
        assert_eq!(record.header("ce_id"), result["id"].as_str());
        assert_eq!(record.header("ce_type"), result["type"].as_str());
        assert!(record.header("ce_source").is_some_and(|source| source.contains(&pool.name)));
    }
    let ids: HashSet<_> = records.iter().map(|record| record.header("ce_id")).collect();
    assert_eq!(ids.len(), 4 * 30);
    for name in names() {
        let of_order = records.iter().map(Record::json).filter(|result| result["order_id"] == name);
        assert_eq!(of_order.map(|result| result["version"].clone()).collect::<Vec<_>>(), [1, 2, 3], "{name}");
    }
}

//! `replay events --file`.

use std::fs;

use serde_json::{Value, json};

use crate::{
    assert_refused, counts, open_letters,
    support::{
        events::{created, paid, stock_adjusted, stock_set},
        kafka::Record,
        pool::{Level, Pool},
    },
};

#[track_caller]
fn replay(pool: &Pool, file: impl AsRef<[u8]>, options: &[&str], code: i32) -> Value {
    fs::write(pool.dir.path().join("events.jsonl"), file).unwrap();
    pool.run(&[&["replay", "events", "--file", "events.jsonl", "--json"], options].concat()).expect_code(code).json()
}

#[test]
fn good_lines_are_decided_and_bad_ones_are_named() {
    let pool = Pool::new("file").init();
    let lines = [
        stock_adjusted("delivery", "TEA", 5).to_string(),
        created("A", "TEA", 2).to_string(),
        String::new(),
        "{\"type\":".into(),
        "x".repeat(9 << 20),
        created("A", "TEA", 3).to_string(),
        stock_set("count", "TEA", 9).to_string(),
        paid("A").to_string(),
    ];
    for (options, head) in [(&[][..], 0), (&["--execute"], 3)] {
        let report = replay(&pool, lines.join("\r\n"), options, 1);
        assert_eq!((counts(&report).as_str(), pool.head()), ("3 new, 3 invalid, 1 withheld", head));
        let invalid = report["examples"].as_array().unwrap().iter().filter(|example| example["outcome"] == "invalid");
        assert_eq!(Vec::from_iter(invalid.map(|example| &example["source"])), ["line 4", "line 5", "line 6"]);
    }
    assert_eq!(counts(&replay(&pool, &lines[6], &["--execute"], 1)), "1 withheld");
    assert_eq!(pool.level("TEA"), Level { on_hand: 3, reserved: 0, sold: 2 });

    let utf_16: Vec<u8> = "\u{feff}{\"order_id\":\"A\"}\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(counts(&replay(&pool, utf_16, &["--topic", &pool.topics.cancelled, "--execute"], 0)), "1 new");
    pool.drain();
    assert_eq!(pool.results()[3]["type"], "stock.refund_due");
    assert_eq!((pool.dead_letters().len(), open_letters(&pool)), (0, 0));
}

#[test]
fn a_preview_remembers_earlier_batches_until_it_says_that_it_cannot() {
    let pool = Pool::new("file-long").init();
    pool.stock("TEA", 2500);
    let orders = |count| (0..count).map(|order: u32| order.to_string());
    let events = orders(3000).map(|id| created(&id, "TEA", 1)).chain(orders(3000).map(|id| paid(&id)));
    let report = replay(&pool, events.map(|event| format!("{event}\n")).collect::<String>(), &[], 0);
    let want = json!({"stock.reserved": 2500, "stock.rejected": 500, "stock.confirmed": 2500, "stock.refund_due": 500});
    assert_eq!((&report["results"], &report["approximate"]), (&want, &json!(false)));

    let note = "x".repeat(4000);
    let heavy =
        orders(9000).map(|id| format!(r#"{{"type":"order.paid","order_id":{id},"payment":{{"note":"{note}"}}}}"#));
    let report = replay(&pool, heavy.collect::<Vec<_>>().join("\n"), &[], 0);
    assert_eq!((counts(&report).as_str(), &report["approximate"]), ("9000 new", &json!(true)));
}

#[test]
fn an_export_can_be_corrected_and_replayed() {
    let pool = Pool::new("file-export").with("input.fields.type", "header:kind").init();
    pool.stock("TEA", 5);
    let order = "{\n\"orderNo\": \"A\", \"items\": [{\"sku\": \"TEA\", \"quantity\": 2}]}";
    pool.kafka.send([Record::new(&pool.topics.mixed, order).with_header("kind", "order.created")]);
    let payment = r#"{"orderNo":"A","payment":{"amount":12.50}}"#;
    pool.kafka.send([Record::new(&pool.topics.paid, payment), Record::new(&pool.topics.paid, *b"\xff\x00")]);
    pool.drain();

    let export = pool.ok(&["dlq", "export"]).stdout;
    assert_eq!(counts(&replay(&pool, &export, &["--execute"], 1)), "3 invalid");
    let report = replay(&pool, export.replace("orderNo", "order_id"), &["--execute"], 1);
    assert_eq!((counts(&report).as_str(), open_letters(&pool)), ("2 new, 1 invalid", 1));
    assert_eq!(pool.ok(&["dlq", "export"]).json()["value"], json!([255, 0]));
    assert_eq!(
        Value::from(pool.select("type, payment", "stock_ledger", "AND order_id = 'A' ORDER BY seq")),
        json!([{"type": "stock.reserved", "payment": null}, {"type": "stock.confirmed", "payment": r#"{"amount":12.50}"#}])
    );
}

#[test]
fn a_file_that_is_not_json_lines_changes_nothing() {
    let pool = Pool::new("file-wrong").init();
    assert_refused(&pool, "replay events --file absent.jsonl", 1, "cannot read absent.jsonl");
    for (text, why) in [
        (format!("[\n{},\n{}\n]", paid("A"), paid("B")), "jq -c"),
        (format!("{:#}", paid("A")), "jq -c"),
        ("\n".into(), "no events"),
    ] {
        fs::write(pool.dir.path().join("events.json"), text).unwrap();
        assert_refused(&pool, "replay events --file events.json --execute", 1, why);
    }
    assert_eq!(pool.head(), 0);
}

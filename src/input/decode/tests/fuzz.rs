use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed, TestRunner},
};

use super::*;

const SAMPLES: &[&str] = &[
    r#"{"type":"order.created","order_id":"A1","items":[{"sku":"TEA","quantity":2.0}],"metadata":{"a": "é"}}"#,
    r#"{"specversion":"1.0","type":"x.order.paid","data":{"order_id":1,"payment":{"sum":1e2}}}"#,
    r#"{"schema":{},"payload":{"eventType":"OrderCancelled","payload":"{\"order_id\":\"A\",\"restock\":true}"}}"#,
    r#"{"id":1,"type":"orders/create","customer":{"id":2},"line_items":[{"sku":null},{"sku":"T","quantity":"3"}]}"#,
    r#"{"type":"stock.adjusted","id":"d","sku":"T","delta":-30e-1,"expected_on_hand":9}"#,
];
const SPLINTERS: &[&str] = &[
    "",
    "\"",
    "\\",
    "{",
    "}",
    "[",
    "]",
    ",",
    ":",
    "null",
    "-",
    ".",
    "e",
    "0",
    "e2147483647",
    "e-2147483648",
    "\0",
    "\n",
    "\u{feff}",
    "é",
    "\\ud800",
    "\\n",
    "99999999999999999999999999999999999999999",
];

/// Random bytes seldom get past the first brace, so most cases are real events with a few cuts and splices.
fn values() -> impl Strategy<Value = Vec<u8>> {
    let edit = (any::<Index>(), 0..4_usize, select(SPLINTERS), prop_oneof![9 => Just(1), 1 => 1..300_usize]);
    let damaged = (select(SAMPLES), vec(edit, 0..4)).prop_map(|(sample, edits)| {
        let mut bytes = sample.as_bytes().to_vec();
        for (at, cut, splinter, times) in edits {
            let start = at.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + cut), splinter.repeat(times).into_bytes());
        }
        bytes
    });
    prop_oneof![9 => damaged, 1 => vec(any::<u8>(), 0..64)]
}

#[test]
fn no_bytes_make_the_decoder_panic_or_write_an_unruly_message() {
    let decoders = ["native", "cloudevents", "debezium-outbox", "shopify"]
        .map(|name| decoder(&format!("input.preset = '{name}'")));
    let header = (select(&["ce_type", "eventType", "X-Shopify-Topic", "other"][..]), vec(any::<u8>(), 0..4));
    let cases = (values(), select(&[CREATED, PAID, CANCELLED, STOCK, MIXED][..]), header);
    let config = Config { cases: 10_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&cases, |(value, topic, (name, header))| {
        let headers = vec![Header { name: name.into(), value: Some(header) }];
        let record = Record { headers, ..record(topic, &value, &[]) };
        for decoded in decoders.iter().flat_map(|decoder| [decoder.decode(&record), decoder.decode_line(&value)]) {
            if let Err(Invalid { message, .. }) = decoded {
                prop_assert!((1..=500).contains(&message.len()) && !message.contains(char::is_control), "{message}");
            }
        }
        Ok(())
    });
    outcome.unwrap();
}

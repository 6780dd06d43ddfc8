//! The AsyncAPI document against real records and against the examples in the docs.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use serde_json::{Value, json};

use crate::support::{
    events::{
        With, accepted, amended, cancelled, created, paid, reduced, shipped, stock_adjusted, stock_counted, stock_set,
    },
    kafka::Record,
    pool::Pool,
};

fn document() -> Value {
    serde_json::from_str(include_str!("../../docs/asyncapi.json")).unwrap()
}

/// The message of a channel that accepts this payload or these headers.
fn message_for(channel: &str, part: &str, instance: &Value) -> Result<String, Vec<String>> {
    let mut document = document();
    let mut errors = Vec::new();
    for (name, message) in document["channels"][channel]["messages"].as_object().unwrap().clone() {
        document["$ref"] = format!("{}/{part}", message["$ref"].as_str().unwrap()).into();
        let validator = jsonschema::draft7::options().should_validate_formats(true).build(&document).unwrap();
        match validator.validate(instance) {
            Ok(()) => return Ok(name),
            Err(error) => errors.push(format!("{name}: {error}")),
        }
    }
    Err(errors)
}

#[track_caller]
fn assert_valid(channel: &str, part: &str, instance: &Value) -> String {
    message_for(channel, part, instance).unwrap_or_else(|errors| panic!("{instance}\n{errors:#?}"))
}

fn headers(record: &Record) -> Value {
    record.headers.iter().map(|(name, _)| (name.as_str(), record.header(name))).collect()
}

fn keys(object: &Value) -> BTreeSet<&String> {
    object.as_object().unwrap().keys().collect()
}

#[test]
fn real_results_levels_and_dead_letters_of_every_type_match_the_document() {
    let pool = Pool::new("schemas").with_levels().with("shipping.tracked", "true").init();
    pool.stock("TEA", 3);
    pool.stock("CAP", 3);
    pool.ok(&["limit", "set", "caps", "1", "CAP"]);
    let changes = [
        json!({"type": "limit.set", "id": "limit", "name": "mugs", "skus": ["MUG", 7], "per_customer": "2"}),
        json!({"type": "limit.set", "id": "lift", "name": "mugs", "skus": []}),
        json!({"type": "limit.set", "id": "short-lift", "name": "mugs"}),
        stock_adjusted("more", "TEA", 1),
        stock_set("stale", "TEA", 9).with("expected_on_hand", 99),
        stock_counted("count", "MUG", 1),
        stock_counted("old", "MUG", 1).with("as_of", "2020-01-01T00:00:00Z"),
    ];
    let orders = [
        created("sold", "TEA", 1).with("customer_id", 7).with("metadata", json!({"cart": "web"})),
        paid("sold").with("payment_id", "P").with("payment", json!({"amount": 12.5})),
        amended("sold", 1, "TEA", 2),
        amended("sold", 2, "SPOON", 1),
        shipped("sold", "parcel", "TEA", 3),
        json!({"type": "order.shipped", "order_id": "sold"}),
        reduced("sold", "back", "TEA", 1).with("returned", true),
        cancelled("sold"),
        accepted("invoice"),
        created("invoice", "TEA", 1).with("pay_later", true),
        created("short", "TEA", 100),
        paid("early"),
        cancelled("gone"),
        created("gone", "TEA", 1),
        cancelled("late").with("reason", "timeout"),
        created("first", "CAP", 1).with("customer_id", 7),
        created("greedy", "CAP", 1).with("customer_id", 7),
        created("nameless", "CAP", 1),
        created("forgotten", "CAP", 9).with("customer_id", 8),
    ];
    for (channel, events) in [("stock", &changes[..]), ("mixed", &orders)] {
        events.iter().for_each(|event| drop(assert_valid(channel, "payload", event)));
    }
    let invalid = [
        ("created", created("none", "TEA", 0)),
        ("stock", json!({"type": "limit.set", "id": "no-amount", "name": "mugs", "skus": ["MUG"]})),
        ("stock", json!({"type": "limit.set", "id": "no-skus", "name": "mugs", "per_customer": 1})),
    ];
    assert!(invalid.iter().all(|(channel, event)| message_for(channel, "payload", event).is_err()));
    pool.send(changes.into_iter().chain(invalid.clone().map(|(_, event)| event)));
    pool.send_in_order(orders);
    pool.drain();
    pool.ok(&["erase", "--customer", "8", "--execute"]);
    pool.drain();

    let schemas = &document()["components"]["schemas"];
    let (mut types, mut seen) = (BTreeSet::new(), BTreeMap::<String, BTreeSet<String>>::new());
    let mut see = |schema, object: &Value| seen.entry(schema).or_default().extend(keys(object).into_iter().cloned());
    for record in pool.kafka.read(&pool.topics.results) {
        let result = record.json();
        let message = assert_valid("results", "payload", &result);
        let absent = &keys(&schemas[&message]["properties"]) - &keys(&result);
        assert!(
            absent.iter().all(|field| ["limit_deltas", "lost"].contains(&field.as_str())),
            "{result} lacks {absent:?}"
        );
        see(message, &result);
        result["items"].as_array().into_iter().flatten().for_each(|line| see("Movement".into(), line));
        result.get("limit").filter(|limit| !limit.is_null()).inspect(|limit| see("RefusingLimit".into(), limit));
        assert_valid("results", "headers", &headers(&record));
        types.insert(result["type"].to_string());
    }
    for record in pool.kafka.read(&pool.levels_topic()) {
        see(assert_valid("levels", "payload", &record.json()), &record.json());
    }
    for schema in ["OrderResult", "ChangeResult", "LimitResult", "Movement", "RefusingLimit", "Level"] {
        assert_eq!(BTreeSet::from_iter(&seen[schema]), keys(&schemas[schema]["properties"]), "the fields of {schema}");
    }
    let documented = ["OrderResult", "ChangeResult", "LimitResult", "ErasureResult"]
        .map(|name| schemas[name]["properties"]["type"]["enum"].as_array());
    assert_eq!(types, documented.into_iter().flatten().flatten().map(Value::to_string).collect());

    let letters = pool.dead_letters();
    assert_eq!(letters.len(), invalid.len());
    letters.iter().for_each(|letter| drop(assert_valid("deadLetters", "headers", &headers(letter))));
}

#[test]
fn the_examples_in_the_docs_match_the_document() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = fs::read_dir(root.join("docs")).unwrap().chain(fs::read_dir(root).unwrap());
    let pages = pages.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|end| end == "md"));
    let mut messages = BTreeSet::new();
    for page in pages.map(|path| fs::read_to_string(path).unwrap()) {
        // Examples also stand in shell commands, so take any object, wherever it starts.
        for (start, _) in page.match_indices("{\"") {
            let Some(Ok(example)) = serde_json::Deserializer::from_str(&page[start..]).into_iter::<Value>().next()
            else {
                continue;
            };
            let channel = match example["type"].as_str().unwrap_or_default() {
                "stock.set" | "stock.adjusted" | "stock.counted" | "limit.set" => "stock",
                kind if kind.starts_with("stock.") => "results",
                kind if kind.starts_with("order.") => "mixed",
                "" if example.get("seq").is_some() && example.get("available").is_some() => "levels",
                _ => continue,
            };
            messages.insert(assert_valid(channel, "payload", &example));
        }
    }
    let document = document();
    let unshown = keys(&document["components"]["messages"]).into_iter().filter(|name| !messages.contains(*name));
    assert_eq!(Vec::from_iter(unshown), ["DeadLetter", "LostResult"]);
}

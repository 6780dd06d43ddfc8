//! Avro and Protobuf from Confluent's Python serializers, through a real registry.

mod gateway;

use std::fs::{self, File};
use std::process::Command;
use std::sync::Mutex;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use url::Url;

use self::gateway::gateway;
use crate::security::{assert_no_password, assert_refused_by};
use crate::servers::{Certificates, Link, Proxy, tools};
use crate::support::kafka::Record;
use crate::support::pool::{Level, Pool};
use crate::support::servers::registry_url;
use crate::support::{now, wait_until};

/// More digits than a float keeps.
const LONG: u64 = 9_007_199_254_740_993;

fn pool(format: &str) -> Pool {
    Pool::new(format).with("input.format", format).with("input.schema_registry", &registry_url())
}

fn by_number(pool: Pool) -> Pool {
    let pool = pool.with("input.fields.order_id", "/number").init();
    pool.stock("TEA", 9);
    pool
}

fn registry_port() -> u16 {
    Url::parse(&registry_url()).unwrap().port().unwrap()
}

fn created(number: u64, quantity: u32) -> Value {
    json!({"type": "order.created", "number": number, "items": [{"sku": "TEA", "quantity": quantity}]})
}

fn paid(number: u64) -> Value {
    json!({"type": "order.paid", "number": number})
}

/// Registers the schema in this folder's file, with what it refers to.
fn serialized(pool: &Pool, schema: &str, events: &[Value]) -> Vec<Vec<u8>> {
    // The registry's in-memory database fails one of two registrations that overlap.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let input = pool.dir.path().join("events.jsonl");
    fs::write(&input, String::from_iter(events.iter().map(|event| format!("{event}\n")))).unwrap();
    let mut python = Command::new(tools().join("producer/bin/python"));
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/faults/registry/serialize.py"));
    python.args([&registry_url(), &pool.topics.mixed, schema]).stdin(File::open(input).unwrap());
    let output = ONE_AT_A_TIME.lock().map(|_turn| python.output()).unwrap();
    let output = output.expect("scripts/services registry installs Python");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    str::from_utf8(&output.stdout).unwrap().lines().map(|line| BASE64_STANDARD.decode(line).unwrap()).collect()
}

fn send(pool: &Pool, values: impl IntoIterator<Item = Vec<u8>>) {
    pool.kafka.send(values.into_iter().map(|value| Record::new(&pool.topics.mixed, value).on_partition(0)));
}

fn tally(pool: &Pool, args: &[&str]) -> Value {
    let tally = pool.run(&[args, &["--execute", "--json"]].concat()).json();
    ["new", "repeat", "invalid"].map(|name| tally[name].clone()).into()
}

fn registry_checks(pool: &Pool) -> Vec<String> {
    let doctor = pool.run(&["doctor", "--json"]);
    assert_no_password(&doctor);
    let checks = doctor.json();
    let checks = checks.as_array().unwrap().iter().filter(|check| check["server"] == "Schema Registry");
    checks.map(|check| format!("{} {}", check["check"].as_str().unwrap(), check["verdict"].as_str().unwrap())).collect()
}

#[test]
fn a_schema_with_references_may_change_in_mid_topic() {
    let program = r#"{type, order_id: .number, items, payment_id, payment: {amount, occurred_at}}"#;
    for (format, ending, mode, amount) in
        [("avro", "avsc", "redis", "12.50"), ("protobuf", "proto", "mysql", r#""12.50""#)]
    {
        let pool = pool(format).with("input.jq", program).init();
        pool.ok(&["mode", mode]);
        pool.stock("TEA", 9);
        let worker = pool.worker();
        let first = serialized(&pool, &format!("first.{ending}"), &[created(LONG, 2), created(0, 1), paid(LONG)]);
        send(&pool, first[..2].to_vec());
        pool.wait_for_status("0", "reserved");

        let uuid = "abababab-abab-abab-abab-abababababab";
        let payment = json!({"type": "order.paid", "number": 0, "payment_id": uuid, "amount": "12.50",
                             "occurred_at": "2026-12-26T02:00:00Z"});
        let second = serialized(&pool, &format!("second.{ending}"), &[payment, created(3, 1), paid(3)]);
        send(&pool, second.into_iter().chain([first[2].clone()]));
        pool.wait_for_status(&LONG.to_string(), "confirmed");
        worker.stop().expect_code(0);
        assert_eq!(pool.level("TEA"), Level { on_hand: 5, reserved: 0, sold: 4 });
        let want = format!(r#""payment":{{"amount":{amount},"occurred_at":"2026-12-26T02:00:00Z"}}"#);
        let results = pool.kafka.read(&pool.topics.results);
        assert!(results.iter().any(|result| result.text().contains(&want) && result.text().contains(uuid)));
        assert_eq!(tally(&pool, &["replay", "events", "--from", "earliest"]), json!([0, 6, 0]));
        pool.ok(&["reconcile", "--deep"]);
    }
}

#[test]
fn a_record_that_no_schema_fits_is_a_dead_letter_that_keeps_its_bytes() {
    let mut pool = by_number(pool("avro"));
    let [good, short] = serialized(&pool, "first.avsc", &[created(1, 1), created(2, 1)]).try_into().unwrap();
    let unknown = [&[0, 127, 0, 0, 0], &good[5..]].concat();
    let other = serialized(&pool, "first.proto", &[created(3, 1)]).remove(0);
    let text = created(4, 1).to_string().into_bytes();
    send(&pool, [unknown.clone(), short[..short.len() - 3].to_vec(), other.clone(), text, good]);
    pool.drain();
    assert_eq!(pool.level("TEA").reserved, 1);
    let mut letters = pool.dead_letters();
    letters.sort_by_key(|letter| letter.header("stockd.source.offset").map(String::from));
    let causes =
        ["id 2130706432, is not in the schema registry", "ends too soon", "of type PROTOBUF", "looks like JSON"];
    assert_eq!(letters.len(), causes.len());
    for (letter, cause) in letters.iter().zip(causes) {
        let message = letter.header("stockd.error.message").unwrap();
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(letters[0].value, Some(unknown));

    pool.set("input.format", "protobuf");
    fs::write(pool.dir.path().join("letters.jsonl"), pool.ok(&["dlq", "export"]).stdout).unwrap();
    assert_eq!(tally(&pool, &["dlq", "redrive"]), json!([1, 0, 3]));
    // A file may hold JSON, whatever the topics do.
    assert_eq!(tally(&pool, &["replay", "events", "--file", "letters.jsonl"]), json!([1, 1, 2]));
    fs::write(pool.dir.path().join("value.bin"), other).unwrap();
    assert_eq!(pool.ok(&["check", "value.bin", "--json"]).json()["order_id"], "3");
}

#[test]
fn a_registry_that_is_away_is_an_outage_that_refunds_nobody() {
    let proxy = Proxy::to(registry_port());
    let pool = pool("avro").with("input.schema_registry", &proxy.reroute(&registry_url()));
    let pool =
        by_number(pool.with("holds.duration", "2s").with("holds.grace", "0s").with("holds.recovery_grace", "0s"));
    let order = serialized(&pool, "first.avsc", &[created(1, 9)]);
    let payment = serialized(&pool, "second.avsc", &[paid(1)]);
    let is_up =
        || pool.run(&["status", "--json"]).json()["servers"][3] == json!({"name": "Schema Registry", "up": true});
    let mut worker = pool.worker();
    send(&pool, order.clone());
    pool.wait_for_entries(2);
    proxy.set(Link::Refusing);
    send(&pool, payment);
    let sent = now();

    worker.wait_for_log("Schema Registry is unavailable");
    assert!(!is_up());
    assert_eq!(registry_checks(&pool), ["connection error"]);
    pool.run(&["replay", "events", "--from", "earliest"]).expect_code(1);
    wait_until("the hold to lapse", || now() > sent + 3_000);
    assert_eq!(pool.status("1").unwrap(), "reserved");

    proxy.set(Link::Healthy);
    pool.wait_for_status("1", "confirmed");
    worker.wait_for_log("Schema Registry is back");
    assert!(is_up() && pool.dead_letters().is_empty());
}

#[test]
fn a_registry_with_tls_and_a_password() {
    let certificates = Certificates::generate();
    let port = gateway(registry_port(), &certificates, "shop:a/s3cret");
    let path = Url::parse(&registry_url()).unwrap().path().to_owned();
    let url = |password| format!("https://shop:{password}@127.0.0.1:{port}{path}");
    let pool = pool("protobuf").with("input.schema_registry", &url("a%2Fs3cret"));
    let mut pool = by_number(pool.with("input.schema_registry_ca_file", &certificates.authority));
    send(&pool, serialized(&pool, "second.proto", &[created(1, 2), paid(1)]));
    let mut run = pool.command(&["run", "--until-idle"]);
    run.env("STOCKD_LOG__LEVEL", "debug");
    assert_no_password(&pool.spawn(run).wait().expect_code(0));
    assert_eq!(pool.level("TEA").sold, 2);
    assert_eq!(registry_checks(&pool), ["connection ok", "format ok"]);

    pool.set("input.schema_registry", &url("wrong-s3cret"));
    assert_refused_by("Schema Registry", &pool);
    assert_eq!(registry_checks(&pool), ["connection error"]);

    let stranger = Certificates::generate();
    pool.set("input.schema_registry", &url("a%2Fs3cret"));
    pool.set("input.schema_registry_ca_file", &stranger.authority);
    assert_refused_by("Schema Registry", &pool);
}

//! Every limit of the contract, just under and just over.

use serde_json::{Value, json};

use crate::outcomes::{Outcome, outcomes, words};
use crate::support::events::{With, amended, created, paid, shipped, stock_adjusted, stock_set};
use crate::support::kafka::Record;
use crate::support::pool::Pool;

const KIB: usize = 1024;
const MIB: usize = KIB * KIB;
const MAX_QUANTITY: u64 = 1_000_000_000;
const MAX_ON_HAND: u64 = 1_000_000_000_000_000;
const MAX_HOLD_SECONDS: u64 = 30 * 24 * 3_600;

/// A pool whose input takes records that are larger than its other topics do.
fn roomy_pool(label: &str) -> Pool {
    let pool = Pool::new(label);
    pool.kafka.create_topic(&pool.topics.mixed, 1, &[("max.message.bytes", "4000000")]);
    pool.init()
}

/// Each row is an event and its outcome. For a dead letter, the code may be followed by the field that it must name.
fn check(pool: &Pool, topic: &str, rows: &[(Value, &str)]) {
    pool.kafka.send(rows.iter().map(|(event, _)| Record::new(topic, event.to_string()).on_partition(0)));
    pool.drain();
    for ((event, want), outcome) in rows.iter().zip(outcomes(pool, topic)) {
        let event = format!("{:.200}", event.to_string());
        let (word, field) = want.split_once(' ').unwrap_or((want, ""));
        assert_eq!(outcome.word(), word, "{event}");
        if let Outcome::DeadLetter(letter) = outcome {
            let message = letter.header("stockd.error.message").unwrap();
            assert!(message.contains(field), "{message:?} does not name {field} in {event}");
        }
    }
    pool.audit().unwrap();
}

fn order(id: &str, lines: impl IntoIterator<Item = Value>) -> Value {
    json!({"type": "order.created", "order_id": id, "items": Value::from_iter(lines)})
}

fn line(sku: &str, location: &str, quantity: impl Into<Value>) -> Value {
    json!({"sku": sku, "location": location, "quantity": quantity.into()})
}

/// The object with a field added that brings its JSON to exactly `bytes`.
fn padded(object: Value, bytes: usize) -> Value {
    let object = object.with("pad", "");
    let room = bytes - object.to_string().len();
    object.with("pad", "x".repeat(room))
}

#[test]
fn ids_skus_and_locations() {
    let pool = Pool::new("limit-ids").init();
    let text = |bytes| "x".repeat(bytes);
    let rows = [
        (paid("a"), "awaiting_order"),
        (paid("  a "), "repeat"),
        (paid("A"), "awaiting_order"),
        (paid(""), "invalid_field order_id"),
        (paid("  "), "invalid_field order_id"),
        (paid("a\u{7}b"), "invalid_field order_id"),
        (paid(&text(128)), "awaiting_order"),
        (paid(&text(129)), "invalid_field order_id"),
        (paid(&"é".repeat(64)), "awaiting_order"),
        (paid(&("é".repeat(64) + "x")), "invalid_field order_id"),
        (paid("b").with("order_id", 1.5), "invalid_field order_id"),
        (paid("c").with("payment_id", text(128)), "awaiting_order"),
        (paid("d").with("payment_id", text(129)), "invalid_field payment_id"),
        (created("e", "TEA", 1).with("customer_id", text(128)), "rejected"),
        (created("f", "TEA", 1).with("customer_id", text(129)), "invalid_field customer_id"),
        (order("g", [line(&text(128), &text(128), 1)]), "rejected"),
        (order("h", [line(&text(129), "north", 1)]), "invalid_field sku"),
        (order("i", [line("TEA", &text(129), 1)]), "invalid_field location"),
    ];
    check(&pool, &pool.topics.mixed, &rows);
}

#[test]
fn an_integer_id_beyond_64_bits_is_kept_digit_for_digit() {
    let pool = Pool::new("limit-integer").init();
    let id = "123456789012345678901234567890123456789012";
    pool.send_in_order([format!(r#"{{"type":"order.paid","order_id":{id}}}"#)]);
    pool.drain();
    assert_eq!(pool.results()[0]["order_id"], id);
}

#[test]
fn quantities_and_hold_times() {
    let pool = Pool::new("limit-numbers").init();
    pool.stock("TEA", MAX_ON_HAND);
    let of = |id, quantities: &[Value]| order(id, quantities.iter().map(|n| line("TEA", "default", n.clone())));
    let held_for = |id, seconds: u64| created(id, "TEA", 1).with("hold_seconds", seconds);
    let rows = [
        (of("one", &[json!(1)]), "reserved"),
        (of("zero", &[json!(0)]), "invalid_field quantity"),
        (of("negative", &[json!(-1)]), "invalid_field quantity"),
        (of("half", &[json!(0.5)]), "invalid_field quantity"),
        (of("two", &[json!(2)]), "reserved"),
        (of("two", &[json!(2.0)]), "repeat"),
        (of("two", &[json!("2")]), "repeat"),
        (of("most", &[json!(MAX_QUANTITY)]), "reserved"),
        (of("too many", &[json!(MAX_QUANTITY + 1)]), "invalid_field quantity"),
        (of("most summed", &[json!(MAX_QUANTITY - 1), json!(1)]), "reserved"),
        (of("too many summed", &[json!(MAX_QUANTITY), json!(1)]), "invalid_field quantity"),
        (of("no lines", &[]), "invalid_field items"),
        (held_for("shortest", 1), "reserved"),
        (held_for("too short", 0), "invalid_field hold_seconds"),
        (held_for("longest", MAX_HOLD_SECONDS), "reserved"),
        (held_for("too long", MAX_HOLD_SECONDS + 1), "invalid_field hold_seconds"),
    ];
    check(&pool, &pool.topics.mixed, &rows);
}

#[test]
fn stock_levels() {
    let pool = Pool::new("limit-stock").init();
    let rows = [
        (stock_set("empty", "TEA", 0), "changed"),
        (stock_adjusted("below", "TEA", -1), "change_refused"),
        (stock_set("negative", "TEA", 0).with("on_hand", -1), "invalid_field on_hand"),
        (stock_set("too full", "TEA", MAX_ON_HAND + 1), "invalid_field on_hand"),
        (stock_set("full", "TEA", MAX_ON_HAND), "changed"),
        (stock_adjusted("above", "TEA", 1), "change_refused"),
        (stock_adjusted("one less", "TEA", -1), "changed"),
        (stock_adjusted("above", "TEA", 1), "repeat"),
        (stock_adjusted("above", "TEA", 2), "conflict"),
    ];
    check(&pool, &pool.topics.stock, &rows);
    assert_eq!(pool.level("TEA").on_hand as u64, MAX_ON_HAND - 1);
}

#[test]
fn sizes() {
    let pool = roomy_pool("limit-sizes");
    let same_lines = |count| vec![line("TEA", "north", 1); count];
    let names_of_128_kib = || (0..KIB).map(|n| line(&format!("{n:0127}"), "n", 1));
    let nested = |id, depth| paid(id).with("extra", (1..depth).fold(json!(0), |inner, _| json!([inner])));
    let rows = [
        (order("most lines", same_lines(2_000)), "rejected"),
        (order("too many lines", same_lines(2_001)), "too_large items"),
        (order("longest names", names_of_128_kib()), "rejected"),
        (order("too long", names_of_128_kib().skip(1).chain([line(&"x".repeat(127), "nn", 1)])), "too_large items"),
        (created("a", "TEA", 1).with("metadata", padded(json!({}), 4 * KIB)), "rejected"),
        (created("b", "TEA", 1).with("metadata", padded(json!({}), 4 * KIB + 1)), "too_large metadata"),
        (paid("c").with("payment", padded(json!({}), 4 * KIB)), "awaiting_order"),
        (paid("d").with("payment", padded(json!({}), 4 * KIB + 1)), "too_large payment"),
        (padded(paid("e"), MIB), "awaiting_order"),
        (padded(paid("f"), MIB + 1), "too_large"),
        (nested("g", 64), "awaiting_order"),
        (nested("h", 65), "too_large"),
    ];
    check(&pool, &pool.topics.mixed, &rows);
}

#[test]
fn the_largest_order_gives_results_that_kafka_accepts() {
    let pool = roomy_pool("largest-order");
    // Quotes and backslashes double in JSON, and an unknown item is listed twice: as a line and as a shortage.
    let sku = |n: usize| format!("{n:064b}").replace('0', "\"").replace('1', "\\");
    let location = |n: usize| "\"".repeat(if n < 128 * KIB - 2_000 * 65 { 2 } else { 1 });
    let id = "\"".repeat(128);
    let largest = order(&id, (0..2_000).map(|n| line(&sku(n), &location(n), MAX_QUANTITY)))
        .with("customer_id", id.as_str())
        .with("metadata", padded(json!({}), 4 * KIB));
    let payment = paid(&id).with("payment_id", id.as_str()).with("payment", padded(json!({}), 4 * KIB));
    check(&pool, &pool.topics.mixed, &[(largest, "rejected"), (payment, "refund_due")]);

    for result in pool.results() {
        assert_eq!(["items", "shortages"].map(|list| result[list].as_array().unwrap().len()), [2_000; 2]);
    }
}

#[test]
fn an_order_with_the_longest_life_gives_results_that_kafka_accepts() {
    for mode in ["redis", "mysql"] {
        let pool = roomy_pool("longest-life");
        pool.ok(&["mode", mode]);
        let mut random = fastrand::Rng::with_seed(1);
        let mut cart = || {
            // Hard to compress, and longer in JSON.
            let letter = |place| if place % 4 == 0 { '"' } else { random.char('!'..='~') };
            let letters = String::from_iter((0..2_000 * 64).map(letter));
            order("A", Vec::from_iter((0..2_000).map(|n| line(&letters[64 * n..][..64], "n", MAX_QUANTITY))))
        };
        let amendment = |cart: Value, revision: u64| cart.with("type", "order.amended").with("revision", revision);
        let (first, second) = (cart(), cart());
        let parcel = |id: usize| shipped("B", &id.to_string(), "TEA", 1);
        let mut rows = vec![
            (first.clone(), "rejected"),
            (amendment(second.clone(), 1), "rejected"),
            (second.with("type", "order.shipped").with("id", 1), "shipped"),
            (shipped("A", "2", "one more", 1), "too_large items"),
            (amendment(first, 2), "too_large items"),
            (amended("B", 1 << 53, "TEA", 1), "rejected"),
            (amended("B", (1 << 53) + 1, "TEA", 1), "invalid_field revision"),
        ];
        rows.extend((0..1_000).map(|id| (parcel(id), "shipped")));
        rows.extend([(parcel(1_000), "too_large id"), (parcel(0), "repeat")]);
        check(&pool, &pool.topics.mixed, &rows);
        assert!(pool.kafka.read(&pool.topics.results).iter().any(|result| result.text().len() > MIB));
    }
}

#[test]
fn the_largest_records_give_dead_letters_that_kafka_accepts() {
    let pool = roomy_pool("largest-record");
    let mut random = fastrand::Rng::with_seed(1);
    let mut noise = |bytes| std::iter::repeat_with(|| random.alphabetic() as u8).take(bytes).collect::<Vec<_>>();
    let records = [
        Record::new(&pool.topics.mixed, noise(MIB)),
        Record::new(&pool.topics.mixed, noise(3 * MIB)),
        Record::new(&pool.topics.mixed, noise(10)).keyed(noise(2 * MIB)),
        Record::new(&pool.topics.mixed, noise(10)).with_header("trace", noise(2 * MIB)),
    ];
    pool.kafka.send(records.clone());
    pool.send_in_order([paid("next")]);
    pool.drain();

    let letters = pool.dead_letters();
    assert_eq!(letters.len(), records.len());
    for (letter, record) in letters.iter().zip(&records) {
        assert!(record.text().starts_with(letter.text()));
        let whole = letter.value == record.value && letter.key == record.key;
        assert!(whole || letter.header("stockd.error.truncated").is_some(), "cut without a mark");
    }
    assert_eq!(words(&pool, &pool.topics.mixed).last().unwrap(), "awaiting_order");
}

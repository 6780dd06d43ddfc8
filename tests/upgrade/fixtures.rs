//! The release's database is upgraded, and gives the same views, answers and results.

use serde_json::Value;

use crate::released::Released;
use crate::support::events::{With, created, paid, stock_adjusted};
use crate::support::kafka::Record;
use crate::support::pool::Level;

/// The fields of a command's answer that tell of the moment, or of the servers. They must only still be there.
fn passing_fields(command: &[&str]) -> &'static [&'static str] {
    match command {
        ["status", ..] => &["health", "problems", "worker_running", "oldest_seconds", "overdue_holds", "redis"],
        ["doctor", ..] => &["verdict", "found", "fix"],
        ["stock", "set" | "adjust" | "import", ..] => &["id", "decided_at"],
        // They are the first that were met, which is now in time order.
        ["replay", "events", "--from", ..] => &["examples"],
        _ => &[],
    }
}

/// A later version may add fields, and nothing else.
#[track_caller]
fn assert_extends(now: &Value, released: &Value, passing: &[&str], path: &str) {
    match (now, released) {
        (Value::Object(now), Value::Object(released)) => {
            for (name, released) in released {
                let now = now.get(name).unwrap_or_else(|| panic!("{path} lacks {name}"));
                if !passing.contains(&name.as_str()) {
                    assert_extends(now, released, passing, &format!("{path}/{name}"));
                }
            }
        }
        (Value::Array(now), Value::Array(released)) if now.len() == released.len() => {
            for (index, (now, released)) in now.iter().zip(released).enumerate() {
                assert_extends(now, released, passing, &format!("{path}/{index}"));
            }
        }
        _ => assert_eq!(now, released, "{path}"),
    }
}

#[track_caller]
fn assert_same_views(pool: &Released) {
    for (query, rows) in pool.answers("views.json") {
        assert_extends(&pool.database.rows(&query).into(), &rows, &[], &query);
    }
}

fn upgraded() -> Released {
    let pool = Released::restore();
    pool.ok(&["init"]);
    pool
}

#[test]
fn the_views_are_the_same() {
    assert_same_views(&upgraded());
}

#[test]
fn the_commands_answer_the_same() {
    let pool = upgraded();
    std::fs::write(pool.dir.path().join("events.jsonl"), pool.read("events.jsonl")).unwrap();
    std::fs::write(pool.dir.path().join("stock.csv"), pool.read("stock.csv")).unwrap();
    // Some of them change the pool, so they are numbered.
    for (command, released) in pool.answers("commands.json") {
        let args = Vec::from_iter(command.split(' ').skip(1));
        let output = pool.run(&args).expect_code(released["code"].as_i64().unwrap() as i32);
        let documents = serde_json::Deserializer::from_str(&output.stdout).into_iter::<Value>();
        assert_extends(&documents.map(Result::unwrap).collect(), &released["output"], passing_fields(&args), &command);
    }
}

#[test]
fn results_are_sent_again_with_the_same_bytes() {
    let pool = upgraded();
    pool.ok(&["replay", "results", "--seq", "1-", "--execute"]);
    let content = |records: Vec<Record>| {
        Vec::from_iter(records.into_iter().map(|record| (record.text().to_owned(), record.key, record.headers)))
    };
    assert_eq!(content(pool.kafka.read(&pool.topics.results)), content(pool.records("results.jsonl")));
}

#[test]
fn the_sale_goes_on_in_both_modes() {
    for mode in ["redis", "mysql"] {
        let pool = upgraded();
        pool.ok(&["mode", mode]);
        let (head, before) = (pool.head(), pool.level("TEA"));
        pool.kafka.send(pool.records("input.jsonl"));
        pool.send([paid("held"), created("early", "TEA", 1), stock_adjusted("after", "TEA", 5)]);
        pool.send([created("new", "TEA", 1).with("hold_seconds", 3_600)]);
        pool.drain();

        assert_eq!(pool.head(), head + 4, "all that the release decided is a repeat");
        let sold = Level { on_hand: before.on_hand + 5 - 3, reserved: before.reserved - 2 + 1, sold: before.sold + 3 };
        assert_eq!(pool.level("TEA"), sold);
        pool.ok(&["reconcile", "--deep"]);
    }
}

#[test]
fn entries_of_the_release_are_looked_up_added_up_and_erased() {
    let pool = upgraded();
    let report = |command: &str| pool.ok(&Vec::from_iter(command.split(' ').chain(["--json"]))).json();
    assert_eq!(report("order list --customer C'7 --to 2026-12-27T00:00Z")["orders"][0]["order_id"], "full");
    let history = report("stock history TEA --location default");
    assert_eq!(history["changes"].as_array().unwrap().last().unwrap()["seq"], 1);
    assert!(history["holders"].as_array().unwrap().iter().any(|holder| holder["order_id"] == "held"));
    let sales = report("report sales --from earliest");
    let net: i64 = sales.as_array().unwrap().iter().map(|row| row["net"].as_i64().unwrap()).sum();
    assert_eq!(pool.select("SUM(sold_delta) AS net", "stock_movements", "")[0]["net"], net);

    let mut order = report("order show full");
    report("erase --customer C'7 --execute");
    for result in order["history"].as_array_mut().unwrap() {
        ["customer_id", "metadata", "payment"].iter().for_each(|field| result[field] = Value::Null);
    }
    assert_eq!(report("order show full"), order);
    pool.ok(&["reconcile", "--deep"]);
}

#[test]
fn the_ledger_is_recovered_from_the_results_of_the_release() {
    let pool = Released::restore();
    pool.database.remove().unwrap();
    pool.ok(&["init", "--start", "earliest"]);
    pool.kafka.send(pool.records("results.jsonl"));
    pool.ok(&["recover", "--execute"]);
    assert_same_views(&pool);
}

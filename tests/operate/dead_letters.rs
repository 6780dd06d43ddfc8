//! `dlq`.

use serde_json::{Value, json};

use crate::{
    assert_refused, counts, moment, open_letters, report,
    support::{
        events::{With, created, paid, stock_set},
        kafka::Record,
        pool::{Level, Pool},
        wait_until,
    },
};

#[test]
fn letters_are_grouped_by_cause_filtered_and_acknowledged() {
    let pool = Pool::new("dlq-list").init();
    pool.send_in_order([created("A", "TEA", 0), created("B", "TEA", 2_000_000_000), created("C", "TEA", 1)]);
    let between = moment();
    pool.send_in_order([created("C", "TEA", 2).to_string(), "\u{9b}2J'; --".into()]);
    pool.drain();

    let groups = report(&pool, "dlq list");
    let groups = groups["causes"].as_array().unwrap().iter().map(|group| json!([group["count"], group["code"]]));
    assert_eq!(Value::from_iter(groups), json!([[2, "invalid_field"], [1, "conflict"], [1, "malformed"]]));
    let id = &report(&pool, "dlq list --each --order B")["id"];
    for (filter, total) in [
        ("--code conflict --code malformed".into(), 2),
        ("--order A --order C".into(), 2),
        ("--order a".into(), 0),
        ("--cause quantity".into(), 2),
        ("--cause ';".into(), 1),
        (format!("--from {between}"), 2),
        (format!("--to {between} --order A"), 1),
        (format!("--topic {}", pool.topics.paid), 0),
        (format!("--id {id}"), 1),
    ] {
        assert_eq!(report(&pool, &format!("dlq list {filter}"))["total"], total, "{filter}");
    }
    let each = pool.ok(&["dlq", "list", "--each"]).stdout;
    assert!(each.lines().count() == 5 && !each.contains('\u{9b}'), "{each}");

    assert_eq!((&report(&pool, "dlq ack --cause quantity")["total"], open_letters(&pool)), (&json!(2), 4));
    assert_eq!((&report(&pool, "dlq ack --cause quantity --execute")["total"], open_letters(&pool)), (&json!(2), 2));
    assert_eq!(report(&pool, "dlq list --state acknowledged")["total"], 2);
    assert_eq!(counts(&report(&pool, "dlq redrive")), "2 invalid");
    assert_refused(&pool, "dlq ack --state acknowledged --execute", 2, "only open");
    assert_refused(&pool, "dlq ack --code wrong --execute", 2, "invalid_field");
    assert_refused(&pool, "dlq ack --from 1h --to 2h --execute", 2, "later than --to");
}

#[test]
fn redrive_decides_under_todays_settings() {
    const ORDERS: u64 = 300;
    let mut pool = Pool::new("dlq-redrive").with("input.fields.order_id", "/elsewhere").init();
    pool.stock("TEA", 1000);
    pool.send((0..ORDERS).map(|order| created(&order.to_string(), "TEA", 1)).chain([created("none", "TEA", 0)]));
    pool.send((0..ORDERS).map(|order| paid(&order.to_string())));
    pool.drain();
    assert_eq!(counts(&report(&pool, "dlq redrive --execute")), "601 invalid");

    pool.set("input.fields.order_id", "/order_id");
    let preview = report(&pool, "dlq redrive");
    assert_eq!(preview["results"], json!({"stock.reserved": ORDERS, "stock.confirmed": ORDERS}));
    assert_eq!((pool.head(), open_letters(&pool)), (1, 601));

    assert_eq!(counts(&report(&pool, "dlq redrive --execute")), "600 new, 1 invalid");
    assert_eq!(pool.level("TEA"), Level { on_hand: 700, reserved: 0, sold: 300 });
    assert_eq!(pool.select("seq", "stock_ledger", "AND type = 'stock.reserved'").len(), 300);
    let left = report(&pool, "dlq list --each");
    assert!(left["order_id"] == "none" && left["message"].to_string().contains("quantity"), "{left}");
    assert_eq!(counts(&report(&pool, "dlq redrive --state redriven --execute")), "600 repeat");
    pool.drain();
    assert_eq!(pool.kafka.read(&pool.topics.dead_letters).len(), 601);
    pool.audit().unwrap();
}

#[test]
fn a_type_that_is_now_ignored_is_closed_and_a_blind_count_stays_open() {
    let mut pool = Pool::new("dlq-set").init();
    pool.stock("TEA", 5);
    pool.send_in_order([paid("A").with("type", "order.nonsense"), stock_set("count", "TEA", 50)]);
    pool.drain();

    // The topic becomes the stock topic, so that the count can be read at last.
    let (mixed, stock) = (pool.topics.mixed.clone(), pool.topics.stock.clone());
    pool = pool.with("topics.stock", &mixed).with("topics.mixed", &stock).with("input.ignore_types", "order.nonsense");
    assert_eq!(counts(&report(&pool, "dlq redrive --execute")), "1 withheld, 1 skipped");
    assert_eq!((pool.level("TEA").on_hand, open_letters(&pool)), (5, 1));
    assert_eq!(counts(&report(&pool, "dlq redrive --execute --allow-stock-set")), "1 new");
    assert_eq!((pool.level("TEA").on_hand, open_letters(&pool)), (50, 0));
}

#[test]
fn letters_at_one_offset_of_a_topic_that_was_made_anew_are_kept_apart() {
    let mut pool = Pool::new("dlq-anew").init();
    pool.send_in_order(["old", "older"]);
    pool.drain();
    pool.kafka.delete_topics(&[&pool.topics.mixed]).unwrap();
    wait_until("the topic to go", || pool.kafka.partitions(&pool.topics.mixed).is_none());
    pool.ok(&["init"]);
    pool.send_in_order([r#"{"type":"order.paid","no":"A"}"#]);
    pool.ok(&["recover", "--accept-loss", "--execute"]);
    pool.drain();
    assert_eq!(open_letters(&pool), 3);

    pool.set("input.fields.order_id", "/no");
    assert_eq!(report(&pool, "replay events --from earliest --execute")["dead_letters_closed"], 1);
    assert_eq!(report(&pool, "dlq list --code malformed")["total"], 2);
}

#[test]
fn a_truncated_letter_is_not_redriven() {
    let mut pool = Pool::new("dlq-cut");
    pool.kafka.create_topic(&pool.topics.paid, 1, &[("max.message.bytes", "4000000")]);
    pool = pool.init();
    // What is left of this record after the cut is a valid event.
    pool.kafka.send([Record::new(&pool.topics.paid, format!("{}{}", paid("A"), " ".repeat(2 << 20)))]);
    pool.drain();

    let redrive = report(&pool, "dlq redrive --execute");
    assert_eq!((counts(&redrive).as_str(), pool.head()), ("1 invalid", 0));
    assert!(redrive["causes"][0]["message"].to_string().contains("only the start"), "{redrive}");
    assert_eq!(report(&pool, "dlq list --each")["truncated"], true);

    std::fs::write(pool.dir.path().join("cut.jsonl"), pool.ok(&["dlq", "export"]).stdout).unwrap();
    let replay = pool.run(&["replay", "events", "--file", "cut.jsonl", "--execute"]).expect_code(1);
    assert!(replay.stdout.contains("the record was cut") && pool.head() == 0, "{replay:?}");
}

#[test]
fn only_closed_letters_are_purged() {
    let pool = Pool::new("dlq-purge").init();
    pool.send_in_order(["A", "B", "C", "D"].map(|order| created(order, "TEA", 0)));
    pool.drain();
    report(&pool, "dlq ack --order A --order B --order C --execute");
    pool.database.rows("UPDATE stockd_dead_letters SET state = 'redriven' WHERE order_id = 'C'");
    let left = || pool.database.rows("SELECT GROUP_CONCAT(order_id ORDER BY id) AS ids FROM stockd_dead_letters");

    assert_refused(&pool, "dlq purge --state open --execute", 2, "open dead letters cannot be purged");
    for (options, total, ids) in [
        ("", 3, "A,B,C,D"),
        (" --state redriven", 1, "A,B,C,D"),
        (" --to 1h --execute", 0, "A,B,C,D"),
        (" --order A --order D --execute", 1, "B,C,D"),
        (" --execute", 2, "D"),
    ] {
        assert_eq!(report(&pool, &format!("dlq purge{options}"))["total"], total, "{options}");
        assert_eq!(left()[0]["ids"], ids, "{options}");
    }
}

#[test]
fn an_order_is_shown_with_its_letters_even_if_it_has_no_entry() {
    let pool = Pool::new("dlq-of-order").init();
    pool.stock("TEA", 5);
    pool.send_in_order([created("A", "TEA", 1), paid("A").with("payment", 1), paid("B").with("payment", 1)]);
    pool.drain();
    report(&pool, "dlq ack --order A --execute");

    let known = report(&pool, "order show A");
    assert_eq!([&known["status"], &known["dead_letters"][0]["state"]], ["reserved", "acknowledged"]);
    let unknown = pool.run(&["order", "show", "B", "--json"]).expect_code(1).json();
    let source = json!({"topic": pool.topics.mixed, "partition": 0, "offset": 2});
    assert_eq!(unknown["dead_letters"][0]["source"], source);
    let unknown = pool.run(&["order", "show", "B"]).expect_code(1);
    assert!(unknown.stdout.contains("invalid_field  payment") && unknown.stderr.contains("set aside"), "{unknown:?}");
    assert_refused(&pool, "order show C", 1, "there is no order C, and no dead letter names it");
}

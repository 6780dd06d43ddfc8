//! `replay events`, from the topics.

use serde_json::json;

use crate::{
    assert_refused, counts, moment, open_letters, report,
    support::{
        events::{With, cancelled, created, paid, stock_adjusted, stock_set},
        kafka::Record,
        pool::{Level, Pool},
    },
};

#[test]
fn replaying_all_that_was_decided_changes_nothing() {
    let pool = Pool::new("replay-all").init();
    pool.send([stock_set("count", "TEA", 3)]);
    pool.drain();
    pool.send([created("A", "TEA", 2), paid("A"), created("B", "TEA", 5), cancelled("B"), created("bad", "TEA", 0)]);
    pool.drain();
    let (head, results) = (pool.head(), pool.kafka.end_offsets(&pool.topics.results));

    pool.empty_redis().unwrap();
    for command in ["replay events --from earliest", "replay events --from 1h --execute"] {
        let replay = report(&pool, command);
        assert_eq!(counts(&replay), "5 repeat, 1 invalid");
        assert_eq!(replay["causes"][0]["code"], "invalid_field");
    }
    pool.drain();
    assert_eq!((pool.head(), pool.kafka.end_offsets(&pool.topics.results)), (head, results));
    assert_eq!((pool.kafka.read(&pool.topics.dead_letters).len(), open_letters(&pool)), (1, 1));
}

#[test]
fn a_preview_foretells_what_a_replay_beside_a_worker_does() {
    let mut pool = Pool::new("replay-skipped").with("input.ignore_types", "order.*,stock.*").init();
    pool.send([stock_adjusted("delivery", "TEA", 4), created("A", "TEA", 2)]);
    pool.send_in_order([created("B", "TEA", 2), created("C", "TEA", 1)]);
    pool.send([paid("A"), paid("B"), paid("B"), cancelled("A")]);
    pool.drain();
    assert_eq!(counts(&report(&pool, "replay events --from earliest")), "8 skipped");

    pool.set("input.ignore_types", "none");
    let preview = report(&pool, "replay events --from earliest");
    assert_eq!((counts(&preview).as_str(), pool.head()), ("7 new, 1 repeat", 0));
    let foretold = json!({
        "stock.changed": 1, "stock.reserved": 2, "stock.rejected": 1, "stock.confirmed": 2, "stock.refund_due": 1,
    });
    assert_eq!((&preview["results"], &preview["approximate"]), (&foretold, &json!(false)));
    let text = pool.ok(&["replay", "events", "--from", "earliest"]).stdout;
    assert!(text.contains("order.created A") && text.contains("--execute"), "{text}");

    let worker = pool.worker();
    assert_eq!(counts(&report(&pool, "replay events --from earliest --execute")), "7 new, 1 repeat");
    worker.stop();
    pool.drain();
    let results = pool.results();
    for (kind, count) in foretold.as_object().unwrap() {
        assert_eq!(results.iter().filter(|result| result["type"] == **kind).count(), *count, "{kind}");
    }
    assert_eq!(results[1]["source"]["topic"], pool.topics.created);
    assert_eq!(pool.level("TEA"), Level { on_hand: 2, reserved: 0, sold: 2 });
    pool.audit().unwrap();
}

#[test]
fn a_window_is_by_time_topic_or_offsets_and_within_what_workers_have_read() {
    let pool = Pool::new("replay-window");
    let mixed = &pool.topics.mixed.clone();
    pool.kafka.create_topic(mixed, 1, &[]);
    pool.send_in_order([paid("before-the-start")]);
    pool.ok(&["init", "--start", "latest"]);
    pool.send_in_order([paid("1"), paid("2")]);
    let first = moment();
    pool.send_in_order([paid("3"), paid("4"), paid("5")]);
    pool.send([paid("6")]);
    let second = moment();
    pool.send_in_order([paid("7")]);
    pool.drain();
    pool.send_in_order([paid("unread")]);

    for (window, repeats, left) in [
        ("--from earliest".into(), 7, 1),
        ("--from latest".into(), 0, 0),
        (format!("--from {first}"), 5, 1),
        (format!("--from earliest --to {first}"), 2, 0),
        (format!("--from {first} --to {second}"), 4, 0),
        (format!("--from {first} --to {second} --topic {mixed}"), 3, 0),
        (format!("--offsets {mixed}/0@2-4"), 3, 0),
        (format!("--offsets {mixed}/0@0"), 0, 0),
        (format!("--offsets {mixed}/0@5-"), 2, 1),
        (format!("--offsets {mixed}/0@500-600"), 0, 0),
    ] {
        let replay = report(&pool, &format!("replay events --execute {window}"));
        assert_eq!(
            json!([replay["new"], replay["repeat"], replay["left_to_workers"]]),
            json!([0, repeats, left]),
            "{window}"
        );
    }
    pool.drain();
    assert_eq!((pool.status("unread").as_deref(), pool.status("before-the-start")), (Some("awaiting_order"), None));
}

#[test]
fn an_old_count_is_withheld_unless_it_is_guarded_or_allowed() {
    let mut pool = Pool::new("replay-set").with("input.ignore_types", "stock.set").init();
    pool.stock("TEA", 10);
    pool.send([stock_set("blind", "TEA", 10), stock_set("guarded", "TEA", 10).with("expected_on_hand", 10)]);
    pool.send_in_order([created("A", "TEA", 4), paid("A")]);
    pool.drain();

    pool.set("input.ignore_types", "none");
    let replay = report(&pool, "replay events --from earliest --execute");
    assert_eq!((counts(&replay).as_str(), pool.level("TEA").on_hand), ("1 new, 2 repeat, 1 withheld", 6));
    assert!(replay["examples"].to_string().contains("stock.set blind"), "{replay}");
    assert_eq!(counts(&report(&pool, "replay events --from earliest --execute --allow-stock-set")), "1 new, 3 repeat");
    assert_eq!(pool.level("TEA").on_hand, 10);
    assert_eq!(counts(&report(&pool, "replay events --from earliest")), "4 repeat");
}

#[test]
fn a_record_that_now_decides_closes_its_dead_letter() {
    let mut pool = Pool::new("replay-closes").init();
    let record = |value: &str| Record::new(&pool.topics.paid, value).on_partition(0);
    pool.kafka.send([record(r#"{"no":"A"}"#), record("garbage"), record(r#"{"no":"B"}"#)]);
    pool.drain();

    pool.set("input.fields.order_id", "/no");
    assert_eq!(report(&pool, "replay events --from 1h")["dead_letters_closed"], 2);
    assert_eq!(open_letters(&pool), 3);
    assert_eq!(report(&pool, "replay events --from 1h --execute")["dead_letters_closed"], 2);
    assert_eq!(report(&pool, "dlq list")["causes"][0]["code"], "malformed");
    assert_eq!(open_letters(&pool), 1);
}

#[test]
fn a_window_says_what_retention_has_deleted() {
    let pool = Pool::new("replay-retention").init();
    pool.send_in_order([paid("1"), paid("2"), paid("3")]);
    let later = moment();
    pool.send_in_order([paid("4")]);
    pool.drain();
    pool.kafka.delete_before(&pool.topics.mixed, 0, 2);

    let partition = format!("{}/0", pool.topics.mixed);
    for (window, repeats, cut) in [
        ("--from 1h".into(), 2, json!([partition])),
        (format!("--offsets {partition}@0-1"), 0, json!([partition])),
        (format!("--offsets {partition}@2-"), 2, json!([])),
        (format!("--from {later}"), 1, json!([])),
    ] {
        let replay = report(&pool, &format!("replay events {window}"));
        assert_eq!((&replay["repeat"], &replay["cut_by_retention"]), (&json!(repeats), &cut), "{window}");
    }
}

#[test]
fn a_wrong_window_is_refused() {
    let pool = Pool::new("replay-wrong").init();
    let paid = &pool.topics.paid;
    for (options, why) in [
        ("--execute".into(), "--from"),
        ("--from yesterday-ish".into(), "yesterday-ish"),
        ("--from 1h --to 2h".into(), "later than --to"),
        ("--from 1h --topic other".into(), paid.as_str()),
        ("--from 1h --file events.jsonl".into(), "cannot be used with"),
        (format!("--offsets {paid}:5"), "order-paid/0@100-250"),
        (format!("--offsets {paid}/0@9-5"), "ends before it starts"),
        (format!("--offsets {paid}/3@0-"), "no such partition"),
        (format!("--offsets {paid}/0@1 --offsets {paid}/0@5"), "twice"),
    ] {
        assert_refused(&pool, &format!("replay events {options}"), 2, why);
    }
}

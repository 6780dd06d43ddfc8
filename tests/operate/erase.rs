//! `erase`. All that is to be forgotten has the word "secret" in it.

use serde_json::{Value, json};

use crate::{
    assert_refused, counts, open_letters, report,
    support::{
        events::{With, accepted, amended, cancelled, created, paid, reduced},
        kafka::Record,
        pool::{Level, Pool},
        wait_until,
    },
};

const ERASE: &str = "erase --customer secret-id --execute";

fn theirs(event: Value) -> Value {
    event.with("customer_id", "secret-id").with("metadata", json!({"address": "secret street"}))
}

fn payment(order: &str) -> Value {
    paid(order).with("payment_id", "P").with("payment", json!({"card": "secret number"}))
}

fn redis_has_a_copy(pool: &Pool) -> bool {
    pool.redis_keys().unwrap().iter().any(|key| {
        let fields: Vec<Vec<u8>> = redis::cmd("HGETALL").arg(key).query(&mut pool.redis().unwrap()).unwrap();
        String::from_utf8_lossy(&fields.concat()).contains("secret")
    })
}

#[track_caller]
fn assert_forgotten(pool: &Pool) {
    assert_eq!(pool.database.tables_with("secret"), [""; 0]);
    assert!(!redis_has_a_copy(pool), "Redis has a copy");
    pool.ok(&["reconcile", "--deep"]);
}

/// With a limit of 3, of which they have used 2, and a dead letter.
fn shop(label: &str) -> Pool {
    let pool = Pool::new(label).init();
    pool.stock("TEA", 50);
    pool.ok(&["limit", "set", "tea", "3", "TEA"]);
    pool.send_in_order([payment("A"), theirs(created("A", "TEA", 2)), theirs(created("A", "TEA", 3))]);
    pool.send_in_order([theirs(created("B", "TEA", 2)), created("other", "TEA", 1).with("customer_id", "secre")]);
    pool.drain();
    pool
}

#[test]
fn the_three_fields_go_and_all_else_stays() {
    let pool = shop("erase");
    let (mut results, level) = (pool.results(), pool.level("TEA"));
    let preview = report(&pool, "erase --customer secret-id");
    assert_eq!(
        preview,
        json!({"executed": false, "orders": ["A", "B"], "dead_letters": 1, "open_dead_letters": 1,
        "spared_dead_letters": 0, "seqs": []})
    );
    let kept = ["stockd_dead_letters", "stockd_entries", "stockd_limit_uses"];
    assert_eq!(pool.database.tables_with("secret"), kept);

    assert_eq!(report(&pool, ERASE), preview.with("executed", true).with("seqs", [7]));
    assert_forgotten(&pool);
    assert_eq!(pool.level("TEA"), level);
    assert_eq!(pool.select("customer_id", "stock_limit_uses", ""), [json!({"customer_id": "secre"})]);
    assert_eq!(
        pool.select("orders", "stock_ledger", "AND type = 'stock.erased'"),
        [json!({"orders": r#"["A", "B"]"#})]
    );
    assert_refused(&pool, ERASE, 1, "nothing was changed: no order has the customer secret-id");
    pool.drain();
    pool.audit().unwrap();

    for result in results.iter_mut().filter(|result| result["order_id"] == "A" || result["order_id"] == "B") {
        ["customer_id", "metadata", "payment"].iter().for_each(|field| result[field] = Value::Null);
    }
    results.extend(pool.results().pop());
    report(&pool, &format!("replay results --seq 1- --topic {} --create-topic --execute", pool.levels_topic()));
    let mut again = Vec::from_iter(pool.kafka.read(&pool.levels_topic()).iter().map(Record::json));
    again.sort_by_key(|result| result["seq"].as_u64());
    assert_eq!(again, results);
}

#[test]
fn it_waits_for_orders_that_are_reserved_or_accepted() {
    let pool = shop("erase-refused");
    pool.stock("MUG", 5);
    pool.send_in_order([theirs(created("C", "MUG", 1)), theirs(created("D", "MUG", 1)), accepted("D")]);
    pool.drain();
    let ledger = pool.select("*", "stock_ledger", "");
    for command in ["erase --customer secret-id", ERASE] {
        assert_refused(&pool, command, 1, "nothing was changed: C is reserved, D is accepted.");
    }
    assert_refused(&pool, "erase --customer SECRET-ID --execute", 1, "no order has the customer");
    assert_eq!(pool.select("*", "stock_ledger", ""), ledger);
}

#[test]
fn redis_drops_its_copy_with_no_worker_even_if_the_pool_has_been_pinned_to_mysql() {
    for mode in ["redis", "mysql"] {
        let pool = Pool::new("erase-copy").init();
        pool.stock("TEA", 1);
        // A worker would soon have Redis forget the order, and a command does not stay for that.
        std::fs::write(pool.dir.path().join("order.jsonl"), theirs(created("A", "TEA", 2)).to_string()).unwrap();
        report(&pool, "replay events --file order.jsonl --execute");
        pool.ok(&["mode", mode]);
        assert!(redis_has_a_copy(&pool), "{mode}");

        report(&pool, ERASE);
        assert_forgotten(&pool);
    }
}

#[test]
fn neither_a_replay_nor_a_later_event_brings_it_back() {
    for mode in ["redis", "mysql"] {
        let pool = shop("erase-stays");
        pool.ok(&["mode", mode]);
        pool.stock("MUG", 5);
        let worker = pool.worker();
        pool.send_in_order([theirs(created("C", "MUG", 9))]);
        pool.wait_for_status("C", "rejected");
        report(&pool, ERASE);
        let replayed = pool.run(&["replay", "events", "--from", "earliest", "--execute", "--json"]).json();
        assert_eq!(counts(&replayed), "5 repeat, 1 invalid");
        let redriven = pool.run(&["dlq", "redrive", "--execute"]).stdout;
        assert!(redriven.contains("its content was erased"), "{redriven}");

        pool.send_in_order([
            reduced("A", "back", "TEA", 1),
            theirs(amended("A", 1, "TEA", 3)),
            cancelled("A"),
            payment("B"),
            theirs(created("B", "TEA", 0)),
            theirs(amended("C", 1, "MUG", 2)),
        ]);
        pool.wait_for_status("C", "reserved");
        pool.send_in_order([payment("C")]);
        pool.wait_for_status("C", "confirmed");
        wait_until("the dead letter", || open_letters(&pool) == 2);
        let later = pool.select("type, reason, payment_id", "stock_ledger", "AND seq > 9 ORDER BY seq");
        let later = later.iter().map(|row| json!([row["type"], row["reason"], row["payment_id"]]));
        let want = json!([
            ["stock.reduced", null, "P"],
            ["stock.amendment_refused", "customer_required", "P"],
            ["stock.refund_due", "cancelled", "P"],
            ["stock.refund_due", "customer_required", "P"],
            ["stock.reserved", null, null],
            ["stock.confirmed", null, "P"]
        ]);
        assert_eq!(Value::from_iter(later), want, "{mode}");
        assert_forgotten(&pool);

        pool.send_in_order([theirs(created("new", "TEA", 3))]);
        pool.wait_for_status("new", "reserved");
        worker.stop();
        pool.audit().unwrap();
    }
}

#[test]
fn recover_erases_again_what_a_backup_and_the_topics_have() {
    let pool = shop("erase-recover");
    pool.database.back_up();
    pool.send_in_order([theirs(created("C", "TEA", 1)), payment("C"), theirs(created("C", "TEA", 0))]);
    pool.drain();
    report(&pool, ERASE);
    pool.send_in_order([cancelled("A")]);
    pool.drain();
    let ledger = pool.select("*", "stock_ledger", "ORDER BY seq");

    pool.database.restore();
    report(&pool, "recover --execute");
    pool.drain();
    assert_eq!((pool.select("*", "stock_ledger", "ORDER BY seq"), open_letters(&pool)), (ledger, 2));
    assert_forgotten(&pool);

    pool.database.rows("DELETE FROM stockd_erased_orders WHERE order_id = 'B'");
    assert!(pool.run(&["reconcile", "--deep"]).expect_code(1).stdout.contains("erasure"));
    pool.ok(&["reconcile", "--deep", "--repair"]);
    pool.send_in_order([payment("B")]);
    pool.drain();
    assert_forgotten(&pool);
}

#[test]
fn an_entry_that_stands_in_for_a_lost_one_is_erased_too() {
    let pool = Pool::new("erase-lost").with("topics.partitions", "1").init();
    pool.stock("TEA", 5);
    pool.ok(&["limit", "set", "tea", "3", "TEA"]);
    pool.drain();
    pool.database.back_up();
    pool.send_in_order([theirs(created("A", "TEA", 2)), payment("A")]);
    pool.drain();
    pool.kafka.delete_before(&pool.topics.results, 0, 3);
    pool.database.restore();
    report(&pool, "recover --accept-loss --execute");
    assert_eq!(pool.select("customer_id", "stock_ledger", "AND type = 'stock.lost'")[0]["customer_id"], "secret-id");

    report(&pool, ERASE);
    assert_forgotten(&pool);
}

#[test]
fn an_interrupted_erasure_is_finished_in_the_middle_of_a_sale() {
    let pool = Pool::new("erase-busy").init();
    pool.stock("TEA", 100_000);
    pool.ok(&["limit", "set", "tea", "1000", "TEA"]);
    let sale = |order: String| [created(&order, "TEA", 1).with("customer_id", order.as_str()), paid(&order)];
    let orders = (0..600).map(|number| format!("A{number:03}"));
    pool.send_in_order(orders.flat_map(|order| [theirs(created(&order, "TEA", 1)), payment(&order)]));
    pool.drain();

    // The second of its two entries fails, after the first is committed.
    pool.database.rows(
        "CREATE TRIGGER fail BEFORE INSERT ON stockd_erased_orders FOR EACH ROW \
         IF NEW.order_id = 'A599' THEN SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 1053; END IF",
    );
    assert_refused(&pool, ERASE, 1, "run it again");
    pool.database.rows("DROP TRIGGER fail");
    assert_eq!(pool.select("used", "stock_limit_uses", ""), [json!({"used": 100})]);
    pool.ok(&["reconcile", "--deep"]);

    let _workers = [pool.leader(), pool.worker()];
    let head = pool.head();
    pool.send_in_order((0..3000).flat_map(|number| sale(format!("B{number}"))));
    pool.wait_for_entries(head + 1);
    assert_eq!(report(&pool, ERASE)["orders"].as_array().unwrap().len(), 100);
    pool.drain();
    assert_eq!(pool.level("TEA"), Level { on_hand: 100_000 - 3600, reserved: 0, sold: 3600 });
    assert_forgotten(&pool);
    pool.audit().unwrap();
}

#[test]
fn a_dead_letter_in_which_another_orders_payment_waits_keeps_its_content() {
    let pool = shop("erase-shared").with("input.jq", ".[]");
    let both = || json!([paid("B").with("payment", "secret"), paid("other").with("payment", 1)]);
    pool.send_in_order([both()]);
    pool.drain();
    assert_eq!(report(&pool, ERASE)["spared_dead_letters"], 1);
    pool.send_in_order([both()]);
    pool.drain();

    let mended = pool.with("input.jq", ".[] | del(.payment)");
    assert_eq!(counts(&report(&mended, "dlq redrive --order B --execute")), "2 new, 2 repeat");
    assert_eq!(mended.status("other").as_deref(), Some("confirmed"));
    report(&mended, "dlq purge --execute");
    assert_forgotten(&mended);
}

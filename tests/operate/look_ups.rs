//! Look-ups by customer, SKU and time, which must give the same whatever the index has.

use serde_json::{Value, json};

use crate::{
    assert_refused, moment, report,
    support::{
        events::{With, amended, created, paid, stock_adjusted, stock_set},
        pool::Pool,
        wait_until,
    },
};

fn column(rows: &Value, name: &str) -> Vec<Value> {
    rows.as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

fn blocks(pool: &Pool) -> Value {
    pool.database.rows("SELECT COUNT(*) AS blocks FROM stockd_blocks")[0]["blocks"].clone()
}

/// The ids on all pages.
fn listed(pool: &Pool, options: &str) -> Vec<Value> {
    let (mut ids, mut before) = (Vec::new(), String::new());
    loop {
        let page = report(pool, &format!("order list --limit 700 {options}{before}"));
        ids.extend(column(&page["orders"], "order_id"));
        let Some(seq) = page["next"].as_u64() else { return ids };
        before = format!(" --before {seq}");
    }
}

#[test]
fn look_ups_agree_with_the_views_with_the_index_without_it_and_after_its_repair() {
    let (pool, mut random) = (Pool::new("look-ups").init(), fastrand::Rng::with_seed(15));
    ["TEA", "RARE"].iter().for_each(|sku| pool.stock(sku, 100_000));
    let worker = pool.worker();
    let mut times = Vec::new();
    for round in 0..3 {
        let mut events = Vec::new();
        for number in round * 1000..(round + 1) * 1000 {
            let (order, sku) = (number.to_string(), if number % 1400 == 7 { "RARE" } else { "TEA" });
            let customer = if number % 1300 == 5 { "C".into() } else { format!("C{}", random.u32(..2000)) };
            events.push(created(&order, sku, 1).with("customer_id", customer).with("metadata", json!({"near": "C"})));
            events.extend((number % 2 == 1 && number > 1500).then(|| paid(&(number - 1500).to_string())));
        }
        pool.send_in_order(events);
        pool.wait_for_status(&((round + 1) * 1000 - 1).to_string(), "reserved");
        pool.ok(&["stock", "adjust", "RARE", "1", "--id", &format!("round-{round}")]);
        times.push(moment());
    }
    wait_until("the index", || blocks(&pool) == pool.head() / 1024);
    worker.stop();

    let in_view = |condition: &str| {
        let latest = "AND seq IN (SELECT seq FROM stock_orders)";
        column(
            &pool.select("order_id", "stock_ledger", &format!("{latest} {condition} ORDER BY seq DESC")).into(),
            "order_id",
        )
    };
    let [first, second] = [0, 1].map(|round| (&times[round], times[round].replace('T', " ").replace('Z', "")));
    let cases = [
        ("--customer C".into(), "AND customer_id = 'C'".into()),
        ("--customer C --status reserved".into(), "AND customer_id = 'C' AND status = 'reserved'".into()),
        (
            format!("--customer C --from {}", second.0),
            format!("AND customer_id = 'C' AND decided_at >= '{}'", second.1),
        ),
        (format!("--to {}", first.0), format!("AND decided_at < '{}'", first.1)),
        (
            format!("--status confirmed --from {} --to {}", first.0, second.0),
            format!("AND status = 'confirmed' AND decided_at >= '{}' AND decided_at < '{}'", first.1, second.1),
        ),
    ]
    .map(|(options, condition): (String, String)| (options, in_view(&condition)));
    let assert_right = || {
        for (options, want) in &cases {
            assert!(!want.is_empty() && listed(&pool, options) == *want, "{options}");
        }
        let history = report(&pool, "stock history RARE");
        assert_eq!(column(&history["holders"], "order_id"), ["2807"]);
        assert_eq!(column(&history["changes"], "seq").len(), 4);
        assert_eq!(
            report(&pool, "report sales --from 1h")
                .as_array()
                .unwrap()
                .iter()
                .filter_map(|row| row["sold"].as_i64())
                .sum::<i64>(),
            750
        );
    };
    assert_right();
    pool.ok(&["reconcile", "--deep"]);

    pool.database.rows("UPDATE stockd_blocks SET customers = '' WHERE block = 1");
    assert_ne!(listed(&pool, &cases[0].0), cases[0].1, "the index is what is used");
    assert!(pool.run(&["reconcile", "--deep"]).expect_code(1).stdout.contains("entries from 1024"));
    pool.ok(&["reconcile", "--deep", "--repair"]);
    assert_eq!(blocks(&pool), 1);
    assert_right();
}

#[test]
fn a_skus_history_has_its_changes_and_its_holders_in_pages() {
    let pool = Pool::new("stock-history").with("shipping.tracked", "true").init();
    let sku = "T\"E\\A,";
    pool.stock(sku, 10);
    pool.stock("T", 10);
    pool.ok(&["stock", "count", sku, "8", "--location", "north"]);
    pool.send([stock_adjusted("more", sku, 2), stock_set("stale", sku, 9).with("expected_on_hand", 99)]);
    pool.drain();
    let both = json!([{"sku": sku, "quantity": 1}, {"sku": sku, "quantity": 2, "location": "north"}]);
    pool.send_in_order([created("A", sku, 1).with("items", both), created("B", sku, 3).with("customer_id", "C7")]);
    pool.send_in_order([
        created("sold", sku, 1),
        paid("sold"),
        created("swapped", sku, 1),
        amended("swapped", 1, "T", 1),
    ]);
    pool.drain();

    let history = |options: &str| report(&pool, &format!("stock history {sku}{options}"));
    let all = history("");
    assert_eq!(column(&all["levels"], "reserved"), [4, 2]);
    assert_eq!(column(&all["changes"], "on_hand_delta"), [0, 2, 8, 10]);
    assert_eq!(column(&all["holders"], "order_id"), ["B", "A"]);
    let north = history(" --location north");
    assert_eq!(column(&north["changes"], "on_hand"), [8]);
    assert_eq!(column(&north["holders"], "items"), [json!([{"location": "north", "quantity": 2}])]);
    assert_eq!(history(" --limit 1")["next"], json!({"changes": 5, "holders": 7}));
    assert_eq!(column(&history(" --limit 1 --before 7")["holders"], "order_id"), ["A"]);
    assert_eq!(column(&history(" --limit 1 --before 5")["changes"], "change_id"), ["more"]);

    assert!(pool.ok(&["stock", "history", sku, "--before", "5"]).stdout.contains("Holders before seq 5: none"));

    assert_refused(&pool, "stock history MUG", 1, "there is no stock of MUG");
    assert_refused(&pool, "order list --from 1h --to 2h", 2, "--from is later than --to");
    assert_refused(&pool, "order list --from yesterday", 2, "a time like");
    assert!(pool.ok(&["order", "list", "--customer", "c7"]).stderr.contains("must be exactly"));
}

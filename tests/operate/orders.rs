//! `order list`.

use crate::{
    assert_refused, report,
    support::{
        events::{With, cancelled, created, paid},
        pool::Pool,
    },
};

/// The ids on each page, with a `|` between pages.
fn pages(pool: &Pool, options: &str) -> String {
    let (mut pages, mut before) = (Vec::new(), String::new());
    loop {
        let page = report(pool, &format!("order list {options}{before}"));
        let ids = page["orders"].as_array().unwrap().iter().map(|order| order["order_id"].as_str().unwrap());
        pages.push(ids.collect::<String>());
        match page["next"].as_u64() {
            Some(seq) => before = format!(" --before {seq}"),
            None => return pages.join("|"),
        }
    }
}

#[test]
fn orders_are_listed_by_their_current_status_with_the_last_changed_first() {
    let pool = Pool::new("order-list").init();
    pool.stock("TEA", 5);
    pool.send_in_order(["A", "B", "C", "D", "E", "F"].map(|id| created(id, "TEA", 1)));
    pool.send_in_order([paid("B"), paid("A"), paid("G"), cancelled("B")]);
    pool.drain();
    pool.stock("TEA", 9);

    for (options, want) in [
        ("--limit 3", "BGA|FED|C"),
        ("--limit 7", "BGAFEDC"),
        ("--status reserved --limit 2", "ED|C"),
        ("--status awaiting_order", "G"),
        ("--status confirmed --limit 1", "A"),
        ("--status rejected", "F"),
        ("--status expired", ""),
    ] {
        assert_eq!(pages(&pool, options), want, "{options}");
    }
    let table = pool.ok(&["order", "list", "--status", "rejected"]).stdout;
    assert!(table.lines().nth(1).unwrap().starts_with("  7  F      rejected  insufficient_stock"), "{table}");
    assert_refused(&pool, "order list --status paid", 2, "confirmed");
    assert_refused(&pool, "order list --limit 0", 2, "--limit");
}

#[test]
fn every_status_lists_what_the_view_shows_in_a_long_mixed_history() {
    let pool = Pool::new("order-list-long").init();
    pool.stock("TEA", 150);
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..3 {
        let events = (0..400).map(|_| {
            let id = format!("{},", random.u32(..500));
            match random.u8(..10) {
                0..6 => created(&id, "TEA", 1).with("hold_seconds", random.u32(3_600..3_603)),
                6..9 => paid(&id),
                _ => cancelled(&id),
            }
        });
        pool.send_in_order(events);
        pool.drain();
    }
    for status in ["reserved", "awaiting_order", "confirmed", "rejected", "released", "refund_due"] {
        let shown = pool.select("order_id", "stock_orders", &format!("AND status = '{status}' ORDER BY seq DESC"));
        let want: String = shown.iter().map(|order| order["order_id"].as_str().unwrap()).collect();
        assert!(!want.is_empty(), "no order is {status}");
        assert_eq!(pages(&pool, &format!("--status {status} --limit 25")).replace('|', ""), want, "{status}");
    }
    pool.ok(&["reconcile", "--deep"]);
}

//! `order list` and `order show`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{
    assert_refused, report,
    support::{
        events::{With, accepted, amended, cancelled, created, paid, reduced, shipped},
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
fn unshipped_orders_and_those_with_excess_are_listed() {
    let mut pool = Pool::new("order-list-unshipped").init();
    pool.stock("TEA", 50);
    pool.send_in_order([created("U", "TEA", 1), paid("U")]);
    pool.drain();
    assert!(pool.ok(&["order", "list", "--unshipped"]).stderr.contains("shipping.tracked"));
    assert_eq!(pool.database.rows("SELECT status FROM stockd_statuses"), [json!({"status": "confirmed"})]);

    pool.set("shipping.tracked", "true");
    pool.send_in_order(["A", "B", "C", "D", "E", "F"].map(|id| created(id, "TEA", 2)));
    pool.send_in_order([paid("A"), accepted("B"), paid("C"), paid("D"), paid("E")]);
    pool.drain();
    let sold = report(&pool, "order show A")["history"][1]["decided_at"].clone();
    pool.send_in_order([shipped("A", "1", "TEA", 1), shipped("C", "1", "TEA", 3), shipped("D", "1", "MUG", 1)]);
    pool.send_in_order([cancelled("E"), reduced("F", "1", "TEA", 3), shipped("G", "1", "TEA", 1)]);
    pool.drain();

    for (options, want) in [
        ("--unshipped --limit 2", "DA|B"),
        ("--unshipped --status confirmed --limit 1", "D|A"),
        ("--unshipped --status accepted", "B"),
        ("--unshipped --status reserved", ""),
        ("--excess", "GDC"),
        ("--excess --unshipped --status confirmed", "D"),
        ("--status accepted", "B"),
        ("--status noted", "G"),
    ] {
        assert_eq!(pages(&pool, options), want, "{options}");
    }
    assert_eq!(report(&pool, "order list --unshipped")["orders"][1]["unshipped_since"], sold);
    let table = pool.ok(&["order", "list", "--unshipped"]).stdout;
    assert!(table.lines().nth(2).unwrap().ends_with(sold.as_str().unwrap()), "{table}");
}

#[test]
fn every_filter_lists_what_the_results_show_in_a_long_mixed_history() {
    let pool = Pool::new("order-list-long").with("shipping.tracked", "true").init();
    pool.stock("TEA", 400);
    let mut random = fastrand::Rng::with_seed(7);
    // Each round is decided at another time, so a block has several rows of one name.
    for (round, events) in (1..).zip([400, 20, 20, 20, 400, 20, 700]) {
        let events = (0..events).map(|_| {
            let id = format!("{},", random.u32(..500));
            match random.u8(..15) {
                0..6 => created(&id, "TEA", 2).with("hold_seconds", random.u32(3_600..3_603)),
                6..9 => paid(&id),
                9 => cancelled(&id),
                10 => accepted(&id),
                11 => amended(&id, round, "TEA", random.u64(1..4)),
                12 => reduced(&id, &round.to_string(), "TEA", 1),
                _ => shipped(&id, &round.to_string(), "TEA", 1 + round % 3),
            }
        });
        pool.send_in_order(events);
        pool.drain();
    }

    let (mut latest, mut unshipped) = (Vec::<Value>::new(), BTreeMap::<String, i64>::new());
    for result in pool.results().into_iter().skip(1) {
        let moved = result["items"].as_array().unwrap().iter().map(|line| line["unshipped_delta"].as_i64().unwrap());
        *unshipped.entry(result["order_id"].to_string()).or_default() += moved.sum::<i64>();
        latest.retain(|earlier| earlier["order_id"] != result["order_id"]);
        latest.insert(0, result);
    }
    let check = |options: &str, passes: &dyn Fn(&Value) -> bool| {
        let want: String = latest.iter().filter(|it| passes(it)).map(|it| it["order_id"].as_str().unwrap()).collect();
        assert!(!want.is_empty(), "no order passes {options}");
        assert_eq!(pages(&pool, &format!("{options} --limit 25")).replace('|', ""), want, "{options}");
    };
    for status in "noted reserved awaiting_order accepted confirmed rejected released refund_due".split(' ') {
        check(&format!("--status {status}"), &|order| order["status"] == status);
    }
    let is_unshipped = |order: &Value| unshipped[&order["order_id"].to_string()] > 0;
    check("--unshipped", &is_unshipped);
    check("--unshipped --status confirmed", &|order| is_unshipped(order) && order["status"] == "confirmed");
    check("--excess", &|order| order["excess"].as_array().unwrap().iter().any(|line| line["kind"] == "shipped"));
    pool.ok(&["reconcile", "--deep"]);
}

/// What `order show` prints, however it is aligned.
fn shown(pool: &Pool, id: &str) -> String {
    let printed = pool.ok(&["order", "show", id]).stdout;
    println!("{printed}");
    String::from_iter(printed.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ") + "\n"))
}

#[test]
fn order_show_tells_an_orders_whole_life() {
    let pool = Pool::new("order-show").init();
    pool.stock("TEA", 5);
    pool.stock("MUG", 5);
    let line = |sku, location, quantity| json!({"sku": sku, "location": location, "quantity": quantity});
    let too_much = [line("TEA", "default", 9), line("TEA", "north", 1), line("JAM", "default", 1)];
    let refused = |id, revision| amended(id, revision, "TEA", 1).with("items", too_much.clone());
    pool.send_in_order([
        created("A1", "MUG", 1),
        amended("A1", 2, "TEA", 4),
        refused("A1", 3),
        paid("A1"),
        shipped("A1", "parcel-1", "TEA", 2).with("items", [line("TEA", "default", 2), line("TEA", "north", 1)]),
        reduced("A1", "return-1", "TEA", 1).with("returned", true).with("restock", false),
        cancelled("A1").with("reason", "moved \u{1b}[2J"),
        created("A2", "TEA", 1),
        refused("A2", 1),
        json!({"type": "order.shipped", "order_id": "A3"}),
        amended("A3", 1, "TEA", 1).with("items", Vec::from_iter((0..7).map(|n| json!({"sku": n, "quantity": 1})))),
        created("A4", "TEA", 1),
    ]);
    pool.drain();

    for (id, text) in [
        ("A1", "A1 is refund_due, at revision 2\n"),
        ("A1", "revision 2; MUG at default 1 -> 0, TEA at default 0 -> 4\n"),
        (
            "A1",
            "wanted 1 JAM at default (unknown SKU), wanted 9 TEA at default (had 5), wanted 1 TEA at north (unknown location)\n",
        ),
        ("A1", "parcel-1: 2 TEA at default, 1 TEA at north\n"),
        ("A1", "return-1: 1 TEA returned (not restocked)\n"),
        ("A1", "upstream says \"moved \\u{1b}[2J\"\n"),
        ("A1", "OPEN GONE\nTEA default 4 - 2 2\n\nEXCESS SKU LOCATION QUANTITY\nshipped TEA north 1\n"),
        ("A2", "AVAILABLE\nTEA default 1 -\n"),
        ("A3", "all that was open\n"),
        ("A3", "4 at default 0 -> 1, 2 more"),
        ("A4", "REASON SOURCE\n"),
    ] {
        assert!(shown(&pool, id).contains(text), "{id} lacks {text:?}");
    }
}

#[test]
fn an_order_of_over_a_thousand_versions_is_listed_once_and_shown_whole() {
    let pool = Pool::new("order-versions").with("shipping.tracked", "true").init();
    pool.stock("TEA", 5);
    pool.send_in_order([created("A", "TEA", 1), created("B", "TEA", 1), paid("B")]);
    pool.send_in_order((1..=1_100).map(|revision| amended("B", revision, "TEA", 1 + revision % 2)));
    pool.drain();
    assert_eq!(["--limit 1", "--unshipped"].map(|options| pages(&pool, options)), ["B|A", "B"]);
    assert_eq!(shown(&pool, "B").matches("stock.amended").count(), 1_100);
    pool.ok(&["reconcile", "--deep"]);
}

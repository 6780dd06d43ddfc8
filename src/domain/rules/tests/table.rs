//! Every cell of the order rules, and the cases that the table does not show.

use super::*;
use crate::domain::{EventType, Status};

/// The last entry's type, its status if the type does not say, its reason, and how it moved each line.
fn told(words: &str) -> String {
    let order = match play(words) {
        Outcome::Entry(order) => order,
        Outcome::Conflict(conflict) => return format!("Conflict({conflict:?})"),
        _ => return "-".into(),
    };
    assert_eq!(order.expires_at.is_some(), order.status == Status::Reserved, "{words}");
    let mut told = vec![order.kind.to_string().replace("stock.", "")];
    told.extend((told[0] != order.status.to_string()).then(|| format!("in {}", order.status)));
    told.extend(order.reason.map(|reason| <&str>::from(reason).into()));
    for line in &order.lines {
        let moves = [("held", line.reserved_delta), ("sold", line.sold_delta), ("unshipped", line.unshipped_delta)];
        let place = if line.item == item("TEA") { String::new() } else { format!("@{}", line.item.location) };
        told.extend(moves.iter().filter(|(_, by)| *by != 0).map(|(what, by)| format!("{what}{place}{by:+}")));
    }
    told.extend(order.shortages.iter().map(|short| format!("{}/{}", short.available, short.requested)));
    told.extend(order.excess.iter().map(|excess| format!("excess:{}:{}", excess.kind, excess.quantity)));
    told.join(" ")
}

#[test]
fn every_cell_of_the_order_rules() {
    const HOLD: &str = "reserved held+2";
    const SELL: &str = "confirmed sold+2 unshipped+2";
    const ACCEPT: &str = "accepted sold+2 unshipped+2";
    const RELEASED: &str = "released cancelled";
    const REFUND: &str = "refund_due cancelled";
    const EXPIRED: &str = "expired timeout";
    const EARLY: &str = "awaiting_order";
    const EVENTS: [&str; 8] =
        ["created:2", "cod-created:2", "amended:1:3", "cod-amended:1:3", "accepted", "paid", "cancelled", "timeout"];
    const HOLD_3: &str = "reserved held+3";
    const SELL_3: &str = "confirmed sold+3 unshipped+3";
    const ACCEPT_3: &str = "accepted sold+3 unshipped+3";
    const RECORD: [&str; 2] = ["recorded in released", "recorded in refund_due"];
    const GROWN: [&str; 2] = ["amended in accepted sold+1 unshipped+1", "amended in confirmed sold+1 unshipped+1"];
    #[rustfmt::skip]
    let table = [
        ("none", "", [HOLD, ACCEPT, HOLD_3, ACCEPT_3, "noted", EARLY, RELEASED, EXPIRED]),
        ("noted", "shipped:0", [HOLD, ACCEPT, HOLD_3, ACCEPT_3, "noted", EARLY, RELEASED, EXPIRED]),
        ("noted, marked", "accepted", [ACCEPT, ACCEPT, ACCEPT_3, ACCEPT_3, "-", EARLY, RELEASED, "-"]),
        ("awaiting_order", "paid", [SELL, SELL, SELL_3, SELL_3, "-", "-", REFUND, "-"]),
        ("reserved", "created:2", [
            "-", "-", "amended in reserved held+1", "accepted held-2 sold+3 unshipped+3", "accepted held-2 sold+2 unshipped+2",
            "confirmed held-2 sold+2 unshipped+2", "released cancelled held-2", "expired timeout held-2",
        ]),
        ("rejected", "0 created:2 5", ["-", "-", HOLD_3, ACCEPT_3, ACCEPT, SELL, RELEASED, "-"]),
        ("rejected, marked", "0 cod-created:2 5", ["-", "-", ACCEPT_3, ACCEPT_3, "-", SELL, RELEASED, "-"]),
        ("expired", "created:2 timeout", ["-", "-", HOLD_3, ACCEPT_3, ACCEPT, SELL, RELEASED, "-"]),
        ("expired, no items", "timeout", [
            "recorded in expired", ACCEPT, "recorded in expired", ACCEPT_3, "noted in expired", EARLY, RELEASED, "-",
        ]),
        ("expired, no items, marked", "timeout accepted", [ACCEPT, ACCEPT, ACCEPT_3, ACCEPT_3, "-", EARLY, RELEASED, "-"]),
        ("accepted", "cod-created:2", [
            "-", "-", GROWN[0], GROWN[0], "-", "confirmed", "released cancelled sold-2 unshipped-2", "-",
        ]),
        ("confirmed", "created:2 paid", [
            "-", "-", GROWN[1], GROWN[1], "-", "-", "refund_due cancelled sold-2 unshipped-2", "-",
        ]),
        ("released", "created:2 cancelled", ["-", "-", RECORD[0], RECORD[0], "-", REFUND, "-", "-"]),
        ("released, no items", "cancelled", [RECORD[0], RECORD[0], RECORD[0], RECORD[0], "-", REFUND, "-", "-"]),
        ("refund_due", "created:2 paid cancelled", ["-", "-", RECORD[1], RECORD[1], "-", "-", "-", "-"]),
        ("refund_due, no items", "paid cancelled", [RECORD[1], RECORD[1], RECORD[1], RECORD[1], "-", "-", "-", "-"]),
    ];
    for (status, history, cells) in table {
        for (event, want) in EVENTS.into_iter().zip(cells) {
            assert_eq!(told(&format!("{history} {event}")), want, "{event} when {status}");
        }
    }
}

#[test]
fn every_fact_in_every_position() {
    const FACTS: [&str; 6] = ["shipped:1", "shipped-all", "refunded:1", "spoilt:1", "returned:1", "broken:1"];
    #[rustfmt::skip]
    let table = [
        ("noted", "", ["excess:shipped:1", "", "excess:cancelled:1", "excess:cancelled:1", "excess:returned:1", "excess:returned:1"]),
        ("reserved", "created:2", ["held-1 sold+1", "held-2 sold+2", "held-1", "held-1 sold+1", "held-1", "held-1 sold+1"]),
        ("accepted", "cod-created:2", ["unshipped-1", "unshipped-2", "sold-1 unshipped-1", "unshipped-1", "sold-1 unshipped-1", "unshipped-1"]),
        ("confirmed", "created:2 paid", ["unshipped-1", "unshipped-2", "sold-1 unshipped-1", "unshipped-1", "sold-1 unshipped-1", "unshipped-1"]),
        ("confirmed", "created:2 untracked paid", ["", "", "sold-1", "", "sold-1", ""]),
        ("refund_due", "created:2 paid written-off", ["", "", "sold-1", "", "sold-1", ""]),
        ("released", "created:2 cancelled", ["sold+1", "sold+2", "", "sold+1", "", "sold+1"]),
        ("rejected", "0 created:2", ["sold+1", "sold+2", "", "", "", "sold+1"]),
        ("expired", "created:2 timeout", ["sold+1", "sold+2", "", "", "", "sold+1"]),
        ("released", "created:2 timeout cancelled", ["sold+1", "sold+2", "", "", "", "sold+1"]),
    ];
    for (status, history, cells) in table {
        for (fact, want) in FACTS.into_iter().zip(cells) {
            let kind = if fact.starts_with("shipped") { "shipped" } else { "reduced" };
            assert_eq!(
                told(&format!("{history} {fact}")),
                format!("{kind} in {status} {want}").trim(),
                "{history} {fact}"
            );
        }
    }
}

#[test]
fn shortages_write_offs_and_conflicts() {
    #[rustfmt::skip]
    let cases = [
        ("exactly enough", "2 created:2", "reserved held+2"),
        ("one short", "1 created:2", "rejected insufficient_stock 1/2"),
        ("no such item", "created:1*MUG+9", "rejected unknown_sku 0/1 5/9"),
        ("below 0 is 0", "-3 created:2", "rejected insufficient_stock 0/2"),
        ("paid first, sold out", "1 paid created:2", "refund_due insufficient_stock 1/2"),
        ("paid late, sold out", "created:2 timeout 1 paid", "refund_due insufficient_stock 1/2"),
        ("a hold's own units count", "created:2 2 paid", "confirmed held-2 sold+2 unshipped+2"),
        ("recounted below the hold", "created:2 1 paid", "refund_due insufficient_stock held-2 1/2"),
        ("likewise for an acceptance", "created:2 1 accepted", "rejected insufficient_stock held-2 1/2"),
        ("which has marked the order", "created:2 1 accepted amended:1:1", "accepted sold+1 unshipped+1"),
        ("what is accepted is paid for", "cod-created:2 -1 paid", "confirmed"),
        ("recorded, then paid", "timeout created:2 paid", "confirmed sold+2 unshipped+2"),
        ("not restocked", "created:2 paid written-off", "refund_due cancelled unshipped-2"),
        ("nor by a late payment", "cod-created:2 written-off paid", "refund_due cancelled"),
        ("a hold is freed regardless", "created:2 written-off", "released cancelled held-2"),
        ("tracking goes by the first sale", "untracked cod-created:2 paid amended:1:3", "amended in confirmed sold+1"),
        ("and stays with it", "created:2 paid untracked shipped:1", "shipped in confirmed unshipped-1"),
        ("the timer ends a hold that is due", "created:2 timer:2001", "expired timeout held-2"),
        ("but not one that is running", "created:2 timer:2000", "-"),
        ("nor a sale", "created:2 paid timer:9999", "-"),
        ("and makes no order", "timer:9999", "-"),
        ("other items", "created:2 created:3", "Conflict(Items)"),
        ("another payment", "paid:1 paid:2", "Conflict(Payment)"),
        ("no id to differ", "paid:1 paid", "-"),
        ("no id to differ from", "paid paid:1", "-"),
    ];
    for (case, steps, want) in cases {
        assert_eq!(told(steps), want, "{case}");
    }
}

#[test]
fn amendments() {
    #[rustfmt::skip]
    let cases = [
        ("its own hold is no rival", "created:2 amended:1:5", "amended in reserved held+3"),
        ("one too many", "created:2 amended:1:6", "amendment_refused in reserved insufficient_stock 5/6"),
        ("what it has bought counts", "created:2 paid amended:1:6", "amendment_refused in confirmed insufficient_stock 5/6"),
        ("shrinking needs nothing", "created:3 0 amended:1:2", "amended in reserved held-1"),
        ("a line is removed", "created:2 amended:1:1*TEA@north", "amended in reserved held-2 held@north+1"),
        ("a refusal remembers the revision", "created:2 amended:2:6 amended:1:3", "-"),
        ("and marks nothing", "created:2 cod-amended:1:6 timeout", "expired timeout held-2"),
        ("and ends `created`", "created:2 amended:1:6 created:4", "-"),
        ("a rejection replaces the items", "created:9 amended:1:6 9 paid", "confirmed sold+6 unshipped+6"),
        ("a running hold keeps its deadline", "created:2 amended:1:3 timer:2001", "expired timeout held-3"),
        ("unless it is given a new one", "created:2 extended:1:2 timer:6000", "-"),
        ("which a refusal is not", "created:2 extended:1:6 timer:2001", "expired timeout held-2"),
        ("an old timeout spares a new try", "created:2 timeout amended:1:2 timeout", "-"),
        ("which the deadline ends", "created:2 timeout amended:1:2 timer:6001", "expired timeout held-2"),
        ("a first try is not spared", "amended:1:2 timeout", "expired timeout held-2"),
        ("what has left stays", "created:3 paid shipped:2 amended:1:1", "amended in confirmed sold-1 unshipped-1"),
        ("on a removed line too", "created:3 spoilt:1*TEA@default amended:1:1*TEA@north", "amended in reserved held-2 held@north+1"),
        ("room for the excess", "created:1 paid shipped:3 -1 amended:1:3", "amended in confirmed sold+2"),
        ("a record replaces the items", "created:1 cancelled shipped:2 amended:1:2", "recorded in released sold+1"),
        ("unless they stay sold", "created:2 paid written-off amended:1:1", "recorded in refund_due"),
    ];
    for (case, steps, want) in cases {
        assert_eq!(told(steps), want, "{case}");
    }
}

#[test]
fn facts() {
    const TWO: &str = "cod-created:2*TEA@north+2*TEA@south";
    #[rustfmt::skip]
    let cases = [
        ("an id takes effect once", "shipped:a:1+2 shipped:a:2+1".into(), "-"),
        ("with one content", "shipped:a:1 shipped:a:2".into(), "Conflict(Operation)"),
        ("even if that is no list", "shipped:a:1 shipped-all:a".into(), "Conflict(Operation)"),
        ("for its type", "created:2 shipped:a:1 returned:a:1".into(), "reduced in reserved sold-1"),
        ("no id is one too", "created:2 shipped-all amended:1:3 shipped-all".into(), "-"),
        ("all waits for the items", "refunded:1 shipped-all 0 created:3".into(), "reserved sold+2"),
        ("and is then fixed", "shipped-all created:2 amended:1:3".into(), "amended in reserved held+1"),
        ("what has left needs cover too", "shipped:1 1 created:2".into(), "rejected insufficient_stock sold+1 1/2"),
        ("beyond the line", "created:2 paid shipped:3".into(), "shipped in confirmed unshipped-2 excess:shipped:1"),
        ("from elsewhere", "created:2 paid shipped:1*TEA@north".into(), "shipped in confirmed excess:shipped:1"),
        ("a refund of what has left", "created:2 paid shipped:2 refunded:1".into(), "reduced in confirmed"),
        ("a grant ends a denial", "0 created:2 5 paid spoilt:1".into(), "reduced in confirmed unshipped-1"),
        ("a denial is for good", "0 created:2 spoilt:1 5 paid".into(), "confirmed sold+1 unshipped+1"),
        ("shipped from the first", format!("{TWO} shipped:3"), "shipped in accepted unshipped@north-2 unshipped@south-1"),
        ("cancelled from the last", format!("{TWO} spoilt:3"), "reduced in accepted unshipped@north-1 unshipped@south-2"),
        ("around the located", format!("{TWO} shipped:2 shipped:1*TEA@north"), "shipped in accepted unshipped@south-1"),
    ];
    for (case, steps, want) in cases {
        assert_eq!(told(&steps), want, "{case}");
    }
}

#[test]
fn a_receipt_is_the_same_in_every_version() {
    let Step::Reduced(operation) = step("returned:r1:2*TEA@north+1") else { panic!("no reduction") };
    assert_eq!(operation.receipt(EventType::Reduced), "7817163ed076589a=5873cdaef9d5389c;");
    assert_eq!(operation.receipt(EventType::Reduced).len(), Operation::RECEIPT_BYTES);
}

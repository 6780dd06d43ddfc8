use std::time::Duration;

use super::*;
use crate::domain::{Cart, Payment, format_1};

const NOW: Timestamp = Timestamp(1_000);

fn tea() -> Item {
    Item { sku: "TEA".parse().unwrap(), location: Id::DEFAULT_LOCATION }
}

fn created(units: i64) -> Step {
    let lines = vec![Line::new(tea(), units)];
    Step::Created { cart: Cart { lines, ..Cart::default() }, hold: Duration::from_secs(1), since: None }
}

fn step(name: &str) -> Step {
    let paid = |id: &str| Step::Paid(Payment { id: id.parse().ok(), details: None });
    match name {
        "created" => created(2),
        "created-otherwise" => created(3),
        "paid" => paid("P1"),
        "paid-otherwise" => paid("P2"),
        "paid-without-id" => paid(""),
        "cancelled" => Step::Cancelled { restock: true },
        "written-off" => Step::Cancelled { restock: false },
        "timeout" => Step::Timeout,
        "timer" => Step::Expire(Timestamp(2_001)),
        "early-timer" => Step::Expire(Timestamp(2_000)),
        other => panic!("no step {other}"),
    }
}

/// Plays steps for an order of two units, and describes the last: its type, its reason, and how it moved the level.
/// A number sets `on_hand`, which starts at 5.
fn play(steps: &str) -> String {
    let mut books = Books::default();
    books.levels.insert(tea(), Level { on_hand: 5, reserved: 0 });
    let mut last = String::new();
    for name in steps.split_whitespace() {
        let level = books.levels.get_mut(&tea()).unwrap();
        if let Ok(on_hand) = name.parse() {
            level.on_hand = on_hand;
            continue;
        }
        let before = *level;
        last = match books.decide(&Action::Order("A1".parse().unwrap(), step(name)), NOW) {
            Outcome::Entry(decision) => {
                let (after, entry) = (books.levels[&tea()], decision.order().unwrap());
                let deadline = (entry.kind == EntryType::Reserved).then_some(Timestamp(2_000));
                assert_eq!(entry.expires_at, deadline, "{steps}");
                assert_eq!(entry.lines.iter().map(|line| line.position.held).sum::<i64>(), after.reserved, "{steps}");
                assert_eq!(format_1::with_positions(entry.clone()).as_ref(), Some(entry), "{steps}");
                let mut words = vec![entry.kind.to_string().replace("stock.", "")];
                words.extend(entry.reason.map(|reason| <&str>::from(reason).into()));
                let moves = [("held", after.reserved - before.reserved), ("sold", before.on_hand - after.on_hand)];
                words.extend(moves.iter().filter(|(_, by)| *by != 0).map(|(what, by)| format!("{what}{by:+}")));
                words.join(" ")
            }
            Outcome::Repeat => "-".into(),
            other => format!("{other:?}"),
        };
    }
    last
}

#[test]
fn every_cell_of_the_order_rules() {
    const RELEASED: &str = "released cancelled";
    const REFUND: &str = "refund_due cancelled";
    #[rustfmt::skip]
    let table = [
        // status before, how it came about:           created, paid, cancelled, timeout
        ("none", "",                                  ["reserved held+2", "awaiting_order", RELEASED, "expired timeout"]),
        ("awaiting_order", "paid",                    ["confirmed sold+2", "-", REFUND, "-"]),
        ("reserved", "created",                       ["-", "confirmed held-2 sold+2", "released cancelled held-2", "expired timeout held-2"]),
        ("rejected", "0 created 5",                   ["-", "confirmed sold+2", RELEASED, "-"]),
        ("expired", "created timeout",                ["-", "confirmed sold+2", RELEASED, "-"]),
        ("expired, no items", "timeout",              ["recorded", "awaiting_order", RELEASED, "-"]),
        ("released", "created cancelled",             ["-", REFUND, "-", "-"]),
        ("released, no items", "cancelled",           ["recorded", REFUND, "-", "-"]),
        ("confirmed", "created paid",                 ["-", "-", "refund_due cancelled sold-2", "-"]),
        ("refund_due", "created paid cancelled",      ["-", "-", "-", "-"]),
        ("refund_due, no items", "paid cancelled",    ["recorded", "-", "-", "-"]),
    ];
    for (status, history, cells) in table {
        for (event, want) in ["created", "paid", "cancelled", "timeout"].into_iter().zip(cells) {
            assert_eq!(play(&format!("{history} {event}")), want, "{event} when {status}");
        }
    }
}

#[test]
fn shortages_write_offs_and_conflicts() {
    for (case, steps, want) in [
        ("exactly enough", "2 created", "reserved held+2"),
        ("one short", "1 created", "rejected insufficient_stock"),
        ("paid first, sold out", "1 paid created", "refund_due insufficient_stock"),
        ("paid late, sold out", "created timeout 1 paid", "refund_due insufficient_stock"),
        ("a hold's own units count", "created 2 paid", "confirmed held-2 sold+2"),
        ("recounted below the hold", "created 1 paid", "refund_due insufficient_stock held-2"),
        ("recorded, then paid", "timeout created paid", "confirmed sold+2"),
        ("not restocked", "created paid written-off", "refund_due cancelled"),
        ("a hold is freed regardless", "created written-off", "released cancelled held-2"),
        ("the timer ends a hold that is due", "created timer", "expired timeout held-2"),
        ("but not one that is running", "created early-timer", "-"),
        ("nor a sale", "created paid timer", "-"),
        ("and makes no order", "timer", "-"),
        ("other items", "created created-otherwise", "Conflict(Items)"),
        ("another payment", "paid paid-otherwise", "Conflict(Payment)"),
        ("no id to differ", "paid paid-without-id", "-"),
        ("no id to differ from", "paid-without-id paid", "-"),
    ] {
        assert_eq!(play(steps), want, "{case}");
    }
}

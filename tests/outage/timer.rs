//! What keeps the timer off a hold: a dead letter that may be its payment, and a pause.

use serde_json::{Value, json};

use crate::shop::{Shop, brief, in_every_setup, millis, outlast_brief_holds};
use crate::support::events::{With, cancelled, paid};
use crate::support::pool::Pool;
use crate::support::{now, wait_until};

fn garbled(order: &str) -> Value {
    paid(order).with("payment", "cash")
}

#[test]
fn a_payment_that_is_a_dead_letter_keeps_its_hold_for_the_operator() {
    in_every_setup("letter", |mut shop| {
        shop.stock("TEA", 6);
        let _workers = shop.start();
        let unknown_type = json!({"type": "order.settled", "order_id": "unknown"});
        let bad_cancellation = cancelled("leaving").with("restock", "perhaps");
        shop.send([garbled("typed"), garbled("dropped")]);
        shop.send_in_order([garbled("mixed"), unknown_type, bad_cancellation, brief("resent").with("items", 0)]);
        shop.send_in_order(["typed", "dropped", "mixed", "unknown", "leaving", "resent"].map(brief));
        wait_until("the other holds to expire", || shop.statuses() == "2 expired, 4 reserved");
        assert_eq!([shop.status("leaving").unwrap(), shop.status("resent").unwrap()], ["expired"; 2]);

        shop.ok(&["dlq", "ack", "--order", "dropped", "--execute"]);
        shop.wait_for_status("dropped", "expired");
        shop.pool.set("input.fields.payment", "/nowhere");
        shop.ok(&["dlq", "redrive", "--execute"]);
        assert_eq!(shop.statuses(), "2 confirmed, 3 expired, 1 reserved");
        assert_eq!(shop.result("typed", "confirmed")["previous_status"], "reserved");
    });
}

#[test]
fn a_dead_letter_keeps_a_hold_only_for_its_grace() {
    let shop = Shop::on(Pool::new("letter-grace").with("holds.dead_letter_grace", "3s"));
    shop.stock("TEA", 1);
    let _workers = shop.start();
    shop.send_in_order([garbled("A"), brief("A")]);
    shop.wait_for_status("A", "expired");
    assert!(
        millis(&shop.result("A", "expired")["decided_at"])
            > millis(&shop.result("A", "reserved")["expires_at"]) + 3_000
    );
}

#[test]
fn a_repeat_that_waited_does_not_shorten_that_grace() {
    let mut shop = Shop::on(Pool::new("letter-repeat").with("holds.dead_letter_grace", "5s"));
    shop.stock("TEA", 1);
    shop.decide_and_go_down([garbled("A"), brief("A").with("hold_seconds", 6)]);
    shop.send([brief("A")]);
    let sent = now();
    wait_until("the grace to end, if counted from the repeat", || now() > sent + 5_000);
    outlast_brief_holds();

    let _workers = shop.start();
    shop.wait_for_status("A", "expired");
    let deadline = millis(&shop.result("A", "reserved")["expires_at"]);
    assert!(millis(&shop.result("A", "expired")["decided_at"]) > deadline + 5_000);
}

#[test]
fn many_kept_holds_do_not_hide_one_that_is_due() {
    let mut shop = Shop::on(Pool::new("letter-many"));
    shop.stock("TEA", 2_501);
    let kept = (0..2_500).map(|number| format!("kept-{number}")).flat_map(|id| [brief(&id), garbled(&id)]);
    shop.decide_and_go_down(kept.chain([brief("idle")]));
    outlast_brief_holds();
    shop.catch_up();
    assert_eq!(shop.statuses(), "1 expired, 2500 reserved");
}

#[test]
fn a_pause_stops_the_timer_until_it_is_resumed() {
    in_every_setup("pause", |shop| {
        shop.stock("TEA", 3);
        let _workers = shop.start();
        let asked = now();
        let until = shop.ok(&["expiry", "pause", "--for", "2h", "--json"]).json()["paused_until"].take();
        assert!((asked..=now()).contains(&(millis(&until) - 7_200_000)), "{until}");
        shop.send_in_order([brief("late"), brief("idle"), brief("upstream")]);
        shop.wait_for_status("upstream", "reserved");
        outlast_brief_holds();
        shop.drain();
        shop.send_in_order([paid("late"), cancelled("upstream").with("reason", "timeout")]);
        shop.wait_for_status("upstream", "expired");
        assert_eq!(shop.statuses(), "1 confirmed, 1 expired, 1 reserved");
        let shown = shop.ok(&["status"]).stdout;
        assert!(shown.contains(&format!("expiry   paused until {}", until.as_str().unwrap())), "{shown}");

        assert_eq!(shop.ok(&["expiry", "resume"]).stdout, "The timer is running.\n");
        shop.wait_for_status("idle", "expired");
    });
}

#[test]
fn a_pause_ends_by_itself_and_leaves_the_recovery_grace_alone() {
    let shop = Shop::on(Pool::new("pause-ends"));
    shop.stock("TEA", 1);
    for wrong in ["0s", "31d", "soon"] {
        assert!(shop.run(&["expiry", "pause", "--for", wrong]).expect_code(2).stderr.contains("from 1s to 30d"));
    }
    shop.ok(&["expiry", "pause", "--for", "1h"]);
    let until = millis(&shop.ok(&["expiry", "pause", "--for", "4s", "--json"]).json()["paused_until"]);
    let worker = shop.worker();
    shop.send([brief("A")]);
    shop.wait_for_status("A", "expired");
    assert!(millis(&shop.result("A", "expired")["decided_at"]) >= until);
    worker.stop();

    let grace = now() + 60_000;
    shop.database.rows(&format!("UPDATE stockd_progress SET expiry_from_ms = {grace}"));
    for command in [&["pause", "--for", "1h"][..], &["pause", "--for", "2h"], &["resume"]] {
        let timer = shop.ok(&[&["expiry", "--json"], command].concat()).json();
        assert_eq!(millis(&timer["recovery_grace_until"]), grace, "{command:?}");
    }
}

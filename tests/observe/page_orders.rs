//! Finding an order on the status page, and what the page says of it.

use serde_json::{Value, json};

use crate::browser::{Browser, MARKUP};
use crate::site::Site;
use crate::support::events::{With, accepted, amended, cancelled, created, paid, stock_set};
use crate::support::pool::Pool;
use crate::support::wait_until;

fn shop(label: &str) -> (Pool, Site, Browser) {
    let pool = Pool::new(label).init();
    pool.stock("TEA", 50);
    let site = Site::open(&pool);
    let mut browser = Browser::open(&format!("http://{}/", site.address));
    browser.wait_for_text("#headline", "Selling normally");
    (pool, site, browser)
}

fn timed_out(order: &str) -> Value {
    cancelled(order).with("reason", "timeout")
}

#[test]
fn any_order_has_an_address_and_back_leads_through_them() {
    let (pool, _site, mut browser) = shop("page-address");
    let ids = ["..", "a/b", "#", "%", "%41 +&id=x?", "é\u{a0}", "__proto__", MARKUP];
    pool.send_in_order(ids.map(|id| created(id, "TEA", 1).with("customer_id", "C7")));
    pool.wait_for_status(MARKUP, "reserved");

    let addresses = ids.map(|id| {
        browser.search(&format!(" {id}\t"), &format!("Order {id}"));
        browser.address()
    });
    for id in ids.iter().rev().skip(1) {
        browser.evaluate("history.back()");
        browser.wait_for_view(&format!("Order {id}"));
    }
    browser.evaluate("history.back()");
    browser.wait_for_text("#headline", "Selling normally");

    for (id, address) in ids.iter().zip(addresses) {
        browser.visit(&address);
        browser.wait_for_view(&format!("Order {id}"));
        assert!(browser.text("#content").starts_with("reserved · customer C7"), "{address}");
        assert_eq!(browser.evaluate("document.title"), format!("Order {id} · stockd"));
    }
    browser.assert_unharmed();
}

#[test]
fn one_search_finds_orders_skus_and_customers() {
    let (pool, site, mut browser) = shop("page-search");
    pool.stock(MARKUP, 5);
    pool.send_in_order([
        created(MARKUP, MARKUP, 2).with("customer_id", MARKUP),
        created("A1", "TEA", 1).with("customer_id", "C7"),
    ]);
    pool.wait_for_status("A1", "reserved");
    browser.search("TEA", "SKU TEA");
    browser.search("C7", "Customer C7");

    browser.search(MARKUP, &format!("Search for {MARKUP}"));
    let choices = format!("Order {MARKUP} · reserved\nSKU {MARKUP} · 3 available\nCustomer {MARKUP} · 1 order");
    assert_eq!(browser.text(".choices"), choices);
    for kind in ["Order", "SKU", "Customer"] {
        browser.follow(&format!("{kind} {MARKUP}"));
        browser.wait_for_view(&format!("{kind} {MARKUP}"));
        assert!(browser.text("#content").contains(MARKUP));
        browser.assert_unharmed();
        browser.evaluate("history.back()");
        browser.wait_for_view(&format!("Search for {MARKUP}"));
    }

    browser.enter("#wanted", &"x".repeat(129));
    browser.wait_for_text("#trouble", "the id is 129 bytes long, and the limit is 128");
    for (address, selector, text) in [
        ("customer?id=C8", "#content", "This pool has no customer “C8”."),
        ("sku?id=TEA&changes_before=x", "#trouble", "bad parameter: changes_before"),
        ("order", "#trouble", "give one id"),
        ("constructor?%", "#headline", "Selling normally"),
    ] {
        browser.visit(&format!("http://{}/#{address}", site.address));
        browser.wait_for_text(selector, text);
    }

    browser.enter("#wanted", "<b>late</b>");
    browser.wait_for_text("#content", "This pool has no order, SKU or customer “<b>late</b>”.");
    pool.send_in_order([created("<b>late</b>", "TEA", 1)]);
    browser.wait_for_view("Order <b>late</b>");
    browser.assert_unharmed();
}

#[test]
fn an_open_order_follows_its_payment_and_shows_one_that_was_set_aside() {
    let (pool, site, mut browser) = shop("page-paid");
    let unreadable = |order| paid(order).with("payment_id", json!({"id": 9}));
    pool.send_in_order([created("A1", "TEA", 1).with("customer_id", "C7")]);
    browser.search("A1", "Order A1");
    browser.wait_for_text(".advice", "Held, and waiting for payment");
    browser.tab_to("C7");

    pool.send_in_order([unreadable("A1"), unreadable("A2")]);
    browser.wait_for_text(".advice", "1 event of this order could not be decided");
    browser.wait_for_text("#content", "invalid_field\n\npayment_id must be");
    let advised = browser.text(".advice code");
    assert_eq!(pool.ok(&Vec::from_iter(advised.split(' ').skip(1))).json()["order_id"], "A1");

    pool.send_in_order([paid("A1")]);
    pool.ok(&["dlq", "ack", "--order", "A1", "--execute"]);
    browser.wait_for_text(".advice", "Paid and sold");
    assert!(browser.text("#content").contains("acknowledged"));
    assert_eq!(browser.text("a:focus"), "C7");

    pool.ok(&["erase", "--customer", "C7", "--execute"]);
    wait_until("the customer to go", || browser.text("#content > p") == "confirmed");
    browser.enter("#wanted", "C7");
    browser.wait_for_text("#content", "Nothing found");

    browser.search("A2", "Order A2");
    let text = browser.text("#content");
    assert!(text.contains("this may be the payment") && text.contains("Nothing has been decided"), "{text}");
    assert_eq!(site.get("/v1/orders/A2").expect_status(404).json()["dead_letters"][0]["state"], "open");
    browser.assert_unharmed();
}

#[test]
fn every_status_and_reason_is_explained() {
    let (pool, site, mut browser) = shop("page-advice");
    pool.stock("RARE", 5);
    pool.stock("DAMAGED", 1);
    pool.ok(&["limit", "set", MARKUP, "1", "RARE"]);
    pool.send_in_order([created("shrunk", "DAMAGED", 1)]);
    pool.wait_for_status("shrunk", "reserved");
    pool.send([stock_set("loss", "DAMAGED", 0)]);
    wait_until("the loss", || pool.level("DAMAGED").on_hand == 0);

    let (tea, cancel) = (|id| created(id, "TEA", 1), |id| cancelled(id).with("reason", MARKUP));
    let (short, unknown) = (|id| created(id, "TEA", 99), |id| created(id, "JAM", 1));
    let (greedy, nameless) = (|id| created(id, "RARE", 2).with("customer_id", "C7"), |id| created(id, "RARE", 1));
    let pay = |id, payment: &str| paid(id).with("payment_id", payment);
    let limit = format!("{MARKUP} allows 1 for each customer, and");
    let stories: [(Vec<Value>, &[&str]); 21] = [
        (vec![accepted("noted")], &["The cart has not arrived", "send the order again"]),
        (vec![paid("early")], &["Paid, but the cart has not arrived"]),
        (vec![tea("held")], &["Held, and waiting for payment", "kept for this order until 20"]),
        (vec![tea("invoice"), accepted("invoice")], &["Sold, to be paid later"]),
        (vec![tea("sold"), paid("sold")], &["Paid and sold"]),
        (vec![timed_out("slow"), tea("slow")], &["Expired: it was not paid in time", "can order again"]),
        (vec![tea("dropped"), cancel("dropped")], &["Cancelled before it was paid", MARKUP]),
        (vec![short("short")], &["Refused: there was not enough stock", "TEA: wanted 99, had 4", "Offer fewer"]),
        (vec![unknown("unknown")], &["Refused: an item has never had stock", "JAM: wanted 1, had 0 (unknown SKU)"]),
        (vec![greedy("greedy")], &["Refused: it would take the customer over", &format!("{limit} this one had 0")]),
        (vec![nameless("nameless")], &["needs a known customer", &format!("{limit} the order names no"), "sign in"]),
        (vec![unknown("retried"), amended("retried", 1, "TEA", 99)], &["Refused: there was not enough stock"]),
        (vec![paid("shrunk")], &["Refund due: there was not enough stock", "the stock fell", "money back"]),
        (vec![timed_out("late"), short("late"), paid("late")], &["Refund due: there was not", "hold had expired"]),
        (vec![unknown("forced"), paid("forced")], &["Refund due: an item has never", "it had been refused"]),
        (vec![paid("first"), greedy("first")], &["Refund due: it would take the customer over", "before the cart"]),
        (vec![paid("guest"), nameless("guest")], &["Refund due: a limited item needs a known customer"]),
        (vec![tea("undone"), paid("undone"), cancel("undone")], &["Refund due: it was cancelled after it", MARKUP]),
        (vec![cancel("ghost"), paid("ghost"), tea("ghost")], &["Refund due: it was paid after it was cancelled"]),
        (vec![tea("twice"), pay("twice", "P1"), pay("twice", "P2")], &["charged twice", "Paid and sold"]),
        (vec![tea("grown"), amended("grown", 1, "TEA", 99), paid("grown")], &["Paid and sold", "cart was refused"]),
    ];
    pool.send_in_order(stories.iter().flat_map(|(events, _)| events));
    pool.wait_for_status("grown", "confirmed");
    wait_until("the second payment", || site.get("/v1/dead-letters").json()["total"] == 1);

    for (events, phrases) in stories {
        let id = events[0]["order_id"].as_str().unwrap();
        browser.search(id, &format!("Order {id}"));
        let advice = browser.evaluate("[...document.querySelectorAll('.advice')].map(panel => panel.innerText).join()");
        let advice = advice.as_str().unwrap();
        assert!(phrases.iter().chain(&["What to do: "]).all(|phrase| advice.contains(phrase)), "{id}: {advice}");
    }
    browser.assert_unharmed();
}

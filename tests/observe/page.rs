//! The status page's overview, token and outages, in a real browser.

use crate::browser::{Browser, MARKUP};
use crate::servers::Link;
use crate::site::{Site, proxy_mysql};
use crate::support::events::{With, accepted, amended, cancelled, created, paid, reduced, shipped};
use crate::support::pool::Pool;
use crate::support::wait_until;

#[test]
fn the_page_follows_a_sale_and_keeps_markup_as_text() {
    let pool = Pool::new("page").init();
    for (sku, on_hand) in [("PLENTY", 5000), (MARKUP, 5), ("LAST", 1)] {
        pool.stock(sku, on_hand);
    }
    let site = Site::open(&pool);
    let mut browser = Browser::open(&format!("http://{}/", site.address));
    browser.wait_for_text("#headline", "Selling normally");
    assert_eq!(browser.text("#pool"), format!("pool {}", pool.name));

    pool.send_in_order([
        created(MARKUP, MARKUP, 2).with("customer_id", MARKUP),
        paid(MARKUP),
        created("..", "LAST", 1),
    ]);
    browser.wait_for_text("#scarce", "sold out");
    let want = ["LAST|default||sold out|1|0", &format!("{MARKUP}|default||3|0|2"), "PLENTY|default||5,000|0|0"];
    wait_until("the items, scarcest first", || browser.rows("#scarce") == want);
    browser.wait_for_text("#tiles", "Open holds\n1\n");
    // The curve leaves the baseline only if the decisions were counted.
    let height = "document.querySelector('#throughput-chart .curve')?.getBBox().height";
    wait_until("the chart to rise", || browser.evaluate(height).as_f64() > Some(5.0));
    browser.wait_for_text("#lag-now", "0");

    pool.send_in_order(["not JSON"]);
    browser.wait_for_text("#headline", "Needs attention");
    assert_eq!(browser.text("#problems code"), "stockd dlq list");

    pool.ok(&["expiry", "pause", "--for", "1h"]);
    browser.wait_for_text("#tiles", "timer paused until");
    browser.wait_for_text("#problems", "stockd expiry resume");

    let foreign =
        "performance.getEntriesByType('resource').filter(file => !file.name.startsWith(location.href)).length";
    assert_eq!(browser.evaluate(foreign), 0);
    browser.assert_unharmed();
}

#[test]
fn the_page_tells_an_orders_whole_life_and_what_is_wrong_with_shipping() {
    let pool = Pool::new("page-life").with("shipping.tracked", "true").with("shipping.overdue_after", "1s").init();
    pool.stock("TEA", 5);
    pool.stock("MUG", 5);
    let site = Site::open(&pool);
    pool.send_in_order([
        created("A1", "MUG", 1),
        amended("A1", 2, "TEA", 4),
        amended("A1", 3, MARKUP, 1),
        accepted("A1"),
        shipped("A1", MARKUP, "TEA", 2),
        reduced("A1", "return-1", "TEA", 1).with("returned", true).with("restock", false),
        shipped("A1", "parcel-2", MARKUP, 1),
        created("A2", "a`b`c", 3),
        cancelled("A2").with("reason", MARKUP),
        serde_json::json!({"type": "order.shipped", "order_id": "A2"}),
    ]);
    pool.send_in_order((1..=102).map(|revision| amended("A3", revision, "MUG", 1)));
    pool.wait_for_entries(114);

    let mut browser = Browser::open(&format!("http://{}/", site.address));
    for (selector, text) in [
        ("#tiles", "Long unshipped\n1\n"),
        ("#tiles", "Excess shipments\n1\n"),
        ("#tiles", "Items below 0\n1\n"),
        ("#problems", "a`b`c at default has -3 on hand"),
        ("#problems code", "stockd order list --unshipped"),
        ("#scarce", "Unshipped"),
        ("#scarce", "3 short"),
        ("#scarce tr:nth-child(2)", "1\t0\t4\t2"),
    ] {
        browser.wait_for_text(selector, text);
    }
    for (id, text) in [
        ("A3", "2 earlier"),
        ("A2", &format!("upstream says {MARKUP}")),
        ("A2", "all that was open"),
        ("A1", "accepted · revision 2"),
        ("A1", "revision 2 · MUG 1 → 0 · TEA 0 → 4"),
        ("A1", &format!("{MARKUP}: wanted 1, had 0 (unknown SKU)")),
        ("A1", &format!("{MARKUP} · 2 × TEA")),
        ("A1", "return-1 · 1 × TEA returned (not restocked)"),
        ("A1", "Ordered\tOpen\tGone\nTEA\t4\t2\t2"),
        ("A1", &format!("excess 1 × {MARKUP} shipped")),
    ] {
        browser.search(id, &format!("Order {id}"));
        browser.wait_for_text("#content", text);
    }
    assert_eq!(browser.evaluate("document.querySelector('#content .badge').dataset.tone"), "ok");
    browser.assert_unharmed();
}

#[test]
fn the_page_asks_for_the_token_and_shows_outages() {
    let mut pool = Pool::new("page-token").with("http.token", "s3crét").init();
    pool.stock("TEA", 5);
    let proxy = proxy_mysql(&mut pool);
    let site = Site::open(&pool);
    let mut browser = Browser::open(&format!("http://{}/#sku?id=TEA", site.address));
    browser.wait_for_text("#login", "http.token");
    assert_eq!(browser.text("#board"), "");
    browser.enter("#token", "wrong");
    browser.wait_for_text("#login", "That token is wrong");
    browser.enter("#token", "s3crét");
    browser.wait_for_view("SKU TEA");
    browser.follow("Overview");
    browser.wait_for_text("#headline", "Selling normally");

    proxy.set(Link::Refusing);
    browser.wait_for_text("#headline", "Not selling");
    browser.wait_for_text("#servers", "MySQL\nunavailable");
    proxy.set(Link::Healthy);
    browser.wait_for_text("#headline", "Selling normally");

    browser.search("TEA", "SKU TEA");
    proxy.set(Link::Refusing);
    browser.wait_for_text("#trouble", "This may be out of date: MySQL");
    browser.wait_for_text("#verdict", "Pool: not selling");
    assert!(browser.text("#read").starts_with("read at") && browser.text("#content").contains("set to 5"));
    proxy.set(Link::Healthy);
    browser.wait_for_text("#read", "follows changes");
    assert_eq!(browser.text("#trouble"), "");

    site.worker.stop();
    browser.wait_for_text("#trouble", "the worker does not answer");
    browser.follow("Overview");
    browser.wait_for_text("#headline", "No answer from this worker");
    browser.assert_unharmed();
}

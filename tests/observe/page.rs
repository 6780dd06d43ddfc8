//! The status page, in a real browser.

use crate::browser::Browser;
use crate::servers::Link;
use crate::site::{Site, proxy_mysql};
use crate::support::events::{With, created, paid};
use crate::support::pool::Pool;
use crate::support::wait_until;

const MARKUP: &str = r#"<img src=x onerror="document.title='run'"> & </td>"#;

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
    browser.wait_for_text("#items", "sold out");
    let rows =
        "[...document.querySelectorAll('#items tr')].map(row => [...row.cells].map(cell => cell.innerText).join('|'))";
    let want = ["LAST|default||sold out|1|0", &format!("{MARKUP}|default||3|0|2"), "PLENTY|default||5,000|0|0"];
    wait_until("the items, scarcest first", || browser.evaluate(rows) == serde_json::json!(want));
    browser.wait_for_text("#tiles", "Open holds\n1\n");
    // The curve leaves the baseline only if the decisions were counted.
    let height = "document.querySelector('#throughput-chart .curve')?.getBBox().height";
    wait_until("the chart to rise", || browser.evaluate(height).as_f64() > Some(5.0));
    browser.wait_for_text("#lag-now", "0");

    browser.enter("#order-id", MARKUP);
    browser.wait_for_text("#order", &format!("{MARKUP} confirmed customer {MARKUP}"));
    assert!(browser.text("#order li").contains(&format!("2 × {MARKUP}")));
    browser.enter("#order-id", "..");
    browser.wait_for_text("#order", ".. reserved");
    browser.enter("#order-id", "<b>nobody</b>");
    browser.wait_for_text("#order", r#"there is no order "<b>nobody</b>""#);

    pool.send_in_order(["not JSON"]);
    browser.wait_for_text("#headline", "Needs attention");
    assert_eq!(browser.text("#problems code"), "stockd dlq list");

    pool.ok(&["expiry", "pause", "--for", "1h"]);
    browser.wait_for_text("#tiles", "timer paused until");
    browser.wait_for_text("#problems", "stockd expiry resume");

    assert_eq!(browser.evaluate("document.querySelectorAll('main img').length"), 0);
    let foreign =
        "performance.getEntriesByType('resource').filter(file => !file.name.startsWith(location.href)).length";
    assert_eq!(browser.evaluate(foreign), 0);
    assert!(browser.errors.is_empty(), "{:?}", browser.errors);
}

#[test]
fn the_page_asks_for_the_token_and_shows_outages() {
    let mut pool = Pool::new("page-token").with("http.token", "s3crét").init();
    let proxy = proxy_mysql(&mut pool);
    let site = Site::open(&pool);
    let mut browser = Browser::open(&format!("http://{}/", site.address));
    browser.wait_for_text("#login", "http.token");
    assert_eq!(browser.text("#board"), "");
    browser.enter("#token", "wrong");
    browser.wait_for_text("#login", "That token is wrong");
    browser.enter("#token", "s3crét");
    browser.wait_for_text("#headline", "Selling normally");

    proxy.set(Link::Refusing);
    browser.wait_for_text("#headline", "Not selling");
    browser.wait_for_text("#servers", "MySQL\nunavailable");
    proxy.set(Link::Healthy);
    browser.wait_for_text("#headline", "Selling normally");

    site.worker.stop();
    browser.wait_for_text("#headline", "No answer from this worker");
    assert!(browser.errors.is_empty(), "{:?}", browser.errors);
}

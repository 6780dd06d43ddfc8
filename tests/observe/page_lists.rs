//! The status page's lists: sold-out SKUs, a SKU's holders and history, a customer's orders, limits and dead letters.

use serde_json::json;

use crate::browser::{Browser, MARKUP};
use crate::site::Site;
use crate::support::events::{With, created, paid, stock_adjusted, stock_set};
use crate::support::pool::Pool;
use crate::support::wait_until;

/// The rows of the card with that number, from this page to the last, which is reached by keyboard.
fn all_rows(browser: &mut Browser, card: usize) -> Vec<String> {
    let (card, mut all) = (format!("#content > section:nth-of-type({card})"), Vec::new());
    loop {
        let rows = browser.rows(&card);
        all.extend(rows.clone());
        if !browser.text(&card).contains("Next page") {
            return all;
        }
        browser.follow("Next page");
        wait_until("the next page", || browser.rows(&card).first().is_some_and(|first| *first != rows[0]));
        assert_ne!(browser.text(&format!("{card} h3:focus")), "");
    }
}

fn first_cells(rows: Vec<String>) -> Vec<String> {
    rows.iter().map(|row| row.split('|').next().unwrap().into()).collect()
}

#[test]
fn sold_out_skus_are_counted_and_all_listed() {
    let pool = Pool::new("page-sold-out").init();
    let site = Site::open(&pool);
    let skus = Vec::from_iter((0..2000).map(|number| format!("SKU-{number:04}")));
    let sold = Vec::from_iter(skus.iter().step_by(40).cloned());
    pool.send(skus.iter().map(|sku| stock_set(sku, sku, 1)));
    pool.send([stock_set("north", "SKU-0001", 0).with("location", "north")]);
    pool.wait_for_entries(2001);
    pool.send(sold.iter().map(|sku| created(&format!("order of {sku}"), sku, 1)));

    let mut browser = Browser::open(&format!("http://{}/", site.address));
    browser.follow("50 SKUs sold out");
    browser.wait_for_text("#content h3", "50 SKUs sold out");
    assert_eq!(all_rows(&mut browser, 1), Vec::from_iter(sold.iter().map(|sku| format!("{sku}|1 of 1|1|0"))));

    let last_page = browser.address();
    browser.visit(&last_page);
    browser.wait_for_text("#content td", &sold[25]);
    browser.follow("First page");
    browser.wait_for_text("#content td", &sold[0]);
    browser.follow("1 SKU sold out at some locations");
    wait_until("the SKU that one location lacks", || browser.rows("#content") == ["SKU-0001|1 of 2|0|0"]);
    browser.assert_unharmed();
}

#[test]
fn a_sku_leads_to_its_holders_and_they_to_their_customers() {
    let pool = Pool::new("page-sku").with("shipping.tracked", "true").init();
    pool.stock("TEA", 100);
    pool.ok(&["limit", "set", "sale", "70", "TEA"]);
    let site = Site::open(&pool);
    pool.send(
        (1..=25).map(|delta| stock_adjusted(&format!("delivery-{delta}"), "TEA", delta).with("location", "north")),
    );
    pool.wait_for_entries(27);
    let orders = Vec::from_iter((0..30).map(|number| format!("A{number}")));
    pool.send_in_order(orders.iter().map(|order| created(order, "TEA", 2).with("customer_id", "C7")));
    pool.send_in_order([paid("A29")]);
    pool.wait_for_status("A29", "confirmed");
    pool.ok(&["stock", "count", "TEA", "90"]);
    pool.run(&["stock", "set", "TEA", "1", "--expected", "7", "--id", MARKUP]).expect_code(1);

    let mut browser = Browser::open(&format!("http://{}/#sku?id=TEA", site.address));
    browser.wait_for_view("SKU TEA");
    assert_eq!(browser.rows("#content > :first-child"), ["default|30|58|88|2|2", "north|325|0|325|0|0"]);
    assert!(browser.text("#content").contains("At most 70 for each customer, under the limit sale."));
    let holders = all_rows(&mut browser, 2);
    assert!(holders[0].starts_with("A28|C7|2|20"), "{holders:?}");
    assert!(first_cells(holders).iter().eq(orders.iter().rev().skip(1)));

    let changes = all_rows(&mut browser, 3);
    assert_eq!(changes.len(), 28);
    for (row, start) in [
        (0, &*format!("set to 1 refused it was out of date|{MARKUP}|0|88|")),
        (1, "count of 90|"),
        (2, "adjust by +25 at north|delivery-25|+25|325|"),
        (27, "set to 100|"),
    ] {
        assert!(changes[row].starts_with(start), "{changes:?}");
    }

    browser.follow("C7");
    browser.wait_for_view("Customer C7");
    assert_eq!(browser.rows("#content > :first-child"), ["sale|60 of 70"]);
    assert!(first_cells(all_rows(&mut browser, 2)).iter().eq(orders.iter().rev()));
    browser.follow("A0");
    browser.wait_for_view("Order A0");
    browser.assert_unharmed();
}

#[test]
fn limits_and_dead_letters_are_listed() {
    let pool = Pool::new("page-limits").init();
    let site = Site::open(&pool);
    let mut browser = Browser::open(&format!("http://{}/#limits", site.address));
    browser.wait_for_text("#content", "No SKU has a limit.");
    let names = Vec::from_iter((10..40).map(|number| format!("sale-{number}")));
    pool.send(names.iter().map(|name| {
        let skus = Vec::from_iter((10..33).map(|number| format!("{name}/{number}")));
        json!({"type": "limit.set", "id": name, "name": name, "skus": skus, "per_customer": 2})
    }));
    pool.wait_for_entries(30);
    browser.follow("Dead letters");
    browser.wait_for_text("#content", "None is open");

    pool.send_in_order((0..3).map(|order| created(&order.to_string(), "TEA", 0)));
    pool.send_in_order([paid("A1").with("type", MARKUP)]);
    browser.wait_for_text("#content h3", "4 open dead letters, by cause");
    let (rows, listed) = (browser.rows("#content"), pool.ok(&["dlq", "list", "--json"]).json());
    assert_eq!(site.get("/v1/dead-letters").json()["causes"], listed["causes"]);
    assert!(rows[0].contains("quantity") && rows[0].contains(&format!("|{}|3|", pool.topics.mixed)), "{rows:?}");
    assert!(rows.len() == 2 && rows[1].contains("unknown_type") && rows[1].contains("<img src=x"), "{rows:?}");
    browser.assert_unharmed();

    browser.follow("Limits");
    browser.wait_for_text("#content", "sale-10\tsale-10/10 · sale-10/11");
    assert!(browser.rows("#content")[0].ends_with("sale-10/29 · 3 more|2 for each customer"));
    browser.evaluate("document.querySelector('[rel=next]').focus()");
    assert_eq!(first_cells(all_rows(&mut browser, 1)), names);
    browser.follow("sale-35/10");
    browser.wait_for_text("#content", "It has never had stock.");
}

#[test]
fn no_view_is_wider_than_a_phone() {
    let pool = Pool::new("page-phone").with("shipping.tracked", "true").init();
    let [id, empty] = ["W", "M"].map(|letter| letter.repeat(128));
    pool.stock(&id, 5_000_000);
    pool.stock(&empty, 0);
    pool.ok(&["limit", "set", &id, "1000000", &id]);
    let site = Site::open(&pool);
    let order = |order| created(order, &id, 100_000).with("customer_id", &*id);
    pool.send_in_order([order("sold"), paid("sold"), order(&id), created(&id, &empty, 1)]);
    wait_until("the conflict", || site.get("/v1/dead-letters").json()["total"] == 1);

    let mut browser = Browser::open("about:blank");
    browser.become_a_phone();
    for view in ["", "search", "order", "sku", "customer", "sold-out", "limits", "dead-letters"] {
        browser.visit(&format!("http://{}/#{view}?id={id}", site.address));
        let (selector, text) = if view.is_empty() { ("#scarce", "sold out") } else { ("#read", "read at") };
        browser.wait_for_text(selector, text);
        assert_eq!(browser.evaluate("document.documentElement.scrollWidth"), 360, "{view}");
        // Only the overview's table of items may scroll sideways.
        let scrolling =
            "[...content.querySelectorAll('.card')].filter(card => card.scrollWidth > card.clientWidth).length";
        assert_eq!(browser.evaluate(scrolling), 0, "{view}");
    }
    browser.assert_unharmed();
}

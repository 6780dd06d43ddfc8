//! `POST /v1/orders`.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::metrics::scrape;
use crate::site::{CHECKOUT_TOKEN, Site};
use crate::support::events::{With, amended, created, paid, shipped, stock_set};
use crate::support::pool::{Level, Pool};
use crate::support::{block_on, wait_until};

pub fn shop(label: &str, tea: u64) -> Pool {
    let pool = Pool::new(label).with("http.checkout_token", CHECKOUT_TOKEN).init();
    pool.stock("TEA", tea);
    pool
}

/// Sends each event on a connection of its own, all at once, and again for as long as the answer is 503.
pub fn post_all(site: &Site, events: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let post = async |event: Value| site.client().post_until_decided(&event).await;
    block_on(join_all(events.into_iter().map(post))).iter().map(|reply| reply.expect_status(200).json()).collect()
}

#[test]
fn a_standby_answers_with_the_order_and_the_leader_publishes_it() {
    for mode in ["redis", "mysql"] {
        let pool = shop("checkout", 5);
        pool.ok(&["mode", mode]);
        let (_leader, site) = (pool.leader(), Site::open(&pool));
        let order = json!({"order_id": "A1", "items": [{"sku": "TEA", "quantity": 2}]});
        let reserved = site.post(&order);
        assert_eq!((reserved.status, &reserved.json()["status"]), (200, &json!("reserved")));
        assert_eq!(pool.level("TEA"), Level { on_hand: 5, reserved: 2, sold: 0 });
        assert_eq!(site.post(&order).body, reserved.body);
        assert_eq!(site.get("/v1/orders/A1").json(), reserved.json());

        let rejected = site.post(&created("A2", "TEA", 4)).expect_status(200).json();
        assert_eq!(rejected["history"][0]["shortages"][0]["available"], 3);
        let confirmed = site.post(&paid("A1")).json();
        assert_eq!((&confirmed["status"], &confirmed["version"]), (&json!("confirmed"), &json!(2)));
        wait_until("the results", || pool.results().len() == 4);
        assert_eq!(confirmed["history"], json!([pool.results()[1], pool.results()[3]]));
        assert!(!site.worker.is_leading());
        pool.audit().unwrap();
    }
}

#[test]
fn bad_input_gets_its_dead_letters_code_and_is_not_kept() {
    let pool = shop("checkout-bad", 5).with("input.ignore_types", "order.shipped");
    let site = Site::open(&pool);
    site.post(&created("A1", "TEA", 1)).expect_status(200);
    let limit = json!({"type": "limit.set", "id": "L", "name": "sale", "skus": ["TEA"], "per_customer": 0});
    for (body, status, code, message) in [
        (created("A1", "TEA", 2).to_string(), 409, "conflict", "items differ"),
        (created("A2", "TEA", 0).to_string(), 422, "invalid_field", "items[0].quantity"),
        (
            created("A2", "TEA", 1).with("metadata", json!({"a": "x".repeat(5000)})).to_string(),
            422,
            "too_large",
            "metadata",
        ),
        (stock_set("S", "TEA", 99).to_string(), 422, "unknown_type", "not that of an order event"),
        (limit.to_string(), 422, "unknown_type", "not that of an order event"),
        (paid("A1").with("type", json!([])).to_string(), 422, "unknown_type", "type"),
        (shipped("A1", "P", "TEA", 1).to_string(), 422, "unknown_type", "input.ignore_types"),
        (json!([paid("A1")]).to_string(), 422, "malformed", "it is a list"),
        ("{\"order_id\"".into(), 422, "malformed", "not a JSON object"),
        (String::new(), 422, "malformed", "it is empty"),
    ] {
        let refusal = site.post(&body).expect_status(status).json();
        assert!(refusal["code"] == code && refusal["message"].as_str().unwrap().contains(message), "{refusal}");
        assert_eq!(refusal["error"], refusal["message"]);
    }
    assert_eq!(scrape(&site, &pool)[r#"stockd_checkouts_total{outcome="invalid"}"#], 10.0);
    assert_eq!((pool.head(), pool.database.rows("SELECT * FROM stockd_dead_letters")), (2, vec![]));
}

#[test]
fn the_body_is_native_whatever_the_topics_carry_and_the_shops_settings_apply() {
    let pool = shop("checkout-native", 5).with("input.preset", "shopify").with("input.fields.order_id", "/number");
    let pool = pool.with("input.untracked_skus", "GIFT").with("holds.duration", "1s").with("holds.grace", "0s");
    let site = Site::open(&pool);
    let lines = json!([{"sku": "TEA", "quantity": 1}, {"sku": "GIFT", "quantity": 1}]);
    let order = site.post(&json!({"order_id": "A1", "number": "other", "items": lines})).expect_status(200).json();
    assert_eq!((&order["order_id"], &order["status"]), (&json!("A1"), &json!("reserved")));
    pool.wait_for_status("A1", "expired");
}

#[test]
fn an_order_is_decided_once_however_it_comes_and_whatever_redis_loses() {
    let pool = shop("checkout-once", 100);
    let sites = [Site::open(&pool), Site::open(&pool)];
    let order = |number: u32| created(&format!("A{number}"), "TEA", 1);
    pool.send((0..10).map(order));
    pool.wait_for_entries(11);
    post_all(&sites[0], (5..20).map(order));
    let [first, second] = std::thread::scope(|scope| {
        let posts = sites.each_ref().map(|site| scope.spawn(move || post_all(site, (20..120).map(order))));
        scope.spawn(|| pool.send((15..120).map(order)));
        pool.wait_for_entries(22);
        pool.empty_redis().unwrap();
        posts.map(|post| post.join().unwrap())
    });
    assert_eq!(first, second);
    assert_eq!(first.iter().filter(|order| order["status"] == "reserved").count(), 80);
    drop(sites.map(|site| site.worker.stop()));
    pool.drain();
    assert_eq!((pool.head(), pool.level("TEA").reserved, pool.dead_letters().len()), (121, 100, 0));
    pool.audit().unwrap();
}

#[test]
fn a_greedy_buyer_gets_no_more_for_asking_two_workers_at_once() {
    let pool = shop("checkout-limit", 100);
    pool.ok(&["limit", "set", "sale", "2", "TEA"]);
    let sites = [Site::open(&pool), Site::open(&pool)];
    let order = |id: usize| created(&id.to_string(), "TEA", 1).with("customer_id", "greedy");
    let post = async |id: usize| sites[id % 2].client().post_until_decided(&order(id)).await.json();
    let reasons = Vec::from_iter(
        block_on(join_all((0..40).map(post))).into_iter().map(|order| order["history"][0]["reason"].clone()),
    );
    assert_eq!(reasons.iter().filter(|reason| **reason == "customer_limit").count(), 38);
    assert_eq!(pool.level("TEA").reserved, 2);
}

#[test]
fn long_and_large_histories_are_answered_whole_and_so_are_their_neighbours() {
    let pool = shop("checkout-long", 1000);
    let site = Site::open(&pool);
    let lines = Vec::from_iter((0..1000).map(|line| json!({"sku": format!("{line:0120}"), "quantity": 1})));
    let large = |id| (1..=12).map(move |revision| amended(id, revision, "TEA", 1));
    pool.send_in_order((1..=40).map(|revision| amended("B", revision, "TEA", 1)));
    pool.send_in_order(["C", "D"].into_iter().flat_map(large).map(|event| event.with("items", lines.clone())));
    pool.wait_for_entries(65);

    let ids = ["A", "B", "C", "D", "E"];
    for (id, (order, entries)) in ids.iter().zip(post_all(&site, ids.map(paid)).iter().zip([1, 41, 13, 13, 1])) {
        assert_eq!((&order["order_id"], order["history"].as_array().unwrap().len()), (&json!(id), entries));
    }
}

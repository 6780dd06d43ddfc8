//! The look-ups, and who may use them.

use std::net::TcpListener;

use serde_json::json;

use crate::site::Site;
use crate::support::events::{With, created, paid};
use crate::support::pool::Pool;

const GUARDED: [&str; 11] = [
    "/metrics",
    "/v1/status",
    "/v1/samples",
    "/v1/scarce",
    "/v1/stock/TEA",
    "/v1/orders/A1",
    "/v1/skus/TEA",
    "/v1/customers/C7",
    "/v1/sold-out",
    "/v1/limits",
    "/v1/dead-letters",
];
const OPEN: [&str; 4] = ["/healthz", "/readyz", "/", "/page/main.js"];

fn shop(pool: Pool) -> (Pool, Site) {
    let pool = pool.init();
    pool.stock("TEA", 5);
    let site = Site::open(&pool);
    pool.send_in_order([created("A1", "TEA", 2).with("customer_id", "C7"), paid("A1")]);
    pool.wait_for_status("A1", "confirmed");
    (pool, site)
}

#[track_caller]
fn assert_status(site: &Site, paths: &[&str], headers: &[&str], status: u16) {
    for path in paths {
        let reply = site.send("GET", path, headers);
        assert_eq!(reply.status, status, "{path} with {headers:?}: {reply:?}");
    }
}

#[test]
fn look_ups_give_what_the_commands_give() {
    let (pool, site) = shop(Pool::new("look-ups"));
    pool.ok(&["stock", "set", "TEA", "7", "--location", "north"]);
    let stock = site.get("/v1/stock/TEA").json();
    assert_eq!(
        stock[0],
        json!({"sku": "TEA", "location": "default", "on_hand": 3, "reserved": 0, "sold": 2, "available": 3,
               "unshipped": 0})
    );
    assert_eq!(stock, pool.ok(&["stock", "get", "TEA", "--json"]).json());
    assert_eq!(site.get("/v1/orders/A1").body, pool.ok(&["order", "show", "A1", "--json"]).stdout.trim_end());

    pool.stock("a/b é?'%", 1);
    for path in ["/v1/stock/a%2Fb%20%C3%A9%3F'%25", "/v1/stock/a/b%20%C3%A9%3F'%25", "/v1/stock?id=a/b+%C3%A9%3F'%25"] {
        assert_eq!(site.get(path).json()[0]["sku"], "a/b é?'%", "{path}");
    }

    for (path, status, message) in [
        ("/v1/stock/tea", 404, "there is no SKU \"tea\""),
        ("/v1/skus/tea", 404, "there is no SKU \"tea\""),
        ("/v1/customers?id=C8", 404, "there is no customer \"C8\""),
        ("/v1/customers/C7?before=-1", 400, "bad parameter: before: invalid digit found in string"),
        ("/v1/skus/TEA?holders_before=1&holders_before=2", 400, "bad parameter: duplicate field `holders_before`"),
        ("/v1/limits?after=", 400, "bad parameter: after: is empty"),
        (
            "/v1/sold-out?extent=all",
            400,
            "bad parameter: extent: unknown variant `all`, expected `everywhere` or `partly`",
        ),
        ("/v1/orders/%20", 400, "the id is empty"),
        ("/v1/orders/A%00", 400, "the id contains a control character"),
        ("/v1/orders/%FF", 400, "the id is not UTF-8"),
        (&format!("/v1/stock/{}", "x".repeat(129)), 400, "the id is 129 bytes long, and the limit is 128"),
        ("/v1/orders", 400, "give one id, after a slash or as ?id="),
        ("/v2", 404, "there is nothing at this path"),
    ] {
        let reply = site.get(path);
        assert_eq!((reply.status, reply.json()), (status, json!({"error": message})), "{path}");
    }
    let unknown = json!({"error": "there is no order \"A2\""});
    assert_eq!(site.get("/v1/orders/A2").expect_status(404).json(), unknown);
    for (before, orders) in [(0, 0), (1, 0), (u64::MAX, 1)] {
        let page = site.get(&format!("/v1/customers/C7?before={before}")).expect_status(200).json();
        assert_eq!(page["orders"]["rows"].as_array().unwrap().len(), orders, "before {before}");
        site.get(&format!("/v1/skus/TEA?holders_before={before}&changes_before={before}")).expect_status(200);
    }
    assert_eq!(site.send("POST", "/v1/stock/TEA", &["Host: localhost"]).status, 405);
    assert!(site.get("/").headers.contains("content-security-policy: default-src 'self'"));
    let headers = site.get("/v1/orders/A1").headers;
    assert!(headers.contains("cache-control: no-store") && headers.contains("nosniff"), "{headers}");
}

#[test]
fn without_a_token_only_loopback_names_are_served() {
    let (pool, site) = shop(Pool::new("hosts"));
    for host in ["Host: localhost:9464", "Host: LOCALHOST", "Host: 127.0.0.1", "Host: [::1]:9464"] {
        assert_status(&site, &GUARDED, &[host], 200);
    }
    for host in ["Host: shop.example", "Host: localhost.example:9464", "Host: 127.0.0.1.example", "Accept: */*"] {
        assert_status(&site, &GUARDED, &[host], 403);
        assert_status(&site, &OPEN, &[host], 200);
    }
    let pool = pool.with("http.allow_unauthenticated", "true");
    assert_status(&Site::open(&pool), &GUARDED, &["Host: shop.example"], 200);
}

#[test]
fn a_token_guards_all_data_but_not_the_probes() {
    let (_pool, site) = shop(Pool::new("token").with("http.token", "s3cret").with("log.level", "trace"));
    for given in ["", "Bearer", "Bearer s3cre", "Bearer s3crets", "Bearer S3cret", "Basic s3cret", "s3cret"] {
        assert_status(&site, &GUARDED, &["Host: localhost", &format!("Authorization: {given}")], 401);
    }
    assert!(site.get("/metrics").headers.contains("www-authenticate: bearer"));
    assert_status(&site, &OPEN, &[], 200);
    for given in ["Bearer s3cret", "bearer  s3cret"] {
        assert_status(&site, &GUARDED, &["Host: shop.example", &format!("Authorization: {given}")], 200);
    }
    assert!(!site.worker.stop().stderr.contains("s3cret"));
}

#[test]
fn a_taken_port_names_the_setting() {
    let (pool, taken) = (Pool::new("taken").init(), TcpListener::bind("127.0.0.1:0").unwrap());
    let output = Site::spawn(&pool, &taken.local_addr().unwrap().to_string()).wait().expect_code(2);
    assert!(output.stderr.lines().count() == 1 && output.stderr.contains("http.listen"), "{output:?}");
}

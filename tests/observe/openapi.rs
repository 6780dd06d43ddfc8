//! The OpenAPI document against real answers.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::servers::Link;
use crate::site::{CHECKOUT_TOKEN, Site, proxy_mysql};
use crate::support::events::{With, amended, cancelled, created, paid, shipped};
use crate::support::http::Reply;
use crate::support::pool::Pool;
use crate::support::{block_on, wait_until};

struct Document {
    json: Value,
    /// The responses that it lists, and that have not been seen yet.
    unseen: BTreeSet<(String, String, String)>,
}

/// So that a field which the document lacks is noticed.
fn forbid_other_fields(schema: &mut Value) {
    let Some(object) = schema.as_object_mut() else { return };
    object.values_mut().for_each(forbid_other_fields);
    if object.contains_key("properties") {
        object.insert("additionalProperties".into(), false.into());
    }
}

impl Document {
    fn load() -> Self {
        let inline =
            |text: &str| -> Value { serde_json::from_str(&text.replace("asyncapi.json#/", "#/asyncapi/")).unwrap() };
        let mut json = inline(include_str!("../../docs/openapi.json"));
        forbid_other_fields(&mut json["components"]["schemas"]);
        json["asyncapi"] = inline(&include_str!("../../docs/asyncapi.json").replace("\"#/", "\"asyncapi.json#/"));
        let entries = |object: &Value| object.as_object().unwrap().clone();
        let mut unseen = BTreeSet::new();
        for (path, methods) in entries(&json["paths"]) {
            for (method, operation) in entries(&methods) {
                let statuses = entries(&operation["responses"]).into_iter();
                unseen.extend(statuses.map(|(status, _)| (path.clone(), method.clone(), status)));
            }
        }
        Self { json, unseen }
    }

    #[track_caller]
    fn validate(&self, schema: &Value, instance: &Value) {
        let root = json!({"allOf": [schema], "components": self.json["components"], "asyncapi": self.json["asyncapi"]});
        let validator = jsonschema::draft202012::options().should_validate_formats(true).build(&root).unwrap();
        validator
            .validate(instance)
            .unwrap_or_else(|error| panic!("{error}, at {} in {instance}", error.instance_path()));
    }

    #[track_caller]
    fn check(&mut self, method: &str, path: &str, reply: &Reply) {
        let mut response = &self.json["paths"][path][method]["responses"][reply.status.to_string()];
        if let Some(shared) = response["$ref"].as_str() {
            response = self.json.pointer(&shared[1..]).unwrap();
        }
        let kind = reply.header("content-type").unwrap().split(';').next().unwrap();
        let schema = response["content"][kind].get("schema").unwrap_or_else(|| panic!("{method} {path}: {reply:?}"));
        self.validate(schema, &if kind == "application/json" { reply.json() } else { reply.body.as_str().into() });
        for (name, _) in response["headers"].as_object().into_iter().flatten() {
            assert!(reply.header(&name.to_lowercase()).is_some(), "{name} is not in {reply:?}");
        }
        self.unseen.remove(&(path.into(), method.into(), reply.status.to_string()));
    }

    /// With good, unknown and impossible ids.
    fn check_reads(&mut self, site: &Site, headers: &[&str]) {
        for (path, targets) in [
            ("/healthz", &[""][..]),
            ("/readyz", &[""]),
            ("/metrics", &[""]),
            ("/v1/status", &[""]),
            ("/v1/stock", &["?sku=TEA&sku=MUG", "?id=TEA", "?id=MUG", "?sku="]),
            ("/v1/stock/{sku}", &["TEA", "MUG", "%20"]),
            ("/v1/orders", &["?id=A1", "?id=A9", ""]),
            ("/v1/orders/{id}", &["A1", "A8", "A9", "%20"]),
            ("/v1/skus", &["?id=TEA", "?id=MUG", "?id=TEA&holders_before=x"]),
            ("/v1/skus/{id}", &["JAM", "MUG", "%20"]),
            ("/v1/customers", &["?id=C7", "?id=C9", "?id=C7&before=x"]),
            ("/v1/customers/{id}", &["C7", "C9", "%20"]),
            ("/v1/sold-out", &["", "?extent=partly&after=A", "?extent=x"]),
            ("/v1/limits", &["", "?after="]),
            ("/v1/dead-letters", &[""]),
        ] {
            for target in targets {
                let target = path.split('{').next().unwrap().to_owned() + target;
                self.check("get", path, &site.send("GET", &target, headers));
            }
        }
    }
}

#[test]
fn every_answer_that_the_document_lists_is_given_and_matches_it() {
    let mut document = Document::load();
    let mut pool = Pool::new("openapi").with("shipping.tracked", "true").init();
    pool.stock("TEA", 5);
    let (proxy, closed) = (proxy_mysql(&mut pool), Site::open(&pool));
    document.check_reads(&closed, &["Host: shop.example"]);
    document.check("post", "/v1/orders", &closed.post(&paid("A1")));
    closed.worker.stop();

    let pool = pool.with("http.token", "operator").with("http.checkout_token", CHECKOUT_TOKEN);
    let (site, operator) = (Site::open(&pool), ["Authorization: Bearer operator"]);
    pool.ok(&["limit", "set", "sale", "9", "TEA"]);
    pool.send_in_order(["A1", "A8"].map(|order| created(order, "TEA", 0)));
    wait_until("the dead letters", || site.send("GET", "/v1/dead-letters", &operator).json()["total"] == 2);
    let request = document.json["paths"]["/v1/orders"]["post"]["requestBody"]["content"]["application/json"].clone();
    let events = [
        request["example"].clone(),
        amended("A1", 1, "TEA", 3).with("customer_id", "C7"),
        paid("A1").with("payment_id", "P1"),
        shipped("A1", "parcel", "TEA", 4),
        created("A2", "JAM", 1),
        shipped("A2", "parcel", "JAM", 1),
        cancelled("A3"),
        created("A4", "TEA", 1).with("customer_id", "C7"),
    ];
    for event in &events {
        document.validate(&request["schema"], event);
        document.check("post", "/v1/orders", site.post(event).expect_status(200));
    }
    let mut slow = site.client();
    block_on(slow.write(&slow.post_head("Content-Length: 9"))).unwrap();
    let wrong_token = block_on(site.client_with("operator").post("{}")).unwrap();
    for reply in [site.post(&paid("A1").with("payment_id", "P2")), site.post(&"{}"), wrong_token] {
        document.check("post", "/v1/orders", &reply);
    }
    wait_until("a problem to be listed", || site.send("GET", "/v1/status", &operator).body.contains("\"worst\":[{"));
    document.check_reads(&site, &operator);
    document.check_reads(&site, &[]);
    document.check("post", "/v1/orders", &block_on(slow.reply()).unwrap());

    proxy.set(Link::Refusing);
    site.wait_for_readiness("waiting for MySQL");
    wait_until("MySQL's part to go", || site.send("GET", "/v1/status", &operator).json().get("mode").is_none());
    document.check_reads(&site, &operator);
    document.check("post", "/v1/orders", &block_on(site.client().post(&paid("A1").to_string())).unwrap());
    assert_eq!(document.unseen, BTreeSet::new());
}

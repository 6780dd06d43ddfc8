//! The Grafana dashboard's queries, on a real Prometheus that scrapes a worker.

use std::net::TcpStream;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use url::form_urlencoded::byte_serialize;

use crate::servers::{Process, free_port};
use crate::site::{CHECKOUT_TOKEN, Site};
use crate::support::events::{created, paid};
use crate::support::pool::Pool;
use crate::support::wait_until;

struct Prometheus {
    address: String,
    _process: Process,
}

impl Prometheus {
    fn scraping(site: &Site, token: &str) -> Self {
        let (dir, address) = (TempDir::new().unwrap(), format!("127.0.0.1:{}", free_port()));
        let job = json!({
            "job_name": "stockd",
            "scrape_interval": "1s",
            "authorization": {"credentials": token},
            "static_configs": [{"targets": [site.address]}],
        });
        std::fs::write(dir.path().join("prometheus.yml"), json!({"scrape_configs": [job]}).to_string()).unwrap();
        let mut command = Command::new("prometheus");
        command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address", &address]);
        let mut process = Process::new(command, dir);
        process.start(|| TcpStream::connect(&address).is_ok() && Self::get(&address, "/-/ready").is_some());
        Self { address, _process: process }
    }

    fn get(address: &str, path: &str) -> Option<String> {
        let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().new_agent();
        let mut reply = agent.get(format!("http://{address}{path}")).call().unwrap();
        (reply.status() != 503).then(|| reply.body_mut().read_to_string().unwrap())
    }

    /// The labels of each series that has a number.
    fn query(&self, query: &str) -> Vec<Value> {
        let path = format!("/api/v1/query?query={}", String::from_iter(byte_serialize(query.as_bytes())));
        let reply: Value = serde_json::from_str(&Self::get(&self.address, &path).unwrap()).unwrap();
        let series = reply["data"]["result"].as_array().unwrap_or_else(|| panic!("{query}: {reply}"));
        series.iter().filter(|series| series["value"][1] != "NaN").map(|series| series["metric"].clone()).collect()
    }
}

#[test]
fn each_query_of_the_dashboard_gets_data_with_the_labels_of_its_legend() {
    let pool = Pool::new("dashboard").with("http.token", "t0ken").with("http.checkout_token", CHECKOUT_TOKEN).init();
    pool.stock("TEA", 1000);
    let site = Site::open(&pool);
    let prometheus = Prometheus::scraping(&site, "t0ken");

    let dashboard: Value = serde_json::from_str(include_str!("../../config/grafana.json")).unwrap();
    let choice_of_pool = dashboard["templating"]["list"][1]["query"].as_str().unwrap();
    let series = choice_of_pool.strip_prefix("label_values(").unwrap().strip_suffix(", pool)").unwrap();
    wait_until("the first scrape", || prometheus.query(series).iter().any(|labels| labels["pool"] == *pool.name));

    // A rate needs its counter to be scraped twice, and a quantile needs it to have risen.
    let mut orders = (0..).map(|number| format!("A{number}"));
    let mut trade = || {
        let order = orders.next().unwrap();
        site.post(&created(&order, "TEA", 1)).expect_status(200);
        pool.send_in_order([paid(&order).to_string(), "not JSON".into()]);
    };
    for panel in dashboard["panels"].as_array().unwrap() {
        for target in panel["targets"].as_array().unwrap() {
            let query = target["expr"].as_str().unwrap().replace("$pool", &pool.name).replace("$__rate_interval", "1m");
            let legend = target["legendFormat"].as_str().unwrap();
            let named = Vec::from_iter(legend.split("{{").skip(1).map(|rest| rest.split_once("}}").unwrap().0));
            wait_until(&format!("data with {named:?} for {query}"), || {
                trade();
                prometheus.query(&query).iter().any(|labels| named.iter().all(|name| labels[name].is_string()))
            });
        }
    }
}

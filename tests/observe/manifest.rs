//! What can be tried of the Kubernetes manifest with no cluster: its settings, its secrets and its probes.

use std::fs;

use url::Url;

use crate::site::Site;
use crate::support::block_on;
use crate::support::pool::{Pool, variable};

const MANIFEST: &str = include_str!("../../config/kubernetes.yaml");

fn values_of(key: &str) -> Vec<&'static str> {
    MANIFEST.split(key).skip(1).map(|rest| rest.split([',', '\n']).next().unwrap()).collect()
}

#[test]
fn pods_start_at_once_with_the_manifests_settings_and_answer_its_probes() {
    let mut pool = Pool::new("manifest");
    let (dir, mysql) = (pool.dir.path().to_owned(), Url::parse(&pool.database.url).unwrap());
    let login = format!("{}:{}@", mysql.username(), mysql.password().unwrap());
    fs::write(dir.join("mysql-password"), format!("{}\n", mysql.password().unwrap())).unwrap();
    fs::write(dir.join("http-token"), "t0ken\n").unwrap();
    let url = pool.database.url.replace(&login, &format!("{}:{{file:mysql-password}}@", mysql.username()));
    pool.set("mysql.url", &url);

    // The pool's variables take the place of the example's hosts.
    let block = MANIFEST.split_once("stockd.toml: |\n").unwrap().1.split_once("---").unwrap().0;
    fs::write(dir.join("stockd.toml"), block.replace("/run/secrets/stockd/", "")).unwrap();
    let start = |verb| {
        let mut command = pool.command(&[verb]);
        command.env("STOCKD_CONFIG", "stockd.toml").env(variable("http.listen"), "127.0.0.1:0");
        pool.spawn(command)
    };
    assert_eq!(values_of("args: "), ["[init]", "[run]"]);
    for init in ["init"; 6].map(start) {
        init.wait().expect_code(0);
    }

    for mut worker in ["run"; 2].map(start) {
        let site = Site { address: worker.http_address(), worker };
        site.wait_for_readiness("ready");
        let probes = values_of("httpGet: { path: ");
        assert_eq!(Vec::from_iter(probes.iter().map(|path| site.get(path).status)), [200; 3]);
        assert_eq!(site.get("/metrics").status, 401);
        block_on(site.client_with("t0ken").get("/metrics")).unwrap().expect_status(200);
    }
}

//! TLS and passwords on each server. A wrong password gives one line, and no password is ever shown.

use std::fs;

use crate::servers::{Certificates, Cluster, Kafka, Mysql, Redis, free_port, heavy_turn};
use crate::support::events::{created, paid};
use crate::support::pool::{Level, Pool};
use crate::support::process::Output;
use crate::support::servers::Servers;
use crate::support::wait_until;

const WRONG_PASSWORD: &str = "wrong-s3cret";

/// Every password in these tests ends alike.
#[track_caller]
pub fn assert_no_password(Output { stdout, stderr, .. }: &Output) {
    assert!(!stdout.contains("s3cret") && !stderr.contains("s3cret"), "a password is shown:\n{stdout}{stderr}");
}

#[track_caller]
fn assert_sells(pool: &Pool) {
    assert_no_password(&pool.ok(&["init"]));
    pool.stock("TEA", 5);
    pool.send_in_order([created("A", "TEA", 2), paid("A"), created("B", "TEA", 4)]);
    let mut run = pool.command(&["run", "--until-idle"]);
    run.env("STOCKD_LOG__LEVEL", "debug");
    assert_no_password(&pool.spawn(run).wait().expect_code(0));

    let types: Vec<_> = pool.results().iter().map(|result| result["type"].clone()).collect();
    assert_eq!(types, ["stock.changed", "stock.reserved", "stock.confirmed", "stock.rejected"]);
    assert_eq!(pool.level("TEA"), Level { on_hand: 3, reserved: 0, sold: 2 });
}

#[track_caller]
pub fn assert_refused_by(server: &str, pool: &Pool) {
    let output = pool.run(&["run"]).expect_code(2);
    assert_no_password(&output);
    assert!(output.stderr.lines().count() == 1 && output.stderr.contains(server), "{}", output.stderr);
}

#[test]
fn redis_with_tls_and_an_acl_user() {
    let certificates = Certificates::generate();
    let user = "user shop on >acl-s3cret ~stockd:* +@all -@dangerous +info";
    let tls_port = free_port();
    let redis = Redis::with(&format!("{}tls-auth-clients no\n{user}", Redis::tls(&certificates, tls_port)));
    let url = |password| format!("rediss://shop:{password}@127.0.0.1:{tls_port}");
    let mut pool = Pool::new("redis-tls")
        .with("redis.url", &url("acl-s3cret"))
        .with("redis.ca_file", &certificates.authority)
        .with("fallback.after", "never");
    assert_sells(&pool);
    assert!(redis.pool_key().is_some());

    pool.set("redis.url", &url(WRONG_PASSWORD));
    assert_refused_by("Redis", &pool);

    let stranger = Certificates::generate();
    pool.set("redis.url", &url("acl-s3cret"));
    pool.set("redis.ca_file", &stranger.authority);
    assert_refused_by("Redis", &pool);
}

fn with_client_certificate(pool: Pool, certificates: &Certificates) -> Pool {
    pool.with("redis.ca_file", &certificates.authority)
        .with("redis.cert_file", &certificates.certificate)
        .with("redis.key_file", &certificates.key)
        .with("fallback.after", "never")
}

/// Writes a file as Kubernetes and Docker do, and gives what stands for it in a setting.
fn mounted(pool: &Pool, name: &str, secret: &str) -> String {
    let file = pool.dir.path().join(name);
    fs::write(&file, format!("{secret}\n")).unwrap();
    format!("{{file:{}}}", file.display())
}

#[test]
fn redis_with_a_client_certificate_that_is_renewed() {
    let (certificates, port) = (Certificates::generate(), free_port());
    let mut redis = Redis::with(&format!("{}user shop on >p@/%s3cret ~* +@all", Redis::tls(&certificates, port)));
    let pool = Pool::new("redis-mtls").with("redis.ca_file", &certificates.authority);
    let url = format!("rediss://shop:{}@127.0.0.1:{port}", mounted(&pool, "password", "p@/%s3cret"));
    let pool = pool.with("redis.url", &url).init();
    assert_refused_by("redis.cert_file", &pool);

    let renewed = Certificates::generate();
    let pool = with_client_certificate(pool, &renewed).with("redis.ca_file", &certificates.authority);
    assert_refused_by("Redis", &pool);
    let pool = pool.with("redis.key_file", &renewed.certificate);
    assert_refused_by("redis.key_file", &pool);

    let pool = with_client_certificate(pool, &certificates);
    assert_sells(&pool);

    let worker = pool.worker();
    redis.kill();
    fs::copy(&renewed.authority, &certificates.authority).unwrap();
    fs::copy(&renewed.certificate, &certificates.certificate).unwrap();
    fs::copy(&renewed.key, &certificates.key).unwrap();
    redis.restart();
    pool.send([created("C", "TEA", 1)]);
    pool.wait_for_status("C", "reserved");
    worker.stop();
}

#[test]
fn sentinel_with_client_certificates() {
    let (certificates, master_port, port) = (Certificates::generate(), free_port(), free_port());
    let master = Redis::with(&Redis::tls(&certificates, master_port));
    let _sentinel = Redis::sentinel(&format!(
        "{}tls-replication yes\nsentinel monitor shop 127.0.0.1 {master_port} 1\nsentinel auth-pass shop {}",
        Redis::tls(&certificates, port),
        Redis::PASSWORD
    ));
    let pool = Pool::new("sentinel-mtls").with("redis.ca_file", &certificates.authority);
    let password = mounted(&pool, "password", Redis::PASSWORD);
    let url = format!("rediss+sentinel://:{password}@127.0.0.1:{port}/shop");
    let pool = pool.with("redis.url", &url).with("redis.sentinel_password", &password).init();
    assert_refused_by("Redis", &pool);

    assert_sells(&with_client_certificate(pool, &certificates));
    assert!(master.pool_key().is_some());
}

#[test]
fn a_cluster_that_announces_addresses_and_whose_certificates_name_hosts() {
    let (shared, own) = (Certificates::naming("localhost"), Certificates::naming("node.stockd.test"));
    let ports: [u16; 6] = std::array::from_fn(|_| free_port());
    let mut cluster = Cluster::with(|node| Redis::tls(&shared, ports[node]));
    let pool = with_client_certificate(Pool::new("cluster-tls"), &shared);
    let url = |node: usize| format!("rediss://:{}@localhost:{}", Redis::PASSWORD, ports[node]);
    let mut pool = pool.with("redis.url", &url(0));
    assert_sells(&pool);
    let sell = |pool: &Pool, order| {
        pool.send([created(order, "TEA", 1)]);
        pool.wait_for_status(order, "reserved");
    };

    // One node gets a certificate for a name of its own, which no DNS knows.
    let (seed, target) = (cluster.owner(), (cluster.owner() + 1) % 3);
    let authorities = pool.dir.path().join("authorities.pem");
    fs::write(&authorities, [&shared, &own].map(|by| fs::read(&by.authority).unwrap()).concat()).unwrap();
    pool.set("redis.ca_file", authorities.to_str().unwrap());
    pool.set("redis.url", &url(seed));
    cluster.masters[target].run(&format!("CONFIG SET tls-cert-file {} tls-key-file {}", own.certificate, own.key));
    cluster.move_slot(target, || ());
    assert_refused_by("not valid for name", &pool);

    cluster.masters[target].run("CONFIG SET cluster-announce-hostname node.stockd.test");
    let knows = || cluster.masters[seed].query::<String>("CLUSTER NODES").contains("node.stockd.test");
    wait_until("the name to be announced", knows);
    let worker = pool.worker();
    sell(&pool, "C");

    cluster.masters[target].kill();
    sell(&pool, "D");
    assert!(cluster.replicas[target].pool_key().is_some());
    worker.stop();
}

#[test]
fn an_unreadable_secret_is_named_and_changes_nothing() {
    let pool = Pool::new("no-secret").with("http.token", "{file:missing}");
    let output = pool.run(&["init"]).expect_code(2);
    assert!(output.stderr.starts_with("error: setting http.token: cannot read missing: "), "{output:?}");
    assert!(pool.kafka.partitions(&pool.topics.results).is_none() && pool.database.try_rows("SELECT 1").is_err());
}

#[test]
fn mysql_with_caching_sha2_password_with_and_without_tls() {
    let _turn = heavy_turn();
    let certificates = Certificates::generate();
    let mysql = Mysql::with_tls(&certificates);
    let verified = format!("ssl-mode=verify_identity&ssl-ca={}", certificates.authority);

    for (user, demand, query) in [("tls", "REQUIRE SSL", verified.as_str()), ("plain", "", "ssl-mode=disabled")] {
        let mut pool = Pool::on(Servers { mysql: mysql.url(), ..Servers::shared() }, user);
        let database = pool.database.name.clone();
        mysql.run(&format!(
            "CREATE USER {user} IDENTIFIED WITH caching_sha2_password BY 'mysql-s3cret' {demand};
             GRANT ALL ON {database}.* TO {user}"
        ));
        let url = |password| format!("mysql://{user}:{password}@127.0.0.1:{}/{database}?{query}", mysql.port);
        pool.set("mysql.url", &url("mysql-s3cret"));
        assert_sells(&pool);

        pool.set("mysql.url", &url(WRONG_PASSWORD));
        assert_refused_by("MySQL", &pool);
    }
}

#[test]
fn kafka_with_sasl_over_tls() {
    let _turn = heavy_turn();
    let certificates = Certificates::generate();
    let kafka = Kafka::with_sasl_ssl(&certificates);
    let mut pool = Pool::on(Servers { kafka: kafka.brokers(), ..Servers::shared() }, "sasl")
        .with("kafka.brokers", &kafka.proxied_brokers())
        .with("kafka.properties.security_protocol", "SASL_SSL")
        .with("kafka.properties.ssl_ca_location", &certificates.authority)
        .with("kafka.properties.sasl_mechanism", "PLAIN")
        .with("kafka.properties.sasl_username", Kafka::USER);
    pool.set("kafka.properties.sasl_password", &mounted(&pool, "password", Kafka::PASSWORD));
    assert_sells(&pool);

    pool.set("kafka.properties.sasl_password", WRONG_PASSWORD);
    assert_refused_by("Kafka", &pool);
}

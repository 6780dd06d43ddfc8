//! The least privileges, taken from the manual word for word.

use std::collections::HashMap;

use serde_json::json;

use crate::doctor::Checks;
use crate::servers::{Kafka, Mysql, Redis, heavy_turn};
use crate::support::database::Database;
use crate::support::events::{With, cancelled, created, paid};
use crate::support::pool::{Level, Pool, variable};
use crate::support::servers::Servers;

fn manual(start: &str) -> impl Iterator<Item = &'static str> {
    include_str!("../../docs/deploying.md").lines().filter(move |line| line.starts_with(start))
}

#[test]
fn the_documented_privileges_are_enough_and_doctor_names_those_missing() {
    let _turn = heavy_turn();
    let (kafka, mysql, redis) = (Kafka::with_acls(), Mysql::start(), Redis::start());
    let mut pool = Pool::on(Servers { kafka: kafka.brokers(), redis: redis.url(), mysql: mysql.url() }, "least")
        .with_levels()
        .with("kafka.brokers", &kafka.proxied_brokers())
        .with("kafka.properties.security_protocol", "SASL_PLAINTEXT")
        .with("kafka.properties.sasl_mechanism", "PLAIN")
        .with("kafka.properties.sasl_username", Kafka::USER)
        .with("kafka.properties.sasl_password", Kafka::PASSWORD)
        .with("redis.url", &format!("redis://stockd:s3cret@127.0.0.1:{}", redis.port))
        .with("fallback.after", "never")
        .with("shipping.tracked", "true")
        .with("holds.grace", "0s");
    let database = pool.database.name.clone();
    let url = |user: &str| format!("mysql://{user}@127.0.0.1:{}/{database}", mysql.port);
    pool.set("mysql.url", &url("stockd"));
    for (_, topic) in pool.topics.by_setting() {
        pool.kafka.create_topic(topic, 1, &[("max.message.bytes", "2097152")]);
    }
    pool.kafka.create_topic(&pool.levels_topic(), 1, &[("cleanup.policy", "compact")]);
    mysql.run(&format!("CREATE USER stockd, stockd_init, settlement; GRANT SELECT, INSERT ON {database}.* TO stockd"));
    redis.run("ACL SETUSER stockd on >s3cret ~stockd:* +evalsha +script|load +hget +time");
    kafka.allow(&format!("--operation Describe --topic {}", pool.topics.results));

    let checks = Checks::of(&pool);
    let found = |server| Vec::from_iter(checks.findings(server).map(|check| check.found.as_str())).join("\n");
    assert!(
        found("MySQL").starts_with("DELETE, UPDATE refused on stockd_blocks, stockd_changes, stockd_dead_letters"),
        "{}",
        found("MySQL")
    );
    assert_eq!(found("Redis"), "may not run eval, hmget, hset, hdel, hscan, pexpire, unlink, info");
    for lacking in [
        "no Read on least-",
        &format!("no Write on {}", pool.topics.results),
        "no Read on the group",
        "no DescribeConfigs",
        "no Write on the transactional ids",
    ] {
        assert!(found("Kafka").contains(lacking), "no {lacking:?} in\n{}", found("Kafka"));
    }

    let grant = |to: &str| {
        let grants = manual("GRANT").filter(|line| line.contains(to));
        mysql.run(&grants.collect::<String>().replace("ON stockd.", &format!("ON {database}.")));
    };
    grant("TO 'stockd");
    let rules = manual("ACL SETUSER").collect::<String>().replace("PASSWORD", "s3cret").replace("default", &pool.name);
    redis.run("ACL DELUSER stockd");
    redis.run(&rules);
    assert!(
        rules.ends_with(checks.findings("Redis").next().unwrap().fix.as_ref().unwrap().split_once("> ").unwrap().1)
    );
    manual("--operation").for_each(|line| kafka.allow(&with_names_of(&pool, line)));

    let mut init = pool.command(&["init"]);
    init.env(variable("mysql.url"), url("stockd_init"));
    pool.spawn(init).wait().expect_code(0);
    grant("TO 'settlement'");
    mysql.run("ALTER USER stockd_init ACCOUNT LOCK");
    Checks::of(&pool).expect("Kafka", &["replication warning"]).expect("Redis", &[]).expect("MySQL", &[]);

    redis.run("ACL LOG RESET");
    trade(&pool);
    for refusal in redis.query::<Vec<HashMap<String, redis::Value>>>("ACL LOG") {
        assert_eq!(refusal["object"], redis::Value::BulkString("client|setinfo".into()));
    }
    let settlement = Database::new(&url("settlement"), &database);
    for view in ["stock_ledger", "stock_movements", "stock_orders", "stock_levels"] {
        assert!(!settlement.rows(&format!("SELECT pool FROM {view}")).is_empty());
    }
    assert!(settlement.try_rows("SELECT 1 FROM stockd_entries").is_err());
}

fn with_names_of(pool: &Pool, line: &str) -> String {
    let topics = &pool.topics;
    let words = line.split(' ').map(|word| match word {
        "stockd" => pool.name.clone(),
        "order-created" => format!("{} --topic {}", topics.created, topics.mixed),
        "order-paid" => topics.paid.clone(),
        "order-cancelled" => topics.cancelled.clone(),
        "stock-updates" => topics.stock.clone(),
        "stock-results" => topics.results.clone(),
        "stockd-dead-letters" => topics.dead_letters.clone(),
        "stock-levels" => pool.levels_topic(),
        "stockd-stock-levels" => format!("stockd-{}", pool.levels_topic()),
        other => other.into(),
    });
    Vec::from_iter(words).join(" ")
}

fn trade(pool: &Pool) {
    pool.stock("TEA", 5);
    let worker = pool.worker();
    let unpaid = created("C", "TEA", 1).with("hold_seconds", 1);
    pool.send_in_order([
        created("A", "TEA", 2),
        paid("A"),
        created("B", "TEA", 1),
        cancelled("B"),
        unpaid,
        "bad".into(),
    ]);
    pool.wait_for_status("C", "expired");
    let as_of = format!("{:.3}", jiff::Timestamp::now());
    pool.send([json!({"type": "stock.counted", "id": "count", "sku": "TEA", "on_shelf": 5, "as_of": as_of})]);
    pool.wait_for_entries(8);
    for command in [
        "status",
        "rebuild",
        "reconcile --deep --repair",
        "recover",
        "order show A",
        "mode mysql",
        "stock adjust TEA 1",
        "mode auto",
        "expiry pause --for 1h",
        "expiry resume",
        "dlq redrive",
    ] {
        pool.ok(&Vec::from_iter(command.split(' ')));
    }
    assert!(!worker.stop().stderr.contains("refused"));
    assert_eq!(pool.level("TEA"), Level { on_hand: 4, reserved: 0, sold: 2 });
    assert_eq!((pool.results().len(), pool.dead_letters().len()), (9, 1));
    assert_eq!(pool.kafka.read(&pool.levels_topic()).last().unwrap().json()["on_hand"], 4);
}

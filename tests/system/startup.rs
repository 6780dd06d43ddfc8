//! Settings, logs and exit codes.

use std::net::{SocketAddr, TcpListener};

use serde_json::Value;
use url::Url;

use crate::support::events::paid;
use crate::support::pool::{Pool, variable};
use crate::support::process::Output;

const SECRET: &str = "hunter2-do-not-print";

fn run_with(pool: &Pool, setting: &str, value: &str, args: &[&str]) -> Output {
    let mut command = pool.command(args);
    command.env(variable(setting), value);
    pool.spawn(command).wait()
}

fn with_login(url: &str, user: &str) -> String {
    let mut url = Url::parse(url).unwrap();
    url.set_username(user).unwrap();
    url.set_password(Some(SECRET)).unwrap();
    url.into()
}

/// The address of a server that hangs up on every caller.
fn broken_server() -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    address
}

#[track_caller]
fn assert_one_line_naming(output: &Output, subject: &str) {
    assert_eq!(output.stderr.lines().count(), 1, "{output:?}");
    assert!(output.stderr.to_lowercase().contains(subject), "no mention of {subject}: {output:?}");
    assert!(output.stdout.is_empty() && !output.stderr.contains(SECRET), "{output:?}");
}

#[test]
fn a_wrong_setting_gives_one_line_that_names_it() {
    let pool = Pool::new("settings").init();
    for (setting, value, subject) in [
        ("holds.duraton", "2s", "duraton"),
        ("holds.duration", "soon", "duration"),
        ("pool", "no spaces", "pool"),
        ("log.format", "xml", "format"),
        ("kafka.properties.enable_auto_commit", "true", "enable.auto.commit"),
        ("kafka.properties.no_such_property", SECRET, "no.such.property"),
        ("redis.url", &format!("ftp://:{SECRET}@127.0.0.1"), "redis"),
        ("mysql.url", &format!("mysql://user:{SECRET}@127.0.0.1:port/stockd"), "mysql"),
    ] {
        assert_one_line_naming(&run_with(&pool, setting, value, &["run"]).expect_code(2), subject);
    }
}

#[test]
fn variables_override_the_file() {
    let pool = Pool::new("file").with("topics.partitions", "1");
    let write = |text: &str| std::fs::write(pool.dir.path().join("stockd.toml"), text).unwrap();
    assert_one_line_naming(&pool.run(&["--config", "stockd.toml", "init"]).expect_code(2), "stockd.toml");

    write("[holds]\nlength = \"1m\"\n");
    assert_one_line_naming(&run_with(&pool, "config", "stockd.toml", &["init"]).expect_code(2), "length");

    write("[topics]\npartitions = 5\n[input]\nignore_types = [\"order.nonsense\"]\n");
    pool.ok(&["--config", "stockd.toml", "init"]);
    assert_eq!(pool.kafka.end_offsets(&pool.topics.results).len(), 1);
    pool.send_in_order([r#"{"type":"order.nonsense"}"#]);
    pool.ok(&["--config", "stockd.toml", "run", "--until-idle"]);
    assert!(pool.dead_letters().is_empty());
}

#[test]
fn a_wrong_password_gives_one_line_without_the_password() {
    let pool = Pool::new("passwords").init();
    for (server, url) in [("mysql", &pool.database.url), ("redis", &pool.servers.redis)] {
        let output = run_with(&pool, &format!("{server}.url"), &with_login(url, "nobody"), &["run"]);
        assert_one_line_naming(&output.expect_code(2), server);
    }
}

#[test]
fn every_way_that_mysql_refuses_a_login_ends_the_start() {
    let pool = Pool::new("logins").init();
    let assert_refused = |user: &str| {
        let output = run_with(&pool, "mysql.url", &with_login(&pool.database.url, user), &["run"]);
        assert_one_line_naming(&output.expect_code(2), "mysql refused access");
    };
    // MySQL answers an unknown user with one of its three login plugins, picked at random for each name.
    (0..20).for_each(|number| assert_refused(&format!("nobody-{number}")));

    let (database, user) = (&pool.database.name, format!("u{}", fastrand::u64(..)));
    for state in ["ACCOUNT LOCK", "PASSWORD EXPIRE"] {
        let create =
            format!("CREATE USER {user} IDENTIFIED BY '{SECRET}' {state}; GRANT ALL ON `{database}`.* TO {user}");
        pool.database.rows(&create);
        assert_refused(&user);
        pool.database.rows(&format!("DROP USER {user}"));
    }
}

#[test]
fn a_server_that_is_down_fails_a_command_but_not_a_worker() {
    let pool = Pool::new("down").init();
    let pool = pool.with("mysql.url", &format!("mysql://user:{SECRET}@{}/stockd", broken_server()));
    assert_one_line_naming(&pool.run(&["stock", "get", "TEA"]).expect_code(1), "mysql");

    let mut worker = pool.spawn(pool.command(&["run"]));
    worker.wait_for_log("MySQL");
    assert!(!worker.stop().stderr.contains(SECRET));
}

#[test]
fn logs_can_be_json_and_hold_no_passwords_at_any_level() {
    let pool = Pool::new("logs").init();
    let pool =
        pool.with("log.format", "json").with("log.level", "trace").with("kafka.properties.sasl_password", SECRET);
    let worker = pool.worker();
    pool.send([paid("A1")]);
    pool.wait_for_status("A1", "awaiting_order");
    let output = worker.stop();

    assert_eq!(output.stdout, "");
    let mysql = Url::parse(&pool.database.url).unwrap();
    for line in output.stderr.lines() {
        let entry: Value = serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"));
        assert!(entry["timestamp"].is_string() && entry["level"].is_string(), "{line}");
        assert!([Some(SECRET), mysql.password()].into_iter().flatten().all(|secret| !line.contains(secret)), "{line}");
    }
}

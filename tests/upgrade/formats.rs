//! The database states its format, and only `init` raises it.

use serde_json::Value;
use url::Url;

use crate::released::Released;
use crate::support::events::created;
use crate::support::pool::{Pool, variable};

fn migrations(pool: &Pool) -> Vec<Value> {
    pool.database.rows("SELECT version, success FROM stockd_migrations ORDER BY version")
}

#[test]
fn an_older_format_is_refused_until_init_upgrades_it() {
    let pool = Released::restore();
    for command in [&["run"][..], &["status"], &["stock", "set", "TEA", "1"]] {
        let refusal = pool.run(command).expect_code(2).stderr;
        assert!(refusal.contains("has format 1, and this stockd needs format 2"), "{refusal}");
        assert!(refusal.contains("stockd init"), "{refusal}");
    }
    assert!(pool.run(&["doctor"]).expect_code(1).stdout.contains("has format 1"));
    assert!(pool.ok(&["init"]).stdout.contains("upgraded the database from format 1 to format 2"));
    assert!(!pool.ok(&["init"]).stdout.contains("upgraded"));
    pool.drain();
}

#[test]
fn a_newer_format_is_refused_and_ends_a_running_worker() {
    for mode in ["redis", "mysql"] {
        let pool = Pool::new("newer").init();
        pool.ok(&["mode", mode]);
        pool.stock("TEA", 1);
        let worker = pool.leader();
        pool.database.rows(
            "INSERT INTO stockd_migrations (version, description, success, checksum, execution_time) \
             VALUES (3001, 'later', TRUE, '', 0)",
        );
        pool.send([created("A1", "TEA", 1)]);

        let commands = [&["init"][..], &["run"], &["order", "list"], &["recover", "--execute"]];
        for refusal in [worker.wait()].into_iter().chain(commands.map(|command| pool.run(command))) {
            let refusal = refusal.expect_code(2).stderr;
            assert!(refusal.contains("has format 3, and this stockd knows only up to format 2"), "{refusal}");
        }
        assert_eq!(pool.head(), 1);
    }
}

#[test]
fn an_interrupted_upgrade_is_finished_by_the_next() {
    let before_a_statement =
        "DROP TABLE stockd_troubles; UPDATE stockd_migrations SET success = 0 WHERE version = 2006";
    let after_a_statement = "UPDATE stockd_migrations SET success = 0 WHERE version = 2006";
    let between_two = "DROP TABLE stockd_troubles; DELETE FROM stockd_migrations WHERE version = 2006";
    let pool = Released::restore();
    pool.ok(&["init"]);
    let finished = migrations(&pool);
    for interruption in [before_a_statement, after_a_statement, between_two] {
        pool.database.rows(interruption);
        assert!(pool.run(&["run"]).expect_code(2).stderr.contains("is not finished"));
        pool.ok(&["init"]);
        assert_eq!(migrations(&pool), finished);
        pool.drain();
    }
}

#[test]
fn init_changes_nothing_unless_it_may_change_everything() {
    let pool = Released::restore();
    let (user, database, before) = (&pool.name, &pool.database.name, migrations(&pool));
    let mut url = Url::parse(&pool.database.url).unwrap();
    url.set_username(user).and_then(|()| url.set_password(Some("secret"))).unwrap();
    let init = || {
        let mut command = pool.command(&["init"]);
        command.env(variable("mysql.url"), url.as_str());
        pool.spawn(command).wait()
    };
    pool.database.rows(&format!(
        "CREATE USER '{user}' IDENTIFIED BY 'secret'; GRANT SELECT, INSERT, UPDATE ON {database}.* TO '{user}'; \
         GRANT CREATE ON stockd_migrations TO '{user}'; GRANT CREATE ON stockd_pauses TO '{user}'"
    ));
    let (refusal, after_refusal) = (init(), migrations(&pool));
    pool.database.rows(&format!("GRANT CREATE ON {database}.* TO '{user}'"));
    let upgrade = init();
    pool.database.rows(&format!("DROP USER '{user}'"));

    let refusal = refusal.expect_code(2).stderr;
    assert!(refusal.contains("CREATE") && refusal.contains("stockd_reads"), "{refusal}");
    assert_eq!(after_refusal, before);
    upgrade.expect_code(0);
}

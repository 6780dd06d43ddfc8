//! The database states its format, and only `init` raises it.

use crate::released::Released;
use crate::support::events::created;
use crate::support::pool::Pool;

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

/// The release's own statements. `beside.rs` runs its binary.
#[test]
fn format_1_sees_a_stop_that_it_cannot_end() {
    let pool = Released::restore();
    pool.ok(&["init"]);
    pool.stock("TEA", 1);
    for query in ["SELECT stop_reason AS seen FROM stockd_pools", "SELECT published_seq AS seen FROM stockd_progress"] {
        assert!(pool.database.rows(query)[0]["seen"].as_str().unwrap().ends_with("upgrade stockd"), "{query}");
    }
    for update in ["UPDATE stockd_pools SET stop_reason = NULL", "UPDATE stockd_pools SET head_seq = head_seq + 1"] {
        assert!(pool.database.try_rows(update).unwrap_err().to_string().contains("upgrade stockd"), "{update}");
    }
}

#[test]
fn a_stop_from_before_the_upgrade_lasts_until_recover() {
    let pool = Released::restore();
    pool.database.rows("UPDATE stockd_pools SET stop_reason = 'MySQL has lost commits', stop_seq = head_seq + 2");
    pool.ok(&["init"]);
    assert!(pool.run(&["run"]).expect_code(1).stderr.contains("stopped: MySQL has lost commits"));
    let head = pool.head();
    pool.ok(&["recover", "--accept-loss", "--execute"]);
    pool.drain();
    assert_eq!(pool.head(), head + 2);
}

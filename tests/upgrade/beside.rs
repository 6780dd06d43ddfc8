//! An upgrade beside the binary of the release. Building that is slow, so these run only when asked for:
//! `scripts/test --test upgrade -- --ignored`.

use std::path::PathBuf;
use std::sync::LazyLock;

use redis::Commands;
use serde_json::{Value, json};

use crate::released::{COMMIT, Released};
use crate::support::events::{created, paid};
use crate::support::pool::Pool;
use crate::support::process::{Output, binary, binary_of};
use crate::support::wait_until;

static RELEASE: LazyLock<PathBuf> = LazyLock::new(|| binary_of(COMMIT));

fn of_the_release(mut pool: Pool) -> Pool {
    pool.binary.clone_from(&RELEASE);
    pool.ok(&["init"]);
    pool.stock("TEA", 10_000);
    pool
}

fn upgrade(pool: &mut Pool) {
    pool.binary = binary();
    pool.ok(&["init"]);
}

fn sales(round: &str, count: u32) -> impl Iterator<Item = Value> {
    (0..count).map(move |number| format!("{round}-{number}")).flat_map(|id| [created(&id, "TEA", 1), paid(&id)])
}

#[track_caller]
fn assert_says_to_upgrade(output: Output) {
    let last_words = output.stderr.lines().last().unwrap_or_default();
    assert!(output.code == Some(1) && last_words.contains("upgrade stockd"), "{output:?}");
}

#[track_caller]
fn assert_sold(pool: &Pool, units: i64) {
    pool.drain();
    pool.ok(&["reconcile", "--deep"]);
    let level = pool.level("TEA");
    assert_eq!((level.on_hand, level.reserved, level.sold), (10_000 - units, 0, units));
    assert!(pool.dead_letters().is_empty());
    pool.audit().unwrap();
}

#[test]
#[ignore = "builds the release"]
fn the_workers_of_every_pool_stop_in_mid_sale_and_new_ones_go_on() {
    for mode in ["redis", "mysql"] {
        let mut pool = of_the_release(Pool::new("beside"));
        let mut other = of_the_release(Pool::new("other").with("mysql.url", &pool.database.url));
        pool.ok(&["mode", mode]);
        let workers = [pool.worker(), pool.worker(), other.worker()];
        pool.send(sales("before", 2_000));
        pool.wait_for_entries(100);

        upgrade(&mut pool);
        let head = pool.head();
        pool.send(sales("after", 500));
        workers.into_iter().for_each(|worker| assert_says_to_upgrade(worker.wait()));
        assert_eq!(pool.head(), head);
        assert_sold(&pool, 2_500);

        other.binary = binary();
        other.send(sales("other", 1));
        other.drain();
        assert_eq!(other.results().last().unwrap()["status"], "confirmed");
    }
}

#[test]
#[ignore = "builds the release"]
fn what_a_frozen_worker_left_in_the_journal_does_no_harm() {
    let mut pool = of_the_release(Pool::new("journal").with("fallback.after", "never"));
    let mut worker = pool.worker();
    let lock = pool.lock();
    pool.send(sales("uncommitted", 50));
    let (mut redis, key) = (pool.redis().unwrap(), pool.redis_keys().unwrap().remove(0));
    wait_until("a journal record after the ledger's head", || redis.hexists(&key, "r1").unwrap());
    worker.freeze();
    drop(lock);

    upgrade(&mut pool);
    assert_eq!(pool.head(), 1);
    let successor = pool.leader();
    pool.wait_for_entries(101);
    pool.send(sales("later", 500));
    worker.thaw();
    assert_says_to_upgrade(worker.wait());
    successor.stop();
    assert_sold(&pool, 550);
}

#[test]
#[ignore = "builds the release"]
fn no_command_of_the_release_decides_or_publishes() {
    let mut pool = of_the_release(Pool::new("commands"));
    upgrade(&mut pool);
    let parcel = json!({"type": "order.shipped", "order_id": "A1"});
    pool.send_in_order([created("A1", "TEA", 2), paid("A1"), parcel, created("A2", "TEA", 1), "bad".into()]);
    pool.drain();
    pool.send([paid("A2")]);
    std::fs::write(pool.dir.path().join("stock.csv"), "sku,on_hand\nMUG,1\n").unwrap();
    let state = |pool: &Pool| {
        let tables =
            "stockd_pools, stockd_entries, stockd_levels, stockd_statuses, stockd_positions, stockd_dead_letters";
        let ends = [&pool.topics.results, &pool.topics.dead_letters].map(|topic| pool.kafka.end_offsets(topic));
        (pool.database.rows(&format!("CHECKSUM TABLE {tables}")), ends)
    };
    let before = state(&pool);

    pool.binary.clone_from(&RELEASE);
    for command in [
        "run",
        "stock set TEA 1",
        "stock adjust TEA 1",
        "stock import stock.csv",
        "replay results --seq 1- --execute",
        "replay events --from earliest --execute",
        "dlq redrive --execute",
        "rebuild",
        "reconcile --deep --repair",
        "recover --accept-loss --execute",
    ] {
        assert_says_to_upgrade(pool.run(&Vec::from_iter(command.split(' '))));
    }
    for command in ["status", "doctor"] {
        assert!(pool.run(&[command]).stdout.contains("upgrade stockd"), "{command}");
    }
    // No new row passes for an old one, even where it has nothing that format 1 lacks.
    for command in [&["order", "show", "A2"][..], &["replay", "results", "--order", "A2", "--execute"]] {
        assert!(pool.run(command).expect_code(1).stderr.contains("cannot read"), "{command:?}");
    }
    assert_eq!(state(&pool), before);
}

#[test]
#[ignore = "builds the release"]
fn a_pool_that_the_release_registers_later_runs_only_on_this_version() {
    let first = Pool::new("first").init();
    let mut late = Pool::new("late").with("mysql.url", &first.database.url);
    late.binary.clone_from(&RELEASE);
    late.ok(&["init"]);
    assert_says_to_upgrade(late.run(&["run"]));

    late.binary = binary();
    late.stock("TEA", 1);
    late.send_in_order(sales("late", 1));
    late.drain();
    assert_eq!(late.results().last().unwrap()["status"], "confirmed");
}

#[test]
#[ignore = "builds the release"]
fn the_recover_of_the_release_restores_nothing() {
    let mut pool = Released::restore();
    pool.database.remove().unwrap();
    pool.ok(&["init", "--start", "earliest"]);
    pool.kafka.send(pool.records("results.jsonl"));

    pool.0.binary.clone_from(&RELEASE);
    assert_says_to_upgrade(pool.run(&["recover", "--accept-loss", "--execute"]));
    assert_eq!(pool.head(), 0);
    pool.0.binary = binary();
    pool.ok(&["recover", "--execute"]);
    assert_eq!(pool.head(), 31);
}

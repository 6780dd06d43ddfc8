//! The two stops, and `stockd recover` as the way on.

mod input;
mod losses;

use std::ops::Range;

use serde_json::{Value, json};

use crate::checker::History;
use crate::sale::Sale;
use crate::servers::{Backup, Link, Mysql, Proxy, heavy_turn};
use crate::support::events::{cancelled, created, paid};
use crate::support::pool::{Level, Pool, variable};
use crate::support::process::Output;
use crate::support::servers::Servers;
use crate::support::wait_until;

const SOLD_OUT: Level = Level { on_hand: 0, reserved: 0, sold: 10 };

#[track_caller]
fn assert_stopped(output: Output) {
    let stderr = output.expect_code(1).stderr;
    assert!(stderr.contains("stockd recover"), "{stderr}");
}

/// Each buyer orders one unit and pays, which makes two entries in either order.
fn sell(pool: &Pool, buyers: Range<u32>) {
    let results = pool.head() as usize + 2 * buyers.len();
    pool.send(buyers.map(|buyer| format!("buyer-{buyer}")).flat_map(|id| [created(&id, "TEA", 1), paid(&id)]));
    wait_until("the buyers' results", || pool.results().len() == results);
}

/// Sells all ten units, and takes a backup after the fourth.
fn sell_out_past_a_backup(pool: &Pool, mysql: &Mysql) -> Backup {
    pool.stock("TEA", 10);
    sell(pool, 0..4);
    let backup = mysql.back_up(&pool.database.name);
    sell(pool, 4..10);
    assert_eq!(pool.level("TEA"), SOLD_OUT);
    backup
}

#[track_caller]
fn assert_recovers_everything(pool: &Pool, published: &[Value]) {
    pool.run(&["recover"]);
    assert_eq!(pool.head(), 9, "a preview changes nothing");
    pool.ok(&["recover", "--execute"]);
    assert_eq!(pool.level("TEA"), SOLD_OUT);

    pool.send([created("latecomer", "TEA", 1)]);
    pool.drain();
    assert_eq!(pool.status("latecomer").as_deref(), Some("rejected"));
    assert_eq!(pool.results()[..published.len()], *published);
    assert_eq!(History::of(pool).assert_valid().len(), published.len() + 1);
}

/// Runs a recovery that fails at the first write of the given kind for which `condition` holds.
#[track_caller]
fn interrupt_recovery(pool: &Pool, write: &str, condition: &str) {
    let fail = "SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'interrupted'";
    pool.database
        .rows(&format!("CREATE TRIGGER interrupt BEFORE {write} FOR EACH ROW IF {condition} THEN {fail}; END IF"));
    let output = pool.run(&["recover", "--accept-loss", "--execute"]).expect_code(1);
    assert!(output.stderr.contains("interrupted"), "{output:?}");
    pool.database.rows("DROP TRIGGER interrupt");
}

/// The cases share a server, since one is slow to start.
#[test]
fn after_mysql_is_restored_from_a_backup() {
    let _turn = heavy_turn();
    let mysql = Mysql::start();
    let pool = |label| Pool::on(Servers { mysql: mysql.url(), ..Servers::shared() }, label);
    running_workers_stop_and_sold_units_stay_sold(pool("restored"), &mysql);
    the_result_topic_alone_reveals_the_loss(pool("restored-cold").init(), &mysql);
    a_worker_that_was_cut_off_asks_the_result_topic_again(pool("restored-unseen").init(), &mysql);
    every_kind_of_entry_comes_back_as_it_was(Sale::prepare(pool("restored-sale")), &mysql);
    an_order_of_untracked_skus_keeps_its_items(pool("untracked").with("input.untracked_skus", "POST").init(), &mysql);
    let pool = |label| pool(label).with("topics.partitions", "1").init();
    a_result_topic_that_was_made_anew_is_still_a_witness(pool("anew"), &mysql);
    losses::a_gap_in_the_results_must_be_accepted(pool("gap"), &mysql);
    losses::later_entries_prove_what_lost_ones_moved(pool("proof"), &mysql);
    losses::they_prove_lost_amendments_and_parcels_too(pool("proof-life").with("shipping.tracked", "true"), &mysql);
    losses::a_result_whose_seq_was_taken_still_counts(pool("displaced"), &mysql);
    losses::entries_that_were_never_published_are_reported(pool("unpublished"), &mysql);
}

fn running_workers_stop_and_sold_units_stay_sold(pool: Pool, mysql: &Mysql) {
    let route = Proxy::to(mysql.port);
    let url = route.reroute(&pool.database.url);
    let pool = pool.with("mysql.url", &url).init();
    let workers = [pool.worker(), pool.worker()];
    let backup = sell_out_past_a_backup(&pool, mysql);
    let published = pool.results();

    route.set(Link::Refusing);
    mysql.restore(&backup);
    pool.send([created("latecomer", "TEA", 1)]);
    route.set(Link::Healthy);
    workers.into_iter().for_each(|worker| assert_stopped(worker.wait()));
    assert_eq!(pool.results(), published);
    assert_recovers_everything(&pool, &published);
}

fn the_result_topic_alone_reveals_the_loss(pool: Pool, mysql: &Mysql) {
    let worker = pool.worker();
    let backup = sell_out_past_a_backup(&pool, mysql);
    worker.stop();
    let published = pool.results();

    // Each must find the loss itself, so the restore also takes back the stop of the one before.
    for command in [&["stock", "adjust", "TEA", "1"][..], &["run"]] {
        mysql.restore(&backup);
        pool.empty_redis().unwrap();
        assert_stopped(pool.run(command));
    }
    assert_stopped(pool.run(&["stock", "adjust", "TEA", "1"]));
    assert_recovers_everything(&pool, &published);
}

/// It never saw the lost commits, and Redis has forgotten them.
fn a_worker_that_was_cut_off_asks_the_result_topic_again(pool: Pool, mysql: &Mysql) {
    let (leader, route) = (pool.leader(), Proxy::to(mysql.port));
    let mut command = pool.command(&["run"]);
    command.env(variable("mysql.url"), route.reroute(&pool.database.url));
    let mut cut_off = pool.spawn(command);
    cut_off.wait_for_log("standing by");
    route.set(Link::Refusing);
    let backup = sell_out_past_a_backup(&pool, mysql);
    leader.stop();

    mysql.restore(&backup);
    pool.empty_redis().unwrap();
    route.set(Link::Healthy);
    wait_until("the worker to stop or to decide", || cut_off.exit_status().is_some() || pool.head() > 9);
    assert_eq!(pool.head(), 9);
    assert_stopped(cut_off.wait());

    // Buyers may have been unable to pay during the stop, however short it was.
    pool.ok(&["recover", "--execute"]);
    let _worker = pool.leader();
    let grace = || pool.run(&["status", "--json"]).json()["expiry"]["recovery_grace_until"].take();
    wait_until("the recovery grace", || grace().is_string());
}

fn a_result_topic_that_was_made_anew_is_still_a_witness(pool: Pool, mysql: &Mysql) {
    let sell = |buyers: Range<u32>| {
        pool.send_in_order(buyers.map(|buyer| created(&format!("buyer-{buyer}"), "TEA", 1)));
        pool.drain();
    };
    let restore_and_recover = |backup: Backup, entries: u64| {
        mysql.restore(&backup);
        pool.empty_redis().unwrap();
        assert_stopped(pool.run(&["run"]));
        pool.ok(&["recover", "--execute"]);
        assert_eq!(pool.head(), entries);
    };
    let make_anew = || {
        pool.kafka.delete_topics(&[&pool.topics.results]).unwrap();
        wait_until("the topic to go", || pool.kafka.partitions(&pool.topics.results).is_none());
        pool.kafka.create_topic(&pool.topics.results, 1, &[]);
    };
    pool.stock("TEA", 50);
    sell(0..5);

    // The backup's mark is past the new topic's end.
    let backup = mysql.back_up(&pool.database.name);
    make_anew();
    sell(5..8);
    restore_and_recover(backup, 9);

    // The new topic grows past the old mark only after the backup.
    make_anew();
    sell(8..9);
    let backup = mysql.back_up(&pool.database.name);
    sell(9..20);
    restore_and_recover(backup, 21);
}

fn every_kind_of_entry_comes_back_as_it_was(pool: Pool, mysql: &Mysql) {
    let worker = pool.worker();
    let sale = Sale::start(&pool);
    let backup = mysql.back_up(&pool.database.name);
    // More than one transaction of recover takes.
    pool.wait_for_entries(pool.head() + 2100);
    let entries = sale.finish(&pool, [worker]).ledger.len();
    let statuses = || pool.database.rows("SELECT * FROM stockd_statuses ORDER BY block, status, due_ms");
    // These have the records' timestamps too, which no view shows.
    let facts = || pool.database.rows("SELECT SHA2(facts, 224) facts FROM stockd_entries ORDER BY seq");
    let before = (statuses(), facts());

    mysql.restore(&backup);
    let restored_to = pool.head();
    interrupt_recovery(&pool, "INSERT ON stockd_entries", &format!("NEW.seq = {entries}"));
    assert!((restored_to + 1..entries as u64).contains(&pool.head()));
    assert_stopped(pool.run(&["run"]));
    let report = pool.ok(&["recover", "--execute", "--json"]).json();
    assert_eq!(report["settlement_resumes_after"], entries);

    // The input is read again and the results are sent again, which the checker compares byte for byte.
    pool.drain();
    assert_eq!(Sale::history(&pool).assert_valid().len(), entries);
    assert_eq!((statuses(), facts()), before);
    assert_eq!(pool.ok(&["recover", "--execute", "--json"]).json()["executed"], false);
}

fn an_order_of_untracked_skus_keeps_its_items(pool: Pool, mysql: &Mysql) {
    let backup = mysql.back_up(&pool.database.name);
    let postage = created("postage", "POST", 1);
    pool.send_in_order([postage, cancelled("postage"), paid("postage"), cancelled("bare"), paid("bare")]);
    pool.drain();
    mysql.restore(&backup);
    pool.ok(&["recover", "--execute"]);

    pool.send_in_order([created("bare", "POST", 1)]);
    pool.drain();
    let added = pool.select("order_id, type", "stock_ledger", "AND seq > 5");
    assert_eq!(added, [json!({"order_id": "bare", "type": "stock.recorded"})]);
}

#[test]
fn a_worker_stops_when_an_entry_that_it_saw_is_gone() {
    // Redis is no witness in this mode, and the result topic is asked only after a loss of contact.
    let pool = Pool::new("forgotten").init();
    pool.ok(&["mode", "mysql"]);
    let worker = pool.worker();
    pool.send([paid("A1")]);
    wait_until("the result", || pool.results().len() == 1);
    pool.database.rows("DELETE FROM stockd_entries");
    assert_stopped(worker.wait());
}

#[test]
fn a_healthy_pool_has_nothing_to_recover_even_when_busy() {
    let pool = Sale::prepare(Pool::new("healthy"));
    let worker = pool.worker();
    let sale = Sale::start(&pool);
    for _ in 0..3 {
        let output = pool.ok(&["recover", "--accept-loss", "--execute"]);
        assert!(output.stdout.contains("Nothing to recover"), "{output:?}");
    }
    sale.finish(&pool, [worker]);
}

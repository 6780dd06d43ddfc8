//! Look-ups and the sales report on a million entries, and what their index costs.

use std::time::{Duration, Instant};

use crate::Plan;
use crate::backlog::CATALOGUE;
use crate::report::{Report, Table, median};
use crate::shop::{Setup, Shop};
use crate::support::pool::Pool;
use crate::support::process::peak_megabytes;
use crate::support::{block_on, http::Client, wait_until};
use crate::usage::cpu_micros;
use crate::workload::{customer, order_id, sku};

pub fn section(plan: &Plan, report: &mut Report) {
    let (mut shop, events) = (Shop::open(CATALOGUE, Setup::USUAL), plan.events(1_000_000));
    let mut made_in_backlog = 0;
    let backlog = shop.run_while(events, |shop| shop.watch_results(events, || made_in_backlog = blocks(&shop.pool)));
    let (pool, backlog_micros) = (&shop.pool, backlog.cpu.iter().sum::<f64>() * events as f64);

    let early =
        &pool.ok(&["order", "show", &order_id(events / 50).to_string(), "--json"]).json()["history"][0]["decided_at"];
    let (early, customer) = (early.as_str().unwrap(), customer(order_id(7)));
    let commands = [
        ("order list --customer", format!("order list --customer {customer}")),
        ("order list --to", format!("order list --to {early}")),
        ("order list --status --from", "order list --status reserved --from 1d".into()),
        ("stock history", format!("stock history {}", sku(7))),
        ("erase, as a preview", format!("erase --customer {customer}")),
        ("order show", format!("order show {}", order_id(7))),
        ("report sales --csv, of a fiftieth", format!("report sales --from earliest --to {early} --csv")),
        ("report sales --csv, of all", "report sales --from earliest --csv".into()),
    ];
    let measure = || commands.each_ref().map(|(_, command): &(_, String)| plan.repeat(|| time(pool, command)));
    pool.database.rows("DELETE FROM stockd_blocks");
    let without = measure();

    let (worker, all) = (pool.leader(), pool.head() / 1024);
    let used = || cpu_micros(&[worker.pid()]).iter().sum::<f64>();
    let (started, before) = (Instant::now(), used());
    wait_until("the index", || {
        std::thread::sleep(Duration::from_millis(250));
        blocks(pool) >= all
    });
    let (seconds, micros_each) = (started.elapsed().as_secs_f64(), (used() - before) / all as f64);
    worker.stop();
    let with = measure();

    let mut table = Table::new(["command", "seconds", "with no index", "peak MB"]);
    for ((name, _), (with, without)) in commands.iter().zip(with.iter().zip(&without)) {
        let seconds = |runs: &[(f64, f64)]| format!("{:.2}", median(runs, |run| run.0));
        table.row([name.to_string(), seconds(with), seconds(without), format!("{:.0}", median(with, |run| run.1))]);
    }
    report.write("look-ups", &format!("A million entries, which an idle pool indexes in {seconds:.0} s"), &table);
    let slowest = with[..6].iter().map(|runs| median(runs, |run| run.0)).fold(0.0, f64::max);
    report.target("the slowest look-up in a million entries", "1 s", format!("{slowest:.2} s"), slowest <= 1.0);
    let share = 100.0 * made_in_backlog as f64 * micros_each / backlog_micros;
    let measured = format!("{share:.1}%, for {made_in_backlog} blocks of {all}");
    report.target("the index's share of a backlog's CPU", "5% or less", measured, share <= 5.0);
    long_commands(shop.pool, plan, report);
}

/// Once each.
fn long_commands(mut pool: Pool, plan: &Plan, report: &mut Report) {
    let rows = (0..plan.events(100_000)).map(|number| format!("NEW-{number},5\n"));
    std::fs::write(pool.dir.path().join("stock.csv"), String::from("sku,on_hand\n") + &String::from_iter(rows))
        .unwrap();
    let mut table = Table::new(["command", "seconds", "peak MB"]);
    for command in [
        "reconcile --deep",
        "replay results --from earliest --execute",
        "replay events --from earliest",
        "stock import stock.csv",
    ] {
        let (seconds, peak) = time(&pool, command);
        table.row([command.to_owned(), format!("{seconds:.0}"), format!("{peak:.0}")]);
    }
    pool.set("http.listen", "127.0.0.1:0");
    let mut worker = pool.worker();
    let mut client = Client::new(&worker.http_address(), "");
    for path in ["/v1/status", "/v1/scarce"] {
        let started = Instant::now();
        block_on(client.get(path)).unwrap().expect_status(200);
        table.row([format!("GET {path}"), format!("{:.2}", started.elapsed().as_secs_f64()), String::new()]);
    }
    report.write("commands", "On that ledger, and an import of 100,000 items", &table);
}

fn blocks(pool: &Pool) -> u64 {
    pool.database.rows("SELECT COUNT(*) AS n FROM stockd_blocks")[0]["n"].as_u64().unwrap()
}

/// Seconds, and peak megabytes.
fn time(pool: &Pool, command: &str) -> (f64, f64) {
    let (started, mut peak) = (Instant::now(), 0.0_f64);
    let mut process = pool.spawn(pool.command(&Vec::from_iter(command.split(' '))));
    while process.exit_status().is_none() {
        peak = peak.max(peak_megabytes(process.pid()));
        std::thread::sleep(Duration::from_millis(2));
    }
    let seconds = started.elapsed().as_secs_f64();
    process.wait().expect_code(0);
    (seconds, peak)
}

//! The sections that time stockd on a backlog.

use crate::Plan;
use crate::pairs::Pairs;
use crate::report::{Report, STOCKD, Table, median, whole};
use crate::shop::{Run, Setup, Shop};
use crate::support::events::{With, paid};
use crate::support::pool::Pool;
use crate::support::process::peak_megabytes;
use crate::usage::{PROCESSES, redis_megabytes};
use crate::workload::Workload;

/// Far enough behind that an order and its payment are not in one batch.
const LAG: u64 = 20_000;
pub const CATALOGUE: Workload = Workload::Catalogue { lag: LAG };

pub fn catalogue(plan: &Plan, report: &mut Report) {
    let runs = throughput("catalogue", CATALOGUE, &plan.builds(Setup::USUAL), plan, report);
    report.rate(STOCKD, CATALOGUE, rate(&runs[0]));
    compare("a backlog", &runs, 1.25, plan, report);
}

pub fn hot(plan: &Plan, report: &mut Report) {
    let runs = throughput("hot", Workload::Hot, &plan.builds(Setup::USUAL), plan, report);
    report.rate(STOCKD, Workload::Hot, rate(&runs[0]));
    compare("a hot SKU", &runs, 1.0, plan, report);
}

pub fn sold_out(plan: &Plan, report: &mut Report) {
    let runs = throughput("sold-out", Workload::Sellout { units: 1 }, &plan.builds(Setup::USUAL), plan, report);
    compare("rejections of a sold-out SKU", &runs, 1.5, plan, report);
}

pub fn day(plan: &Plan, report: &mut Report) {
    throughput("day", Workload::Day { lag: LAG }, &[Setup::USUAL], plan, report);
}

/// Gives each build's runs.
fn throughput(section: &str, workload: Workload, builds: &[Setup], plan: &Plan, report: &mut Report) -> Vec<Vec<Run>> {
    let events = plan.events(200_000);
    // A transaction's partitions open one by one. An amendment could overtake its order, which then gives no result.
    let run = if matches!(workload, Workload::Day { .. }) { Shop::run_after_outage } else { Shop::run };
    let runs = plan.alternate(builds, |setup| run(&mut Shop::open(workload, *setup), events));
    let columns = ["build", "events a second", "slowest run", "fastest run", "script call p99, ms", "longest, ms"];
    let mut table = Table::new(columns.into_iter().chain(PROCESSES));
    for (setup, runs) in builds.iter().zip(&runs) {
        let rates = || runs.iter().map(|run| run.rates.events);
        let spread = [rate(runs), rates().fold(f64::NAN, f64::min), rates().fold(f64::NAN, f64::max)].map(whole);
        let scripts = [median(runs, |run| run.script_millis.p99), longest_script(runs)].map(|ms| format!("{ms:.1}"));
        table.row([plan.name_of(*setup).to_owned()].into_iter().chain(spread).chain(scripts).chain(cpu(runs)));
    }
    let title = format!("{}, {} events, with the CPU for each in µs", workload.name(), whole(events as f64));
    report.write(section, &title, &table);
    report.script_call(longest_script(&runs[0]));
    runs
}

fn compare(what: &str, runs: &[Vec<Run>], least: f64, plan: &Plan, report: &mut Report) {
    if let [own, other] = runs {
        let pairs = Pairs::of(other, own, |run| run.rates.events);
        report.ratio(&format!("{what}, against {}", plan.against), &pairs, least..=f64::INFINITY);
    }
}

pub fn pools(plan: &Plan, report: &mut Report) {
    let (counts, events) = ([1, 2, 4], plan.events(100_000));
    let runs = plan.alternate(&counts, |&count| {
        let mut shops = Vec::from_iter((0..count).map(|_| Shop::open(CATALOGUE, Setup::USUAL)));
        Shop::run_together(&mut shops, events, |_| ())
    });
    let mut table = Table::new(["pools", "events a second, in all", "cores busy"].into_iter().chain(PROCESSES));
    for (count, runs) in counts.iter().zip(&runs) {
        let cores = median(runs, |run| run.rates.events * run.cpu.iter().sum::<f64>() / 1e6);
        table.row([count.to_string(), whole(rate(runs)), format!("{cores:.2}")].into_iter().chain(cpu(runs)));
    }
    report.write("pools", "Pools on the same servers, with the CPU for each event in µs", &table);
}

pub fn sellout(plan: &Plan, report: &mut Report) {
    let (buyers, units) = (plan.events(120_000), plan.events(60_000));
    let open = || Shop::open(Workload::Sellout { units }, Setup::USUAL);
    let healthy = plan.repeat(|| open().run(buyers));
    let lossy = plan.repeat(|| open().run_losing_writes(buyers, units));
    report.script_call(longest_script(&healthy));
    let rates = |runs: &[Run]| runs.iter().map(|run| run.rates).collect::<Vec<_>>();
    for run in healthy.iter().chain(&lossy) {
        assert!(run.rates.orders_held >= units, "units were left unsold");
    }
    report.sellout(STOCKD, units, &rates(&healthy), &rates(&lossy));
}

pub fn outage(plan: &Plan, report: &mut Report) {
    let mut table = Table::new(["backlog", "events a second", "worker's peak, MB"]);
    // With holds of a second every order has waited too long, so the worker has to look ahead for its payment.
    let peaks = [("read once", "1h"), ("read twice", "1s")].map(|(name, hold)| {
        let setup = Setup { partitions: 60, hold, ..Setup::USUAL };
        let runs = plan.repeat(|| Shop::open(CATALOGUE, setup).run_after_outage(plan.events(1_000_000)));
        let peak = runs.iter().map(|run| run.worker_megabytes).fold(f64::NAN, f64::max);
        table.row([name.to_owned(), whole(rate(&runs)), whole(peak)]);
        peak
    });
    report.write("outage", "A million events that waited on 180 partitions, on 10,000 SKUs", &table);
    let peak = peaks.into_iter().fold(f64::NAN, f64::max);
    report.target("worker's memory after an outage", "under 150 MB", format!("{peak:.0} MB"), peak < 150.0);
    let peak = plan.repeat(|| peak_on_compressed_records(plan.events(12_000))).into_iter().fold(f64::NAN, f64::max);
    report.target(
        "the same, for 12,000 records of 50 KB in zstd",
        "under 300 MB",
        format!("{peak:.0} MB"),
        peak < 300.0,
    );
}

/// They shrink about two thousand times.
fn peak_on_compressed_records(count: u64) -> f64 {
    let (pool, padding) = (Pool::new("bench").init(), "x".repeat(50_000));
    pool.kafka.send_compressed((0..count).map(|id| pool.record(&paid(&id.to_string()).with("note", padding.as_str()))));
    let worker = pool.worker();
    pool.wait_for_entries(count);
    peak_megabytes(worker.pid())
}

pub fn modes(plan: &Plan, report: &mut Report) {
    let mut table = Table::new(["decided in", "workers", "events a second", "with Redis and MySQL 1 ms further away"]);
    for (mode, label) in [("redis", "Redis"), ("mysql", "MySQL")] {
        for workers in [1, 3] {
            let [near, far] = [false, true].map(|delay| {
                let mut shop = Shop::open(CATALOGUE, Setup { mode, workers, delay, ..Setup::USUAL });
                whole(rate(&plan.repeat(|| shop.run(plan.events(80_000)))))
            });
            table.row([label.to_owned(), workers.to_string(), near, far]);
        }
    }
    report.write("modes", "Where decisions are made, on 10,000 SKUs", &table);
}

/// The backlogs whose memory is measured are also what grows the ledger.
pub fn growth(plan: &Plan, report: &mut Report) {
    let mut shop = Shop::open(CATALOGUE, Setup::USUAL);
    let mut table =
        Table::new(["ledger at the start", "backlog", "events a second", "worker's peak, MB", "Redis afterwards, MB"]);
    let mut stage = |ledger: u64, backlog: u64| {
        while let Some(missing @ 2..) = plan.events(ledger).checked_sub(shop.pool.head()) {
            shop.run(missing.min(1_000_000) / 2 * 2);
        }
        let head = shop.pool.head();
        let runs = plan.repeat(|| shop.run(plan.events(backlog)));
        let (worker, redis) = (median(&runs, |run| run.worker_megabytes), redis_megabytes(&shop.pool));
        let counts = [head as f64, plan.events(backlog) as f64, rate(&runs), worker].map(whole);
        table.row(counts.into_iter().chain([format!("{redis:.2}")]));
        report.script_call(longest_script(&runs));
        (rate(&runs), worker, redis)
    };
    let (_, early_peak, early_redis) = stage(0, 100_000);
    let (small_ledger, ..) = stage(500_000, 150_000);
    let (_, peak, _) = stage(0, 1_000_000);
    let (large_ledger, _, late_redis) = stage(5_000_000, 150_000);
    report.write("growth", "As the ledger grows, on 10,000 SKUs", &table);

    let kept = 100.0 * large_ledger / small_ledger;
    report.target("5 million entries, against 500,000", "80% or more", format!("{kept:.0}%"), kept >= 80.0);
    report.target("worker's memory, backlog of a million", "under 150 MB", format!("{peak:.0} MB"), peak < 150.0);
    // Two peaks never match to the megabyte.
    let is_bounded = peak <= early_peak * 1.1;
    report.target("the same, backlog of 100,000", "within 10% of that", format!("{early_peak:.0} MB"), is_bounded);
    report.target(
        "Redis's memory after over a million orders",
        "follows the items: under twice that after the first backlogs",
        format!("{late_redis:.2} MB, against {early_redis:.2} MB"),
        late_redis < early_redis * 2.0,
    );
}

fn rate(runs: &[Run]) -> f64 {
    median(runs, |run| run.rates.events)
}

fn cpu(runs: &[Run]) -> impl Iterator<Item = String> {
    (0..PROCESSES.len()).map(|process| format!("{:.1}", median(runs, |run| run.cpu[process])))
}

fn longest_script(runs: &[Run]) -> f64 {
    median(runs, |run| run.script_millis.longest)
}

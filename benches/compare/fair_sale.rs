//! The sections on limits for each customer, checkout and the storefront.

use std::time::Duration;

use crate::backlog::CATALOGUE;
use crate::load::{self, Answers, Request};
use crate::pairs::Pairs;
use crate::report::{Report, Table, median, whole};
use crate::shop::{Setup, Shop};
use crate::usage::redis_megabytes;
use crate::workload::{CATALOGUE_SKUS, Workload, sku};
use crate::{Plan, alternatives};

const LIMITED: Setup = Setup { is_limited: true, ..Setup::USUAL };
const SERVING: Setup = Setup { serves_http: true, ..Setup::USUAL };
const CHECKOUT_CLIENTS: [usize; 5] = [1, 16, 64, 256, 512];
const FLOOD_CLIENTS: usize = 128;

pub fn customer_limit(plan: &Plan, report: &mut Report) {
    let rate = |setup| Shop::open(Workload::Hot, setup).run(plan.events(200_000)).rates.events;
    let pairs = Pairs::run(plan, |is_baseline| rate(if is_baseline { Setup::USUAL } else { LIMITED }));
    let mut table = Table::new(["events a second, with no limit", "with a limit", "ratio", "spread"]);
    table.row(pairs.cells());
    report.write("customer-limit", "One hot SKU, each order from another customer", &table);
    let kept = 100.0 * pairs.ratio();
    report.target(
        "a hot SKU with a limit, against the same without",
        "70% or more",
        format!("{kept:.0}%"),
        kept >= 70.0,
    );
}

pub fn customers(plan: &Plan, report: &mut Report) {
    let (mut shop, mut so_far) = (Shop::open(Workload::Hot, LIMITED), 0);
    let mut table = Table::new(["customers so far", "Redis's peak, MB", "afterwards, MB"]);
    let [few, many] = [200_000, 800_000].map(|more| {
        let (more, mut peak) = (plan.events(more), 0.0_f64);
        shop.run_while(more, |shop| shop.watch_results(more, || peak = peak.max(redis_megabytes(&shop.pool))));
        so_far += more;
        table.row([whole(so_far as f64), format!("{peak:.2}"), format!("{:.2}", redis_megabytes(&shop.pool))]);
        peak
    });
    report.write("customers", "The pool's memory in Redis, on one SKU with a limit", &table);
    report.target(
        "Redis's peak with a million customers under a limit",
        "follows the items: under twice that with 200,000",
        format!("{many:.2} MB, against {few:.2} MB"),
        many < few * 2.0,
    );
}

pub fn checkout(plan: &Plan, report: &mut Report) {
    let mut shop = Shop::open(Workload::Hot, SERVING);
    let mut table = Table::new(["clients", "orders a second", "p50, ms", "p99, ms"]);
    let rates = CHECKOUT_CLIENTS.map(|clients| {
        let runs = plan.repeat(|| shop.check_out(clients, plan.time(Duration::from_secs(2))));
        let millis = |percent| format!("{:.1}", median(&runs, |run| run.percentile_millis(percent)));
        let rate = median(&runs, |run| run.per_second);
        table.row([clients.to_string(), whole(rate), millis(50), millis(99)]);
        (rate as u64, clients)
    });
    report.write("checkout", "POST /v1/orders, on one hot SKU", &table);

    let (best, mut update) = (rates.into_iter().max().unwrap().1, alternatives::conditional_update(plan));
    let mut post = || shop.check_out(best, plan.time(Duration::from_secs(4))).per_second;
    let pairs = Pairs::run(plan, |is_baseline| if is_baseline { update() } else { post() });
    let mut table = Table::new(["conditional UPDATE, a second", &format!("POST, {best} clients"), "ratio", "spread"]);
    table.row(pairs.cells());
    report.write("checkout-ratio", "Each at its best concurrency", &table);
    let (what, ratio) = ("POST /v1/orders on a hot SKU, against the conditional UPDATE", pairs.ratio());
    report.target(what, "10 times or more", format!("{ratio:.1} times"), ratio >= 10.0);
}

pub fn storefront(plan: &Plan, report: &mut Report) {
    let columns =
        ["sale", "SKUs a read", "reads a second", "events a second, alone", "in the flood", "ratio", "spread"];
    let mut table = Table::new(columns);
    let ratios = [(Workload::Hot, 1, 150_000), (CATALOGUE, 200, 80_000)].map(|(workload, skus, events)| {
        let (mut shop, events, mut floods) = (Shop::open(workload, SERVING), plan.events(events), Vec::new());
        let pairs = Pairs::run(plan, |is_baseline| {
            let run = shop.run_while(events, |shop| floods.extend((!is_baseline).then(|| flood(shop, skus, events))));
            run.rates.events
        });
        let reads = whole(median(&floods, |flood| flood.per_second));
        table.row([workload.name().to_owned(), skus.to_string(), reads].into_iter().chain(pairs.cells()));
        pairs.ratio()
    });
    report.write("storefront", &format!("A sale, while {FLOOD_CLIENTS} clients read stock without a pause"), &table);
    let kept = 100.0 * ratios.into_iter().fold(f64::NAN, f64::min);
    report.target("a sale in a flood of stock reads, against none", "80% or more", format!("{kept:.0}%"), kept >= 80.0);
}

/// Reads the hot SKU, or else other pages of the catalogue each time, until so many results are out.
fn flood(shop: &Shop, skus: u32, results: u64) -> Answers {
    let page = |page| String::from_iter((page * skus..(page + 1) * skus).map(|number| format!("sku={}&", sku(number))));
    let pages = Vec::from_iter((0..if skus == 1 { 1 } else { CATALOGUE_SKUS / skus }).map(page));
    let read = move |count| Request::Read(format!("/v1/stock?{}", pages[count as usize % pages.len()]));
    load::during(shop.address(), FLOOD_CLIENTS, read, || shop.watch_results(results, || ()))
}

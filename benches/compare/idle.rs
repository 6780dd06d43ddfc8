//! What a pool costs while nobody buys.

use std::time::Duration;

use crate::Plan;
use crate::backlog::CATALOGUE;
use crate::pairs::Pairs;
use crate::report::{Report, Table, median};
use crate::shop::{Setup, Shop};
use crate::support::process::Worker;
use crate::usage::cpu_micros;

/// Of the worker, Redis, MySQL and Kafka, in percent of a core.
type Load = [f64; 4];

pub fn section(plan: &Plan, report: &mut Report) {
    let builds = plan.builds(Setup::USUAL);
    let runs = plan.alternate(&builds, |setup| {
        let mut shop = Shop::open(CATALOGUE, *setup);
        // As it is by default, so that the worker also probes its servers.
        shop.pool.set("http.listen", "127.0.0.1:0");
        let workers = shop.start_workers();
        let with_worker = load(&workers, plan);
        workers.into_iter().for_each(|worker| drop(worker.stop()));
        (with_worker, load(&[], plan))
    });
    let added = |(with, without): &(Load, Load)| with.iter().sum::<f64>() - without.iter().sum::<f64>();
    let mut table = Table::new(["build", "worker", "Redis", "MySQL", "Kafka", "the servers with no worker", "added"]);
    for (setup, runs) in builds.iter().zip(&runs) {
        let parts = (0..4).map(|process| median(runs, |run| run.0[process]));
        let figures = parts.chain([median(runs, |run| run.1.iter().sum()), median(runs, added)]);
        table.row([plan.name_of(*setup).to_owned()].into_iter().chain(figures.map(|it| format!("{it:.2}"))));
    }
    report.write("idle", "An idle pool's CPU, in percent of a core", &table);
    if let [own, other] = &runs[..] {
        let what = format!("the CPU that an idle pool adds, against {}", plan.against);
        report.ratio(&what, &Pairs::of(other, own, added), 0.0..=0.33);
    }
}

fn load(workers: &[Worker], plan: &Plan) -> Load {
    // MySQL goes on flushing for a while after the opening stock.
    std::thread::sleep(plan.time(Duration::from_secs(5)));
    let (pids, time) = (Vec::from_iter(workers.iter().map(Worker::pid)), plan.time(Duration::from_secs(15)));
    let before = cpu_micros(&pids);
    std::thread::sleep(time);
    let after = cpu_micros(&pids);
    std::array::from_fn(|process| 100.0 * (after[process] - before[process]) / time.as_micros() as f64)
}

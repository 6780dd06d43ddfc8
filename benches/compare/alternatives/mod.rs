//! The usual designs, each at the concurrency that suits it best.

mod designs;
mod rig;

use std::time::Duration;

pub use designs::Design;
use rig::{Rig, Trial};

use crate::Plan;
use crate::report::{Report, Table, median, whole};
use crate::support::PATIENCE;
use crate::workload::Workload;

const EVENTS: u64 = 60_000;
const CONCURRENCIES: [usize; 5] = [1, 4, 16, 64, 256];

/// These designs get through few events in a run, so payments follow closely to give them the same mix as stockd.
const CATALOGUE: Workload = Workload::Catalogue { lag: 300 };

pub fn section(plan: &Plan, report: &mut Report) {
    let events = plan.events(EVENTS);
    let mut table = Table::new(["design", "workload", "events a second", "best concurrency"]);
    for workload in [Workload::Hot, CATALOGUE] {
        let mut rig = Rig::new(workload, events);
        for design in Design::ALL {
            let best = best_trial(&mut rig, design, workload, plan);
            let rate = median(&plan.repeat(|| rig.run(best)), |rates| rates.events);
            table.row([design.name(), workload.name(), &whole(rate), &best.concurrency.to_string()]);
            report.rate(design.name(), workload, rate);

            if workload == Workload::Hot {
                // About a second's worth of units, and twice as many buyers.
                let units = (plan.events(rate as u64) / 100 * 100).clamp(100, events / 2);
                let sale = Trial { stock: Workload::Sellout { units }, events: 2 * units, time: PATIENCE, ..best };
                let healthy = plan.repeat(|| rig.run(sale));
                let lossy = plan.repeat(|| rig.run(Trial { lose_writes: true, ..sale }));
                report.sellout(design.name(), units, &healthy, &lossy);
            }
        }
    }
    report.write("alternatives", "The usual designs", &table);
}

/// Each call gives the events a second of another run on one hot SKU.
pub fn conditional_update(plan: &Plan) -> impl FnMut() -> f64 {
    let mut rig = Rig::new(Workload::Hot, plan.events(EVENTS));
    let best = best_trial(&mut rig, Design::ConditionalUpdate, Workload::Hot, plan);
    move || rig.run(best).events
}

fn best_trial(rig: &mut Rig, design: Design, stock: Workload, plan: &Plan) -> Trial {
    let trial = |concurrency, millis| {
        let time = plan.time(Duration::from_millis(millis));
        Trial { design, concurrency, stock, events: plan.events(EVENTS), time, lose_writes: false }
    };
    trial(CONCURRENCIES.into_iter().max_by_key(|&count| rig.run(trial(count, 700)).events as u64).unwrap(), 2_000)
}

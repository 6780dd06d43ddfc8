//! The checkout against another commit. Their runs alternate, so that the machine's drift falls on both.

use std::path::Path;

use crate::report::{Report, Table, median, whole};
use crate::sections::{CATALOGUE, OUTAGES, latencies, percentile};
use crate::shop::{Setup, Shop};
use crate::support::process::binary_of;
use crate::workload::Workload;
use crate::{Plan, Section};

pub const SECTIONS: &[Section] = &[Section::Catalogue, Section::Hot, Section::Latency, Section::Outage];

struct Comparison<'a> {
    plan: &'a Plan,
    other: &'static Path,
    table: Table,
}

pub fn compare(commit: &str, sections: &[Section], plan: &Plan, report: &Report) {
    let table = Table::new(["what", commit, "checkout", "ratio", "spread"]);
    let mut comparison = Comparison { plan, other: Box::leak(binary_of(commit).into_boxed_path()), table };
    let events = plan.events(200_000);
    for section in sections {
        match section {
            Section::Catalogue | Section::Hot => {
                let workload = if *section == Section::Hot { Workload::Hot } else { CATALOGUE };
                let rate = |setup| Shop::open(workload, setup).run(events).rates.events;
                comparison.add(&format!("events a second, {}", workload.name()), Setup::USUAL, rate);
            }
            Section::Latency => {
                for per_second in [1_000, 5_000] {
                    let p50 = |setup| percentile(&latencies(per_second, setup, plan), 50);
                    comparison.add(&format!("p50 in ms, at {} a second", whole(per_second as f64)), Setup::USUAL, p50);
                }
            }
            _ => {
                for (name, setup) in OUTAGES {
                    let rate = |setup| Shop::open(CATALOGUE, setup).run_after_outage(events).rates.events;
                    comparison.add(&format!("events a second after an outage, {name}"), setup, rate);
                }
            }
        }
    }
    report.write("against", &format!("The checkout against {commit}"), &comparison.table);
}

impl Comparison<'_> {
    /// The ratio is the median of those of the pairs of runs, and the spread their range.
    fn add(&mut self, what: &str, setup: Setup, measure: impl Fn(Setup) -> f64) {
        let (other, mut is_other_first) = (Setup { binary: Some(self.other), ..setup }, false);
        let pairs = self.plan.repeat(|| {
            is_other_first = !is_other_first;
            let early = is_other_first.then(|| measure(other));
            let own = measure(setup);
            (early.unwrap_or_else(|| measure(other)), own)
        });
        let ratio = |(other, own): &(f64, f64)| own / other;
        let [least, most] = [f64::min, f64::max].map(|pick| pairs.iter().map(ratio).fold(f64::NAN, pick));
        let (theirs, ours) = (whole(median(&pairs, |pair| pair.0)), whole(median(&pairs, |pair| pair.1)));
        let row =
            [what.into(), theirs, ours, format!("{:.2}", median(&pairs, ratio)), format!("{least:.2} to {most:.2}")];
        eprintln!("{}", row.join("  "));
        self.table.row(row);
    }
}

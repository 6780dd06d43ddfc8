//! The time from an event to its result, beside the floor's.

use std::collections::HashMap;
use std::time::Duration;

use crate::pairs::Pairs;
use crate::report::{Report, Table, median, whole};
use crate::shop::{Setup, Shop};
use crate::workload::{Event, Workload};
use crate::{Plan, floor};

/// Whole milliseconds, sorted.
pub struct Latencies(Vec<i64>);

pub fn section(plan: &Plan, report: &mut Report) {
    let mut table = Table::new(["events a second", "of", "p50, ms", "p90, ms", "p99, ms"]);
    for (per_second, most) in [(1_000, 1.5), (5_000, 2.5)] {
        let count = plan.time(Duration::from_secs(10)).as_millis() as u64 * per_second / 1_000;
        let workload = Workload::Catalogue { lag: per_second };
        let relays = Vec::from_iter([None].into_iter().chain(plan.builds(Setup::USUAL).into_iter().map(Some)));
        let runs = plan.alternate(&relays, |relay| match *relay {
            Some(setup) => Shop::open(workload, setup).latencies(count, per_second),
            None => floor::latencies(workload, count, per_second),
        });
        let rate = whole(per_second as f64);
        for (relay, runs) in relays.iter().zip(&runs) {
            let millis = [50, 90, 99].map(|percent| format!("{:.1}", median(runs, |run| run.percentile(percent))));
            let name = relay.map_or("the floor", |setup| plan.name_of(setup));
            table.row([rate.clone(), name.into()].into_iter().chain(millis));
        }
        for (percent, most) in [(50, most), (99, 3.0)] {
            let pairs = Pairs::of(&runs[0], &runs[1], |run| run.percentile(percent));
            report.ratio(&format!("p{percent} at {rate} a second, against the floor"), &pairs, 0.0..=most);
        }
    }
    report.write("latency", "Event to result, on 10,000 SKUs", &table);
}

impl Latencies {
    /// Both times are in milliseconds since the Unix epoch.
    pub fn between(due: &HashMap<Event, i64>, arrivals: impl IntoIterator<Item = (Event, i64)>) -> Self {
        let mut millis = Vec::from_iter(arrivals.into_iter().map(|(event, at)| at - due[&event]));
        assert_eq!(millis.len(), due.len(), "every event has one result");
        millis.sort_unstable();
        Self(millis)
    }

    /// The broker rounds its times down, so those of one millisecond are taken to be spread evenly over it.
    fn percentile(&self, percent: usize) -> f64 {
        let (sorted, rank) = (&self.0, self.0.len() * percent / 100);
        let [first, end] = [0, 1].map(|more| sorted.partition_point(|millis| *millis < sorted[rank] + more));
        sorted[rank] as f64 + (rank - first) as f64 / (end - first) as f64
    }
}

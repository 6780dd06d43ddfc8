//! Times stockd beside the usual designs, from an event in Kafka to its result in Kafka. Run it with `scripts/bench`.

#[path = "../../tests/support/mod.rs"]
mod support;

mod against;
mod alternatives;
mod chart;
mod delay;
mod fair_sale;
mod input;
mod limit;
mod load;
mod look_ups;
mod pairs;
mod published;
mod report;
mod rollback;
mod sections;
mod shop;
mod usage;
mod workload;

use std::time::{Duration, Instant};

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, ValueEnum};

use report::Report;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Section {
    /// stockd on 10,000 SKUs, with two-line orders that are created and then paid
    Catalogue,
    /// MySQL's rate for bare batched inserts
    Limit,
    /// stockd on one SKU with enough stock
    Hot,
    /// stockd on one SKU that sells out, with and without Redis losing writes
    Sellout,
    /// The time from event to result at up to 5,000 events a second
    Latency,
    /// A million events that waited for a worker, on 180 partitions
    Outage,
    /// The usual designs on the three workloads
    Alternatives,
    /// Redis mode and MySQL mode, one worker and three, with and without added delay
    Modes,
    /// Throughput and memory as the ledger grows to 5 million entries
    Growth,
    /// One hot SKU with a limit for each customer, against the same without
    CustomerLimit,
    /// Redis's memory with a million customers under a limit
    Customers,
    /// POST /v1/orders on one hot SKU, against the conditional UPDATE
    Checkout,
    /// A sale in a flood of stock reads, against the same with none
    Storefront,
    /// 10,000 SKUs through a jq program, as Avro and as Protobuf, against the native shape
    Input,
    /// Look-ups and the sales report on a million entries, and what their index costs
    LookUps,
}

/// Writes Markdown tables and a chart to target/bench/.
#[derive(Parser)]
#[command(bin_name = "scripts/bench")]
struct Plan {
    /// Which sections to run [default: all]
    sections: Vec<Section>,
    /// Alternate with a build of this commit, and print the ratios; for catalogue, hot, latency and outage
    #[arg(long, value_name = "COMMIT")]
    against: Option<String>,
    /// Each figure is the median of this many runs
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    /// Shrink every run fiftyfold: this checks the benchmark, and its figures mean nothing
    #[arg(long)]
    quick: bool,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

impl Plan {
    fn events(&self, full: u64) -> u64 {
        if self.quick { full / 50 } else { full }
    }

    fn time(&self, full: Duration) -> Duration {
        if self.quick { full / 50 } else { full }
    }

    fn repeat<T>(&self, run: impl FnMut() -> T) -> Vec<T> {
        std::iter::repeat_with(run).take(self.runs.into()).collect()
    }
}

fn main() {
    let plan = Plan::parse();
    let mut report = Report::new();
    if let Some(commit) = &plan.against {
        if !plan.sections.iter().all(|section| against::SECTIONS.contains(section)) {
            Plan::command()
                .error(ErrorKind::ArgumentConflict, "--against takes catalogue, hot, latency and outage")
                .exit();
        }
        let sections = if plan.sections.is_empty() { against::SECTIONS } else { &plan.sections };
        return against::compare(commit, sections, &plan, &report);
    }
    for section in if plan.sections.is_empty() { Section::value_variants() } else { &plan.sections } {
        let started = Instant::now();
        let run = match section {
            Section::Catalogue => sections::catalogue,
            Section::Limit => limit::section,
            Section::Hot => sections::hot,
            Section::Sellout => sections::sellout,
            Section::Latency => sections::latency,
            Section::Outage => sections::outage,
            Section::Alternatives => alternatives::section,
            Section::Modes => sections::modes,
            Section::Growth => sections::growth,
            Section::CustomerLimit => fair_sale::customer_limit,
            Section::Customers => fair_sale::customers,
            Section::Checkout => fair_sale::checkout,
            Section::Storefront => fair_sale::storefront,
            Section::Input => input::section,
            Section::LookUps => look_ups::section,
        };
        run(&plan, &mut report);
        eprintln!("{section:?} took {:.0?}\n", started.elapsed());
    }
    report.finish();
}

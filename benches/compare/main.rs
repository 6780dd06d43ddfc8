//! Times stockd beside the usual designs, from an event in Kafka to its result in Kafka. Run it with `scripts/bench`.

#[path = "../../tests/support/mod.rs"]
mod support;

mod alternatives;
mod backlog;
mod chart;
mod delay;
mod fair_sale;
mod floor;
mod idle;
mod input;
mod latency;
mod limit;
mod load;
mod look_ups;
mod pairs;
mod published;
mod report;
mod rollback;
mod shop;
mod usage;
mod workload;

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use clap::{Parser, ValueEnum};

use report::{Report, STOCKD};
use shop::Setup;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Section {
    /// stockd on 10,000 SKUs, with two-line orders that are created and then paid
    Catalogue,
    /// MySQL's rate for bare batched inserts
    Limit,
    /// stockd on one SKU with enough stock
    Hot,
    /// stockd on one SKU that is sold out
    SoldOut,
    /// stockd on 10,000 SKUs, with amendments, cancellations, shipments, returns and deliveries too
    Day,
    /// stockd on one SKU that sells out, with and without Redis losing writes
    Sellout,
    /// The time from event to result, beside that of a relay that decides nothing
    Latency,
    /// The CPU that a pool takes with no events
    Idle,
    /// One, two and four pools on the same servers
    Pools,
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
    /// The commit whose build catalogue, hot, sold-out, latency and idle alternate with
    #[arg(long, value_name = "COMMIT", default_value = "2c27d52")]
    against: String,
    /// Run the checkout alone
    #[arg(long, conflicts_with = "against")]
    alone: bool,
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

    /// Gives each one's runs. They take turns, and each round starts with another.
    fn alternate<S, T>(&self, subjects: &[S], mut run: impl FnMut(&S) -> T) -> Vec<Vec<T>> {
        let mut runs = Vec::from_iter(subjects.iter().map(|_| Vec::new()));
        for round in 0..usize::from(self.runs) {
            for index in (round..round + subjects.len()).map(|turn| turn % subjects.len()) {
                runs[index].push(run(&subjects[index]));
            }
        }
        runs
    }

    /// The checkout, and then the other commit.
    fn builds(&self, setup: Setup) -> Vec<Setup> {
        static OTHER: OnceLock<PathBuf> = OnceLock::new();
        let other = (!self.alone).then(|| OTHER.get_or_init(|| support::process::binary_of(&self.against)));
        [setup].into_iter().chain(other.map(|binary| Setup { binary: Some(binary), ..setup })).collect()
    }

    fn name_of(&self, setup: Setup) -> &str {
        setup.binary.map_or(STOCKD, |_| &self.against)
    }
}

fn main() {
    let plan = Plan::parse();
    let mut report = Report::new();
    for section in if plan.sections.is_empty() { Section::value_variants() } else { &plan.sections } {
        let started = Instant::now();
        let run = match section {
            Section::Catalogue => backlog::catalogue,
            Section::Limit => limit::section,
            Section::Hot => backlog::hot,
            Section::Sellout => backlog::sellout,
            Section::SoldOut => backlog::sold_out,
            Section::Day => backlog::day,
            Section::Latency => latency::section,
            Section::Idle => idle::section,
            Section::Pools => backlog::pools,
            Section::Outage => backlog::outage,
            Section::Alternatives => alternatives::section,
            Section::Modes => backlog::modes,
            Section::Growth => backlog::growth,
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

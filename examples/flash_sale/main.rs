//! A flash sale through the real binary, on the servers of `scripts/services`. Run it with `scripts/demo`.

#[path = "../../tests/support/mod.rs"]
mod support;

mod books;
mod trickle;

use std::time::{Duration, Instant};

use clap::Parser;

use support::events::{cancelled, created, paid};
use support::pool::Pool;
use support::wait_until;

const SKU: &str = "CONSOLE";
const UNITS: u64 = 500;
const BUYERS: u64 = 10_000;
const LATECOMERS: u64 = 120;
const STATUS_PAGE: &str = "127.0.0.1:9464";

/// Runs a flash sale, and checks that the books balance.
#[derive(Parser)]
#[command(bin_name = "scripts/demo")]
struct Options {
    /// Afterwards keep a worker and a trickle of orders going, to look at the status page [default: 30 minutes]
    #[arg(long, value_name = "MINUTES", num_args = 0..=1, default_missing_value = "30")]
    stay: Option<u16>,
}

fn main() -> anyhow::Result<()> {
    let Options { stay } = Options::parse();
    let pool = Pool::new("demo")
        .with("holds.duration", "5s")
        .with("holds.grace", "1s")
        .with("holds.recovery_grace", "1s")
        .with("http.listen", if stay.is_some() { STATUS_PAGE } else { "off" })
        .init();
    pool.stock(SKU, UNITS);
    let worker = pool.worker();
    sale(&pool);
    books::print_and_check(&pool)?;
    if let Some(minutes) = stay {
        trickle::run(&pool, Duration::from_mins(minutes.into()))?;
    }
    worker.stop();
    Ok(())
}

fn sale(pool: &Pool) {
    let started = Instant::now();
    let tell = |news: String| eprintln!("{:5.1} s  {news}", started.elapsed().as_secs_f64());

    tell(format!("{BUYERS} buyers rush for {UNITS} units"));
    pool.send((0..BUYERS).map(|buyer| created(&format!("buyer-{buyer}"), SKU, 1)));
    pool.wait_for_entries(1 + BUYERS);

    let holders = pool.select("order_id", "stock_ledger", "AND type = 'stock.reserved'");
    let holders: Vec<_> = holders.iter().filter_map(|row| row["order_id"].as_str()).collect();
    let tenths = |from: usize, to: usize| &holders[holders.len() * from / 10..holders.len() * to / 10];
    let (payers, cancellers, late_payers) = (tenths(0, 7), tenths(7, 8), tenths(8, 9));
    tell(format!("{} get a hold; {} of them pay and {} cancel", holders.len(), payers.len(), cancellers.len()));
    pool.send(payers.iter().map(|id| paid(id)).chain(cancellers.iter().map(|id| cancelled(id))));
    wait_until("the unpaid holds to expire", || pool.level(SKU).reserved == 0);

    tell(format!("the other holds have expired, and {LATECOMERS} latecomers buy freed units"));
    let mut entries = pool.head() + 2 * LATECOMERS;
    let latecomers = (0..LATECOMERS).map(|buyer| format!("latecomer-{buyer}"));
    pool.send(latecomers.flat_map(|id| [created(&id, SKU, 1), paid(&id)]));
    pool.wait_for_entries(entries);

    tell(format!("{} pay after their holds ended, with {} units left", late_payers.len(), pool.level(SKU).on_hand));
    entries += late_payers.len() as u64;
    pool.send(late_payers.iter().map(|id| paid(id)));
    wait_until("the last result", || pool.results().len() as u64 >= entries);
}

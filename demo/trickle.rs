//! An ordinary day's trade, so that the status page has something to show.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use tokio::signal::unix::{SignalKind, signal};

use crate::STATUS_PAGE;
use crate::support::block_on;
use crate::support::events::{cancelled, created, paid, stock_adjusted};
use crate::support::pool::Pool;

const SKUS: [&str; 8] = ["KETTLE", "TEAPOT", "MUG-BLUE", "MUG-RED", "GRINDER", "SCALE", "FILTERS", "THERMOS"];
const TICK: Duration = Duration::from_millis(250);
const TICKS_BETWEEN_DELIVERIES: u64 = 240;
/// Buyers make up their minds once so many others have ordered after them.
const UNDECIDED: usize = 40;

pub fn run(pool: &Pool, limit: Duration) -> anyhow::Result<()> {
    let mut interrupt = block_on(async { signal(SignalKind::interrupt()) })?;
    explain(pool, limit)?;
    let (started, mut random, mut undecided) = (Instant::now(), fastrand::Rng::with_seed(1), VecDeque::new());
    for tick in (0..).take_while(|_| started.elapsed() < limit) {
        let mut events = Vec::new();
        if tick % TICKS_BETWEEN_DELIVERIES == 0 {
            events.extend(SKUS.map(|sku| stock_adjusted(&format!("delivery-{tick}-{sku}"), sku, random.i64(120..260))));
        }
        for buyer in 0..random.u8(2..10) {
            let id = format!("order-{tick}-{buyer}");
            events.push(created(&id, SKUS[random.usize(..SKUS.len())], 1));
            undecided.push_back(id);
        }
        let decided = undecided.drain(..undecided.len().saturating_sub(UNDECIDED));
        events.extend(decided.filter_map(|id| match random.u8(..10) {
            0 => None,
            1 => Some(cancelled(&id)),
            _ => Some(paid(&id)),
        }));
        pool.send(events);
        if block_on(async { tokio::time::timeout(TICK, interrupt.recv()).await }).is_ok() {
            break;
        }
    }
    Ok(())
}

fn explain(pool: &Pool, limit: Duration) -> anyhow::Result<()> {
    let command = pool.command(&[]);
    let export = |(name, value): (&std::ffi::OsStr, Option<&std::ffi::OsStr>)| {
        Some(format!("export {}='{}'\n", name.display(), value?.display()))
    };
    let settings = pool.dir.path().join("settings.sh");
    std::fs::write(&settings, command.get_envs().filter_map(export).collect::<String>())?;

    println!("\nStatus page:  http://{STATUS_PAGE}/  (try the order buyer-0)");
    println!("Commands:     . {} && {} status", settings.display(), command.get_program().display());
    println!("Orders trickle in for {} minutes, or until Ctrl-C.", limit.as_secs() / 60);
    Ok(())
}

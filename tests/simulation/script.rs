//! What `scripts/simulate` runs. It is told what to do in variables, as the test harness takes the arguments.

use std::{
    env,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use super::run::{Failure, Totals, run};

#[test]
#[ignore = "run scripts/simulate"]
fn simulate() {
    let number = |name| env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let first = number("SIMULATE_SEED").unwrap_or_else(|| fastrand::u32(..).into());
    let outcome = match number("SIMULATE_MINUTES") {
        Some(minutes) => {
            println!("seeds from {first}");
            search(first, Duration::from_mins(minutes))
        }
        None => {
            println!("seed {first}");
            run(first)
        }
    };
    match &outcome {
        Ok(totals) => println!("{totals}"),
        Err(failure) => println!("{failure}"),
    }
    // Before the harness adds a last line of its own.
    std::process::exit(outcome.is_err().into());
}

/// One seed after another on each core. Of those that fail, it gives the first.
fn search(first: u64, length: Duration) -> Result<Totals, Failure> {
    let (started, next, totals) = (Instant::now(), AtomicU64::new(first), Mutex::new(Totals::default()));
    let failures = Mutex::new(Vec::new());
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while started.elapsed() < length && failures.lock().unwrap().is_empty() {
                    match run(next.fetch_add(1, Relaxed)) {
                        Ok(more) => totals.lock().unwrap().add(more),
                        Err(failure) => failures.lock().unwrap().push(failure),
                    }
                }
            });
        }
    });
    let failure = failures.into_inner().unwrap().into_iter().min_by_key(|failure| failure.seed);
    failure.map_or(Ok(totals.into_inner().unwrap()), Err)
}

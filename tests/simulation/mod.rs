//! The real engine, worker, rules and Lua in one thread, on a simulated clock, against servers in memory.
//!
//! A seed chooses the settings, the load, the faults and every delay, and so gives the same run every time. It is part
//! of the library's tests, since nothing that it drives is public. `scripts/simulate` runs it.

#[allow(dead_code)]
#[path = "../faults/checker/mod.rs"]
mod checker;
#[allow(dead_code)]
#[path = "../faults/sale/load/mod.rs"]
mod load;

mod conformance;
mod faults;
mod layout;
mod levels;
mod process;
mod run;
mod script;
mod servers;
mod shop;
mod verdict;
mod world;

use faults::Fault;
use run::{Totals, run};
use strum::VariantArray;

/// As in the binary. It saves a fifth of the time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Each meets a bug that the first seeds miss. A change to the simulation or the protocol gives a seed another run.
const SEEDS_THAT_FAILED: &[u64] = &[136, 157];

#[test]
fn a_fixed_set_of_seeds_keeps_every_promise() {
    let mut totals = Totals::default();
    for seed in (1..=12).chain(SEEDS_THAT_FAILED.iter().copied()) {
        totals.add(run(seed).unwrap_or_else(|failure| panic!("{failure}")));
    }
    assert_eq!(Vec::from_iter(totals.faults.into_keys()), Fault::VARIANTS, "some kind of fault never struck");
    for kind in checker::KINDS {
        assert!(totals.kinds.contains_key(kind), "the load never led to {kind}");
    }
}

#[test]
fn a_seed_always_gives_the_same_run_and_another_seed_another() {
    let digest = |seed| run(seed).unwrap_or_else(|failure| panic!("{failure}")).digest;
    let first = digest(4);
    assert_eq!(std::thread::spawn(move || digest(4)).join().unwrap(), first);
    assert_ne!(digest(5), first);
}

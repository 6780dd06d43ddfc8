//! Real workers sell through a storm of faults, and the checker then judges the whole history.
//!
//! The seed fixes the load, the order of the faults and their lengths. It cannot fix what a fault interrupts.

mod fault;
mod report;
mod rig;

use fastrand::Rng;

use crate::checker::{KINDS, kinds};
use crate::fallback::wait_for_mode;
use crate::sale::Sale;
use crate::servers::heavy_turn;
use crate::support::now;
use fault::{FAULTS, Fault};
use rig::Rig;

#[test]
fn one_fault_of_each_kind_breaks_no_promise() {
    Storm { seed: 1, faults: FAULTS.iter().collect(), events: 0, events_per_second: 300 }.run();
}

#[test]
#[ignore = "takes over ten minutes: run scripts/chaos"]
fn a_long_storm_breaks_no_promise() {
    let seed = std::env::var("CHAOS_SEED").map_or_else(|_| fastrand::u32(..).into(), |seed| seed.parse().unwrap());
    let faults: Vec<_> = FAULTS.iter().flat_map(|fault| std::iter::repeat_n(fault, fault.in_long_run)).collect();
    assert!(faults.len() >= 200);
    Storm { seed, faults, events: 1_000_000, events_per_second: 1_700 }.run();
}

struct Storm {
    seed: u64,
    faults: Vec<&'static Fault>,
    /// The least number to send. The faults are spread over them.
    events: usize,
    events_per_second: usize,
}

impl Storm {
    fn run(mut self) {
        let _turn = heavy_turn();
        println!("seed {}", self.seed);
        let mut rng = Rng::with_seed(self.seed);
        rng.shuffle(&mut self.faults);
        let mut rig = Rig::start(rng);
        let sale = Sale::with_load(&rig.pool, self.seed, self.events_per_second);

        let mut spans = Vec::new();
        for (number, &fault) in (1..).zip(&self.faults) {
            println!("{number}/{}: {}", self.faults.len(), fault.name);
            // A fault in Redis would prove nothing while an earlier one still has the pool deciding in MySQL.
            wait_for_mode(&rig.pool, "redis");
            let start = now();
            (fault.inject)(&mut rig, &sale);
            sale.wait_until_flowing();
            spans.push((fault, start..now()));
            rig.assert_workers_are_alive();
            sale.wait_for_events(self.events * number / self.faults.len());
        }

        let books = sale.finish(&rig.pool, rig.workers.drain(..));
        report::print(self.seed, &books, &spans);
        let kinds = kinds(&books.ledger);
        for kind in KINDS {
            assert!(kinds.contains_key(kind), "the load never led to {kind}");
        }
    }
}

//! An upgrade while a worker of the release is running.

use crate::released::COMMIT;
use crate::support::events::{With, created, paid};
use crate::support::pool::{Level, Pool};
use crate::support::process::{binary, binary_of};
use crate::support::{now, wait_until};

/// 1,000 orders, of which half are paid and half expire.
fn sell(pool: &Pool, round: &str) {
    let (order, head) = (|number| format!("{round}-{number}"), pool.head());
    let hold = |number| if number < 500 { 3_600 } else { 1 };
    pool.send((0..1_000).map(|number| created(&order(number), "TEA", 1).with("hold_seconds", hold(number))));
    pool.send((0..500).map(|number| paid(&order(number))));
    pool.wait_for_entries(head + 2_000);
}

#[test]
#[ignore = "builds the release: run scripts/test --test upgrade -- --ignored"]
fn a_worker_of_the_release_stays_right_through_an_upgrade() {
    let (old, new) = (binary_of(COMMIT), binary());
    for mode in ["redis", "mysql"] {
        let mut pool = Pool::new("beside").with("holds.grace", "0s").with("holds.recovery_grace", "0s");
        pool.binary.clone_from(&old);
        pool.ok(&["init"]);
        pool.ok(&["mode", mode]);
        pool.stock("TEA", 10_000);
        let old_worker = pool.worker();
        sell(&pool, "before");

        pool.binary.clone_from(&new);
        pool.ok(&["init"]);
        sell(&pool, "old-alone");
        pool.ok(&["expiry", "pause", "--for", "1h"]);
        pool.send([created("paused", "TEA", 1).with("hold_seconds", 1)]);
        pool.wait_for_status("paused", "reserved");
        let well_overdue = now() + 3_000;
        wait_until("the hold to be well overdue", || now() > well_overdue);
        assert_eq!(pool.status("paused").as_deref(), Some("reserved"));
        pool.ok(&["expiry", "resume"]);
        pool.wait_for_status("paused", "expired");

        let mut new_worker = pool.worker();
        sell(&pool, "old-leads");
        old_worker.stop();
        new_worker.wait_for_log("leading the pool");
        pool.binary.clone_from(&old);
        let old_worker = pool.worker();
        sell(&pool, "new-leads");
        new_worker.stop();
        sell(&pool, "rolled-back");
        old_worker.stop();

        for binary in [&old, &new] {
            pool.binary.clone_from(binary);
            pool.drain();
            pool.ok(&["reconcile", "--deep"]);
        }
        assert_eq!(pool.level("TEA"), Level { on_hand: 7_500, reserved: 0, sold: 2_500 });
        pool.audit().unwrap();
    }
}

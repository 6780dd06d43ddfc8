//! Redis losing its recent writes, as it does when it fails over to a replica that was behind.

use std::time::{Duration, Instant};

use crate::support::PATIENCE;
use crate::support::pool::Pool;

/// Copies a key when 30% of `units` have been decided, and puts the copy back at 50%.
pub fn lose_recent_writes(pool: &Pool, key: &str, units: u64, decided: impl Fn() -> u64) {
    let mut redis = pool.redis().unwrap();
    let started = Instant::now();
    let wait_for_percent = |percent| {
        while decided() * 100 < units * percent {
            assert!(started.elapsed() < PATIENCE, "the sale stalled");
            std::thread::sleep(Duration::from_millis(2));
        }
    };
    wait_for_percent(30);
    let copy: Vec<u8> = redis::cmd("DUMP").arg(key).query(&mut redis).unwrap();
    wait_for_percent(50);
    redis::cmd("RESTORE").arg(key).arg(0).arg(copy).arg("REPLACE").exec(&mut redis).unwrap();
}

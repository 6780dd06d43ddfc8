//! Waiting between attempts. The `backoff` crate is unmaintained, so no other module uses it.

use std::time::Duration;

use backoff::{ExponentialBackoff, ExponentialBackoffBuilder, backoff::Backoff as _};
use tokio::time::Instant;

const LONGEST_WAIT: Duration = Duration::from_millis(500);
/// A failure this long after the last one starts a new series.
const FORGET_AFTER: Duration = Duration::from_secs(2);

/// Waits that grow, and never give up.
pub struct Backoff {
    waits: ExponentialBackoff,
    last: Instant,
}

impl Default for Backoff {
    fn default() -> Self {
        let waits = ExponentialBackoffBuilder::new()
            .with_initial_interval(Duration::from_millis(5))
            .with_multiplier(2.0)
            .with_randomization_factor(0.0)
            .with_max_interval(LONGEST_WAIT)
            .with_max_elapsed_time(None)
            .build();
        Self { waits, last: Instant::now() }
    }
}

impl Backoff {
    pub async fn wait(&mut self) {
        if self.last.elapsed() > FORGET_AFTER {
            self.waits.reset();
        }
        // Unlike the crate's own jitter, the thread's generator can be seeded.
        let wait = self.waits.next_backoff().unwrap_or(LONGEST_WAIT).mul_f32(0.5 + fastrand::f32());
        tokio::time::sleep(wait).await;
        self.last = Instant::now();
    }
}

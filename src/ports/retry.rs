//! Waiting between attempts. The `backoff` crate is unmaintained, so no other module uses it.

use std::time::{Duration, Instant};

use backoff::{ExponentialBackoff, ExponentialBackoffBuilder, backoff::Backoff as _};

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
        tokio::time::sleep(self.waits.next_backoff().unwrap_or(LONGEST_WAIT)).await;
        self.last = Instant::now();
    }
}

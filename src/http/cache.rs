//! Keeps readings that scan many rows, so that no number of viewers can slow a sale.

use std::time::{Duration, Instant};

use tokio::sync::Mutex;

const SHORTEST_KEEP: Duration = Duration::from_millis(500);
const LONGEST_KEEP: Duration = Duration::from_secs(30);
/// A reading is kept for this many times as long as it took.
const KEEP_FACTOR: u32 = 20;

pub struct Cache<T, E>(Mutex<Option<(Instant, Result<T, E>)>>);

impl<T: Clone, E: Clone> Cache<T, E> {
    pub fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// Callers who come during a reading share it.
    pub async fn get(&self, read: impl Future<Output = Result<T, E>>) -> Result<T, E> {
        let mut kept = self.0.lock().await;
        if let Some((_, reading)) = kept.as_ref().filter(|(until, _)| Instant::now() < *until) {
            return reading.clone();
        }
        let started = Instant::now();
        let reading = read.await;
        let keep = if reading.is_ok() { started.elapsed() * KEEP_FACTOR } else { Duration::ZERO };
        *kept = Some((Instant::now() + keep.clamp(SHORTEST_KEEP, LONGEST_KEEP), reading.clone()));
        reading
    }
}

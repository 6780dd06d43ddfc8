//! Whether anything has happened in the pool lately. An idle pool's loops are all its cost, so they slow down.

use std::time::Duration;

use tokio::{sync::watch, time::Instant};

use crate::input::IDLE_AFTER;

/// When something last happened.
pub struct Activity(watch::Sender<Instant>);

/// How long a loop rests between its rounds.
#[derive(Clone, Copy)]
pub struct Cadence {
    pub busy: Duration,
    pub idle: Duration,
}

impl Cadence {
    pub const fn millis(busy: u64, idle: u64) -> Self {
        Self { busy: Duration::from_millis(busy), idle: Duration::from_millis(idle) }
    }
}

impl Default for Activity {
    fn default() -> Self {
        Self(watch::Sender::new(Instant::now()))
    }
}

impl Activity {
    /// For input that was handled, an entry or a failure.
    pub fn stir(&self) {
        self.0.send_replace(Instant::now());
    }

    pub fn is_busy(&self) -> bool {
        self.0.borrow().elapsed() < IDLE_AFTER
    }

    pub async fn rest(&self, cadence: Cadence) {
        if self.is_busy() { tokio::time::sleep(cadence.busy).await } else { self.rest_while_idle(cadence.idle).await }
    }

    /// It ends as soon as the pool is stirred.
    pub async fn rest_while_idle(&self, at_most: Duration) {
        let mut last = self.0.subscribe();
        drop(tokio::time::timeout(at_most, last.wait_for(|stirred| stirred.elapsed() < IDLE_AFTER)).await);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_rest_is_long_only_while_nothing_happens() {
        let activity = Activity::default();
        let rest = async || {
            let started = Instant::now();
            activity.rest(Cadence::millis(100, 2000)).await;
            started.elapsed().as_millis()
        };
        assert_eq!(rest().await, 100);
        tokio::time::sleep(IDLE_AFTER).await;
        assert_eq!(rest().await, 2000);
        let stir = async {
            tokio::time::sleep(Duration::from_millis(300)).await;
            activity.stir();
        };
        assert_eq!(tokio::join!(rest(), stir).0, 300);
        assert_eq!(rest().await, 100);
    }
}

//! How much of the journal one commit takes. Large commits are cheaper, but they keep the pool's lock from others, and
//! on a struggling server one could time out however often it is tried.

use std::time::Duration;

use tokio::time::Instant;

const LEAST_BYTES: usize = 128 << 10;
/// About 20,000 entries of two lines. With fewer in a commit, a backlog writes each level more often.
const MOST_BYTES: usize = 8 << 20;
const LONGEST_COMMIT: Duration = Duration::from_millis(2500);

pub struct Pace {
    bytes: usize,
}

pub struct Attempt {
    pub bytes: usize,
    started: Instant,
}

impl Default for Pace {
    fn default() -> Self {
        Self { bytes: 1 << 20 }
    }
}

impl Pace {
    /// An attempt that is never finished halves the next one.
    pub fn start(&mut self) -> Attempt {
        let bytes = self.bytes;
        self.bytes = (bytes / 2).max(LEAST_BYTES);
        Attempt { bytes, started: Instant::now() }
    }

    pub fn finish(&mut self, attempt: Attempt) {
        let room = LONGEST_COMMIT.div_duration_f64(attempt.started.elapsed()).min(2.0);
        self.bytes = ((attempt.bytes as f64 * room) as usize).clamp(LEAST_BYTES, MOST_BYTES);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commits_grow_while_they_are_quick_and_shrink_when_they_are_slow_or_fail() {
        let mut pace = Pace::default();
        let sizes = [Some(0), Some(0), Some(0), Some(4000), None, None, None].map(|millis| {
            let attempt = pace.start();
            if let Some(millis) = millis {
                pace.finish(Attempt { started: attempt.started - Duration::from_millis(millis), ..attempt });
            }
            (attempt.bytes as f64 / f64::from(1 << 20)).ceil() as u8
        });
        assert_eq!(sizes, [1, 2, 4, 8, 5, 3, 2]);
    }
}

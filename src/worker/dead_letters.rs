//! Sets bad records aside: in MySQL for the `dlq` commands, and on the dead-letter topic.

use std::time::{Duration, Instant};

use super::Worker;
use crate::{error::Result, kafka::DeadLetterSender, wire::DeadLetter};

/// A flood of bad records must not flood the log.
const LOG_EVERY: Duration = Duration::from_secs(10);

pub struct DeadLetters<'a> {
    worker: &'a Worker,
    sender: DeadLetterSender,
    logged: Option<Instant>,
}

impl<'a> DeadLetters<'a> {
    pub fn new(worker: &'a Worker) -> Self {
        Self { worker, sender: worker.kafka.dead_letter_sender(&worker.settings.topics.dead_letters), logged: None }
    }

    /// Succeeds once both have them.
    pub async fn send(&mut self, letters: Vec<DeadLetter>) -> Result<()> {
        let Some(DeadLetter { record, cause, .. }) = letters.first() else { return Ok(()) };
        if self.logged.is_none_or(|logged| logged.elapsed() >= LOG_EVERY) {
            self.logged = Some(Instant::now());
            let (topic, cause) = (record.source.topic.as_str(), &cause.message);
            tracing::info!(topic, cause, "setting bad records aside; `stockd dlq list` shows them all");
        }
        let codes = Vec::from_iter(letters.iter().map(|letter| letter.cause.code));
        self.worker.engine.ledger().add_dead_letters(&letters).await?;
        self.sender.send(letters).await?;
        codes.into_iter().for_each(|code| self.worker.metrics.dead_letters.add(code.into(), 1));
        Ok(())
    }
}

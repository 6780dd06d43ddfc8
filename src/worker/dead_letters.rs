//! Sets bad records aside in MySQL, and sends them on from there, so that the sale never waits for their topic.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Worker, activity::Cadence};
use crate::{
    domain::DeadLetter,
    error::{Error, Result},
    output::DeadLetterSender,
};

/// A flood of bad records must not flood the log.
const LOG_EVERY: Duration = Duration::from_secs(10);
const LOOKS: Cadence = Cadence::millis(200, 10_000);
/// Each failed send costs a new producer.
const RETRY_EVERY: Duration = Duration::from_secs(2);

pub struct DeadLetters<'a> {
    worker: &'a Worker,
    logged: Option<Instant>,
}

struct Forwarder<'a> {
    worker: &'a Worker,
    sender: DeadLetterSender,
    /// Kafka has these, and MySQL does not know yet. Until it does, no more are sent, or each try would repeat them.
    delivered: Vec<u64>,
    is_refused: bool,
}

impl<'a> DeadLetters<'a> {
    pub fn new(worker: &'a Worker) -> Self {
        Self { worker, logged: None }
    }

    pub async fn store(&mut self, letters: &[DeadLetter]) -> Result<()> {
        let Some(DeadLetter { record, cause, .. }) = letters.first() else { return Ok(()) };
        if self.logged.is_none_or(|logged| logged.elapsed() >= LOG_EVERY) {
            self.logged = Some(Instant::now());
            let (topic, cause) = (record.source.topic.as_str(), &cause.message);
            tracing::info!(topic, cause, "setting bad records aside; `stockd dlq list` shows them all");
        }
        self.worker.engine.store.add_dead_letters(letters).await
    }
}

/// After `consumed`, it ends once no letter waits, or an attempt fails.
pub async fn forward(worker: Arc<Worker>, consumed: CancellationToken) -> Result<()> {
    let sender = DeadLetterSender::new(worker.output.clone(), &worker.settings.topics.dead_letters);
    let mut forwarder = Forwarder { worker: &worker, sender, delivered: Vec::new(), is_refused: false };
    let job = worker.health.job("sending dead letters");
    loop {
        let is_last = consumed.is_cancelled();
        job.note(forwarder.send_all().await)?;
        if is_last {
            return Ok(());
        }
        if forwarder.is_refused {
            consumed.run_until_cancelled(tokio::time::sleep(RETRY_EVERY)).await;
        } else {
            consumed.run_until_cancelled(worker.activity.rest(LOOKS)).await;
        }
    }
}

impl Forwarder<'_> {
    /// What Kafka refuses is noted for `status`. It is no outage, as the rest of the work goes on.
    async fn send_all(&mut self) -> Result<()> {
        let Worker { engine, log, settings, .. } = self.worker;
        let (store, topic) = (&engine.store, settings.topics.dead_letters.as_str());
        self.note_delivered().await?;
        loop {
            let page = store.unsent_letters().await?;
            if page.is_empty() {
                return Ok(());
            }
            let mut sent = Vec::from_iter(page.iter().map(|kept| (kept.id, kept.letter.cause.code)));
            let mut left = Vec::from_iter(page.into_iter().map(|kept| (kept.id, kept.letter)));
            // A producer would wait half a minute for a missing topic to appear.
            let outcome = match log.partitions([topic]).await {
                Ok(_) => self.sender.send(&mut left).await,
                Err(error) => Err(error),
            };
            sent.retain(|(id, _)| left.binary_search_by_key(id, |(id, _)| *id).is_err());
            for (id, code) in sent {
                self.delivered.push(id);
                engine.metrics.dead_letters.add(code.into(), 1);
            }
            let was_refused = std::mem::replace(&mut self.is_refused, outcome.is_err());
            self.note_delivered().await?;
            if let (Err(error), Some((first, _))) = (outcome, left.first()) {
                if !was_refused && !matches!(error, Error::Outage(..)) {
                    tracing::warn!("dead letters wait in MySQL until {topic} takes them: {error}");
                }
                return store.note_refusal(*first, &error.to_string()).await;
            }
        }
    }

    async fn note_delivered(&mut self) -> Result<()> {
        if !self.delivered.is_empty() {
            self.worker.engine.store.note_sent(&self.delivered).await?;
            self.delivered.clear();
        }
        Ok(())
    }
}

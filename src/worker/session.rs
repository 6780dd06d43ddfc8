//! Handles one assignment of partitions. Deciding runs ahead of acknowledging, so that many batches share a commit.
//!
//! A batch is kept until it is acknowledged. After any failure, all that are kept are decided again, in order.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{Worker, batch::Batch, dead_letters::DeadLetters};
use crate::{
    domain::{Offsets, Outcome},
    engine::Ticket,
    error::{Error, Result},
    kafka::{Membership, Reader},
    ledger::Committed,
    retry::Backoff,
};

/// How many batches may wait while others are being committed. They make up the next commit, and the larger that is,
/// the more orders share each write of a level.
const MAX_AHEAD: usize = 32;
/// After a crash, about this much is read again, and found to be repeats.
const CHECKPOINT_EVERY: Duration = Duration::from_millis(200);

pub struct Session<'a> {
    worker: &'a Worker,
    membership: &'a Membership,
    finish: &'a CancellationToken,
    unacknowledged: Mutex<VecDeque<Arc<Batch>>>,
    /// The latest positions that are not yet in MySQL.
    unsaved: Mutex<Option<(Offsets, Committed)>>,
}

struct Decided {
    batch: Arc<Batch>,
    outcomes: Vec<Outcome>,
    /// Covers this batch and those before it. `None` until there has been an event.
    ticket: Option<Ticket>,
}

impl<'a> Session<'a> {
    /// Ends once `finish` is cancelled and the work in flight is done, or when the reader fails.
    pub async fn run(
        worker: &'a Worker,
        membership: &'a Membership,
        from: &Offsets,
        finish: &'a CancellationToken,
    ) -> Result<()> {
        let decoder = worker.decoder.clone();
        let mut reader = worker.kafka.read(from, move |fetched| Batch::decode(&decoder, fetched))?;
        let mut dead_letters = DeadLetters::new(worker);
        tracing::info!(partitions = from.len(), "reading partitions");

        let session = Self { worker, membership, finish, unacknowledged: Mutex::default(), unsaved: Mutex::default() };
        let mut backoff = Backoff::default();
        loop {
            match session.pipeline(&mut reader, &mut dead_letters).await {
                Ok(reader_failure) => return reader_failure.map_or(Ok(()), Err),
                Err(error) => worker.health.bear(error)?,
            }
            if finish.run_until_cancelled(backoff.wait()).await.is_none() {
                return Ok(());
            }
        }
    }

    async fn pipeline(&self, reader: &mut Reader<Batch>, dead_letters: &mut DeadLetters<'_>) -> Result<Option<Error>> {
        let (sender, receiver) = mpsc::channel(MAX_AHEAD);
        let drained = CancellationToken::new();
        let acknowledge = async { self.acknowledge(receiver, dead_letters).await.map(|()| drained.cancel()) };
        Ok(tokio::try_join!(self.decide(reader, sender), acknowledge, self.checkpoint(&drained))?.0)
    }

    /// Returns the reader's error, if that is what ended it.
    async fn decide(&self, reader: &mut Reader<Batch>, decided: mpsc::Sender<Decided>) -> Result<Option<Error>> {
        let mut again = self.unacknowledged.lock().unwrap().clone();
        let mut ticket = None;
        while let Ok(slot) = decided.reserve().await {
            let batch = match again.pop_front() {
                Some(batch) => batch,
                None => match self.finish.run_until_cancelled(reader.next()).await {
                    Some(Ok(batch)) => self.keep(batch),
                    ended => return Ok(ended.and_then(Result::err)),
                },
            };
            let events = Vec::from_iter(&batch.events);
            let mut outcomes = Vec::with_capacity(events.len());
            while outcomes.len() < events.len() {
                self.worker.trust_ledger().await?;
                let part = self.worker.engine.decide(&events[outcomes.len()..], ticket).await?;
                outcomes.extend(part.outcomes);
                ticket = Some(part.ticket);
            }
            slot.send(Decided { batch, outcomes, ticket });
        }
        Ok(None)
    }

    fn keep(&self, batch: Batch) -> Arc<Batch> {
        let batch = Arc::new(batch);
        self.unacknowledged.lock().unwrap().push_back(batch.clone());
        batch
    }

    async fn acknowledge(
        &self,
        mut decided: mpsc::Receiver<Decided>,
        dead_letters: &mut DeadLetters<'_>,
    ) -> Result<()> {
        let Worker { engine, metrics, .. } = self.worker;
        let mut waiting = Vec::new();
        while decided.recv_many(&mut waiting, MAX_AHEAD).await > 0 {
            let committed = match waiting.last().and_then(|last| last.ticket) {
                Some(ticket) => engine.settle(ticket).await?,
                None => engine.ledger().known(),
            };
            for Decided { batch, outcomes, .. } in waiting.drain(..) {
                dead_letters.send(batch.dead_letters(&outcomes)).await?;
                batch.count(&outcomes, metrics);
                self.unacknowledged.lock().unwrap().pop_front();
                *self.unsaved.lock().unwrap() = Some((batch.next.clone(), committed));
            }
        }
        Ok(())
    }

    async fn checkpoint(&self, drained: &CancellationToken) -> Result<()> {
        loop {
            let last = drained.run_until_cancelled(tokio::time::sleep(CHECKPOINT_EVERY)).await.is_none();
            let unsaved = self.unsaved.lock().unwrap().clone();
            if let Some(saved) = unsaved {
                self.worker.engine.ledger().advance(&saved.0, saved.1).await?;
                self.membership.report(&saved.0);
                self.unsaved.lock().unwrap().take_if(|unsaved| *unsaved == saved);
            }
            if last {
                return Ok(());
            }
        }
    }
}

//! Handles the input from given checkpoints on. Deciding runs ahead of committing, so that many batches share a commit.
//!
//! A batch's records are kept until it is committed. After any failure, all that are kept are decided again, in order.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    sync::{Semaphore, SemaphorePermit, mpsc, watch},
    time::{Instant, timeout_at},
};
use tokio_util::sync::CancellationToken;

use super::{Job, Worker, activity::Cadence, catch_up::CatchUp, dead_letters::DeadLetters};
use crate::{
    domain::{DeadLetter, Outcome, Progress},
    engine::{Committed, Metrics, Ticket},
    error::{Error, Result},
    input::{BACKLOG_AGE, Batch, FULL, Reader, Records},
    ports::Backoff,
};

/// How much may be decided while earlier batches are being committed, in percent of a full batch. It makes up the next
/// commit, and the larger that is, the more orders share each write of a level.
const MAX_AHEAD: usize = 800;
/// A batch counts for at least this. Behind a slow commit, small ones then give way to larger ones, which cost less.
const LEAST_PERCENT: u32 = 25;
/// Every batch has a fixed cost in all three servers. So one that is not full keeps the next back until it is
/// committed, or for this long.
const GAP: Duration = Duration::from_millis(10);
/// After a crash, about this much is read again, and found to be repeats.
const CHECKPOINTS: Cadence = Cadence::millis(200, 3000);
/// When the partitions were read changes with no record too, so it is saved less often.
const READ_TIMES_EVERY: Duration = Duration::from_secs(1);

pub struct Session<'a> {
    worker: &'a Worker,
    finish: &'a CancellationToken,
    job: Job<'a>,
    room_ahead: Semaphore,
    uncommitted: watch::Sender<VecDeque<Arc<Records>>>,
    /// With the commit that covers it.
    last_committed: Mutex<Option<(Arc<Progress>, Committed)>>,
}

struct DecidedBatch {
    records: Arc<Records>,
    outcomes: Vec<Outcome>,
    letters: Vec<DeadLetter>,
    skipped: usize,
    /// Covers this batch and those before it. `None` until there has been an event.
    ticket: Option<Ticket>,
}

impl<'a> Session<'a> {
    /// Ends once `finish` is cancelled and the work in flight is done, or when the reader fails.
    pub async fn run(worker: &'a Worker, from: &Progress, finish: &'a CancellationToken) -> Result<()> {
        let (decoder, health) = (worker.decoder.clone(), worker.health.clone());
        let mut reader = worker.log.follow(from, move |fetched| {
            let (decoder, health) = (decoder.clone(), health.clone());
            async move {
                let records = Vec::from_iter(fetched.records.iter().map(|(record, _)| record));
                let decoded = health.job("decoding").retrying(|| decoder.decode(&records)).await?;
                Ok(Batch::cut(fetched, decoded))
            }
        })?;
        let mut dead_letters = DeadLetters::new(worker);
        tracing::info!(partitions = from.next.len(), "reading partitions");

        let session = Self {
            worker,
            finish,
            job: worker.health.job("deciding"),
            room_ahead: Semaphore::new(MAX_AHEAD),
            uncommitted: watch::Sender::default(),
            last_committed: Mutex::default(),
        };
        let (mut catch_up, mut backoff) = (CatchUp::new(worker), Backoff::default());
        loop {
            match session.pipeline(&mut reader, &mut catch_up, &mut dead_letters).await {
                Ok(reader_failure) => return reader_failure.map_or(Ok(()), Err),
                Err(error) => session.job.tolerate(error)?,
            }
            if finish.run_until_cancelled(backoff.wait()).await.is_none() {
                return Ok(());
            }
        }
    }

    async fn pipeline(
        &self,
        reader: &mut Reader<Batch>,
        catch_up: &mut CatchUp<'_>,
        dead_letters: &mut DeadLetters<'_>,
    ) -> Result<Option<Error>> {
        let (sender, receiver) = mpsc::unbounded_channel();
        let drained = CancellationToken::new();
        let commit = async { self.commit(receiver, dead_letters).await.map(|()| drained.cancel()) };
        Ok(tokio::try_join!(self.decide(reader, catch_up, sender), commit, self.checkpoint(&drained))?.0)
    }

    /// Returns the reader's error, if that is what ended it.
    async fn decide<'r>(
        &'r self,
        reader: &mut Reader<Batch>,
        catch_up: &mut CatchUp<'_>,
        decided: mpsc::UnboundedSender<(DecidedBatch, SemaphorePermit<'r>)>,
    ) -> Result<Option<Error>> {
        let mut again = self.uncommitted.borrow().clone();
        let mut ticket = None;
        loop {
            let batch = match again.pop_front() {
                Some(records) => records.decode(&self.worker.decoder).await?,
                None => match self.finish.run_until_cancelled(reader.next()).await {
                    Some(Ok(batch)) => self.keep(batch),
                    ended => return Ok(ended.and_then(Result::err)),
                },
            };
            let next_due = Instant::now() + GAP;
            let room = self
                .room_ahead
                .acquire_many(batch.records.percent_full.max(LEAST_PERCENT))
                .await
                .expect("it is never closed");
            let prepared = self.finish.run_until_cancelled(Box::pin(catch_up.prepare(&batch, ticket))).await;
            let Some(prepared) = prepared.transpose()? else { return Ok(None) };
            let events = Vec::from_iter(prepared.iter().map(|event| &**event));
            let mut outcomes = Vec::with_capacity(events.len());
            while outcomes.len() < events.len() {
                let part = self.worker.engine.decide(&events[outcomes.len()..], ticket).await?;
                outcomes.extend(part.outcomes);
                ticket = Some(part.ticket);
            }
            // Those with no source are the timer's.
            let own = events.iter().zip(outcomes).filter(|(event, _)| event.source.is_some());
            let outcomes = Vec::from_iter(own.map(|(_, outcome)| outcome));
            let (records, letters, skipped) = (batch.records.clone(), batch.dead_letters(&outcomes), batch.skipped);
            // If committing has failed, that ends this too.
            decided.send((DecidedBatch { records, outcomes, letters, skipped, ticket }, room)).ok();
            if batch.records.percent_full < FULL && !batch.events.is_empty() && again.is_empty() {
                let mut uncommitted = self.uncommitted.subscribe();
                drop(timeout_at(next_due, uncommitted.wait_for(VecDeque::is_empty)).await);
            }
        }
    }

    fn keep(&self, batch: Batch) -> Batch {
        self.uncommitted.send_modify(|kept| kept.push_back(batch.records.clone()));
        batch
    }

    async fn commit(
        &self,
        mut decided: mpsc::UnboundedReceiver<(DecidedBatch, SemaphorePermit<'_>)>,
        dead_letters: &mut DeadLetters<'_>,
    ) -> Result<()> {
        let engine = &self.worker.engine;
        let mut received = Vec::new();
        while decided.recv_many(&mut received, usize::MAX).await > 0 {
            // Those who have waited that long can wait as long again for a larger commit, which gets through more.
            let until = Instant::now() + BACKLOG_AGE;
            while received.last().is_some_and(|(last, _)| self.has_backlog_and_room_after(&last.records)) {
                let Ok(1..) = timeout_at(until, decided.recv_many(&mut received, usize::MAX)).await else { break };
            }
            // Their room is given back as their commit starts.
            let waiting = Vec::from_iter(received.drain(..).map(|(batch, _room)| batch));
            let committed = match waiting.last().and_then(|last| last.ticket) {
                Some(ticket) => engine.commit(ticket).await?,
                None => engine.known(),
            };
            for batch in waiting {
                dead_letters.store(&batch.letters).await?;
                batch.count(&engine.metrics);
                self.uncommitted.send_modify(|kept| drop(kept.pop_front()));
                if let Some(progress) = &batch.records.progress {
                    let before = self.last_committed.lock().unwrap().replace((progress.clone(), committed));
                    if before.is_none_or(|(before, _)| before.next != progress.next) {
                        self.worker.activity.stir();
                    }
                }
            }
        }
        Ok(())
    }

    fn has_backlog_and_room_after(&self, records: &Records) -> bool {
        records.percent_full == FULL
            && records.are_backlog(self.worker.engine.host.now())
            && self.room_ahead.available_permits() >= FULL as usize
    }

    async fn checkpoint(&self, drained: &CancellationToken) -> Result<()> {
        let engine = &self.worker.engine;
        let (mut saved, mut times_due) = (Progress::default(), Instant::now());
        let before = self.last_committed.lock().unwrap().clone();
        loop {
            let is_last = drained.run_until_cancelled(self.worker.activity.rest(CHECKPOINTS)).await.is_none();
            let last = self.last_committed.lock().unwrap().clone();
            if let Some((progress, committed)) = last {
                if saved.next != progress.next {
                    let mut landmarks = progress.landmarks.clone();
                    landmarks.retain(|partition, landmark| saved.landmarks.get(partition) != Some(landmark));
                    engine.advance_checkpoints(&progress.next, &landmarks, committed).await?;
                    saved = Progress::clone(&progress);
                }
                if is_last || Instant::now() >= times_due {
                    engine.store.note_unread_for(&progress.unread_for(engine.host.now())).await?;
                    times_due = Instant::now() + READ_TIMES_EVERY;
                }
                // Only a batch that has come all the way since the last failure shows that it is cured.
                if before.as_ref().is_none_or(|(before, _)| !Arc::ptr_eq(before, &progress)) {
                    self.job.worked();
                }
            }
            if is_last {
                return Ok(());
            }
        }
    }
}

impl DecidedBatch {
    fn count(&self, metrics: &Metrics) {
        let count = |wanted| self.outcomes.iter().filter(|outcome| **outcome == wanted).count();
        metrics.events.add("entry", count(Outcome::Entry(())));
        metrics.events.add("repeat", count(Outcome::Repeat));
        metrics.events.add("skipped", self.skipped);
        metrics.events.add("dead_letter", self.letters.len());
        if !self.outcomes.is_empty() {
            metrics.batch_events.observe(self.outcomes.len() as f64);
        }
    }
}

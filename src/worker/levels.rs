//! Keeps `topics.levels` up with the ledger.
//!
//! The publisher of results notes which items its entries move, and a few times a second their levels are read and
//! sent. A [`Sweep`] finds what those notes leave out.

mod moved;
mod sweep;

use std::{sync::Arc, time::Duration};

pub use moved::Moved;
use sweep::Sweep;
use tokio::time::{Instant, sleep, sleep_until};

use super::Worker;
use crate::{
    domain::{Hash, Item},
    error::{Error, Result},
    output::LevelSender,
    ports::{LevelCursor, Trouble, TroubleKind},
};

/// However often an item moves, it costs one record in this time.
const EVERY: Duration = Duration::from_millis(200);
/// With nothing to send, an idle pool then waits longer.
const IDLE_REST: Duration = Duration::from_secs(2);
const ITEMS_AT_ONCE: usize = 5000;
/// How long a worker that is stopping waits for the last levels.
const LAST_CALL: Duration = Duration::from_secs(2);
/// Failures that go on for this long are reported, and tried less often, as each try costs a new producer.
const LASTING: Duration = Duration::from_secs(3);
const RETRY_EVERY: Duration = Duration::from_secs(1);
/// Longer than any one attempt.
const REPORTED_FOR: Duration = Duration::from_mins(1);

struct Follower<'a> {
    worker: &'a Worker,
    topic: &'a str,
    moved: &'a Moved,
    /// Kept only while all goes well.
    sender: Option<LevelSender>,
    /// The cursor that this work is for.
    cursor_id: Option<Hash>,
    /// To be sent next. They stay here until Kafka has them.
    due: Vec<Item>,
    /// The last entry whose notes were taken.
    taken: u64,
    /// Whether an entry up to that one moved something that is not sent, not due and not left to `sweep`.
    needs_sweep: bool,
    sweep: Option<Sweep>,
}

/// After the publisher, it ends once the last notes are sent, or at [`LAST_CALL`]. The next leader sends the rest.
pub async fn run(worker: Arc<Worker>, moved: Arc<Moved>) -> Result<()> {
    let Some(topic) = worker.settings.topics.levels() else { return Ok(()) };
    let (sender, cursor_id, due, needs_sweep, sweep) = Default::default();
    let (worker, moved, taken) = (&*worker, &*moved, moved.first_after);
    let follower = Follower { worker, topic, moved, sender, cursor_id, due, taken, needs_sweep, sweep };
    tokio::select! {
        biased;
        ended = follower.run() => ended,
        () = async { moved.ended.cancelled().await; sleep(LAST_CALL).await } => Ok(()),
    }
}

/// Whether the topic has all that the entries up to `seq` did.
pub async fn are_sent(worker: &Worker, seq: u64) -> Result<bool> {
    let Some(topic) = worker.settings.topics.levels() else { return Ok(true) };
    // Why Kafka does not answer for this topic is for the leader to report.
    let Ok(topic_id) = id_of(worker, topic).await else { return Ok(false) };
    let cursor = worker.engine.store.level_cursor().await?;
    Ok(cursor.is_some_and(|cursor| cursor.is_in(topic, topic_id) && cursor.seq >= Some(seq)))
}

/// Whether a leader reports so.
pub async fn are_failing(worker: &Worker) -> Result<bool> {
    Ok(worker.engine.store.troubles().await?.iter().any(|trouble| trouble.kind == TroubleKind::Levels))
}

/// Fails if there is no such topic, which a producer would wait half a minute for.
async fn id_of(worker: &Worker, topic: &str) -> Result<Option<Hash>> {
    Ok(worker.log.topic_ids([topic]).await?.into_values().flatten().next())
}

impl Follower<'_> {
    /// Its failures are no outage and no fault of the worker's, as the rest of the work goes on.
    async fn run(mut self) -> Result<()> {
        let (mut failing_since, mut is_reported) = (None, false);
        report(self.worker, None).await;
        loop {
            let (is_last, mut next) = (self.moved.ended.is_cancelled(), Instant::now() + EVERY);
            match self.step(next).await {
                Err(fatal @ (Error::Setup(_) | Error::Stopped(_) | Error::Replaced | Error::Corrupt(_))) => {
                    return Err(fatal);
                }
                Err(error) if failing_since.get_or_insert_with(Instant::now).elapsed() >= LASTING => {
                    if !std::mem::replace(&mut is_reported, true) {
                        tracing::warn!("levels are not reaching {}: {error}. Trying again", self.topic);
                    }
                    report(self.worker, Some(error)).await;
                    next = Instant::now() + RETRY_EVERY;
                }
                Err(error) => tracing::debug!("could not send levels: {error}"),
                Ok(()) => {
                    failing_since = None;
                    if std::mem::take(&mut is_reported) {
                        tracing::info!("levels are reaching {} again", self.topic);
                        report(self.worker, None).await;
                    }
                }
            }
            if is_last {
                return Ok(());
            }
            self.moved.ended.run_until_cancelled(sleep_until(next)).await;
            if failing_since.is_none() && self.sweep.is_none() && !self.needs_sweep {
                self.moved.ended.run_until_cancelled(self.worker.activity.rest_while_idle(IDLE_REST)).await;
            }
        }
    }

    /// Sends what has moved, and then sweeps `until` it is time to do that again.
    async fn step(&mut self, until: Instant) -> Result<()> {
        let Worker { engine, output, settings, .. } = self.worker;
        let cursor = self.cursor().await?;
        // Even with nothing to send, making one ends a transaction that a dead leader left open.
        let mut sender = match self.sender.take() {
            Some(sender) => sender,
            None => LevelSender::new(&**output, self.topic, &settings.pool).await?,
        };
        self.send_due(&mut sender).await?;

        let notes = self.moved.take();
        self.needs_sweep |= notes.items.is_none();
        (self.due, self.taken) = (Vec::from_iter(notes.items.into_iter().flatten()), notes.through);
        self.send_due(&mut sender).await?;

        if self.sweep.is_none() && self.needs_sweep {
            (self.sweep, self.needs_sweep) = (Some(Sweep::new(self.worker, self.topic, cursor.seq).await?), false);
        }
        while let Some(sweep) = &mut self.sweep {
            match sweep.next(self.worker).await? {
                Some(items) => self.due = items,
                None => self.sweep = None,
            }
            self.send_due(&mut sender).await?;
            if Instant::now() >= until {
                break;
            }
        }
        if self.sweep.is_none() && !self.needs_sweep && cursor.seq < Some(self.taken) {
            engine.store.advance_level_cursor(cursor.id, self.taken).await?;
        }
        self.sender = Some(sender);
        Ok(())
    }

    /// The stored one, or a new one if there is none for this very topic.
    async fn cursor(&mut self) -> Result<LevelCursor> {
        let (engine, topic_id) = (&self.worker.engine, id_of(self.worker, self.topic).await?);
        let cursor = match engine.store.level_cursor().await? {
            Some(cursor) if cursor.is_in(self.topic, topic_id) => cursor,
            _ => {
                tracing::info!("sending every item's level to {}", self.topic);
                let cursor = LevelCursor { id: engine.host.random(), topic: self.topic.into(), topic_id, seq: None };
                engine.store.replace_level_cursor(&cursor).await?;
                cursor
            }
        };
        if self.cursor_id.replace(cursor.id) != Some(cursor.id) {
            (self.sender, self.sweep, self.needs_sweep) = (None, None, cursor.seq < Some(self.taken));
        }
        Ok(cursor)
    }

    async fn send_due(&mut self, sender: &mut LevelSender) -> Result<()> {
        let engine = &self.worker.engine;
        while !self.due.is_empty() {
            let rest = self.due.len().saturating_sub(ITEMS_AT_ONCE);
            let items = Vec::from_iter(&self.due[rest..]);
            let snapshots = engine.store.snapshots(&items).await?;
            engine.state().await?;
            engine.verify().await?;
            // No level overtakes its results. If MySQL loses commits, those prove it, and `recover` brings the ledger
            // back to every `seq` on this topic.
            self.moved.published(snapshots.values().map(|snapshot| snapshot.seq).max().unwrap_or(0)).await;
            sender.send(&items, &snapshots).await?;
            self.due.truncate(rest);
        }
        Ok(())
    }
}

/// Lets `stockd status` see the failure. `None` takes back any leader's report.
async fn report(worker: &Worker, failure: Option<Error>) {
    let (cause, length) = failure.map(|error| (error.to_string(), REPORTED_FOR)).unwrap_or_default();
    let trouble = Trouble { kind: TroubleKind::Levels, subject: "sending levels".into(), cause };
    if let Err(error) = worker.engine.store.report_troubles(&[trouble], length).await {
        tracing::debug!("could not report on the levels: {error}");
    }
}

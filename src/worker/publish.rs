//! Sends the ledger to the result topic, in `seq` order.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{sync::broadcast, time::Instant};
use tokio_util::sync::CancellationToken;

use super::{Job, Worker, activity::Cadence, levels::Moved};
use crate::{
    domain::{Entry, Head},
    engine::next_commit,
    error::Result,
    output::ResultSender,
};

/// How often MySQL is asked for other processes' commits: while there have been some lately, and otherwise.
const BUSY_POLL: Duration = Duration::from_millis(5);
const POLLS: Cadence = Cadence::millis(50, 10_000);
const BUSY_FOR: Duration = Duration::from_secs(2);
const CHECKPOINTS: Cadence = Cadence::millis(1000, 10_000);

type Entries = Arc<Vec<Entry>>;

pub struct Publisher {
    worker: Arc<Worker>,
    published: Mutex<Option<Head>>,
}

/// Follows the ledger. This process's own commits come from memory; the rest are read back.
struct Feed<'a> {
    worker: &'a Worker,
    commits: broadcast::Receiver<Entries>,
    /// An own commit whose time has not come.
    held: Option<Entries>,
    last_read: Option<Instant>,
}

impl Publisher {
    pub fn new(worker: Arc<Worker>) -> Self {
        Self { worker, published: Mutex::default() }
    }

    /// The last entry that this worker knows to be delivered.
    pub fn published(&self) -> Option<Head> {
        *self.published.lock().unwrap()
    }

    /// Publishes what follows `seq`. After `consumed`, it ends at the last commit that this process knows of.
    pub async fn run(self: Arc<Self>, seq: u64, moved: Arc<Moved>, consumed: CancellationToken) -> Result<()> {
        let job = self.worker.health.job("publishing");
        job.retrying(|| self.publish(seq, &moved, &consumed, &job)).await?;
        moved.ended.cancel();
        job.note(self.worker.engine.checkpoint_results().await).map(drop)
    }

    async fn publish(&self, seq: u64, moved: &Moved, consumed: &CancellationToken, job: &Job<'_>) -> Result<()> {
        let Worker { engine, output, settings, .. } = &*self.worker;
        let mut sender = ResultSender::new(output.clone(), &settings.topics.results, &settings.pool)?;
        let mut feed = Feed { worker: &self.worker, commits: engine.commits(), held: None, last_read: None };
        let (mut seq, mut end) = (self.published().map_or(seq, |head| head.seq.max(seq)), None);
        loop {
            if consumed.is_cancelled() && seq >= *end.get_or_insert(engine.known().seq()) {
                return Ok(());
            }
            let runs = feed.after(seq, consumed).await?;
            let entries = || runs.iter().flat_map(|run| run.iter()).skip_while(|entry| entry.seq <= seq);
            let Some(last) = entries().last().map(Entry::head) else {
                job.worked();
                continue;
            };
            sender.send(entries()).await?;
            job.worked();
            *self.published.lock().unwrap() = Some(last);
            if settings.topics.levels().is_some() {
                moved.note(entries());
            }

            let now = engine.host.now();
            for sent in entries().filter_map(|entry| entry.source.as_ref()?.timestamp) {
                engine.metrics.event_to_result.observe(now.since(sent).as_secs_f64());
            }
            engine.metrics.results_published.inc_by(last.seq - seq);
            seq = last.seq;
        }
    }

    pub async fn keep_checkpoints(self: Arc<Self>) -> Result<()> {
        let mut saved = None;
        loop {
            self.worker.activity.rest(CHECKPOINTS).await;
            let published = self.published();
            if saved != published {
                self.worker.health.job("marking results").retrying(|| self.worker.engine.checkpoint_results()).await?;
                saved = published;
            }
        }
    }
}

impl Feed<'_> {
    /// Runs of entries that together continue from `seq`, or from earlier. There may be none yet.
    async fn after(&mut self, seq: u64, consumed: &CancellationToken) -> Result<Vec<Entries>> {
        let engine = &self.worker.engine;
        if self.held.is_none() && self.commits.is_empty() && engine.known().seq() <= seq {
            let busy = self.last_read.is_some_and(|time| time.elapsed() < BUSY_FOR);
            self.held = tokio::select! {
                biased;
                own = self.commits.recv() => own.ok(),
                () = tokio::time::sleep(BUSY_POLL), if busy => None,
                () = self.worker.activity.rest(POLLS) => None,
                () = consumed.cancelled() => None,
            };
            if self.held.is_none() {
                engine.wait_for_own_commit().await;
            }
        }

        let (mut runs, mut next, mut until) = (Vec::new(), seq + 1, u64::MAX);
        while let Some(run) = self.held.take().or_else(|| next_commit(&mut self.commits)) {
            let Some((first, last)) = run.first().zip(run.last()) else { continue };
            if first.seq > next {
                until = first.seq - 1;
                self.held = Some(run);
                break;
            }
            if last.seq >= next {
                next = last.seq + 1;
                runs.push(run);
            }
        }
        if runs.is_empty() {
            let entries = engine.committed_entries(next, until).await?;
            if !entries.is_empty() {
                runs.push(Arc::new(entries));
                self.last_read = Some(Instant::now());
            }
        }
        Ok(runs)
    }
}

//! Decides events that come as requests, and not from Kafka. Any worker does, whether or not it leads.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, broadcast, watch},
    time::Instant,
};
use tokio_util::sync::CancellationToken;

use super::{
    Worker,
    activity::Cadence,
    requests::{PATIENCE, Requests, Unavailable},
};
use crate::{
    domain::{Action, Entry, Event, HashMap, HashSet, Id, Offsets, Outcome, reached},
    engine::next_commit,
    error::{Result, Server},
    ports::Point,
};

/// For all the requests under way. Each takes at least its share, so this bounds their number too.
const ROOM_BYTES: usize = 16 << 20;
const MAX_REQUESTS: usize = 512;
/// As for a batch from Kafka.
const BATCH_BYTES: usize = 1 << 20;
/// So that one half of the requests is being answered and sent anew while the other is decided.
const BATCH_REQUESTS: usize = MAX_REQUESTS / 2;
const MAX_LAG: Duration = Duration::from_secs(5);
const LOOKS: Cadence = Cadence::millis(250, 1000);
/// A new worker needs about this long to see that there is no backlog. Requests wait for that, and are not refused.
const FIRST_LOOKS: Duration = Duration::from_secs(1);

pub struct Checkout {
    room: Arc<Semaphore>,
    /// An event keeps its room for as long as it is in memory, even if its caller has given up.
    requests: Requests<(Event, Arc<Room>), Answer>,
    started: Instant,
    /// Has a receiver for each request that has been let in, and is true once no more are.
    is_stopping: watch::Sender<bool>,
    /// The pool has handled all that could be read in Kafka at this moment.
    caught_up_at: watch::Sender<Option<Instant>>,
}

/// An event's outcome, and its order's entries if they are at hand.
pub type Answer = (Outcome, Option<Vec<Entry>>);

/// One request's share of memory. A shutdown waits until it is dropped.
pub struct Room {
    bytes: OwnedSemaphorePermit,
    _admitted: watch::Receiver<bool>,
}

impl Default for Checkout {
    fn default() -> Self {
        let (requests, is_stopping, caught_up_at) = Default::default();
        Self {
            room: Arc::new(Semaphore::new(ROOM_BYTES)),
            requests,
            started: Instant::now(),
            is_stopping,
            caught_up_at,
        }
    }
}

fn take(room: &Arc<Semaphore>, bytes: usize) -> Result<OwnedSemaphorePermit, Unavailable> {
    room.clone().try_acquire_many_owned(bytes.try_into().unwrap_or(u32::MAX)).map_err(|_| Unavailable::Overloaded)
}

impl Room {
    pub fn grow_to(&mut self, bytes: usize) -> Result<(), Unavailable> {
        take(self.bytes.semaphore(), bytes.saturating_sub(self.bytes.num_permits())).map(|more| self.bytes.merge(more))
    }
}

impl Worker {
    /// Lets a request in, before its body is read.
    pub async fn admit(&self) -> Result<Room, Unavailable> {
        let Checkout { room, started, is_stopping, caught_up_at, .. } = &self.checkout;
        let room = Room { bytes: take(room, ROOM_BYTES / MAX_REQUESTS)?, _admitted: is_stopping.subscribe() };
        if *is_stopping.borrow() {
            return Err(Unavailable::Stopping);
        }
        if caught_up_at.borrow().is_none() {
            let mut caught_up_at = caught_up_at.subscribe();
            drop(tokio::time::timeout_at(*started + FIRST_LOOKS, caught_up_at.wait_for(Option::is_some)).await);
        }
        self.may_check_out().map(|()| room)
    }

    /// Returns once the outcome is durable. After an error, the event may still be decided.
    pub async fn check_out(&self, action: Action, bytes: usize, room: Arc<Room>) -> Result<Answer, Unavailable> {
        self.checkout.requests.ask((action.into(), room), bytes.max(BATCH_BYTES / BATCH_REQUESTS)).await
    }

    fn may_check_out(&self) -> Result<(), Unavailable> {
        let is_needed =
            |server: &Server| *server == Server::Mysql || *server == Server::Redis && self.engine.may_need_redis();
        if let Some(server) = self.health.failing_for(Duration::ZERO).into_iter().find(is_needed) {
            return Err(Unavailable::Waiting(server));
        }
        let is_current = self.checkout.caught_up_at.borrow().is_some_and(|at| at.elapsed() <= MAX_LAG);
        if is_current { Ok(()) } else { Err(Unavailable::Behind) }
    }
}

/// After `shutdown`, cancels `drained` once the requests that were let in are answered. Ends only by failing.
pub async fn run(worker: Arc<Worker>, shutdown: CancellationToken, drained: CancellationToken) -> Result<()> {
    let drain = async {
        shutdown.cancelled().await;
        worker.checkout.is_stopping.send_replace(true);
        drop(tokio::time::timeout(PATIENCE, worker.checkout.is_stopping.closed()).await);
        drained.cancel();
        Ok(())
    };
    tokio::try_join!(Box::pin(decide(&worker)), watch_lag(&worker), drain).map(drop)
}

async fn decide(worker: &Worker) -> Result<()> {
    let (job, mut batches) = (worker.health.job("deciding checkouts"), worker.checkout.requests.serve());
    loop {
        // A worker that is not ready may get no request with which to show that it is cured.
        job.goes_on();
        let Ok((requests, callers)) = tokio::time::timeout(PATIENCE, batches.next(BATCH_BYTES)).await else { continue };
        let (events, _rooms): (Vec<_>, Vec<_>) = requests.into_iter().unzip();
        if let Err(why) = worker.may_check_out() {
            callers.answer(Err(why));
            continue;
        }
        let commits = worker.engine.commits();
        match worker.engine.submit(&events).await {
            Ok(outcomes) => {
                worker.engine.metrics.checkout_batch_events.observe(events.len() as f64);
                let mut histories = new_orders(&events, commits, worker.engine.known().seq());
                let histories = events.iter().map(|event| histories.remove(event.order_id()?));
                callers.answer(Ok(outcomes.into_iter().zip(histories).collect()));
                job.worked();
            }
            Err(error) => {
                callers.answer(Err((&error).into()));
                job.tolerate(error)?;
            }
        }
    }
}

/// The whole history, up to `seq`, of each of the events' orders that began in this process's last commit. That saves
/// reading it back.
fn new_orders(
    events: &[Event],
    mut commits: broadcast::Receiver<Arc<Vec<Entry>>>,
    seq: u64,
) -> HashMap<Id, Vec<Entry>> {
    let last = std::iter::from_fn(|| next_commit(&mut commits)).last();
    let wanted = HashSet::from_iter(events.iter().filter_map(Event::order_id));
    let mut histories = HashMap::<Id, Vec<Entry>>::default();
    for entry in last.iter().filter(|entries| entries.last().is_some_and(|last| last.seq >= seq)).flat_map(|it| &**it) {
        let Some(order) = entry.decision.order().filter(|order| wanted.contains(&order.id)) else { continue };
        if order.version == 1 || histories.contains_key(&order.id) {
            histories.entry(order.id.clone()).or_default().push(entry.clone());
        }
    }
    histories
}

/// Notes where the input ends, and sees when the pool's checkpoints get there. That needs no clock but this worker's,
/// and records that nobody can read yet, behind an open transaction, do not count.
async fn watch_lag(worker: &Worker) -> Result<()> {
    let job = worker.health.job("watching the lag");
    let mut sightings = VecDeque::<(Instant, Offsets)>::new();
    loop {
        let look = async {
            let at = Instant::now();
            sightings.retain(|(at, _)| at.elapsed() <= MAX_LAG);
            sightings.push_back((at, worker.log.offsets_of(worker.settings.topics.inputs(), Point::Stable).await?));
            let handled = worker.engine.store.checkpoints().await?.next;
            while let Some((at, _)) = sightings.pop_front_if(|(_, ends)| reached(&handled, ends)) {
                worker.checkout.caught_up_at.send_replace(Some(at));
            }
            Ok(())
        };
        job.note(look.await)?;
        worker.activity.rest(LOOKS).await;
    }
}

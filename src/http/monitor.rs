//! Takes the pool's pulse in the background, so that probes never wait for a server, and so that a page opened after
//! an incident shows it.

use std::{
    collections::VecDeque,
    ops::Deref,
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use serde::Serialize;
use tokio::{
    sync::{Semaphore, SemaphorePermit, watch},
    time::MissedTickBehavior,
};

use super::{cache::Cache, checkout::History, letters::OpenLetters};
use crate::{
    domain::{Id, Timestamp},
    error::{Error, Result},
    input::RequestDecoder,
    mysql::{Backlog, Reports, Scarce, Stock},
    ops::status::{Ages, Observer, Pulse, Status},
    settings::Settings,
    worker::{Health, Requests, Worker},
};

const SAMPLE_EVERY: Duration = Duration::from_secs(2);
const SAMPLES_KEPT_FOR: Duration = Duration::from_mins(10);

/// However many ask, MySQL gets only so many at once, and the monitor's own reads find a free connection.
static LOOK_UPS: Semaphore = Semaphore::const_new(4);

/// All that the routes share.
pub struct Monitor {
    pub(super) observer: Observer,
    /// Once it has started.
    pub(super) worker: OnceLock<Arc<Worker>>,
    pub(super) health: Arc<Health>,
    pub(super) decoder: RequestDecoder,
    pub(super) histories: Requests<Id, History>,
    pub(super) stock: Requests<Vec<Id>, Vec<Stock>>,
    latest: watch::Sender<Option<Pulse>>,
    samples: Mutex<VecDeque<Sample>>,
    ages: Cache<Ages, Error>,
    backlog: Cache<Backlog, Error>,
    scarce: Cache<Scarce, Error>,
    letters: Cache<Arc<OpenLetters>, Error>,
}

/// A turn to read MySQL for one request.
pub(super) struct LookUp<'a> {
    reports: Reports<'a>,
    _turn: SemaphorePermit<'static>,
}

impl<'a> Deref for LookUp<'a> {
    type Target = Reports<'a>;

    fn deref(&self) -> &Reports<'a> {
        &self.reports
    }
}

/// A point of the page's charts.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Sample {
    at_ms: i64,
    entries: Option<u64>,
    lag: Option<u64>,
}

impl Monitor {
    pub(super) fn new(settings: &Settings, health: Arc<Health>) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            observer: Observer::new(settings)?,
            worker: OnceLock::new(),
            health,
            decoder: RequestDecoder::new(settings)?,
            histories: Requests::default(),
            stock: Requests::default(),
            latest: watch::Sender::new(None),
            samples: Mutex::default(),
            ages: Cache::new(),
            backlog: Cache::new(),
            scarce: Cache::new(),
            letters: Cache::new(),
        }))
    }

    pub(super) async fn watch(self: Arc<Self>) {
        let mut ticks = tokio::time::interval(SAMPLE_EVERY);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            let at = Timestamp::now();
            let pulse = self.observer.pulse().await;
            let entries = pulse.overview.as_ref().map(|overview| overview.entries);
            let mut samples = self.samples.lock().unwrap();
            samples.retain(|sample| ((at - SAMPLES_KEPT_FOR).0..at.0).contains(&sample.at_ms));
            samples.push_back(Sample { at_ms: at.0, entries, lag: pulse.total_lag() });
            self.latest.send_replace(Some(pulse));
        }
    }

    /// The last pulse, with what this worker has learnt from its own calls: a server may answer, yet refuse writes.
    pub(super) fn pulse(&self) -> Option<Pulse> {
        let mut pulse = self.latest.borrow().clone()?;
        for (server, outage) in self.health.outages() {
            if pulse.is_up(server) {
                pulse.failures.push((server, outage));
            }
        }
        for own in self.health.troubles() {
            pulse.troubles.retain(|reported| reported.subject != own.subject);
            pulse.troubles.push(own);
        }
        Some(pulse)
    }

    pub(super) async fn status(&self) -> Status {
        drop(self.latest.subscribe().wait_for(Option::is_some).await);
        let pulse = self.pulse().unwrap_or_default();
        let backlog = match pulse.overview {
            Some(_) => Some(self.backlog.get(self.observer.backlog()).await),
            None => None,
        };
        let ages = self.ages.get(self.observer.ages(&pulse)).await.unwrap_or_default();
        Status::new(&self.observer.settings, pulse, &ages, backlog)
    }

    pub(super) async fn scarce(&self) -> Result<Scarce> {
        self.scarce.get(async { self.observer.reports().await?.scarce().await }).await
    }

    pub(super) async fn open_letters(&self) -> Result<Arc<OpenLetters>> {
        self.letters.get(async { OpenLetters::read(&self.observer.reports().await?).await.map(Arc::new) }).await
    }

    pub(super) async fn look_up(&self) -> Result<LookUp<'_>> {
        let turn = LOOK_UPS.acquire().await.expect("it is never closed");
        Ok(LookUp { reports: self.observer.reports().await?, _turn: turn })
    }

    pub(super) fn samples(&self) -> VecDeque<Sample> {
        self.samples.lock().unwrap().clone()
    }
}

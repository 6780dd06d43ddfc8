//! What keeps a worker from its work: a server that is failing, or a job that fails though its servers answer.
//!
//! Each is logged when it begins and when it ends, however often it is retried.

use std::{
    mem::{Discriminant, discriminant},
    sync::Mutex,
    time::Duration,
};

use tokio::time::Instant;

use crate::{
    error::{Error, Result, Server},
    ports::{Backoff, Trouble, TroubleKind},
};

/// A server that answers its probe is well only once no job has complained for this long.
const QUIET: Duration = Duration::from_millis(1500);
/// Failures that go on for this long are more than a hiccup.
const LASTING: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Health(Mutex<Vec<Streak>>);

/// One of a worker's loops. Dropping it ends its trouble.
pub struct Job<'a> {
    health: &'a Health,
    name: &'static str,
}

/// Failures with no success between them.
struct Streak {
    subject: Subject,
    latest: Error,
    /// The kinds of error that have been logged. A server may come back from an outage, and be read-only.
    logged: Vec<Discriminant<Error>>,
    first: Instant,
    last: Instant,
}

#[derive(Clone, Copy, PartialEq)]
enum Subject {
    Server(Server),
    Job(&'static str),
}

impl Health {
    /// `name` says what it does, such as "deciding".
    pub fn job(&self, name: &'static str) -> Job<'_> {
        Job { health: self, name }
    }

    /// The servers that are failing, each with its latest error.
    pub fn outages(&self) -> Vec<(Server, String)> {
        let streaks = self.0.lock().unwrap();
        streaks.iter().filter_map(|streak| Some((streak.latest.server()?, streak.latest.to_string()))).collect()
    }

    /// The servers that have been failing for at least that long.
    pub fn failing_for(&self, length: Duration) -> Vec<Server> {
        let streaks = self.0.lock().unwrap();
        let long = streaks.iter().filter(|streak| streak.first.elapsed() >= length);
        long.filter_map(|streak| streak.latest.server()).collect()
    }

    /// Whether a job has kept failing for that long, and not for a lock, which any other worker would meet too.
    pub fn has_fault_for(&self, length: Duration) -> bool {
        let is_fault = |streak: &Streak| streak.trouble().is_some_and(|trouble| trouble.kind == TroubleKind::Fault);
        self.0.lock().unwrap().iter().any(|streak| streak.last - streak.first >= length && is_fault(streak))
    }

    pub fn is_well(&self) -> bool {
        self.0.lock().unwrap().is_empty()
    }

    pub fn troubles(&self) -> Vec<Trouble> {
        self.0.lock().unwrap().iter().filter_map(Streak::trouble).collect()
    }

    pub fn answered(&self, server: Server) {
        self.end(Subject::Server(server), QUIET);
    }

    fn end(&self, subject: Subject, quiet: Duration) {
        let mut streaks = self.0.lock().unwrap();
        for over in streaks.extract_if(.., |streak| streak.subject == subject && streak.last.elapsed() >= quiet) {
            let seconds = (over.last - over.first).as_secs();
            match (over.latest.server(), over.trouble()) {
                (Some(server), _) => tracing::info!(seconds, "{server} is back"),
                (None, Some(Trouble { subject: job, .. })) => tracing::info!(seconds, "{job} no longer fails"),
                (None, None) => {}
            }
        }
    }
}

impl Job<'_> {
    /// Notes an error that another attempt may cure, and hands back any other.
    pub fn tolerate(&self, error: Error) -> Result<()> {
        let subject = match (error.server(), &error) {
            // No job asks it unless a record needs it, so only the one that met its outage can see that end.
            (Some(Server::Registry), _) => Subject::Job(self.name),
            (Some(server), _) => Subject::Server(server),
            (None, Error::Busy(_) | Error::Unexpected(_) | Error::Voided(_)) => Subject::Job(self.name),
            (None, _) => return Err(error),
        };
        let (mut streaks, now) = (self.health.0.lock().unwrap(), Instant::now());
        let index = streaks.iter().position(|streak| streak.subject == subject).unwrap_or_else(|| {
            streaks.push(Streak { subject, latest: error.clone(), logged: Vec::new(), first: now, last: now });
            streaks.len() - 1
        });
        let streak = &mut streaks[index];
        if !streak.logged.contains(&discriminant(&error)) {
            streak.logged.push(discriminant(&error));
            match (error.server(), &error) {
                (Some(_), _) => tracing::warn!("{error}. Trying again until it is back"),
                // Whoever raised the epoch has said why.
                (_, Error::Voided(_)) => {}
                (None, _) => tracing::warn!("{} failed: {error}. Trying again", self.name),
            }
        }
        (streak.latest, streak.last) = (error, now);
        Ok(())
    }

    /// Notes how an attempt ended. `None` is a failure that another attempt may cure.
    pub fn note<T>(&self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Ok(value) => {
                self.worked();
                Ok(Some(value))
            }
            Err(error) => self.tolerate(error).map(|()| None),
        }
    }

    pub fn worked(&self) {
        self.health.end(Subject::Job(self.name), Duration::ZERO);
    }

    /// For work that has no moment of success: it is well once it has run for a while without failing.
    pub fn goes_on(&self) {
        self.health.end(Subject::Job(self.name), 2 * LASTING);
    }

    /// Attempts until it succeeds, or fails in a way that waiting cannot cure.
    pub async fn retrying<T, F: Future<Output = Result<T>>>(&self, mut attempt: impl FnMut() -> F) -> Result<T> {
        let mut backoff = Backoff::default();
        loop {
            if let Some(value) = self.note(attempt().await)? {
                return Ok(value);
            }
            backoff.wait().await;
        }
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        self.health.end(Subject::Job(self.name), Duration::ZERO);
    }
}

impl Streak {
    fn trouble(&self) -> Option<Trouble> {
        let (kind, subject) = match (self.latest.server(), self.subject, &self.latest) {
            (Some(server), ..) | (_, Subject::Server(server), _) => (TroubleKind::Outage, server.to_string()),
            (None, Subject::Job(job), Error::Busy(_)) => (TroubleKind::Lock, job.into()),
            (None, Subject::Job(job), _) => (TroubleKind::Fault, job.into()),
        };
        // A lock fails an attempt only after a long wait.
        let has_lasted = kind == TroubleKind::Lock || self.last - self.first >= LASTING;
        has_lasted.then(|| Trouble { kind, subject, cause: self.latest.to_string() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn age(health: &Health, by: Duration) {
        for streak in health.0.lock().unwrap().iter_mut() {
            (streak.first, streak.last) = (streak.first - by, streak.last - by);
        }
    }

    #[test]
    fn a_job_is_in_trouble_from_when_its_failures_have_lasted_until_it_works() {
        for (error, kind) in [
            (Error::Unexpected("odd".into()), TroubleKind::Fault),
            (Error::Voided("odd".into()), TroubleKind::Fault),
            (Error::Busy("odd".into()), TroubleKind::Lock),
        ] {
            let health = Health::default();
            let job = health.job("deciding");
            job.tolerate(error.clone()).unwrap();
            age(&health, LASTING);
            assert_eq!(health.troubles().is_empty(), kind == TroubleKind::Fault, "one failure: {error}");

            job.tolerate(error.clone()).unwrap();
            job.goes_on();
            health.job("publishing").worked();
            assert_eq!(health.troubles(), [Trouble { kind, subject: "deciding".into(), cause: error.to_string() }]);
            assert_eq!((health.outages(), health.has_fault_for(LASTING)), (vec![], kind == TroubleKind::Fault));
            job.worked();
            assert_eq!(health.troubles(), []);
        }
    }

    #[test]
    fn an_outage_outlasts_the_job_that_met_it_and_a_stop_is_not_tolerated() {
        let health = Health::default();
        health.job("deciding").tolerate(Server::Redis.outage("gone")).unwrap();
        health.answered(Server::Redis);
        assert_eq!(health.failing_for(Duration::ZERO), [Server::Redis]);
        age(&health, QUIET);
        health.answered(Server::Redis);
        assert_eq!(health.outages(), []);
        assert!(health.job("deciding").tolerate(Error::Stopped("lost".into())).is_err());
    }
}

//! Which servers are failing. An outage is logged when it begins and when it ends, however many tasks retry.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use crate::{
    error::{Error, Result, Server},
    retry::Backoff,
};

/// A server that answers its probe is well only once no task has complained for this long.
const QUIET: Duration = Duration::from_millis(1500);

#[derive(Default)]
pub struct Health(Mutex<Vec<Trouble>>);

struct Trouble {
    server: Server,
    message: String,
    first: Instant,
    last: Instant,
}

impl Health {
    /// The servers that are failing, each with its latest error.
    pub fn troubles(&self) -> Vec<(Server, String)> {
        self.0.lock().unwrap().iter().map(|trouble| (trouble.server, trouble.message.clone())).collect()
    }

    /// The servers that have been failing for at least that long.
    pub fn failing_for(&self, length: Duration) -> Vec<Server> {
        let troubles = self.0.lock().unwrap();
        troubles.iter().filter(|trouble| trouble.first.elapsed() >= length).map(|trouble| trouble.server).collect()
    }

    /// Notes an error that another attempt may cure, and hands back any other.
    pub fn bear(&self, error: Error) -> Result<()> {
        let Some(server) = error.server() else {
            return if matches!(error, Error::Voided) { Ok(()) } else { Err(error) };
        };
        let (message, now) = (error.to_string(), Instant::now());
        let mut troubles = self.0.lock().unwrap();
        match troubles.iter_mut().find(|trouble| trouble.server == server) {
            Some(trouble) => (trouble.message, trouble.last) = (message, now),
            None => {
                tracing::warn!("{message}. Trying again until it is back");
                troubles.push(Trouble { server, message, first: now, last: now });
            }
        }
        Ok(())
    }

    pub fn answered(&self, server: Server) {
        let mut troubles = self.0.lock().unwrap();
        for over in troubles.extract_if(.., |trouble| trouble.server == server && trouble.last.elapsed() >= QUIET) {
            tracing::info!(seconds = (over.last - over.first).as_secs(), "{server} is back");
        }
    }

    /// Attempts until it succeeds, or fails in a way that waiting cannot cure.
    pub async fn retrying<T, F: Future<Output = Result<T>>>(&self, mut attempt: impl FnMut() -> F) -> Result<T> {
        let mut backoff = Backoff::default();
        loop {
            match attempt().await {
                Ok(value) => return Ok(value),
                Err(error) => self.bear(error)?,
            }
            backoff.wait().await;
        }
    }
}

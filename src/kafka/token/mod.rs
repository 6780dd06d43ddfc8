//! Keeps every client of this process supplied with the token of `kafka.token_command`.
//!
//! rdkafka asks for a token only while a client is polled, and holds up the poll meanwhile. Admin clients are never
//! polled, and inspectors only after a call. So one thread renews the token, and hands it to them all.
#![allow(unsafe_code)]

mod command;

use std::{
    ffi::CString,
    ptr,
    sync::{Mutex, OnceLock},
    thread,
    time::Duration,
};

use command::Failure;
use rdkafka::{bindings::rd_kafka_oauthbearer_set_token, types::RDKafka};

use crate::{
    domain::Timestamp,
    error::{Error, Result, Server},
};

const SHORTEST_WAIT: Duration = Duration::from_secs(2);
/// librdkafka would use the true expiry only to ask for a renewal, and refuses one that has passed.
const STATED_LIFE: Duration = Duration::from_hours(24);

static SUPPLY: Mutex<Supply> = Mutex::new(Supply { token: None, failure: None, clients: Vec::new() });

struct Supply {
    /// The latest. It stays while renewals fail, as it may still be valid.
    token: Option<CString>,
    /// Of the latest renewal.
    failure: Option<String>,
    clients: Vec<Handle>,
}

#[derive(Clone, Copy, PartialEq)]
struct Handle(*mut RDKafka);

// SAFETY: any thread may call librdkafka with a client's handle.
unsafe impl Send for Handle {}
// SAFETY: likewise.
unsafe impl Sync for Handle {}

/// Its client gets each token, until this is dropped.
pub struct Subscription(Handle);

/// The first call waits for the command, so that clients can log in at once. It fails only if the command is wrong.
pub fn keep_renewing(command: &str) -> Result<()> {
    static STARTED: OnceLock<Result<()>> = OnceLock::new();
    let start = || {
        let mut wait = match command::fetch(command) {
            Err(Failure::Wrong(cause)) => return Err(Error::Setup(format!("kafka.token_command {cause}"))),
            fetched => SUPPLY.lock().unwrap().take_in(fetched),
        };
        let command = command.to_owned();
        thread::spawn(move || {
            loop {
                thread::sleep(wait);
                let fetched = command::fetch(&command);
                wait = SUPPLY.lock().unwrap().take_in(fetched);
            }
        });
        Ok(())
    };
    STARTED.get_or_init(start).clone()
}

/// While the command fails, it is the likeliest cause of any failed call.
pub fn failure() -> Option<Error> {
    SUPPLY.lock().unwrap().failure.as_ref().map(|cause| Server::Kafka.outage(cause))
}

impl Supply {
    /// Returns the time until the next renewal.
    fn take_in(&mut self, fetched: Result<command::Token, Failure>) -> Duration {
        match fetched {
            Ok(token) => {
                self.token = CString::new(token.text).ok();
                self.clients.iter().for_each(|client| self.hand_to(*client));
                if self.failure.take().is_some() {
                    tracing::info!("kafka.token_command works again");
                }
                // The other half is for attempts that fail.
                (token.life / 2).max(SHORTEST_WAIT)
            }
            Err(Failure::Wrong(cause) | Failure::Passing(cause)) => {
                let cause = format!("kafka.token_command {cause}");
                // Nothing else fails until the token in hand has expired, which is too late to hear of it.
                if self.failure.is_none() && self.token.is_some() {
                    tracing::warn!("{cause}. Trying again, and using the last token meanwhile");
                }
                self.failure = Some(cause);
                SHORTEST_WAIT
            }
        }
    }

    fn hand_to(&self, Handle(client): Handle) {
        let Some(token) = &self.token else { return };
        let (expiry, mut complaint) = (Timestamp::now() + STATED_LIFE, [0; 256]);
        // SAFETY: a subscribed client is alive, and unsubscribing needs the lock that `self` is under. The strings are
        // copied. It cannot fail, as the mechanism and the token have been checked. Brokers never see the principal.
        unsafe {
            let (principal, complaint) = (c"stockd".as_ptr(), (complaint.as_mut_ptr(), complaint.len()));
            let (token, extensions) = (token.as_ptr(), ptr::null_mut());
            rd_kafka_oauthbearer_set_token(client, token, expiry.0, principal, extensions, 0, complaint.0, complaint.1);
        }
    }
}

impl Subscription {
    /// # Safety
    /// The client must outlive the subscription.
    pub unsafe fn new(client: *mut RDKafka) -> Self {
        let mut supply = SUPPLY.lock().unwrap();
        supply.hand_to(Handle(client));
        supply.clients.push(Handle(client));
        Self(Handle(client))
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        SUPPLY.lock().unwrap().clients.retain(|client| *client != self.0);
    }
}

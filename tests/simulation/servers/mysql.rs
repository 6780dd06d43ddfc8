//! MySQL: the store's port over [`Tables`], with the pool's lock and connections that can be lost.

mod bookkeeping;
mod ledger;

use std::{
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::time::{Instant, sleep};

use super::Tables;
use crate::{
    domain::{Hash, Timestamp},
    error::{Error, Result, Server},
    ports::Store,
    simulation::process::Process,
};

/// The server ends a transaction that is idle for this long.
const IDLE_TRANSACTION: Duration = Duration::from_secs(5);
/// The client drops a connection that is idle for this long, and so would not notice that it was broken.
const IDLE_CONNECTION: Duration = Duration::from_secs(30);
const LOCK_WAIT: Duration = Duration::from_secs(15);

pub struct MysqlServer {
    pub tables: Tables,
    pub clock_ahead_ms: i64,
    /// While set, calls fail but connections last, as while a dump is loaded.
    pub lacks_tables: bool,
    /// The transaction that has the pool's lock, and when it last spoke.
    lock: Option<(u64, Instant)>,
    transactions: u64,
    restarts: u64,
}

pub struct MysqlClient {
    process: Process,
    pub identity: Hash,
    /// The server's count of restarts at the last call, and when that was.
    connection: Mutex<(u64, Instant)>,
    contact_losses: AtomicU64,
}

impl Store for MysqlClient {}

impl MysqlServer {
    pub fn new(identity: Hash, now: Timestamp) -> Self {
        let tables = Tables::new(identity, now);
        Self { tables, clock_ahead_ms: 0, lacks_tables: false, lock: None, transactions: 0, restarts: 0 }
    }

    /// Breaks every connection.
    pub fn restart(&mut self) {
        (self.lock, self.restarts) = (None, self.restarts + 1);
    }

    /// Ends any transaction, as dropping its tables has to wait for that.
    pub fn restore(&mut self, backup: Tables) {
        (self.tables, self.lock) = (backup, None);
    }

    fn holder(&self) -> Option<u64> {
        self.lock.filter(|(_, spoke)| spoke.elapsed() < IDLE_TRANSACTION).map(|(holder, _)| holder)
    }
}

impl MysqlClient {
    pub async fn connect(process: &Process) -> Result<Self> {
        let greeting = process.call(Server::Mysql, |world| Ok((world.mysql.tables.identity, world.mysql.restarts)));
        let (identity, restarts) = greeting.await?;
        let connection = Mutex::new((restarts, Instant::now()));
        Ok(Self { process: process.clone(), identity, connection, contact_losses: 0.into() })
    }

    /// `act` is given the server's clock.
    async fn call<T>(&self, act: impl FnOnce(&mut MysqlServer, Timestamp) -> Result<T>) -> Result<T> {
        let reply = self.process.call(Server::Mysql, |world| {
            let (now, server) = (world.now(), &mut world.mysql);
            let (restarts, used) =
                std::mem::replace(&mut *self.connection.lock().unwrap(), (server.restarts, Instant::now()));
            if server.lacks_tables || restarts != server.restarts && used.elapsed() < IDLE_CONNECTION {
                return Err(Server::Mysql.outage("the connection was closed"));
            }
            act(server, Timestamp(now.0 + server.clock_ahead_ms))
        });
        let count_loss = |error: &Error| self.contact_losses.fetch_add(error.server().is_some().into(), Relaxed);
        reply.await.inspect_err(|error| _ = count_loss(error))
    }

    async fn query<T>(&self, act: impl FnOnce(&mut Tables, Timestamp) -> T) -> Result<T> {
        self.call(|server, now| Ok(act(&mut server.tables, now))).await
    }

    /// For what needs the pool's row.
    async fn when_unlocked<T>(&self, mut act: impl FnMut(&mut MysqlServer, Timestamp) -> Result<T>) -> Result<T> {
        let started = Instant::now();
        while started.elapsed() < LOCK_WAIT {
            let attempt = self.call(|server, now| server.holder().is_none().then(|| act(server, now)).transpose());
            if let Some(done) = attempt.await? {
                return Ok(done);
            }
            sleep(Duration::from_millis(1) + started.elapsed() / 8).await;
        }
        Err(Error::Busy("Lock wait timeout exceeded".into()))
    }
}

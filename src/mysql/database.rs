//! Connections to MySQL, with a timeout on every call.
//!
//! This is not sqlx's pool, which reports any failure to connect as a timeout, reconnects unnoticed, and takes back a
//! connection whose transaction was cancelled. Here only a connection known to be clean is used again.

use std::{
    str::FromStr,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, ConnectOptions, MySqlConnection, mysql::MySqlConnectOptions};
use tokio::sync::{Notify, Semaphore, SemaphorePermit};

use super::{
    columns::Columns,
    errors,
    sql::{Fixed, Sql, sql},
};
use crate::{
    error::{Error, Result, Server},
    settings::MysqlSettings,
};

const MAX_CONNECTIONS: usize = 16;
const MAX_IDLE: Duration = Duration::from_secs(30);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const CALL_TIMEOUT: Duration = Duration::from_secs(20);
const SCAN_TIMEOUT: Duration = Duration::from_secs(6 * 60 * 60);
/// For a row or a table.
pub(super) const LOCK_WAIT: Duration = Duration::from_secs(15);
pub(super) const USUAL_WAIT: Fixed = Fixed("innodb_lock_wait_timeout = 15");
/// A server with no connection to spare is not asked for another within this time.
const REFUSAL_LASTS: Duration = Duration::from_secs(3);

/// The short network timeouts free what a frozen worker holds. Without a memory limit, the optimizer never gives up on
/// a long `IN` list and scans the ledger instead.
const SESSION: &str = "SET NAMES utf8mb4 COLLATE utf8mb4_0900_bin, time_zone = '+00:00', autocommit = 1, \
    sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', transaction_isolation = 'READ-COMMITTED', \
    net_read_timeout = 5, net_write_timeout = 5, wait_timeout = 120, \
    range_optimizer_max_mem_size = 0, eq_range_index_dive_limit = 1";

pub struct Database {
    pub(super) options: MySqlConnectOptions,
    /// How long a statement waits for a table. It is under [`CALL_TIMEOUT`], as MySQL goes on waiting for a caller who
    /// has gone.
    pub(super) table_wait: Duration,
    idle: Mutex<Vec<(MySqlConnection, Instant)>>,
    slots: Semaphore,
    /// When the server last had no connection to spare.
    refused: Mutex<Option<Instant>>,
    /// Callers then queue here for those that this process has.
    queue: tokio::sync::Mutex<()>,
    returned: Notify,
    failures: AtomicU64,
}

pub struct Connection<'a> {
    database: &'a Database,
    /// Taken out during a call, so that a call that fails or is cancelled closes it.
    inner: Option<MySqlConnection>,
    pub in_transaction: bool,
    timeout: Duration,
    _slot: SemaphorePermit<'a>,
}

impl Database {
    pub fn new(settings: &MysqlSettings) -> Result<Self> {
        let url = settings.url.expose().trim();
        // With an unescaped "/" in the password, part of it would pass for the host or database, which errors show.
        let options = MySqlConnectOptions::from_str(url).ok().filter(|options| {
            url.starts_with("mysql://") && options.get_database().is_some_and(|name| !name.contains('@'))
        });
        options.map(Self::with_options).ok_or(Error::Setup(
            "mysql.url is not valid; write it like mysql://user:password@host:3306/database, \
             with special characters in the password percent-encoded"
                .into(),
        ))
    }

    pub(super) fn with_options(options: MySqlConnectOptions) -> Self {
        let options = options.pipes_as_concat(false).no_engine_substitution(false).timezone(None).set_names(false);
        Self {
            options: options.disable_statement_logging(),
            table_wait: LOCK_WAIT,
            idle: Mutex::default(),
            slots: Semaphore::new(MAX_CONNECTIONS),
            refused: Mutex::default(),
            queue: tokio::sync::Mutex::default(),
            returned: Notify::new(),
            failures: AtomicU64::new(0),
        }
    }

    /// Changes whenever contact was lost, after which the server may not be the one that it was.
    pub fn failures(&self) -> u64 {
        self.failures.load(Ordering::Relaxed)
    }

    pub async fn connect(&self) -> Result<Connection<'_>> {
        let slot = self.slots.acquire().await.expect("the semaphore is never closed");
        let inner = self.obtain().await?;
        Ok(Connection { database: self, inner: Some(inner), in_transaction: false, timeout: CALL_TIMEOUT, _slot: slot })
    }

    /// For statements that read a whole table.
    pub async fn connect_to_scan(&self) -> Result<Connection<'_>> {
        let mut connection = self.connect().await?;
        connection.timeout = SCAN_TIMEOUT;
        Ok(connection)
    }

    /// An idle connection or a new one. While the server has none to spare, the next that this process has free.
    async fn obtain(&self) -> Result<MySqlConnection> {
        if !self.was_just_refused() {
            if let Some(idle) = self.take_idle() {
                return Ok(idle);
            }
            match self.connect_anew().await {
                Err(_) if self.was_just_refused() => {}
                connected => return connected,
            }
        }
        let next_free = async {
            let _first = self.queue.lock().await;
            loop {
                match self.take_idle() {
                    Some(idle) => return idle,
                    None => self.returned.notified().await,
                }
            }
        };
        match tokio::time::timeout(REFUSAL_LASTS, next_free).await {
            Ok(connection) => Ok(connection),
            Err(_) => self.connect_anew().await,
        }
    }

    fn was_just_refused(&self) -> bool {
        self.refused.lock().unwrap().is_some_and(|at| at.elapsed() < REFUSAL_LASTS)
    }

    fn take_idle(&self) -> Option<MySqlConnection> {
        let mut idle = self.idle.lock().unwrap();
        idle.retain(|(_, since)| since.elapsed() < MAX_IDLE);
        idle.pop().map(|(connection, _)| connection)
    }

    pub(super) async fn connect_anew(&self) -> Result<MySqlConnection> {
        let session = sql!("?, ?, lock_wait_timeout = ?", Fixed(SESSION), USUAL_WAIT, self.table_wait.as_secs());
        self.within(CONNECT_TIMEOUT, async {
            let mut connection = self.options.connect().await?;
            sqlx::raw_sql(AssertSqlSafe(session.into_text())).execute(&mut connection).await?;
            Ok(connection)
        })
        .await
    }

    pub async fn run(&self, sql: Sql) -> Result<u64> {
        self.connect().await?.run(sql).await
    }

    pub async fn rows<T>(&self, sql: Sql, read: impl FnMut(&mut Columns) -> Option<T>) -> Result<Vec<T>> {
        self.connect().await?.rows(sql, read).await
    }

    /// For a query that always gives a row while the pool exists.
    pub async fn row<T>(&self, sql: Sql, read: impl FnMut(&mut Columns) -> Option<T>) -> Result<T> {
        self.connect().await?.row(sql, read).await
    }

    /// Fails if the user may not run the statement. Preparing one checks the rights, roles and wildcards included,
    /// before it looks for the tables, and runs nothing.
    pub async fn check_rights(&self, statement: &str) -> Result<()> {
        match self.run(sql!("PREPARE probe FROM ?", statement)).await {
            Ok(_) | Err(Error::Uninitialised(..)) => Ok(()),
            Err(error) => Err(error),
        }
    }

    async fn within<T>(&self, limit: Duration, call: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
        let error = match tokio::time::timeout(limit, call).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) if errors::is_out_of_connections(&error) => {
                *self.refused.lock().unwrap() = Some(Instant::now());
                return Err(self.explain(error));
            }
            Ok(Err(error)) => self.explain(error),
            Err(_) => Server::Mysql.outage(format!("no answer from {} in {limit:?}", self.address())),
        };
        if !matches!(error, Error::Busy(_) | Error::Voided(_)) {
            self.failures.fetch_add(1, Ordering::Relaxed);
        }
        // The other connections lead to a server that is gone, or is no longer the primary.
        if matches!(error, Error::Outage(..) | Error::Unfit(..)) {
            self.idle.lock().unwrap().clear();
        }
        Err(error)
    }

    pub(super) fn explain(&self, error: sqlx::Error) -> Error {
        errors::explain(&error, &self.address())
    }

    fn address(&self) -> String {
        format!("{}:{}", self.options.get_host(), self.options.get_port())
    }
}

impl Connection<'_> {
    /// Returns the number of rows matched.
    pub async fn run(&mut self, sql: Sql) -> Result<u64> {
        if sql.is_empty() {
            return Ok(0);
        }
        let mut inner = self.take()?;
        let call = sqlx::raw_sql(AssertSqlSafe(sql.into_text())).execute(&mut inner);
        let done = self.database.within(self.timeout, call).await?;
        self.inner = Some(inner);
        Ok(done.rows_affected())
    }

    pub async fn rows<T>(&mut self, sql: Sql, read: impl FnMut(&mut Columns) -> Option<T>) -> Result<Vec<T>> {
        Ok(self.rows_up_to(usize::MAX, sql, read).await?.0)
    }

    pub async fn row<T>(&mut self, sql: Sql, read: impl FnMut(&mut Columns) -> Option<T>) -> Result<T> {
        self.rows(sql, read)
            .await?
            .pop()
            .ok_or(Error::Uninitialised(Server::Mysql, "the pool is not registered".into()))
    }

    /// Keeps rows until they pass `max_bytes`, and says whether those were all.
    pub async fn rows_up_to<T>(
        &mut self,
        max_bytes: usize,
        sql: Sql,
        mut read: impl FnMut(&mut Columns) -> Option<T>,
    ) -> Result<(Vec<T>, bool)> {
        if sql.is_empty() {
            return Ok((Vec::new(), true));
        }
        let mut inner = self.take()?;
        let call = async {
            let (mut values, mut bytes, mut whole) = (Vec::new(), 0, true);
            let mut rows = sqlx::raw_sql(AssertSqlSafe(sql.into_text())).fetch(&mut inner);
            while let Some(row) = rows.try_next().await? {
                whole = bytes <= max_bytes;
                if whole {
                    let mut columns = Columns::of(&row);
                    let Some(value) = read(&mut columns) else { return Ok(Err(columns.unreadable())) };
                    values.push(value);
                    bytes += columns.bytes;
                }
            }
            Ok(Ok((values, whole)))
        };
        let found = self.database.within(self.timeout, call).await??;
        self.inner = Some(inner);
        Ok(found)
    }

    /// Ends a transaction with `statements`, the last of which commits or rolls back.
    pub async fn finish(&mut self, mut statements: Sql) -> Result<()> {
        statements.push("; SET wait_timeout = 120", &[]);
        self.run(statements).await?;
        self.in_transaction = false;
        Ok(())
    }

    fn take(&mut self) -> Result<MySqlConnection> {
        self.inner.take().ok_or_else(|| Server::Mysql.outage("the connection was closed"))
    }
}

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        if let Some(mut inner) = self.inner.take().filter(|_| !self.in_transaction) {
            // Otherwise every connection would come to keep room for the largest commit.
            sqlx::Connection::shrink_buffers(&mut inner);
            self.database.idle.lock().unwrap().push((inner, Instant::now()));
            self.database.returned.notify_one();
        }
    }
}

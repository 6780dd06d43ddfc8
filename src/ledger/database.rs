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
use sqlx::{
    AssertSqlSafe, ConnectOptions, MySqlConnection, Row,
    mysql::{MySqlConnectOptions, MySqlDatabaseError, MySqlRow},
};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::sql::{Sql, sql};
use crate::{
    domain::{Hash, Head, Item, Timestamp},
    error::{Error, Result, Server},
    settings::MysqlSettings,
};

const MAX_CONNECTIONS: usize = 16;
const MAX_IDLE: Duration = Duration::from_secs(30);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const CALL_TIMEOUT: Duration = Duration::from_secs(20);

/// The short network timeouts free what a frozen worker holds. Without a memory limit, the optimizer never gives up on
/// a long `IN` list and scans the ledger instead.
const SESSION: &str = "SET NAMES utf8mb4 COLLATE utf8mb4_0900_bin, time_zone = '+00:00', autocommit = 1, \
    sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', transaction_isolation = 'READ-COMMITTED', \
    innodb_lock_wait_timeout = 15, net_read_timeout = 5, net_write_timeout = 5, wait_timeout = 120, \
    range_optimizer_max_mem_size = 0, eq_range_index_dive_limit = 1";

/// MySQL's errors for a login or a right that it refuses.
#[rustfmt::skip]
const REFUSALS: [u16; 14] = [
    1044, 1142, 1143, 1227, // a missing right
    1045, 1698, 1820, 1862, // a wrong or expired password
    1130, 3118, 3955, // a barred host or a locked account
    3159, // no TLS
    1251, 1524, // the way of logging in, which MySQL picks at random for an unknown user
];
/// The driver gives these no type of their own.
const CLIENT_REFUSALS: [&str; 3] = ["invalid peer certificate", "unknown authentication plugin", "cleartext_plugin"];

pub struct Database {
    pub(super) options: MySqlConnectOptions,
    idle: Mutex<Vec<(MySqlConnection, Instant)>>,
    slots: Semaphore,
    failures: AtomicU64,
}

pub struct Connection<'a> {
    database: &'a Database,
    /// Taken out during a call, so that a call that fails or is cancelled closes it.
    inner: Option<MySqlConnection>,
    pub in_transaction: bool,
    pub timeout: Duration,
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
            idle: Mutex::default(),
            slots: Semaphore::new(MAX_CONNECTIONS),
            failures: AtomicU64::new(0),
        }
    }

    /// Changes whenever contact was lost, after which the server may not be the one that it was.
    pub fn failures(&self) -> u64 {
        self.failures.load(Ordering::Relaxed)
    }

    pub async fn connect(&self) -> Result<Connection<'_>> {
        let slot = self.slots.acquire().await.expect("the semaphore is never closed");
        let idle = {
            let mut idle = self.idle.lock().unwrap();
            idle.retain(|(_, since)| since.elapsed() < MAX_IDLE);
            idle.pop()
        };
        let inner = match idle {
            Some((connection, _)) => connection,
            None => self.connect_anew().await?,
        };
        Ok(Connection { database: self, inner: Some(inner), in_transaction: false, timeout: CALL_TIMEOUT, _slot: slot })
    }

    pub(super) async fn connect_anew(&self) -> Result<MySqlConnection> {
        self.within(CONNECT_TIMEOUT, async {
            let mut connection = self.options.connect().await?;
            sqlx::raw_sql(SESSION).execute(&mut connection).await?;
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
            Ok(Err(error)) => self.explain(error),
            Err(_) => Server::Mysql.outage(format!("no answer from {} in {limit:?}", self.address())),
        };
        if error.server().is_some() && !matches!(error, Error::Busy(_)) {
            self.failures.fetch_add(1, Ordering::Relaxed);
            self.idle.lock().unwrap().clear();
        }
        Err(error)
    }

    pub(super) fn explain(&self, error: sqlx::Error) -> Error {
        let server = error.as_database_error().and_then(|error| error.try_downcast_ref::<MySqlDatabaseError>());
        let cause = match server {
            Some(server) => format!("{} ({})", server.message(), self.address()),
            None => format!("{error} ({})", self.address()),
        };
        match server.map(MySqlDatabaseError::number) {
            // An order's version or a change's id is in the ledger already, so the decision was made on old data.
            Some(1062) => Error::Voided,
            Some(1205) => Error::Busy(cause),
            Some(number) if REFUSALS.contains(&number) => Error::Denied(Server::Mysql, cause),
            Some(1049 | 1146) => Error::Uninitialised(Server::Mysql, cause),
            _ if matches!(error, sqlx::Error::Tls(_)) || CLIENT_REFUSALS.iter().any(|text| cause.contains(text)) => {
                Error::Denied(Server::Mysql, cause)
            }
            _ => Error::Outage(Server::Mysql, cause),
        }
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
                    let mut columns = Columns { row: &row, next: 0, bytes: 0 };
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
        }
    }
}

/// A row's columns, read from left to right. `NULL` gives `None`.
pub struct Columns<'a> {
    row: &'a MySqlRow,
    next: usize,
    bytes: usize,
}

impl<'a> Columns<'a> {
    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        self.next += 1;
        let bytes: &[u8] = self.row.try_get_unchecked::<Option<&[u8]>, _>(self.next - 1).ok()??;
        self.bytes += bytes.len();
        Some(bytes)
    }

    pub fn text(&mut self) -> Option<&'a str> {
        str::from_utf8(self.bytes()?).ok()
    }

    pub fn parsed<T: FromStr>(&mut self) -> Option<T> {
        self.text()?.parse().ok()
    }

    pub fn flag(&mut self) -> bool {
        self.text() == Some("1")
    }

    pub fn time(&mut self) -> Option<Timestamp> {
        self.parsed().map(Timestamp)
    }

    pub fn hash(&mut self) -> Option<Hash> {
        self.bytes()?.try_into().ok().map(u128::from_be_bytes).map(Hash)
    }

    pub fn head(&mut self) -> Option<Head> {
        Some(Head { seq: self.parsed()?, hash: self.hash()? })
    }

    pub fn item(&mut self) -> Option<Item> {
        Some(Item { sku: self.parsed()?, location: self.parsed()? })
    }

    fn unreadable(&self) -> Error {
        use sqlx::Column;
        let column = self.row.columns().get(self.next.saturating_sub(1)).map_or("?", Column::name);
        let first = Columns { row: self.row, next: 0, bytes: 0 }.text().unwrap_or("?");
        Error::Corrupt(format!(
            "MySQL holds a row that stockd cannot read: it starts with {first:?}; see column {column}"
        ))
    }
}

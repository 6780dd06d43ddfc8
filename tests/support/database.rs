//! MySQL as settlement sees it.

use serde_json::Value;
use sqlx::mysql::{MySqlConnection, MySqlRow};
use sqlx::{AssertSqlSafe, Column, Connection, Row, TypeInfo};
use url::Url;

use super::{PATIENCE, block_on};

/// One database. Each query has a connection of its own, so a restart of the server does no harm.
#[derive(Clone)]
pub struct Database {
    pub name: String,
    pub url: String,
    server_url: String,
}

/// A connection that stays open, and so keeps its locks, until it is dropped.
pub struct Session(MySqlConnection);

impl Session {
    #[track_caller]
    pub fn run(&mut self, sql: &str) -> Vec<Value> {
        self.try_run(sql).unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    pub fn try_run(&mut self, sql: &str) -> anyhow::Result<Vec<Value>> {
        Ok(block_on(sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut self.0))?.iter().map(to_json).collect())
    }
}

impl Database {
    pub fn new(server_url: &str, name: &str) -> Self {
        let mut url = Url::parse(server_url).expect("a MySQL URL");
        url.set_path("");
        let server_url = url.to_string();
        url.set_path(name);
        Self { name: name.to_owned(), url: url.into(), server_url }
    }

    /// Runs SQL, and gives each row as an object of integers, text and nulls.
    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<Value> {
        self.try_rows(sql).unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    pub fn try_rows(&self, sql: &str) -> anyhow::Result<Vec<Value>> {
        query(&self.url, sql)
    }

    /// A session that has run `sql`.
    #[track_caller]
    pub fn session(&self, sql: &str) -> Session {
        let mut session = Session(block_on(MySqlConnection::connect(&self.url)).unwrap());
        session.run(sql);
        session
    }

    /// Makes every insert into the ledger fail with that error, until the trigger `fail` is dropped.
    pub fn fail_inserts(&self, number: u16, message: &str) {
        self.rows(&format!(
            "CREATE TRIGGER fail BEFORE INSERT ON stockd_entries FOR EACH ROW \
             SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = {number}, MESSAGE_TEXT = \"{message}\""
        ));
    }

    /// Copies every table, for [`Database::restore`].
    pub fn back_up(&self) {
        self.rows(&self.for_each_table("CREATE TABLE old_TABLE_NAME SELECT * FROM TABLE_NAME;"));
    }

    pub fn restore(&self) {
        let copy = self.for_each_table("DELETE FROM TABLE_NAME; INSERT INTO TABLE_NAME SELECT * FROM old_TABLE_NAME;");
        self.rows(&format!("BEGIN; {copy} COMMIT"));
    }

    /// The names of stockd's tables that have this text anywhere in them.
    pub fn tables_with(&self, text: &str) -> Vec<String> {
        let columns = self.rows(
            "SELECT table_name AS name, GROUP_CONCAT('CAST(`', column_name, '` AS BINARY)') AS cells \
             FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name LIKE 'stockd%' \
             GROUP BY table_name",
        );
        let has_text = |table: &Value| {
            let [name, cells] = ["name", "cells"].map(|column| table[column].as_str().unwrap());
            let query = format!("SELECT 1 FROM {name} WHERE LOCATE('{text}', CONCAT_WS(' ', {cells})) LIMIT 1");
            self.rows(&query).pop().map(|_| name.to_owned())
        };
        columns.iter().filter_map(has_text).collect()
    }

    fn for_each_table(&self, statement: &str) -> String {
        let tables = self.rows(
            "SELECT table_name AS name FROM information_schema.tables \
             WHERE table_schema = DATABASE() AND table_name LIKE 'stockd%'",
        );
        tables.iter().map(|table| statement.replace("TABLE_NAME", table["name"].as_str().unwrap())).collect()
    }

    pub fn create(&self) -> anyhow::Result<()> {
        query(&self.server_url, &format!("CREATE DATABASE IF NOT EXISTS `{}`", self.name)).map(drop)
    }

    pub fn remove(&self) -> anyhow::Result<()> {
        query(&self.server_url, &format!("DROP DATABASE IF EXISTS `{}`", self.name)).map(drop)
    }
}

fn query(url: &str, sql: &str) -> anyhow::Result<Vec<Value>> {
    let rows = async {
        let mut connection = MySqlConnection::connect(url).await?;
        let rows = sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut connection).await?;
        connection.close().await?;
        anyhow::Ok(rows)
    };
    Ok(block_on(async { tokio::time::timeout(PATIENCE, rows).await })??.iter().map(to_json).collect())
}

fn to_json(row: &MySqlRow) -> Value {
    let cells = row.columns().iter().map(|column| {
        let kind = column.type_info().name();
        let value = match row.get_unchecked::<Option<String>, _>(column.ordinal()) {
            Some(text) if kind.contains("INT") || kind == "DECIMAL" => text.parse().unwrap_or(Value::String(text)),
            text => text.into(),
        };
        (column.name(), value)
    });
    cells.collect()
}

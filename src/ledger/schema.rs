//! What `init` does in MySQL.

use sqlx::{Connection, migrate::MigrateError, migrate::Migrator};

use super::{
    Database, positions,
    sql::{NOW, sql},
};
use crate::{
    domain::{Hash, Offsets, Timestamp},
    error::{Error, Result, Server},
    settings::MysqlSettings,
};

fn migrator() -> Migrator {
    let mut migrator = sqlx::migrate!();
    // The database may be shared with another program that uses sqlx, and with a later stockd.
    migrator.dangerous_set_table_name("stockd_migrations");
    migrator.set_ignore_missing(true);
    migrator
}

pub(super) async fn require_current(database: &Database) -> Result<()> {
    let query = sql!("SELECT COALESCE(MAX(version), 0) FROM stockd_migrations WHERE success");
    let applied: i64 = database.row(query, |row| row.parsed()).await?;
    if migrator().iter().any(|migration| migration.version > applied) {
        return Err(Error::Uninitialised(Server::Mysql, "the tables are older than this stockd".into()));
    }
    Ok(())
}

/// A database with every migration applied.
pub struct Setup(Database);

impl Setup {
    /// Creates the database if it is missing. A current one needs no right to change tables.
    pub async fn migrate(settings: &MysqlSettings) -> Result<Self> {
        let database = Database::new(settings)?;
        match require_current(&database).await {
            Err(Error::Uninitialised(..)) => {}
            current => return current.map(|()| Self(database)),
        }
        let mut connection = match database.connect_anew().await {
            Err(Error::Uninitialised(..)) => {
                create(&database).await?;
                database.connect_anew().await?
            }
            connection => connection?,
        };
        migrator().run(&mut connection).await.map_err(|error| match error {
            MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _) => database.explain(error),
            other => Error::Corrupt(format!("cannot migrate MySQL: {other}")),
        })?;
        connection.close().await.map_err(|error| database.explain(error))?;
        Ok(Self(database))
    }

    pub async fn has_pool(&self, name: &str) -> Result<bool> {
        let query = sql!("SELECT EXISTS (SELECT 1 FROM stockd_pools WHERE name = ?)", name);
        self.0.row(query, |row| Some(row.flag())).await
    }

    /// Registers a pool and where it starts, at once. Returns false if there is one of that name already.
    pub async fn register(&self, name: &str, start: Option<Timestamp>, offsets: &Offsets) -> Result<bool> {
        let (identity, first_hash) = (Hash::random(), Hash::random());
        let mut statements = sql!(
            "BEGIN; \
             INSERT INTO stockd_pools (name, identity, start_ms, head_hash, first_hash) VALUES (?, ?, ?, ?, ?); \
             INSERT INTO stockd_progress (pool_id, kafka_seen_ms) VALUES (LAST_INSERT_ID(), ?);",
            name,
            identity,
            start,
            first_hash,
            first_hash,
            NOW
        );
        positions::add(&mut statements, sql!("LAST_INSERT_ID()"), offsets);
        match self.0.run(sql!("? COMMIT", statements)).await {
            Err(Error::Voided) => Ok(false),
            done => done.map(|_| true),
        }
    }
}

async fn create(database: &Database) -> Result<()> {
    let name = database.options.get_database().unwrap_or_default().replace('`', "``");
    let server = Database::with_options(database.options.clone().database("information_schema"));
    let statement = format!("CREATE DATABASE IF NOT EXISTS `{name}` CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin");
    let created = sqlx::raw_sql(sqlx::AssertSqlSafe(statement)).execute(&mut server.connect_anew().await?).await;
    created.map(drop).map_err(|error| server.explain(error))
}

//! What `init` does in MySQL.

use super::{
    Database,
    sql::{NOW, sql},
    store::checkpoints,
    upgrade,
};
use crate::{
    domain::{Hash, Offsets, Timestamp},
    error::{Error, Result},
    ports::Ages,
    settings::MysqlSettings,
};

/// A database with every migration applied.
pub struct Setup {
    pub(super) database: Database,
    /// The older format that it had until now.
    pub upgraded_from: Option<i64>,
}

impl Setup {
    /// Creates the database if it is missing.
    pub async fn migrate(settings: &MysqlSettings) -> Result<Self> {
        let database = Database::new(settings)?;
        match database.connect().await.map(drop) {
            Err(Error::Uninitialised(..)) => create(&database).await?,
            connected => connected?,
        }
        Ok(Self { upgraded_from: upgrade::run(&database).await?, database })
    }

    pub async fn has_pool(&self, name: &str) -> Result<bool> {
        let query = sql!("SELECT EXISTS (SELECT 1 FROM stockd_pools WHERE name = ?)", name);
        self.database.row(query, |row| Some(row.flag())).await
    }

    /// Registers a pool and where it starts, at once. Returns false if there is one of that name already.
    pub async fn register(
        &self,
        name: &str,
        start: Option<Timestamp>,
        at: &Offsets,
        unread_for: &Ages,
    ) -> Result<bool> {
        let (identity, first_hash) = (Hash::random(), Hash::random());
        let statements = sql!(
            "BEGIN; \
             INSERT INTO stockd_pools (name, identity, start_ms, head_hash, first_hash) VALUES (?, ?, ?, ?, ?); \
             INSERT INTO stockd_progress (pool_id, kafka_seen_ms) VALUES (LAST_INSERT_ID(), ?); ? ? COMMIT",
            name,
            identity,
            start,
            first_hash,
            first_hash,
            NOW,
            checkpoints::add(sql!("LAST_INSERT_ID()"), at),
            checkpoints::add_reads(sql!("LAST_INSERT_ID()"), unread_for)
        );
        match self.database.run(statements).await {
            Err(Error::Voided(_)) => Ok(false),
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

//! MySQL, where decisions become true. All SQL is here: `store` writes, and `reports` reads for operators.

mod blocks;
mod columns;
mod database;
mod erasures;
mod errors;
mod facts;
mod format;
mod letters;
mod limits;
mod reports;
mod rows;
mod schema;
mod sql;
mod statuses;
mod store;
mod upgrade;

use std::sync::atomic::{AtomicBool, AtomicUsize};

use database::Database;
pub use format::FORMAT;
pub use letters::LetterState;
pub use reports::*;
pub use schema::Setup;
use sql::sql;
pub use statuses::Flag;
pub use store::Traces;

use crate::{
    domain::Hash,
    error::{Error, Result, Server},
    settings::Settings,
};

/// One pool's part of the database.
pub struct Mysql {
    database: Database,
    pool: u32,
    pub identity: Hash,
    /// How many events a recall may be for. It falls after one that found too much, and then grows back.
    recall_limit: AtomicUsize,
    /// As the pool's row last said, or a commit of this process is about to make it say.
    has_limits: AtomicBool,
}

impl Mysql {
    pub async fn open(settings: &Settings) -> Result<Self> {
        Self::on(Database::new(&settings.mysql)?, settings).await
    }

    async fn on(database: Database, settings: &Settings) -> Result<Self> {
        format::require_current(&database).await?;
        let query = sql!("SELECT id, identity FROM stockd_pools WHERE name = ?", settings.pool);
        let found = database.rows(query, |row| Some((row.parsed()?, row.hash()?))).await?.pop();
        let (pool, identity) = found
            .ok_or_else(|| Error::Uninitialised(Server::Mysql, format!("there is no pool {:?}", settings.pool)))?;
        Ok(Self { database, pool, identity, recall_limit: usize::MAX.into(), has_limits: false.into() })
    }
}

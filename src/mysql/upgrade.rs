//! Applies migrations, on a database that may be in use.

use std::{collections::BTreeMap, time::Duration};

use sqlx::{
    Connection, Executor,
    migrate::{Migrate, MigrateError, Migrator},
};

use super::{
    Database, errors,
    format::{self, FORMAT, TABLE, format_of},
    sql::sql,
};
use crate::error::{Error, Result};

const RIGHTS: &str = "SELECT, INSERT, UPDATE, CREATE, CREATE VIEW, ALTER and DROP";
const BOOKKEEPING: [&str; 2] =
    ["INSERT INTO stockd_migrations (version) VALUES (0)", "UPDATE stockd_migrations SET version = 0"];

/// A statement that waits to change a table keeps everyone else from it, so it soon gives up, and lets them by.
const IMPATIENCE: &str = "SET lock_wait_timeout = 1";
const REST: Duration = Duration::from_secs(2);
const ATTEMPTS: usize = 5;

/// Applies what is missing, and returns the format that the database had, if that was an older one. A current database
/// needs no right to change tables.
pub(super) async fn run(database: &Database) -> Result<Option<i64>> {
    let applied = match format::applied(database).await {
        Err(Error::Uninitialised(..)) => 0,
        applied => applied?,
    };
    let migrator = format::migrator();
    let missing = Vec::from_iter(migrator.iter().filter(|migration| migration.version > applied));
    if missing.is_empty() {
        return Ok(None);
    }
    require_rights(database, missing.iter().map(|migration| migration.sql.as_str()).chain(BOOKKEEPING)).await?;
    migrate_between_locks(database, &migrator).await?;
    Ok((applied > 0).then(|| format_of(applied)).filter(|format| *format < FORMAT))
}

/// Names each missing right once.
async fn require_rights(database: &Database, statements: impl Iterator<Item = &str>) -> Result<()> {
    let mut refusals = BTreeMap::new();
    for statement in statements {
        match probe(database, statement).await {
            Err(Error::Denied(_, refusal)) => {
                refusals.entry(refusal.split(" denied").next().map(str::to_owned)).or_insert(refusal);
            }
            // MySQL looks for tables and columns only once it has found the rights.
            Ok(()) | Err(Error::Uninitialised(..) | Error::Unexpected(_)) => {}
            Err(error) => return Err(error),
        }
    }
    if refusals.is_empty() {
        return Ok(());
    }
    let refusals = Vec::from_iter(refusals.into_values()).join("; ");
    Err(Error::Setup(format!("nothing was changed, as MySQL refuses: {refusals}. `stockd init` needs {RIGHTS}")))
}

/// Preparing an `ALTER TABLE` checks no rights, so one that cannot succeed is run in its place.
async fn probe(database: &Database, statement: &str) -> Result<()> {
    let altered = statement.lines().find_map(|line| line.strip_prefix("ALTER TABLE ")?.split(' ').next());
    let Some(table) = altered else { return database.check_rights(statement).await };
    let futile = format!("ALTER TABLE {table} DROP COLUMN no_such_column");
    database.run(sql!("PREPARE probe FROM ?; EXECUTE probe", futile)).await.map(drop)
}

async fn migrate_between_locks(database: &Database, migrator: &Migrator) -> Result<()> {
    for attempt in 1..=ATTEMPTS {
        match migrate(database, migrator).await {
            Err(Error::Busy(_)) if attempt < ATTEMPTS => tokio::time::sleep(REST).await,
            Err(Error::Busy(_)) => break,
            done => return done,
        }
    }
    Err(Error::Unexpected(
        "the upgrade is not finished, as another client keeps a lock on stockd's tables or views; \
         end the open transaction, report or dump, and run `stockd init` again"
            .into(),
    ))
}

async fn migrate(database: &Database, migrator: &Migrator) -> Result<()> {
    let mut connection = database.connect_anew().await?;
    let migrate = async {
        connection.execute(IMPATIENCE).await?;
        connection.lock().await?;
        connection.ensure_migrations_table(TABLE).await?;
        // A migration is one statement, so one that was interrupted has either been made whole or not at all.
        let interrupted = connection.dirty_version(TABLE).await?;
        if let Some(migration) = migrator.iter().find(|migration| Some(migration.version) == interrupted) {
            let made = connection.execute(migration.sql.clone()).await.map(drop);
            made.or_else(|error| if errors::is_already_made(&error) { Ok(()) } else { Err(error) })?;
            let finish = sqlx::query("UPDATE stockd_migrations SET success = TRUE WHERE version = ?");
            finish.bind(migration.version).execute(&mut connection).await?;
        }
        migrator.run(&mut connection).await
    };
    migrate.await.map_err(|error| match error {
        MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _) => database.explain(error),
        other => Error::Corrupt(format!("cannot migrate MySQL: {other}")),
    })?;
    connection.close().await.map_err(|error| database.explain(error))
}

//! The database's format, and the migrations that raise it.

use sqlx::{
    Connection, Executor,
    migrate::{Migrate, MigrateError, Migrator},
};

use super::{
    Database, errors,
    sql::{Fixed, sql},
};
use crate::error::{Error, Result, Server};

/// The newest that this binary knows, and the only one that it runs on.
pub const FORMAT: i64 = 2;
/// SQL for the last migration that was begun, which states the format.
pub(super) const LAST_MIGRATION: Fixed = Fixed("(SELECT COALESCE(MAX(version), 0) FROM stockd_migrations)");

const TABLE: &str = "stockd_migrations";
const ALREADY_EXISTS: u16 = 1050;

/// A migration's thousands are its format. Format 1's have none.
fn format_of(migration: i64) -> i64 {
    (migration / 1000).max(1)
}

fn migrator() -> Migrator {
    let mut migrator = sqlx::migrate!();
    // The database may be shared with another program that uses sqlx, and with a later stockd of the same format.
    migrator.dangerous_set_table_name(TABLE);
    migrator.set_ignore_missing(true);
    migrator
}

pub(super) fn refuse_newer(last_migration: i64) -> Result<()> {
    match format_of(last_migration) {
        ..=FORMAT => Ok(()),
        newer => Err(Error::Setup(format!(
            "the database has format {newer}, and this stockd knows only up to format {FORMAT}; upgrade stockd"
        ))),
    }
}

/// The last migration that was finished.
async fn applied(database: &Database) -> Result<i64> {
    let query = sql!("SELECT ?, COALESCE(MAX(version), 0) FROM stockd_migrations WHERE success", LAST_MIGRATION);
    let (begun, finished) = database.row(query, |row| Some((row.parsed()?, row.parsed()?))).await?;
    refuse_newer(begun).map(|()| finished)
}

pub(super) async fn require_current(database: &Database) -> Result<()> {
    let applied = applied(database).await?;
    if migrator().iter().all(|migration| migration.version <= applied) {
        return Ok(());
    }
    let problem = match format_of(applied) {
        FORMAT => format!("the upgrade of the database to format {FORMAT} is not finished"),
        older => format!("the database has format {older}, and this stockd needs format {FORMAT}"),
    };
    Err(Error::Uninitialised(Server::Mysql, problem))
}

/// Applies what is missing, and returns the format that the database had, if that was an older one. A current database
/// needs no right to change tables.
pub(super) async fn upgrade(database: &Database) -> Result<Option<i64>> {
    let applied = match applied(database).await {
        Err(Error::Uninitialised(..)) => 0,
        applied => applied?,
    };
    let migrator = migrator();
    let missing = Vec::from_iter(migrator.iter().filter(|migration| migration.version > applied));
    if missing.is_empty() {
        return Ok(None);
    }
    let bookkeeping =
        ["INSERT INTO stockd_migrations (version) VALUES (0)", "UPDATE stockd_migrations SET version = 0"];
    for statement in missing.iter().map(|migration| migration.sql.as_str()).chain(bookkeeping) {
        database.check_rights(statement).await?;
    }
    migrate(database, &migrator).await?;
    Ok((applied > 0).then(|| format_of(applied)).filter(|format| *format < FORMAT))
}

async fn migrate(database: &Database, migrator: &Migrator) -> Result<()> {
    let mut connection = database.connect_anew().await?;
    let migrate = async {
        connection.lock().await?;
        connection.ensure_migrations_table(TABLE).await?;
        // A migration is one statement, so one that was interrupted has either been made whole or not at all.
        let interrupted = connection.dirty_version(TABLE).await?;
        if let Some(migration) = migrator.iter().find(|migration| Some(migration.version) == interrupted) {
            let made = connection.execute(migration.sql.clone()).await.map(drop);
            made.or_else(|error| if errors::number(&error) == Some(ALREADY_EXISTS) { Ok(()) } else { Err(error) })?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_migration_states_the_format() {
        assert_eq!(migrator().iter().map(|migration| format_of(migration.version)).max(), Some(FORMAT));
    }
}

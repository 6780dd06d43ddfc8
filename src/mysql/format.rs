//! The database's format, which its migrations state.

use sqlx::migrate::Migrator;

use super::{
    Database,
    sql::{Fixed, Sql, sql},
};
use crate::error::{Error, Result, Server};

/// The newest that this binary knows, and the only one that it runs on.
pub const FORMAT: i64 = 2;
/// SQL for the last migration that was begun, which states the format.
pub(super) const LAST_MIGRATION: Fixed = Fixed("(SELECT COALESCE(MAX(version), 0) FROM stockd_migrations)");

pub(super) const TABLE: &str = "stockd_migrations";

/// A migration's thousands are its format. Format 1's have none.
pub(super) fn format_of(migration: i64) -> i64 {
    (migration / 1000).max(1)
}

pub(super) fn migrator() -> Migrator {
    let mut migrator = sqlx::migrate!();
    // The database may be shared with another program that uses sqlx, and with a later stockd of the same format.
    migrator.dangerous_set_table_name(TABLE);
    migrator.set_ignore_missing(true);
    migrator
}

/// As [`refuse_newer`], in SQL.
pub(super) fn is_known() -> Sql {
    sql!("NOT EXISTS (SELECT 1 FROM stockd_migrations WHERE version >= ?)", (FORMAT + 1) * 1000)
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
pub(super) async fn applied(database: &Database) -> Result<i64> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_migration_states_the_format() {
        assert_eq!(migrator().iter().map(|migration| format_of(migration.version)).max(), Some(FORMAT));
    }
}

//! What keeps failing for the workers, kept where `stockd status` can see it.

use std::time::Duration;

use super::{
    Ledger,
    sql::{NOW, Sql, sql},
};
use crate::{error::Result, worker::Trouble};

impl Ledger {
    /// They count for `length`.
    pub async fn report_troubles(&self, troubles: &[Trouble], length: Duration) -> Result<()> {
        let mut statements = Sql::default();
        statements.push_rows(
            "INSERT INTO stockd_troubles (pool_id, subject, kind, cause, until_ms) VALUES ",
            troubles,
            |row, Trouble { kind, subject, cause }| {
                row.add(self.pool).add(subject).add(<&str>::from(kind)).add(cause).add(sql!("? + ?", NOW, length));
            },
            "AS new ON DUPLICATE KEY UPDATE kind = new.kind, cause = new.cause, until_ms = new.until_ms",
        );
        self.database.run(statements).await.map(drop)
    }

    pub async fn troubles(&self) -> Result<Vec<Trouble>> {
        let query = "SELECT kind, subject, cause FROM stockd_troubles WHERE pool_id = ? AND until_ms > ?";
        let troubles = self.database.rows(sql!(query, self.pool, NOW), |row| {
            Some(Trouble { kind: row.parsed()?, subject: row.parsed()?, cause: row.parsed()? })
        });
        troubles.await
    }
}

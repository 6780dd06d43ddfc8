//! The pool's copy of its dead letters.

use super::{
    Ledger,
    sql::{NOW, Sql},
};
use crate::{error::Result, wire::DeadLetter};

impl Ledger {
    /// One that is known already keeps its state: a record is read again after a crash.
    pub async fn add_dead_letters(&self, letters: &[DeadLetter]) -> Result<()> {
        let mut statements = Sql::default();
        statements.push_rows(
            "INSERT INTO stockd_dead_letters (pool_id, recorded_ms, code, message, order_id, source_topic, \
             source_partition, source_offset, source_ms, truncated, record_key, record_value, record_headers) VALUES ",
            letters,
            |row, DeadLetter { record, cause, truncated }| {
                let source = &record.source;
                let headers: Vec<_> = record.headers.iter().map(|header| (&header.name, &header.value)).collect();
                row.add(self.pool).add(NOW).add(<&str>::from(cause.code)).add(&cause.message).add(&cause.order_id);
                row.add(&source.topic).add(source.partition).add(source.offset).add(source.timestamp).add(truncated);
                row.add(record.key.as_deref()).add(record.value.as_deref());
                row.add(serde_json::to_string(&headers).expect("text and numbers always serialise"));
            },
            "ON DUPLICATE KEY UPDATE id = id",
        );
        self.database.run(statements).await.map(drop)
    }
}

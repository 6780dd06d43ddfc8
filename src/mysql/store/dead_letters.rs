//! Storing dead letters, and which of them are not yet on their topic.

use async_trait::async_trait;
use futures_util::{StreamExt, stream};

use super::transaction::Locked;
use crate::{
    domain::DeadLetter,
    error::Result,
    mysql::{
        Mysql,
        columns::Columns,
        erasures,
        letters::{LetterPages, PAGE_LETTERS, RECORD, SIZE},
        sql::{List, NOW, Sql, sql},
    },
    ports::{DeadLetters, KeptLetter, Pages, Unsent},
};

#[async_trait]
impl DeadLetters for Mysql {
    async fn add_dead_letters(&self, letters: &[DeadLetter]) -> Result<()> {
        let mut locked = self.begin(None).await?;
        let mut statements = Sql::insert(
            "INSERT INTO stockd_dead_letters (pool_id, recorded_ms, code, message, order_id, source_topic, \
             source_partition, source_offset, source_ms, truncated, is_shared, record_key, record_value, \
             record_headers) VALUES ",
            locked.without_known_undated(letters).await?,
            |row, DeadLetter { record, cause, truncated, is_shared }| {
                let source = &record.source;
                let headers: Vec<_> = record.headers.iter().map(|header| (&header.name, &header.value)).collect();
                row.add(self.pool).add(NOW).add(cause.code).add(&cause.message).add(&cause.order_id);
                row.add(&source.topic).add(source.partition).add(source.offset).add(source.timestamp).add(truncated);
                row.add(is_shared).add(record.key.as_deref()).add(record.value.as_deref());
                row.add(serde_json::to_string(&headers).expect("text and numbers always serialise"))
            },
            "ON DUPLICATE KEY UPDATE id = id",
        );
        let orders = Vec::from_iter(letters.iter().filter_map(|letter| letter.cause.order_id.as_ref()));
        statements = statements + erasures::empty_letters(self.pool, &orders);
        // Known ones too: whoever stored one may have been of format 1, and have failed to send it.
        statements.push(
            "INSERT IGNORE INTO stockd_unsent_letters (pool_id, letter_id, queued_ms) SELECT pool_id, id, ? FROM ?; COMMIT",
            &[&NOW, &self.letters_of(letters)],
        );
        locked.connection.finish(statements).await
    }

    async fn note_sent(&self, ids: &[u64]) -> Result<()> {
        let delete = "DELETE FROM stockd_unsent_letters WHERE pool_id = ? AND letter_id IN (?)";
        self.database.run(sql!(delete, self.pool, List(ids))).await.map(drop)
    }

    async fn note_refusal(&self, id: u64, cause: &str) -> Result<()> {
        let update = "UPDATE stockd_unsent_letters SET refused_ms = ?, refusal = ? WHERE pool_id = ? AND letter_id = ?";
        self.database.run(sql!(update, NOW, cause, self.pool, id)).await.map(drop)
    }

    async fn first_unsent(&self) -> Result<Option<Unsent>> {
        let query = sql!("SELECT refused_ms, refusal FROM ? ORDER BY letter_id LIMIT 1", self.unsent_rows());
        let read = |row: &mut Columns| Some(Unsent { refused_at: row.time(), refusal: row.parsed() });
        Ok(self.database.rows(query, read).await?.pop())
    }

    async fn unsent_letters(&self) -> Result<Vec<KeptLetter>> {
        let query = sql!("SELECT id, ? FROM ? ORDER BY letter_id LIMIT ?", SIZE, self.unsent_rows(), PAGE_LETTERS);
        let unread = self.database.rows(query, |row| Some((row.parsed()?, row.parsed()?))).await?.into();
        Ok(LetterPages { database: &self.database, record: RECORD, unread }.next().await?.unwrap_or_default())
    }

    async fn letters_of_orders(&self, topics: &[&str]) -> Result<(Pages<'_, KeptLetter>, usize)> {
        let query = sql!(
            "SELECT id, ? FROM stockd_dead_letters FORCE INDEX (by_state) \
             WHERE pool_id = ? AND state = 'open' AND order_id IS NOT NULL AND source_topic IN (?)",
            SIZE,
            self.pool,
            List(topics)
        );
        let pages = LetterPages::find(&self.database, query, RECORD).await?;
        let count = pages.remaining();
        Ok((stream::try_unfold(pages, async |mut pages| Ok(pages.next().await?.zip(Some(pages)))).boxed(), count))
    }
}

impl Mysql {
    /// SQL for the rows with these letters' sources.
    fn letters_of<'a>(&self, letters: impl IntoIterator<Item = &'a DeadLetter>) -> Sql {
        let sources = letters.into_iter().map(|letter| &letter.record.source).map(|source| {
            let same = "source_topic = ? AND source_partition = ? AND source_offset = ? AND source_ms <=> ? OR ";
            sql!(same, source.topic, source.partition, source.offset, source.timestamp)
        });
        let rows = "stockd_dead_letters FORCE INDEX (by_source) WHERE pool_id = ? AND (? FALSE)";
        sql!(rows, self.pool, Sql::from_iter(sources))
    }

    /// SQL for the letters that wait.
    pub(in crate::mysql) fn unsent_rows(&self) -> Sql {
        let rows = "stockd_unsent_letters unsent STRAIGHT_JOIN stockd_dead_letters ON id = letter_id \
                    WHERE unsent.pool_id = ?";
        sql!(rows, self.pool)
    }
}

impl Locked<'_> {
    /// A unique key lets a `NULL` through, so for a record with no timestamp, this and the pool's lock stand in for it.
    async fn without_known_undated<'a>(&mut self, letters: &'a [DeadLetter]) -> Result<Vec<&'a DeadLetter>> {
        let mut new = Vec::from_iter(letters);
        let undated = Vec::from_iter(letters.iter().filter(|letter| letter.record.source.timestamp.is_none()));
        if !undated.is_empty() {
            let columns = "SELECT source_topic, source_partition, source_offset, record_value FROM ?";
            let forget = |row: &mut Columns| {
                let known = (row.text()?, row.parsed()?, row.parsed()?, row.bytes());
                // The value tells apart the records of a topic that was made anew.
                new.retain(|DeadLetter { record, .. }| {
                    (&*record.source.topic, record.source.partition, record.source.offset, record.value.as_deref())
                        != known
                });
                Some(())
            };
            self.connection.rows(sql!(columns, self.mysql.letters_of(undated)), forget).await?;
        }
        Ok(new)
    }
}

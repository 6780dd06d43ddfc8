//! The ledger's entries, and the pool's row.

use std::{ops::RangeInclusive, sync::atomic::Ordering};

use async_trait::async_trait;
use futures_util::{StreamExt, stream};

use super::transaction::Locked;
use crate::{
    domain::{Allowance, Entry, Event, HashMap, Head, Id, Item, Level, Limits, Status, Timestamp, Uses},
    error::{Error, Result},
    mysql::{
        Mysql,
        columns::Columns,
        database::Connection,
        format, rows,
        sql::{List, NOW, Sql, sql},
    },
    ports::{Ledger, Mode, Pages, PoolState, Recalled, Stop, Transaction},
};

const PAGE_ENTRIES: usize = 4000;
const PAGE_BYTES: usize = 4 << 20;

#[async_trait]
impl Ledger for Mysql {
    fn contact_losses(&self) -> u64 {
        self.database.failures()
    }

    async fn state(&self, seen: Option<Head>) -> Result<PoolState> {
        self.read_state(&mut self.database.connect().await?, seen, Sql::default(), Sql::default()).await
    }

    async fn lock(&self, seen: Option<Head>) -> Result<Box<dyn Transaction + '_>> {
        Ok(Box::new(self.begin(seen).await?))
    }

    async fn presume(&self, state: PoolState, until: Timestamp) -> Result<Box<dyn Transaction + '_>> {
        Ok(Box::new(Locked::new(self, self.database.connect().await?, state, Some(until))))
    }

    async fn contains(&self, head: Head) -> Result<bool> {
        self.database.row(sql!("SELECT ?", self.containing(head)), |row| Some(row.flag())).await
    }

    async fn lacking(&self, heads: &[Head]) -> Result<Vec<Head>> {
        let seqs: Vec<u64> = heads.iter().map(|head| head.seq).collect();
        let query = "SELECT seq, hash FROM stockd_entries FORCE INDEX (PRIMARY) WHERE pool_id = ? AND seq IN (?)";
        let held = self.database.rows(sql!(query, self.pool, List(&seqs)), |row| row.head()).await?;
        let held: HashMap<_, _> = held.into_iter().map(|head| (head.seq, head.hash)).collect();
        Ok(heads.iter().filter(|head| held.get(&head.seq) != Some(&head.hash)).copied().collect())
    }

    async fn last_seq(&self) -> Result<u64> {
        let query = sql!("SELECT COALESCE(MAX(seq), 0) FROM stockd_entries WHERE pool_id = ?", self.pool);
        self.database.row(query, |row| row.parsed()).await
    }

    async fn entries(&self, seqs: RangeInclusive<u64>) -> Result<Vec<Entry>> {
        self.entries_with(&mut self.database.connect().await?, seqs).await
    }

    async fn recall(&self, events: &[&Event]) -> Result<Recalled> {
        self.recall_with(&mut self.database.connect().await?, events).await
    }

    async fn prepare_for_counts(&self) -> Result<()> {
        let mut connection = self.database.connect().await?;
        self.index_shelves(&mut connection).await?;
        self.forget_old_shelf_moves(&mut connection).await
    }

    async fn index_for_look_ups(&self) -> Result<bool> {
        self.summarise_next_block().await
    }

    async fn dated_levels(&self, items: &[&Item]) -> Result<HashMap<Item, (Level, u64)>> {
        let read = |row: &mut Columns| Some((row.item()?, (row.level()?, row.parsed()?)));
        Ok(self.database.rows(self.levels_query(items), read).await?.into_iter().collect())
    }

    fn has_limits(&self) -> bool {
        self.has_limits.load(Ordering::SeqCst)
    }

    async fn limits(&self, skus: &[&Id]) -> Result<Limits> {
        self.limits_with(&mut self.database.connect().await?, skus).await
    }

    async fn uses(&self, allowances: &[Allowance]) -> Result<Uses> {
        self.uses_with(&mut self.database.connect().await?, allowances).await
    }

    async fn has_holds_due(&self, before: Timestamp) -> Result<bool> {
        Ok(!self.listed(Status::Reserved, sql!("due_ms < ? LIMIT 1", before)).await?.is_empty())
    }

    fn holds_due(&self, before: Timestamp) -> Pages<'_, (Id, Timestamp)> {
        let next = move |mut after| async move { Ok(self.holds_after(&mut after, before).await?.zip(Some(after))) };
        stream::try_unfold((Timestamp(i64::MIN), 0), next).boxed()
    }

    async fn raise_epoch(&self, observed: u64, to: u64) -> Result<bool> {
        let raise = sql!("UPDATE stockd_pools SET epoch = ? WHERE id = ? AND epoch = ?", to, self.pool, observed);
        Ok(self.database.run(raise).await? > 0)
    }

    async fn switch(&self, mode: Mode) -> Result<bool> {
        let switch = "UPDATE stockd_pools SET mode = ?, epoch = epoch + 1 WHERE id = ? AND mode <> ? AND NOT pinned";
        Ok(self.database.run(sql!(switch, mode, self.pool, mode)).await? > 0)
    }

    async fn pin(&self, mode: Option<Mode>) -> Result<()> {
        let update = match mode {
            Some(mode) => sql!("epoch = epoch + (mode <> ?), mode = ?, pinned = TRUE", mode, mode),
            None => sql!("pinned = FALSE"),
        };
        self.database.run(sql!("UPDATE stockd_pools SET ? WHERE id = ?", update, self.pool)).await.map(drop)
    }

    async fn note_stop(&self, Stop { reason, lost_seq }: &Stop) -> Result<()> {
        let update = "UPDATE stockd_pools SET stop_cause = COALESCE(stop_cause, ?), stop_seq = GREATEST(stop_seq, ?) \
                      WHERE id = ? AND identity = ?";
        self.database.run(sql!(update, reason, lost_seq, self.pool, self.identity)).await.map(drop)
    }
}

impl Mysql {
    pub(in crate::mysql) async fn entries_with(
        &self,
        connection: &mut Connection<'_>,
        seqs: RangeInclusive<u64>,
    ) -> Result<Vec<Entry>> {
        let query = sql!(
            "SELECT ? FROM stockd_entries FORCE INDEX (PRIMARY) WHERE pool_id = ? AND seq BETWEEN ? AND ? \
             ORDER BY seq LIMIT ?",
            rows::COLUMNS,
            self.pool,
            *seqs.start(),
            *seqs.end(),
            PAGE_ENTRIES
        );
        let (mut entries, _) = connection.rows_up_to(PAGE_BYTES, query, rows::read).await?;
        let first = *seqs.start();
        entries.truncate(entries.iter().zip(seqs).take_while(|(entry, seq)| entry.seq == *seq).count());
        if entries.is_empty() {
            return Err(Error::Unexpected(format!("the ledger lacks entry {first}; run `stockd reconcile --deep`")));
        }
        Ok(entries)
    }

    /// Every read of the pool's row also checks that the format is still known.
    pub(super) async fn read_state(
        &self,
        connection: &mut Connection<'_>,
        seen: Option<Head>,
        before: Sql,
        after: Sql,
    ) -> Result<PoolState> {
        let query = sql!(
            "? SELECT ?, identity, ?, has_limits, epoch, head_seq, head_hash, mode, pinned, ?, stop_seq, stop_cause \
             FROM stockd_pools WHERE id = ? ?",
            before,
            format::LAST_MIGRATION,
            seen.map_or(sql!("TRUE"), |seen| self.containing(seen)),
            NOW,
            self.pool,
            after
        );
        let read = |row: &mut Columns| {
            let (last_migration, identity, is_intact) = (row.parsed()?, row.hash()?, row.flag());
            self.has_limits.fetch_or(row.flag(), Ordering::SeqCst);
            let (epoch, head, mode, pinned) = (row.parsed()?, row.head()?, row.parsed()?, row.flag());
            let (now, lost_seq) = (row.time()?, row.parsed()?);
            let stop = row.text().map(|reason| Stop { reason: reason.into(), lost_seq });
            Some((last_migration, identity, PoolState { epoch, head, mode, pinned, stop, now, is_intact }))
        };
        let (last_migration, identity, state) = connection.row(query, read).await?;
        format::refuse_newer(last_migration)?;
        if identity == self.identity { Ok(state) } else { Err(Error::Replaced) }
    }

    /// True while the ledger has that very hash at that `seq`.
    pub(in crate::mysql) fn containing(&self, head: Head) -> Sql {
        match head.seq {
            0 => sql!("EXISTS (SELECT 1 FROM stockd_pools WHERE id = ? AND first_hash = ?)", self.pool, head.hash),
            seq => sql!(
                "EXISTS (SELECT 1 FROM stockd_entries WHERE pool_id = ? AND seq = ? AND hash = ?)",
                self.pool,
                seq,
                head.hash
            ),
        }
    }
}

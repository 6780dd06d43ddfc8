//! Finding entries, the latest first: by customer, SKU or time, and among those that are their orders' latest.

use std::ops::Range;

use super::Reports;
use crate::{
    domain::{Entry, Status},
    error::Result,
    mysql::{
        blocks::Search,
        rows,
        sql::{Fixed, List, Sql, Value, sql},
        statuses::{BLOCK, Flag, IS_LATEST, Members},
    },
};

const PAGE_ENTRIES: usize = 2000;
const PAGE_BYTES: usize = 4 << 20;

pub enum Among<'a> {
    All,
    /// The latest entries of the orders that have this status and these flags now.
    Orders(Option<Status>, &'a [Flag]),
}

impl Reports<'_> {
    /// What `pick` makes of the entries that are found, until that is `limit` values.
    pub(in crate::mysql) async fn find<T>(
        &self,
        search: Search<'_>,
        among: Among<'_>,
        seqs: Range<u64>,
        limit: usize,
        mut pick: impl FnMut(Entry) -> Option<T>,
    ) -> Result<Vec<T>> {
        let mut found = Vec::new();
        for mut span in self.store.spans(&search, seqs).await? {
            if found.len() == limit {
                break;
            }
            let which = match among {
                Among::All => sql!("TRUE"),
                Among::Orders(None, []) => sql!("?", IS_LATEST),
                Among::Orders(status, flags) => {
                    match self.listed_in(&span, status, flags, search.is_empty().then_some(limit)).await?.as_slice() {
                        [] => continue,
                        listed => sql!("seq IN (?)", List(listed)),
                    }
                }
            };
            while found.len() < limit {
                let wanted = PAGE_ENTRIES.min(limit - found.len());
                let query = sql!(
                    "SELECT ? FROM stockd_entries e FORCE INDEX (PRIMARY) \
                     WHERE pool_id = ? AND seq >= ? AND seq < ? AND ? AND ? ORDER BY seq DESC LIMIT ?",
                    rows::COLUMNS,
                    self.pool,
                    span.start,
                    span.end,
                    search.condition(),
                    which,
                    wanted
                );
                let (page, is_whole) = self.database.connect().await?.rows_up_to(PAGE_BYTES, query, rows::read).await?;
                let rest = page.last().filter(|_| page.len() == wanted || !is_whole).map(|last| last.seq);
                found.extend(page.into_iter().filter_map(&mut pick));
                let Some(end) = rest else { break };
                span.end = end;
            }
        }
        Ok(found)
    }

    /// The entries of the span that are listed under the status and every flag, the latest first. Without a `limit`,
    /// the span must be short.
    async fn listed_in(
        &self,
        span: &Range<u64>,
        status: Option<Status>,
        flags: &[Flag],
        limit: Option<usize>,
    ) -> Result<Vec<u64>> {
        let is_dated = !flags.is_empty() || status.is_some_and(Status::is_open);
        // A flag is rarer than a status, so its rows are the ones to go through.
        let flags = flags.iter().map(|flag| flag as &dyn Value);
        let names = Vec::from_iter(flags.chain(status.iter().map(|status| status as &dyn Value)));
        let also = "& (SELECT BIT_OR(members) FROM stockd_statuses FORCE INDEX (PRIMARY) \
                    WHERE pool_id = listed.pool_id AND block = listed.block AND status = ?)";
        let query = sql!(
            "SELECT block, members ? AS passing FROM stockd_statuses listed FORCE INDEX (?) \
             WHERE pool_id = ? AND status = ? AND ? AND block BETWEEN ? AND ? HAVING passing <> 0 ORDER BY block DESC",
            names.iter().skip(1).map(|name| sql!(also, name)).collect::<Sql>(),
            Fixed(if limit.is_some() { "by_due" } else { "PRIMARY" }),
            self.pool,
            names.first(),
            Fixed(if is_dated { "TRUE" } else { "due_ms = 0" }),
            span.start / BLOCK,
            span.end / BLOCK
        );
        // The first block's rows may all be too late, and the last block's may be cut short.
        let query = query + sql!(" LIMIT ?", List(limit.map(|limit| limit as u64 + 2 * BLOCK).as_slice()));
        let rows = self.database.rows(query, Members::read).await?;
        let mut seqs = Vec::from_iter(rows.into_iter().flat_map(Members::seqs).filter(|seq| span.contains(seq)));
        seqs.sort_unstable_by(|a, b| b.cmp(a));
        seqs.truncate(limit.unwrap_or(usize::MAX));
        Ok(seqs)
    }
}

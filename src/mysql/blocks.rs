//! `stockd_blocks`, which tells a look-up by customer, SKU or time what parts of the ledger it need not read.
//!
//! It follows the ledger with one row for many entries, so a commit pays nothing for it. A block that has no row is
//! read, so a look-up is right however far behind the table is.

use std::{collections::BTreeSet, ops::Range};

use super::{
    Mysql,
    columns::Columns,
    database::Connection,
    facts::Fact,
    sql::{Fixed, List, Sql, sql},
};
use crate::{
    domain::{Entry, Hash, HashSet, Head, Id, Status, Timestamp},
    error::Result,
};

const BLOCK: u64 = 1024;
const BLOCKS_PER_SPAN: u64 = 16;

/// What entries are looked for.
#[derive(Clone, Copy, Default)]
pub struct Search<'a> {
    pub key: Option<(Key, &'a Id)>,
    pub from: Option<Timestamp>,
    pub before: Option<Timestamp>,
}

/// What an id can be to an entry, in the order of the table's lists.
#[derive(Clone, Copy)]
pub enum Key {
    Customer,
    HeldSku,
    ChangedSku,
}

/// A row of the table.
struct Summary {
    earliest: Timestamp,
    latest: Timestamp,
    lists: [BTreeSet<[u8; 2]>; 3],
}

/// The table keeps these, so they must never change.
fn digest(id: &Id) -> [u8; 2] {
    (Hash::of([id.as_str()]).0 as u16).to_be_bytes()
}

impl Search<'_> {
    pub fn is_empty(&self) -> bool {
        self.key.is_none() && self.from.is_none() && self.before.is_none()
    }

    /// True of each entry `e` that is looked for. For a SKU, it is also true of some others.
    pub fn condition(&self) -> Sql {
        let line_of = |sku| format!("[{},", serde_json::to_string(sku).expect("text always serialises"));
        let key = match self.key {
            None => sql!("TRUE"),
            Some((Key::Customer, id)) => {
                sql!("LOCATE(?, e.facts) AND ? = ?", id.as_str().as_bytes(), Fact::CustomerId, id)
            }
            Some((Key::HeldSku, sku)) => sql!("LOCATE(?, e.facts)", line_of(sku).as_bytes()),
            Some((Key::ChangedSku, sku)) => sql!("e.order_id IS NULL AND LOCATE(?, e.facts)", line_of(sku).as_bytes()),
        };
        key + sql!(" AND e.decided_ms >= ?", List(self.from.as_slice()))
            + sql!(" AND e.decided_ms < ?", List(self.before.as_slice()))
    }

    /// True of a block that has none of those entries.
    fn rules_out(&self) -> Sql {
        let lacks = |(key, id): (Key, &Id)| {
            let list = Fixed(["customers", "held_skus", "changed_skus"][key as usize]);
            sql!("NOT LOCATE(?, ?)", digest(id).as_slice(), list)
        };
        self.key.map_or(sql!("FALSE"), lacks)
            + sql!(" OR latest_ms < ?", List(self.from.as_slice()))
            + sql!(" OR earliest_ms >= ?", List(self.before.as_slice()))
    }
}

impl Summary {
    fn add(&mut self, Entry { decided_at, decision, .. }: &Entry) {
        (self.earliest, self.latest) = (self.earliest.min(*decided_at), self.latest.max(*decided_at));
        let [customers, held_skus, changed_skus] = &mut self.lists;
        let hold = decision.order().filter(|order| order.status == Status::Reserved);
        customers.extend(decision.customer().map(|(customer, _)| digest(customer)));
        held_skus.extend(hold.into_iter().flat_map(|hold| &hold.lines).map(|line| digest(&line.item.sku)));
        changed_skus.extend(decision.change().map(|entry| digest(&entry.change.item.sku)));
    }

    fn read(row: &mut Columns) -> Option<Self> {
        let (earliest, latest) = (row.time()?, row.time()?);
        let mut list = || Some(row.bytes()?.as_chunks().0.iter().copied().collect());
        Some(Self { earliest, latest, lists: [list()?, list()?, list()?] })
    }

    /// It may have more, as it does after an erasure.
    fn covers(&self, other: &Self) -> bool {
        (self.earliest <= other.earliest && self.latest >= other.latest)
            && self.lists.iter().zip(&other.lists).all(|(own, other)| own.is_superset(other))
    }
}

impl Mysql {
    /// The parts of `seqs` that may have what is looked for, the latest first. Each is short, unless all entries are
    /// looked for.
    pub(super) async fn spans(&self, search: &Search<'_>, seqs: Range<u64>) -> Result<Vec<Range<u64>>> {
        if search.is_empty() {
            return Ok(vec![seqs]);
        }
        let head = sql!("SELECT head_seq FROM stockd_pools WHERE id = ?", self.pool);
        let end = seqs.end.min(self.database.row(head, |row| row.parsed::<u64>()).await? + 1);
        let blocks = seqs.start / BLOCK..end.div_ceil(BLOCK);
        let query = "SELECT block FROM stockd_blocks WHERE pool_id = ? AND block >= ? AND block < ? AND (?)";
        let query = sql!(query, self.pool, blocks.start, blocks.end, search.rules_out());
        let ruled_out = HashSet::<u64>::from_iter(self.database.rows(query, |row| row.parsed()).await?);

        let mut spans = Vec::<Range<u64>>::new();
        for block in blocks.rev().filter(|block| !ruled_out.contains(block)) {
            let next = seqs.start.max(block * BLOCK)..end.min((block + 1) * BLOCK);
            match spans.last_mut() {
                Some(last) if last.start == next.end && last.end - next.start <= BLOCKS_PER_SPAN * BLOCK => {
                    last.start = next.start;
                }
                _ => spans.push(next),
            }
        }
        Ok(spans)
    }

    /// Adds the next row, if the ledger has all its entries. Returns whether it has.
    pub(super) async fn summarise_next_block(&self) -> Result<bool> {
        let mut connection = self.database.connect().await?;
        let next = sql!("(SELECT COALESCE(MAX(block) + 1, 0) FROM stockd_blocks kept WHERE pool_id = ?)", self.pool);
        let query = sql!("SELECT ?, head_seq FROM stockd_pools WHERE id = ?", next, self.pool);
        let (block, head): (u64, u64) = connection.row(query, |row| Some((row.parsed()?, row.parsed()?))).await?;
        if block >= (head + 1) / BLOCK {
            return Ok(false);
        }
        let (Summary { earliest, latest, lists }, last) = self.summary_of(&mut connection, block).await?;
        let lists = lists.map(|list| Vec::from_iter(list.into_iter().flatten()));
        // Not if a restore has taken the entries out since they were read, or a repair has emptied the table.
        let insert = sql!(
            "INSERT IGNORE INTO stockd_blocks SELECT ?, ?, ?, ?, ? FROM DUAL WHERE ? AND ? = ?",
            self.pool,
            block,
            earliest,
            latest,
            List(&lists.each_ref().map(Vec::as_slice)),
            self.containing(last),
            next,
            block
        );
        connection.run(insert).await.map(|_| true)
    }

    /// Also gives the block's last entry.
    async fn summary_of(&self, connection: &mut Connection<'_>, block: u64) -> Result<(Summary, Head)> {
        let mut summary = Summary { earliest: Timestamp(i64::MAX), latest: Timestamp(i64::MIN), lists: <_>::default() };
        let (mut done, last) = (Head { seq: (block * BLOCK).max(1) - 1, hash: Hash(0) }, (block + 1) * BLOCK - 1);
        while done.seq < last {
            for entry in self.entries_with(connection, done.seq + 1..=last).await? {
                summary.add(&entry);
                done = entry.head();
            }
        }
        Ok((summary, done))
    }

    /// The first entry of the first block whose row would hide something from a look-up. The ledger must be whole.
    pub(super) async fn first_misleading_block(&self, connection: &mut Connection<'_>) -> Result<Option<u64>> {
        let query = "SELECT block, (block + 1) * ? <= head_seq + 1, \
                       earliest_ms, latest_ms, customers, held_skus, changed_skus \
                     FROM stockd_blocks JOIN stockd_pools ON id = pool_id \
                     WHERE pool_id = ? AND block >= ? ORDER BY block LIMIT 1";
        let read = |row: &mut Columns| Some((row.parsed::<u64>()?, row.flag(), Summary::read(row)?));
        let mut next = 0;
        while let Some((block, is_whole, row)) = connection.rows(sql!(query, BLOCK, self.pool, next), read).await?.pop()
        {
            if !is_whole || !row.covers(&self.summary_of(connection, block).await?.0) {
                return Ok(Some(block * BLOCK));
            }
            next = block + 1;
        }
        Ok(None)
    }
}

/// The leader makes the rows again.
pub fn forget_from(pool: u32, seq: u64) -> Sql {
    sql!("DELETE FROM stockd_blocks WHERE pool_id = ? AND block >= ?;", pool, seq / BLOCK)
}

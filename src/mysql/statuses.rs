//! `stockd_statuses`, which lists each order's latest entry with one bit: under its status, and under each [`Flag`].

use std::collections::BTreeMap;

use strum::{EnumString, IntoStaticStr, VariantArray};

use super::{
    Mysql,
    columns::Columns,
    facts::Fact,
    sql::{Fixed, List, Sql, Value, sql},
};
use crate::{
    domain::{Entry, FactKind, HashMap, HashSet, Id, Order, Status, Timestamp},
    error::Result,
    ports::Addition,
};

/// How many entries a row stands for.
pub const BLOCK: u64 = u64::BITS as u64;
/// MySQL goes through a `CASE` from the top for every row.
const BLOCKS_PER_STATEMENT: usize = 100;

/// True of an entry `e` that is its order's latest. Without the whole key in `ORDER BY`, MySQL would read every version
/// of the order for each of them.
pub const IS_LATEST: Fixed = Fixed(
    "e.order_id IS NOT NULL AND e.version = ( \
       SELECT latest.version FROM stockd_entries latest FORCE INDEX (by_order) \
       WHERE latest.pool_id = e.pool_id AND latest.order_id = e.order_id \
       ORDER BY latest.pool_id DESC, latest.order_id DESC, latest.version DESC LIMIT 1)",
);

const HOLDS_AT_ONCE: usize = 2000;

/// What an order is listed under beside its status, in the same column. Most orders have none, and pay nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumString, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Flag {
    /// It has unshipped units. `due_ms` is when it was sold.
    Unshipped,
    /// It has shipped more than it ordered. `due_ms` is the time of its latest entry.
    Excess,
}

impl Flag {
    /// The row's `due_ms`, if the order has the flag. [`from_ledger`] says the same in SQL.
    fn due(self, order: &Order, decided_at: Timestamp) -> Option<Timestamp> {
        match self {
            Self::Unshipped => order.unshipped_since(),
            Self::Excess => order.excess.iter().any(|excess| excess.kind == FactKind::Shipped).then_some(decided_at),
        }
    }
}

impl Value for Flag {
    fn write(&self, out: &mut String) {
        <&str>::from(self).write(out);
    }
}

/// Some entries of one block.
#[derive(Clone, Copy, Debug)]
pub struct Members {
    pub block: u64,
    pub bits: u64,
}

impl Members {
    fn only(seq: u64) -> Self {
        Self { block: seq / BLOCK, bits: 1 << (seq % BLOCK) }
    }

    pub fn read(row: &mut Columns) -> Option<Self> {
        Some(Self { block: row.parsed()?, bits: row.parsed()? })
    }

    pub fn seqs(self) -> impl Iterator<Item = u64> {
        (0..BLOCK).filter(move |bit| self.bits >> bit & 1 == 1).map(move |bit| self.block * BLOCK + bit)
    }
}

/// Lists the new entries in place of those that they supersede.
pub fn update_lists(pool: u32, addition: &Addition) -> Sql {
    let Some(first) = addition.entries.first() else { return Sql::default() };
    let (old, passing): (Vec<u64>, Vec<u64>) = addition.superseded.iter().partition(|seq| **seq < first.seq);
    let passing = HashSet::from_iter(passing);
    unlist(pool, old) + list(pool, addition.entries.iter().filter(|entry| !passing.contains(&entry.seq)))
}

fn unlist(pool: u32, seqs: Vec<u64>) -> Sql {
    let mut by_block = BTreeMap::<u64, u64>::new();
    for Members { block, bits } in seqs.into_iter().map(Members::only) {
        *by_block.entry(block).or_default() |= bits;
    }
    let statements = |chunk: &[(u64, u64)]| {
        let blocks = Vec::from_iter(chunk.iter().map(|(block, _)| block));
        let cases: Sql = chunk.iter().map(|(block, bits)| sql!("WHEN ? THEN ? ", block, bits)).collect();
        let left = sql!("members & ~CASE block ? END", cases);
        let rows = sql!("pool_id = ? AND block IN (?)", pool, List(&blocks));
        let both = "DELETE listed FROM stockd_statuses listed FORCE INDEX (PRIMARY) WHERE ? AND ? = 0; \
                    UPDATE stockd_statuses FORCE INDEX (PRIMARY) SET members = ? WHERE ?;";
        sql!(both, rows, left, left, rows)
    };
    Vec::from_iter(by_block).chunks(BLOCKS_PER_STATEMENT).map(statements).collect()
}

fn list<'a>(pool: u32, latest: impl Iterator<Item = &'a Entry>) -> Sql {
    let mut rows = BTreeMap::<(u64, &str, Timestamp), u64>::new();
    for (entry, decided) in latest.filter_map(|entry| Some((entry, entry.decision.order()?))) {
        let (Members { block, bits }, status) = (Members::only(entry.seq), decided.status);
        let due = if status.is_open() { decided.expires_at.unwrap_or(entry.decided_at) } else { Timestamp(0) };
        *rows.entry((block, status.into(), due)).or_default() |= bits;
        for (flag, due) in Flag::VARIANTS.iter().filter_map(|flag| Some((flag, flag.due(decided, entry.decided_at)?))) {
            *rows.entry((block, flag.into(), due)).or_default() |= bits;
        }
    }
    Sql::insert(
        "INSERT INTO stockd_statuses (pool_id, block, status, due_ms, members) VALUES ",
        rows,
        |row, ((block, status, due), bits)| row.add(pool).add(block).add(status).add(due).add(bits),
        "AS added ON DUPLICATE KEY UPDATE members = stockd_statuses.members | added.members",
    )
}

/// The table's rows as they should be, for those entries `e` that meet the condition.
pub fn from_ledger(pool: u32, condition: Sql) -> Sql {
    let latest = sql!(
        "SELECT e.pool_id, e.seq DIV ? AS block, e.status, \
           CASE e.status WHEN 'reserved' THEN CAST(? AS SIGNED) \
             WHEN 'awaiting_order' THEN e.decided_ms ELSE 0 END AS status_ms, \
           CAST(JSON_EXTRACT(?, '$.unshipped_since') AS SIGNED) AS unshipped_ms, \
           IF(JSON_CONTAINS(?, '{\"kind\":\"shipped\"}', '$.excess'), e.decided_ms, NULL) AS excess_ms, \
           BIT_OR(1 << e.seq % ?) AS bits \
         FROM stockd_entries e FORCE INDEX (PRIMARY) WHERE e.pool_id = ? AND ? AND ? \
         GROUP BY e.pool_id, block, e.status, status_ms, unshipped_ms, excess_ms",
        BLOCK,
        Fact::Deadline,
        Fact::Life,
        Fact::Life,
        BLOCK,
        pool,
        condition,
        IS_LATEST
    );
    // Each group stands for three rows, so that the ledger is read only once.
    sql!(
        "SELECT pool_id, block, ELT(n, status, ?, ?) AS name, \
           CASE n WHEN 1 THEN status_ms WHEN 2 THEN unshipped_ms ELSE excess_ms END AS due_ms, BIT_OR(bits) AS members \
         FROM (?) latest, (SELECT 1 AS n UNION ALL SELECT 2 UNION ALL SELECT 3) three \
         GROUP BY pool_id, block, name, due_ms HAVING due_ms IS NOT NULL",
        Flag::Unshipped,
        Flag::Excess,
        latest
    )
}

/// Makes the block's rows anew from the ledger.
pub fn remake(pool: u32, block: u64) -> Sql {
    let entries = sql!("e.seq BETWEEN ? AND ?", block * BLOCK, block * BLOCK + (BLOCK - 1));
    let both = "DELETE listed FROM stockd_statuses listed FORCE INDEX (PRIMARY) WHERE pool_id = ? AND block = ?; \
                INSERT INTO stockd_statuses (pool_id, block, status, due_ms, members) ?;";
    sql!(both, pool, block, from_ledger(pool, entries))
}

pub fn recount_holds(pool: u32) -> Sql {
    let update = "UPDATE stockd_pools SET open_holds = (SELECT COALESCE(SUM(BIT_COUNT(members)), 0) \
                  FROM stockd_statuses FORCE INDEX (by_due) WHERE pool_id = ? AND status = ?) WHERE id = ?;";
    sql!(update, pool, Status::Reserved, pool)
}

impl Mysql {
    /// The next open holds. `after` is the deadline and block of the last row that was read.
    pub(super) async fn holds_after(
        &self,
        after: &mut (Timestamp, u64),
        before: Timestamp,
    ) -> Result<Option<Vec<(Id, Timestamp)>>> {
        let (due, block) = *after;
        let query = sql!(
            "SELECT due_ms, block, members FROM stockd_statuses FORCE INDEX (by_due) WHERE pool_id = ? AND status = ? \
             AND (due_ms > ? OR due_ms = ? AND block > ?) AND due_ms < ? ORDER BY due_ms, block LIMIT ?",
            self.pool,
            Status::Reserved,
            due,
            due,
            block,
            before,
            HOLDS_AT_ONCE
        );
        let mut holds = Vec::new();
        for (due, members) in self.database.rows(query, |row| Some((row.time()?, Members::read(row)?))).await? {
            if holds.len() < HOLDS_AT_ONCE {
                holds.extend(members.seqs().map(|seq| (seq, due)));
                *after = (due, members.block);
            }
        }
        let mut orders = self.order_ids(&Vec::from_iter(holds.iter().map(|(seq, _)| *seq))).await?;
        let page = holds.iter().filter_map(|(seq, due)| Some((orders.remove(seq)?, *due)));
        Ok((!holds.is_empty()).then(|| page.collect()))
    }

    /// The orders of those entries that are about one.
    pub(super) async fn order_ids(&self, seqs: &[u64]) -> Result<HashMap<u64, Id>> {
        let query = "SELECT seq, order_id FROM stockd_entries FORCE INDEX (PRIMARY) \
                     WHERE pool_id = ? AND seq IN (?) AND order_id IS NOT NULL;";
        let queries = seqs.chunks(1000).map(|seqs| sql!(query, self.pool, List(seqs))).collect();
        Ok(self.database.rows(queries, |row| Some((row.parsed()?, row.parsed()?))).await?.into_iter().collect())
    }

    pub(super) async fn listed(&self, status: Status, which: Sql) -> Result<Vec<u64>> {
        let query = "SELECT block, members FROM stockd_statuses FORCE INDEX (by_due) \
                     WHERE pool_id = ? AND status = ? AND ?";
        let rows = self.database.rows(sql!(query, self.pool, status, which), Members::read).await?;
        Ok(rows.into_iter().flat_map(Members::seqs).collect())
    }
}

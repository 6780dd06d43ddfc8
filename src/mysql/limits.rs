//! The tables of limits and of customers' uses: how they are read and moved, and what the ledger says they must hold.

use super::{
    Mysql,
    database::Connection,
    facts::Fact,
    sql::{ID_COLUMN, List, Sql, sql},
};
use crate::{
    domain::{Allowance, EntryType, Id, LimitSet, Limits, Uses},
    error::Result,
    ports::Addition,
};

const IDS_PER_STATEMENT: usize = 1000;

const OR_ADD: &str = "AS moved ON DUPLICATE KEY UPDATE used = stockd_limit_uses.used + moved.used";
/// Unless the use is 0. The column takes no `NULL`, and that error voids the commit.
const OR_FAIL: &str = "AS moved ON DUPLICATE KEY UPDATE used = IF(stockd_limit_uses.used = 0, moved.used, NULL)";

impl Mysql {
    pub(super) async fn limits_with(&self, connection: &mut Connection<'_>, skus: &[&Id]) -> Result<Limits> {
        let query = "SELECT sku, name, per_customer FROM stockd_limits FORCE INDEX (PRIMARY) \
                     WHERE pool_id = ? AND sku IN (?);";
        let queries = skus.chunks(IDS_PER_STATEMENT).map(|skus| sql!(query, self.pool, List(skus))).collect();
        let found = connection.rows(queries, |row| Some((row.parsed()?, row.limit()?)));
        Ok(found.await?.into_iter().collect())
    }

    pub(super) async fn uses_with(&self, connection: &mut Connection<'_>, allowances: &[Allowance]) -> Result<Uses> {
        let mut sorted = Vec::from_iter(allowances);
        sorted.sort_unstable();
        // A sale has few names, so each is sent once, with its customers.
        let query = "SELECT name, customer_id, used FROM stockd_limit_uses FORCE INDEX (PRIMARY) \
                     WHERE pool_id = ? AND name = ? AND customer_id IN (?);";
        let groups = sorted.chunk_by(|a, b| a.name == b.name).flat_map(|group| group.chunks(IDS_PER_STATEMENT));
        let queries = groups.map(|group| {
            sql!(query, self.pool, group[0].name, List(&Vec::from_iter(group.iter().map(|it| &it.customer))))
        });
        let found = connection.rows(queries.collect(), |row| Some((row.allowance()?, row.parsed()?)));
        Ok(found.await?.into_iter().collect())
    }
}

/// What a commit does to both tables.
pub fn update(pool: u32, Addition { entries, unused, .. }: &Addition) -> Sql {
    let mut moves = Uses::default();
    for (allowance, delta) in entries.iter().flat_map(|entry| entry.decision.use_moves()) {
        *moves.entry(allowance).or_default() += delta;
    }
    let first = Vec::from_iter(unused.iter().map(|allowance| (allowance, moves.remove(allowance).unwrap_or(0))));
    let sets = entries.iter().filter_map(|entry| entry.decision.limit_set());
    sets.map(|set| replace(pool, set)).collect::<Sql>() + insert_uses(pool, first, OR_FAIL) + move_uses(pool, &moves)
}

fn replace(pool: u32, LimitSet { name, skus, per_customer, .. }: &LimitSet) -> Sql {
    let clear = sql!("DELETE FROM stockd_limits WHERE pool_id = ? AND name = ?;", pool, name);
    let start = "REPLACE INTO stockd_limits (pool_id, sku, name, per_customer) VALUES ";
    clear
        + Sql::insert(start, skus, |row, sku| row.add(pool).add(sku).add(name).add(per_customer), "")
        + switch_on(pool)
}

pub fn move_uses(pool: u32, moves: &Uses) -> Sql {
    insert_uses(pool, moves.iter().map(|(allowance, delta)| (allowance, *delta)).collect(), OR_ADD)
}

fn insert_uses(pool: u32, mut rows: Vec<(&Allowance, i64)>, if_there: &'static str) -> Sql {
    rows.sort_unstable();
    Sql::insert(
        "INSERT INTO stockd_limit_uses (pool_id, customer_id, name, used) VALUES ",
        rows,
        |row, (Allowance { name, customer }, units)| row.add(pool).add(customer).add(name).add(units),
        if_there,
    )
}

pub fn switch_on(pool: u32) -> Sql {
    sql!("UPDATE stockd_pools SET has_limits = TRUE WHERE id = ?;", pool)
}

/// Makes the table of limits anew.
pub fn remake(pool: u32) -> Sql {
    sql!(
        "DELETE FROM stockd_limits WHERE pool_id = ?; \
         INSERT INTO stockd_limits (pool_id, sku, name, per_customer) SELECT ?, ledger.* FROM (?) ledger;",
        pool,
        pool,
        limits_in_ledger(pool)
    )
}

/// A query for `sku`, `name` and `per_customer`. A SKU has the last limit that named it, unless that name was set again.
pub fn limits_in_ledger(pool: u32) -> Sql {
    sql!(
        "SELECT sku, name, per_customer FROM ( \
           SELECT l.*, seq, MAX(seq) OVER (PARTITION BY l.sku) AS of_sku, MAX(seq) OVER (PARTITION BY l.name) AS of_name \
           FROM stockd_entries e, JSON_TABLE(?, '$.limit' COLUMNS ( \
             name ? PATH '$.name', per_customer BIGINT PATH '$.per_customer', \
             NESTED PATH '$.skus[*]' COLUMNS (sku ? PATH '$'))) l \
           WHERE pool_id = ? AND order_id IS NULL AND ? = ? \
         ) sets WHERE sku IS NOT NULL AND seq = of_sku AND seq = of_name",
        Fact::Life,
        ID_COLUMN,
        ID_COLUMN,
        pool,
        Fact::Type,
        <&str>::from(EntryType::LimitSet)
    )
}

/// A query for the `name`, `customer_id` and `delta` of each move of a use, in the entries that `which` is true of.
pub fn use_moves_in_ledger(pool: u32, index: &Sql, which: &Sql) -> Sql {
    sql!(
        "SELECT d.name, CAST(? AS CHAR(128)) COLLATE utf8mb4_0900_bin AS customer_id, d.delta FROM stockd_entries e ?, \
           JSON_TABLE(?, '$.limit_deltas[*]' COLUMNS (name ? PATH '$.name', delta BIGINT PATH '$.delta')) d \
         WHERE pool_id = ? AND ? AND LOCATE('\"limit_deltas\"', e.facts) AND ? IS NOT NULL",
        Fact::CustomerId,
        index,
        Fact::Life,
        ID_COLUMN,
        pool,
        which,
        Fact::CustomerId
    )
}

/// Undoes those entries' moves, and leaves no row of their customer that is 0.
pub fn take_back_uses(pool: u32, index: &Sql, which: &Sql) -> Sql {
    sql!(
        "UPDATE (SELECT name, customer_id, SUM(delta) AS units FROM (?) moves GROUP BY name, customer_id) sums \
           STRAIGHT_JOIN stockd_limit_uses USING (name, customer_id) SET used = used - units WHERE pool_id = ?; \
         DELETE uses FROM (SELECT DISTINCT CAST(? AS CHAR(128)) COLLATE utf8mb4_0900_bin AS customer_id \
             FROM stockd_entries e ? WHERE pool_id = ? AND ?) customers \
           STRAIGHT_JOIN stockd_limit_uses uses USING (customer_id) WHERE pool_id = ? AND used = 0;",
        use_moves_in_ledger(pool, index, which),
        pool,
        Fact::CustomerId,
        index,
        pool,
        which,
        pool
    )
}

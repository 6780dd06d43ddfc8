//! What a `stock.erased` does to the tables. It is part of the entry's commit, so `recover` does it again.

use super::{
    Mysql,
    database::Connection,
    facts::{self, Fact},
    limits,
    sql::{Fixed, ID_COLUMN, List, Sql, sql},
};
use crate::{
    domain::{Books, EntryType, Erasure, Id},
    error::Result,
};

const PERSONAL: [Fact; 3] = [Fact::CustomerId, Fact::Metadata, Fact::Payment];
/// True of a dead letter that keeps its content, as another order's payment may wait in it.
pub const IS_SPARED: Fixed = Fixed("(is_shared AND state = 'open')");

/// Also starts a new epoch, as Redis may have the orders as they were.
pub fn apply(pool: u32, Erasure { orders, lost }: &Erasure) -> Sql {
    let of_orders = sql!("FORCE INDEX (by_order)");
    let named = [(of_orders, sql!("order_id IN (?)", List(orders))), (sql!(""), sql!("seq IN (?)", List(lost)))];
    let entries = named.iter().filter(|(_, which)| !which.is_empty()).map(|(index, which)| {
        limits::take_back_uses(pool, index, which)
            + sql!(
                "UPDATE stockd_entries e ? SET facts = ? WHERE pool_id = ? AND ?;",
                index,
                facts::without(&PERSONAL),
                pool,
                which
            )
    });
    let start = "INSERT IGNORE INTO stockd_erased_orders (pool_id, order_id) VALUES ";
    entries.collect::<Sql>()
        + Sql::insert(start, orders, |row, order| row.add(pool).add(order), "")
        + empty_letters(pool, &Vec::from_iter(orders))
        + sql!("UPDATE stockd_pools SET epoch = epoch + 1 WHERE id = ?;", pool)
}

/// Empties the dead letters of those of the orders that are erased. A message can quote its record.
pub fn empty_letters(pool: u32, orders: &[&Id]) -> Sql {
    sql!(
        "UPDATE stockd_erased_orders erased \
         STRAIGHT_JOIN stockd_dead_letters letter FORCE INDEX (by_order) USING (pool_id, order_id) \
         SET record_key = NULL, record_value = NULL, record_headers = '[]', truncated = TRUE, \
           message = 'its content was erased' \
         WHERE erased.pool_id = ? AND erased.order_id IN (?) AND NOT ?;",
        pool,
        List(orders),
        IS_SPARED
    )
}

/// A query for the `order_id` of each order that the ledger has erased, and that the table lacks.
pub fn unlisted(pool: u32) -> Sql {
    sql!(
        "SELECT named.order_id FROM stockd_entries e JOIN JSON_TABLE(?, '$.orders[*]' COLUMNS (order_id ? PATH '$')) named \
         LEFT JOIN stockd_erased_orders listed ON listed.pool_id = e.pool_id AND listed.order_id = named.order_id \
         WHERE e.pool_id = ? AND e.order_id IS NULL AND ? = ? AND listed.order_id IS NULL",
        Fact::Life,
        ID_COLUMN,
        pool,
        Fact::Type,
        <&str>::from(EntryType::Erased)
    )
}

impl Mysql {
    /// An erasure leaves no mark on an order's entries, so that their results stay as they were in all else.
    pub(super) async fn mark_erased(&self, connection: &mut Connection<'_>, books: &mut Books) -> Result<()> {
        let suspects = Vec::from_iter(books.orders.values().filter(|order| order.may_be_erased()).map(|it| &it.id));
        let query = "SELECT order_id FROM stockd_erased_orders WHERE pool_id = ? AND order_id IN (?)";
        for id in connection.rows(sql!(query, self.pool, List(&suspects)), |row| row.parsed()).await? {
            books.orders.entry(id).and_modify(|order| order.memory.erased = true);
        }
        Ok(())
    }
}

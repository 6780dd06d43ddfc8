//! What operators mend: the derived tables, and the state of dead letters.

use std::collections::BTreeSet;

use super::{
    level_cursor,
    level_updates::{self, LevelUpdate},
    shelves,
};
use crate::{
    domain::{Invalid, Uses},
    error::Result,
    mysql::{
        Difference, Mysql, blocks, erasures,
        letters::LetterState,
        limits,
        sql::{List, Sql, sql},
        statuses::{self, BLOCK},
    },
    ports::Transaction,
};

impl Mysql {
    /// Mends the derived tables in a new epoch. Commits since the audit moved both sides of a level or use alike, so
    /// its difference still holds, as long as nobody else has mended it: returns false if the audit's `epoch` has ended.
    pub async fn mend(&self, epoch: u64, differences: &[Difference]) -> Result<bool> {
        let mut locked = self.begin(None).await?;
        if locked.state.clone().running()?.epoch != epoch {
            return Box::new(locked).roll_back().await.map(|()| false);
        }
        let (pool, seq) = (self.pool, locked.state.head.seq);
        let (mut statements, mut moves, mut invented, mut blocks) =
            (Sql::default(), Vec::new(), Vec::new(), BTreeSet::new());
        let (mut uses, mut has_wrong_limits) = (Uses::default(), false);
        for difference in differences {
            match difference {
                Difference::Level { item, table, ledger } => {
                    let gap = |count: usize| ledger.unwrap_or_default()[count] - table.unwrap_or_default()[count];
                    moves.push(LevelUpdate { item, deltas: std::array::from_fn(gap), seq });
                    invented.extend(ledger.is_none().then_some(item));
                }
                Difference::Limit { .. } => has_wrong_limits = true,
                Difference::Use { allowance, table, ledger } => drop(uses.insert(allowance.clone(), ledger - table)),
                Difference::Status { seq, .. } => blocks.extend([seq / BLOCK]),
                Difference::UnindexedChange { id, seq } => {
                    statements.push("REPLACE INTO stockd_changes VALUES (?, ?, ?);", &[&pool, id, seq]);
                }
                Difference::ShelfMoves { .. } => statements = statements + shelves::forget_all(pool),
                Difference::Block { seq } => statements = statements + blocks::forget_from(pool, *seq),
                Difference::UnlistedErasure { order } => {
                    statements.push("INSERT IGNORE INTO stockd_erased_orders VALUES (?, ?);", &[&pool, order]);
                }
                Difference::Count { .. } => {}
            }
        }
        if has_wrong_limits {
            statements = statements + limits::remake(pool) + limits::switch_on(pool);
        }
        let delete = "DELETE FROM stockd_levels WHERE pool_id = ? AND (sku, location) IN (?) \
                      AND (on_hand, reserved, sold, unshipped) = (0, 0, 0, 0);";
        let statements = statements
            + level_updates::upsert(pool, &moves)
            + limits::move_uses(pool, &uses)
            + sql!(delete, pool, List(&invented))
            + if moves.is_empty() { Sql::default() } else { level_cursor::forget(pool) }
            + blocks.into_iter().map(|block| statuses::remake(pool, block)).collect()
            + statuses::recount_holds(pool)
            + sql!("UPDATE stockd_pools SET epoch = epoch + 1 WHERE id = ?; COMMIT", pool);
        locked.connection.finish(statements).await.map(|()| true)
    }

    /// Returns how many were not in that state already.
    pub async fn close_letters(&self, ids: &[u64], state: LetterState) -> Result<u64> {
        let update = "UPDATE stockd_dead_letters FORCE INDEX (PRIMARY) SET state = ? \
                      WHERE id IN (?) AND pool_id = ? AND state <> ?";
        self.database.run(sql!(update, state, List(ids), self.pool, state)).await
    }

    /// Deletes those of the dead letters that are closed.
    pub async fn purge_letters(&self, ids: &[u64]) -> Result<()> {
        let delete = "DELETE letter, unsent FROM stockd_dead_letters letter FORCE INDEX (PRIMARY) \
                      LEFT JOIN stockd_unsent_letters unsent ON unsent.pool_id = letter.pool_id AND letter_id = id \
                      WHERE id IN (?) AND letter.pool_id = ? AND state <> 'open'";
        self.database.run(sql!(delete, List(ids), self.pool)).await.map(drop)
    }

    /// Notes why dead letters still cannot be decided.
    pub async fn update_causes(&self, causes: &[(u64, &Invalid)]) -> Result<()> {
        if causes.is_empty() {
            return Ok(());
        }
        let mut statements = sql!("BEGIN;");
        for (id, Invalid { code, message, order_id }) in causes {
            statements.push(
                "UPDATE stockd_dead_letters SET code = ?, message = ?, order_id = COALESCE(?, order_id) \
                 WHERE id = ? AND pool_id = ?;",
                &[code, message, order_id, id, &self.pool],
            );
        }
        let orders = Vec::from_iter(causes.iter().filter_map(|(_, cause)| cause.order_id.as_ref()));
        self.database.run(sql!("? ? COMMIT", statements, erasures::empty_letters(self.pool, &orders))).await.map(drop)
    }
}

//! Moving stock levels.

use super::transaction::Locked;
use crate::{
    domain::{Entry, HashMap, Item},
    error::Result,
    mysql::sql::{List, Sql, sql},
};

/// An `UPDATE` costs a quarter less for each row than an upsert, which pays for a statement from this many rows on.
const LEAST_ALIKE: usize = 50;
const MOST_ALIKE: usize = 500;

const OR_ADD: &str = "AS moved ON DUPLICATE KEY UPDATE on_hand = stockd_levels.on_hand + moved.on_hand, \
    reserved = stockd_levels.reserved + moved.reserved, sold = stockd_levels.sold + moved.sold, \
    unshipped = stockd_levels.unshipped + moved.unshipped, seq = moved.seq";
const OR_LEAVE: &str = "ON DUPLICATE KEY UPDATE pool_id = pool_id";

/// How far an item's counts move, and the last entry that moves them.
#[derive(Clone, Copy)]
pub struct LevelUpdate<'a> {
    pub item: &'a Item,
    /// `on_hand`, `reserved`, `sold` and `unshipped`.
    pub deltas: [i64; 4],
    pub seq: u64,
}

impl Locked<'_> {
    /// Moves the levels that move alike, and returns the statements that move the rest.
    pub(super) async fn move_levels(&mut self, entries: &[Entry]) -> Result<Sql> {
        let (pool, mut moves) = (self.mysql.pool, sum(entries));
        moves.sort_unstable_by_key(|moved| (moved.deltas, &moved.item.location, &moved.item.sku));
        let (mut updates, mut updated, mut rest) = (Sql::default(), Vec::new(), Vec::new());
        let alike = moves.chunk_by(|a, b| a.deltas == b.deltas && a.item.location == b.item.location);
        for group in alike.flat_map(|group| group.chunks(MOST_ALIKE)) {
            // Orders never move `on_hand` alone. Stock changes do, and they often bring new items.
            if group.len() < LEAST_ALIKE || group[0].deltas[1..] == [0; 3] {
                rest.extend_from_slice(group);
            } else {
                updates = updates + update(pool, group);
                updated.extend_from_slice(group);
            }
        }

        let statements = upsert(pool, &rest);
        if self.connection.run(updates).await? < updated.len() as u64 {
            return Ok(statements + insert(pool, &updated, OR_LEAVE));
        }
        Ok(statements)
    }
}

pub fn sum(entries: &[Entry]) -> Vec<LevelUpdate<'_>> {
    let mut moves: HashMap<&Item, LevelUpdate> = HashMap::default();
    for entry in entries {
        for movement in entry.decision.movements().filter(|movement| movement.applies) {
            let moved =
                moves.entry(movement.item).or_insert(LevelUpdate { item: movement.item, deltas: [0; 4], seq: 0 });
            moved.deltas[0] += movement.on_hand_delta;
            moved.deltas[1] += movement.reserved_delta;
            moved.deltas[2] += movement.sold_delta;
            moved.deltas[3] += movement.unshipped_delta;
            moved.seq = entry.seq;
        }
    }
    moves.into_values().collect()
}

fn update(pool: u32, alike: &[LevelUpdate]) -> Sql {
    let skus = Vec::from_iter(alike.iter().map(|moved| &moved.item.sku));
    let [on_hand, reserved, sold, unshipped] = alike[0].deltas;
    sql!(
        "UPDATE stockd_levels FORCE INDEX (PRIMARY) \
         SET on_hand = on_hand + ?, reserved = reserved + ?, sold = sold + ?, unshipped = unshipped + ?, seq = ? \
         WHERE pool_id = ? AND location = ? AND sku IN (?);",
        on_hand,
        reserved,
        sold,
        unshipped,
        alike.iter().map(|moved| moved.seq).max(),
        pool,
        alike[0].item.location,
        List(&skus)
    )
}

/// Moves the levels, and creates those that are missing.
pub fn upsert(pool: u32, moves: &[LevelUpdate]) -> Sql {
    insert(pool, moves, OR_ADD)
}

fn insert(pool: u32, moves: &[LevelUpdate], if_there: &'static str) -> Sql {
    Sql::insert(
        "INSERT INTO stockd_levels (pool_id, sku, location, on_hand, reserved, sold, unshipped, seq) VALUES ",
        moves,
        |row, LevelUpdate { item, deltas, seq }| {
            row.add(pool).add(&item.sku).add(&item.location).add(List(deltas)).add(seq)
        },
        if_there,
    )
}

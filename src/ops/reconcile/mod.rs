//! Compares Redis with MySQL, and MySQL's derived tables with its ledger. Both work on a busy pool.

mod finding;

pub use finding::Finding;

use crate::{
    domain::{Head, Item, Level},
    engine::Engine,
    error::{Error, Result},
    mysql::{Difference, Mode, PoolState},
    redis::{Chain, LevelPage},
};

/// The most differences of one kind that are looked for at once.
pub const LIMIT: usize = 1000;

/// How Redis differs from MySQL.
#[derive(Debug)]
pub enum Drift {
    /// `None` is a value that is not a level in Redis, and no such item in MySQL.
    Level {
        item: Item,
        redis: Option<Level>,
        mysql: Option<Level>,
    },
    /// Redis's journal is not the continuation of the ledger.
    Journal {
        redis: Head,
        mysql: Head,
    },
    EpochAhead {
        redis: u64,
        mysql: u64,
    },
    /// Redis saw this entry committed, and the ledger lacks it.
    LostCommit(Head),
}

#[derive(Debug, Default)]
pub struct Comparison {
    /// MySQL's, when the drift was found.
    epoch: u64,
    /// How many levels were compared.
    pub levels: u64,
    pub drifts: Vec<Drift>,
}

impl Comparison {
    /// Compares each page of Redis's levels with MySQL at the `seq` of that page.
    pub async fn of(engine: &Engine) -> Result<Self> {
        let mut state = engine.ledger().state().await?.running()?;
        let mut comparison = Self { epoch: state.epoch, ..Self::default() };
        let mut cursor = None;
        while state.mode == Mode::Redis && comparison.drifts.len() < LIMIT {
            let Some(page) = engine.redis().levels(cursor.as_deref()).await? else { break };
            let earlier = std::mem::replace(&mut state, engine.ledger().state().await?);
            if state.epoch != comparison.epoch {
                comparison = Self { epoch: state.epoch, drifts: Vec::new(), ..comparison };
            }
            if let Some(drift) = chain_drift(engine, page.chain, &earlier, &state).await? {
                comparison.drifts.push(drift);
                break;
            }
            // What Redis holds of an older epoch is never used again.
            if page.chain.epoch < state.epoch || state.mode == Mode::Mysql {
                break;
            }
            match engine.settle_head(page.chain.epoch, page.chain.head).await {
                Ok(_) => comparison.add_levels(engine, &page).await?,
                Err(Error::Voided(_)) => break,
                Err(error) => return Err(error),
            }
            let Some(next) = page.next else { break };
            cursor = Some(next);
        }
        Ok(comparison)
    }

    async fn add_levels(&mut self, engine: &Engine, page: &LevelPage) -> Result<()> {
        let items: Vec<&Item> = page.levels.iter().map(|(item, _)| item).collect();
        let committed = engine.ledger().dated_levels(&items).await?;
        for (item, redis) in &page.levels {
            // A level that has moved since needs no check: every commit compares the levels that it read.
            let dated = committed.get(item);
            if dated.is_some_and(|(_, moved_at)| *moved_at > page.chain.head.seq) {
                continue;
            }
            self.levels += 1;
            let mysql = dated.map(|(level, _)| *level);
            if redis.is_none() || *redis != mysql {
                self.drifts.push(Drift::Level { item: item.clone(), redis: *redis, mysql });
            }
        }
        Ok(())
    }

    /// Discards Redis's state if it has drifted. Fails, and stops the pool, if it is MySQL that lost commits.
    pub async fn repair(&self, engine: &Engine) -> Result<()> {
        if self.drifts.is_empty() { Ok(()) } else { engine.void(self.epoch).await }
    }
}

/// MySQL was read both `before` and `after` the chain, as either side may have moved on meanwhile.
async fn chain_drift(engine: &Engine, chain: Chain, before: &PoolState, after: &PoolState) -> Result<Option<Drift>> {
    let ledger = engine.ledger();
    if ledger.holds(chain.durable).await?.is_none() {
        return Ok(Some(Drift::LostCommit(chain.durable)));
    }
    if chain.epoch > after.epoch {
        return Ok(Some(Drift::EpochAhead { redis: chain.epoch, mysql: after.epoch }));
    }
    let current = chain.epoch == before.epoch && chain.epoch == after.epoch;
    let behind = chain.head.seq < before.head().seq;
    let apart = current && (behind || chain.head.seq <= after.head().seq && ledger.holds(chain.head).await?.is_none());
    Ok(apart.then(|| Drift::Journal { redis: chain.head, mysql: after.head() }))
}

/// How the derived tables differ from what the ledger adds up to.
#[derive(Debug)]
pub struct Audit {
    epoch: u64,
    pub differences: Vec<Difference>,
}

impl Audit {
    pub async fn of(engine: &Engine) -> Result<Self> {
        let epoch = engine.ledger().state().await?.running()?.epoch;
        Ok(Self { epoch, differences: engine.ledger().audit(LIMIT).await? })
    }

    /// What to do, if the ledger itself is damaged.
    pub fn damage(&self) -> Option<String> {
        let [Difference::Count { first_missing, .. }] = self.differences[..] else { return None };
        let fault =
            first_missing.map_or("has entries past its head".into(), |seq| format!("has gaps, from entry {seq}"));
        Some(format!(
            "The ledger {fault}, so nothing is derived from it. Put the rows of stockd_entries right from a backup, \
             or restore the whole database and run `stockd recover`."
        ))
    }

    /// Mends the tables, and audits again until nothing that can be mended is left. Returns what is left.
    pub async fn repair(&self, engine: &Engine) -> Result<Vec<Difference>> {
        let (mut epoch, mut left) = (self.epoch, self.differences.clone());
        while left.iter().any(Difference::can_be_mended) {
            let locked = engine.ledger().lock().await?;
            // Mending raises the epoch, so in the same one nobody else has mended these.
            let mending = locked.state.clone().running()?.epoch == epoch;
            if mending {
                locked.mend(&left).await?
            } else {
                locked.release().await?
            }
            let again = Self::of(engine).await?;
            if mending && again.differences == left {
                break;
            }
            (epoch, left) = (again.epoch, again.differences);
        }
        Ok(left)
    }
}

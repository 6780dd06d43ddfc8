//! Compares Redis with MySQL, even in a busy pool.

use std::fmt;

use super::Engine;
use crate::{
    domain::{Head, Item, Level},
    error::{Error, Result},
    ports::{Chain, LevelPage, Mode, PoolState},
};

/// The most differences of one kind that are looked for at once.
pub const MAX_FINDINGS: usize = 1000;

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
        let mut state = engine.state().await?;
        let mut comparison = Self { epoch: state.epoch, ..Self::default() };
        let mut cursor = None;
        while state.mode == Mode::Redis && comparison.drifts.len() < MAX_FINDINGS {
            let Some(page) = engine.decider.levels(cursor.as_deref()).await? else { break };
            let earlier = std::mem::replace(&mut state, engine.state_even_if_stopped().await?);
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
            match engine.commit_head(page.chain.epoch, page.chain.head).await {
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
        let committed = engine.store.dated_levels(&items).await?;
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
    if !engine.store.holds(chain.durable).await? {
        return Ok(Some(Drift::LostCommit(chain.durable)));
    }
    if chain.epoch > after.epoch {
        return Ok(Some(Drift::EpochAhead { redis: chain.epoch, mysql: after.epoch }));
    }
    let current = chain.epoch == before.epoch && chain.epoch == after.epoch;
    let behind = chain.head.seq < before.head.seq;
    let apart = current && (behind || chain.head.seq <= after.head.seq && !engine.store.holds(chain.head).await?);
    Ok(apart.then(|| Drift::Journal { redis: chain.head, mysql: after.head }))
}

/// A difference in words.
#[derive(serde::Serialize)]
pub struct Finding {
    pub kind: &'static str,
    pub subject: String,
    pub found: String,
    pub expected: String,
}

impl From<&Drift> for Finding {
    fn from(drift: &Drift) -> Self {
        let level = |level: &Option<Level>, absent: &str| {
            level.map_or(absent.into(), |Level { on_hand, reserved }| format!("on_hand {on_hand}, reserved {reserved}"))
        };
        let (kind, subject, found, expected) = match drift {
            Drift::Level { item, redis, mysql } => {
                ("redis_level", item.to_string(), level(redis, "not a level"), level(mysql, "no such item"))
            }
            Drift::Journal { redis, mysql } => ("redis_journal", "head".into(), redis.to_string(), mysql.to_string()),
            Drift::EpochAhead { redis, mysql } => ("redis_epoch", "epoch".into(), redis.to_string(), mysql.to_string()),
            Drift::LostCommit(head) => (
                "lost_commit",
                format!("entry {}", head.seq),
                "not in MySQL; run `stockd recover`".into(),
                head.to_string(),
            ),
        };
        Self { kind, subject, found, expected }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} is {}, and should be {}", self.kind, self.subject, self.found, self.expected)
    }
}

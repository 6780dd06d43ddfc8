//! Compares Redis with MySQL, even in a busy pool.

use std::fmt;

use super::Engine;
use crate::{
    domain::{Item, Level},
    error::{Error, Result},
    ports::{Chain, LevelPage, Mode, PoolState},
};

/// The most differences of one kind that are looked for at once.
pub const MAX_FINDINGS: usize = 1000;

/// A difference in words.
#[derive(Clone, serde::Serialize)]
pub struct Finding {
    pub kind: &'static str,
    pub subject: String,
    pub found: String,
    pub expected: String,
}

#[derive(Default)]
pub struct Comparison {
    /// MySQL's, when the drift was found.
    epoch: u64,
    /// How many levels were compared.
    pub levels: u64,
    pub drifts: Vec<Finding>,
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
                let (found, expected) = (in_words(*redis, "not a level"), in_words(mysql, "no such item"));
                self.drifts.push(Finding::new("redis_level", item, found, expected));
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
async fn chain_drift(engine: &Engine, chain: Chain, before: &PoolState, after: &PoolState) -> Result<Option<Finding>> {
    if !engine.store.contains(chain.durable).await? {
        let entry = format!("entry {}", chain.durable.seq);
        return Ok(Some(Finding::new("lost_commit", entry, "not in MySQL; run `stockd recover`", chain.durable)));
    }
    if chain.epoch > after.epoch {
        return Ok(Some(Finding::new("redis_epoch", "epoch", chain.epoch, after.epoch)));
    }
    let current = chain.epoch == before.epoch && chain.epoch == after.epoch;
    let behind = chain.head.seq < before.head.seq;
    let apart = current && (behind || chain.head.seq <= after.head.seq && !engine.store.contains(chain.head).await?);
    Ok(apart.then(|| Finding::new("redis_journal", "head", chain.head, after.head)))
}

fn in_words(level: Option<Level>, absent: &str) -> String {
    level.map_or(absent.into(), |Level { on_hand, reserved, unshipped }| match unshipped {
        0 => format!("on_hand {on_hand}, reserved {reserved}"),
        _ => format!("on_hand {on_hand}, reserved {reserved}, unshipped {unshipped}"),
    })
}

impl Finding {
    pub fn new(kind: &'static str, subject: impl ToString, found: impl ToString, expected: impl ToString) -> Self {
        Self { kind, subject: subject.to_string(), found: found.to_string(), expected: expected.to_string() }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} is {}, and should be {}", self.kind, self.subject, self.found, self.expected)
    }
}

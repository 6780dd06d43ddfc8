//! Where decisions are made. Everything here can be thrown away at any moment.

mod address;
mod codec;
mod connection;
mod inspect;
mod script;

use std::time::Duration;

pub use codec::{Batch, JournalRecord};
use connection::Connector;
pub use inspect::{Greeting, Usage};
use redis::FromRedisValue;

use crate::{
    domain::{Hash, Head, Item, Level, Outcome, Timestamp},
    error::{Result, Server},
    settings::Settings,
};

/// Redis serves nobody else while it reads the journal.
const JOURNAL_PAGE_BYTES: usize = 128 << 10;

/// A pool's state in Redis.
pub struct Redis {
    connector: Connector,
    key: String,
    idle_expiry: Duration,
}

/// What the caller last read from MySQL.
#[derive(Clone, Copy, Debug)]
pub struct Caller {
    pub epoch: u64,
    pub head: Head,
}

/// What Redis holds of the chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chain {
    pub epoch: u64,
    pub head: Head,
    /// The furthest head that a caller has read from MySQL.
    pub durable: Head,
}

/// Why the script would not go on. `lua/decide.lua` explains each.
#[derive(Debug, PartialEq)]
pub enum Refusal {
    Stale(Chain),
    Diverged,
    Unchained,
    Missing(Vec<Item>),
}

pub struct JournalPage {
    pub records: Vec<JournalRecord>,
    pub bytes: usize,
    /// The `seq` of the whole journal's last entry.
    pub end: u64,
}

/// A page of the levels in Redis, all as of `chain.head`.
pub struct LevelPage {
    pub chain: Chain,
    /// `None` for a value that is not a level.
    pub levels: Vec<(Item, Option<Level>)>,
    pub next: Option<String>,
}

struct Reply {
    verdict: String,
    now: Timestamp,
    chain: Option<Chain>,
    payload: Vec<Vec<u8>>,
}

impl Redis {
    /// Does not connect yet. The identity keeps apart the pools of two databases that have one name.
    pub fn new(settings: &Settings, identity: Hash) -> Result<Self> {
        Ok(Self {
            connector: Connector::new(&settings.redis)?,
            key: format!("stockd:{{{}}}:{identity}", settings.pool),
            idle_expiry: settings.redis.idle_expiry,
        })
    }

    /// Decides the batch, or at least its first event, provided that `after` is in the chain.
    pub async fn decide(
        &self,
        caller: Caller,
        after: Option<Head>,
        batch: &Batch,
    ) -> Result<Result<(Head, Vec<Outcome>), Refusal>> {
        let caller = codec::caller(caller, after, self.idle_expiry);
        let [events, recalled, sources] = batch.arguments();
        let reply = self.run(&script::DECIDE, &[&caller, events, recalled, sources]).await?;
        if let Some(refusal) = reply.refusal()? {
            return Ok(Err(refusal));
        }
        let outcomes = reply.payload.first().and_then(|letters| codec::outcomes(letters));
        reply.chain.map(|chain| chain.head).zip(outcomes).map(Ok).ok_or_else(garbled)
    }

    /// The first records after `seq`. They end early at one that is damaged.
    pub async fn journal(&self, seq: u64) -> Result<JournalPage> {
        let (seq, bytes) = (seq.to_string(), JOURNAL_PAGE_BYTES.to_string());
        let reply = self.run(&script::MAINTAIN, &[b"read", seq.as_bytes(), bytes.as_bytes()]).await?;
        let records = reply.payload.chunks_exact(2).map_while(|pair| codec::record(&pair[0], &pair[1])).collect();
        Ok(JournalPage {
            records,
            bytes: reply.payload.iter().map(Vec::len).sum(),
            end: reply.chain.map_or(0, |chain| chain.head.seq),
        })
    }

    /// Tells Redis what is durable, so that it can forget it. Returns the chain, if Redis has one.
    pub async fn tick(&self, caller: Caller) -> Result<Result<Option<Chain>, Refusal>> {
        let caller = codec::caller(caller, None, self.idle_expiry);
        loop {
            let reply = self.run(&script::MAINTAIN, &[b"tick", &caller]).await?;
            if reply.verdict != "more" {
                return Ok(reply.refusal()?.map_or(Ok(reply.chain), Err));
            }
        }
    }

    /// Redis's clock and its chain, without changing anything.
    pub async fn peek(&self) -> Result<(Timestamp, Option<Chain>)> {
        let reply = self.run(&script::MAINTAIN, &[b"read", b"0", b"0"]).await?;
        Ok((reply.now, reply.chain))
    }

    /// `None` if Redis holds nothing of the pool.
    pub async fn levels(&self, cursor: Option<&str>) -> Result<Option<LevelPage>> {
        let reply = self.run(&script::MAINTAIN, &[b"scan", cursor.unwrap_or("0").as_bytes()]).await?;
        let (Some(chain), Some((cursor, page))) = (reply.chain, reply.payload.split_first()) else { return Ok(None) };
        let levels = page.chunks_exact(2).filter_map(|pair| Some((codec::item(&pair[0])?, codec::level(&pair[1]))));
        let next = (cursor != b"0").then(|| String::from_utf8_lossy(cursor).into_owned());
        Ok(Some(LevelPage { chain, levels: levels.collect(), next }))
    }

    pub async fn discard(&self) -> Result<()> {
        self.command(redis::cmd("UNLINK").arg(&self.key)).await
    }

    /// Runs a command on the server that holds the pool.
    pub async fn command<T: FromRedisValue>(&self, command: &redis::Cmd) -> Result<T> {
        T::from_redis_value(self.connector.command(&self.key, command).await?).map_err(|_| garbled())
    }

    async fn run(&self, script: &script::Script, arguments: &[&[u8]]) -> Result<Reply> {
        type Shown = (u64, u64, String, u64, String);
        let value = self.connector.evaluate(script, &self.key, arguments).await?;
        let (verdict, now, shown, payload) =
            <(String, i64, Option<Shown>, Vec<Vec<u8>>)>::from_redis_value(value).map_err(|_| garbled())?;
        let head = |seq, hash: String| hash.parse().map(|hash| Head { seq, hash }).map_err(|_| garbled());
        let chain = match shown {
            Some((epoch, seq, hash, durable_seq, durable_hash)) => {
                Some(Chain { epoch, head: head(seq, hash)?, durable: head(durable_seq, durable_hash)? })
            }
            None => None,
        };
        Ok(Reply { verdict, now: Timestamp(now), chain, payload })
    }
}

impl Reply {
    fn refusal(&self) -> Result<Option<Refusal>> {
        Ok(Some(match (self.verdict.as_str(), self.chain) {
            ("ok", _) => return Ok(None),
            ("stale", Some(chain)) => Refusal::Stale(chain),
            ("diverged", _) => Refusal::Diverged,
            ("unchained", _) => Refusal::Unchained,
            ("missing", _) => Refusal::Missing(
                self.payload.iter().map(|field| codec::item(field).ok_or_else(garbled)).collect::<Result<_>>()?,
            ),
            _ => return Err(garbled()),
        }))
    }
}

fn garbled() -> crate::error::Error {
    Server::Redis.outage("its reply makes no sense")
}

#[cfg(test)]
mod tests;

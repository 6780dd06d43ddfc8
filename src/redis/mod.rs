//! Where decisions are made. Everything here can be thrown away at any moment.

mod address;
mod codec;
mod connection;
mod inspect;
mod kept;
mod node_names;
mod script;
mod tls;

use std::{sync::Mutex, time::Duration};

use async_trait::async_trait;
use codec::Arguments;
use connection::Connector;
pub use inspect::{Greeting, Usage};
use kept::{Kept, KeptRecord};
use redis::{FromRedisValue, Value};
pub use script::Script;

use crate::{
    domain::{Hash, HashMap, Head, Outcome, Timestamp},
    error::{Result, Server},
    ports::{Caller, Chain, Decider, JournalPage, LevelPage, Recalled, Refusal, Reply, Request},
    settings::Settings,
};

/// Redis serves nobody else while it reads the journal.
const JOURNAL_PAGE_BYTES: usize = 128 << 10;

/// A pool's state in Redis.
pub struct Redis<C = Connector> {
    connector: C,
    key: String,
    idle_expiry: Duration,
    kept: Mutex<Kept>,
}

/// Whatever runs the Lua: a server, or the simulation.
#[async_trait]
pub trait RunsLua: Send + Sync {
    /// A call that fails may still have run, and the cluster client may run one twice. The protocol allows both.
    async fn evaluate(&self, script: &'static Script, key: &str, arguments: &[&[u8]]) -> Result<Value>;

    async fn unlink(&self, key: &str) -> Result<()>;
}

/// What every script returns.
struct Returned {
    verdict: String,
    now: Timestamp,
    chain: Option<Chain>,
    payload: Vec<Vec<u8>>,
}

impl Redis {
    /// Does not connect yet.
    pub fn new(settings: &Settings, identity: Hash) -> Result<Self> {
        Ok(Self::on(Connector::new(&settings.redis)?, settings, identity))
    }
}

impl<C: RunsLua> Redis<C> {
    /// The identity keeps apart the pools of two databases that have one name.
    pub fn on(connector: C, settings: &Settings, identity: Hash) -> Self {
        Self {
            connector,
            key: format!("stockd:{{{}}}:{identity}", settings.pool),
            idle_expiry: settings.redis.idle_expiry,
            kept: Mutex::default(),
        }
    }

    async fn run(&self, script: &'static Script, arguments: &[&[u8]]) -> Result<Returned> {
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
        Ok(Returned { verdict, now: Timestamp(now), chain, payload })
    }
}

#[async_trait]
impl<C: RunsLua> Decider for Redis<C> {
    async fn decide(&self, caller: Caller, request: &Request<'_>) -> Result<Reply<(Head, Vec<Outcome>)>> {
        let (packed, batch) = (codec::caller(caller, request.after, self.idle_expiry), encode(request));
        let [fields, terms, recalled, levels, unread, limits, uses] = batch.into_bytes();
        let tracked = if request.tracks_shipping { b"1" } else { b"0" };
        let arguments: [&[u8]; _] = [&packed, &fields, &terms, &recalled, &levels, &unread, tracked, &limits, &uses];
        let mut returned = self.run(&script::DECIDE, &arguments).await?;
        let reply = returned.reply(|| Some((returned.chain?.head, codec::outcomes(returned.payload.first()?)?)))?;
        if let (&Reply::Done((head, _)), [_, record]) = (&reply, &mut returned.payload[..]) {
            let previous = codec::head_before(record).ok_or_else(garbled)?;
            self.kept.lock().unwrap().add(caller, KeptRecord { previous, head, bytes: std::mem::take(record) });
        }
        Ok(reply)
    }

    async fn journal(&self, caller: Caller) -> Result<JournalPage> {
        let (own, end) = self.kept.lock().unwrap().take(caller, JOURNAL_PAGE_BYTES);
        if !own.is_empty() {
            let records = own.iter().map_while(|own| codec::record(own.head.hash, &own.bytes)).collect();
            return Ok(JournalPage { records, bytes: own.iter().map(|own| own.bytes.len()).sum(), end });
        }
        let (seq, bytes) = (caller.head.seq.to_string(), JOURNAL_PAGE_BYTES.to_string());
        let reply = self.run(&script::MAINTAIN, &[b"read", seq.as_bytes(), bytes.as_bytes()]).await?;
        let record = |pair: &[Vec<u8>]| codec::record(str::from_utf8(&pair[0]).ok()?.parse().ok()?, &pair[1]);
        let records = reply.payload.chunks_exact(2).map_while(record).collect();
        Ok(JournalPage {
            records,
            bytes: reply.payload.iter().map(Vec::len).sum(),
            end: reply.chain.map_or(0, |chain| chain.head.seq),
        })
    }

    async fn tick(&self, caller: Caller) -> Result<Reply<Option<Chain>>> {
        let caller = codec::caller(caller, None, self.idle_expiry);
        loop {
            let returned = self.run(&script::MAINTAIN, &[b"tick", &caller]).await?;
            if returned.verdict != "more" {
                return returned.reply(|| Some(returned.chain));
            }
        }
    }

    async fn peek(&self) -> Result<(Timestamp, Option<Chain>)> {
        let reply = self.run(&script::MAINTAIN, &[b"read", b"0", b"0"]).await?;
        Ok((reply.now, reply.chain))
    }

    async fn levels(&self, cursor: Option<&str>) -> Result<Option<LevelPage>> {
        let reply = self.run(&script::MAINTAIN, &[b"scan", cursor.unwrap_or("0").as_bytes()]).await?;
        let (Some(chain), Some((cursor, page))) = (reply.chain, reply.payload.split_first()) else { return Ok(None) };
        let levels = page.chunks_exact(2).filter_map(|pair| Some((codec::item(&pair[0])?, codec::level(&pair[1]))));
        let next = (cursor != b"0").then(|| String::from_utf8_lossy(cursor).into_owned());
        Ok(Some(LevelPage { chain, levels: levels.collect(), next }))
    }

    async fn discard(&self) -> Result<()> {
        self.connector.unlink(&self.key).await
    }
}

fn encode(Request { events, recalled, levels, .. }: &Request) -> Arguments {
    let mut batch = Arguments::default();
    events.iter().for_each(|event| batch.add_event(event, *recalled));
    if let Some(Recalled { books, seqs, has_limits, .. }) = recalled {
        let orders: HashMap<_, _> =
            events.iter().filter_map(|event| books.orders.get_key_value(event.order_id()?)).collect();
        orders.into_iter().for_each(|(id, order)| batch.add_order(order, seqs[id]));
        for id in events.iter().filter_map(|event| event.change_id()) {
            books.changes.get(id).inspect(|change| batch.add_change(change));
            books.limit_sets.get(id).inspect(|set| batch.add_limit_set(set));
        }
        if *has_limits {
            batch.add_limits(books.items_of(events).into_iter().map(|item| (item, books.limits.get(&item.sku))));
            books.allowances_of(events).iter().for_each(|allowance| batch.add_use(allowance, books.used(allowance)));
        }
    }
    levels.iter().for_each(|(item, level)| batch.add_level(item, *level));
    batch
}

impl Returned {
    fn reply<T>(&self, read: impl FnOnce() -> Option<T>) -> Result<Reply<T>> {
        let items = || self.payload.iter().map(|field| codec::item(field)).collect::<Option<_>>();
        let refusal = match self.verdict.as_str() {
            "ok" => return read().map(Reply::Done).ok_or_else(garbled),
            "stale" => self.chain.map(Refusal::Stale),
            "diverged" => Some(Refusal::Diverged),
            "unchained" => Some(Refusal::Unchained),
            "outdated" => self.chain.map(Refusal::Outdated),
            "missing" => items().map(Refusal::Missing),
            _ => None,
        };
        refusal.map(Reply::Refused).ok_or_else(garbled)
    }
}

fn garbled() -> crate::error::Error {
    Server::Redis.outage("its reply makes no sense")
}

//! What Redis says about itself.

use redis::{FromRedisValue, InfoDict, Value};
use serde::Serialize;

use super::{Redis, RunsLua, garbled, script};
use crate::{domain::HashMap, error::Result};

/// Every command that stockd or its scripts send, as an ACL rule names it, and a sample call.
const COMMANDS: [(&str, &str); 12] = [
    ("evalsha", "EVALSHA 0 1 KEY"),
    ("eval", "EVAL 0 1 KEY"),
    ("script|load", "SCRIPT LOAD 0"),
    ("hget", "HGET KEY f"),
    ("hmget", "HMGET KEY f"),
    ("hset", "HSET KEY f 0"),
    ("hdel", "HDEL KEY f"),
    ("hscan", "HSCAN KEY 0"),
    ("pexpire", "PEXPIRE KEY 0"),
    ("unlink", "UNLINK KEY"),
    ("time", "TIME"),
    ("info", "INFO"),
];

/// Of the server that holds the pool, with whatever else it holds.
#[derive(Clone, Debug, Serialize)]
pub struct Usage {
    pub memory_bytes: u64,
    /// 0 is no limit.
    pub max_memory_bytes: u64,
    pub eviction_policy: String,
    pub connections: u64,
}

/// The server's answer to `HELLO`, which every user may send.
#[derive(Clone, Debug)]
pub struct Greeting {
    /// `redis` or `valkey`.
    pub server: String,
    pub version: String,
    pub replica: bool,
}

impl Redis {
    /// Runs a command on the server that holds the pool.
    async fn command<T: FromRedisValue>(&self, command: &redis::Cmd) -> Result<T> {
        T::from_redis_value(self.connector.command(&self.key, command).await?).map_err(|_| garbled())
    }

    /// The ACL rules that allow all that stockd does.
    pub fn acl_rules(&self) -> String {
        let (prefix, _identity) = self.key.rsplit_once(':').unwrap_or_default();
        format!("~{prefix}:* {}", COMMANDS.map(|(rule, _)| format!("+{rule}")).join(" "))
    }

    pub async fn greeting(&self) -> Result<Greeting> {
        let fields: HashMap<String, Value> = self.command(&redis::cmd("HELLO")).await?;
        let text =
            |name| fields.get(name).and_then(|value| String::from_redis_value_ref(value).ok()).ok_or_else(garbled);
        Ok(Greeting { server: text("server")?, version: text("version")?, replica: text("role")? != "master" })
    }

    pub async fn usage(&self) -> Result<Usage> {
        let info: InfoDict = self.command(redis::cmd("INFO").arg("memory").arg("clients")).await?;
        // Hosted servers leave some fields out.
        Ok(Usage {
            memory_bytes: info.get("used_memory").ok_or_else(garbled)?,
            max_memory_bytes: info.get("maxmemory").unwrap_or(0),
            eviction_policy: info.get("maxmemory_policy").unwrap_or_else(|| "unknown".into()),
            connections: info.get("connected_clients").ok_or_else(garbled)?,
        })
    }

    /// The commands that the user may not run on the pool's key.
    pub async fn refused_commands(&self) -> Result<Vec<&'static str>> {
        let samples = COMMANDS.map(|(_, sample)| sample.as_bytes());
        let reply = self.connector.evaluate(&script::PERMITS, &self.key, &samples).await?;
        let refused = Vec::<String>::from_redis_value(reply).map_err(|_| garbled())?;
        Ok(COMMANDS.iter().filter(|(_, sample)| refused.iter().any(|r| r == sample)).map(|(rule, _)| *rule).collect())
    }
}

//! The usual designs. Each commits one row to MySQL for each event, and keeps only the units still available.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::Result;
use redis::aio::MultiplexedConnection;
use redis::{AsyncCommands, Script};
use serde::Deserialize;
use sqlx::{Connection, MySqlConnection};

pub const CREATE_TABLES: &str = "
    CREATE TABLE stock (sku VARCHAR(128) PRIMARY KEY, available BIGINT NOT NULL) COLLATE utf8mb4_0900_bin;
    CREATE TABLE orders (
        order_id VARCHAR(128) PRIMARY KEY,
        status VARCHAR(16) NOT NULL,
        customer_id VARCHAR(128),
        payment_id VARCHAR(128),
        items TEXT NOT NULL
    ) COLLATE utf8mb4_0900_bin";

/// KEYS: the orders' hash, then each line's stock. ARGV: the order id, then each line's quantity.
static RESERVE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "if redis.call('HEXISTS', KEYS[1], ARGV[1]) == 1 then return 1 end
         for line = 2, #KEYS do
           if tonumber(redis.call('GET', KEYS[line])) < tonumber(ARGV[line]) then return 0 end
         end
         for line = 2, #KEYS do redis.call('DECRBY', KEYS[line], ARGV[line]) end
         return redis.call('HSET', KEYS[1], ARGV[1], 'reserved')",
    )
});

static CONFIRM: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "if redis.call('HGET', KEYS[1], ARGV[1]) == 'reserved' then redis.call('HSET', KEYS[1], ARGV[1], 'confirmed') end",
    )
});

static UNLOCK: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "for _, key in ipairs(KEYS) do if redis.call('GET', key) == ARGV[1] then redis.call('DEL', key) end end",
    )
});

#[derive(Clone, Copy, PartialEq)]
pub enum Design {
    LuaPerEvent,
    Decrby,
    ConditionalUpdate,
    SetnxLock,
    ReadThenWrite,
}

impl Design {
    pub const ALL: [Self; 5] =
        [Self::LuaPerEvent, Self::Decrby, Self::ConditionalUpdate, Self::SetnxLock, Self::ReadThenWrite];

    pub fn name(self) -> &'static str {
        match self {
            Self::LuaPerEvent => "Lua and a commit per event",
            Self::Decrby => "DECRBY with rollback",
            Self::ConditionalUpdate => "conditional UPDATE",
            Self::SetnxLock => "SETNX lock",
            Self::ReadThenWrite => "read, then write",
        }
    }
}

/// An order's creation, or its payment if it has a `payment_id`. Lines come sorted, so locks cannot deadlock.
#[derive(Deserialize)]
pub struct OrderEvent {
    pub order_id: String,
    pub customer_id: Option<String>,
    pub payment_id: Option<String>,
    #[serde(default)]
    pub items: Vec<Line>,
}

#[derive(Deserialize, serde::Serialize)]
pub struct Line {
    sku: String,
    quantity: i64,
}

/// Handles one event at a time, with a MySQL connection of its own.
pub struct Handler {
    pub design: Design,
    pub key_prefix: String,
    pub redis: MultiplexedConnection,
    pub mysql: MySqlConnection,
}

impl Handler {
    /// Gives the order's new status once MySQL has committed it.
    pub async fn handle(&mut self, event: &OrderEvent) -> Result<&'static str> {
        if event.payment_id.is_some() {
            return self.confirm(event).await;
        }
        let held = match self.design {
            Design::LuaPerEvent => self.reserve_in_lua(event).await?,
            Design::Decrby => self.decrement(&event.items).await?,
            Design::SetnxLock => self.read_then_write_locked(event).await?,
            Design::ReadThenWrite => self.read_then_write(&event.items).await?,
            Design::ConditionalUpdate => return self.update_conditionally(event).await,
        };
        insert(&mut self.mysql, event, if held { "reserved" } else { "rejected" }).await
    }

    fn key(&self, name: &str) -> String {
        format!("{}{name}", self.key_prefix)
    }

    async fn confirm(&mut self, event: &OrderEvent) -> Result<&'static str> {
        if self.design == Design::LuaPerEvent {
            CONFIRM.key(self.key("orders")).arg(&event.order_id).invoke_async::<()>(&mut self.redis).await?;
        }
        let sql = "UPDATE orders SET status = 'confirmed', payment_id = ? WHERE order_id = ? AND status = 'reserved'";
        let done = sqlx::query(sql).bind(&event.payment_id).bind(&event.order_id).execute(&mut self.mysql).await?;
        anyhow::ensure!(done.rows_affected() == 1, "{} was paid without a hold", event.order_id);
        Ok("confirmed")
    }

    async fn reserve_in_lua(&mut self, event: &OrderEvent) -> Result<bool> {
        let mut call = RESERVE.key(self.key("orders"));
        call.arg(&event.order_id);
        for line in &event.items {
            call.key(self.key(&line.sku)).arg(line.quantity);
        }
        Ok(call.invoke_async(&mut self.redis).await?)
    }

    async fn decrement(&mut self, lines: &[Line]) -> Result<bool> {
        let (mut take, mut put_back) = (redis::pipe(), redis::pipe());
        for line in lines {
            take.decr(self.key(&line.sku), line.quantity);
            put_back.incr(self.key(&line.sku), line.quantity);
        }
        let enough = take.query_async::<Vec<i64>>(&mut self.redis).await?.iter().all(|&left| left >= 0);
        if !enough {
            put_back.exec_async(&mut self.redis).await?;
        }
        Ok(enough)
    }

    async fn read_then_write(&mut self, lines: &[Line]) -> Result<bool> {
        let keys: Vec<_> = lines.iter().map(|line| self.key(&line.sku)).collect();
        let available: Vec<i64> = redis::cmd("MGET").arg(&keys).query_async(&mut self.redis).await?;
        let left = available.iter().zip(lines).map(|(available, line)| available - line.quantity);
        let writes: Vec<_> = keys.iter().zip(left).collect();
        let enough = writes.iter().all(|&(_, left)| left >= 0);
        if enough {
            self.redis.mset::<_, _, ()>(&writes).await?;
        }
        Ok(enough)
    }

    /// The locks cover only Redis, not the slow commit that follows.
    async fn read_then_write_locked(&mut self, event: &OrderEvent) -> Result<bool> {
        let locks: Vec<_> = event.items.iter().map(|line| self.key(&format!("lock:{}", line.sku))).collect();
        for lock in &locks {
            let mut acquire = redis::cmd("SET");
            acquire.arg(lock).arg(&event.order_id).arg(&["NX", "PX", "10000"]);
            while !acquire.query_async::<bool>(&mut self.redis).await? {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        }
        let held = self.read_then_write(&event.items).await?;
        UNLOCK.key(&locks).arg(&event.order_id).invoke_async::<()>(&mut self.redis).await?;
        Ok(held)
    }

    /// The updates come last, so that their row locks are held for as short a time as can be.
    async fn update_conditionally(&mut self, event: &OrderEvent) -> Result<&'static str> {
        let mut transaction = self.mysql.begin().await?;
        let status = insert(&mut transaction, event, "reserved").await?;
        for Line { sku, quantity } in &event.items {
            let update = sqlx::query("UPDATE stock SET available = available - ? WHERE sku = ? AND available >= ?");
            if update.bind(quantity).bind(sku).bind(quantity).execute(&mut *transaction).await?.rows_affected() == 0 {
                transaction.rollback().await?;
                return insert(&mut self.mysql, event, "rejected").await;
            }
        }
        transaction.commit().await?;
        Ok(status)
    }
}

async fn insert(mysql: &mut MySqlConnection, event: &OrderEvent, status: &'static str) -> Result<&'static str> {
    sqlx::query("INSERT INTO orders (order_id, status, customer_id, items) VALUES (?, ?, ?, ?)")
        .bind(&event.order_id)
        .bind(status)
        .bind(&event.customer_id)
        .bind(serde_json::to_string(&event.items)?)
        .execute(mysql)
        .await?;
    Ok(status)
}

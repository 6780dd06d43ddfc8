//! Real servers that belong to one test, so that it may hurt them. All listen on loopback and end when dropped.

mod certificates;
mod kafka;
mod mysql;
mod process;
mod proxy;
mod redis;
mod redis_groups;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use certificates::Certificates;
pub use kafka::Kafka;
pub use mysql::{Backup, Mysql};
pub use proxy::{Link, Proxy};
pub use redis::Redis;
pub use redis_groups::{Cluster, Sentinels};

/// Held by a test while it runs a MySQL or Kafka of its own: several at once would starve a small machine.
pub fn heavy_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

//! Real servers that belong to one test, so that it may hurt them. All listen on loopback and end when dropped.

mod certificates;
mod kafka;
mod mysql;
mod process;
mod proxy;
mod redis;
mod redis_groups;
mod tokens;

use std::sync::{Condvar, Mutex};

pub use certificates::Certificates;
pub use kafka::Kafka;
pub use mysql::{Backup, Mysql};
#[allow(unused_imports, reason = "tests/observe uses it")]
pub use process::Process;
pub use process::{free_port, tools};
pub use proxy::{Link, Proxy};
pub use redis::Redis;
pub use redis_groups::{Cluster, Sentinels};
pub use tokens::TokenServer;

static FREE_TURNS: Mutex<u8> = Mutex::new(2);
static TURN_ENDED: Condvar = Condvar::new();

pub struct Turn(());

/// Held by a test while it runs a MySQL or Kafka of its own: more than two at once would starve a small machine.
pub fn heavy_turn() -> Turn {
    *TURN_ENDED.wait_while(FREE_TURNS.lock().unwrap(), |free| *free == 0).unwrap() -= 1;
    Turn(())
}

impl Drop for Turn {
    fn drop(&mut self) {
        *FREE_TURNS.lock().unwrap() += 1;
        TURN_ENDED.notify_one();
    }
}

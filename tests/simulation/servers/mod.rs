//! The three servers in memory, and the ports that lead to them. `conformance` holds them to the real ones.

mod kafka;
mod lua_msgpack;
mod lua_struct;
mod mysql;
mod redis;
mod tables;

pub use kafka::{KafkaClient, KafkaServer};
pub use mysql::{MysqlClient, MysqlServer};
pub use redis::{RedisClient, RedisServer};
pub use tables::Tables;

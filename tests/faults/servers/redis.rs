//! One Redis, Valkey or Sentinel process.

use std::process::Command;
use std::time::Duration;

use redis::{Connection, FromRedisValue, RedisResult};
use tempfile::TempDir;

use super::Certificates;
use super::process::{Process, free_port, tools};
use crate::support::{wait_for, wait_until};

pub struct Redis {
    pub port: u16,
    process: Process,
}

impl Redis {
    /// The default user's password, on every private Redis and Sentinel.
    pub const PASSWORD: &str = "redis-s3cret";

    pub fn start() -> Self {
        Self::with("")
    }

    /// `settings` are lines of a redis.conf.
    pub fn with(settings: &str) -> Self {
        Self::launch("servers/bin/redis-server", &[], &Self::data_settings(settings))
    }

    pub fn valkey() -> Self {
        Self::launch("valkey/bin/valkey-server", &[], &Self::data_settings(""))
    }

    pub fn sentinel(settings: &str) -> Self {
        Self::launch("servers/bin/redis-server", &["--sentinel"], settings)
    }

    /// The settings to also listen with TLS on `port`, where a client needs a certificate.
    pub fn tls(Certificates { authority, certificate, key, .. }: &Certificates, port: u16) -> String {
        format!("tls-port {port}\ntls-ca-cert-file {authority}\ntls-cert-file {certificate}\ntls-key-file {key}\n")
    }

    fn data_settings(more: &str) -> String {
        format!("save \"\"\nrepl-diskless-sync-delay 0\nmasterauth {}\n{more}", Self::PASSWORD)
    }

    fn launch(program: &str, flags: &[&str], settings: &str) -> Self {
        let (dir, port) = (TempDir::new().unwrap(), free_port());
        let file = dir.path().join("redis.conf");
        let settings = format!("bind 127.0.0.1\nport {port}\nrequirepass {}\n{settings}\n", Self::PASSWORD);
        std::fs::write(&file, settings).unwrap();
        let mut command = Command::new(tools().join(program));
        command.arg(file).args(flags);
        let mut redis = Self { port, process: Process::new(command, dir) };
        redis.restart();
        redis
    }

    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// Starts from the last `SAVE`, or else empty.
    pub fn restart(&mut self) {
        let port = self.port;
        self.process.start(|| connect(port).and_then(|mut redis| redis::cmd("PING").exec(&mut redis)).is_ok());
    }

    pub fn url(&self) -> String {
        url(self.port)
    }

    pub fn connection(&self) -> Connection {
        connect(self.port).unwrap()
    }

    /// Runs a command whose words are separated by spaces.
    pub fn query<T: FromRedisValue>(&self, command: &str) -> T {
        let words: Vec<_> = command.split(' ').collect();
        let reply = redis::Cmd::new().arg(words).query(&mut self.connection());
        reply.unwrap_or_else(|error| panic!("{command}: {error}"))
    }

    pub fn run(&self, command: &str) {
        self.query(command)
    }

    /// The one key of the one pool that uses this server, if it is here.
    pub fn pool_key(&self) -> Option<String> {
        self.query::<Vec<String>>("KEYS stockd:*").pop()
    }

    pub fn follow(&self, master: &Redis) {
        self.run(&format!("REPLICAOF 127.0.0.1 {}", master.port));
        self.wait_until_in_sync();
    }

    pub(super) fn wait_until_in_sync(&self) {
        wait_until("the replica to be in sync", || self.replication_has("link_status:up"));
    }

    pub fn is_master(&self) -> bool {
        self.replication_has("role:master")
    }

    /// Asks again if it is cut off: Sentinel closes every connection of a server whose role it changes.
    fn replication_has(&self, text: &str) -> bool {
        let ask = || redis::cmd("INFO").arg("replication").query::<String>(&mut connect(self.port).ok()?).ok();
        wait_for("Redis to answer", ask).contains(text)
    }
}

fn url(port: u16) -> String {
    format!("redis://:{}@127.0.0.1:{port}", Redis::PASSWORD)
}

fn connect(port: u16) -> RedisResult<Connection> {
    redis::Client::open(url(port))?.get_connection_with_timeout(Duration::from_secs(10))
}

//! A pool with a name, group, topics and database of its own, all removed afterwards.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use redis::Commands;
use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;

use super::database::{Database, Session};
use super::kafka::{Kafka, Record};
use super::process::{self, Output, Worker};
use super::servers::Servers;
use super::wait_until;

#[derive(Clone)]
pub struct Topics {
    pub created: String,
    pub paid: String,
    pub cancelled: String,
    pub mixed: String,
    pub stock: String,
    pub results: String,
    pub dead_letters: String,
}

impl Topics {
    pub fn by_setting(&self) -> [(&str, &str); 7] {
        [
            ("topics.created", &self.created),
            ("topics.paid", &self.paid),
            ("topics.cancelled", &self.cancelled),
            ("topics.mixed", &self.mixed),
            ("topics.stock", &self.stock),
            ("topics.results", &self.results),
            ("topics.dead_letters", &self.dead_letters),
        ]
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
pub struct Level {
    pub on_hand: i64,
    pub reserved: i64,
    pub sold: i64,
}

pub struct Pool {
    /// Also the name of its consumer group.
    pub name: String,
    pub servers: Servers,
    pub topics: Topics,
    pub kafka: Kafka,
    pub database: Database,
    pub dir: TempDir,
    /// What the processes started from now on run.
    pub binary: PathBuf,
    variables: BTreeMap<String, String>,
    logs: Mutex<Vec<PathBuf>>,
}

impl Pool {
    /// A pool on the shared servers. Nothing exists until `init`.
    pub fn new(label: &str) -> Self {
        Self::on(Servers::shared(), label)
    }

    /// The harness itself talks to `servers`. To send only stockd through a proxy, TLS or Sentinel, override
    /// `kafka.brokers`, `redis.url` or `mysql.url` with `with`.
    pub fn on(servers: Servers, label: &str) -> Self {
        let name = format!("{label}-{:08x}", fastrand::u32(..));
        let topic = |role| format!("{name}.{role}");
        let topics = Topics {
            created: topic("created"),
            paid: topic("paid"),
            cancelled: topic("cancelled"),
            mixed: topic("mixed"),
            stock: topic("stock"),
            results: topic("results"),
            dead_letters: topic("dead-letters"),
        };
        let database = Database::new(&servers.mysql, &format!("stockd_{}", name.replace(['-', '.'], "_")));
        let settings = [
            ("pool", name.as_str()),
            ("kafka.brokers", &servers.kafka),
            ("kafka.group", &name),
            ("redis.url", &servers.redis),
            ("mysql.url", &database.url),
            ("topics.partitions", "3"),
            ("http.listen", "off"),
        ];
        let settings = settings.into_iter().chain(topics.by_setting());
        let variables = settings.map(|(setting, value)| (variable(setting), value.to_owned())).collect();
        let (kafka, dir) = (Kafka::new(&servers.kafka), TempDir::new().unwrap());
        Self {
            name,
            servers,
            topics,
            kafka,
            database,
            dir,
            binary: process::binary(),
            variables,
            logs: Mutex::default(),
        }
    }

    /// Adds a setting, such as `("holds.duration", "2s")`.
    pub fn with(mut self, setting: &str, value: &str) -> Self {
        self.set(setting, value);
        self
    }

    /// Changes a setting for the processes started from now on.
    pub fn set(&mut self, setting: &str, value: &str) {
        self.variables.insert(variable(setting), value.to_owned());
    }

    #[track_caller]
    pub fn init(self) -> Self {
        self.ok(&["init"]);
        self
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = process::command_of(&self.binary);
        command.args(args).envs(&self.variables).current_dir(self.dir.path());
        command
    }

    /// Starts a command. Its log is shown if the test fails.
    pub fn spawn(&self, command: Command) -> Worker {
        let mut logs = self.logs.lock().unwrap();
        let verb = command.get_args().next().unwrap_or_default().display();
        let log = self.dir.path().join(format!("{}-{verb}.log", logs.len()));
        logs.push(log.clone());
        Worker::spawn(command, &log)
    }

    /// Runs a command to its end, whatever its exit code.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Output {
        self.spawn(self.command(args)).wait()
    }

    /// Runs a command that must succeed.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> Output {
        self.run(args).expect_code(0)
    }

    /// Starts a worker and waits until it is ready.
    #[track_caller]
    pub fn worker(&self) -> Worker {
        let mut worker = self.spawn(self.command(&["run"]));
        worker.wait_for_log("worker is ready");
        worker
    }

    /// Starts a worker and waits until it leads.
    #[track_caller]
    pub fn leader(&self) -> Worker {
        let mut worker = self.worker();
        worker.wait_for_log("leading the pool");
        worker
    }

    /// Runs a worker until all input is handled and all results are out.
    #[track_caller]
    pub fn drain(&self) {
        self.ok(&["run", "--until-idle"]);
    }

    #[track_caller]
    pub fn stock(&self, sku: &str, on_hand: u64) {
        self.ok(&["stock", "set", sku, &on_hand.to_string()]);
    }

    /// The event on the topic for its type, keyed by order id or SKU.
    pub fn record(&self, event: &Value) -> Record {
        let (topic, key) = match event["type"].as_str() {
            Some("order.created") => (&self.topics.created, "order_id"),
            Some("order.paid") => (&self.topics.paid, "order_id"),
            Some("order.cancelled") => (&self.topics.cancelled, "order_id"),
            _ if event.get("order_id").is_some() => (&self.topics.mixed, "order_id"),
            _ => (&self.topics.stock, "sku"),
        };
        Record::new(topic, event.to_string()).keyed(event[key].as_str().unwrap_or_default())
    }

    /// Sends events as upstream does, so with no order between the topics.
    pub fn send(&self, events: impl IntoIterator<Item = Value>) {
        self.kafka.send(events.into_iter().map(|event| self.record(&event)));
    }

    /// Sends order events through one partition, so that they are decided in this order.
    pub fn send_in_order(&self, events: impl IntoIterator<Item = impl ToString>) {
        let record = |event: String| Record::new(&self.topics.mixed, event).on_partition(0);
        self.kafka.send(events.into_iter().map(|event| record(event.to_string())));
    }

    /// The results published so far, once each, by `seq`. One that was sent again must have the same bytes.
    pub fn results(&self) -> Vec<Value> {
        let mut by_seq = BTreeMap::new();
        for record in self.kafka.read(&self.topics.results) {
            let result = record.json();
            let seq = result["seq"].as_u64().expect("a result has a seq");
            let (first, _) = by_seq.entry(seq).or_insert_with(|| (record.text().to_owned(), result));
            assert_eq!(first, record.text(), "two different results have seq {seq}");
        }
        by_seq.into_values().map(|(_, result)| result).collect()
    }

    /// The dead letters written so far, once each, by the topic, partition and offset of their source.
    pub fn dead_letters(&self) -> Vec<Record> {
        let source = |letter: &Record| {
            let header = |name| letter.header(&format!("stockd.error.{name}")).unwrap().to_owned();
            (header("topic"), header("partition"), header("offset").parse::<i64>().unwrap())
        };
        let letters = self.kafka.read(&self.topics.dead_letters).into_iter();
        letters.map(|letter| (source(&letter), letter)).collect::<BTreeMap<_, _>>().into_values().collect()
    }

    /// Selects from a public view's rows for this pool. `rest` may add `AND …`, `GROUP BY …` and so on.
    #[track_caller]
    pub fn select(&self, columns: &str, view: &str, rest: &str) -> Vec<Value> {
        self.database.rows(&format!("SELECT {columns} FROM {view} WHERE pool = '{}' {rest}", self.name))
    }

    /// Nothing can be committed until it is dropped.
    pub fn lock(&self) -> Session {
        self.database.session("BEGIN; SELECT id FROM stockd_pools FOR UPDATE")
    }

    /// The `seq` of the ledger's last entry.
    pub fn head(&self) -> u64 {
        let last = self.select("seq", "stock_ledger", "ORDER BY seq DESC LIMIT 1");
        last.first().map_or(0, |row| row["seq"].as_u64().unwrap())
    }

    #[track_caller]
    pub fn level(&self, sku: &str) -> Level {
        let rows = self.select("*", "stock_levels", &format!("AND sku = {} AND location = 'default'", quoted(sku)));
        Level::deserialize(rows.first().expect("the item exists")).unwrap()
    }

    pub fn status(&self, order_id: &str) -> Option<String> {
        let rows = self.select("status", "stock_orders", &format!("AND order_id = {}", quoted(order_id)));
        rows.first().map(|row| row["status"].as_str().unwrap().to_owned())
    }

    #[track_caller]
    pub fn wait_for_status(&self, order_id: &str, status: &str) {
        wait_until(&format!("{order_id} to be {status}"), || self.status(order_id).as_deref() == Some(status));
    }

    #[track_caller]
    pub fn wait_for_entries(&self, count: u64) {
        wait_until(&format!("{count} ledger entries"), || self.head() >= count);
    }

    /// A connection to the Redis server that holds this pool's keys, which in a Cluster depends on the pool's name.
    pub fn redis(&self) -> anyhow::Result<redis::Connection> {
        let connect = |url: &str| {
            let connection = redis::Client::open(url)?.get_connection_with_timeout(Duration::from_secs(10))?;
            connection.set_read_timeout(Some(Duration::from_secs(10))).map(|()| connection)
        };
        let mut connection = connect(&self.servers.redis)?;
        let Err(error) = connection.exists::<_, bool>(format!("{{{}}}", self.name)) else { return Ok(connection) };
        match error.redirect_node() {
            Some((node, _slot)) => Ok(connect(&format!("redis://{node}"))?),
            None => Err(error.into()),
        }
    }

    pub fn redis_keys(&self) -> anyhow::Result<Vec<String>> {
        Ok(self.redis()?.scan_match(format!("stockd:{{{}}}:*", self.name))?.collect::<Result<_, _>>()?)
    }

    /// Makes Redis forget everything about this pool, and gives the number of keys lost.
    pub fn empty_redis(&self) -> anyhow::Result<usize> {
        let keys = self.redis_keys()?;
        Ok(if keys.is_empty() { 0 } else { self.redis()?.del(keys)? })
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for path in self.logs.lock().iter().flat_map(|logs| logs.iter().rev().take(8).rev()) {
                let log = process::read(path);
                let lines: Vec<_> = log.lines().collect();
                let name = path.file_name().unwrap_or_default().display();
                eprintln!("--- {name} ---\n{}", lines[lines.len().saturating_sub(30)..].join("\n"));
            }
        }
        // A test may have stopped a server of its own by now, and what that one held needs no removing.
        let _ = self.kafka.delete_topics(&self.topics.by_setting().map(|(_, topic)| topic));
        let _ = self.kafka.delete_topics(&[&self.levels_topic()]);
        let _ = self.database.remove();
        let _ = self.empty_redis();
    }
}

/// The environment variable for a setting: `holds.duration` is `STOCKD_HOLDS__DURATION`.
pub fn variable(setting: &str) -> String {
    format!("STOCKD_{}", setting.to_uppercase().replace('.', "__"))
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

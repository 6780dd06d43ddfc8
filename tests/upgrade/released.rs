//! A pool as the release of format 1 left it, from `tests/fixtures/format-1`.

use std::fmt::Write;
use std::ops::Deref;

use serde::Deserialize;
use serde_json::Value;

use crate::support::kafka::Record;
use crate::support::pool::Pool;

pub const COMMIT: &str = "2c27d528597828a803c4dee34d01d663fe9667cb";

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");
/// As long as the name that a test's pool gets, which replaces it even inside packed columns.
const NAME: &str = "format-1-00000000";

pub struct Released(pub Pool);

#[derive(Deserialize)]
struct Stored {
    topic: String,
    timestamp: i64,
    key: Option<String>,
    value: String,
    headers: Vec<(String, String)>,
}

impl Deref for Released {
    type Target = Pool;

    fn deref(&self) -> &Pool {
        &self.0
    }
}

impl Released {
    /// Its database, its settings file and its input. Nothing is upgraded yet.
    pub fn restore() -> Self {
        let mut pool = Self(Pool::new("format-1"));
        pool.0.set("config", &format!("{FIXTURES}/stockd.toml"));
        pool.database.create().unwrap();
        pool.database.rows(&pool.read("dump.sql"));
        for (_, topic) in pool.topics.by_setting() {
            pool.kafka.create_topic(topic, 1, &[("retention.ms", "-1")]);
        }
        pool.kafka.send(pool.records("input.jsonl"));
        pool
    }

    pub fn records(&self, file: &str) -> Vec<Record> {
        let record = |line: &str| {
            let Stored { topic, timestamp, key, value, headers } = serde_json::from_str(line).unwrap();
            let record = Record { key: key.map(Vec::from), ..Record::new(&topic, value).at(timestamp) };
            headers.into_iter().fold(record, |record, (name, value)| record.with_header(&name, value))
        };
        self.read(file).lines().map(record).collect()
    }

    /// The file's one object, which has what the release gave for each question.
    pub fn answers(&self, file: &str) -> serde_json::Map<String, Value> {
        serde_json::from_str(&self.read(file)).unwrap()
    }

    pub fn read(&self, file: &str) -> String {
        let text = std::fs::read_to_string(format!("{FIXTURES}/{file}")).unwrap();
        text.replace(NAME, &self.name).replace(&hex(NAME), &hex(&self.name))
    }
}

fn hex(text: &str) -> String {
    text.bytes().fold(String::new(), |mut hex, byte| write!(hex, "{byte:02X}").map(|()| hex).unwrap())
}

//! The fields inside an entry's `facts` column. The table's migration lists them.

use std::str::{FromStr, Split};

use serde::Serialize;

use super::sql::Value;
use crate::domain::{Opaque, Source, Timestamp};

const SEPARATOR: char = '\x1f';

/// A field of `facts`, as SQL for its text in the entry `e`.
#[derive(Clone, Copy)]
pub enum Fact {
    Type = 1,
    Reason = 3,
    Deadline = 4,
    ChangeId = 9,
    CustomerId = 10,
    Movements = 15,
}

impl Value for Fact {
    fn write(&self, out: &mut String) {
        let field = format!("SUBSTRING_INDEX(SUBSTRING_INDEX(e.facts, x'1f', {}), x'1f', -1)", *self as u8);
        out.extend(["CONVERT(NULLIF(", &field, ", '') USING utf8mb4) COLLATE utf8mb4_0900_bin"]);
    }
}

pub struct Writer(String);

impl Writer {
    pub fn new() -> Self {
        Self(String::with_capacity(256))
    }

    pub fn finish(mut self) -> String {
        self.0.pop();
        self.0
    }

    pub fn text(&mut self, text: Option<&str>) -> &mut Self {
        self.0.push_str(text.unwrap_or_default());
        self.0.push(SEPARATOR);
        self
    }

    pub fn number(&mut self, number: Option<i64>) -> &mut Self {
        let mut digits = itoa::Buffer::new();
        self.text(number.map(|number| digits.format(number)))
    }

    pub fn json(&mut self, value: Option<impl Serialize>) -> &mut Self {
        let json = value.map(|value| serde_json::to_string(&value).expect("text and numbers always serialise"));
        self.text(json.as_deref())
    }
}

pub struct Reader<'a>(Split<'a, char>);

impl<'a> Reader<'a> {
    pub fn new(facts: &'a str) -> Self {
        Self(facts.split(SEPARATOR))
    }

    pub fn text(&mut self) -> Option<&'a str> {
        self.0.next().filter(|text| !text.is_empty())
    }

    pub fn parsed<T: FromStr>(&mut self) -> Option<T> {
        self.text()?.parse().ok()
    }

    pub fn time(&mut self) -> Option<Timestamp> {
        self.parsed().map(Timestamp)
    }

    pub fn opaque(&mut self) -> Option<Opaque> {
        self.text().map(|text| Opaque(text.into()))
    }

    pub fn source(&mut self) -> Option<Source> {
        let (topic, partition, offset, timestamp) = (self.text(), self.parsed(), self.parsed(), self.time());
        Some(Source { topic: topic?.into(), partition: partition?, offset: offset?, timestamp })
    }
}

//! A dead letter as a line of JSON, which people can correct and `replay events --file` reads back.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{
    domain::{Code, DeadLetter, Header, Id, Invalid, Record, Source, Timestamp},
    input,
};

#[derive(Serialize)]
pub struct Exported<'a> {
    stockd_dead_letter: u64,
    code: &'static str,
    message: &'a str,
    order_id: Option<&'a Id>,
    topic: &'a str,
    partition: i32,
    offset: i64,
    time: Timestamp,
    truncated: bool,
    key: Option<Bytes>,
    headers: BTreeMap<&'a str, Option<Bytes>>,
    value: Option<Value>,
}

/// What matters of an exported line when it comes back.
#[derive(Deserialize)]
struct Corrected<'a> {
    topic: String,
    partition: i32,
    offset: i64,
    #[serde(default)]
    truncated: bool,
    key: Option<Bytes>,
    #[serde(default)]
    headers: BTreeMap<String, Option<Bytes>>,
    #[serde(borrow)]
    value: &'a RawValue,
}

/// Text where it can be, and otherwise a list of numbers.
#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "a key or header must be text or a list of bytes")]
enum Bytes {
    Text(String),
    Numbers(Vec<u8>),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Value {
    /// Raw, so that numbers keep their digits.
    Object(Box<RawValue>),
    Other(Bytes),
}

impl Bytes {
    fn of(bytes: &[u8]) -> Self {
        String::from_utf8(bytes.into()).map_or_else(|error| Self::Numbers(error.into_bytes()), Self::Text)
    }

    fn into_vec(self) -> Vec<u8> {
        match self {
            Self::Text(text) => text.into(),
            Self::Numbers(bytes) => bytes,
        }
    }
}

impl Value {
    fn of(bytes: &[u8]) -> Self {
        let object = input::unframed(bytes).filter(|json| json.starts_with('{')).and_then(|json| {
            // Only once it is known to be JSON are its line ends known to lie between tokens.
            let json = RawValue::from_string(json).ok()?;
            RawValue::from_string(json.get().replace(['\n', '\r'], " ")).ok()
        });
        object.map_or_else(|| Self::Other(Bytes::of(bytes)), Self::Object)
    }
}

impl<'a> Exported<'a> {
    pub fn new(id: u64, time: Timestamp, DeadLetter { record, cause, truncated, .. }: &'a DeadLetter) -> Self {
        let header = |header: &'a Header| (header.name.as_str(), header.value.as_deref().map(Bytes::of));
        Self {
            stockd_dead_letter: id,
            code: cause.code.into(),
            message: &cause.message,
            order_id: cause.order_id.as_ref(),
            topic: &record.source.topic,
            partition: record.source.partition,
            offset: record.source.offset,
            time,
            truncated: *truncated,
            key: record.key.as_deref().map(Bytes::of),
            headers: record.headers.iter().map(header).collect(),
            value: record.value.as_deref().map(Value::of),
        }
    }

    /// The dead letter's record as it now reads. `None` if the line is not an exported one.
    pub fn read(line: &[u8]) -> Option<Result<Record, Invalid>> {
        #[derive(Deserialize)]
        struct Marked {
            #[serde(rename = "stockd_dead_letter")]
            _id: serde::de::IgnoredAny,
        }
        serde_json::from_slice::<Marked>(line).ok().filter(|_| line.starts_with(b"{"))?;
        Some(match serde_json::from_slice::<Corrected>(line) {
            Ok(Corrected { truncated: true, .. }) => {
                Err(Invalid::new(Code::TooLarge, "the record was cut; complete it, and set truncated to false"))
            }
            Ok(corrected) => Ok(corrected.into_record()),
            Err(error) => Err(Invalid::new(Code::Malformed, format_args!("the exported line is damaged: {error}"))),
        })
    }
}

impl Corrected<'_> {
    fn into_record(self) -> Record {
        let source =
            Source { topic: self.topic.into(), partition: self.partition, offset: self.offset, timestamp: None };
        let value = serde_json::from_str(self.value.get()).map_or_else(|_| self.value.get().into(), Bytes::into_vec);
        let headers = self.headers.into_iter().map(|(name, value)| Header { name, value: value.map(Bytes::into_vec) });
        let key = self.key.map(Bytes::into_vec);
        Record { source, key, value: Some(value), headers: headers.collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exported_line_reads_back_as_its_record() {
        let cases: [(&[u8], &[u8]); 6] = [
            (b"{\"amount\":\r\n12.50}", b"{\"amount\":  12.50}"),
            (b"\0\0\0\0\x07{\"a\":1}", b"{\"a\":1}"),
            (b"{\"a\":\"two\nlines\"}", b"{\"a\":\"two\nlines\"}"),
            (b"[1,2]", b"[1,2]"),
            (b"\"quoted\"", b"\"quoted\""),
            (b"\xff\0", b"\xff\0"),
        ];
        for (value, want) in cases {
            let record = Record {
                source: Source { topic: "orders".into(), partition: 2, offset: 9, timestamp: None },
                key: Some(b"\xfe".into()),
                value: Some(value.into()),
                headers: vec![
                    Header { name: "a".into(), value: None },
                    Header { name: "b".into(), value: Some(b"x".into()) },
                ],
            };
            let letter = DeadLetter::new(record.clone(), Invalid::new(Code::Malformed, "no"));
            let line = serde_json::to_vec(&Exported::new(7, Timestamp(0), &letter)).unwrap();
            assert!(!line.contains(&b'\n'));
            assert_eq!(Exported::read(&line), Some(Ok(Record { value: Some(want.into()), ..record })));
        }
    }
}

//! A ledger entry as settlement sees it. One declaration gives both the JSON and its reader.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize};

use crate::domain::{Decision, Entry, EntryType, Head, Id, Line, Order, Record, Source, Status, Timestamp, format_1};

#[derive(Serialize, Deserialize)]
struct Published<'a, Old> {
    id: Head,
    #[serde(rename = "type")]
    kind: EntryType,
    pool: Cow<'a, str>,
    seq: u64,
    /// Read in a second pass, as serde's buffer for flattened fields would not keep an opaque object's digits.
    #[serde(flatten, skip_deserializing)]
    decision: Option<&'a Decision>,
    /// In its place, for an order of format 1.
    #[serde(flatten, skip_deserializing)]
    old_order: Option<Old>,
    decided_at: Timestamp,
    source: Cow<'a, Option<Source>>,
    /// Absent in format 1. A number, as a producer may have put any there.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    source_timestamp: Option<Option<i64>>,
}

fn present<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Option<i64>>, D::Error> {
    Option::deserialize(value).map(Some)
}

#[derive(Serialize)]
struct History<'a, T> {
    order_id: &'a Id,
    status: Status,
    version: u32,
    history: Vec<T>,
}

/// The JSON that is published for an entry.
pub fn result<'a>(pool: &'a str, entry: &'a Entry) -> impl Serialize + 'a {
    let old_order = entry.decision.order().filter(|_| entry.is_format_1).map(format_1::result);
    Published {
        id: entry.head(),
        kind: entry.decision.kind(),
        pool: pool.into(),
        seq: entry.seq,
        decision: old_order.is_none().then_some(&entry.decision),
        old_order,
        decided_at: entry.decided_at,
        source: Cow::Borrowed(&entry.source),
        source_timestamp: (!entry.is_format_1).then(|| Some(entry.source.as_ref()?.timestamp?.0)),
    }
}

/// An order's status and history, from its entries. `None` if there are none.
pub fn order<'a>(pool: &'a str, history: &'a [Entry]) -> Option<impl Serialize + 'a> {
    let latest = history.last()?.decision.order()?;
    let history = history.iter().map(|entry| result(pool, entry)).collect();
    Some(History { order_id: &latest.id, status: latest.status, version: latest.version, history })
}

/// An order, or the error that there is none, with its dead letters if it has any.
pub fn with_letters(order: impl Serialize, dead_letters: &[impl Serialize]) -> impl Serialize {
    #[derive(Serialize)]
    struct Both<'a, O, L> {
        #[serde(flatten)]
        order: O,
        #[serde(skip_serializing_if = "<[L]>::is_empty")]
        dead_letters: &'a [L],
    }
    Both { order, dead_letters }
}

/// `None` for anything but a whole result of this pool.
pub fn read_result(pool: &str, json: &[u8]) -> Option<Entry> {
    let Published::<()> { id, kind, pool: named, seq, decided_at, source, source_timestamp, .. } =
        serde_json::from_slice(json).ok()?;
    let (is_format_1, timestamp) = (source_timestamp.is_none(), source_timestamp.flatten().map(Timestamp));
    let decision = match kind {
        _ if named != pool || seq != id.seq || seq == 0 => return None,
        EntryType::Changed | EntryType::ChangeRefused => Decision::Change(serde_json::from_slice(json).ok()?),
        EntryType::LimitSet => Decision::Limit(serde_json::from_slice(json).ok()?),
        EntryType::Lost => Decision::Lost(serde_json::from_slice(json).ok()?),
        EntryType::Erased => Decision::Erasure(serde_json::from_slice(json).ok()?),
        _ if !is_format_1 => Decision::Order(serde_json::from_slice(json).ok()?),
        _ => {
            let order = format_1::complete(serde_json::from_slice(json).ok().filter(format_1::is_possible)?);
            Decision::Order(Order { has_items: format_1::has_items(&order), ..order })
        }
    };
    let lines = decision.lines();
    let is_sound = lines.is_sorted_by(|a, b| a.item < b.item) && lines.iter().all(is_in_range);
    let source = source.into_owned().map(|source| Source { timestamp, ..source });
    is_sound.then(|| Entry { is_format_1, ..Entry::new(id, decided_at, source, decision) })
}

fn is_in_range(&Line { quantity, open, gone, reserved_delta, sold_delta, unshipped_delta, .. }: &Line) -> bool {
    let most = Line::MAX_QUANTITY;
    [quantity, open, gone].iter().all(|units| (0..=most).contains(units))
        && [reserved_delta, sold_delta, unshipped_delta].iter().all(|delta| (-most..=most).contains(delta))
}

/// A result's Kafka key.
pub fn result_key(entry: &Entry) -> Option<&str> {
    match &entry.decision {
        Decision::Order(entry) => Some(entry.id.as_str()),
        Decision::Change(entry) => Some(entry.change.item.sku.as_str()),
        Decision::Limit(set) => Some(set.name.as_str()),
        Decision::Lost(_) | Decision::Erasure(_) => None,
    }
}

/// The CloudEvents headers of one pool's results.
pub struct ResultHeaders {
    source: String,
}

impl ResultHeaders {
    pub fn new(pool: &str) -> Self {
        Self { source: format!("/stockd/{pool}") }
    }

    /// `id` is the text of the entry's head.
    pub fn of<'a>(&'a self, entry: &Entry, id: &'a str) -> [(&'static str, &'a str); 5] {
        [
            ("ce_specversion", "1.0"),
            ("ce_id", id),
            ("ce_type", entry.decision.kind().into()),
            ("ce_source", &self.source),
            ("content-type", "application/json"),
        ]
    }

    /// The entry that a record is the result of, if it is one of this pool's.
    pub fn entry_of(&self, record: &Record) -> Option<Head> {
        let id = record.header("ce_id").filter(|_| record.header("ce_source") == Some(self.source.as_bytes()))?;
        str::from_utf8(id).ok()?.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONFIRMED: &str = r#"{"id":"5f0c2a9e41d7b38860aa17c4e9d2f301-42","type":"stock.confirmed","pool":"shop","seq":42,"order_id":"A1","version":2,"status":"confirmed","previous_status":"reserved","reason":null,"customer_id":"C7","items":[{"sku":"TEA","location":"north","quantity":2,"reserved_delta":-2,"sold_delta":2}],"shortages":[],"expires_at":null,"metadata":{ "a": 1e400 },"payment_id":"P9","payment":{"amount":12.50},"decided_at":"2026-12-25T08:00:00.123Z","source":{"topic":"order-paid","partition":0,"offset":7}}"#;

    #[test]
    fn a_result_reads_back_digit_for_digit() {
        let entry = read_result("shop", CONFIRMED.as_bytes()).unwrap();
        assert_eq!(serde_json::to_string(&result("shop", &entry)).unwrap(), CONFIRMED);
    }

    #[test]
    fn anything_else_is_not_a_result() {
        for (from, to) in [
            ("\"shop\"", "\"other\""),
            ("\"seq\":42", "\"seq\":43"),
            ("stock.confirmed", "stock.nonsense"),
            ("\"quantity\":2", "\"quantity\":0"),
            ("\"quantity\":2", "\"quantity\":-2"),
            ("\"shortages\":[]", r#""shortages":[{"sku":"MUG","location":"north","requested":1,"available":0}]"#),
            ("\"order_id\":\"A1\",", ""),
            ("}}", "}"),
        ] {
            assert_eq!(read_result("shop", CONFIRMED.replace(from, to).as_bytes()), None, "{to}");
        }
    }
}

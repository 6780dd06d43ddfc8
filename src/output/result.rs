//! A ledger entry as settlement sees it.

use serde::{Serialize, Serializer, ser::Error as _, ser::SerializeStruct};
use serde_json::value::RawValue;

use crate::domain::{Amount, ChangeEntry, Decision, Entry, Head, Id, Opaque, OrderEntry, Record};

/// The JSON that is published for an entry.
pub fn result<'a>(pool: &'a str, entry: &'a Entry) -> impl Serialize + 'a {
    Published { pool, entry }
}

/// An order's status and history, from its entries. `None` if there are none.
pub fn order<'a>(pool: &'a str, history: &'a [Entry]) -> Option<impl Serialize + 'a> {
    let latest = history.last()?.decision.order()?;
    let history = history.iter().map(|entry| Published { pool, entry }).collect();
    Some(History { order_id: &latest.id, status: latest.order.status.into(), version: latest.order.version, history })
}

/// A result's Kafka key.
pub fn result_key(entry: &Entry) -> Option<&str> {
    match &entry.decision {
        Decision::Order(entry) => Some(entry.id.as_str()),
        Decision::Change(entry) => Some(entry.change.item.sku.as_str()),
        Decision::Lost(..) => None,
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
            ("ce_type", entry.decision.kind()),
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

struct Published<'a> {
    pool: &'a str,
    entry: &'a Entry,
}

#[derive(Serialize)]
struct History<'a> {
    order_id: &'a Id,
    status: &'static str,
    version: u32,
    history: Vec<Published<'a>>,
}

#[derive(Serialize)]
struct Line<'a> {
    sku: &'a Id,
    location: &'a Id,
    quantity: i64,
    reserved_delta: i64,
    sold_delta: i64,
}

#[derive(Serialize)]
struct Shortage<'a> {
    sku: &'a Id,
    location: &'a Id,
    requested: i64,
    available: i64,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Request {
    Set { on_hand: i64, expected_on_hand: Option<i64> },
    Adjust { delta: i64, expected_on_hand: Option<i64> },
}

#[derive(Serialize)]
struct Source<'a> {
    topic: &'a str,
    partition: i32,
    offset: i64,
}

struct Lines<'a>(&'a Decision);

/// Written as it came, digit for digit.
struct Verbatim<'a>(&'a Opaque);

impl Serialize for Published<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Entry { seq, decided_at, source, decision, .. } = self.entry;
        let mut out = serializer.serialize_struct("Result", 18)?;
        out.serialize_field("id", &format_args!("{}", self.entry.head()))?;
        out.serialize_field("type", decision.kind())?;
        out.serialize_field("pool", self.pool)?;
        out.serialize_field("seq", seq)?;
        match decision {
            Decision::Order(entry) => order_fields(&mut out, entry, Lines(decision))?,
            Decision::Change(entry) => change_fields(&mut out, entry)?,
            Decision::Lost(..) => out.serialize_field("items", &Lines(decision))?,
        }
        out.serialize_field("decided_at", decided_at)?;
        let source = source.as_ref().map(|at| Source { topic: &at.topic, partition: at.partition, offset: at.offset });
        out.serialize_field("source", &source)?;
        out.end()
    }
}

fn order_fields<S: SerializeStruct>(out: &mut S, entry: &OrderEntry, lines: Lines) -> Result<(), S::Error> {
    let (order, cart) = (&entry.order, entry.order.cart.as_ref());
    let shortages = entry.shortages.iter().map(|shortage| Shortage {
        sku: &shortage.line.item.sku,
        location: &shortage.line.item.location,
        requested: shortage.line.quantity.get(),
        available: shortage.available,
    });
    out.serialize_field("order_id", &entry.id)?;
    out.serialize_field("version", &order.version)?;
    out.serialize_field("status", <&str>::from(order.status))?;
    out.serialize_field("previous_status", &entry.previous_status.map(<&str>::from))?;
    out.serialize_field("reason", &entry.reason.map(<&str>::from))?;
    out.serialize_field("customer_id", &cart.map(|cart| &cart.customer_id))?;
    out.serialize_field("items", &lines)?;
    out.serialize_field("shortages", &shortages.collect::<Vec<_>>())?;
    out.serialize_field("expires_at", &order.expires_at)?;
    out.serialize_field("metadata", &cart.and_then(|cart| cart.metadata.as_ref()).map(Verbatim))?;
    out.serialize_field("payment_id", &order.payment.id)?;
    out.serialize_field("payment", &order.payment.details.as_ref().map(Verbatim))
}

fn change_fields<S: SerializeStruct>(out: &mut S, entry: &ChangeEntry) -> Result<(), S::Error> {
    let (change, expected_on_hand) = (&entry.change, entry.change.expected_on_hand);
    let request = match change.amount {
        Amount::Set(on_hand) => Request::Set { on_hand, expected_on_hand },
        Amount::Adjust(delta) => Request::Adjust { delta, expected_on_hand },
    };
    out.serialize_field("change_id", &change.id)?;
    out.serialize_field("sku", &change.item.sku)?;
    out.serialize_field("location", &change.item.location)?;
    out.serialize_field("request", &request)?;
    out.serialize_field("on_hand", &entry.on_hand)?;
    out.serialize_field("on_hand_delta", &entry.on_hand_delta)?;
    out.serialize_field("reason", &entry.refusal.map(<&str>::from))
}

impl Serialize for Lines<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.movements().map(|movement| Line {
            sku: &movement.item.sku,
            location: &movement.item.location,
            quantity: movement.quantity,
            reserved_delta: movement.reserved_delta,
            sold_delta: movement.sold_delta,
        }))
    }
}

impl Serialize for Verbatim<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<&RawValue>(&self.0.0).map_err(S::Error::custom)?.serialize(serializer)
    }
}

//! Reads a published result back into its ledger entry.

use compact_str::CompactString;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::domain::{
    Amount, Cart, Change, ChangeEntry, Decision, Effect, Entry, Head, Id, Item, Line, Lines, Opaque, Order, OrderEntry,
    Payment, Quantity, Shortage, Source, Status,
};

/// The fields of every type of result.
#[derive(Deserialize)]
struct Published<'a> {
    id: CompactString,
    pool: CompactString,
    #[serde(rename = "type")]
    kind: CompactString,
    seq: u64,
    decided_at: CompactString,
    source: Option<PublishedSource>,
    reason: Option<CompactString>,

    order_id: Option<Id>,
    version: Option<u32>,
    status: Option<CompactString>,
    previous_status: Option<CompactString>,
    customer_id: Option<Id>,
    #[serde(default)]
    items: Vec<PublishedLine>,
    #[serde(default)]
    shortages: Vec<PublishedShortage>,
    expires_at: Option<CompactString>,
    #[serde(borrow)]
    metadata: Option<&'a RawValue>,
    payment_id: Option<Id>,
    #[serde(borrow)]
    payment: Option<&'a RawValue>,

    change_id: Option<Id>,
    sku: Option<Id>,
    location: Option<Id>,
    request: Option<Request>,
    on_hand: Option<i64>,
    on_hand_delta: Option<i64>,
}

#[derive(Deserialize)]
struct PublishedSource {
    topic: CompactString,
    partition: i32,
    offset: i64,
}

#[derive(Deserialize)]
struct PublishedLine {
    sku: Id,
    location: Id,
    quantity: i64,
    reserved_delta: i64,
    sold_delta: i64,
}

#[derive(Deserialize)]
struct PublishedShortage {
    sku: Id,
    location: Id,
    requested: i64,
    available: i64,
}

#[derive(Deserialize)]
struct Request {
    on_hand: Option<i64>,
    delta: Option<i64>,
    expected_on_hand: Option<i64>,
}

/// `None` for anything but a whole result of this pool.
///
/// A result shows `items: []` both for "no items yet" and for an order whose SKUs are all untracked. Where only the
/// order's previous entry can tell which, this gives "no items yet".
pub fn read_result(pool: &str, value: &[u8]) -> Option<Entry> {
    let mut result: Published = serde_json::from_slice(value).ok()?;
    let Head { seq, hash } = result.id.parse().ok()?;
    if result.pool != pool || result.seq != seq || seq == 0 {
        return None;
    }
    let decision = match (result.order_id.take(), result.change_id.take()) {
        (Some(id), _) => Decision::Order(result.order_entry(id)?),
        (None, Some(id)) => Decision::Change(result.change_entry(id)?),
        (None, None) => result.lines().map(|(lines, effect)| Decision::Lost(lines, effect))?,
    };
    let decided_at = result.decided_at.parse::<jiff::Timestamp>().ok()?.into();
    let source = result.source.map(|PublishedSource { topic, partition, offset }| Source {
        topic,
        partition,
        offset,
        timestamp: None,
    });
    (decision.kind() == result.kind).then_some(Entry { seq, hash, decided_at, source, decision })
}

/// The outer `None` is text that cannot be read.
fn parsed<T: std::str::FromStr>(text: Option<&CompactString>) -> Option<Option<T>> {
    text.map(|text| text.parse()).transpose().ok()
}

fn line(sku: &Id, location: &Id, units: i64) -> Option<Line> {
    Some(Line { item: Item { sku: sku.clone(), location: location.clone() }, quantity: Quantity::new(units)? })
}

impl Published<'_> {
    fn lines(&self) -> Option<(Lines, Effect)> {
        let lines = self.items.iter().map(|item| line(&item.sku, &item.location, item.quantity));
        let effect = self.items.first().map(|first| Effect::of(first.reserved_delta, first.sold_delta));
        Some((Lines::sum(lines.collect::<Option<_>>()?).ok()?, effect.unwrap_or_default()))
    }

    fn order_entry(&self, id: Id) -> Option<OrderEntry> {
        let opaque = |raw: &RawValue| Opaque(raw.get().into());
        let (status, previous_status) = (parsed(self.status.as_ref())??, parsed(self.previous_status.as_ref())?);
        let (lines, effect) = self.lines()?;
        let cart = Cart { lines, customer_id: self.customer_id.clone(), metadata: self.metadata.map(opaque) };
        let needs_items = |status| matches!(status, Status::Reserved | Status::Rejected | Status::Confirmed);
        let has_items = cart != Cart::default()
            || needs_items(status)
            || previous_status.is_some_and(|previous| previous == status || needs_items(previous));
        let payment = Payment { id: self.payment_id.clone(), details: self.payment.map(opaque) };
        let shortage = |lacking: &PublishedShortage| {
            let line = line(&lacking.sku, &lacking.location, lacking.requested)?;
            cart.lines.binary_search_by_key(&&line.item, |line| &line.item).ok()?;
            Some(Shortage { line, available: lacking.available })
        };
        let shortages = self.shortages.iter().map(shortage).collect::<Option<_>>()?;
        let expires_at = parsed::<jiff::Timestamp>(self.expires_at.as_ref())?.map(Into::into);
        Some(OrderEntry {
            id,
            order: Order { status, version: self.version?, cart: has_items.then_some(cart), payment, expires_at },
            previous_status,
            reason: parsed(self.reason.as_ref())?,
            effect,
            shortages,
        })
    }

    fn change_entry(&self, id: Id) -> Option<ChangeEntry> {
        let request = self.request.as_ref()?;
        let amount = request.on_hand.map(Amount::Set).or(request.delta.map(Amount::Adjust))?;
        let item = Item { sku: self.sku.clone()?, location: self.location.clone()? };
        Some(ChangeEntry {
            change: Change { id, item, amount, expected_on_hand: request.expected_on_hand },
            refusal: parsed(self.reason.as_ref())?,
            on_hand: self.on_hand?,
            on_hand_delta: self.on_hand_delta?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONFIRMED: &str = r#"{"id":"5f0c2a9e41d7b38860aa17c4e9d2f301-42","type":"stock.confirmed","pool":"shop","seq":42,"order_id":"A1","version":2,"status":"confirmed","previous_status":"reserved","reason":null,"customer_id":"C7","items":[{"sku":"TEA","location":"north","quantity":2,"reserved_delta":-2,"sold_delta":2}],"shortages":[],"expires_at":null,"metadata":{ "a": 1e400 },"payment_id":"P9","payment":{"amount":12.50},"decided_at":"2026-12-25T08:00:00.123Z","source":{"topic":"order-paid","partition":0,"offset":7}}"#;

    #[test]
    fn a_result_reads_back_digit_for_digit() {
        let entry = read_result("shop", CONFIRMED.as_bytes()).unwrap();
        assert_eq!(serde_json::to_string(&crate::output::result("shop", &entry)).unwrap(), CONFIRMED);
    }

    #[test]
    fn anything_else_is_not_a_result() {
        for (from, to) in [
            ("\"shop\"", "\"other\""),
            ("\"seq\":42", "\"seq\":43"),
            ("stock.confirmed", "stock.shipped"),
            ("\"quantity\":2", "\"quantity\":0"),
            ("\"order_id\":\"A1\",", ""),
            ("}}", "}"),
        ] {
            assert_eq!(read_result("shop", CONFIRMED.replace(from, to).as_bytes()), None, "{to}");
        }
    }
}

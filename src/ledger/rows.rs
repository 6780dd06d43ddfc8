//! An entry as a row of `stockd_entries`, and back.

use serde::{Deserialize, Serialize};

use super::{
    database::Columns,
    sql::{Fixed, Row},
};
use crate::domain::{
    Amount, Cart, Change, ChangeEntry, Decision, Effect, Entry, Id, Item, Line, Lines, Opaque, Order, OrderEntry,
    Payment, Quantity, Shortage, Source,
};

macro_rules! columns {
    () => {
        "seq, hash, decided_ms, source_topic, source_partition, source_offset, source_ms, movements, reason, detail, \
         change_id, order_id, version, status, customer_id, metadata, payment_id, payment, previous_status, expires_ms"
    };
}

/// What [`read`] reads.
pub const COLUMNS: Fixed = Fixed(columns!());
/// What [`write`] writes, after the pool.
pub const INSERT: &str = concat!("INSERT INTO stockd_entries (pool_id, type, ", columns!(), ") VALUES ");
/// What [`read_order`] reads.
pub const ORDER_COLUMNS: Fixed =
    Fixed("movements, order_id, version, status, customer_id, metadata, payment_id, payment");

/// SKU, location, quantity, and the deltas of `on_hand`, `reserved` and `sold`.
type StoredMovement = (Id, Id, i64, i64, i64, i64);
/// The line's number, and what was available.
type StoredShortage = (usize, i64);

#[derive(Serialize, Deserialize)]
struct ChangeDetail {
    sets: bool,
    amount: i64,
    expected_on_hand: Option<i64>,
    on_hand: i64,
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("text and numbers always serialise")
}

pub fn write(row: &mut Row, entry: &Entry) {
    let (decision, source) = (&entry.decision, entry.source.as_ref());
    row.add(decision.kind()).add(entry.seq).add(entry.hash).add(entry.decided_at);
    row.add(source.map(|source| &source.topic)).add(source.map(|source| source.partition));
    row.add(source.map(|source| source.offset)).add(source.and_then(|source| source.timestamp));

    let order_entry = decision.order();
    let order = order_entry.map(|entry| &entry.order);
    let cart = order.and_then(|order| order.cart.as_ref());
    row.add((order.is_none() || cart.is_some()).then(|| movements(decision)));
    match decision {
        Decision::Order(entry) => row.add(entry.reason).add(shortages(entry)).add(None::<&Id>),
        Decision::Change(entry) => row.add(entry.refusal).add(change_detail(entry)).add(&entry.change.id),
        Decision::Lost(..) => row.add(Fixed("NULL, NULL, NULL")),
    };
    row.add(order_entry.map(|entry| &entry.id));
    row.add(order.map(|order| order.version)).add(order.map(|order| order.status));
    row.add(cart.map(|cart| &cart.customer_id)).add(cart.map(|cart| &cart.metadata));
    row.add(order.map(|order| &order.payment.id)).add(order.map(|order| &order.payment.details));
    row.add(order_entry.map(|entry| entry.previous_status)).add(order_entry.map(|entry| entry.expires_at));
}

fn movements(decision: &Decision) -> String {
    let stored = decision
        .movements()
        .map(|m| (&m.item.sku, &m.item.location, m.quantity, m.on_hand_delta, m.reserved_delta, m.sold_delta));
    json(&stored.collect::<Vec<_>>())
}

fn shortages(entry: &OrderEntry) -> Option<String> {
    let lines = entry.order.lines();
    let number = |item: &Item| lines.partition_point(|line| line.item < *item);
    let stored = entry.shortages.iter().map(|shortage| (number(&shortage.line.item), shortage.available));
    (!entry.shortages.is_empty()).then(|| json(&stored.collect::<Vec<StoredShortage>>()))
}

fn change_detail(entry: &ChangeEntry) -> String {
    let (Amount::Set(amount) | Amount::Adjust(amount)) = entry.change.amount;
    let sets = matches!(entry.change.amount, Amount::Set(_));
    json(&ChangeDetail { sets, amount, expected_on_hand: entry.change.expected_on_hand, on_hand: entry.on_hand })
}

pub fn read(row: &mut Columns) -> Option<Entry> {
    let (head, decided_at, source) = (row.head()?, row.time()?, read_source(row));
    let movements = read_movements(row)?;
    let (reason, detail, change_id, order_id) = (row.parsed(), row.text(), row.parsed(), row.parsed());
    let effect = movements.iter().flatten().next().map_or(Effect::default(), |first| Effect::of(first.4, first.5));

    let decision = match (change_id, order_id) {
        (Some(id), _) => {
            let (sku, location, _, on_hand_delta, ..) = movements?.pop()?;
            let ChangeDetail { sets, amount, expected_on_hand, on_hand } = serde_json::from_str(detail?).ok()?;
            let amount = if sets { Amount::Set(amount) } else { Amount::Adjust(amount) };
            let change = Change { id, item: Item { sku, location }, amount, expected_on_hand };
            Decision::Change(ChangeEntry { change, refusal: reason, on_hand, on_hand_delta })
        }
        (None, Some(id)) => {
            let order = read_order_state(row, movements)?;
            let stored: Vec<StoredShortage> =
                detail.map_or(Some(Vec::new()), |text| serde_json::from_str(text).ok())?;
            let shortage =
                |(number, available)| Some(Shortage { line: Line::clone(order.lines().get(number)?), available });
            let shortages = stored.into_iter().map(shortage).collect::<Option<_>>()?;
            let (previous_status, expires_at) = (row.parsed(), row.time());
            Decision::Order(OrderEntry { id, order, previous_status, reason, effect, shortages, expires_at })
        }
        (None, None) => Decision::Lost(lines(movements?)?, effect),
    };
    Some(Entry { seq: head.seq, hash: head.hash, decided_at, source, decision })
}

pub fn read_order(row: &mut Columns) -> Option<(Id, Order)> {
    let movements = read_movements(row)?;
    Some((row.parsed()?, read_order_state(row, movements)?))
}

/// Reads four columns, whether or not they are null.
pub fn read_source(row: &mut Columns) -> Option<Source> {
    let (topic, partition, offset, timestamp) = (row.text(), row.parsed(), row.parsed(), row.time());
    Some(Source { topic: topic?.into(), partition: partition?, offset: offset?, timestamp })
}

fn read_movements(row: &mut Columns) -> Option<Option<Vec<StoredMovement>>> {
    row.text().map(serde_json::from_str).transpose().ok()
}

fn read_order_state(row: &mut Columns, movements: Option<Vec<StoredMovement>>) -> Option<Order> {
    let opaque = |text: &str| Opaque(text.into());
    let (version, status, customer_id, metadata) = (row.parsed()?, row.parsed()?, row.parsed(), row.text().map(opaque));
    let payment = Payment { id: row.parsed(), details: row.text().map(opaque) };
    let cart = match movements {
        Some(movements) => Some(Cart { lines: lines(movements)?, customer_id, metadata }),
        None => None,
    };
    Some(Order { status, version, cart, payment })
}

fn lines(movements: Vec<StoredMovement>) -> Option<Lines> {
    let line = |(sku, location, units, ..): StoredMovement| {
        Some(Line { item: Item { sku, location }, quantity: Quantity::new(units)? })
    };
    Lines::sum(movements.into_iter().map(line).collect::<Option<_>>()?).ok()
}

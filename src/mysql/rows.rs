//! An entry as a row of `stockd_entries`, and back.

use serde::{Serialize, Serializer};

use super::{
    columns::Columns,
    facts,
    sql::{Fixed, Row},
};
use crate::domain::{
    Amount, Cart, Change, ChangeEntry, Decision, Effect, Entry, Id, Item, Line, Lines, Order, OrderEntry, Payment,
    Quantity, Shortage,
};

/// What [`read`] reads.
pub const COLUMNS: Fixed = Fixed("seq, hash, decided_ms, order_id, version, status, facts");
/// What [`write`] writes, after the pool.
pub const INSERT: &str =
    "INSERT INTO stockd_entries (pool_id, seq, hash, decided_ms, order_id, version, status, facts) VALUES ";

type StoredMovement = (Id, Id, i64, i64, i64, i64);
type StoredShortage = (usize, i64);
type StoredChange = (bool, i64, Option<i64>, i64);

struct Movements<'a>(&'a Decision);

impl Serialize for Movements<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(
            self.0
                .movements()
                .map(|m| (&m.item.sku, &m.item.location, m.quantity, m.on_hand_delta, m.reserved_delta, m.sold_delta)),
        )
    }
}

pub fn write(row: &mut Row, entry: &Entry) {
    let decided = entry.decision.order();
    let order = decided.map(|decided| &decided.order);
    row.add(entry.seq).add(entry.hash).add(entry.decided_at).add(decided.map(|decided| &decided.id));
    row.add(order.map(|order| order.version)).add(order.map(|order| order.status));
    row.add(facts_of(entry));
}

fn facts_of(Entry { decision, source, .. }: &Entry) -> String {
    let (decided, change) = match decision {
        Decision::Order(decided) => (Some(decided), None),
        Decision::Change(change) => (None, Some(change)),
        Decision::Lost(..) => (None, None),
    };
    let cart = decided.and_then(|decided| decided.order.cart.as_ref());
    let (payment, source) = (decided.map(|decided| &decided.order.payment), source.as_ref());
    let reason = decided.and_then(|decided| decided.reason).or(change.and_then(|change| change.refusal));

    let mut out = facts::Writer::new();
    out.text(Some(decision.kind()));
    out.text(decided.and_then(|decided| decided.previous_status).map(Into::into)).text(reason.map(Into::into));
    out.number(decided.and_then(|decided| Some(decided.order.expires_at?.0)));
    out.text(source.map(|at| at.topic.as_str())).number(source.map(|at| at.partition.into()));
    out.number(source.map(|at| at.offset)).number(source.and_then(|at| Some(at.timestamp?.0)));
    out.text(change.map(|change| change.change.id.as_str()));
    out.text(cart.and_then(|cart| cart.customer_id.as_ref()).map(Id::as_str));
    out.text(payment.and_then(|payment| payment.id.as_ref()).map(Id::as_str));
    out.text(cart.and_then(|cart| cart.metadata.as_ref()).map(|opaque| opaque.0.as_str()));
    out.text(payment.and_then(|payment| payment.details.as_ref()).map(|opaque| opaque.0.as_str()));
    match change {
        Some(change) => out.json(Some(stored_change(change))),
        None => out.json(decided.filter(|decided| !decided.shortages.is_empty()).map(stored_shortages)),
    };
    out.json((decided.is_none() || cart.is_some()).then_some(Movements(decision)));
    out.finish()
}

fn stored_change(ChangeEntry { change, on_hand, .. }: &ChangeEntry) -> StoredChange {
    let (Amount::Set(amount) | Amount::Adjust(amount)) = change.amount;
    (matches!(change.amount, Amount::Set(_)), amount, change.expected_on_hand, *on_hand)
}

fn stored_shortages(entry: &OrderEntry) -> Vec<StoredShortage> {
    let number = |item: &Item| entry.order.lines().partition_point(|line| line.item < *item);
    entry.shortages.iter().map(|shortage| (number(&shortage.line.item), shortage.available)).collect()
}

pub fn read(row: &mut Columns) -> Option<Entry> {
    let (head, decided_at) = (row.head()?, row.time()?);
    let (order_id, version, status) = (row.parsed(), row.parsed(), row.parsed());
    let mut facts = facts::Reader::new(row.text()?);
    let (_kind, previous_status, reason, expires_at) = (facts.text()?, facts.parsed(), facts.parsed(), facts.time());
    let (source, change_id, customer_id, payment_id) = (facts.source(), facts.parsed(), facts.parsed(), facts.parsed());
    let (metadata, details, extra) = (facts.opaque(), facts.opaque(), facts.text());
    let movements: Option<Vec<StoredMovement>> = facts.text().map(serde_json::from_str).transpose().ok()?;
    let effect = movements.iter().flatten().next().map_or(Effect::default(), |first| Effect::of(first.4, first.5));

    let decision = match (change_id, order_id) {
        (Some(id), _) => {
            let (sku, location, _, on_hand_delta, ..) = movements?.pop()?;
            let (sets, amount, expected_on_hand, on_hand): StoredChange = serde_json::from_str(extra?).ok()?;
            let amount = if sets { Amount::Set(amount) } else { Amount::Adjust(amount) };
            let change = Change { id, item: Item { sku, location }, amount, expected_on_hand };
            Decision::Change(ChangeEntry { change, refusal: reason, on_hand, on_hand_delta })
        }
        (None, Some(id)) => {
            let cart = match movements {
                Some(movements) => Some(Cart { lines: lines(movements)?, customer_id, metadata }),
                None => None,
            };
            let payment = Payment { id: payment_id, details };
            let order = Order { status: status?, version: version?, cart, payment, expires_at };
            let stored: Vec<StoredShortage> = extra.map_or(Some(Vec::new()), |text| serde_json::from_str(text).ok())?;
            let shortage =
                |(number, available)| Some(Shortage { line: Line::clone(order.lines().get(number)?), available });
            let shortages = stored.into_iter().map(shortage).collect::<Option<_>>()?;
            Decision::Order(OrderEntry { id, order, previous_status, reason, effect, shortages })
        }
        (None, None) => Decision::Lost(lines(movements?)?, effect),
    };
    Some(Entry { seq: head.seq, hash: head.hash, decided_at, source, decision })
}

fn lines(movements: Vec<StoredMovement>) -> Option<Lines> {
    let line = |(sku, location, units, ..): StoredMovement| {
        Some(Line { item: Item { sku, location }, quantity: Quantity::new(units)? })
    };
    Lines::sum(movements.into_iter().map(line).collect::<Option<_>>()?).ok()
}

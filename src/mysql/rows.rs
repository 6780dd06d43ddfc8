//! An entry as a row of `stockd_entries`, and back.

use super::{
    columns::Columns,
    facts::{self, Fact, Facts},
    sql::{Fixed, Row},
};
use crate::domain::{
    Amount, Change, ChangeEntry, ChangeRequest, Decision, Entry, Id, Item, Line, Lost, Movement, Opaque, Order, Source,
    Timestamp, format_1,
};

/// What [`read`] reads.
pub const COLUMNS: Fixed = Fixed("seq, hash, decided_ms, order_id, version, status, facts");
/// What [`write`] writes, after the pool.
pub const INSERT: &str =
    "INSERT INTO stockd_entries (pool_id, seq, hash, decided_ms, order_id, version, status, facts) VALUES ";

type StoredMovement = (Id, Id, i64, i64, i64, i64);
type StoredShortage = (usize, i64);
type StoredRequest = (bool, i64, Option<i64>, i64);

pub fn write<'a>(row: &'a mut Row, entry: &Entry) -> &'a mut Row {
    let (decision, source) = (&entry.decision, entry.source.as_ref());
    let (order, change) = (decision.order(), decision.change());
    row.add(entry.seq).add(entry.hash).add(entry.decided_at).add(order.map(|order| &order.id));
    row.add(order.map(|order| order.version)).add(order.map(|order| order.status));
    row.add(facts::join(|fact, out| {
        match fact {
            Fact::Type => out.text(decision.kind().into()),
            Fact::PreviousStatus => out.text(order?.previous_status?.into()),
            Fact::Reason => out.text(order.map(|order| order.reason).or(change.map(|change| change.reason))??.into()),
            Fact::Deadline => out.json(order?.expires_at?.0),
            Fact::SourceTopic => out.text(&source?.topic),
            Fact::SourcePartition => out.json(source?.partition),
            Fact::SourceOffset => out.json(source?.offset),
            Fact::SourceTime => out.json(source?.timestamp?.0),
            Fact::ChangeId => out.text(change?.change.id.as_str()),
            Fact::CustomerId => out.text(order?.customer_id.as_ref()?.as_str()),
            Fact::PaymentId => out.text(order?.payment_id.as_ref()?.as_str()),
            Fact::Metadata => out.text(&order?.metadata.as_ref()?.0),
            Fact::Payment => out.text(&order?.payment.as_ref()?.0),
            Fact::ShortagesOrRequest if change.is_some() => out.json(stored_request(change?)),
            Fact::ShortagesOrRequest if order?.shortages.is_empty() => {}
            Fact::ShortagesOrRequest => out.list(stored_shortages(order?)),
            Fact::Movements if order.is_some_and(|order| !order.has_items) => {}
            Fact::Movements => out.list(decision.movements().map(|moved| {
                let Movement { item, quantity, on_hand_delta, reserved_delta, sold_delta, .. } = moved;
                (&item.sku, &item.location, quantity, on_hand_delta, reserved_delta, sold_delta)
            })),
        }
        Some(())
    }))
}

fn stored_request(entry: &ChangeEntry) -> StoredRequest {
    let ChangeRequest { amount, expected_on_hand } = entry.change.request;
    let (Amount::Set(units) | Amount::Adjust(units)) = amount;
    (matches!(amount, Amount::Set(_)), units, expected_on_hand, entry.on_hand)
}

fn stored_shortages(Order { lines, shortages, .. }: &Order) -> impl Iterator<Item = Option<StoredShortage>> {
    shortages.iter().map(|short| Some((Line::find(lines, &short.item)?, short.available)))
}

pub fn read(row: &mut Columns) -> Option<Entry> {
    let (head, decided_at) = (row.head()?, row.time()?);
    let (order_id, version, status) = (row.parsed(), row.parsed(), row.parsed());
    let facts = Facts::split(row.text()?);
    let (kind, reason) = (facts.parsed(Fact::Type)?, facts.parsed(Fact::Reason));
    let movements: Option<Vec<StoredMovement>> = facts.json(Fact::Movements)?;

    let decision = match (facts.parsed(Fact::ChangeId), order_id) {
        (Some(id), _) => {
            let (sku, location, _, on_hand_delta, ..) = movements?.pop()?;
            let (sets, units, expected_on_hand, on_hand): StoredRequest = facts.json(Fact::ShortagesOrRequest)?;
            let amount = if sets { Amount::Set(units) } else { Amount::Adjust(units) };
            let change =
                Change { id, item: Item { sku, location }, request: ChangeRequest { amount, expected_on_hand } };
            Decision::Change(ChangeEntry { kind, change, on_hand, on_hand_delta, reason })
        }
        (None, Some(id)) => {
            let (has_items, lines) = (movements.is_some(), lines(movements.unwrap_or_default()));
            let shortages: Option<Vec<StoredShortage>> = facts.json(Fact::ShortagesOrRequest)?;
            let shortage = |(number, available): StoredShortage| Some(lines.get(number)?.shortage(available));
            Decision::Order(format_1::with_positions(Order {
                kind,
                id,
                version: version?,
                status: status?,
                previous_status: facts.parsed(Fact::PreviousStatus),
                reason,
                customer_id: facts.parsed(Fact::CustomerId),
                shortages: shortages.into_iter().flatten().map(shortage).collect::<Option<_>>()?,
                has_items,
                lines,
                expires_at: facts.parsed(Fact::Deadline).map(Timestamp),
                metadata: facts.parsed(Fact::Metadata).map(Opaque),
                payment_id: facts.parsed(Fact::PaymentId),
                payment: facts.parsed(Fact::Payment).map(Opaque),
            })?)
        }
        (None, None) => Decision::Lost(Lost { lines: lines(movements?) }),
    };
    Some(Entry { seq: head.seq, hash: head.hash, decided_at, source: source(&facts), decision })
}

fn lines(movements: Vec<StoredMovement>) -> Vec<Line> {
    let line = |(sku, location, quantity, _, reserved_delta, sold_delta): StoredMovement| Line {
        reserved_delta,
        sold_delta,
        ..Line::new(Item { sku, location }, quantity)
    };
    movements.into_iter().map(line).collect()
}

fn source(facts: &Facts) -> Option<Source> {
    Some(Source {
        topic: facts.parsed(Fact::SourceTopic)?,
        partition: facts.parsed(Fact::SourcePartition)?,
        offset: facts.parsed(Fact::SourceOffset)?,
        timestamp: facts.parsed(Fact::SourceTime).map(Timestamp),
    })
}

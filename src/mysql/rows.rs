//! An entry as a row of `stockd_entries`, and back.

use std::borrow::Cow;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use super::{
    columns::Columns,
    facts::{self, Fact, Facts},
    sql::{Fixed, Row},
};
use crate::domain::{
    Amount, Change, ChangeEntry, ChangeRequest, Decision, Entry, EntryType, Excess, Id, Item, LimitDelta, LimitRefusal,
    LimitSet, Line, Lost, Memory, Movement, Opaque, Operation, Order, Shortage, Source, Timestamp, Unknown, format_1,
    is_default,
};

/// What [`read`] reads.
pub const COLUMNS: Fixed = Fixed("seq, hash, decided_ms, order_id, version, status, facts");
/// What [`write`] writes, after the pool.
pub const INSERT: &str =
    "INSERT INTO stockd_entries (pool_id, seq, hash, decided_ms, order_id, version, status, facts) VALUES ";

/// SKU, location, quantity, and the deltas of `on_hand`, `reserved` and `sold`. The delta of `unshipped`, `open` and
/// `gone` follow, unless they are 0, the quantity and 0 and end the list. A limit is last.
#[derive(Serialize, Deserialize)]
struct StoredLine<'a>(
    Cow<'a, Id>,
    Cow<'a, Id>,
    i64,
    i64,
    i64,
    i64,
    #[serde(default, skip_serializing_if = "Option::is_none")] Option<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")] Option<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")] Option<i64>,
    #[serde(default, skip_serializing_if = "Option::is_none")] Option<Id>,
);

/// SKU, location, requested, available and unknown.
type StoredShortage = (Id, Id, i64, i64, Option<Unknown>);
/// The line's number, and available.
type Format1Shortage = (usize, i64);
/// With the amount, what was expected, and `on_hand` afterwards.
type StoredRequest = (StoredKind, i64, Option<i64>, i64);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredKind {
    Sets(bool),
    Counts { as_of: Option<i64> },
}

/// What format 2 adds to an order.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Life<'a> {
    #[serde(skip_serializing_if = "is_default")]
    revision: i64,
    #[serde(skip_serializing_if = "is_default")]
    operation: Cow<'a, Option<Box<Operation>>>,
    #[serde(skip_serializing_if = "is_default")]
    excess: Cow<'a, [Excess]>,
    #[serde(skip_serializing_if = "is_default")]
    upstream_reason: Cow<'a, Option<CompactString>>,
    #[serde(skip_serializing_if = "is_default")]
    memory: Cow<'a, Memory>,
    #[serde(skip_serializing_if = "is_default")]
    limit: Cow<'a, Option<Box<LimitRefusal>>>,
    /// A `stock.lost` may have these too.
    #[serde(skip_serializing_if = "is_default")]
    limit_deltas: Cow<'a, [LimitDelta]>,
    /// Only for queries.
    #[serde(skip_serializing_if = "is_default")]
    unshipped_since: Option<i64>,
}

/// What a `limit.set` has in place of a [`Life`], so that `stock_ledger` finds either's `limit`.
#[derive(Serialize, Deserialize)]
struct StoredLimitSet {
    limit: StoredLimit,
}

#[derive(Serialize, Deserialize)]
struct StoredLimit {
    name: Id,
    skus: Vec<Id>,
    per_customer: i64,
}

pub fn write<'a>(row: &'a mut Row, entry: &Entry) -> &'a mut Row {
    let (decision, source) = (&entry.decision, entry.source.as_ref());
    let (order, change) = (decision.order(), decision.change());
    row.add(entry.seq).add(entry.hash).add(entry.decided_at).add(order.map(|order| &order.id));
    row.add(order.map(|order| order.version)).add(order.map(|order| order.status));
    let is_format_1 = entry.is_format_1;
    row.add(facts::join(is_format_1, |fact, out| {
        match fact {
            Fact::Type => out.text(decision.kind().into()),
            Fact::PreviousStatus => out.text(order?.previous_status?.into()),
            Fact::Reason => out.text(order.map(|order| order.reason).or(change.map(|change| change.reason))??.into()),
            Fact::Deadline => out.json(order?.expires_at?.0),
            Fact::SourceTopic => out.text(&source?.topic),
            Fact::SourcePartition => out.json(source?.partition),
            Fact::SourceOffset => out.json(source?.offset),
            Fact::SourceTime => out.json(source?.timestamp?.0),
            Fact::ChangeId => out.text(decision.change_id()?.as_str()),
            Fact::CustomerId => out.text(decision.customer()?.0.as_str()),
            Fact::PaymentId => out.text(order?.payment_id.as_ref()?.as_str()),
            Fact::Metadata => out.text(&order?.metadata.as_ref()?.0),
            Fact::Payment => out.text(&order?.payment.as_ref()?.0),
            Fact::ShortagesOrRequest if change.is_some() => out.json(stored_request(change?)),
            Fact::ShortagesOrRequest if order?.shortages.is_empty() => {}
            Fact::ShortagesOrRequest if is_format_1 => out.list(format_1_shortages(order?)),
            Fact::ShortagesOrRequest => {
                out.list(order?.shortages.iter().map(|short| {
                    (&short.item.sku, &short.item.location, short.requested, short.available, short.unknown)
                }))
            }
            Fact::Life => match decision {
                Decision::Order(order) => out.json(life(order)),
                Decision::Limit(LimitSet { name, skus, per_customer, .. }) => {
                    let limit = StoredLimit { name: name.clone(), skus: skus.clone(), per_customer: *per_customer };
                    out.json(StoredLimitSet { limit });
                }
                Decision::Erasure(erasure) => out.json(erasure),
                _ => out.json(Life { limit_deltas: decision.customer()?.1.into(), ..Life::default() }),
            },
            Fact::Movements if change.is_some() => {
                let Movement { item, quantity, on_hand_delta, .. } = change?.movement();
                out.json([(&item.sku, &item.location, quantity, on_hand_delta, 0, 0)]);
            }
            Fact::Movements if order.is_some_and(|order| !order.has_items) => {}
            Fact::Movements => out.list(decision.lines().iter().map(StoredLine::of)),
        }
        Some(())
    }))
}

fn stored_request(entry: &ChangeEntry) -> StoredRequest {
    let (kind, units) = match entry.change.request.amount {
        Amount::Set(on_hand) => (StoredKind::Sets(true), on_hand),
        Amount::Adjust(delta) => (StoredKind::Sets(false), delta),
        Amount::Count { on_shelf, as_of } => (StoredKind::Counts { as_of: as_of.map(|time| time.0) }, on_shelf),
    };
    (kind, units, entry.change.request.expected_on_hand, entry.on_hand)
}

fn format_1_shortages(Order { lines, shortages, .. }: &Order) -> impl Iterator<Item = Format1Shortage> {
    shortages.iter().map(|short| (lines.partition_point(|line| line.item < short.item), short.available))
}

fn life(order: &Order) -> Life<'_> {
    Life {
        revision: order.revision,
        operation: Cow::Borrowed(&order.operation),
        excess: Cow::Borrowed(&order.excess),
        upstream_reason: Cow::Borrowed(&order.upstream_reason),
        memory: Cow::Borrowed(&order.memory),
        limit: Cow::Borrowed(&order.limit),
        limit_deltas: Cow::Borrowed(&order.limit_deltas),
        unshipped_since: order.unshipped_since().map(|time| time.0),
    }
}

impl<'a> StoredLine<'a> {
    fn of(line: &'a Line) -> Self {
        let Line { ref item, quantity, reserved_delta, sold_delta, unshipped_delta, open, gone, ref limit } = *line;
        let is_plain = (unshipped_delta, open, gone) == (0, quantity, 0) && limit.is_none();
        let [unshipped, open, gone] = [unshipped_delta, open, gone].map(|units| (!is_plain).then_some(units));
        let (sku, location) = (Cow::Borrowed(&item.sku), Cow::Borrowed(&item.location));
        Self(sku, location, quantity, -sold_delta, reserved_delta, sold_delta, unshipped, open, gone, limit.clone())
    }

    fn into_line(self) -> Line {
        let Self(sku, location, quantity, _, reserved_delta, sold_delta, unshipped, open, gone, limit) = self;
        let item = Item { sku: sku.into_owned(), location: location.into_owned() };
        let (unshipped_delta, open, gone) = (unshipped.unwrap_or(0), open.unwrap_or(quantity), gone.unwrap_or(0));
        Line { item, quantity, reserved_delta, sold_delta, unshipped_delta, open, gone, limit }
    }
}

pub fn read(row: &mut Columns) -> Option<Entry> {
    let (head, decided_at) = (row.head()?, row.time()?);
    let (order_id, version, status) = (row.parsed(), row.parsed(), row.parsed());
    let facts = Facts::split(row.text()?);
    let (kind, reason) = (facts.parsed(Fact::Type)?, facts.parsed(Fact::Reason));
    let movements: Option<Vec<StoredLine>> = facts.json(Fact::Movements)?;

    let decision = match (facts.parsed(Fact::ChangeId), order_id) {
        (Some(id), _) if kind == EntryType::LimitSet => {
            let StoredLimitSet { limit: StoredLimit { name, skus, per_customer } } = facts.json(Fact::Life)?;
            Decision::Limit(LimitSet { id, name, skus, per_customer })
        }
        (Some(id), _) => {
            let moved = movements?.pop()?;
            let (on_hand_delta, item) = (moved.3, moved.into_line().item);
            let (stored, units, expected_on_hand, on_hand): StoredRequest = facts.json(Fact::ShortagesOrRequest)?;
            let amount = match stored {
                StoredKind::Sets(true) => Amount::Set(units),
                StoredKind::Sets(false) => Amount::Adjust(units),
                StoredKind::Counts { as_of } => Amount::Count { on_shelf: units, as_of: as_of.map(Timestamp) },
            };
            let change = Change { id, item, request: ChangeRequest { amount, expected_on_hand } };
            Decision::Change(ChangeEntry { kind, change, on_hand, on_hand_delta, reason })
        }
        (None, Some(id)) => {
            let (has_items, lines) = (movements.is_some(), lines(movements.unwrap_or_default()));
            let life = life_in(&facts)?;
            let order = Order {
                kind,
                id,
                version: version?,
                status: status?,
                previous_status: facts.parsed(Fact::PreviousStatus),
                reason,
                customer_id: facts.parsed(Fact::CustomerId),
                shortages: shortages(&facts, &lines)?,
                lines,
                expires_at: facts.parsed(Fact::Deadline).map(Timestamp),
                metadata: facts.parsed(Fact::Metadata).map(Opaque),
                payment_id: facts.parsed(Fact::PaymentId),
                payment: facts.parsed(Fact::Payment).map(Opaque),
                revision: life.revision,
                operation: life.operation.into_owned(),
                excess: life.excess.into_owned(),
                upstream_reason: life.upstream_reason.into_owned(),
                limit: life.limit.into_owned(),
                limit_deltas: life.limit_deltas.into_owned(),
                has_items,
                memory: life.memory.into_owned(),
            };
            Decision::Order(if facts.is_format_1 { format_1::complete(order) } else { order })
        }
        (None, None) if kind == EntryType::Erased => Decision::Erasure(facts.json(Fact::Life)?),
        (None, None) => Decision::Lost(Lost {
            lines: lines(movements?),
            customer_id: facts.parsed(Fact::CustomerId),
            limit_deltas: life_in(&facts)?.limit_deltas.into_owned(),
        }),
    };
    Some(Entry { is_format_1: facts.is_format_1, ..Entry::new(head, decided_at, source(&facts), decision) })
}

fn life_in(facts: &Facts) -> Option<Life<'static>> {
    facts.json(Fact::Life).map(Option::unwrap_or_default)
}

fn lines(movements: Vec<StoredLine>) -> Vec<Line> {
    movements.into_iter().map(StoredLine::into_line).collect()
}

fn shortages(facts: &Facts, lines: &[Line]) -> Option<Vec<Shortage>> {
    if facts.is_format_1 {
        let shortage = |(number, available): Format1Shortage| {
            let Line { item, quantity, .. } = lines.get(number)?;
            Some(Shortage { item: item.clone(), requested: *quantity, available, unknown: None })
        };
        return facts.json::<Option<Vec<_>>>(Fact::ShortagesOrRequest)?.into_iter().flatten().map(shortage).collect();
    }
    let shortage = |(sku, location, requested, available, unknown): StoredShortage| Shortage {
        item: Item { sku, location },
        requested,
        available,
        unknown,
    };
    Some(facts.json::<Option<Vec<_>>>(Fact::ShortagesOrRequest)?.into_iter().flatten().map(shortage).collect())
}

fn source(facts: &Facts) -> Option<Source> {
    Some(Source {
        topic: facts.parsed(Fact::SourceTopic)?,
        partition: facts.parsed(Fact::SourcePartition)?,
        offset: facts.parsed(Fact::SourceOffset)?,
        timestamp: facts.parsed(Fact::SourceTime).map(Timestamp),
    })
}

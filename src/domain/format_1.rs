//! Entries of format 1: what they leave unsaid, and the results that they keep.

use serde::{Serialize, Serializer};

use super::{Id, Item, Line, Opaque, Order, Reason, Status, Status::*, Timestamp, is_default};

/// Format 1 had no amendments, so it had no emptied lines, and was only ever short of its own lines.
pub fn is_possible(Order { lines, shortages, .. }: &Order) -> bool {
    lines.iter().all(|line| line.quantity > 0) && shortages.iter().all(|short| Line::find(lines, &short.item).is_some())
}

/// Gives an entry of format 1 the state that it stands for.
pub fn complete(mut order: Order) -> Order {
    order.lines.iter_mut().for_each(|line| line.open = line.quantity);
    let is_denial = |status| matches!(status, Rejected | Expired);
    let was_denied = order.previous_status.is_some_and(is_denial) && order.status != Confirmed;
    order.memory.denied = is_denial(order.status) || was_denied || !order.shortages.is_empty();
    order.memory.stays_sold =
        order.previous_status == Some(Confirmed) && order.lines.iter().any(|line| line.sold_delta == 0);
    order
}

/// A result shows `items: []` both for "no items yet" and for an order whose SKUs are all untracked. Where only the
/// order's previous entry can tell which, this says "no items yet", and `recover` carries the answer over.
pub fn has_items(result: &Order) -> bool {
    let needs_items = |status| matches!(status, Reserved | Rejected | Confirmed);
    !(result.lines.is_empty() && result.customer_id.is_none() && result.metadata.is_none())
        || needs_items(result.status)
        || result.previous_status.is_some_and(|previous| previous == result.status || needs_items(previous))
}

/// An order's fields in its result. They must never change.
pub fn result(order: &Order) -> impl Serialize {
    #[derive(Serialize)]
    struct Result<'a> {
        order_id: &'a Id,
        version: u32,
        status: Status,
        previous_status: Option<Status>,
        reason: Option<Reason>,
        customer_id: &'a Option<Id>,
        #[serde(serialize_with = "lines")]
        items: &'a [Line],
        shortages: Vec<Shortage<'a>>,
        expires_at: Option<Timestamp>,
        metadata: &'a Option<Opaque>,
        payment_id: &'a Option<Id>,
        payment: &'a Option<Opaque>,
    }
    #[derive(Serialize)]
    struct Shortage<'a> {
        #[serde(flatten)]
        item: &'a Item,
        requested: i64,
        available: i64,
    }
    let Order { version, status, previous_status, reason, expires_at, .. } = *order;
    let Order { id: order_id, customer_id, lines: items, metadata, payment_id, payment, .. } = order;
    let shortages = order.shortages.iter();
    Result {
        order_id,
        version,
        status,
        previous_status,
        reason,
        customer_id,
        items,
        shortages: shortages
            .map(|s| Shortage { item: &s.item, requested: s.requested, available: s.available })
            .collect(),
        expires_at,
        metadata,
        payment_id,
        payment,
    }
}

/// Lines as format 1 shows them, which is also how `stock.lost` does in every format.
pub fn lines<S: Serializer>(lines: &[Line], serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Shown<'a> {
        #[serde(flatten)]
        item: &'a Item,
        quantity: i64,
        reserved_delta: i64,
        sold_delta: i64,
        #[serde(skip_serializing_if = "is_default")]
        unshipped_delta: i64,
    }
    serializer.collect_seq(lines.iter().map(|line| {
        let Line { ref item, quantity, reserved_delta, sold_delta, unshipped_delta, .. } = *line;
        Shown { item, quantity, reserved_delta, sold_delta, unshipped_delta }
    }))
}

//! Rows and results still have the fields of format 1. This works out what those leave unsaid, for each one that is
//! read. Nothing else may take a status to mean a position.

use super::{Line, Order, Position, Status::*};

/// Gives the lines their positions: before the entry, a reserved order held all its units, and a confirmed one had
/// bought them. `None` if no entry of format 1 has such lines.
pub fn with_positions(mut order: Order) -> Option<Order> {
    for line in &mut order.lines {
        let all = Some(line.quantity).filter(|units| (1..=Line::MAX_QUANTITY).contains(units))?;
        let (held, sold) = match order.previous_status {
            Some(Reserved) => (all, 0),
            Some(Confirmed) => (0, all),
            None | Some(AwaitingOrder | Rejected | Expired | Released | RefundDue) => (0, 0),
        };
        line.position =
            Position { held: line.reserved_delta.checked_add(held)?, sold: line.sold_delta.checked_add(sold)? };
    }
    let has_short_lines = order.shortages.iter().all(|short| Line::find(&order.lines, &short.item).is_some());
    (order.lines.is_sorted_by(|a, b| a.item < b.item) && has_short_lines).then_some(order)
}

/// A result shows `items: []` both for "no items yet" and for an order whose SKUs are all untracked. Where only the
/// order's previous entry can tell which, this says "no items yet", and `recover` carries the answer over.
pub fn has_items(result: &Order) -> bool {
    let needs_items = |status| matches!(status, Reserved | Rejected | Confirmed);
    !(result.lines.is_empty() && result.customer_id.is_none() && result.metadata.is_none())
        || needs_items(result.status)
        || result.previous_status.is_some_and(|previous| previous == result.status || needs_items(previous))
}

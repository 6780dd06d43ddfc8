//! Works out what rows and results of format 1 do not state. Nothing else may take a status to mean a position.

use super::{Line, Order, Position, Status};

/// Gives the lines their positions: before the entry, a reserved order held all its units, and a confirmed one had
/// bought them. `None` if no entry of format 1 has such lines.
pub fn with_positions(mut order: Order) -> Option<Order> {
    for line in &mut order.lines {
        let all = Some(line.quantity).filter(|units| (1..=Line::MAX_QUANTITY).contains(units))?;
        let after = |status, delta| if order.previous_status == Some(status) { all } else { 0 }.checked_add(delta);
        let held = after(Status::Reserved, line.reserved_delta)?;
        line.position = Position { held, sold: after(Status::Confirmed, line.sold_delta)? };
    }
    let has_short_lines = order.shortages.iter().all(|short| Line::find(&order.lines, &short.item).is_some());
    (order.lines.is_sorted_by(|a, b| a.item < b.item) && has_short_lines).then_some(order)
}

/// A result shows `items: []` both for "no items yet" and for an order whose SKUs are all untracked. Where only the
/// order's previous entry can tell which, this says "no items yet", and `recover` carries the answer over.
pub fn has_items(result: &Order) -> bool {
    let needs_items = |status| matches!(status, Status::Reserved | Status::Rejected | Status::Confirmed);
    !(result.lines.is_empty() && result.customer_id.is_none() && result.metadata.is_none())
        || needs_items(result.status)
        || result.previous_status.is_some_and(|previous| previous == result.status || needs_items(previous))
}

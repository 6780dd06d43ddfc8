//! Counts the kinds of entry, to show what a run has put to the test.

use std::collections::BTreeMap;

use super::entry::Entry;

/// Those that a load of all events leads to.
pub const KINDS: [&str; 20] = [
    "stock.reserved",
    "stock.rejected",
    "stock.confirmed",
    "stock.expired",
    "stock.released",
    "stock.refund_due",
    "stock.awaiting_order",
    "stock.recorded",
    "stock.amended",
    "stock.amendment_refused",
    "stock.accepted",
    "stock.noted",
    "stock.shipped",
    "stock.reduced",
    "stock.changed",
    "stock.changed (count)",
    "stock.changed (dated count)",
    "stock.change_refused",
    "stock.change_refused (count)",
    "stock.change_refused (dated count)",
];

pub fn kinds(ledger: &[Entry]) -> BTreeMap<String, usize> {
    let mut kinds = BTreeMap::new();
    for Entry { decision, .. } in ledger {
        let detail = match &decision.request {
            Some(request) if request.as_of.is_some() => " (dated count)",
            Some(request) if request.on_shelf.is_some() => " (count)",
            _ => "",
        };
        *kinds.entry(format!("{}{detail}", decision.kind)).or_default() += 1;
    }
    kinds
}

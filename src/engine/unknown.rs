//! Whether a shortage's SKU is unknown, or only its location. No decision depends on that, and only the ledger can say.

use crate::{
    domain::{Decision, Entry, HashSet, Id, Unknown},
    error::Result,
    ports::Transaction,
};

/// Corrects the shortages of a commit's entries, from the one at `first` on.
pub async fn name_locations(transaction: &mut dyn Transaction, entries: &mut [Entry], first: usize) -> Result<()> {
    let shortages =
        entries[first..].iter().filter_map(|entry| entry.decision.order()).flat_map(|order| &order.shortages);
    let doubtful: HashSet<Id> = shortages.filter(|it| it.unknown.is_some()).map(|it| it.item.sku.clone()).collect();
    if doubtful.is_empty() {
        return Ok(());
    }
    let mut known = transaction.known_skus(&Vec::from_iter(&doubtful)).await?;
    for Entry { decision, .. } in entries {
        if let Decision::Order(order) = decision {
            let elsewhere =
                order.shortages.iter_mut().filter(|it| it.unknown.is_some() && known.contains(&it.item.sku));
            elsewhere.for_each(|shortage| shortage.unknown = Some(Unknown::Location));
        }
        let moved = decision.movements().filter(|moved| moved.applies && doubtful.contains(&moved.item.sku));
        known.extend(moved.map(|moved| moved.item.sku.clone()));
    }
    Ok(())
}

//! Turns results, delivered at least once, into the ledger that they tell of.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, ensure};

use super::entry::Entry;

/// The distinct entries in `seq` order. Within each partition, `results` are in the order of delivery.
pub fn ledger(results: &[String]) -> Result<Vec<Entry>> {
    let mut meanings = HashMap::new();
    let mut versions = HashMap::new();
    let mut entries = BTreeMap::<u64, Entry>::new();
    for text in results {
        let entry: Entry = serde_json::from_str(text).with_context(|| format!("unreadable result: {text}"))?;
        if let Some(first) = meanings.insert(entry.id.clone(), text) {
            ensure!(first == text, "id {} has two meanings:\n{first}\n{text}", entry.id);
            continue;
        }
        if let Some(order) = &entry.decision.order_id {
            let due = versions.entry(order.clone()).and_modify(|version| *version += 1).or_insert(1);
            ensure!(entry.decision.version == Some(*due), "out of version order: {due} was due, but came {text}");
        }
        if let Some(first) = entries.insert(entry.seq, entry) {
            anyhow::bail!("seq {} was taken back: it was {} and then {text}", first.seq, meanings[&first.id]);
        }
    }
    for (due, &seq) in (1..).zip(entries.keys()) {
        ensure!(seq == due, "gap in the results: seq {due} is missing");
    }
    Ok(entries.into_values().collect())
}

//! Adds a plan's entries to the ledger, a page to a transaction.

use anyhow::{Result, bail, ensure};

use super::Plan;
use crate::{
    domain::{Cart, Decision, Effect, Entry, Hash, HashMap, Head, Id, Lines, Timestamp},
    engine::Engine,
    ports::{Addition, Store, Transaction, Version},
};

/// An order's lines can be large, and a stand-in does not count towards a page's bytes.
const STAND_INS_AT_ONCE: usize = 20;

/// Returns the new head.
pub async fn entries(plan: &Plan, engine: &Engine, progress: impl Fn(u64)) -> Result<Head> {
    let store = &*engine.store;
    let (mut head, now) = (plan.head, engine.state_even_if_stopped().await?.now);
    while head.seq < plan.findings.head_after {
        let mut stand_ins = plan.owed.range(head.seq + 1..).map(|(seq, _)| *seq);
        let last = stand_ins.nth(STAND_INS_AT_ONCE).unwrap_or(plan.findings.head_after);
        let fill = |(seq, entry): (u64, Option<Entry>)| match (entry, plan.owed.get(&seq)) {
            (Some(entry), _) => Ok(entry),
            (None, Some(owed)) => owed.stand_in(seq, &plan.spool),
            (None, None) => Ok(blank(seq, engine.host.random(), now)),
        };
        let mut entries =
            plan.spool.page(&mut (head.seq + 1..=last))?.into_iter().map(fill).collect::<Result<Vec<_>>>()?;
        let latest = latest_versions(store, &entries).await?;
        let seqs = latest.iter().map(|(id, version)| (id.clone(), version.seq)).collect();
        let clash = follow_on(store, latest, &mut entries).await?;
        entries.truncate(clash.unwrap_or(usize::MAX));
        let addition = Addition::new(entries, seqs);
        lock_at(store, head).await?.commit(&addition).await?;
        head = addition.entries.last().map_or(head, Entry::head);
        progress(addition.entries.len() as u64);
        if clash.is_some() {
            bail!(
                "result {} contradicts one that was just restored; run recover again to see what is left",
                head.seq + 1
            );
        }
    }
    Ok(head)
}

pub async fn lock_at(store: &dyn Store, head: Head) -> Result<Box<dyn Transaction + '_>> {
    let locked = store.lock(None).await?;
    ensure!(locked.state().head == head, "something else added to the ledger meanwhile; run recover again");
    Ok(locked)
}

fn blank(seq: u64, hash: Hash, decided_at: Timestamp) -> Entry {
    let decision = Decision::Lost(Lines::default(), Effect::default());
    Entry { seq, hash, decided_at, source: None, decision }
}

async fn latest_versions(store: &dyn Store, entries: &[Entry]) -> Result<HashMap<Id, Version>> {
    let histories = store.versions(&super::subjects(entries.iter()).0).await?.into_iter();
    Ok(histories.filter_map(|(id, mut all)| Some((id, all.pop()?))).collect())
}

/// Carries "has its items" over from each order's previous entry, which a result with no lines does not show. Returns
/// the index of the first entry whose version or change id is taken, as it can be when the topic holds two histories.
async fn follow_on(
    store: &dyn Store,
    mut latest: HashMap<Id, Version>,
    entries: &mut [Entry],
) -> Result<Option<usize>> {
    let mut used = store.used_change_ids(&super::subjects(entries.iter()).1).await?;
    Ok(entries.iter_mut().position(|entry| match &mut entry.decision {
        Decision::Order(decided) => {
            let previous = latest.get(&decided.id).copied();
            if previous.is_some_and(|previous| previous.has_items) {
                decided.order.cart.get_or_insert_with(Cart::default);
            }
            latest.insert(decided.id.clone(), Version::of(entry.seq, &decided.order));
            previous.is_some_and(|previous| previous.number >= decided.order.version)
        }
        Decision::Change(decided) => !used.insert(decided.change.id.clone()),
        Decision::Lost(..) => false,
    }))
}

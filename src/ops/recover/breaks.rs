//! Orders whose histories have lost entries, and what those entries must have moved.
//!
//! An entry's positions and movements say where its order's units were before it. So the entry after a break proves the
//! sum of what is missing since the last one that survives.

use anyhow::{Context, Result};

use super::spool::Spool;
use crate::{
    domain::{Decision, Entry, Hash, HashMap, HashSet, Head, Id, LimitDelta, Line, Lost, Order, Position, Status},
    ports::{Store, Version},
};

/// An entry that does not follow from the order's last surviving one.
pub struct Break {
    pub order: Id,
    /// Whether a `stock.lost` entry still has to make up for it.
    pub owed: bool,
    /// The entry after the break.
    proof: Head,
    version: u32,
    previous_status: Option<Status>,
    survivor: Option<Version>,
}

/// Is shown the entries that the ledger will have, from the last to the first. Going backwards, it need remember only
/// the orders whose previous entry has not come yet.
#[derive(Default)]
pub struct Finder {
    waiting: HashMap<Id, Break>,
    found: Vec<Break>,
    made_good: HashSet<Hash>,
}

impl Finder {
    pub fn see(&mut self, entry: &Entry) {
        let decided = match &entry.decision {
            Decision::Order(decided) => decided,
            Decision::Lost(Lost { lines, .. }) => {
                return self.made_good.extend((!lines.is_empty()).then_some(entry.hash));
            }
            Decision::Change(_) | Decision::Limit(_) | Decision::Erasure(_) => return,
        };
        let version = Version::of(entry.seq, decided);
        if let Some(later) = self.waiting.remove(&decided.id) {
            self.found.extend(Some(Break { survivor: Some(version), ..later }).filter(Break::is_real));
        }
        if version.number > 1 {
            let (order, proof, previous_status) = (decided.id.clone(), entry.head(), decided.previous_status);
            let next = Break { order, owed: false, proof, version: version.number, previous_status, survivor: None };
            self.waiting.insert(decided.id.clone(), next);
        }
    }

    /// The breaks, in `seq` order.
    pub async fn finish(mut self, spool: &Spool, store: &dyn Store) -> Result<Vec<Break>> {
        self.found.extend(self.waiting.into_values());
        for suspects in self.found.chunks_mut(2000) {
            let histories = store.versions(&suspects.iter().map(|suspect| &suspect.order).collect::<Vec<_>>()).await?;
            for suspect in suspects {
                let known = histories.get(&suspect.order).into_iter().flatten().copied().chain(suspect.survivor);
                suspect.survivor =
                    known.filter(|known| known.number < suspect.version).max_by_key(|known| known.number);
            }
        }
        self.found.retain(Break::is_real);
        self.found.sort_unstable_by_key(|found| found.proof.seq);
        if !self.found.is_empty() {
            self.made_good.extend(store.lost_with_lines().await?);
        }
        for found in &mut self.found {
            if !self.made_good.contains(&found.hash()) {
                let Entry { decision, .. } = found.stand_in(0, spool, store).await?;
                found.owed = decision.movements().any(|movement| movement.applies) || decision.use_moves().count() > 0;
            }
        }
        Ok(self.found)
    }
}

impl Break {
    fn is_real(&self) -> bool {
        self.survivor.is_none_or(|last| (last.number + 1, Some(last.status)) != (self.version, self.previous_status))
    }

    /// What is missing came after this `seq`.
    pub fn after(&self) -> u64 {
        self.survivor.map_or(0, |survivor| survivor.seq)
    }

    /// It follows from the proof, so that a later run can tell that the break has been made good.
    fn hash(&self) -> Hash {
        Hash(!self.proof.hash.0 ^ u128::from(self.proof.seq))
    }

    /// The `stock.lost` entry that moves what the missing entries did.
    pub async fn stand_in(&self, seq: u64, spool: &Spool, store: &dyn Store) -> Result<Entry> {
        let proof = spool.get(self.proof.seq)?.context("the temporary file is damaged")?;
        let survivor = match (self.after(), spool.get(self.after())?) {
            (seq @ 1.., None) => store.entries(seq..=seq).await?.pop(),
            (_, spooled) => spooled,
        };
        let left = survivor.as_ref().and_then(|survivor| survivor.decision.order());
        let after = proof.decision.order().context("the temporary file is damaged")?;
        let mut lines = after.lines.clone();
        Line::add_removed(&mut lines, left.map_or(&[], |left| &left.lines));
        for line in &mut lines {
            let Position { held, sold, unshipped } = after.position(line);
            let to = Position {
                held: held - line.reserved_delta,
                sold: sold - line.sold_delta,
                unshipped: unshipped - line.unshipped_delta,
            };
            line.move_between(left.map(|left| left.position_of(&line.item)).unwrap_or_default(), to);
            (line.open, line.gone, line.limit) = (0, 0, None);
        }
        let undone = after.limit_deltas.iter().map(|moved| (&moved.name, -moved.delta));
        let limit_deltas = LimitDelta::between(left.into_iter().flat_map(Order::uses), after.uses().chain(undone));
        let customer_id = after.customer_id.clone().filter(|_| !limit_deltas.is_empty());
        let decision = Decision::Lost(Lost { lines, customer_id, limit_deltas });
        Ok(Entry::new(Head { seq, hash: self.hash() }, proof.decided_at, None, decision))
    }
}

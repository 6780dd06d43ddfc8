//! Compares MySQL's derived tables with its ledger, and mends them. It works on a busy pool.

use super::Pool;
use crate::{
    domain::{Allowance, Id, Limit},
    engine::{Finding, MAX_FINDINGS},
    error::Result,
    mysql::Difference,
};

/// How the derived tables differ from what the ledger adds up to.
#[derive(Debug)]
pub struct Audit {
    epoch: u64,
    pub differences: Vec<Difference>,
}

impl Audit {
    pub async fn of(pool: &Pool) -> Result<Self> {
        let epoch = pool.engine.state().await?.epoch;
        Ok(Self { epoch, differences: pool.reports().audit(MAX_FINDINGS).await? })
    }

    /// What to do, if the ledger itself is damaged.
    pub fn damage(&self) -> Option<String> {
        let [Difference::Count { first_missing, .. }] = self.differences[..] else { return None };
        let fault =
            first_missing.map_or("has entries past its head".into(), |seq| format!("has gaps, from entry {seq}"));
        Some(format!(
            "The ledger {fault}, so nothing is derived from it. Put the rows of stockd_entries right from a backup, \
             or restore the whole database and run `stockd recover`."
        ))
    }

    /// Mends the tables, and audits again until nothing that can be mended is left. Returns what is left.
    pub async fn repair(&self, pool: &Pool) -> Result<Vec<Difference>> {
        let (mut epoch, mut left) = (self.epoch, self.differences.clone());
        while left.iter().any(Difference::can_be_mended) {
            let mending = pool.mysql.mend(epoch, &left).await?;
            let again = Self::of(pool).await?;
            if mending && again.differences == left {
                break;
            }
            (epoch, left) = (again.epoch, again.differences);
        }
        Ok(left)
    }
}

impl From<&Difference> for Finding {
    fn from(difference: &Difference) -> Self {
        let counts = |counts: &Option<[i64; 4]>| match counts {
            Some([on_hand, reserved, sold, 0]) => format!("on_hand {on_hand}, reserved {reserved}, sold {sold}"),
            Some([on_hand, reserved, sold, unshipped]) => {
                format!("on_hand {on_hand}, reserved {reserved}, sold {sold}, unshipped {unshipped}")
            }
            None => "no such item".into(),
        };
        match difference {
            Difference::Level { item, table, ledger } => Self::new("level", item, counts(table), counts(ledger)),
            Difference::Limit { sku, table, ledger } => {
                let in_words = |limit: &Option<Limit>| match limit {
                    Some(Limit { name, per_customer }) => format!("{name}, {per_customer} for each customer"),
                    None => "no limit".into(),
                };
                Self::new("limit", sku, in_words(table), in_words(ledger))
            }
            Difference::Use { allowance: Allowance { name, customer }, table, ledger } => {
                Self::new("limit_use", format!("{name} by {customer}"), table, ledger)
            }
            Difference::Status { seq, flag, order, in_table, in_ledger } => {
                let listed = format!("as of entry {seq}");
                let (found, expected) = match (in_table, in_ledger) {
                    (true, true) if flag.is_some() => ("listed with another time".into(), listed),
                    (true, false) if flag.is_some() => (listed, "not listed".into()),
                    (true, true) => ("listed with another status or deadline".into(), listed),
                    (true, false) => (listed, "as of its last entry".into()),
                    (false, _) => ("not listed".into(), listed),
                };
                Self::new(
                    flag.map_or("status", Into::into),
                    order.as_ref().map_or("no order", Id::as_str),
                    found,
                    expected,
                )
            }
            Difference::UnindexedChange { id, seq } => {
                Self::new("change_id", id, "not indexed", format!("entry {seq}"))
            }
            Difference::ShelfMoves { table, ledger } => {
                let totals = |[moves, units, resets]: &[i128; 3]| {
                    format!("{moves} moves, {units:+} units, {resets} sets and counts")
                };
                Self::new("shelf_moves", "the last 48 hours", totals(table), totals(ledger))
            }
            Difference::Block { seq } => Self::new("look_ups", format!("entries from {seq}"), "some hidden", "indexed"),
            Difference::UnlistedErasure { order } => Self::new("erasure", order, "not listed", "erased"),
            Difference::Count { entries, head, .. } => Self::new("ledger", "entries", entries, head),
        }
    }
}

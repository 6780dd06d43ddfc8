//! Shipments and reductions, which are *facts*: an order adds them up in any status, and whatever its items are.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{EventType, Hash, Id, Line};

/// A shipment or a reduction, as it was sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Operation {
    pub id: Option<Id>,
    /// `None` ships all that is left.
    pub items: Option<Vec<OperationLine>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OperationLine {
    pub sku: Id,
    pub location: Option<Id>,
    pub quantity: i64,
    /// `None` in a shipment.
    #[serde(flatten)]
    pub reduction: Option<Reduction>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reduction {
    pub returned: bool,
    pub restock: bool,
}

/// What facts are summed as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FactKind {
    Shipped,
    Returned,
    Cancelled,
    /// Of the returned.
    Restocked,
    /// Of the cancelled: those without restock.
    WrittenOff,
}

/// Units of each [`FactKind`], in that order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sums(pub [i64; 5]);

/// The facts about one item, or about a SKU at no location. Lists of them are sorted, with one for each.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ItemFacts {
    pub sku: Id,
    pub location: Option<Id>,
    pub sums: Sums,
}

/// Facts that no line has room for, and that therefore move nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excess {
    pub sku: Id,
    pub location: Option<Id>,
    pub quantity: i64,
    pub kind: FactKind,
}

impl Operation {
    /// Of a receipt: a digest of the type and id, `=`, a digest of the content, and `;`.
    pub const RECEIPT_BYTES: usize = 34;
    pub const RECEIPT_KEY_BYTES: usize = 17;

    pub fn facts(&self) -> Vec<ItemFacts> {
        let facts = self.items.iter().flatten().map(|OperationLine { sku, location, quantity, reduction }| {
            let counts_as = match *reduction {
                None => [true, false, false, false, false],
                Some(Reduction { returned: true, restock }) => [false, true, false, restock, false],
                Some(Reduction { returned: false, restock }) => [false, false, true, false, !restock],
            };
            let sums = Sums(counts_as.map(|counts| i64::from(counts) * quantity));
            ItemFacts { sku: sku.clone(), location: location.clone(), sums }
        });
        ItemFacts::sum(facts.collect())
    }

    /// What an order keeps to know the operation again. The ledger has these, so how they are made must never change.
    pub fn receipt(&self, kind: EventType) -> String {
        let text = |id: &Option<Id>| id.as_ref().map(Id::to_string).unwrap_or_default();
        let digest = |text: String| Hash::of([text]).to_string();
        let line = |ItemFacts { sku, location, sums }| {
            format!("{sku}\t{}\t{}\n", text(&location), sums.0.map(|units| units.to_string()).join("\t"))
        };
        let content = self.items.as_ref().map_or("all".into(), |_| self.facts().into_iter().map(line).collect());
        format!("{:.16}={:.16};", digest(format!("{kind}\t{}", text(&self.id))), digest(content))
    }
}

impl Sums {
    /// The units of a line that no amendment can take back: those that have left, and those written off.
    pub fn floor(self, quantity: i64) -> i64 {
        let [shipped, returned, _, _, written_off] = self.0;
        quantity.min(shipped.max(returned) + written_off)
    }

    /// A line's `open` and `gone`. A return proves that its units had left.
    pub fn open_and_gone(self, quantity: i64) -> (i64, i64) {
        let [shipped, returned, cancelled, restocked, _] = self.0;
        let left = quantity.min(shipped.max(returned));
        ((quantity - left - cancelled).max(0), self.floor(quantity) - left.min(restocked))
    }
}

impl ItemFacts {
    pub fn sum(mut facts: Vec<Self>) -> Vec<Self> {
        facts.sort_by(|a, b| (&a.sku, &a.location).cmp(&(&b.sku, &b.location)));
        facts.dedup_by(|next, kept| {
            let is_same = (&next.sku, &next.location) == (&kept.sku, &kept.location);
            if is_same {
                kept.sums.0.iter_mut().zip(next.sums.0).for_each(|(sum, units)| *sum += units);
            }
            is_same
        });
        facts
    }

    /// Gives each line its sums, none of them above its quantity, and returns what is left over too. Facts with no
    /// location take the room that the others leave: cancellations from the last line, and the rest from the first.
    pub fn spread(facts: &[Self], lines: &[Line]) -> (Vec<Sums>, Vec<Excess>) {
        use FactKind::{Cancelled, Restocked, Returned, Shipped, WrittenOff};

        let (mut sums, mut excess) = (vec![Sums::default(); lines.len()], Vec::new());
        let located = |is_wanted| facts.iter().filter(move |fact| fact.location.is_some() == is_wanted);
        for fact in located(true).chain(located(false)) {
            let matching = fact.matching(lines);
            for kind in [Shipped, Returned, Cancelled, Restocked, WrittenOff] {
                let mut quantity = fact.sums.0[kind as usize];
                let fill = |index: usize| {
                    let sum = &mut sums[index].0[kind as usize];
                    let units = quantity.min(lines[index].quantity - *sum);
                    (*sum, quantity) = (*sum + units, quantity - units);
                };
                match kind {
                    Cancelled | WrittenOff => matching.clone().rev().for_each(fill),
                    Shipped | Returned | Restocked => matching.clone().for_each(fill),
                }
                if quantity > 0 && !matches!(kind, Restocked | WrittenOff) {
                    excess.push(Excess { sku: fact.sku.clone(), location: fact.location.clone(), quantity, kind });
                }
            }
        }
        excess.sort_by(|a, b| (&a.sku, &a.location).cmp(&(&b.sku, &b.location)));
        (sums, excess)
    }

    /// Which of the sorted lines these facts are about.
    fn matching(&self, lines: &[Line]) -> Range<usize> {
        let order = |Line { item, .. }: &Line| {
            (&item.sku, &item.location).cmp(&(&self.sku, self.location.as_ref().unwrap_or(&item.location)))
        };
        lines.partition_point(|line| order(line).is_lt())..lines.partition_point(|line| order(line).is_le())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_receipt_is_made_as_those_in_the_ledger_were() {
        let parcel: Operation = serde_json::from_str(r#"{"id":"p1","items":[{"sku":"TEA","quantity":2}]}"#).unwrap();
        assert_eq!(parcel.receipt(EventType::Shipped), "d3929098f5119400=f0bf600ffaf5fe72;");
    }
}

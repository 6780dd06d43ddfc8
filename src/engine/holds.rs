//! The open holds of this process's own commits. Most are paid within minutes, and their recall then needs no query.

use crate::domain::{Decision, Entry, HashMap, Head, Id, Order, Status};

/// About 11,000 orders of two lines.
const MAX_BYTES: usize = 8 << 20;

#[derive(Default)]
pub struct Holds {
    /// Each is its order's latest entry in the ledger up to here.
    as_of: Option<Head>,
    /// With the `seq` of that entry.
    orders: HashMap<Id, (u64, Box<Order>)>,
    bytes: usize,
}

impl Holds {
    /// Takes in a commit. Unless that follows the last one, another process may have changed any order.
    pub fn follow(&mut self, previous: Head, entries: &[Entry]) {
        let Some(last) = entries.last() else { return };
        if self.as_of != Some(previous) {
            *self = Self::default();
        }
        self.as_of = Some(last.head());
        for entry in entries {
            let Decision::Order(order) = &entry.decision else { continue };
            self.remove(&order.id);
            if order.status == Status::Reserved {
                self.bytes += order.bytes();
                self.orders.insert(order.id.clone(), (entry.seq, Box::new(order.clone())));
            }
            if self.bytes > MAX_BYTES {
                self.forget_oldest();
            }
        }
    }

    /// The order's latest entry and its `seq`, if that is known as of `head` or later. It is given only once.
    pub fn take(&mut self, id: &Id, head: Head) -> Option<(u64, Order)> {
        self.as_of.filter(|as_of| as_of.seq >= head.seq).and_then(|_| self.remove(id))
    }

    fn remove(&mut self, id: &Id) -> Option<(u64, Order)> {
        let (seq, order) = self.orders.remove(id)?;
        self.bytes -= order.bytes();
        Some((seq, *order))
    }

    /// A quarter of them.
    fn forget_oldest(&mut self) {
        let mut seqs = Vec::from_iter(self.orders.values().map(|(seq, _)| *seq));
        let last = *seqs.select_nth_unstable(self.orders.len() / 4).1;
        self.bytes -= self.orders.extract_if(|_, (seq, _)| *seq <= last).map(|(_, (_, it))| it.bytes()).sum::<usize>();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{Hash, Opaque, Timestamp};

    fn head(seq: u64) -> Head {
        Head { seq, hash: Hash(7) }
    }

    fn id(number: u64) -> Id {
        number.to_string().parse().unwrap()
    }

    fn entry(seq: u64, order: u64, status: Status) -> Entry {
        let metadata = Some(Opaque("x".repeat(MAX_BYTES / 100).into()));
        Entry::new(head(seq), Timestamp(0), None, Decision::Order(Order { status, metadata, ..Order::new(id(order)) }))
    }

    fn taken(holds: &mut Holds, order: u64, as_of: u64) -> Option<u64> {
        holds.take(&id(order), head(as_of)).map(|(seq, _)| seq)
    }

    #[test]
    fn a_hold_is_given_only_while_it_is_known_to_be_the_latest_entry() {
        let mut holds = Holds::default();
        holds.follow(head(0), &[1, 2, 3, 4].map(|seq| entry(seq, seq, Status::Reserved)));
        holds.follow(head(4), &[entry(5, 1, Status::Confirmed), entry(6, 2, Status::Reserved)]);
        assert_eq!([1, 2, 2].map(|order| taken(&mut holds, order, 6)), [None, Some(6), None]);
        assert_eq!([7, 5].map(|as_of| taken(&mut holds, 3, as_of)), [None, Some(3)]);

        holds.follow(head(7), &[entry(8, 8, Status::Reserved)]);
        assert_eq!([4, 8].map(|order| taken(&mut holds, order, 8)), [None, Some(8)]);
    }

    #[test]
    fn the_oldest_holds_make_room() {
        let mut holds = Holds::default();
        holds.follow(head(0), &Vec::from_iter((1..=300).map(|seq| entry(seq, seq, Status::Reserved))));
        assert!(holds.orders.len() <= 100);
        assert_eq!([200, 230, 300].map(|order| taken(&mut holds, order, 300)), [None, Some(230), Some(300)]);
    }
}

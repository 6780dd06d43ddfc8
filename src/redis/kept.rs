//! The journal records that this process's own calls have made, so that its commits need not read them back.
//!
//! A commit checks these as it does any others. To have one that Redis has since lost is to have read it just before.

use std::collections::VecDeque;

use crate::{domain::Head, ports::Caller};

#[derive(Default)]
pub struct Kept {
    epoch: u64,
    records: VecDeque<KeptRecord>,
}

pub struct KeptRecord {
    pub previous: Head,
    pub head: Head,
    pub bytes: Vec<u8>,
}

impl Kept {
    /// `caller` made the record, and knows what is committed.
    pub fn add(&mut self, caller: Caller, record: KeptRecord) {
        self.forget_up_to(caller);
        // Redis has lost any that this one takes the place of.
        while self.records.pop_back_if(|last| last.head.seq > record.previous.seq).is_some() {}
        self.records.push_back(record);
    }

    /// Takes the records that follow the caller's head, until they pass `max_bytes`. Also gives the last `seq` of all.
    pub fn take(&mut self, mut caller: Caller, max_bytes: usize) -> (Vec<KeptRecord>, u64) {
        self.forget_up_to(caller);
        let (mut records, mut bytes, end) = (Vec::new(), 0, self.records.back().map_or(0, |last| last.head.seq));
        while let Some(next) = self.records.pop_front_if(|next| next.previous == caller.head && bytes < max_bytes) {
            (caller.head, bytes) = (next.head, bytes + next.bytes.len());
            records.push(next);
        }
        (records, end)
    }

    fn forget_up_to(&mut self, Caller { epoch, head }: Caller) {
        if std::mem::replace(&mut self.epoch, epoch) != epoch {
            self.records.clear();
        }
        while self.records.pop_front_if(|first| first.head.seq <= head.seq).is_some() {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::Hash;

    #[test]
    fn only_records_that_continue_the_callers_chain_are_given() {
        let head = |seq, hash| Head { seq, hash: Hash(hash) };
        let (start, a, b, instead, later) = (head(0, 0), head(1, 1), head(2, 2), head(3, 3), head(5, 5));
        for (epoch, after, max_bytes, want) in [
            (1, start, 99, vec![a, instead]),
            (1, start, 1, vec![a]),
            (1, a, 99, vec![instead]),
            (1, head(1, 9), 99, vec![]),
            (1, head(4, 4), 99, vec![later]),
            (2, start, 99, vec![]),
        ] {
            let mut kept = Kept::default();
            for (previous, head) in [(start, a), (a, b), (a, instead), (head(4, 4), later)] {
                kept.add(Caller { epoch: 1, head: start }, KeptRecord { previous, head, bytes: vec![0] });
            }
            let (given, _) = kept.take(Caller { epoch, head: after }, max_bytes);
            assert_eq!(Vec::from_iter(given.iter().map(|record| record.head)), want, "after {after}");
        }
    }
}

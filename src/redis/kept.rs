//! The journal records that this process's own calls have made, so that its commits need not read them back.
//!
//! A commit checks these as it does any others. To have one that Redis has since lost is to have read it just before.

use std::collections::VecDeque;

use crate::{domain::Head, ports::Caller};

#[derive(Default)]
pub struct Kept(VecDeque<KeptRecord>);

pub struct KeptRecord {
    pub epoch: u64,
    pub previous: Head,
    pub head: Head,
    pub bytes: Vec<u8>,
}

impl Kept {
    /// `caller` made the record, and knows what is committed.
    pub fn add(&mut self, caller: Caller, record: KeptRecord) {
        self.forget_up_to(caller);
        self.0.push_back(record);
    }

    /// Takes the records that follow the caller's head, until they pass `max_bytes`. Also gives the last `seq` of all.
    pub fn take(&mut self, mut caller: Caller, max_bytes: usize) -> (Vec<KeptRecord>, u64) {
        self.forget_up_to(caller);
        let (mut records, mut bytes, end) = (Vec::new(), 0, self.0.back().map_or(0, |last| last.head.seq));
        while let Some(next) = self.0.pop_front_if(|next| next.previous == caller.head && bytes < max_bytes) {
            (caller.head, bytes) = (next.head, bytes + next.bytes.len());
            records.push(next);
        }
        (records, end)
    }

    fn forget_up_to(&mut self, Caller { epoch, head }: Caller) {
        while self.0.pop_front_if(|first| first.epoch != epoch || first.head.seq <= head.seq).is_some() {}
    }
}

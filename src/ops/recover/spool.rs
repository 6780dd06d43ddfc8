//! Results in temporary files, so that any number of them can be read in `seq` order, or against it.

use std::{fs::File, io, ops::RangeInclusive, os::unix::fs::FileExt};

use crate::{domain::Entry, output};

const PAGE_ENTRIES: usize = 2000;
const PAGE_BYTES: usize = 4 << 20;

/// Where a result is in the file of values, and its length. An empty slot is all zeros, as a hole in a file reads.
type Slot = [[u8; 8]; 2];

pub struct Spool {
    pool: String,
    values: File,
    bytes: u64,
    /// A sparse file, with a slot for each `seq`.
    slots: File,
    seqs: Option<RangeInclusive<u64>>,
}

impl Spool {
    pub fn new(pool: &str) -> io::Result<Self> {
        let (values, slots) = (tempfile::tempfile()?, tempfile::tempfile()?);
        Ok(Self { pool: pool.into(), values, bytes: 0, slots, seqs: None })
    }

    /// From the first `seq` that was put to the last.
    pub fn seqs(&self) -> Option<RangeInclusive<u64>> {
        self.seqs.clone()
    }

    pub fn put(&mut self, seq: u64, value: &[u8]) -> io::Result<()> {
        self.values.write_all_at(value, self.bytes)?;
        self.set_slot(seq, [self.bytes, value.len() as u64].map(u64::to_le_bytes))?;
        self.bytes += value.len() as u64;
        self.seqs = Some(self.seqs().map_or(seq..=seq, |seqs| seq.min(*seqs.start())..=seq.max(*seqs.end())));
        Ok(())
    }

    pub fn remove(&mut self, seq: u64) -> io::Result<()> {
        self.set_slot(seq, Slot::default())
    }

    pub fn get(&self, seq: u64) -> io::Result<Option<Entry>> {
        Ok(self.page(&mut (seq..=seq))?.pop().and_then(|(_, entry)| entry))
    }

    /// Takes from `seqs` as many as are fit to hold at once, and gives each with its result if there is one.
    pub fn page(&self, seqs: &mut impl Iterator<Item = u64>) -> io::Result<Vec<(u64, Option<Entry>)>> {
        let (mut page, mut bytes) = (Vec::new(), 0);
        while page.len() < PAGE_ENTRIES && bytes < PAGE_BYTES {
            let Some(seq) = seqs.next() else { break };
            let value = self.value(seq)?;
            bytes += value.len();
            page.push((seq, output::read_result(&self.pool, &value)));
        }
        Ok(page)
    }

    fn value(&self, seq: u64) -> io::Result<Vec<u8>> {
        let mut slot = Slot::default();
        if self.seqs.as_ref().is_some_and(|seqs| seqs.contains(&seq)) {
            self.slots.read_exact_at(slot.as_flattened_mut(), place(seq))?;
        }
        let [start, length] = slot.map(u64::from_le_bytes);
        let mut value = vec![0; length as usize];
        self.values.read_exact_at(&mut value, start).map(|()| value)
    }

    fn set_slot(&mut self, seq: u64, slot: Slot) -> io::Result<()> {
        self.slots.write_all_at(slot.as_flattened(), place(seq))
    }
}

fn place(seq: u64) -> u64 {
    seq.saturating_mul(size_of::<Slot>() as u64)
}

use std::{collections::BTreeMap, fmt};

use serde::{Serialize, Serializer};

/// A set of `seq` numbers, kept as runs. It is shown as `10-11, 15`, and in JSON as `[[10, 11], [15, 15]]`.
#[derive(Clone, Debug, Default)]
pub struct Seqs {
    last_by_first: BTreeMap<u64, u64>,
}

impl Seqs {
    const RUNS_SHOWN: usize = 10;

    pub fn insert(&mut self, seq: u64) {
        let before = self.run_at_or_before(seq);
        if before.is_none_or(|(_, last)| last < seq) {
            let first = before.filter(|(_, last)| last + 1 == seq).map_or(seq, |(first, _)| first);
            let last = self.last_by_first.remove(&(seq + 1)).unwrap_or(seq);
            self.last_by_first.insert(first, last);
        }
    }

    /// Takes out the first number above `after`.
    pub fn take_after(&mut self, after: u64) -> Option<u64> {
        let around = self.run_at_or_before(after).filter(|(_, last)| *last > after);
        let (first, last) = around.or(self.last_by_first.range(after + 1..).next().map(|(a, b)| (*a, *b)))?;
        let seq = first.max(after + 1);
        self.last_by_first.remove(&first);
        self.last_by_first
            .extend([(first, seq - 1), (seq + 1, last)].into_iter().filter(|(first, last)| first <= last));
        Some(seq)
    }

    pub fn first(&self) -> Option<u64> {
        self.last_by_first.keys().next().copied()
    }

    pub fn len(&self) -> u64 {
        self.last_by_first.iter().map(|(first, last)| last - first + 1).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.last_by_first.is_empty()
    }

    fn run_at_or_before(&self, seq: u64) -> Option<(u64, u64)> {
        self.last_by_first.range(..=seq).next_back().map(|(first, last)| (*first, *last))
    }
}

impl fmt::Display for Seqs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let run = |(first, last)| if first == last { format!("{first}") } else { format!("{first}-{last}") };
        f.write_str(&self.last_by_first.iter().take(Self::RUNS_SHOWN).map(run).collect::<Vec<_>>().join(", "))?;
        if self.last_by_first.len() > Self::RUNS_SHOWN { f.write_str(" and more; --json lists all") } else { Ok(()) }
    }
}

impl Serialize for Seqs {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(&self.last_by_first)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_join_and_split() {
        let mut seqs = Seqs::default();
        [9, 3, 5, 4, 4, 8, 12].into_iter().for_each(|seq| seqs.insert(seq));
        assert_eq!((seqs.to_string().as_str(), seqs.len()), ("3-5, 8-9, 12", 6));
        assert_eq!([3, 3, 5, 12].map(|after| seqs.take_after(after)), [Some(4), Some(5), Some(8), None]);
        assert_eq!(seqs.to_string(), "3, 9, 12");
    }
}

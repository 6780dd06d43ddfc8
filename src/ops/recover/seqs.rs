use std::fmt;

use rangemap::RangeInclusiveSet;
use serde::{Serialize, Serializer};

/// A set of `seq` numbers, kept as runs. It is shown as `10-11, 15`, and in JSON as `[[10, 11], [15, 15]]`.
#[derive(Clone, Debug, Default)]
pub struct Seqs(RangeInclusiveSet<u64>);

impl Seqs {
    const RUNS_SHOWN: usize = 10;

    pub fn insert(&mut self, seq: u64) {
        self.0.insert(seq..=seq);
    }

    /// Takes out the first number above `after`.
    pub fn take_after(&mut self, after: u64) -> Option<u64> {
        let seq = *self.0.overlapping(after + 1..=u64::MAX).next()?.start().max(&(after + 1));
        self.0.remove(seq..=seq);
        Some(seq)
    }

    pub fn first(&self) -> Option<u64> {
        self.0.first().map(|run| *run.start())
    }

    pub fn len(&self) -> u64 {
        self.runs().map(|(first, last)| last - first + 1).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn runs(&self) -> impl Iterator<Item = (u64, u64)> {
        self.0.iter().map(|run| run.clone().into_inner())
    }
}

impl fmt::Display for Seqs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let run = |(first, last)| if first == last { format!("{first}") } else { format!("{first}-{last}") };
        f.write_str(&Vec::from_iter(self.runs().take(Self::RUNS_SHOWN).map(run)).join(", "))?;
        if self.0.len() > Self::RUNS_SHOWN { f.write_str(" and more; --json lists all") } else { Ok(()) }
    }
}

impl Serialize for Seqs {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.runs())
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

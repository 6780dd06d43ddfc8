//! Rows that name the same item. Counts must agree, and changes add up.

use std::{collections::hash_map::Entry, hash::BuildHasher, io};

use super::{Count, Meaning, Problems, header::Header, spool::Spool};
use crate::domain::{HashMap, HashSet, Item, MAX_ON_HAND};

/// Finds items that appear twice, with eight bytes of memory for a row: only those that share a hash are compared.
#[derive(Default)]
pub struct Suspects {
    hasher: foldhash::quality::RandomState,
    hashes: Vec<u64>,
}

#[derive(Default)]
pub struct Repeats {
    /// How many rows name an item again, and the first that does.
    pub rows: usize,
    pub first: Option<u64>,
    /// What all the rows of such an item come to, under the number of the first.
    merged: HashMap<Item, Count>,
}

impl Suspects {
    pub fn add(&mut self, item: &Item) {
        self.hashes.push(self.hasher.hash_one(item));
    }

    pub fn rows(&self) -> usize {
        self.hashes.len()
    }

    /// A row that contradicts an earlier one is a problem.
    pub fn repeats(
        mut self,
        spool: &mut Spool,
        header: &Header,
        meaning: Meaning,
        problems: &mut Problems,
    ) -> io::Result<Repeats> {
        self.hashes.sort_unstable();
        let shared: HashSet<u64> = self.hashes.windows(2).filter(|two| two[0] == two[1]).map(|two| two[0]).collect();
        let mut repeats = Repeats::default();
        for count in spool.read()? {
            let count = count?;
            if !shared.contains(&self.hasher.hash_one(&count.item)) {
                continue;
            }
            match repeats.merged.entry(count.item.clone()) {
                Entry::Vacant(first) => drop(first.insert(count)),
                Entry::Occupied(first) => {
                    repeats.rows += 1;
                    repeats.first.get_or_insert(count.row);
                    join(first.into_mut(), &count, header, meaning, problems);
                }
            }
        }
        Ok(repeats)
    }
}

fn join(first: &mut Count, next: &Count, header: &Header, meaning: Meaning, problems: &mut Problems) {
    let Count { row, item, units, expected_on_hand } = next;
    if meaning != Meaning::Delta {
        if *units != first.units {
            let cause = format!("is {units}, but row {} gives {item} another count, {}", first.row, first.units);
            problems.add(*row, &header.count, cause);
        }
    } else if (first.units + units).abs() > MAX_ON_HAND {
        problems.add(*row, &header.count, format!("takes the sum for {item} over the limit of {MAX_ON_HAND}"));
    } else {
        first.units += units;
    }
    match (&header.expected, first.expected_on_hand, *expected_on_hand) {
        (Some(column), Some(earlier), Some(this)) if this != earlier => {
            problems.add(*row, column, format!("is {this}, but an earlier row expects {earlier} of {item}"));
        }
        (_, earlier, this) => first.expected_on_hand = earlier.or(this),
    }
}

impl Repeats {
    /// An item's first row stands for all of them.
    pub fn merge(&self, count: Count) -> Option<Count> {
        match self.merged.get(&count.item) {
            Some(merged) => (merged.row == count.row).then(|| merged.clone()),
            None => Some(count),
        }
    }
}

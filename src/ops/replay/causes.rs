//! Invalid records, grouped by what is wrong with them.

use std::{cmp::Reverse, collections::BTreeMap};

use serde::{Serialize, Serializer};

use crate::domain::{Code, Invalid, Timestamp};

/// Beyond this many groups, the rest of each code share one.
const MAX_GROUPS: usize = 100;

#[derive(Default)]
pub struct Causes(BTreeMap<(&'static str, Option<String>, String), Group>);

#[derive(Serialize)]
pub struct Group {
    pub count: u64,
    pub code: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last: Option<Timestamp>,
    /// That of the group's first record.
    pub message: String,
}

impl Causes {
    pub fn add(&mut self, cause: &Invalid, topic: Option<&str>, time: Option<Timestamp>) {
        let (code, topic) = (cause.code.into(), topic.map(String::from));
        let (mut key, mut message) = ((code, topic.clone(), gist(cause)), cause.message.as_str());
        if self.0.len() >= MAX_GROUPS && !self.0.contains_key(&key) {
            (key.2, message) = (String::new(), "other causes");
        }
        let group = || Group { count: 0, code, topic, first: time, last: time, message: message.into() };
        let group = self.0.entry(key).or_insert_with(group);
        group.count += 1;
        (group.first, group.last) = (group.first.min(time), group.last.max(time));
    }

    /// The largest first.
    pub fn groups(&self) -> Vec<&Group> {
        let mut groups: Vec<&Group> = self.0.values().collect();
        groups.sort_by_key(|group| Reverse(group.count));
        groups
    }

    pub fn total(&self) -> u64 {
        self.0.values().map(|group| group.count).sum()
    }
}

impl Serialize for Causes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.groups())
    }
}

/// A message less what differs from one record to the next: the offending value, and numbers.
fn gist(Invalid { code, message, .. }: &Invalid) -> String {
    if *code == Code::UnknownType {
        return message.clone();
    }
    let end = [", not ", " it reads "].into_iter().filter_map(|mark| message.find(mark)).min();
    message[..end.unwrap_or(message.len())].replace(|c: char| c.is_ascii_digit(), "")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counts(causes: impl IntoIterator<Item = (Code, String)>) -> Vec<(u64, String)> {
        let mut all = Causes::default();
        causes.into_iter().for_each(|(code, message)| all.add(&Invalid::new(code, message), None, None));
        all.groups().into_iter().map(|group| (group.count, group.message.clone())).collect()
    }

    #[test]
    fn a_group_is_one_fault_whatever_the_values() {
        let messages = [
            (Code::InvalidField, "items[0].quantity must be a whole number, not 0.5"),
            (Code::InvalidField, "items[12].quantity must be a whole number, not \"two\""),
            (Code::UnknownType, "type \"v1\" is unknown"),
            (Code::UnknownType, "type \"v2\" is unknown"),
        ];
        let want = [(2, messages[0].1), (1, messages[2].1), (1, messages[3].1)];
        assert_eq!(counts(messages.map(|(code, text)| (code, text.into()))), want.map(|(n, text)| (n, text.into())));
    }

    #[test]
    fn endless_causes_make_few_groups() {
        let groups = counts((0..1000).map(|number| (Code::UnknownType, format!("type {number} is unknown"))));
        assert_eq!((groups.len(), &groups[0]), (MAX_GROUPS + 1, &(900, "other causes".into())));
    }
}

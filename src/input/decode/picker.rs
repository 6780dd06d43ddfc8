//! Picks the values that JSON Pointers name out of JSON text, without building a tree.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use strum::EnumCount;

use super::value::Value;
use crate::settings::input::Field;

/// A field, and how far down its list of places one place is. The lowest rank that has a value wins.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub field: Field,
    pub rank: u16,
}

/// The best value seen so far for each field.
#[derive(Clone, Copy, Default)]
pub struct Found<'a> {
    values: [Option<Value<'a>>; Field::COUNT],
    ranks: [u16; Field::COUNT],
}

impl<'a> Found<'a> {
    pub fn get(&self, field: Field) -> Option<Value<'a>> {
        self.values[field as usize]
    }

    pub fn take(&mut self, field: Field) -> Option<Value<'a>> {
        self.values[field as usize].take()
    }

    pub fn offer(&mut self, target: Target, value: Value<'a>) {
        let slot = target.field as usize;
        if self.values[slot].is_none() || target.rank <= self.ranks[slot] {
            self.values[slot] = Some(value);
            self.ranks[slot] = target.rank;
        }
    }
}

/// Pointers, merged into a tree so that one pass over an object serves them all.
#[derive(Default)]
pub struct Picker {
    targets: Vec<Target>,
    children: Vec<(String, Picker)>,
}

impl Picker {
    pub fn add(&mut self, path: &[String], target: Target) {
        let Some((key, rest)) = path.split_first() else { return self.targets.push(target) };
        let index = self.children.iter().position(|(known, _)| known == key).unwrap_or_else(|| {
            self.children.push((key.clone(), Self::default()));
            self.children.len() - 1
        });
        self.children[index].1.add(rest, target);
    }

    /// Reads an object or a list to its end, which also proves that it is JSON.
    pub fn pick<'a>(&self, json: &'a str, found: &mut Found<'a>) -> serde_json::Result<()> {
        self.offer(json, found);
        let mut reader = serde_json::Deserializer::from_str(json);
        reader.deserialize_any(Members { picker: self, found })?;
        reader.end()
    }

    fn visit<'a>(&self, member: &'a RawValue, found: &mut Found<'a>) -> serde_json::Result<()> {
        match member.get() {
            "null" => {}
            json if !self.children.is_empty() && json.starts_with(['{', '[']) => self.pick(json, found)?,
            json => self.offer(json, found),
        }
        Ok(())
    }

    fn offer<'a>(&self, json: &'a str, found: &mut Found<'a>) {
        for target in &self.targets {
            found.offer(*target, Value::Json(json));
        }
    }

    fn child(&self, key: &str) -> Option<&Self> {
        self.children.iter().find(|(known, _)| known == key).map(|(_, child)| child)
    }
}

struct Members<'p, 'a> {
    picker: &'p Picker,
    found: &'p mut Found<'a>,
}

impl<'a> Visitor<'a> for Members<'_, 'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<(), A::Error> {
        while let Some(child) = object.next_key_seed(ChildOf(self.picker))? {
            match child {
                Some(child) => child.visit(object.next_value()?, self.found).map_err(serde::de::Error::custom)?,
                None => drop(object.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut list: A) -> Result<(), A::Error> {
        for index in 0_usize.. {
            let Some(element) = list.next_element()? else { break };
            if let Some(child) = self.picker.child(itoa::Buffer::new().format(index)) {
                child.visit(element, self.found).map_err(serde::de::Error::custom)?;
            }
        }
        Ok(())
    }
}

/// Reads a key as the branch that it leads to, so that the key is never copied.
struct ChildOf<'p>(&'p Picker);

impl<'de, 'p> DeserializeSeed<'de> for ChildOf<'p> {
    type Value = Option<&'p Picker>;

    fn deserialize<D: Deserializer<'de>>(self, key: D) -> Result<Self::Value, D::Error> {
        key.deserialize_str(self)
    }
}

impl<'p> Visitor<'_> for ChildOf<'p> {
    type Value = Option<&'p Picker>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E>(self, key: &str) -> Result<Self::Value, E> {
        Ok(self.0.child(key))
    }
}

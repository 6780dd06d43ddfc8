//! The fields inside an entry's `facts` column. The table's migration describes those of format 1, which lacks
//! [`Fact::Life`].

use std::str::FromStr;

use serde::{Serialize, Serializer, de::DeserializeOwned};
use strum::VariantArray;

use super::sql::{Sql, Value, sql};

const SEPARATOR: u8 = 0x1f;

/// The fields in their order, which the writer, the reader and queries all take from here. As a value in SQL, a field
/// is its text in the entry `e`.
#[derive(Clone, Copy, VariantArray)]
pub enum Fact {
    Type,
    PreviousStatus,
    Reason,
    Deadline,
    SourceTopic,
    SourcePartition,
    SourceOffset,
    SourceTime,
    ChangeId,
    CustomerId,
    PaymentId,
    Metadata,
    Payment,
    ShortagesOrRequest,
    /// A JSON object, without the keys that are at their defaults. Format 1 has its movements here, so an order's is
    /// written even if it is empty: its binaries then fail on the row, and do not take it for an order with no items.
    Life,
    /// It must stay last, as that is where `stock_movements` looks for it.
    Movements,
}

impl Value for Fact {
    fn write(&self, out: &mut String) {
        let field = match self {
            Self::Movements => "SUBSTRING_INDEX(e.facts, x'1f', -1)".into(),
            _ => format!("SUBSTRING_INDEX(SUBSTRING_INDEX(e.facts, x'1f', {}), x'1f', -1)", *self as u8 + 1),
        };
        out.extend(["CONVERT(NULLIF(", &field, ", '') USING utf8mb4) COLLATE utf8mb4_0900_bin"]);
    }
}

/// The column of the entry `e`, with these fields emptied. They must be in their order, and before [`Fact::Life`].
pub fn without(emptied: &[Fact]) -> Sql {
    let up_to = |count: usize| sql!("SUBSTRING_INDEX(e.facts, x'1f', ?)", count);
    let (mut pieces, mut kept_from) = (Sql::default(), sql!("1"));
    for place in emptied.iter().map(|fact| *fact as usize) {
        pieces.push("SUBSTRING(?, ?), x'1f', ", &[&up_to(place), &kept_from]);
        kept_from = sql!("LENGTH(?) + 1", up_to(place + 1));
    }
    sql!("CONCAT(? SUBSTRING(e.facts, ?))", pieces, kept_from)
}

/// The column, from what `write` gives for each field. A field for which it gives nothing is absent.
pub fn join(is_format_1: bool, write: impl Fn(Fact, &mut Writer) -> Option<()>) -> String {
    let mut out = Writer(Vec::with_capacity(256));
    for &fact in Fact::VARIANTS.iter().filter(|fact| !(is_format_1 && matches!(fact, Fact::Life))) {
        write(fact, &mut out);
        out.0.push(SEPARATOR);
    }
    out.0.pop();
    String::from_utf8(out.0).expect("only text was written")
}

pub struct Writer(Vec<u8>);

impl Writer {
    pub fn text(&mut self, text: &str) {
        self.0.extend_from_slice(text.as_bytes());
    }

    pub fn json(&mut self, value: impl Serialize) {
        serde_json::to_writer(&mut self.0, &value).expect("text and numbers always serialise");
    }

    pub fn list(&mut self, values: impl Iterator<Item: Serialize>) {
        serde_json::Serializer::new(&mut self.0).collect_seq(values).expect("text and numbers always serialise");
    }
}

pub struct Facts<'a> {
    fields: [&'a str; Fact::VARIANTS.len()],
    pub is_format_1: bool,
}

impl<'a> Facts<'a> {
    pub fn split(column: &'a str) -> Self {
        let (start, movements) = column.rsplit_once(char::from(SEPARATOR)).unwrap_or((column, ""));
        let mut start = start.split(char::from(SEPARATOR));
        let mut fields: [_; Fact::VARIANTS.len()] = std::array::from_fn(|_| start.next());
        fields[Fact::Movements as usize] = Some(movements);
        Self { is_format_1: fields[Fact::Life as usize].is_none(), fields: fields.map(Option::unwrap_or_default) }
    }

    pub fn text(&self, fact: Fact) -> Option<&'a str> {
        Some(self.fields[fact as usize]).filter(|text| !text.is_empty())
    }

    pub fn parsed<T: FromStr>(&self, fact: Fact) -> Option<T> {
        self.text(fact)?.parse().ok()
    }

    /// An absent field reads as `null`, so that `None` is left to mean damage.
    pub fn json<T: DeserializeOwned>(&self, fact: Fact) -> Option<T> {
        serde_json::from_str(self.text(fact).unwrap_or("null")).ok()
    }
}

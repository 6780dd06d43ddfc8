use std::{fmt, str::FromStr};

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

/// An order id, change id, SKU, location, customer or payment id: 1 to 128 bytes of text, compared as bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "CompactString")]
pub struct Id(CompactString);

/// Reads well after the name of the field: "order_id is empty".
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum IdError {
    #[error("is empty")]
    Empty,
    #[error("is {0} bytes long, and the limit is {max}", max = Id::MAX_BYTES)]
    TooLong(usize),
    #[error("contains a control character")]
    Control,
}

impl Id {
    pub const MAX_BYTES: usize = 128;
    pub const DEFAULT_LOCATION: Self = Self(CompactString::const_new("default"));

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Id {
    type Err = IdError;

    fn from_str(text: &str) -> Result<Self, IdError> {
        let text = text.trim_matches(' ');
        if text.is_empty() {
            Err(IdError::Empty)
        } else if text.len() > Self::MAX_BYTES {
            Err(IdError::TooLong(text.len()))
        } else if text.chars().any(char::is_control) {
            Err(IdError::Control)
        } else {
            Ok(Self(text.into()))
        }
    }
}

impl TryFrom<CompactString> for Id {
    type Error = IdError;

    fn try_from(text: CompactString) -> Result<Self, IdError> {
        text.parse()
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_trimmed_and_then_checked() {
        let longest = "é".repeat(64);
        for (text, want) in [
            (" A 1 ", Ok("A 1")),
            (&format!(" {longest} "), Ok(longest.as_str())),
            (&format!("{longest}x"), Err(IdError::TooLong(129))),
            ("  ", Err(IdError::Empty)),
            ("A\t", Err(IdError::Control)),
            ("A\u{85}B", Err(IdError::Control)),
        ] {
            assert_eq!(text.parse::<Id>().map(|id| id.to_string()), want.map(String::from), "{text:?}");
        }
    }
}

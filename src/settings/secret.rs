//! Settings that hold passwords. In any of them, `{file:PATH}` stands for that file's text.

use std::fmt;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Deserializer, de::Error};

use super::layers;

/// Text that is or may contain a password. It has no `Display`, and its `Debug` hides it.
#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    /// Reads the files that `written` names.
    pub(super) fn new(written: &str) -> Result<Self, String> {
        let (mut text, mut rest) = (String::new(), written);
        while let Some((before, reference)) = rest.split_once("{file:") {
            let (path, after) = reference.split_once('}').ok_or("{file:PATH} lacks its closing }")?;
            let content = read(path)?;
            text.push_str(before);
            let is_login_of_url = text.contains("://") && after.contains('@');
            if is_login_of_url {
                text.extend(utf8_percent_encode(&content, NON_ALPHANUMERIC));
            } else {
                text.push_str(&content);
            }
            rest = after;
        }
        Ok(Self(text + rest))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

fn read(path: &str) -> Result<String, String> {
    let content = layers::read(path.trim().as_ref()).map_err(|cause| format!("cannot read {cause}"))?;
    // Editors and `echo` end the line, and a pasted password often brings a space.
    match content.trim_end() {
        "" => Err(format!("{path} is empty")),
        content => Ok(content.into()),
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<hidden>")
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Serde's own message would quote the value.
        let written = String::deserialize(deserializer).map_err(|_| D::Error::custom("must be text in quotes"))?;
        Self::new(&written).map_err(D::Error::custom)
    }
}

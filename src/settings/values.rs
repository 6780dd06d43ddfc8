//! The kinds of value that settings have.

use std::{collections::BTreeMap, net::SocketAddr, net::ToSocketAddrs, time::Duration};

use jiff::{Span, SpanRelativeTo};
use serde::{Deserialize, Deserializer, de::Error};
use toml::{Table, Value};

use super::Secret;

/// Reads `500ms`, `15m`, `1h 30m` or `30d`.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let span: Span = text.trim().parse().ok()?;
    span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
}

pub fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    duration_or_never(deserializer)?.ok_or(D::Error::custom("cannot be \"never\""))
}

pub fn duration_or_never<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let value = Value::deserialize(deserializer)?;
    if value.as_str() == Some("never") {
        return Ok(None);
    }
    let wrong = || D::Error::custom(format!("{value} is not a duration; write it like \"500ms\", \"15m\" or \"2h\""));
    value.as_str().and_then(parse_duration).map(Some).ok_or_else(wrong)
}

pub fn address_or_off<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<SocketAddr>, D::Error> {
    let text = String::deserialize(deserializer)?;
    if text == "off" {
        return Ok(None);
    }
    let wrong =
        || D::Error::custom(format!("{text:?} is not an address; write it like \"127.0.0.1:9464\", or \"off\""));
    text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next()).map(Some).ok_or_else(wrong)
}

pub fn level<'de, D: Deserializer<'de>>(deserializer: D) -> Result<tracing::Level, D::Error> {
    String::deserialize(deserializer)?
        .parse()
        .map_err(|_| D::Error::custom("must be error, warn, info, debug or trace"))
}

/// Properties by their dotted names, whether or not the file put quotes around names and values.
pub fn properties<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, Secret>, D::Error> {
    fn flatten(prefix: &str, table: Table, flat: &mut BTreeMap<String, String>) {
        // Keys come sorted, so a variable's "sasl.password" follows, and replaces, a file's table "sasl".
        for (key, value) in table {
            let name = format!("{prefix}{key}");
            match value {
                Value::Table(table) => flatten(&format!("{name}."), table, flat),
                Value::String(text) => drop(flat.insert(name, text)),
                other => drop(flat.insert(name, other.to_string())),
            }
        }
    }
    let mut flat = BTreeMap::new();
    flatten("", Table::deserialize(deserializer)?, &mut flat);
    let read = |(name, written): (String, String)| match Secret::new(&written) {
        Ok(secret) => Ok((name, secret)),
        Err(problem) => Err(D::Error::custom(format!("{name}: {problem}"))),
    };
    flat.into_iter().map(read).collect()
}

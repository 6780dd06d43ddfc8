//! Lays the file and the variables over the defaults. No message here quotes a value that could be a password.

use std::path::Path;

use serde::de::DeserializeOwned;
use toml::{Table, Value};

const DEFAULTS: &str = include_str!("../../config/stockd.toml");

/// An error is the file's name and the cause.
pub fn read(file: &Path) -> Result<String, String> {
    let unreadable = |cause: &dyn std::fmt::Display| format!("{}: {cause}", file.display());
    let bytes = std::fs::read(file).map_err(|error| unreadable(&error))?;
    // This follows a byte-order mark, as editors on Windows write one.
    let (text, _, damaged) = encoding_rs::UTF_8.decode(&bytes);
    if damaged { Err(unreadable(&"it is not UTF-8")) } else { Ok(text.into_owned()) }
}

pub fn merge<T: DeserializeOwned>(
    file: &str,
    variables: impl IntoIterator<Item = (String, String)>,
) -> Result<T, String> {
    let mut table = parse(DEFAULTS)?;
    overlay(&mut table, parse(file)?, "")?;
    for (name, value) in variables {
        if let Some(layer) = variable(&name, value) {
            overlay(&mut table, layer, "").map_err(|error| format!("{name}: {error}"))?;
        }
    }
    serde_path_to_error::deserialize(Value::Table(table)).map_err(|error| {
        let message = error.inner().message().replace("unknown field", "unknown key");
        let path = error.path().to_string();
        // Other programs take a secret's file that way.
        let is_guess = message.starts_with("unknown key") && path.ends_with("_file");
        let hint = if is_guess { "; to read a secret from a file, write {file:PATH} in its value" } else { "" };
        format!("setting {path}: {message}{hint}")
    })
}

fn parse(text: &str) -> Result<Table, String> {
    text.parse().map_err(|error: toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        format!("line {} of the settings is not TOML: {}", before.split('\n').count(), error.message())
    })
}

/// `STOCKD_A__B=c` as the table `a.b = "c"`. Variables with no section, other than the pool, are not settings.
fn variable(name: &str, value: String) -> Option<Table> {
    let key = name.strip_prefix("STOCKD_")?.to_ascii_lowercase();
    let path: Vec<String> = match key.strip_prefix("kafka__properties__") {
        Some(property) => vec!["kafka".into(), "properties".into(), property.replace("__", ".").replace('_', ".")],
        None if key == "pool" || key.contains("__") => key.split("__").map(String::from).collect(),
        None => return None,
    };
    let nest = |inner, key| Value::Table(Table::from_iter([(key, inner)]));
    match path.into_iter().rev().fold(Value::String(value), nest) {
        Value::Table(table) => Some(table),
        _ => None,
    }
}

fn overlay(base: &mut Table, layer: Table, prefix: &str) -> Result<(), String> {
    for (key, value) in layer {
        let path = format!("{prefix}{key}");
        match (base.get_mut(&key), value) {
            (Some(Value::Table(base)), Value::Table(layer)) => overlay(base, layer, &format!("{path}."))?,
            (Some(Value::Table(_)), _) => return Err(format!("setting {path} is a section, not a value")),
            (Some(default), Value::String(text)) if path.matches('.').count() < 2 => {
                *default = convert(text, default).ok_or(format!("setting {path} must be {}", wanted(default)))?;
            }
            (_, value) => drop(base.insert(key, value)),
        }
    }
    Ok(())
}

/// Text as the type of the value that it replaces, since a variable has no type of its own.
fn convert(text: String, default: &Value) -> Option<Value> {
    match default {
        Value::Integer(_) => text.trim().parse().ok().map(Value::Integer),
        Value::Boolean(_) => text.trim().parse().ok().map(Value::Boolean),
        Value::Array(_) if text.trim_start().starts_with('[') => text.trim().parse().ok(),
        Value::Array(_) => {
            Some(text.split(',').map(str::trim).filter(|word| !word.is_empty()).collect::<Vec<_>>().into())
        }
        _ => Some(Value::String(text)),
    }
}

fn wanted(default: &Value) -> &'static str {
    match default {
        Value::Integer(_) => "a whole number",
        Value::Boolean(_) => "true or false",
        _ => "a list, such as a,b or [\"a\", \"b\"]",
    }
}

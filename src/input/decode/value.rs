//! One value of a record, read exactly: no number passes through a float.
//!
//! Errors say what is wrong, and leave the caller to name the field.

use std::{borrow::Cow, collections::BTreeMap, ops::RangeInclusive};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::frame::Strings;
use crate::domain::{Code, Id, Invalid, Opaque, Timestamp};

const MAX_OPAQUE_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    /// Valid JSON, other than `null`.
    Json(&'a str),
    /// From a header or the key.
    Bytes(&'a [u8]),
}

pub fn required<'a, T>(
    value: Option<Value<'a>>,
    read: impl FnOnce(Value<'a>) -> Result<T, Invalid>,
) -> Result<T, Invalid> {
    value.map_or_else(|| Err(Invalid::field("is missing")), read)
}

pub fn optional<'a, T>(
    value: Option<Value<'a>>,
    read: impl FnOnce(Value<'a>) -> Result<T, Invalid>,
) -> Result<Option<T>, Invalid> {
    value.map(read).transpose()
}

/// What Kafka Connect puts around a key or a header with `schemas.enable`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wrapper<'a> {
    #[serde(rename = "schema")]
    _schema: serde::de::IgnoredAny,
    #[serde(borrow)]
    payload: &'a RawValue,
}

impl<'a> Value<'a> {
    /// A key or a header, out of any wrapper. `None` if that holds `null`.
    pub fn outside(bytes: &'a [u8]) -> Option<Self> {
        let wrapper = bytes.starts_with(b"{").then(|| serde_json::from_slice::<Wrapper>(bytes).ok());
        let Some(Wrapper { payload, .. }) = wrapper.flatten() else { return Some(Self::Bytes(bytes)) };
        // A table's key is an object of its columns.
        let columns = serde_json::from_str::<BTreeMap<String, &RawValue>>(payload.get()).ok();
        let only = columns.filter(|columns| columns.len() == 1).and_then(|columns| columns.into_values().next());
        Some(only.unwrap_or(payload).get()).filter(|json| *json != "null").map(|json| Self::Bytes(json.as_bytes()))
    }

    /// Text, or the digits of an integer.
    pub fn text(self) -> Result<Cow<'a, str>, Invalid> {
        let text = match self {
            Self::Json(json) if json.starts_with('"') => unquote(json),
            Self::Json(json) if json.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-') => Some(json.into()),
            Self::Json(_) => return Err(self.is_not("text or an integer")),
            // Kafka Connect's JSON converter puts quotes around keys and headers.
            Self::Bytes(bytes) => str::from_utf8(bytes).ok().map(|text| unquote(text).unwrap_or(text.into())),
        };
        text.ok_or_else(|| Invalid::field("is not valid Unicode"))
    }

    pub fn id(self) -> Result<Id, Invalid> {
        self.text()?.parse().map_err(Invalid::field)
    }

    pub fn whole(self, range: RangeInclusive<i64>) -> Result<i64, Invalid> {
        let number = match self {
            Self::Json(json) if !json.starts_with('"') => whole(json),
            _ => whole(self.text()?.trim_matches(' ')),
        };
        number
            .filter(|number| range.contains(number))
            .ok_or_else(|| self.is_not(format_args!("a whole number from {} to {}", range.start(), range.end())))
    }

    pub fn time(self) -> Result<Timestamp, Invalid> {
        let time = self.text().ok().and_then(|text| text.trim().parse().ok());
        time.ok_or_else(|| self.is_not("a time with its zone, like 2026-12-26T02:00:00Z"))
    }

    pub fn flag(self) -> Result<bool, Invalid> {
        match self {
            Self::Json("true") | Self::Bytes(b"true") => Ok(true),
            Self::Json("false") | Self::Bytes(b"false") => Ok(false),
            _ => Err(self.is_not("true or false")),
        }
    }

    pub fn object(self) -> Result<&'a str, Invalid> {
        match self {
            Self::Json(json) if json.starts_with('{') => Ok(json),
            _ => Err(self.is_not("an object")),
        }
    }

    /// Whether this is an object, or a string that starts like one.
    pub fn may_hold_object(self) -> bool {
        self.object().is_ok() || self.text().is_ok_and(|text| text.trim_start().starts_with('{'))
    }

    pub fn list(self) -> Result<&'a str, Invalid> {
        match self {
            Self::Json(json) if json.starts_with('[') => Ok(json),
            _ => Err(self.is_not("a list")),
        }
    }

    /// The object as it was written, less the white space between its tokens.
    pub fn opaque(self) -> Result<Opaque, Invalid> {
        let json = self.object()?;
        let compact = if json.bytes().any(|byte| byte.is_ascii_whitespace()) {
            let mut strings = Strings::default();
            Opaque(json.chars().filter(|&c| strings.covers(c) || !c.is_ascii_whitespace()).collect())
        } else {
            Opaque(json.into())
        };
        match compact.0.len() {
            ..=MAX_OPAQUE_BYTES => Ok(compact),
            bytes => Err(Invalid::new(
                Code::TooLarge,
                format_args!("is {bytes} bytes long, and the limit is {MAX_OPAQUE_BYTES}"),
            )),
        }
    }

    fn is_not(self, wanted: impl std::fmt::Display) -> Invalid {
        let shown = match self {
            Self::Json(json) if json.starts_with('{') => "an object".into(),
            Self::Json(json) if json.starts_with('[') => "a list".into(),
            Self::Json(json) => excerpt(json),
            Self::Bytes(bytes) => excerpt(&String::from_utf8_lossy(bytes)),
        };
        Invalid::field(format_args!("must be {wanted}, not {shown}"))
    }
}

/// The text of a JSON string.
pub fn unquote(json: &str) -> Option<Cow<'_, str>> {
    let inner = json.strip_prefix('"')?.strip_suffix('"')?;
    if inner.contains('\\') { serde_json::from_str(json).ok().map(Cow::Owned) } else { Some(inner.into()) }
}

/// A decimal number such as `2`, `2.0` or `1e2`, if it is whole and fits.
fn whole(number: &str) -> Option<i64> {
    if let Ok(plain) = number.parse() {
        return Some(plain);
    }
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let (sign, mantissa) = mantissa.strip_prefix('-').map_or((1, mantissa), |unsigned| (-1, unsigned));
    let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [integer, fraction].concat();
    if integer.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let exponent = i64::from(exponent.parse::<i32>().ok()?);
    let significant = digits.trim_end_matches('0');
    if significant.is_empty() {
        return Some(0);
    }
    let zeros = u32::try_from(exponent + integer.len() as i64 - significant.len() as i64).ok()?;
    let magnitude = significant.parse::<i128>().ok()?.checked_mul(10_i128.checked_pow(zeros)?)?;
    (sign * magnitude).try_into().ok()
}

/// The start of a user's text, short enough to leave room for the rest of a message.
pub fn excerpt(text: &str) -> String {
    match text.floor_char_boundary(80) {
        end if end < text.len() => format!("{}...", &text[..end]),
        _ => text.into(),
    }
}

pub fn quoted(text: &str) -> String {
    format!("\"{}\"", excerpt(text))
}

//! Reads records as events.

use serde::Deserialize;

use super::Record;
use crate::{
    domain::{Action, Id},
    error::Result,
    settings::Settings,
};

#[derive(Clone, Debug, Deserialize)]
pub struct InputSettings {}

/// Why a record is a dead letter.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    Malformed,
    UnknownType,
    InvalidField,
    TooLarge,
    Conflict,
}

/// Bad input. Retrying cannot cure it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalid {
    pub code: Code,
    /// Names the field and what is wrong with it, in one line of at most 500 bytes.
    pub message: String,
    pub order_id: Option<Id>,
}

pub struct Decoder;

impl Decoder {
    pub fn new(_settings: &Settings) -> Result<Self> {
        unimplemented!()
    }

    /// `None` is a skip: the record has no value, or its type is ignored.
    pub fn decode(&self, _record: &Record) -> Result<Option<Action>, Invalid> {
        unimplemented!()
    }
}

//! What crosses Kafka: events in, results and dead letters out.

mod input;
mod record;

pub use input::{Code, Decoder, InputSettings, Invalid};
pub use record::{Header, Record};

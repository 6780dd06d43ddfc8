//! What crosses Kafka: events in, results and dead letters out.

mod dead_letter;
mod exported;
mod input;
mod record;
mod result;
mod result_reader;

pub use dead_letter::DeadLetter;
pub use exported::Exported;
pub use input::{Code, Decoder, InputSettings, Invalid};
pub use record::{Header, Record};
pub use result::{ResultHeaders, order, result, result_key};
pub use result_reader::read_result;

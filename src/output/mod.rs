//! Entries as results, and the sending of those and of dead letters.

mod result;
mod result_reader;
mod sender;

pub use result::{ResultHeaders, order, result, result_key};
pub use result_reader::read_result;
pub use sender::{DeadLetterSender, ResultSender};

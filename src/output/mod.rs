//! Entries as results, and the sending of those and of dead letters.

mod result;
mod sender;

pub use result::{ResultHeaders, order, read_result, result, result_key};
pub use sender::{DeadLetterSender, ResultSender};

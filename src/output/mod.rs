//! Entries as results.

mod result;
mod result_reader;

pub use result::{ResultHeaders, order, result, result_key};
pub use result_reader::read_result;

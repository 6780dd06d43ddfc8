//! Entries as results, and the sending of those, of levels and of dead letters.

mod level;
mod result;
mod sender;

pub use level::{LevelSender, item_of_level};
pub use result::{ResultHeaders, order, read_result, result, result_key, with_letters};
pub use sender::{DeadLetterSender, ResultSender};

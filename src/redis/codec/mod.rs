//! The bytes that pass between Rust and the Lua. Lists and maps are MessagePack, which `cmsgpack` reads or writes in
//! one call. It knows no binary type, so its strings hold any bytes.
//!
//! Entries, lines and levels are such strings, for `struct`. Their numbers are little-endian. A *text* ends in a zero
//! byte, which neither ids nor JSON can contain, and is empty when absent. A *blob* follows its length. The separator is
//! safe because neither ids nor JSON can contain it. The level of an item that does not exist is empty.
//!
//! What the Lua does not decide on passes through it unread: an event's id, source, operation and reason, a
//! `limit.set`, and the JSON in the *details* of a cart or payment. A change to these bytes needs a new `STATE_FIELD` in `lua/journal.lua`.

mod read;
mod write;

pub use read::{head_before, item, level, outcomes, record};
pub use write::{Arguments, caller};

const SEPARATOR: char = '\x1f';
const NO_TIME: i64 = i64::MIN;

/// The letters of `lua/flags.lua`.
mod flag {
    pub const PAY_LATER: u8 = b'p';
    pub const DENIED: u8 = b'd';
    pub const RETRIED: u8 = b'r';
    pub const STAYS_SOLD: u8 = b's';
    pub const ERASED: u8 = b'e';
    pub const SHIPS_ALL: u8 = b'a';
    pub const RESTARTS_HOLD: u8 = b'h';
    pub const RESTOCK: u8 = b'k';
    pub const ONLY_NEW: u8 = b'n';
    pub const IS_RESET: u8 = b'z';
}

/// The kinds of a change's request.
const ADJUST: u8 = 0;
const SET: u8 = 1;
const COUNT: u8 = 2;

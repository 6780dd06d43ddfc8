//! The write path: a file for each part of the store's port, and the repairs that operators make.

pub(super) mod checkpoints;
mod coordination;
mod dead_letters;
mod erase;
mod ledger;
mod level_cursor;
mod level_updates;
mod recall;
mod recovery;
mod repairs;
mod shelves;
mod transaction;

pub use erase::Traces;

impl crate::ports::Store for super::Mysql {}

//! What a release stored and answered holds in this version too.

#[path = "../support/mod.rs"]
mod support;

mod beside;
mod fixtures;
mod formats;
mod migrations;
mod released;

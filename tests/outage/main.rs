//! The sixth promise: an outage costs no sale.

#[path = "../support/mod.rs"]
mod support;

mod lapsed;
mod order;
mod shop;
mod timer;
mod timestamps;

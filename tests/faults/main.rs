//! The promises under real faults. Each test hurts servers of its own, and uses the shared ones for the rest.

#[path = "../support/mod.rs"]
mod support;

mod checker;
mod sale;
mod servers;

mod chaos;
mod failover;
mod fallback;
mod oauth;
mod outages;
mod recover;
mod registry;
mod security;

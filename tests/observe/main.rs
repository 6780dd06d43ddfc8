//! What an operator sees: `status`, `doctor`, the HTTP endpoints and the status page.

#[allow(dead_code, unused_imports)]
#[path = "../faults/servers/mod.rs"]
mod servers;
#[path = "../support/mod.rs"]
mod support;

mod browser;
mod site;

mod checkout;
mod checkout_strain;
mod dashboard;
mod doctor;
mod http;
mod manifest;
mod metrics;
mod mysql_only;
mod openapi;
mod page;
mod page_lists;
mod page_orders;
mod privileges;
mod probes;
mod shipping;
mod stalls;
mod status;
mod storefront;

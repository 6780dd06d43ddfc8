//! stockd stops an online shop from overselling: Redis decides, MySQL makes it true, and nothing leaves until it is
//! true. The library is the `stockd` command, and [`main`] is all that it promises.
//!
//! Each module uses only those above it or beside it, except that `settings` holds `wire`'s part of the settings:
//!
//! | module | job |
//! |---|---|
//! | `domain` | events, orders, stock, entries and the rules; no I/O |
//! | `error`, `settings`, `metrics`, `health`, `retry` | what every other module shares |
//! | `wire`, `stock_file` | the formats of events, results, dead letters and spreadsheets |
//! | `ledger`, `redis`, `kafka` | one server each |
//! | `engine` | decides events, and makes the decisions durable |
//! | `witness`, `lost_input` | notice that MySQL lost commits, and that Kafka lost events |
//! | `reconcile`, `recover` | find and mend differences between the servers; end a stop |
//! | `replay` | decides events a second time, or previews that |
//! | `worker` | consumes, publishes, expires holds and falls back |
//! | `status`, `doctor` | how the pool is doing, and whether its servers are set up safely |
//! | `http` | probes, metrics, look-ups and the status page |
//! | `cli` | the commands |

mod cli;
mod domain;
mod engine;
mod error;
mod http;
mod input;
mod kafka;
mod mysql;
mod ops;
mod output;
mod ports;
mod redis;
mod settings;
mod worker;

pub use cli::main;

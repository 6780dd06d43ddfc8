//! Logs go to standard error, for people or as JSON.

use std::{
    io::{self, IsTerminal},
    sync::OnceLock,
};

use tracing_subscriber::{Layer, filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt};

use crate::settings::{Log, LogFormat};

static FORMAT: OnceLock<LogFormat> = OnceLock::new();

pub fn start(log: &Log) {
    let layer = fmt::layer().with_writer(io::stderr).with_target(false);
    let layer = match FORMAT.get_or_init(|| log.format) {
        LogFormat::Text => {
            layer.with_ansi(io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none()).boxed()
        }
        LogFormat::Json => layer.json().flatten_event(true).boxed(),
    };
    // Other crates would repeat every retry, and at low levels may show passwords.
    let own = Targets::new().with_target(env!("CARGO_CRATE_NAME"), log.level);
    tracing_subscriber::registry().with(layer.with_filter(own)).init();
    // Some panics are survived, and a log in JSON must stay JSON.
    std::panic::set_hook(Box::new(|panic| tracing::error!("{}", super::terminal::printable(panic))));
}

/// Says why the process fails, in one line.
pub fn last_words(message: &str) {
    match FORMAT.get() {
        Some(LogFormat::Json) => tracing::error!("{message}"),
        _ => eprintln!("error: {message}"),
    }
}

//! `/healthz` and `/readyz`. They need no token, so they name no address and no data.

use std::sync::Arc;

use axum::{extract::State, http::StatusCode};

use super::Monitor;

pub async fn alive() -> &'static str {
    "alive\n"
}

pub async fn ready(State(monitor): State<Arc<Monitor>>) -> (StatusCode, String) {
    match obstacle(&monitor) {
        None => (StatusCode::OK, "ready\n".into()),
        Some(obstacle) => (StatusCode::SERVICE_UNAVAILABLE, obstacle + "\n"),
    }
}

/// Why this worker cannot decide.
pub fn obstacle(monitor: &Monitor) -> Option<String> {
    let Some(pulse) = monitor.pulse() else { return Some("starting".into()) };
    if pulse.overview.as_ref().is_some_and(|overview| overview.stop.is_some()) {
        return Some("stopped".into());
    }
    match pulse.failures.iter().find(|(server, _)| pulse.needs(*server)) {
        Some((server, _)) => Some(format!("waiting for {server}")),
        None => monitor.metrics.get().is_none().then(|| "starting".into()),
    }
}

//! A worker's HTTP side: probes, metrics, look-ups and the status page. It changes nothing.

mod api;
mod cache;
mod gauges;
mod guard;
mod monitor;
mod page;
mod probes;
mod server;

use std::sync::Arc;

use axum::{
    Json, Router,
    http::{HeaderValue, StatusCode, header},
    middleware,
    response::{IntoResponse, Response},
    routing::get,
};
pub use monitor::Monitor;
use tokio::net::TcpListener;

use crate::{
    error::{Error, Result},
    ops::status::Observer,
    settings::Settings,
    worker::Health,
};

/// Only the page's own files may run or load, whatever a SKU or an id says.
const CONTENT_POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// Serves until the process ends, from before the worker has reached its servers. `None` if HTTP is off.
pub async fn start(settings: &Settings, health: Arc<Health>) -> Result<Option<Arc<Monitor>>> {
    let Some(address) = settings.http.listen else { return Ok(None) };
    let refused = |error| {
        Error::Setup(format!("cannot listen on {address}: {error}; set http.listen to a free address, or to \"off\""))
    };
    let listener = TcpListener::bind(address).await.map_err(refused)?;
    let monitor = Monitor::new(Observer::new(settings)?, health, listener.local_addr().map_err(refused)?);
    tokio::spawn(monitor.clone().watch());
    tokio::spawn(server::serve(listener, routes(monitor.clone())));
    Ok(Some(monitor))
}

fn routes(monitor: Arc<Monitor>) -> Router {
    let guarded = Router::new()
        .route("/metrics", get(gauges::metrics))
        .nest("/v1", api::routes())
        .route_layer(middleware::from_fn_with_state(monitor.clone(), guard::admit));
    Router::new()
        .route("/healthz", get(probes::alive))
        .route("/readyz", get(probes::ready))
        .merge(page::routes())
        .merge(guarded)
        .fallback(async || Refusal(StatusCode::NOT_FOUND, "there is nothing at this path".into()))
        .layer(middleware::map_response(add_headers))
        .with_state(monitor)
}

async fn add_headers(mut response: Response) -> Response {
    for (name, value) in [
        (header::CACHE_CONTROL, "no-store"),
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Answers `{"error": "…"}`.
struct Refusal(StatusCode, String);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let will_pass = error.server().is_some() || matches!(error, Error::Busy(_));
        let status = if will_pass { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::INTERNAL_SERVER_ERROR };
        Self(status, error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(serde_json::json!({"error": self.1}))).into_response()
    }
}

//! A worker's HTTP side: probes, metrics, look-ups and the status page, which change nothing; and checkout.

mod api;
mod cache;
mod checkout;
mod gauges;
mod guard;
mod letters;
mod monitor;
mod page;
mod probes;
mod refusal;
mod server;
mod stock;
mod views;

use std::{net::SocketAddr, sync::Arc};

use axum::{
    Router,
    http::{HeaderValue, StatusCode, header},
    middleware,
    response::Response,
    routing::{get, post},
};

use self::{guard::Audience, monitor::Monitor, refusal::Refusal, server::Server};
use crate::{
    error::{Error, Result},
    settings::Settings,
    worker::{Health, Worker},
};

/// Only the page's own files may run or load, whatever a SKU or an id says.
const CONTENT_POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub struct Http {
    monitor: Arc<Monitor>,
    server: Server,
    address: SocketAddr,
}

impl Http {
    /// Serves from before the worker has reached its servers. `None` if HTTP is off.
    pub fn start(settings: &Settings, health: Arc<Health>) -> Result<Option<Self>> {
        let Some(address) = settings.http.listen else { return Ok(None) };
        let cure = "set http.listen to a free address, or to \"off\"";
        let refused = |error| Error::Setup(format!("cannot listen on {address}: {error}; {cure}"));
        let listener = server::listen(address).map_err(refused)?;
        let (address, monitor) = (listener.local_addr().map_err(refused)?, Monitor::new(settings, health)?);
        tokio::spawn(monitor.clone().watch());
        tokio::spawn(stock::read_stock(monitor.clone()));
        tokio::spawn(checkout::read_histories(monitor.clone()));
        Ok(Some(Self { server: Server::start(listener, routes(monitor.clone())), monitor, address }))
    }

    /// Ends the start-up, during which the process is alive but not ready. The address is logged only now, so
    /// that a start-up that fails says one thing.
    pub fn started(&self, worker: Arc<Worker>) {
        self.monitor.worker.get_or_init(|| worker);
        tracing::info!("the status page is at http://{}/", self.address);
    }

    pub async fn close(self) {
        self.server.close().await;
    }
}

fn routes(monitor: Arc<Monitor>) -> Router {
    let only = |audience| middleware::from_fn_with_state((monitor.clone(), audience), guard::admit);
    let operators =
        Router::new().route("/metrics", get(gauges::metrics)).nest("/v1", api::routes().merge(views::routes()));
    let storefront = Router::new().route("/v1/stock", get(stock::many)).route("/v1/stock/{*id}", get(stock::one));
    Router::new()
        .route("/healthz", get(probes::alive))
        .route("/readyz", get(probes::ready))
        .merge(page::routes())
        .merge(operators.route_layer(only(Audience::Operators)))
        .merge(storefront.route_layer(only(Audience::Storefront)))
        .route("/v1/orders", post(checkout::post).route_layer(only(Audience::Checkout)))
        .fallback(async || Refusal::new(StatusCode::NOT_FOUND, "there is nothing at this path"))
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
